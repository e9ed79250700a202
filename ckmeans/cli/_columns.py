"""Choose the columns and rows of a table that can be clustered, and say why the others cannot."""

from __future__ import annotations

import difflib
import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._blocks import blocks, map_blocks
from ._numbers import LARGEST, Numbers, decimal_mark, finite, looks_numeric, read_numbers, sample, tidy
from ._options import DECIMALS
from ._read import Table, printable

MOST_STRAYS = 0.2  # of a column's filled cells; with more, it is a column of text with some numbers in it
MOST_MISSING = 0.5  # of a column's cells; with more, using it would cost most of the rows
_ID_NAME = re.compile(
    r"^id\b|\b(id|uuid|guid|key|no|nr|number|code|zip|zipcode|postcode|phone|serial|sku|isbn)$"
    r"|^(#|index|idx|row|unnamed 0|index level \d)$|^(cust|customer|user|client|order|product|item|row)id$"
    r"|(编号|序号|编码|代码|学号|工号|邮编|電話|电话|編號|番号|nummer)$"
)
_DAY = r"\b(date|datum|datetime|timestamp|dob|born|joined|signup|created|updated)\b|日期"
_MOMENT = _DAY + r"|\b(time|ts|epoch)\b"
_NUMERIC_DATES = (  # a name, and the range of values that bears it out
    (r"^(year|yr|jahr)\b|(?<!per )\b(year|yr)$|年份", 1800, 2200),
    (_DAY, 10_000, 60_000),  # a spreadsheet's days since 1900
    (_DAY, 18e6, 22e6),  # yyyymmdd
    (_MOMENT, 5e8, 4e9),  # seconds since 1970
    (_MOMENT, 5e11, 4e12),  # milliseconds
)
_DATE = re.compile(r"\d{1,4}([-/. ])(\d\d?|[^\W\d]{3,9})\1\d{1,4}\b.*|[^\W\d]{3,9} \d\d?,? \d{4}|\d\d?:\d\d.*|\d+年.+")
_TOTAL = re.compile(r"(grand |sub)?totals?|sum(me|a)?|gesamt|totale|average|mean|итого|合计|总计|合計")


@dataclass
class Selection:
    """The numbers to cluster, in their original units, and an account of all that was left out."""

    columns: list[str]
    values: NDArray[Any]  # the usable rows only
    usable: NDArray[np.bool_]  # for each row of the table
    left_out: dict[str, str] = field(default_factory=dict)  # column: why
    skipped: dict[str, NDArray[np.int64]] = field(default_factory=dict)  # why: row numbers
    warnings: list[str] = field(default_factory=list)


def find_columns(wanted: Sequence[str], names: list[str]) -> list[int]:
    """Match names loosely (case, spaces, full-width forms), or else as positions from 1, or as lists with commas."""
    exact = {name: i for i, name in enumerate(names)}
    loose = [_loose(name) for name in names]
    found = []
    for name in wanted:
        if name in exact:
            found.append(exact[name])
        elif loose.count(_loose(name)) == 1:
            found.append(loose.index(_loose(name)))
        elif name.isdecimal() and 1 <= int(name) <= len(names):
            found.append(int(name) - 1)
        elif "," in name:
            found += find_columns([part.strip() for part in name.split(",") if part.strip()], names)
        else:
            raise unknown_column(name, names)
    return list(dict.fromkeys(found))


def match_columns(wanted: Sequence[str], names: list[str]) -> list[int]:
    """Match a model's columns, by name alone."""
    known = {_loose(name) for name in names}
    for name in wanted:
        if _loose(name) not in known:
            raise unknown_column(name, names)
    return find_columns(wanted, names)


def unknown_column(name: str, names: list[str]) -> ValueError:
    close = difflib.get_close_matches(name, names, n=1)
    return ValueError(
        f"no column is named {name!r}; " + (f"did you mean {close[0]!r}?" if close else f"there are {some(names, 20)}")
    )


