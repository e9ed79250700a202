"""What -o writes is whole, keeps the user's cells, and never harms the input."""

import csv
import io
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckmeans._table.table import Table
from ckmeans._table.write import write_labelled


def test_every_row_comes_back_as_it_came(examples, run, cells, monkeypatch):
    monkeypatch.setattr("ckmeans._table.write.BLOCK_CELLS", 500)
    run(examples / "penguins-raw.csv", "-k", 3, "-o", "out", "--blanks", "skip", "--categories", "none")
    written = cells("out/labelled.csv")
    assert [row[:-1] for row in written] == cells(examples / "penguins-raw.csv")
    assert [row[-1] == "" for row in written] == ["NA" in row[9:13] + row[14:16] for row in written]
    assert sorted(path.name for path in Path("out").iterdir()) == ["labelled.csv", "model.json", "report.html"]


def test_spellings_survive_and_a_name_is_not_taken_twice(run, save, cells):
    run(save("zip,x,cluster\n00501,1.50,a\n02134,+2e0,b\n10001, 90 ,c\n"), "-k", 2, "-o", "out")
    assert cells("out/labelled.csv") == [
        ["zip", "x", "cluster", "cluster_2"],
        ["00501", "1.50", "a", "0"],
        ["02134", "+2e0", "b", "0"],
        ["10001", " 90 ", "c", "1"],
    ]


def test_text_never_becomes_a_formula(run, save, cells):
    result = run(save("=A1,x\n=1+1,-1\n@SUM(A1),-2.5\n+B2,3\n-2+3,4\n-,5\n =C3,7\n"), "-k", 2, "-o", "out")
    written = cells("out/labelled.csv")
    assert [row[0] for row in written] == ["'=A1", "'=1+1", "'@SUM(A1)", "'+B2", "'-2+3", "-", "' =C3"]
    assert written[1][1] == "-1" and "6 cell(s)" in result.err


@given(st.lists(st.text('a1,;"\r\n\t é\0'), min_size=1), st.sampled_from(",;\t|"))
def test_any_cell_is_read_back_by_a_csv_reader(texts, separator):
    file, n = io.BytesIO(), len(texts)
    table = Table(["text"], np.arange(n), [pa.array(texts)], separator=separator)
    write_labelled(file, table, np.ones(n, bool), {"cluster": np.arange(n)})
    rows = list(csv.reader(io.StringIO(file.getvalue().decode(), newline=""), delimiter=separator))
    assert rows[1:] == [[text, str(i)] for i, text in enumerate(texts)]


@pytest.mark.parametrize("by", ["name", "link", "stdin"])
def test_the_input_is_never_overwritten(by, refusal, save, monkeypatch):
    path = save("1,2\n3,4\n", name="labelled.csv")
    os.link(path, "other.csv")
    with path.open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert "is the input" in refusal({"name": path, "link": "other.csv", "stdin": "-"}[by], "-o", ".")
    assert path.read_text() == "1,2\n3,4\n"


def test_a_failure_leaves_earlier_results_alone(examples, run, refusal, monkeypatch, tmp_path):
    run(examples / "points.txt", "-k", 2, "-o", "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    def full_disk(*args):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("ckmeans._report.page.render", full_disk)
    assert "No space left" in refusal(examples / "points.txt", "-k", 3, "-o", "out")
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before
