"""One column's figures, for each segment and for all rows. Every row counts, never a sample."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._support.privacy import LEAST_ROWS
from .._support.types import Doubles, Indices
from .._table.columns import Category, Column, Measure, Text
from .segments import Segments, shares

Profile: TypeAlias = dict[str, Any]
Figures: TypeAlias = dict[str, Any]  # of one column in one segment; a figure that would give a row away is None

QUARTILES = {"median": 0.5, "q1": 0.25, "q3": 0.75}
FEWEST_FOR_QUARTILES = 5  # with fewer values, the lowest and the highest can be worked out from the quartiles
MOST_LEVELS = 100  # room for a country's states; a table of segments by levels stays small
TIE = 1e-12  # of the total weight: a running sum that is this near to a quantile's share has met it but for rounding


def profile(column: Column, segments: Segments, everything: Segments) -> Profile:
    """`everything` is the same rows as one segment."""
    about: Profile = {"column": column.name}
    if isinstance(column, Measure):
        about |= {"kind": "measure", "unit": column.unit}
        overall = _measure(column, everything)
        each = _measure(column, segments)
    elif isinstance(column, Category):
        named = named_levels(column)
        about |= {"kind": "category"}
        overall = _category(column, named, everything)
        each = _category(column, named, segments)
    else:
        about |= {"kind": "text"}
        overall = _text(column, everything)
        each = _text(column, segments)
    return about | {"all": overall[0], "segments": each}


def named_levels(column: Category) -> Indices:
    """The codes of the levels that may be named, commonest first. The rest are pooled."""
    counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]
    commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    return commonest[counts[commonest] >= LEAST_ROWS]


def level_bins(column: Category, named: Indices, rows: Indices | slice = slice(None)) -> Any:
    """0 for a blank, then a number for each named level, then one for all the others."""
    bins = np.full(len(column.levels) + 1, len(named) + 1, np.uint8)
    bins[named] = np.arange(1, len(named) + 1)
    bins[-1] = 0  # BLANK is −1
    return bins[column.codes[rows]]


def _measure(column: Measure, segments: Segments) -> list[Figures]:
    values, weights = _sorted_within(column, segments)
    blank = np.isnan(values)  # sorted to the end of each segment
    values[blank] = 0
    counts = _sums(~blank, segments).astype(np.int64)
    if weights is None:
        filled = counts.astype(np.float64)
        figures = {name: _quantile(values, segments.starts, counts, share) for name, share in QUARTILES.items()}
        terms = values
    else:
        weights[blank] = 0
        filled = _sums(weights, segments)
        figures = _weighted_quartiles(values, weights, segments.starts, counts)
        terms = values * weights
    # Terms are divided by a power of two first, which rounds nothing, so that their sum cannot overflow.
    scale = 2.0 ** len(values).bit_length()
    figures["mean"] = shares(_sums(terms / scale, segments), filled) * scale
    fewest = {"median": LEAST_ROWS, "q1": FEWEST_FOR_QUARTILES, "q3": FEWEST_FOR_QUARTILES, "mean": LEAST_ROWS}
    shown = {name: _shown(figures[name], counts >= fewest[name]) for name in figures}
    blanks = np.where(counts == segments.sizes, 0, 1 - shares(filled, segments.totals))
    shown["blank"] = _shown(blanks, segments.sizes >= LEAST_ROWS)
    return [dict(zip(shown, row, strict=True)) for row in zip(*shown.values(), strict=True)]


def _sorted_within(column: Measure, segments: Segments) -> tuple[Doubles, Doubles | None]:
    """A copy of the values, segment by segment and rising within each, and their weights."""
    if segments.weights is not None:
        order = np.argsort(np.fmin(column.values, np.inf))  # NaN as infinity, since it would make the sort slow
        order = order[Segments(segments.labels[order], segments.k).order]
        return column.values[order].astype(np.float64), segments.weights[order]
    values = column.values.copy() if segments.k == 1 else column.values[segments.order]
    for start, size in zip(segments.starts.tolist(), segments.sizes.tolist(), strict=True):
        values[start : start + size].sort()
    return values.astype(np.float64, copy=False), None


def _sums(terms: Any, segments: Segments) -> Doubles:
    """Each segment's sum, of terms that lie segment by segment."""
    sums = np.zeros(segments.k)
    present = segments.sizes > 0
    sums[present] = np.add.reduceat(terms, segments.starts[present], dtype=np.float64)
    return sums


def _quantile(values: Doubles, starts: Indices, counts: Indices, share: float) -> Doubles:
    """Interpolated between the two nearest values, as pandas does it."""
    place = share * (counts - 1)
    below = values.take(starts + np.floor(place).astype(np.int64), mode="clip")
    above = values.take(starts + np.ceil(place).astype(np.int64), mode="clip")
    between: Doubles = below * (1 - place % 1) + above * (place % 1)
    return np.where(below == above, below, between)


def _weighted_quartiles(values: Doubles, weights: Doubles, starts: Indices, counts: Indices) -> dict[str, Doubles]:
    """The value at which the running weight passes each share, or the middle of two if it falls just between them.

    Unlike interpolation, that does not depend on the weights' unit.
    """
    quartiles = np.zeros((len(starts), len(QUARTILES)))
    wanted = np.array(list(QUARTILES.values()))
    for segment in np.flatnonzero(counts >= LEAST_ROWS):
        start = starts[segment]
        running = np.cumsum(weights[start : start + counts[segment]])
        below = values[start + running.searchsorted((wanted - TIE) * running[-1])]
        above = values[start + running.searchsorted((wanted + TIE) * running[-1])]
        quartiles[segment] = below / 2 + above / 2
    return dict(zip(QUARTILES, quartiles.T, strict=True))


def _category(column: Category, named: Indices, segments: Segments) -> list[Figures]:
    bins = level_bins(column, named)
    totals = segments.cross(bins, len(named) + 2)
    counts = totals if segments.weights is None else segments.cross(bins, len(named) + 2, weighted=False)
    filled = totals[:, 1:]
    rows = shares(filled, filled.sum(axis=1, keepdims=True)).tolist()
    enough = counts[:, 1:].sum(axis=1) >= LEAST_ROWS
    levels = [column.levels[code] for code in named]
    return [
        {
            "shares": dict(zip(levels, row[:-1], strict=True)) if shown else None,
            "other": row[-1] if shown else None,
            "blank": blank,
        }
        for row, shown, blank in zip(rows, enough, _blank_shares(totals[:, 0], segments), strict=True)
    ]


def _text(column: Text, segments: Segments) -> list[Figures]:
    empty = pc.equal(column.cells, "") if _is_text(column.cells.type) else pc.is_null(column.cells)
    totals = segments.cross(np.asarray(pc.fill_null(empty, True)), 2)
    return [{"blank": blank} for blank in _blank_shares(totals[:, 1], segments)]


def _is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _blank_shares(blanks: Doubles, segments: Segments) -> list[float | None]:
    return _shown(shares(blanks, segments.totals), segments.sizes >= LEAST_ROWS)


def _shown(figures: Doubles, enough: Any) -> list[float | None]:
    return [figure if shown else None for figure, shown in zip(figures.tolist(), enough.tolist(), strict=True)]
