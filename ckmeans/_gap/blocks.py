"""The rows of a fit, seen a block at a time, so that one fit serves arrays in memory, on disk and on other machines."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._checks import check_finite, unit_rows
from .._types import Doubles, Floats, Labels

BLOCK_CELLS = 1 << 22  # 32 MiB of float64
BLOCK_ROWS = 1 << 19
T = TypeVar("T")


class Block(NamedTuple):
    """Some consecutive rows: at least one, all finite, and at length 1 for the cosine metric."""

    start: int  # the number of the first
    rows: Floats
    weights: Doubles | None
    labels: Labels | None


class Blocks:
    """A matrix that has passed `check_matrix`. A subclass may keep the rows and their labels anywhere.

    The functions that it is given can be pickled, and what they return to `map` is small.
    """

    def __init__(self, X: Floats, weights: Doubles | None = None, cosine: bool = False) -> None:
        check_finite(X)
        self.X, self.weights, self.cosine = X, weights, cosine
        self.shape, self.dtype = X.shape, X.dtype

    def map(self, function: Callable[[Block], T], labels: Any = None) -> Iterator[T]:
        """The function of each block, in order. `labels` come from `label`, and reach the function in the blocks."""
        step = max(1, min(BLOCK_ROWS, BLOCK_CELLS // self.shape[1]))
        for start in range(0, self.shape[0], step):
            part = slice(start, start + step)
            rows = unit_rows(self.X[part], first_row=start) if self.cosine else self.X[part]
            weights = None if self.weights is None else self.weights[part]
            yield function(Block(start, rows, weights, None if labels is None else labels[part]))

    def whole(self) -> Floats:
        """All the rows at once, which only the paper's rule needs."""
        return unit_rows(self.X) if self.cosine else self.X

    def label(self, function: Callable[[Floats], Labels]) -> Any:
        """The function's label for each row."""
        labels = np.empty(self.shape[0], np.int32)
        for start, some in self.map(lambda block: (block.start, function(block.rows))):
            labels[start : start + len(some)] = some
        return labels

    @staticmethod
    def relabel(labels: Any, names: Labels) -> Any:
        """`names[labels]`, for labels from `label`."""
        return names[labels]
