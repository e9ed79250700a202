"""Read a file, as people save it, into a table whose cells are as they came."""

from __future__ import annotations

import codecs
import datetime
import io
import re
import sys
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._support.extras import require
from .layout import TOP_ROWS, guess_header, guess_separator, top_rows, usual_width
from .numbers import Cells, as_text, is_number
from .options import SEPARATORS, ReadOptions
from .text import printable

NPY, PARQUET, ZIP = b"\x93NUMPY", b"PAR1", b"PK\x03\x04"
_FOREIGN = {  # the first bytes of what is often taken for a table
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password; save it as .xlsx or CSV",
    b"\x1f\x8b": "compressed; unpack it, or pipe it in through gzip -dc",
    b"%PDF-": "a PDF, not a table",
    PARQUET + b"\x15": "Parquet, but its end is cut off",
}
# What spreadsheets save in. A table has few words to tell them by, and each rarer candidate wins some files wrongly.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "gb18030", "big5hkscs", "cp932", "cp949"),
)
# Lines that belong to the way a table was passed on: Excel's hint, a Markdown fence, and comments.
_WRAPPING = re.compile(r"(?m)^(?:\"?sep=.\"?|```\w*)(?=\r?$)")
_PREAMBLE = re.compile(r"(?:#(?:[ #].*)?\r?\n)+(?=#)")  # all but the last, which may be a header: "# of visits,age"
_JSON = re.compile(r'\s*(\{\s*"|\[\s*[\[{"\d-])')
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|html|table)\b", re.IGNORECASE)
_COMMENT = re.compile(r"(?m)^[ \t]*#(?:[ \t#][^\r\n]*)?(?=\r?$)")


@dataclass
class Table:
    """The rows below a file's header, and what is needed to write them back the same way."""

    header: list[str]  # as in the file, so perhaps empty or repeated
    rows: NDArray[np.int64]  # each row's number as a spreadsheet shows it
    cells: list[Cells] = field(default_factory=list)  # a column for each name
    stored: dict[int, NDArray[np.float64]] = field(default_factory=dict)  # cells that the file holds as numbers
    array: NDArray[Any] | None = None  # a .npy file's numbers, which take the place of cells
    encoding: str = "utf-8"
    separator: str | None = None
    newline: str = "\n"
    read_as: dict[str, Any] = field(default_factory=dict)  # the guesses, for the answer

    @property
    def names(self) -> list[str]:
        """A distinct, printable name for each column."""
        seen: Counter[str] = Counter()
        names = []
        for i, cell in enumerate(self.header):
            name = base = printable(cell) or f"column {i + 1}"
            while seen[name]:
                seen[base] += 1
                name = f"{base} ({seen[base]})"
            seen[name] += 1
            names.append(name)
        return names


def read_table(source: str, options: ReadOptions) -> Table:
    """Read a file, or standard input for "-". The first bytes tell the format, so names make no difference."""
    path = Path(source)
    with sys.stdin.buffer if source == "-" else path.open("rb") as file:
        data = file.read(len(NPY))
        mapped = data == NPY and source != "-" and path.is_file()
        data += b"" if mapped else file.read()
    if data.startswith(NPY):
        table = _read_npy(path if mapped else io.BytesIO(data), mapped)
    elif data.startswith(PARQUET) and data.endswith(PARQUET):
        table = _read_parquet(data)
    elif data.startswith(ZIP):
        table = _read_xlsx(data, options)
    elif foreign := next((advice for start, advice in _FOREIGN.items() if data.startswith(start)), None):
        raise ValueError(f"the file is {foreign}")
    else:
        table = _read_text(data, options)
    if not len(table.rows):
        raise ValueError("the file has no rows of data")
    return table


