"""Read a column of text as numbers, however they are spelled."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .blocks import LARGEST

Cells = Any  # a pyarrow array, which has no type hints: strings without nulls or, from Parquet, numbers

_MISSING = re.compile(r"|n\.?a\.?|#?n/a|#na|<na>|-?nan|null|none|nil|missing|\\n|\?|\.+|[-—]+|无|缺失", re.IGNORECASE)
SAMPLE = 200  # cells that decide how a column is spelled; every cell is then read by that spelling

_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_GROUPING = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}  # the thousands marks that go with each decimal mark
_THOUSANDS = r"[1-9]\d?\d?(?:{}\d\d\d)+"
_LAKHS = r"[1-9]\d?(?:,\d\d)+,\d\d\d"  # as in India: 12,34,567
_EXPONENT = r"(?:[eE][-+]?\d+)?"  # never after thousands marks, so 1.957E+03 proves a decimal point
_DIGITS = {  # for each decimal mark; both Python and pyarrow run these patterns
    ".": rf"(?:(?:{_THOUSANDS.format(_GROUPING['.'])}|{_LAKHS})(?:\.\d*)?|(?:\d+(?:\.\d*)?|\.\d+){_EXPONENT})",
    ",": rf"(?:{_THOUSANDS.format(_GROUPING[','])}(?:,\d+)?|(?:\d+(?:,\d+)?|,\d+){_EXPONENT})",
}
# The range from A1 to 4FF also takes in what a currency sign turns into under a wrongly guessed code page.
_CURRENCY = r"(?:[A-Z]{0,2}[$\u00a1-\u04ff\u20a0-\u20c0]|(?:USD|EUR|GBP|CHF|CNY|JPY|INR|CAD|AUD) )"
_NUMBER = {
    mark: re.compile(
        rf"(?P<open>\()?(?P<sign>[-+])?(?:(?P<before>{_CURRENCY}) *)? ?(?P<late>-)?(?P<digits>{digits})(?P<last>-)?"
        rf"(?P<size>[kKM]\b)? ?(?P<after>{_CURRENCY}|(?:/?[^\W\d_]|[%‰°]){{1,7}}[23]?)?(?(open)\))"
    )
    for mark, digits in _DIGITS.items()
}
_POWERS = {"k": 3, "m": 6, "mm": 6, "mn": 6, "b": 9, "bn": 9}  # without a currency, most of these would be units
# A spreadsheet's accounting format keeps the currency outside a negative's brackets, and shows zero as a dash.
_OUTER_CURRENCY = re.compile(rf"({_CURRENCY}) *\((.*)\)|\((.*)\) *({_CURRENCY})")
_DASH_FOR_ZERO = re.compile(r"([A-Z]{0,2}[$£¥\u20a0-\u20c0]) *-|- *([$£¥\u20a0-\u20c0])")


@dataclass
class Numbers:
    """A column's values, NaN where a cell is missing or is a stray: filled, but not with a number."""

    values: NDArray[np.float64]
    strays: NDArray[np.bool_]
    unit: str = ""
    mark: str | None = None  # for decimals, where the cells needed one


def tidy(cell: str) -> str:
    """Fold full-width forms, odd spaces and typographic minus signs into plain ones."""
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-").strip()


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(tidy(cell)))


@lru_cache(maxsize=4096)  # the guesses at a separator and a header each ask about the same first rows
def is_number(cell: str) -> bool:
    return any(_parse(cell, mark) for mark in ".,")


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit) or re.fullmatch(_CURRENCY, unit + " "))


def as_text(cells: Cells) -> Cells:
    return cells.cast(pa.string()).fill_null("")


def sample(cells: Cells, size: int = SAMPLE) -> list[str]:
    """Cells from all over a column, without the missing ones."""
    rows = np.linspace(0, len(cells) - 1, min(len(cells), size)).astype(np.int64)
    return [cell for cell in as_text(cells.take(rows)).to_pylist() if not is_missing(cell)]


def looks_numeric(cells: Cells) -> bool:
    if plain_numbers(cells[:SAMPLE]) is not None:
        return True
    some = sample(cells)
    units = Counter(number[1] for cell in some if (number := _parse(cell, ".") or _parse(cell, ",")))
    # IDs such as 7590-VHVEG would each have a unit of their own.
    return 2 * (units.pop("", 0) + max(units.values(), default=0)) >= len(some)


