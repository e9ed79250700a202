"""Find the table in a grid of cells: its header, below any titles, and its rows."""

import re
from collections.abc import Callable
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .numbers import Cells, is_missing, is_number
from .table import Table, filled_rows

TOP_ROWS = 60  # rows that the guesses look at: room for a long preamble, and for data below it
TOP_COLUMNS = 60
MOST_COMMENTS = 10_000  # lines that start with #, above those rows: instruments write hundreds
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT = re.compile(  # in brackets, a sign, a rate, or one of the usual ones
    r"\s*([(\[].*|\W+\w?|\w{1,4}/\w{1,3}|[kcmµn]?[gms][23²³]?|k?(Hz|Pa)|h|min|sec|deg|ft|lbs?|USD|EUR"
    r"|seconds|minutes|hours|days|years|degrees|dollars|percent)\s*"
)

FindRecords = Callable[[NDArray[np.bool_]], NDArray[np.bool_]]  # from the rows that are filled, all that count


def below_header(columns: list[Cells], header_row: int | None, find_records: FindRecords) -> Table:
    """Cut titles and the header away. `header_row` counts from 1; 0 means none, and None to guess it.

    An empty row stays if `find_records` counts it, so that the rows are those that pandas reads.
    """
    filled = filled_rows(columns)
    if not filled.any():
        raise ValueError("the file is empty")
    if header_row is None:
        top = int(filled.argmax())
        comments = pc.index(pc.starts_with(columns[0][top : top + MOST_COMMENTS], "#"), False).as_py()
        window = [cells[top : top + comments + TOP_ROWS].to_pylist() for cells in columns[:TOP_COLUMNS]]
        named, start = _guess_header(list(zip(*window, strict=True)))
        start = start + top if named or start else 0
    elif header_row > len(filled):
        raise ValueError(f"--header is {header_row}, but the file has {len(filled)} rows")
    else:
        named, start = header_row > 0, header_row
    keep = filled.copy() if filled[start:].all() else find_records(filled)
    read_as = {
        "header_row": start if named else None,
        "title_rows": int(filled[: start - 1 if named else start].sum()),
        "empty_rows": int((~keep[start:]).sum()),
    }
    keep[:start] = False
    names = [cells[start - 1].as_py() if named else "" for cells in columns]
    body = [cells.filter(pa.array(keep)) if read_as["empty_rows"] else cells[start:] for cells in columns]
    return Table(names, np.flatnonzero(keep) + 1, body, read_as=read_as)


def _guess_header(rows: list[tuple[str, ...]]) -> tuple[bool, int]:
    """Whether there is a header, and the index of the first row below it and any titles."""
    numbers = np.array([[is_number(cell) for cell in row] for row in rows])
    words = ~numbers & ~np.array([[is_missing(cell) for cell in row] for row in rows])
    if not numbers.any():
        return True, 1
    first = int(numbers.sum(axis=1).argmax())  # the first row that is as full of numbers as any
    numeric = numbers[first:].sum(axis=0) > words[first:].sum(axis=0)
    start = int(numbers[:, numeric].any(axis=1).argmax())
    if _names_are_numbers(rows[start:], numeric.tolist()):
        return True, start + 1

    # The header has words where the data has numbers. Titles, group names and units have fewer different ones.
    filled = numbers | words
    used = filled[first:].any(axis=0)
    blanks = np.cumsum(~filled.any(axis=1))
    figures = numbers & ~np.array([[bool(_YEAR.fullmatch(cell)) for cell in row] for row in rows])
    # Over two columns, a title or two group names are as full as the header, which is then the last row but for units.
    lowest = [i if used.sum() == 2 and not any(map(_UNIT.fullmatch, rows[i])) else 0 for i in range(first)]
    merits = {
        i: (len(set(compress(rows[i], filled[i] & used))), -filled[i, ~used].sum(), blanks[i], lowest[i], -i)
        for i in range(first)
        if words[i, numeric].sum() > figures[i, numeric].sum() and 2 * filled[i].sum() >= used.sum()
    }
    return (True, max(merits, key=merits.__getitem__) + 1) if merits else (False, start)


def _names_are_numbers(rows: list[tuple[str, ...]], numeric: list[bool]) -> bool:
    """Whether the first row names its columns by years, or by 0, 1, 2 as pandas does."""
    numeric = [wanted and is_number(cell) for wanted, cell in zip(numeric, rows[0], strict=True)]
    first, *rest = ([cell.strip() for cell in compress(row, numeric) if is_number(cell)] for row in rows)
    if not all(re.fullmatch(r"\d{1,4}", cell) for cell in first):
        return False
    names, below = [int(cell) for cell in first], [cell for row in rest for cell in row]
    if len(names) < 2 or not below:
        return False
    if names == list(range(len(names))):
        return len(names) > 10 or not rows[0][0] or not any(cell.lstrip("-").isdigit() for cell in below)
    years = all(map(_YEAR.fullmatch, first)) and len(set(np.diff(names))) == 1 and names[0] != names[1]
    return years and not any(map(_YEAR.fullmatch, below[: len(names)]))