def _read_npy(source: Path | io.BytesIO, mapped: bool) -> Table:
    try:
        array = np.load(source, mmap_mode="r" if mapped else None, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"the .npy file is damaged, or holds Python objects: {error}") from None
    if array.dtype.names and array.ndim == 1:
        return _from_arrow(pa.Table.from_pandas(pd.DataFrame(array)), ".npy")
    if array.dtype.kind not in "biuf" or array.itemsize > 8 or array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"expected rows of numbers, but the array is {array.dtype} of shape {array.shape}")
    array = array.reshape(len(array), -1)
    return Table([""] * array.shape[1], np.arange(1, len(array) + 1), array=array, read_as={"format": ".npy"})


def _read_parquet(data: bytes) -> Table:
    try:
        source = require("pyarrow.parquet", "cli").ParquetFile(pa.BufferReader(data)).read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet file is damaged: {error}") from None
    return _from_arrow(source, "Parquet")


def _from_arrow(source: Any, kind: str) -> Table:
    table = Table(source.column_names, np.arange(1, len(source) + 1), read_as={"format": kind})
    for column in source.columns:
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            table.cells.append(column)
            continue
        table.cells.append(_arrow_text(column))
        if pa.types.is_decimal(column.type):
            table.stored[len(table.cells) - 1] = np.asarray(column.cast(pa.float64()))
    return table


def _arrow_text(column: Cells) -> Cells:
    """Python spells what Arrow cannot (lists, records and raw bytes), and durations, whose unit Arrow leaves out."""
    if not pa.types.is_duration(column.type):
        with suppress(pa.ArrowException):
            return as_text(column)
    return pa.array(["" if cell is None else str(cell) for cell in column.to_pylist()], pa.string())


def _read_xlsx(data: bytes, options: ReadOptions) -> Table:
    """Read the sheet that was asked for, or else the one with most numbers."""
    openpyxl = require("openpyxl", "cli")
    sheets = {}
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no data
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in book.worksheets:
                if options.sheet in (None, sheet.title):
                    sheet.reset_dimensions()  # some programs write a wrong size, which would cut the table short
                    sheets[sheet.title] = [[_excel_value(cell) for cell in row] for row in sheet.iter_rows()]
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise ValueError(f"the file is a zip archive, but not a readable .xlsx workbook: {error}") from None
    if not sheets:
        raise ValueError(f"no sheet is named {options.sheet!r}; the sheets are {', '.join(book.sheetnames)}")
    title = max(sheets, key=lambda t: sum(not isinstance(v, str) or is_number(v) for row in sheets[t] for v in row))
    columns = pd.DataFrame(sheets[title], dtype=object).fillna("").to_numpy().T
    table = _below_header([pa.array(map(str, column), pa.string()) for column in columns], options)
    for i, column in enumerate(columns):
        body = column[table.rows - 1]
        table.stored[i] = np.array([np.nan if isinstance(v, str) else v for v in body], np.float64)
        if 2 * sum(isinstance(v, _Percentage) for v in body) > np.isfinite(table.stored[i]).sum():
            table.stored[i] *= 100  # as the sheet shows them and saves them in a CSV, so that one model fits both
            table.cells[i] = pa.array([v if isinstance(v, str) else f"{100 * v:.15g}%" for v in body])
    if not all(pc.all(pc.string_is_ascii(cells)).as_py() for cells in [pa.array(table.header), *table.cells]):
        table.encoding = "utf-8-sig"  # without the mark, Excel would open labelled.csv in a local code page
    table.read_as = {"format": "xlsx", "sheet": printable(title), **table.read_as}
    return table


class _Percentage(float):
    """A fraction that its cell shows as a percentage."""