def decimal_mark(cells: Cells) -> tuple[str | None, str | None]:
    """The decimal mark that a column proves or, failing that, a cell whose value depends on it, as 1,234 does."""
    votes: Counter[str] = Counter()
    doubtful = None
    for part, size in ((cells[:SAMPLE], 15), (cells, SAMPLE)):  # the whole is searched only if the top proves nothing
        for cell in sample(part.filter(pc.match_substring_regex(part, "[.,]")), size):
            by_point, by_comma = _parse(cell, "."), _parse(cell, ",")
            if by_point and by_comma:
                doubtful = doubtful or cell
            elif by_point or by_comma:
                votes["." if by_point else ","] += 1
        if votes:
            return votes.most_common(1)[0][0], None
    return None, doubtful


def plain_numbers(cells: Cells) -> NDArray[np.float64] | None:
    """The column's values if every cell is a number as a program writes it: by far the quickest test."""
    try:
        cells[:SAMPLE].cast(pa.float64(), safe=False)  # a failing cast is slow, so fail early
        return np.asarray(cells.cast(pa.float64(), safe=False))
    except pa.ArrowInvalid:
        return None


def read_numbers(cells: Cells, mark: str) -> Numbers:
    """Read every cell with the given decimal mark. A cell whose unit is not the column's is a stray."""
    # Most columns need no pattern: as they are, or once the usual blanks and their commas are dealt with.
    plain = plain_numbers(cells) if mark == "." else None
    if plain is None and (mark == "." or not pc.any(pc.match_substring(cells, ".")).as_py()):
        filled = pc.if_else(pc.is_in(cells, pa.array(["", "NA"])), None, cells)
        plain = plain_numbers(pc.replace_substring(filled, mark, "."))
    if plain is not None:
        return finite(plain)
    units = Counter(number[1] for cell in sample(cells) if (number := _parse(cell, mark)))
    unit = units.most_common(1)[0][0] if units else ""

    bare = pc.utf8_trim_whitespace(cells)
    if unit and unit not in ("k", "K", "M"):  # 5 K has a unit, but 5K is 5,000
        bare = pc.replace_substring_regex(bare, rf"^\Q{unit}\E ?| ?\Q{unit}\E$", "")
    regular = pc.match_substring_regex(bare, f"^[-+]?{_DIGITS[mark]}$")
    digits = pc.replace_substring_regex(pc.if_else(regular, bare, None), _GROUPING[mark], "")
    values = np.asarray(pc.replace_substring(digits, mark, ".").cast(pa.float64())).copy()

    def irregular(cell: str) -> float:
        number = _parse(cell, mark)
        if number and (number[1] in (unit, "") or (not unit and re.fullmatch(_CURRENCY, number[1]))):
            return number[0]
        return math.nan if is_missing(cell) else math.inf

    rest = cells.filter(pc.invert(regular))
    spellings = pc.unique(rest)
    meanings = np.array([irregular(cell) for cell in spellings.to_pylist()])
    values[~np.asarray(regular)] = meanings[np.asarray(pc.index_in(rest, spellings), dtype=np.intp)]
    if unit == "%":  # a bare 0.07 may be 7% or 0.07%
        unmarked = ~np.asarray(pc.match_substring_regex(cells, "[%\N{FULLWIDTH PERCENT SIGN}]"))
        values[unmarked & (values != 0) & (np.abs(values) <= 1)] = np.inf
    return finite(values, unit)


def signed_degrees(cells: Cells) -> Cells:
    """Turn 74.0° W into -74.0, and 40.7 N into 40.7."""
    for sides, sign in (("NE", ""), ("SW", "-")):
        cells = pc.replace_substring_regex(cells, rf"(?i)^\s*([\d.,]+) *°? *[{sides}]\s*$", sign + r"\1")
    return cells


def finite(values: NDArray[np.float64], unit: str = "") -> Numbers:
    """Count infinite and overlarge values as strays."""
    strays = np.abs(values) > LARGEST
    return Numbers(np.where(strays, np.nan, values) if strays.any() else values, strays, unit)


def _parse(cell: str, mark: str) -> tuple[float, str] | None:
    """A cell's value and unit. Brackets and a minus sign at the end mean a negative, as in accounts."""
    cell = tidy(cell)
    if zero := _DASH_FOR_ZERO.fullmatch(cell):
        return 0.0, zero[1] or zero[2]
    if outer := _OUTER_CURRENCY.fullmatch(cell):
        cell = f"({''.join(outer.groups(''))})"
    found = _NUMBER[mark].fullmatch(cell)
    if not found:
        return None
    value = float(re.sub(_GROUPING[mark], "", found["digits"]).replace(mark, "."))
    negative = found["sign"] == "-" or found["open"] or found["late"] or found["last"]
    before, size, after = (found[part] or "" for part in ("before", "size", "after"))
    if before and not size and after.lower() in _POWERS:
        size, after = after, ""
    value *= 10 ** _POWERS.get(size.lower(), 0)
    return -value if negative else value, before.strip() + after.strip()
