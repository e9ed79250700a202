"""Delimited text keeps every row, and every cell under its own name."""

import csv
import io
import warnings

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ckmeans._table.options import ColumnOptions, ReadOptions
from ckmeans._table.read import read_table
from ckmeans._table.select import select_for_fit
from ckmeans._table.write import write_labelled

SEPARATORS = [",", ";", "\t", "|"]
AWKWARD = [*'",;\t| \n\r\\=-éa1', '""', ", ", "\r\n", "```", "# ", "sep=;", "NA"]
TEXTS = st.one_of(st.text(max_size=8), st.lists(st.sampled_from(AWKWARD), max_size=5).map("".join))


@st.composite
def tables(draw):
    """Text columns and two numeric ones, in any order, under a header."""
    n_rows = draw(st.integers(2, 8))
    texts = draw(st.lists(st.lists(TEXTS, min_size=n_rows, max_size=n_rows), min_size=1, max_size=3))
    numbers = st.lists(st.integers(-9999, 9999).map(lambda n: str(n / 100)), min_size=n_rows, max_size=n_rows)
    columns = [["x", *draw(numbers)], ["y", *draw(numbers)]]
    columns += [[f"note {i}", *cells] for i, cells in enumerate(texts)]
    return [list(row) for row in zip(*draw(st.permutations(columns)), strict=True)]


