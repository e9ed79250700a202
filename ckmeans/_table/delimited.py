"""Read text that has a row on each line, and a separator between its cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .header import TOP_COLUMNS, TOP_ROWS, below_header
from .numbers import Cells, as_text, is_missing, is_number, sample
from .options import SEPARATORS, ReadOptions
from .table import Table, filled_rows

TOP_CHARS = 1 << 18  # guessed from: room for a long preamble, and a few milliseconds to split
_HINT = re.compile(r'"?sep=(?P<separator>[ -~\t])"?(?=[\r\n])')  # a first line that is meant for Excel
_COMMENT = re.compile(r"(?m)^[ \t]*#(?:[ \t#][^\r\n]*)?(?=\r?$)")
_NO_SEPARATOR = "\x1f"  # for a single column: the parsers need some character, and no text holds this one
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_HABITS: dict[str, dict[str, Any]] = {  # how a quoted cell may look, RFC 4180 first, and the parser's options for that
    _QUOTED: {},
    f" *{_QUOTED}": {"skipinitialspace": True},
    r' *"(?:[^"\\]|(?s:\\.))*"': {"skipinitialspace": True, "escapechar": "\\"},
}
_NO_QUOTING = {"quoting": csv.QUOTE_NONE}  # as in the many TSV files whose quotation marks are only text
_LONG_ROW = "row {} has more cells than the table has columns; quote its text, or give --separator"


def read_delimited(text: str, options: ReadOptions) -> Table:
    if hint := _HINT.match(text):
        text = text[hint.end() :]
    top = text[: max(TOP_CHARS, 100 * text.find("\n"))]
    separator = options.separator or (hint["separator"] if hint else _guess_separator(top))
    if separator in (" ", _NO_SEPARATOR) and "#" in text:  # as NumPy writes them; in a CSV, they are titles or cells
        text = _COMMENT.sub("", text)
    rows = list(_split(top, separator))
    width = _usual_width(_data_rows(top, separator))
    columns = _columns(text, separator, width, max(width, *map(len, rows)))
    table = below_header(columns, options.header, lambda filled: _records(text, separator, columns, filled))

    header_row = table.read_as["header_row"]
    n_names = len(rows[header_row - 1]) if header_row and header_row <= len(rows) else 0
    if n_names == width - 1 and filled_rows(table.cells[n_names:]).any() and _has_row_names(table):
        table.header = ["", *table.header[:-1]]  # R gives that column no name
    elif n_names > width and separator == " ":  # names of several words: which column each is for cannot be told
        table.header = [""] * n_names
        table.read_as |= {"header_row": None, "title_rows": table.read_as["title_rows"] + 1}
    elif n_names > 1:  # a single name over several columns is a title
        width = n_names
    # One separator too many moves the rest of its row into the wrong columns, so it must not pass.
    if (long := filled_rows(table.cells[width:])).any():
        raise ValueError(_LONG_ROW.format(table.rows[long.argmax()]))
    del table.header[width:], table.cells[width:]
    table.separator = separator if separator != _NO_SEPARATOR else None
    table.newline = "\r\n" if "\r\n" in top else "\n"
    table.read_as["separator"] = next((name for name in SEPARATORS if SEPARATORS[name] == separator), table.separator)
    return table


def _records(text: str, separator: str, columns: list[Cells], filled: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The rows that are no blank lines. The parser gives the same cells for those as for a record such as `,,,`."""
    first_lines = np.arange(len(filled))
    for cells in filter(_has_line_ends, columns):
        first_lines += np.cumsum(pc.count_substring_regex(cells, r"\r\n?|\n"))  # exact for rows without any
    lines = text.encode().splitlines()  # as bytes, since text is also cut at form feeds and the like
    padding = b" " if separator == "\t" else b" \t"
    records = filled.copy()
    records[~filled] = [at < len(lines) and bool(lines[at].strip(padding)) for at in first_lines[~filled].tolist()]
    return records


def _columns(text: str, separator: str, width: int, longest: int) -> list[Cells]:
    if '"' not in text:
        return _parse(text, separator, longest, {})
    habit = _habit(text, separator)
    if habit is None and separator != "\t":
        columns = _parse(_quote_quotations(text, separator), separator, longest, {})
    else:
        columns = _parse(text, separator, longest, _NO_QUOTING if habit is None else habit)
    if (row := _row_that_took_in_others(columns, separator, width)) is None:
        return columns
    if separator == "\t":
        return _parse(text, separator, longest, _NO_QUOTING)
    raise ValueError(f"a quotation mark in row {row} takes in the rows below it; close it or remove it")


def _habit(text: str, separator: str) -> dict[str, Any] | None:
    """The parser's options for the first habit of quoting that the whole text keeps to."""
    ends = _cell_ends(separator)
    whole = pa.scalar(text, pa.large_string())  # Arrow's plain strings end at 2 GiB
    for quoted, options in _HABITS.items():
        cell = rf'({quoted} *| *([^ "{ends}][^{ends}]*)?)'
        if pc.match_substring_regex(whole, rf"^({cell}[{ends}])*{cell}$").as_py():
            return options
    return None


def _quote_quotations(text: str, separator: str) -> str:
    """Quote each cell such as `"Heroes" live`, whose marks the parser would drop. Quoted cells lose only padding."""
    ends = _cell_ends(separator)
    cell = rf'(?<![^{ends}])(?: *({_QUOTED}) *(?![^{ends}])|("[^"\r\n]*"[^{ends}]+))'
    return re.sub(cell, lambda found: found[1] or '"' + found[2].replace('"', '""') + '"', text)