def some(items: Sequence[Any] | NDArray[Any], most: int = 10) -> str:
    """The first few items, and how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def select(table: Table, options: Namespace, chosen: list[int] | None, dropped: Sequence[int] = ()) -> Selection:
    """Take the chosen columns or, without a choice, all that hold measurements."""
    names = table.names
    candidates = chosen or [i for i in range(len(names)) if i not in dropped]
    reasons = dict.fromkeys(set(range(len(names))) - set(candidates), "not chosen" if chosen else "dropped")
    if not candidates:
        raise ValueError("--drop leaves no column to cluster")
    if table.array is not None:
        return _select_array(table.array, table, candidates, {names[i]: reasons[i] for i in sorted(reasons)})

    numbers, doubts = _read_columns(table, candidates, options.decimal, bool(chosen))
    totals = _total_rows(table, numbers)
    for i in candidates:
        if chosen and np.isnan(numbers[i].values).all():
            raise ValueError(f"column {names[i]!r} holds no numbers")
        if not chosen and (reason := _why_not(names[i], table.cells[i], numbers.get(i), ~totals)):
            reasons[i] = reason
    if len(reasons) == len(names):  # one row, or one row repeated, is still an answer: one group
        reasons = {i: why for i, why in reasons.items() if why != "constant"}
    left_out = {names[i]: reasons[i] for i in sorted(reasons) if table.header[i].strip() or reasons[i] != "empty"}
    used = [i for i in candidates if i not in reasons]
    if not used:
        account = some([f"{name} ({why})" for name, why in left_out.items()])
        raise ValueError(f"no column holds measurements to cluster: {account}; --columns chooses some regardless")
    for i in set(used) & set(doubts):
        raise ValueError(doubts[i])

    strays = np.any([numbers[i].strays for i in used], axis=0) & ~totals
    usable = ~np.any([np.isnan(numbers[i].values) for i in used], axis=0) & ~totals
    if not usable.any():
        worst = max(used, key=lambda i: np.isnan(numbers[i].values).sum())
        raise ValueError(f"no row has a number in every column; {names[worst]!r} lacks the most")
    values = np.stack([numbers[i].values[usable] for i in used], axis=1)
    skipped = {"missing cells": ~usable & ~strays & ~totals, "stray text": strays, "totals": totals}
    selection = Selection([names[i] for i in used], values, usable, left_out)
    selection.skipped = {why: table.rows[mask] for why, mask in skipped.items() if mask.any()}
    for i in used:
        if len(at := np.flatnonzero(numbers[i].strays & ~totals)):
            first = [f"row {table.rows[j]} ({printable(str(table.cells[i][j]))[:40]!r})" for j in at[:5]]
            where = some([*first, *at[5:]], 5)
            unit = f" in {numbers[i].unit}" if numbers[i].unit else ""
            selection.warnings.append(f"column {names[i]!r}: not a number{unit}, so left without a cluster: {where}")
    return selection


def check_rows(table: Table, selection: Selection, scaled: NDArray[Any], scaling: str, metric: str) -> None:
    """Refuse rows that the chosen distance cannot measure, by their numbers in the file."""
    if scaling == "geo":
        for name, degrees, limit in zip(selection.columns, selection.values.T, (90, 360), strict=True):
            if (wrong := np.abs(degrees) > limit).any():
                row, kind = table.rows[selection.usable][wrong][0], "latitude" if limit == 90 else "longitude"
                raise ValueError(f"{degrees[wrong][0]:g} in row {row} of column {name!r} is no {kind} in degrees")
    if metric == "cosine" and (zero := ~np.concatenate([scaled[rows].any(axis=1) for rows in blocks(scaled)])).any():
        where = some(table.rows[selection.usable][zero])
        raise ValueError(f"a row of zeros has no direction, which the cosine metric needs: row {where}")


def _select_array(array: NDArray[Any], table: Table, used: list[int], left_out: dict[str, str]) -> Selection:
    """An array is all measurements. Unless part of it must go, it is passed on as it is, perhaps still on disk."""
    whole = used == list(range(array.shape[1]))
    columns = slice(None) if whole else used
    fits = np.isfinite if array.itemsize < 8 else lambda block: np.abs(block) <= LARGEST
    usable = np.concatenate([fits(array[rows][:, columns]).all(axis=1) for rows in blocks(array)])
    if not usable.any():
        raise ValueError("every row has a NaN or an infinite value")
    if not (whole and usable.all()):
        array = map_blocks(array, lambda block: block[:, columns], usable)
    skipped = {} if usable.all() else {"missing cells": table.rows[~usable]}
    names = table.names
    return Selection([names[i] for i in used], array, usable, left_out, skipped)


def _read_columns(
    table: Table, columns: list[int], decimal: str | None, forced: bool
) -> tuple[dict[int, Numbers], dict[int, str]]:
    """Read the columns that look numeric, and say which of them could be read in two ways.

    A column that does not prove its own decimal mark follows the others, or else the habit of its separator.
    """
    numbers, texts = {}, {}
    for i, cells in enumerate(table.cells):
        if not pa.types.is_string(cells.type):
            numbers[i] = finite(np.asarray(cells.cast(pa.float64(), safe=False)))
        elif (forced and i in columns) or looks_numeric(cells):
            texts[i] = pc.if_else(np.isnan(table.stored[i]), cells, "") if i in table.stored else cells
    marks = {i: (decimal, None) if decimal else decimal_mark(cells) for i, cells in texts.items()}
    proved = {mark for mark, _ in marks.values() if mark}
    habit = {";": ",", ",": "."}.get(table.separator or "")

    doubts, taken = {}, set()
    for i in set(columns) & set(texts):
        mark, doubtful = marks[i]
        if doubtful and len(proved) == 1:
            (mark,) = proved
        elif doubtful:
            mark = habit or "."
            if mark not in doubtful and (habit != "." or proved):
                row = table.rows[pc.index(texts[i], doubtful).as_py()]
                doubts[i] = (
                    f"{doubtful!r} in row {row} of column {table.names[i]!r} is ambiguous: its mark could stand for"
                    " decimals or for thousands; give --decimal point or --decimal comma"
                )
        numbers[i] = read_numbers(texts[i], mark or ".")
        if i in table.stored:
            stored = finite(table.stored[i])
            numbers[i].values = np.where(np.isnan(stored.values), numbers[i].values, stored.values)
            numbers[i].strays |= stored.strays
        taken.add(mark)
    table.read_as["decimal"] = " and ".join(name for name, mark in DECIMALS.items() if mark in taken) or None
    return numbers, doubts


def _total_rows(table: Table, numbers: dict[int, Numbers]) -> NDArray[np.bool_]:
    """Rows at the foot of the table that are called a total, or that hold the sums of the rows above."""
    n = len(table.rows)
    totals = np.zeros(n, bool)
    for row in range(max(n - 3, 2), n):
        label = next((cell for cells in table.cells if (cell := tidy(str(cells[row])))), "")
        pairs = [(c.values[row], np.nansum(c.values[:row])) for c in numbers.values() if not np.isnan(c.values[row])]
        sums = sum(bool(value) and abs(value - total) <= 1e-4 * abs(total) for value, total in pairs)
        # Among a few rows, or in a single column, a sum can be chance.
        totals[row] = bool(_TOTAL.fullmatch(label.lower().rstrip(": "))) or (row >= 8 and sums > max(1, len(pairs) / 2))
    return totals


def _why_not(name: str, cells: Any, numbers: Numbers | None, body: NDArray[np.bool_]) -> str | None:
    """Why a column is no measurement, if it is none."""
    if numbers is None:
        looks = sample(cells)
        return "dates" if 2 * sum(bool(_DATE.fullmatch(tidy(cell))) for cell in looks) > len(looks) else "text"
    values = numbers.values[body & ~np.isnan(numbers.values)]
    strays, rows = int(numbers.strays[body].sum()), int(body.sum())
    if not len(values):
        return "text" if strays else "empty"
    if strays > max(2, MOST_STRAYS * (strays + len(values))) or strays > len(values):
        return f"text in {strays:,} of {strays + len(values):,} cells"
    if len(values) + strays < (1 - MOST_MISSING) * rows:
        return f"missing in {rows - len(values):,} of {rows:,} rows"
    words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tidy(name)))).lower()
    low, high = values.min(), values.max()
    if any(first <= low and high <= last and re.search(named, words) for named, first, last in _NUMERIC_DATES):
        return "dates"
    if (values == np.round(values)).all():
        if _ID_NAME.search(words):
            return "an ID, by its name"
        if re.fullmatch(r"cluster( \d+)?", words):
            return "an earlier result"
        if _counts_up(values):
            return "an ID: it counts up"
        if any(re.fullmatch(r"0\d\d+", cell.strip()) for cell in sample(cells)):
            return "a code: it has leading zeros"
    return "constant" if low == high else None


def _counts_up(values: NDArray[np.float64]) -> bool:
    """Whether whole numbers rise by one from row to row, but for a few rows that were deleted."""
    steps = np.diff(values)
    return len(steps) >= 4 and bool((steps >= 1).all() and (steps == 1).mean() >= 0.8 and steps.mean() <= 1.5)


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", "", tidy(name)).casefold()
