"""The part of a table that is clustered or labelled, as one matrix, with an account of all the rest."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support.progress import Progress
from .._support.types import Doubles, Floats, Labels
from .._text.embed import Warn, embed
from .blocks import are_numbers, blocks, usable_rows
from .columns import Column
from .inputs import Input
from .numbers import Cells, Numbers, as_text, is_missing
from .table import Table, filled_rows
from .text import printable, some

Mask = NDArray[np.bool_]


@dataclass
class Selection:
    inputs: list[Input]
    values: NDArray[Any]  # of the usable rows, in their original units
    usable: Mask  # for each row of the table
    blanks: NDArray[np.int64]  # for each column of `values`, how many cells are NaN
    skipped: dict[str, NDArray[np.int64]] = field(default_factory=dict)  # why: row numbers
    strays: dict[str, NDArray[np.int64]] = field(default_factory=dict)  # column: rows with text in place of a number
    left_out: dict[str, str] = field(default_factory=dict)  # column: why
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # worth a line, but no warning
    caveats: list[str] = field(default_factory=list)  # warnings that a page may show, since they quote no cell
    weight_column: str | None = None
    weights: Doubles | None = None  # of the usable rows
    profiled: list[Column] = field(default_factory=list)  # the usable rows of each column that is worth describing
    described: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return [one.name for one in self.inputs]

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        warnings.warn(message, stacklevel=1)


@dataclass
class Caveats:
    """Warnings that quote no cell. Each is given at once, since a long step follows, and kept for the answer."""

    messages: list[str] = field(default_factory=list)

    def __call__(self, message: str) -> None:
        self.messages.append(message)
        warnings.warn(message, stacklevel=1)


def around_empty_rows(table: Table, select: Callable[[Table], Selection]) -> Selection:
    """Select as if the empty rows were not there, so that they sway no guess. They keep their places, unusable."""
    filled = filled_rows([cells for i, cells in enumerate(table.cells) if i not in table.row_names])
    if filled.all() or not filled.any():
        return select(table)
    selection = select(table.only(filled))
    selection.skipped["empty"] = table.rows[~filled]
    usable = np.zeros_like(filled)
    usable[filled] = selection.usable
    selection.usable = usable
    return selection


def gather(
    table: Table, inputs: list[Input], parts: Sequence[Floats], numbers: dict[int, Numbers], totals: Mask, fill: bool
) -> Selection:
    """Put the inputs' values side by side. `numbers` has those that were read as numbers, by place in the table.

    With `fill`, a row is usable if it has any cell, and all of an embedding. Otherwise it needs every cell.
    """
    known = [are_numbers(part).all(axis=1) if part.ndim > 1 else ~np.isnan(part) for part in parts]
    needed = [filled for filled, one in zip(known, inputs, strict=True) if one.is_embedding or not fill]
    usable = np.any(known, axis=0) & np.all(needed, axis=0) & ~totals
    rows = slice(None) if usable.all() else usable
    values = parts[0][rows] if len(parts) == 1 and parts[0].ndim > 1 else np.column_stack([p[rows] for p in parts])
    blanks = np.repeat([np.count_nonzero(usable & ~filled) for filled in known], [one.width for one in inputs])
    strays = np.any([column.strays for column in numbers.values()], axis=0) & ~usable & ~totals
    skipped = {"missing cells": ~usable & ~strays & ~totals, "stray text": strays, "totals": totals}
    selection = Selection(inputs, values, usable, blanks)
    selection.skipped = {why: table.rows[mask] for why, mask in skipped.items() if mask.any()}
    for i, column in numbers.items():
        if len(at := np.flatnonzero(column.strays & ~totals)):
            selection.strays[table.names[i]] = table.rows[at]
            first = [f"row {table.rows[j]} ({printable(str(table.cells[i][int(j)]))[:40]!r})" for j in at[:5]]
            unit = f" in {column.unit}" if column.unit else ""
            fate = "taken as blank" if usable[at].all() else "left without a cluster"
            selection.warn(f"column {table.names[i]!r}: not a number{unit}, so {fate}: {some(first, 5, len(at))}")
    return selection


def gather_array(table: Table, inputs: list[Input], used: list[int], fill: bool) -> Selection:
    """An array is all measurements."""
    values, usable, blanks = usable_rows(np.asanyarray(table.array), used, fill)
    return Selection(inputs, values, usable, blanks, {} if usable.all() else {"missing cells": table.rows[~usable]})


def level_numbers(codes: Labels, levels: int) -> Doubles:
    """A category's part of the matrix. Levels past the first so many count as blank."""
    return np.where((codes >= 0) & (codes < levels), codes, np.nan)


def embedded(cells: Cells, model: str, name: str, progress: Progress, warn: Warn) -> Floats:
    """A column of text's part of the matrix."""
    texts = as_text(cells).to_pylist()
    filled = np.array([not is_missing(text) for text in texts])
    if not filled.any():
        raise ValueError(f"column {name!r} holds no text")
    vectors = embed([text for text, keep in zip(texts, filled, strict=True) if keep], model, progress, warn=warn)
    values = np.full((len(texts), vectors.shape[1]), np.nan, vectors.dtype)
    values[filled] = vectors
    return values


def check_degrees(table: Table, selection: Selection) -> None:
    for name, degrees, limit in zip(selection.columns, selection.values.T, (90, 360), strict=True):
        if (wrong := np.abs(degrees) > limit).any():
            row, kind = table.rows[selection.usable][wrong][0], "latitude" if limit == 90 else "longitude"
            raise ValueError(f"{degrees[wrong][0]:g} in row {row} of column {name!r} is no {kind} in degrees")


def check_directions(table: Table, selection: Selection, scaled: NDArray[Any]) -> None:
    if (zero := ~np.concatenate([scaled[rows].any(axis=1) for rows in blocks(scaled)])).any():
        where = some(table.rows[selection.usable][zero])
        raise ValueError(f"a row of zeros has no direction, which the cosine metric needs: row {where}")
