"""Read a sheet of a workbook, as a spreadsheet shows it."""

import datetime
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from .._support.extras import require
from .header import below_header
from .numbers import is_number
from .options import ReadOptions
from .table import Table, stored_numbers
from .text import printable

WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # the first bytes: of .xlsx, .xlsb and .ods, and of .xls
_VISIBLE = SheetVisibleEnum.Visible
_XLSX_PART = "xl/workbook.xml"


def read_workbook(data: bytes, options: ReadOptions) -> Table:
    """Read the sheet that was asked for, or else the visible one with most numbers."""
    is_xlsx = _XLSX_PART.encode() in data
    is_ods = b"opendocument" in data[:100]  # of which calamine cannot tell the merged cells
    with _opening():
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        tabs = {tab.name: tab.visible for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet}
        titles = [title for title in tabs if title == options.sheet or (not options.sheet and tabs[title] == _VISIBLE)]
        sheets = [book.get_sheet_by_name(title, load_merged_cells=not is_ods) for title in titles]
    if not sheets:
        raise ValueError(f"no sheet is named {options.sheet!r}; the sheets are {', '.join(tabs)}")
    sheet = max(sheets, key=_count_numbers) if len(sheets) > 1 else sheets[0]
    grid = np.array(sheet.to_python(False, preserve_errors=True, empty_as_none=True), object, ndmin=2)
    percentages = _apply_formats(data, sheet.name, grid) if is_xlsx else np.zeros(grid.shape, bool)
    for (top, left), (bottom, right) in [] if is_ods else sheet.merged_cell_ranges:
        is_title = bottom == top and sum(value is not None for value in grid[top : top + 1].flat) <= 1
        if not is_title:
            grid[top : bottom + 1, left : right + 1] = grid[top : top + 1, left : left + 1]

    table = below_header([pa.array(map(_spell, column), pa.string()) for column in grid.T], options.header)
    for i, column in enumerate(grid[table.rows - 1].T):
        table.stored[i] = stored_numbers(column)
        if 2 * percentages[table.rows - 1, i].sum() > np.isfinite(table.stored[i]).sum():
            table.stored[i] = 100 * table.stored[i]  # as the sheet shows them, so that one model fits it and its CSV
            table.cells[i] = pa.array([f"{100 * v:.15g}%" if type(v) in (int, float) else _spell(v) for v in column])
    table.encoding = None
    table.read_as = {"format": "xlsx" if is_xlsx else "workbook", "sheet": printable(sheet.name), **table.read_as}
    return table


@contextmanager
def _opening() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no data
            yield
    except Exception as error:  # both libraries pass on whatever their zip and XML readers raise
        raise ValueError(f"the file is not a readable .xlsx, .xls or .ods workbook: {error}") from None


def _count_numbers(sheet: CalamineSheet) -> int:
    return sum(type(v) in (int, float) or is_number(str(v)) for row in sheet.to_python() for v in row if v != "")


def _apply_formats(data: bytes, title: str, grid: NDArray[Any]) -> NDArray[np.bool_]:
    """Use what only openpyxl tells: pad numbers shown as 00501, check formulas, and mark the percentages."""
    percentages = np.zeros(grid.shape, bool)
    results = {}  # of formulas, by row and column
    openpyxl = require("openpyxl", "cli")  # slow to load, so only on use
    with _opening():
        sheet = openpyxl.load_workbook(io.BytesIO(data), read_only=True)[title]
        sheet.reset_dimensions()  # some programs write a wrong size, which would cut the table short
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value is not None):
            at = cell.row - 1, cell.column - 1
            value: Any = grid[at] if cell.row <= grid.shape[0] and cell.column <= grid.shape[1] else None
            if cell.data_type == "f":
                results[at] = value
            if type(value) in (int, float) and cell.number_format != "General":
                percentages[at] = re.search("[0#] ?%", cell.number_format) is not None
                if value % 1 == 0 and re.fullmatch("00+", cell.number_format):
                    grid[at] = f"{value:0{len(cell.number_format)}.0f}"
    # A program that cannot calculate saves no result, or else 0 and a request to calculate on opening.
    saved = set(results.values())
    if None in saved or (saved == {0} and b'fullCalcOnLoad="1"' in ZipFile(io.BytesIO(data)).read(_XLSX_PART)):
        first_row = min(results)[0]
        if first_row < max(len(grid) - 1, 2):
            raise ValueError(f"sheet {title!r} has formulas with no saved values; recalculate it in a spreadsheet")
        for row, column in results:  # only at the foot, as totals are, so the rows above can do without them
            grid[row : row + 1, column : column + 1] = None
    return percentages


def _spell(value: object) -> str:
    if isinstance(value, float | datetime.datetime):
        return str(value).removesuffix(".0").removesuffix(" 00:00:00")
    return "" if value is None else value.value if isinstance(value, CellError) else str(value)
