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

from .formats import Format, ods_formats, xls_formats, xlsx_formats
from .header import TOP_COLUMNS, below_header
from .numbers import is_number
from .options import ReadOptions
from .table import Table, is_stored_number, stored_numbers
from .text import printable

ZIP, XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # the first bytes: of .xlsx and .ods, and of .xls
_FORMATS = {"xlsx": xlsx_formats, "xls": xls_formats, "ods": ods_formats}
_VISIBLE = SheetVisibleEnum.Visible
_PERCENT = re.compile(r'("[^"]*"|[\\_*].|[^"\\_*%])*%')  # a format whose % is not quoted or escaped


def read_workbook(data: bytes, options: ReadOptions) -> Table:
    """Read the sheet that was asked for, or else the visible one with most numbers."""
    with _opening():
        kind = "xls" if data.startswith(XLS) else "ods" if b"opendocument" in data[:100] else "xlsx"
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        tabs = {tab.name: tab.visible for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet}
        titles = [title for title in tabs if title == options.sheet or (not options.sheet and tabs[title] == _VISIBLE)]
        sheets = [book.get_sheet_by_name(title, load_merged_cells=kind != "ods") for title in titles]
    if not sheets:
        raise ValueError(f"no sheet is named {options.sheet!r}; the sheets are {', '.join(tabs)}")
    sheet = max(sheets, key=_count_numbers) if len(sheets) > 1 else sheets[0]
    with _opening():
        formats = list(_FORMATS[kind](data, sheet.name))
    grid = np.array(sheet.to_python(False, preserve_errors=True, empty_as_none=True), object, ndmin=2)
    _check_formulas(grid, [cell for cell in formats if cell.is_formula], data, sheet.name)
    _apply_formats(grid, formats)
    merged = [((row, column), (row + span[0] - 1, column + span[1] - 1)) for row, column, *_, span in formats if span]
    for (top, left), (bottom, right) in merged if kind == "ods" else sheet.merged_cell_ranges:
        is_title = bottom == top and sum(value is not None for value in grid[top : top + 1].flat) <= 1
        if not is_title:
            grid[top : bottom + 1, left : right + 1] = grid[top : top + 1, left : left + 1]

    # A note far to the right must not bring thousands of empty columns with it.
    columns = grid.T[(grid != np.array(None)).any(axis=0) | (np.arange(grid.shape[1]) < TOP_COLUMNS)]
    spelled = [pa.array(map(_spell, column), pa.string()) for column in columns]
    table = below_header(spelled, options.header, _down_to_the_last)
    for i, column in enumerate(columns):
        values = column[table.rows - 1]
        table.stored[i] = stored_numbers(values)
        if 2 * sum(isinstance(value, _Percentage) for value in values) > np.isfinite(table.stored[i]).sum():
            table.stored[i] = 100 * table.stored[i]  # as the sheet shows them, so that one model fits it and its CSV
            table.cells[i] = pa.array([f"{100 * v:.15g}%" if is_stored_number(v) else _spell(v) for v in values])
    table.encoding = None
    table.read_as = {"format": kind, "sheet": printable(sheet.name), **table.read_as}
    return table


class _Percentage(float):
    """A fraction that its cell shows as a percentage."""


@contextmanager
def _opening() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no data
            yield
    except Exception as error:  # the libraries pass on whatever their zip and XML readers raise
        raise ValueError(f"the file is not a readable .xlsx, .xls or .ods workbook: {error}") from None


def _down_to_the_last(filled: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A sheet has no end of its own, so its table ends with the last filled row."""
    return np.logical_or.accumulate(filled[::-1])[::-1].copy()


def _count_numbers(sheet: CalamineSheet) -> int:
    return sum(is_stored_number(v) or is_number(str(v)) for row in sheet.iter_rows() for v in row if v != "")


def _value(grid: NDArray[Any], cell: Format) -> Any:
    """The grid ends with the last value, and formulas that have none may lie beyond it."""
    return grid[cell.row, cell.column] if cell.row < grid.shape[0] and cell.column < grid.shape[1] else None


def _check_formulas(grid: NDArray[Any], formulas: list[Format], data: bytes, title: str) -> None:
    """A program that cannot calculate saves no result, or else 0 and a request to calculate on opening."""
    saved = [_value(grid, cell) for cell in formulas]
    zeros = saved.count(0) == len(saved) > 0
    if None in saved or (zeros and b'fullCalcOnLoad="1"' in ZipFile(io.BytesIO(data)).read("xl/workbook.xml")):
        if formulas[0].row < max(len(grid) - 1, 2):
            raise ValueError(f"sheet {title!r} has formulas with no saved values; recalculate it in a spreadsheet")
        for row, column, *_ in formulas:  # only at the foot, as totals are, so the rows above can do without them
            grid[row : row + 1, column : column + 1] = None


def _apply_formats(grid: NDArray[Any], formats: list[Format]) -> None:
    """Mark the percentages, and pad numbers that are shown as 00501."""
    for cell in formats:
        if cell.code != "General" and is_stored_number(value := _value(grid, cell)):
            if _PERCENT.match(cell.code):
                grid[cell.row, cell.column] = _Percentage(value)
            elif value % 1 == 0 and re.fullmatch("00+", cell.code):
                grid[cell.row, cell.column] = f"{value:0{len(cell.code)}.0f}"


def _spell(value: object) -> str:
    if isinstance(value, float | datetime.datetime):
        return str(value).removesuffix(".0").removesuffix(" 00:00:00")
    return "" if value is None else value.value if isinstance(value, CellError) else str(value)
