"""Guess from the top of a file how its table is laid out: the separator, and which row is the header."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from itertools import compress, islice

import numpy as np

from .numbers import is_missing, is_number
from .options import SEPARATORS

TOP_ROWS = 60  # rows that the guesses look at: room for a long preamble, and for data below it
TOP_COLUMNS = 60
_YEAR = re.compile(r"(19|20)\d\d")


def top_rows(text: str, separator: str) -> list[list[str]]:
    """Split the first rows. A space stands for any run of spaces and tabs."""
    lines = io.StringIO(text, newline=None)
    spaced = (line.replace("\t", " ").strip() + "\n" if separator == " " else line for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    blank = len(text) - len(text.lstrip("\r\n"))
    return list(islice(csv.reader(spaced, delimiter=separator, skipinitialspace=True), blank + TOP_ROWS))


def usual_width(rows: list[list[str]]) -> int:
    """The commonest number of cells in the rows that hold a number."""
    widths = Counter(len(row) for row in rows if any(map(is_number, row[:TOP_COLUMNS])))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def guess_separator(text: str) -> str | None:
    """The separator that cuts most rows into the same number of cells, numbers among them. None: one column."""

    def merit(separator: str) -> tuple[int, bool, int]:
        rows = top_rows(text, separator)
        width = usual_width(rows)
        even = [row for row in rows if len(row) == width > 1]
        # Commas and spaces also occur inside numbers, so in a tie they give way to the others, and between the two
        # the longer numbers win: "1,5 2,5" is two numbers and "1, 5, 2" is three.
        digits = sum(len(cell) for row in even for cell in row[:TOP_COLUMNS] if is_number(cell))
        return len(even), separator not in ", ", digits

    merits = {separator: merit(separator) for separator in SEPARATORS.values()}
    best = max(merits, key=merits.__getitem__)
    lines = [row[0] for row in top_rows(text, "\x1f") if row and row[0].strip()]
    # Below a name without a comma, "1,5" is one number. With nothing above it, it is two.
    one_column = len(lines) > 1 and best not in lines[0] and all(is_number(x) or is_missing(x) for x in lines[1:])
    if merits[best][0] > (best == " " and "," in text) and not one_column:  # one line of words proves no spaces
        return best
    # Without a number anywhere, splitting still lets the message say what each column holds.
    return None if any(map(is_number, lines)) else max(",;\t", key=text[:10_000].count)


def guess_header(rows: list[list[str]]) -> tuple[int | None, int]:
    """The indices of the header row, if there is one, and of the first row below it and any titles."""
    rows = [row[:TOP_COLUMNS] for row in rows]
    numbers = np.array([[is_number(cell) for cell in row] for row in rows])
    words = ~numbers & ~np.array([[is_missing(cell) for cell in row] for row in rows])
    if not numbers.any():
        return 0, 1
    first = int(numbers.sum(axis=1).argmax())  # the first row that is as full of numbers as any
    numeric = numbers[first:].sum(axis=0) > words[first:].sum(axis=0)
    start = int(numbers[:, numeric].any(axis=1).argmax())
    if _names_are_numbers(rows[start:], numeric.tolist()):
        return start, start + 1

    # The header has words where the data has numbers. Titles, group names and units have fewer different ones.
    filled = numbers | words
    used = filled[first:].any(axis=0)
    blanks = np.cumsum(~filled.any(axis=1))
    figures = numbers & ~np.array([[bool(_YEAR.fullmatch(cell)) for cell in row] for row in rows])
    merits = {
        i: (len(set(compress(rows[i], filled[i] & used))), -filled[i, ~used].sum(), blanks[i], -i)
        for i in range(first)
        if words[i, numeric].sum() > figures[i, numeric].sum() and 2 * filled[i].sum() >= used.sum()
    }
    header = max(merits, key=merits.__getitem__, default=None)
    return header, start if header is None else header + 1


def _names_are_numbers(rows: list[list[str]], numeric: list[bool]) -> bool:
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