@given(tables(), st.sampled_from(SEPARATORS), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
@example([["a", "x", "y"], ["```py\n1\n```", "1", "2"], ["```\n\n```", "3", "4"]], ",", csv.QUOTE_MINIMAL)
@example([["a", "x", "y"], ["```\n1,2,3\n4,5,6\n7,8,9\n```", "1", "2"], ["b", "3", "4"]], ",", csv.QUOTE_MINIMAL)
@example([["a", "x", "y"], ['a, "b"', "1", "2"], ["  c", "3", "4"]], ",", csv.QUOTE_MINIMAL)
@example([["a", "x", "y"], ["# 1", "1", "2"], ["# 2\0", "3", "4"]], "\t", csv.QUOTE_MINIMAL)
@example([["a", "x", "y"], ["é``````é```é" * 9, "1", "2"], ["\x1b[0m", "3", "4"]], ";", csv.QUOTE_MINIMAL)
def test_every_cell_comes_back(tmp_path_factory, rows, separator, quoting):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows(rows)
    table = read_table(str(path), ReadOptions())
    selection = select_for_fit(table, ColumnOptions(columns=["x", "y"]))
    out = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        write_labelled(out, table, selection.usable, {"cluster": np.zeros(len(selection.values), int)})
    written = list(csv.reader(io.StringIO(out.getvalue().decode(), newline=""), delimiter=separator))
    for ours, theirs in zip(written, rows, strict=True):
        for cell, original in zip(ours[:-1], theirs, strict=True):
            assert cell == original or (cell == "'" + original and original.lstrip()[0] in "=+-@")
    numbers = [[float(row[rows[0].index(name)]) for name in "xy"] for row in rows[1:]]
    assert selection.values.tolist() == numbers


@pytest.mark.parametrize("separator", [*SEPARATORS, " "])
@pytest.mark.parametrize("name", ["gene{}", '"gene {}"', '"{}"', "{}B", r'"the \"{}\" gene"'])
def test_row_names_from_r_take_no_name_from_the_header(separator, name, answer, save, cells):
    rows = [["liver", "brain"], *([name.format(i), f"{i}.5", f"10{i}.25"] for i in (1, 2, 3))]
    found = answer(save("\n".join(map(separator.join, rows))), "-k", 1, "-o", "out")
    assert (found["columns"], found["centers"]) == (["liver", "brain"], [[2.5, 102.25]])
    assert cells("out/labelled.csv", separator=separator.replace(" ", ","))[0] == ["", "liver", "brain", "cluster"]


@pytest.mark.parametrize("text", ["x,y\n1,5,2,5\n3,5,4,5\n", "x,y\n1.5,2.5,7\n3.5,4.5,8\n", "x,y\na,1,2\na,3,4\n"])
def test_any_other_short_header_is_refused(text, refusal, save):
    assert "row 2 has more cells" in refusal(save(text))


def test_a_separator_after_each_row_moves_no_name(answer, save):
    assert answer(save("name,x\nAnn,1,\nBob,3,\n"), "-k", 1)["columns"] == ["x"]


def test_words_above_fewer_columns_of_spaced_numbers_do_not_name_them(answer, save):
    found = answer(save("flipper length body mass\n190.5 3700\n210.5 5100\n"), "-k", 1)
    assert (found["columns"], found["centers"]) == (["column 1", "column 2"], [[200.5, 4400]])


def with_marks(separator, marks):
    rows = [[f"song {i}", str(i % 7), str(i % 5), "pop"] for i in range(30)]
    for (row, column), text in marks.items():
        rows[row][column] = text
    return "\n".join(map(separator.join, [["title", "x", "y", "kind"], *rows])), rows


STRAYS = {
    "closed ten rows down": {(3, 0): '"Heroes', (13, 0): 'pipe 5"'},
    "closed in the next row": {(3, 3): '"Heroes', (4, 3): 'pipe 5"'},
    "closed in a later column": {(3, 0): '"Heroes', (13, 3): 'pipe 5"'},
    "closed in a later column of the next row": {(3, 0): '"Heroes', (4, 3): 'pipe 5"'},
    "closed in an earlier column": {(3, 3): '"Heroes', (13, 0): 'pipe 5"'},
    "closed inside a cell": {(3, 0): '"Heroes', (13, 0): 'a 5" pipe'},
    "ditto marks": {(3, 0): '"', (4, 0): '"'},
    "never closed": {(3, 0): '"Heroes'},
}


@pytest.mark.parametrize("way", STRAYS)
@pytest.mark.parametrize("separator", [",", ";"])
def test_a_stray_quotation_mark_in_a_csv_is_named(way, separator, refusal, save):
    assert "row 5 " in refusal(save(with_marks(separator, STRAYS[way])[0]))


def test_a_stray_quotation_mark_in_aligned_columns_is_named(refusal, save):
    assert "row 3 " in refusal(save('n    x   y\na    1   2\n"b   3   4\nc    5   6\n5"   7   8\nd    9   1\n'))


@pytest.mark.parametrize("marks", [*STRAYS.values(), {(3, 0): '"Heroes" (live)'}], ids=[*STRAYS, "a quoted word"])
def test_a_stray_quotation_mark_in_a_tsv_is_text(marks, answer, save, cells):
    text, rows = with_marks("\t", marks)
    assert answer(save(text), "-k", 1, "-o", "out")["rows_used"] == 30
    assert [row[:-1] for row in cells("out/labelled.csv", separator="\t")[1:]] == rows


@pytest.mark.parametrize("title", ['"Heroes" live', '"Heroes, The" (live)', '"Say "hi" now"', '""Heroes""'])
@pytest.mark.parametrize("other", ["plain", "Lee, B", 'a,"b" c\n"d" e', "C:\\songs\\"])
def test_text_after_a_closing_quotation_mark_keeps_the_marks(title, other, answer, save, cells):
    quoted = other.replace('"', '""')
    answer(save(f'title,x,y\n"{quoted}",1,2\n{title},3,"4"\n'), "-k", 1, "-o", "out")
    assert [row[:-1] for row in cells("out/labelled.csv")[1:]] == [[other, "1", "2"], [title, "3", "4"]]


@pytest.mark.parametrize(("late", "cell"), [(' "Lee, B"', "Lee, B"), ('"a \\"b\\", c"', 'a "b", c')])
def test_a_habit_of_quoting_may_first_show_far_down(late, cell, save):
    table = read_table(str(save("x,name\n" + "1,Ann\n" * 50_000 + f"2,{late}\n")), ReadOptions())
    assert table.cells[1][-1].as_py() == cell


def test_prose_with_no_column_of_numbers_is_still_split_by_its_commas(refusal, save):
    rows = ["I lost my card,lost", "Is 5 the limit?,limit", '"Well, it is 2 weeks late",late'] * 30
    text = "\n".join(["text,category", *rows, "It is a much longer question than any of those above it,other"])
    assert "text (text), category (text)" in refusal(save(text), "--categories", "none")
