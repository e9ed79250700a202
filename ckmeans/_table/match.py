"""Take from a new table the columns that a model was fitted on, read as the fit read them."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from .._support.progress import Progress
from .._support.types import Floats
from .._text.embed import Warn
from .decimals import read_columns
from .inputs import Input
from .levels import match_levels
from .names import match_columns
from .numbers import Numbers, is_currency
from .options import ColumnOptions
from .select import select_for_fit
from .selection import Caveats, Selection, around_empty_rows, embedded, gather, gather_array, level_numbers
from .suspects import total_rows
from .table import Table, distinct_names
from .text import printable, some
from .vectors import looks_like_vectors, read_vectors


def select_for_model(
    table: Table, inputs: list[Input], decimal: str | None, geo: bool, fill: bool, progress: Progress
) -> Selection:
    """Columns go by name. Those of an array, and those for a model without names, go by position."""
    return around_empty_rows(table, lambda filled: _select(filled, inputs, decimal, geo, fill, progress))


def _select(
    table: Table, inputs: list[Input], decimal: str | None, geo: bool, fill: bool, progress: Progress
) -> Selection:
    width = sum(one.width for one in inputs)
    if table.array is not None and not any(one.kind == "category" for one in inputs):
        if table.array.shape[1] == width:
            return gather_array(table, inputs, list(range(width)), fill)
        if not {one.name for one in inputs} <= set(table.names):
            raise ValueError(f"X has {table.array.shape[1]} columns, but the model takes {width}")
    unnamed = [one.name for one in inputs] == distinct_names([""] * len(table.names))  # as an array's are
    if inputs[0].name and not unnamed:
        used = match_columns([one.name for one in inputs], table.names)
    else:
        used = _by_position(table, width, decimal)
        inputs = [replace(one, name=table.names[i]) for one, i in zip(inputs, used, strict=True)]
    if table.array is not None:
        return gather_array(table, inputs, used, fill)

    numeric = [i for one, i in zip(inputs, used, strict=True) if one.kind == "number"]
    marks = {i: one.decimal for one, i in zip(inputs, used, strict=True) if one.decimal}
    numbers, doubts = read_columns(table, numeric, numeric, decimal, geo, marks)
    for i in sorted(doubts):
        raise ValueError(doubts[i])
    parts: list[Floats] = []
    unseen = []
    caveats = Caveats()
    for one, i in zip(inputs, used, strict=True):
        cells = table.cells[i]
        if one.kind == "number":
            parts.append(_checked(one, numbers.get(i), fill))
        elif one.kind == "category":
            codes, new = match_levels(cells, one.levels)
            parts.append(level_numbers(codes, len(one.levels)))
            if new.any():
                levels = [repr(printable(str(cell))[:40]) for cell in cells.filter(new).unique()[:4]]
                unseen.append(f"{one.name!r} in {new.sum():,} ({', '.join(levels[:3])}{', …' * (len(levels) > 3)})")
        else:
            parts.append(_embedding(one, table, i, progress, caveats))
    selection = gather(table, inputs, parts, {i: numbers[i] for i in numeric}, total_rows(table, numbers), fill)
    selection.left_out = {name: "not chosen" for i, name in enumerate(table.names) if i not in used}
    selection.caveats = caveats.messages
    if unseen:
        selection.notes.append(f"Levels that were rare or absent in the fit count as blank: {some(unseen)}.")
    return selection


def _by_position(table: Table, width: int, decimal: str | None) -> list[int]:
    if len(table.names) == width:
        return list(range(width))
    found = select_for_fit(table, ColumnOptions(decimal=decimal, categories="none")).columns
    if len(found) != width:
        raise ValueError(f"the model has {width} columns and no names, but the file has {some(found)}")
    return match_columns(found, table.names)


def _checked(one: Input, numbers: Numbers | None, fill: bool) -> Floats:
    """A column's numbers, if they are in the fit's unit."""
    if numbers is None or (np.isnan(numbers.values).all() and (numbers.strays.any() or not fill)):
        raise ValueError(f"column {one.name!r} holds no numbers")
    if one.unit is not None and numbers.unit and not _same_unit(one, numbers.unit):
        fitted = f"in {one.unit}" if one.unit else "on plain numbers"
        raise ValueError(f"column {one.name!r} is in {numbers.unit}, but the model was fitted {fitted}; convert it")
    return numbers.values


def _same_unit(one: Input, unit: str) -> bool:
    """Plain numbers may have had their unit in the column's name, or have been money or percentages all along."""
    if one.unit:
        return unit.casefold().removesuffix("s") == one.unit.casefold().removesuffix("s")
    named = re.search(rf"(?<![^\W_]){re.escape(unit)}s?(?![^\W_])", one.name, re.IGNORECASE)
    return bool(named) or unit == "%" or is_currency(unit)


def _embedding(one: Input, table: Table, i: int, progress: Progress, warn: Warn) -> Floats:
    cells = table.cells[i]
    if one.text_model:
        vectors: Floats | None = embedded(cells, one.text_model, one.name, progress, warn)
    else:
        vectors = read_vectors(cells, one.name) if looks_like_vectors(cells) else None
    if vectors is None or vectors.shape[1] != one.width:
        found = "no vectors of one length" if vectors is None else f"vectors of {vectors.shape[1]} numbers"
        raise ValueError(f"column {one.name!r} gives {found}, but the model takes {one.width}")
    return vectors