def _cell_ends(separator: str) -> str:
    return r" \t\r\n" if separator == " " else rf"\x{ord(separator):02x}\r\n"


def _parse(text: str, separator: str, width: int, quoting: dict[str, Any]) -> list[Cells]:
    try:
        frame = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if separator == " " else separator,
            names=range(width),
            dtype=pd.ArrowDtype(pa.string()),
            na_filter=False,
            skip_blank_lines=False,
            engine="python" if "\0" in text else "c",  # the C parser ends a cell at a NUL
            **quoting,
        )
    except pd.errors.ParserError as error:
        if long := re.search(r"in line (\d+)", str(error)):
            raise ValueError(_LONG_ROW.format(long[1])) from None
        if unclosed := re.search(r"inside string starting at row (\d+)", str(error)):
            raise ValueError(f"a quotation mark in row {int(unclosed[1]) + 1} is never closed") from None
        raise
    return [as_text(pa.chunked_array(pa.array(frame[i]))) for i in frame]


def _row_that_took_in_others(columns: list[Cells], separator: str, width: int) -> int | None:
    """Two stray quotation marks make one cell of all the lines between them, which then look like whole rows."""
    for cells in filter(_has_line_ends, columns):
        suspects = np.flatnonzero(pc.greater_equal(pc.count_substring(cells, separator), width - 1))
        suspects = suspects[np.asarray(pc.match_substring_regex(cells.take(suspects), r"[\r\n]"))]
        texts = pc.binary_join_element_wise(*(column.take(suspects) for column in columns), separator)
        for row, text in zip(suspects.tolist(), texts.to_pylist(), strict=True):
            lines = [line.split(None if separator == " " else separator) for line in text.splitlines()]
            if min(len(lines[0]), len(lines[-1])) >= width:
                patterns = Counter(tuple(map(is_number, line[:width])) for line in lines if not any(line[width:]))
                if any(any(pattern) and n_lines > 1 for pattern, n_lines in patterns.items()):
                    return int(row) + 1
    return None


def _has_line_ends(cells: Cells) -> bool:
    """Asked of the column's bytes, which is ten times as quick as asking each cell."""
    return any(b"\n" in data or b"\r" in data for data in (bytes(part.buffers()[2]) for part in cells.chunks))


def _has_row_names(table: Table) -> bool:
    """R's row names are distinct, and are words, whole numbers or codes such as 12B."""
    cells = table.cells[0].filter(filled_rows(table.cells))
    return len(pc.unique(cells)) == len(cells) and all(cell.isalnum() or not is_number(cell) for cell in sample(cells))


def _guess_separator(text: str) -> str:
    """The separator that cuts the rows most evenly, and leaves numbers whole.

    The sniffers of Python, CleverCSV and DuckDB know nothing of numbers, so they cut decimal commas apart.
    """

    def merit(separator: str) -> tuple[bool, int, bool, bool, int]:
        rows = _data_rows(text, separator)
        width = _usual_width(rows)
        even = [row for row in rows if len(row) == width > 1]
        # Fewest uneven rows decides, since stray quotation marks can hide many even ones.
        # Commas and spaces also occur inside numbers, so in a tie they give way to the others, and between the two
        # the longer numbers win: "1,5 2,5" is two numbers and "1, 5, 2" is three.
        digits = sum(len(cell) for row in even[1:] for cell in row[:TOP_COLUMNS] if is_number(cell))
        return len(even) > 1 or even == rows, len(even) - len(rows), digits > 0, separator not in ", ", digits

    merits = {separator: merit(separator) for separator in SEPARATORS.values()}
    best = max(merits, key=merits.__getitem__)
    first, *rest = [row[0] for row in _data_rows(text, _NO_SEPARATOR)] or [""]
    numbers = [is_number(line) for line in rest if not is_missing(line)]
    # Below a name without a comma, "1,5" is one number. With nothing above it, it is two.
    one_column = (best not in first and all(numbers)) or (not merits[best][0] and any(numbers))
    return _NO_SEPARATOR if one_column else best


def _split(text: str, separator: str) -> Iterator[list[str]]:
    """The cells of each row, to guess from. A space stands for any run of spaces and tabs."""
    lines = io.StringIO(text, newline=None)
    spaced = (line.replace("\t", " ").strip() + "\n" if separator == " " else line for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), 2 * len(text)))
    habit = _habit(text.rpartition("\n")[0], separator) if '\\"' in text else None
    return csv.reader(spaced, delimiter=separator, skipinitialspace=True, escapechar=(habit or {}).get("escapechar"))


def _data_rows(text: str, separator: str) -> list[list[str]]:
    """The first rows that are not empty, below any comments. If all look like comments, none is."""
    rows = dropwhile(lambda row: _COMMENT.match(row[0]), filter(any, _split(text, separator)))
    return list(islice(rows, TOP_ROWS)) or list(islice(filter(any, _split(text, separator)), TOP_ROWS))


def _usual_width(rows: list[list[str]]) -> int:
    """The commonest number of cells in the rows that hold a number or, if none does, in all."""
    widths = Counter(len(row) for row in rows if any(map(is_number, row[:TOP_COLUMNS]))) or Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=1)
