"""Choose the columns and rows of a table that can be clustered, and say why the others cannot."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .blocks import blocks, map_blocks
from .names import find_columns, match_columns
from .numbers import LARGEST, Cells, Numbers, decimal_mark, finite, looks_numeric, read_numbers, signed_degrees
from .options import DECIMALS, ColumnOptions
from .suspects import known_by_place, total_rows, why_not
from .table import Table
from .text import printable, some


@dataclass
class Selection:
    """The numbers to cluster, in their original units, and an account of all that was left out."""

    columns: list[str]
    values: NDArray[Any]  # the usable rows only
    usable: NDArray[np.bool_]  # for each row of the table
    left_out: dict[str, str] = field(default_factory=dict)  # column: why
    skipped: dict[str, NDArray[np.int64]] = field(default_factory=dict)  # why: row numbers
    warnings: list[str] = field(default_factory=list)
    weight_column: str | None = None
    weights: NDArray[np.float64] | None = None  # of the usable rows


def select_for_fit(table: Table, options: ColumnOptions) -> Selection:
    """Take the columns that the options ask for."""
    wanted = [options.geo] if options.geo else options.columns
    chosen = find_columns(wanted, table.names)
    if options.geo and len(chosen) != 2:
        raise ValueError("--geo takes two columns, latitude first: --geo LAT,LON")
    weight = find_columns([options.weight] if options.weight else [], table.names)
    if len(weight) > 1:
        raise ValueError("--weight takes one column")
    dropped = [*find_columns(options.drop, table.names), *weight]
    weights = _select(table, weight, [], options.decimal, geo=False) if weight else None
    selection = _select(table, chosen, dropped, options.decimal, geo=bool(options.geo))
    if weights:
        _add_weights(table, selection, weights)
    return selection


def _add_weights(table: Table, selection: Selection, weights: Selection) -> None:
    (name,) = weights.columns
    values = np.full(len(table.rows), np.nan)
    values[weights.usable] = weights.values[:, 0]
    if (wrong := selection.usable & ~(values >= 0)).any():
        raise ValueError(f"column {name!r} has no weight from 0 up in row {some(table.rows[wrong])}")
    selection.weight_column = name
    selection.weights = values[selection.usable]
    if name in selection.left_out:
        selection.left_out[name] = "the weights"


def select_for_model(table: Table, columns: list[str], width: int, decimal: str | None, geo: bool) -> Selection:
    """Take the columns that a model names or, if it names none, `width` columns in the table's order."""
    if columns:
        return _select(table, match_columns(columns, table.names), [], decimal, geo)
    chosen = list(range(width)) if len(table.names) == width else []
    selection = _select(table, chosen, [], decimal, geo)
    if len(selection.columns) != width:
        raise ValueError(f"the model has {width} columns and no names, but the file has {some(selection.columns)}")
    return selection


def _select(table: Table, chosen: list[int], dropped: Sequence[int], decimal: str | None, geo: bool) -> Selection:
    """Take the chosen columns or, without a choice, all that hold measurements. With `geo`, they hold degrees."""
    names = table.names
    candidates = chosen or [i for i in range(len(names)) if i not in dropped]
    reasons = dict.fromkeys(set(range(len(names))) - set(candidates), "not chosen" if chosen else "dropped")
    if not candidates:
        raise ValueError("--drop leaves no column to cluster")
    if table.array is not None:
        return _select_array(table.array, table, candidates, {names[i]: reasons[i] for i in sorted(reasons)})

    numbers, doubts = _read_columns(table, candidates, decimal, bool(chosen), geo)
    totals = total_rows(table, numbers)
    for i in candidates:
        if chosen and np.isnan(numbers[i].values).all():
            raise ValueError(f"column {names[i]!r} holds no numbers")
        if not chosen and (reason := why_not(names[i], table.cells[i], numbers.get(i), ~totals)):
            reasons[i] = reason
    if not chosen:
        reasons = known_by_place(table, numbers) | reasons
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
            warnings.warn(selection.warnings[-1], stacklevel=1)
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
    table: Table, columns: list[int], decimal: str | None, forced: bool, geo: bool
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
    if geo:
        texts = {i: signed_degrees(cells) if i in columns else cells for i, cells in texts.items()}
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
            against_habit = mark not in doubtful and (habit != "." or proved)
            any_locale = table.separator in (";", "\t") or i in table.stored
            if against_habit or (mark in doubtful and any_locale and _has_hundreds(table.cells[i])):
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


def _has_hundreds(cells: Cells) -> bool:
    """Whether whole numbers such as 635 stand among cells such as 1,006, as they do if that mark is for thousands."""
    return bool(pc.any(pc.match_substring_regex(cells, r"^\D*[1-9]\d\d\D*$")).as_py())
