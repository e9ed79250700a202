"""A sample of the rows with every column cut into bins, which puts numbers and categories on one scale.

Bins go by rank, so neither a wild cell nor a long tail can stretch them. They only choose what is worth saying: every
figure that is reported is then taken from all rows.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.types import Doubles, Indices
from .._table.columns import Category, Measure
from .profiles import level_bins, named_levels
from .segments import Segments, shares

SAMPLE_ROWS = 10_000  # with eight segments, a share in each is then known to about 0.015
SAMPLE_CELLS = 2_000_000  # wide tables are sampled more thinly, to bound the time
FEWEST_SAMPLE_ROWS = 1000
MOST_BINS = 32  # so a cut lies within 2% of the rows of any threshold; rules refine it from there


@dataclass
class Binned:
    """A column of the sample. Bin 0 holds the blanks."""

    column: Measure | Category
    cells: Any  # each row's value or code
    bins: Any  # each row's bin
    totals: Doubles  # the weight of each segment (down) in each bin (across)
    cuts: Doubles  # of a measure: bin i + 2 begins at cuts[i]
    named: Indices  # of a category: bin i + 1 holds the level with code named[i], and the last bin all the others


class Sample:
    def __init__(self, columns: Sequence[Measure | Category], segments: Segments) -> None:
        size = min(SAMPLE_ROWS, max(FEWEST_SAMPLE_ROWS, SAMPLE_CELLS // max(len(columns), 1)))
        self.rows, self.segments = segments.sample(size)
        assert self.segments.weights is not None
        self.weights = self.segments.weights
        self._taken: Indices | slice = self.rows if len(segments.labels) > size else slice(None)  # which copies nothing
        self._balanced = self.rows[_balanced(self.segments)]
        self._effective_rows = float(self.weights.sum() ** 2 / (self.weights**2).sum())  # Kish's
        self.columns = [self._bin(column) for column in columns]

    def separation(self, binned: Binned) -> float:
        """Goodman and Kruskal's tau: the share of wrong guesses at a row's segment that knowing this column saves.

        What its number of bins would save by chance is taken off, so many levels are no advantage.
        """
        joint = binned.totals / binned.totals.sum()
        in_bin = joint.sum(axis=0)
        right_blind = (joint.sum(axis=1) ** 2).sum()
        right_told = shares((joint**2).sum(axis=0), in_bin).sum()
        chance = (np.count_nonzero(in_bin) - 1) / max(self._effective_rows - 1, 1)
        if np.count_nonzero(self.segments.sizes) < 2 or right_blind >= 1 or chance >= 1:
            return 0.0
        tau = (right_told - right_blind) / (1 - right_blind)
        return round(float(np.clip((tau - chance) / (1 - chance), 0, 1)), 6)

    def _bin(self, column: Measure | Category) -> Binned:
        if isinstance(column, Category):
            named = named_levels(column)
            bins = level_bins(column, named, self.rows)
            totals = self.segments.cross(bins, len(named) + 2)
            return Binned(column, column.codes[self._taken], bins, totals, np.empty(0), named)
        cuts = _cuts(column.values[self._balanced], min(MOST_BINS, 2 * math.isqrt(len(self.rows))))
        values = column.values[self._taken]
        bins = np.where(np.isnan(values), 0, cuts.searchsorted(values, "right") + 1).astype(np.uint8)
        return Binned(column, values, bins, self.segments.cross(bins, len(cuts) + 2), cuts, np.empty(0, np.int64))


def _balanced(segments: Segments) -> Indices:
    """Equally many rows of each segment, some of them repeated, so that a small segment gets cuts of its own."""
    present = np.flatnonzero(segments.sizes)
    each = max(len(segments.labels) // len(present), 1)
    places = segments.starts[present, None] + np.arange(each) * segments.sizes[present, None] // each
    return segments.order[places.ravel()]


def _cuts(values: Any, n_bins: int) -> Doubles:
    """Evenly spaced ranks. A value that fills a whole bin, as 0 often does, shares its bin with no higher value."""
    values = np.sort(values[~np.isnan(values)]).astype(np.float64)
    if not len(values):
        return np.empty(0)
    marks = values[np.arange(n_bins) * len(values) // n_bins]
    common = marks[1:][marks[1:] == marks[:-1]]
    after_common = values.take(values.searchsorted(common, "right"), mode="clip")
    return np.unique(np.concatenate([marks, after_common]))[1:]
