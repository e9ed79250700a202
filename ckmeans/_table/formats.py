"""Tell what calamine does not: a sheet's number formats, and which of its cells hold formulas."""

import io
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from .._support.extras import require

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


class Format(NamedTuple):
    row: int  # from 0, as is the column
    column: int
    code: str  # such as 0.0% or 00000
    is_formula: bool = False
    span: tuple[int, int] | None = None  # the rows and columns that a cell of an .ods sheet is merged over


def xlsx_formats(data: bytes, title: str) -> Iterator[Format]:
    sheet = require("openpyxl", "cli").load_workbook(io.BytesIO(data), read_only=True)[title]
    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the table short
    for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value is not None):
        yield Format(cell.row - 1, cell.column - 1, cell.number_format, cell.data_type == "f")


def xls_formats(data: bytes, title: str) -> Iterator[Format]:
    xlrd = require("xlrd", "cli")
    book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    for row, cells in enumerate(book.sheet_by_name(title).get_rows()):
        for column, cell in enumerate(cells):
            if cell.ctype == xlrd.XL_CELL_NUMBER:
                yield Format(row, column, book.format_map[book.xf_list[cell.xf_index].format_key].format_str or "")


def ods_formats(data: bytes, title: str) -> Iterator[Format]:
    """A cell holds its type and the text that it shows, which tell enough of its format."""
    content = ElementTree.fromstring(ZipFile(io.BytesIO(data)).read("content.xml"))
    sheet = next(sheet for sheet in content.iter(f"{_TABLE}table") if sheet.get(f"{_TABLE}name") == title)
    for row, cells in _filled(sheet.iter(f"{_TABLE}table-row"), "rows"):
        for column, cell in _filled(cells, "columns"):
            shown = cell.findtext("{*}p", "")
            code = "0%" if cell.get(_VALUE_TYPE) == "percentage" else "0" * len(shown) if shown.isdigit() else "General"
            span = _number(cell, "rows-spanned"), _number(cell, "columns-spanned")
            yield Format(row, column, code, span=span if span != (1, 1) else None)


def _filled(elements: Iterable[ElementTree.Element], axis: str) -> Iterator[tuple[int, ElementTree.Element]]:
    """The rows or cells that hold a value, by index. One element may stand for a million empty ones."""
    end = 0
    for element in elements:
        start = end
        end += _number(element, f"{axis}-repeated")
        if any(part.get(_VALUE_TYPE) for part in element.iter()):
            yield from ((index, element) for index in range(start, end))


def _number(element: ElementTree.Element, of: str) -> int:
    return int(element.get(f"{_TABLE}number-{of}", 1))
