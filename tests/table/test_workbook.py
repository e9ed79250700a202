"""A workbook is read as a spreadsheet shows it."""

import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import xlwt
from openpyxl.styles import Font

NO_VALUE = rb"</f><v ?(/>|></v>)"  # lxml, if it is installed, spells it another way


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def edit(path, old, new):
    """Change a workbook's XML, to get what openpyxl does not write."""
    with zipfile.ZipFile(path) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    assert any(re.search(old, part) for part in parts.values())
    with zipfile.ZipFile(path, "w") as target:
        for name, part in parts.items():
            target.writestr(name, re.sub(old, new, part))


def test_a_workbook_as_people_keep_it(shops, same, refusal, cells):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    sheet = book.create_sheet("Data")
    for row in (["Shops"], [], [None, *shops.columns]):
        sheet.append(row)
    for row in shops.itertuples(index=False):
        sheet.append([None, *row[:2], int(row.area), str(row.revenue).replace(".", ","), row.visits, row.balance])
        sheet.cell(sheet.max_row, 4).number_format = "00000"
    book.save("t.xlsx")
    assert same("t.xlsx", "-o", "out")["read_as"]["sheet"] == "Data"
    assert cells("out/labelled.csv")[1][3] == "00501"
    assert "the sheets are Sheet, Data" in refusal("t.xlsx", "--sheet", "Sales")


def test_numbers_in_a_workbook_have_no_decimal_mark_to_guess(answer):
    pd.DataFrame({"a": [1.234, 5.678], "b": ["1,5", "2,5"]}).to_excel("t.xlsx", index=False)
    assert answer("t.xlsx", "-k", 1)["centers"] == [pytest.approx([3.456, 2])]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_on_request(state, answer):
    book = workbook(["x"], [1], [3])
    lookup = book.create_sheet("Lookup")
    lookup.sheet_state = state
    for i in range(50):
        lookup.append([i / 2, i / 4])
    book.save("t.xlsx")
    assert answer("t.xlsx", "-k", 1)["centers"] == [[2]]
    assert answer("t.xlsx", "-k", 1, "--sheet", "Lookup")["rows"] == 50


def test_a_merged_value_belongs_to_every_cell_that_it_covers(answer, cells):
    book = workbook([2024], ["region", "x", "y"], ["North", 5, 1], [None, None, 2], ["South", 8])
    for area in ("A1:C1", "A3:A4", "B3:B4", "B5:C5"):
        book.active.merge_cells(area)
    book.save("t.xlsx")
    answer("t.xlsx", "-k", 1, "-o", "out")
    assert [row[:-1] for row in cells("out/labelled.csv")] == [
        ["region", "x", "y"],
        ["North", "5", "1"],
        ["North", "5", "2"],
        ["South", "8", "8"],
    ]


@pytest.mark.parametrize("first", [1, "=1"], ids=["beside values", "alone"])
@pytest.mark.parametrize("saved", [b"<v/>", b"<v>0</v>"], ids=["nothing", "a zero in its place"])
def test_formulas_that_were_never_calculated_are_refused(first, saved, refusal):
    workbook(["x", "y"], [first, "=A2*2"], [first, "=A3*2"]).save("t.xlsx")
    edit("t.xlsx", NO_VALUE, b"</f>" + saved)
    assert "recalculate" in refusal("t.xlsx")


@pytest.mark.parametrize("saved", [b"<v/>", b"<v>0</v>"], ids=["nothing", "a zero in its place"])
def test_totals_that_were_never_calculated_are_not_needed(saved, answer):
    workbook(["x", "y"], [1, 2], [3, 6], ["=SUM(A2:A3)", "=SUM(B2:B3)"]).save("t.xlsx")
    edit("t.xlsx", NO_VALUE, b"</f>" + saved)
    assert answer("t.xlsx", "-k", 1)["centers"] == [[2, 4]]


def test_calculated_formulas_give_their_values_even_if_all_are_zero(answer):
    workbook(["x", "y"], [1, "=A2-A2"], [3, "=A3-A3"]).save("t.xlsx")
    edit("t.xlsx", NO_VALUE, b"</f><v>0</v>")
    edit("t.xlsx", b' fullCalcOnLoad="1"', b"")
    assert answer("t.xlsx", "-k", 1, "--columns", "x,y")["centers"] == [[2, 0]]


def test_a_format_in_the_last_cell_adds_no_rows(answer):
    book = workbook(["x", "y"], [1, 2], [3, 6])
    book.active["XFD1048576"].font = Font(bold=True)
    book.save("t.xlsx")
    found = answer("t.xlsx", "-k", 1)
    assert (found["centers"], found["read_as"]["empty_rows"]) == ([[2, 4]], 0)