def _excel_value(cell: Any) -> str | float:
    """A number as it is stored; anything else as text, with the zeros that a format such as 00000 shows."""
    value = cell.value
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return f"{value:0{len(cell.number_format)}d}"
    if type(value) in (int, float) and re.search("[0#] ?%", cell.number_format or ""):
        return _Percentage(value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value if type(value) in (int, float) else "" if value is None else str(value)


def _read_text(data: bytes, options: ReadOptions) -> Table:
    encoding = (
        options.encoding or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
    )
    if encoding is None:
        raise ValueError("the file is binary, not text, .xlsx, Parquet or .npy; if it is text, give its --encoding")
    try:
        text = data.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeError as error:
        raise ValueError(f"the file is not {encoding} text ({error}); give its --encoding") from None
    if not text or text.isspace():
        raise ValueError("the file is empty")
    if _JSON.match(text):
        raise ValueError("the file is JSON, not a table; save it as CSV")
    if _MARKUP.match(text):
        raise ValueError("the file is HTML or XML, not a table; save it as CSV")
    if "```" in text[:10_000] or "sep=" in text[:10]:
        text = _WRAPPING.sub("", text)
    if (preamble := _PREAMBLE.match(text)) is not None:
        text = "\n" * preamble[0].count("\n") + text[preamble.end() :]
    top = text[: max(1 << 20, 100 * text.find("\n"))]
    separator = options.separator or guess_separator(_COMMENT.sub("", top))
    if separator in (" ", None) and "#" in text:
        text = top = _COMMENT.sub("", text)

    cutter = separator or "\x1f"
    rows = top_rows(top, cutter)
    try:
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if cutter == " " else cutter,
            header=None,
            names=range(max(1, *map(len, rows))),
            dtype=pd.ArrowDtype(pa.string()),
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=f'{cutter} "' in top,
        )
    except pd.errors.ParserError as error:
        if long := re.search(r"in line (\d+)", str(error)):
            raise _long_row(int(long[1])) from None
        if unclosed := re.search(r"inside string starting at row (\d+)", str(error)):
            raise ValueError(f"a quotation mark in row {int(unclosed[1]) + 1} is never closed") from None
        raise
    table = _below_header([pa.chunked_array(pa.array(frame[i])) for i in frame], options)

    # One separator too many moves the rest of its row into the wrong columns, so it must not pass.
    header = table.read_as["header_row"]
    named = len(rows[header - 1]) if header and header <= len(rows) else 0
    width = max(usual_width(rows), named, 1) if len(table.rows) else len(table.cells)
    for extra in table.cells[width:]:
        if (filled := _filled(extra)).any():
            raise _long_row(table.rows[filled.argmax()])
    table.header, table.cells = table.header[:width], table.cells[:width]
    if separator == " " and named == width - 1 > 0:  # R leaves the column of row names out of the header
        table.header = ["", *table.header[:-1]]

    table.encoding, table.separator = codecs.lookup(encoding).name, separator
    table.newline = "\r\n" if "\r\n" in top else "\n"
    name = next((name for name, char in SEPARATORS.items() if char == separator), separator)
    table.read_as = {"format": "text", "encoding": table.encoding, "separator": name, **table.read_as}
    return table


def _long_row(row: int) -> ValueError:
    return ValueError(f"row {row} has more cells than the table has columns; quote its text, or give --separator")


def _filled(cells: Cells) -> NDArray[np.bool_]:
    return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(cells), ""))


def _below_header(columns: list[Cells], options: ReadOptions) -> Table:
    """Cut a grid's titles, header and empty rows away."""
    keep = np.zeros(len(columns[0]) if columns else 0, bool)
    for cells in columns:
        if not keep.all():
            keep |= _filled(cells)
    if not keep.any():
        raise ValueError("the file is empty")
    if options.header is None:
        top = int(keep.argmax())
        header, start = guess_header(
            np.array([c[top : top + TOP_ROWS].to_pylist() for c in columns], object).T.tolist()
        )
        header, start = None if header is None else top + header, top + start
    elif options.header > len(keep):
        raise ValueError(f"--header is {options.header}, but the file has {len(keep)} rows")
    else:
        header, start = options.header - 1 if options.header else None, options.header
    read_as = {
        "header_row": None if header is None else header + 1,
        "title_rows": int(keep[: start if header is None else header].sum()),
        "empty_rows": int((~keep[start:]).sum()),
    }
    keep[:start] = False
    names = ["" if header is None else cells[header].as_py() for cells in columns]
    body = [cells.filter(keep) if read_as["empty_rows"] else cells[start:] for cells in columns]
    return Table(names, np.flatnonzero(keep) + 1, body, read_as=read_as)
