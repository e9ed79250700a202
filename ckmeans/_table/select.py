"""Choose the columns of a table that a fit uses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._support.progress import Progress
from .._support.types import Doubles, Floats
from .._text.embed import DEFAULT_MODEL, Warn, model_identity
from .association import find_unrelated
from .columns import BLANK, Category, Column, Measure, Text, rows_of
from .decimals import read_columns
from .inputs import LEAST_EMBEDDING, Input
from .levels import shared_levels
from .names import find_columns
from .options import ColumnOptions
from .selection import Caveats, Selection, around_empty_rows, embedded, gather, gather_array, level_numbers
from .spaces import numbered_axes
from .suspects import known_by_place, total_rows
from .table import Table
from .text import some
from .understand import LEAST_FLAG_ROWS, Asked, Reading, Vectors, understand

MOST_CODE_VALUES = 5  # a column of so few numbers may be a code, and each of them can pass for a group
MOST_TRIED = 500  # columns: beyond so many, one that is unrelated to the rest has no say anyway


class Named(NamedTuple):
    """The places of the columns that the options name."""

    chosen: list[int]
    text: list[int]
    dropped: list[int]
    described: list[int]
    codes: list[int]
    weight: list[int]


def select_for_fit(table: Table, options: ColumnOptions, progress: Progress = lambda step: None) -> Selection:
    """Take the columns that the options ask for or, without a choice, all that have something to say."""
    return around_empty_rows(table, lambda filled: _select(filled, options, progress))


def _select(table: Table, options: ColumnOptions, progress: Progress) -> Selection:
    names = table.names
    named = _find_named(names, options)
    reasons = _set_aside(named, len(names))
    if len(reasons) == len(names):
        raise ValueError("--drop leaves no column to cluster")
    fill = options.blanks == "fill" and not options.geo
    if table.array is not None:
        return _select_array(table, named, reasons, fill)

    read = [i for i in range(len(names)) if reasons.get(i) != "dropped"]
    numbers, doubts = read_columns(table, read, [*named.chosen, *named.weight], options.decimal, bool(options.geo))
    totals = total_rows(table, numbers)
    wanted = {*named.chosen, *named.described, *named.weight, *named.codes}
    plain = options.categories == "none"
    readings = {i: Reading(None, why) for i, why in known_by_place(table, numbers).items() if i not in wanted}
    for i in set(read) - set(readings):
        as_numbers = plain or i in named.weight or bool(options.geo and i in named.chosen)
        asked = Asked(names[i], i in wanted, i in named.codes, as_numbers)
        readings[i] = understand(table, i, numbers.get(i), ~totals, asked)
    readings |= {i: Reading(Text(names[i], table.cells[i])) for i in named.text}
    if not (named.chosen or named.text):
        reasons = _unfit({i: readings[i] for i in read if i not in reasons}, named, options.categories) | reasons

    used = [*named.chosen, *named.text] or [i for i in read if i not in reasons]
    left_out = {names[i]: reasons[i] for i in sorted(reasons) if table.header[i].strip() or reasons[i] != "empty"}
    if not used:
        account = some([f"{name} ({why})" for name, why in left_out.items()])
        hint = "--text clusters sentences, and " * any(isinstance(one.column, Text) for one in readings.values())
        raise ValueError(f"no column holds measurements to cluster: {account}; {hint}--columns chooses some regardless")
    for i in sorted({*used, *wanted} & set(doubts)):
        if isinstance(readings[i].column, Measure):
            raise ValueError(doubts[i])
    caveats = Caveats()
    encoded = [_encode(names[i], readings[i].column, i in named.text, options, progress, caveats) for i in used]
    measured = {i: numbers[i] for i in used if isinstance(readings[i].column, Measure)}
    for i, (one, _) in zip(used, encoded, strict=True):
        one.decimal = measured[i].mark if i in measured else None
    selection = gather(table, [one for one, _ in encoded], [part for _, part in encoded], measured, totals, fill)
    if not selection.usable.any():
        worst = selection.columns[int(np.argmax([np.isnan(part).mean() for _, part in encoded]))]
        raise ValueError(f"no row has a value in every column; {worst!r} lacks the most")
    selection.caveats = caveats.messages
    selection.left_out = left_out
    selection.described = [names[i] for i in named.described]
    usable = np.flatnonzero(selection.usable)
    for i in read:
        column = readings[i].column
        if readings[i].reason == "constant" and isinstance(column, Measure) and i not in used and i not in wanted:
            continue
        if isinstance(column, Category | Text) or (isinstance(column, Measure) and i not in doubts):
            selection.profiled.append(column if selection.usable.all() else rows_of(column, usable))
    for i in named.weight:
        _add_weights(table, selection, names[i], numbers[i].values if i in numbers else np.full(len(totals), np.nan))
    return selection


def _find_named(names: list[str], options: ColumnOptions) -> Named:
    named = Named(
        chosen=find_columns(options.geo or options.columns, names),
        text=find_columns(options.text, names),
        dropped=find_columns(options.drop, names),
        described=find_columns(options.describe, names),
        codes=find_columns(options.codes, names),
        weight=find_columns(options.weight, names),
    )
    if options.geo and len(named.chosen) != 2:
        raise ValueError("--geo takes two columns, latitude first: --geo LAT,LON")
    for option, places in (("--weight", named.weight), ("--text", named.text)):
        if len(places) > 1:
            raise ValueError(f"{option} takes one column")
    for i in {*named.chosen, *named.text} & {*named.described, *named.dropped}:
        raise ValueError(f"column {names[i]!r} cannot be both clustered and kept out of the fit")
    return named._replace(chosen=[i for i in named.chosen if i not in named.text])


def _set_aside(named: Named, width: int) -> dict[int, str]:
    """The columns that the options alone keep out of the fit, and why."""
    reasons = dict.fromkeys(range(width), "not chosen") if named.chosen or named.text else {}
    reasons |= dict.fromkeys(named.dropped, "dropped")
    reasons |= dict.fromkeys(named.weight, "the weights")
    reasons |= dict.fromkeys(named.described, "only described")
    return {i: why for i, why in reasons.items() if i not in named.chosen and i not in named.text}


def _unfit(readings: dict[int, Reading], named: Named, categories: str) -> dict[int, str]:
    """Of the columns that the user left to us, those that take no part, and why."""
    reasons = {i: reading.reason for i, reading in readings.items() if reading.reason}
    if categories == "none":
        reasons |= {i: "text" for i, one in readings.items() if isinstance(one.column, Category | Vectors)}
    if len(reasons) == len(readings):  # one row, or one row repeated, is still an answer: one group
        return {i: why for i, why in reasons.items() if why != "constant" or type(readings[i].column) is not Measure}
    columns = {i: one.column for i, one in readings.items() if i not in reasons}
    wide = [i for i, one in columns.items() if isinstance(one, Vectors) and one.values.shape[1] >= LEAST_EMBEDDING]
    if not wide:
        spread_out = {name for axes in numbered_axes(columns.values()) if axes.is_embedding for name in axes.names}
        wide = [i for i, one in columns.items() if one and one.name in spread_out]
    if wide:
        return reasons | {i: "beside an embedding, so only described" for i in columns if i not in wide}
    scalars = {i: one for i, one in columns.items() if isinstance(one, Measure | Category)}
    tried = [i not in named.codes and _has_few_values(one) for i, one in scalars.items()]
    if categories != "related" or not any(tried) or len(scalars) > MOST_TRIED:
        return reasons
    places = list(scalars)
    unrelated = {places[at]: why for at, why in find_unrelated(list(scalars.values()), tried).items()}
    return reasons | unrelated if len(unrelated) < len(columns) else reasons


def _has_few_values(column: Measure | Category) -> bool:
    if isinstance(column, Category):
        return True
    values = column.values[:: 1 + len(column.values) // 5000]
    return len(values) >= LEAST_FLAG_ROWS and len(np.unique(values[~np.isnan(values)])) <= MOST_CODE_VALUES


def _encode(
    name: str, column: Column | Vectors | None, is_text: bool, options: ColumnOptions, progress: Progress, warn: Warn
) -> tuple[Input, Floats]:
    if isinstance(column, Measure):
        return Input(name, unit=column.unit), column.values
    if isinstance(column, Category) and not options.geo:
        levels = shared_levels(np.bincount(column.codes[column.codes != BLANK]))
        return Input(name, "category", levels=column.levels[:levels]), level_numbers(column.codes, levels)
    if isinstance(column, Vectors) and not options.geo:
        return Input(name, "vector", column.values.shape[1]), column.values
    if isinstance(column, Text) and is_text:
        model = model_identity(options.text_model or DEFAULT_MODEL, progress)
        vectors = embedded(column.cells, model, name, progress, warn)
        return Input(name, "text", vectors.shape[1], text_model=model), vectors
    hint = " and no levels that repeat; --text clusters sentences" if column and not options.geo else ""
    raise ValueError(f"column {name!r} holds no numbers{hint}")


def _add_weights(table: Table, selection: Selection, name: str, values: Doubles) -> None:
    if (wrong := selection.usable & ~((values >= 0) & np.isfinite(values))).any():
        raise ValueError(f"column {name!r} has no weight from 0 up in row {some(table.rows[wrong])}")
    selection.weight_column = name
    selection.weights = values[selection.usable]


def _select_array(table: Table, named: Named, reasons: dict[int, str], fill: bool) -> Selection:
    if named.text or named.codes:
        raise ValueError("an array holds only measurements, so it takes no --text or --codes")
    names = table.names
    array = np.asarray(table.array)
    used = named.chosen or [i for i in range(len(names)) if i not in reasons]
    selection = gather_array(table, [Input(names[i]) for i in used], used, fill)
    if not selection.usable.any():
        raise ValueError("every row has a NaN or an infinite value")
    selection.left_out = {names[i]: reasons[i] for i in sorted(reasons)}
    selection.described = [names[i] for i in named.described]
    selection.profiled = [Measure(names[i], array[:, i][selection.usable].astype(np.float64)) for i in named.described]
    for i in named.weight:
        _add_weights(table, selection, names[i], array[:, i].astype(np.float64))
    return selection