def test_a_value_in_the_last_cell_gets_one_line(refusal):
    book = workbook(["x", "y"], [1, 2], [3, 6])
    book.active["XFD1048576"] = "x"
    book.save("t.xlsx")
    assert "limit" in refusal("t.xlsx")


def test_an_error_is_named_and_other_cells_come_back_as_shown(run, cells):
    day = pd.Timestamp("2024-01-31").to_pydatetime()
    workbook(["x", "day", "note"], [1, day, "Müller"], [2.5, day, True], ["#DIV/0!", day, "1.0"]).save("t.xlsx")
    assert "row 4 ('#DIV/0!')" in run("t.xlsx", "-k", 1, "-o", "out").err
    assert Path("out/labelled.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert [row[:-1] for row in cells("out/labelled.csv")[1:]] == [
        ["1", "2024-01-31", "Müller"],
        ["2.5", "2024-01-31", "True"],
        ["#DIV/0!", "2024-01-31", "1.0"],
    ]


def save_ods(*rows):
    """Each row is the XML of its cells."""
    spaces = [
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    ]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    body += '<table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>'
    table = f'<table:table table:name="Data">{body}</table:table>'
    with zipfile.ZipFile("t.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr("content.xml", f"<office:document-content {' '.join(spaces)}>{table}</office:document-content>")


def ods_cell(value, shown="", kind="float", more=""):
    attributes = f'office:value-type="{kind}" office:value="{value}" {more}'
    return f"<table:table-cell {attributes}><text:p>{shown}</text:p></table:table-cell>"


def test_an_opendocument_sheet(answer):
    save_ods(ods_cell(1.5), ods_cell(2.5))
    assert answer("t.ods", "-k", 1)["centers"] == [[2]]


def test_an_opendocument_sheet_has_formats_and_merged_cells(answer, cells):
    twice, merged = 'table:number-columns-repeated="2"', 'table:number-rows-spanned="2"'
    save_ods(
        ods_cell(7, "7%", more=merged) + ods_cell(0.12, "12%", "percentage", twice) + ods_cell(501, "00501"),
        "<table:covered-table-cell/>" + ods_cell(0.5, "50%", "percentage", twice) + ods_cell(10001, "10001"),
    )
    assert answer("t.ods", "-k", 1, "-o", "out")["centers"] == [[31, 31]]
    assert [row[:-1] for row in cells("out/labelled.csv")[1:]] == [
        ["7", "12%", "12%", "00501"],
        ["7", "50%", "50%", "10001"],
    ]


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls"])
@pytest.mark.parametrize(
    ("code", "mean"), [("0%", 31), ("0.00\\ %", 31), ('0" "%', 31), ('0.0"%"', 0.31), ("0.0\\%", 0.31), ("0.0_%", 0.31)]
)
def test_a_percentage_is_read_as_shown(name, code, mean, answer):
    new, old = workbook(), xlwt.Workbook()
    sheet = old.add_sheet("Data")
    for row, value in enumerate(["share", 0.12, 0.5]):
        new.active.cell(row + 1, 1, value).number_format = code
        sheet.write(row, 0, value, xlwt.easyxf(num_format_str=code))
    new.save("t.xlsx")
    old.save("t.xls")
    assert answer(name, "-k", 1)["centers"] == [[pytest.approx(mean)]]


def test_a_note_far_to_the_right_brings_no_thousands_of_columns(answer, cells):
    book = workbook(["x", "y"], [1, 2], [3, 6])
    book.active["XFD3"] = "checked"
    book.save("t.xlsx")
    assert answer("t.xlsx", "-k", 1, "-o", "out")["centers"] == [[2, 4]]
    last = cells("out/labelled.csv")[-1]
    assert len(last) < 100 and last[-2] == "checked"


@pytest.mark.parametrize(("kind", "result"), [(b"e", b"#DIV/0!"), (b"str", b"")], ids=["an error", "empty text"])
def test_a_formula_that_gave_no_number_is_a_blank(kind, result, answer):
    workbook(["x", "y"], [9, "=1/0"], [1, 2], [3, 6]).save("t.xlsx")
    edit("t.xlsx", NO_VALUE, b"</f><v>" + result + b"</v>")
    edit("t.xlsx", b'<c r="B2"', b'<c r="B2" t="' + kind + b'"')
    assert answer("t.xlsx", "-k", 1)["blanks"] == {"y": 1}
    assert answer("t.xlsx", "-k", 1, "--blanks", "skip")["centers"] == [[2, 4]]


def test_text_that_may_have_thousands_among_stored_numbers_is_ambiguous(refusal, answer):
    workbook(["x"], [635], ["1.365"]).save("t.xlsx")
    assert "'1.365' in row 3 of column 'x' is ambiguous" in refusal("t.xlsx")
    assert answer("t.xlsx", "-k", 1, "--decimal", "comma")["centers"] == [[1000]]
