"""Which rows make up each segment, and how much each row counts."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._support.privacy import LEAST_ROWS
from .._support.types import Doubles, Indices, Labels

# Words are weighed against every other segment, and a rule takes a search, for this many of the largest segments.
# Nobody reads more of them, and the work grows with the square of their number.
MOST_DETAILED = 100


class Segments:
    """Labels from 0 to k − 1, and positive weights if rows do not count alike."""

    def __init__(self, labels: Labels, k: int, weights: Doubles | None = None) -> None:
        self.labels = labels
        self.k = k
        self.weights = None if weights is None else weights / weights.max()  # so that no sum overflows
        self.sizes = np.bincount(labels, minlength=k)

    @cached_property
    def order(self) -> Indices:
        """The rows, segment by segment."""
        narrow = self.labels.astype(np.min_scalar_type(self.k))  # NumPy sorts up to 16 bits in linear time
        return np.argsort(narrow, kind="stable")

    @cached_property
    def starts(self) -> Indices:
        """Where each segment begins in `order`."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def totals(self) -> Doubles:
        """Each segment's weight."""
        return np.bincount(self.labels, self.weights, self.k).astype(np.float64)

    @cached_property
    def detailed(self) -> Indices:
        largest = np.argsort(-self.sizes, kind="stable")[:MOST_DETAILED]
        return np.sort(largest[self.sizes[largest] > 0])

    def cross(self, codes: Labels, n_codes: int, weighted: bool = True) -> Doubles:
        """The weight, or the number of rows, of each segment (down) that has each code (across)."""
        cells = self.labels.astype(np.intp) * n_codes + codes
        totals = np.bincount(cells, self.weights if weighted else None, self.k * n_codes)
        return totals.reshape(self.k, n_codes).astype(np.float64)

    def sample(self, size: int) -> tuple[Indices, Segments]:
        """About `size` rows, as many from a small segment as from a large one, and weighted to stand for all."""
        weights = np.ones(len(self.labels)) if self.weights is None else self.weights
        if len(self.labels) <= size:
            return np.arange(len(self.labels)), Segments(self.labels, self.k, weights)
        taken = np.minimum(self.sizes, max(size // self.k, LEAST_ROWS))
        labels = np.repeat(np.arange(self.k, dtype=np.int32), taken)
        # One random row from each of `taken` equal stretches of the segment.
        stretch = np.arange(len(labels)) - (np.cumsum(taken) - taken)[labels]
        first = stretch * self.sizes[labels] // taken[labels]
        last = (stretch + 1) * self.sizes[labels] // taken[labels]
        rows = self.order[self.starts[labels] + np.random.default_rng(0).integers(first, last)]
        return rows, Segments(labels, self.k, weights[rows] * (last - first))


def shares(parts: Doubles, wholes: Doubles) -> Doubles:
    """Quotients, with 0 for a part of nothing."""
    return parts / np.where(wholes > 0, wholes, np.inf)
