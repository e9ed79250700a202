"""An array that only the engine can read where it lies: uint8, int8 or float16, or some columns of a wider array."""

from collections.abc import Iterator
from operator import methodcaller
from typing import Any

import numpy as np

from .._support.arrays import unit_of
from .._support.types import Doubles, Floats, Indices
from . import checks
from .dataset import Part
from .dense import DenseDataset


class UnconvertedDataset(DenseDataset):
    """The engine gets `rows` as they are. Python code gets plain floats, a part or a sample at a time."""

    def __init__(self, rows: Any, *arguments: Any, **options: Any) -> None:
        super().__init__(rows, *arguments, **options)
        self.dtype = checks.float_type(rows.dtype)

    def dense_rows(self, index: Indices | slice = slice(None)) -> Floats:
        return np.ascontiguousarray(self.rows[index], self.dtype)

    def unit(self) -> float:
        return unit_of(np.array([self.rows.min(), self.rows.max()], np.float64))

    def take(self, index: Indices, weights: Doubles | None = None) -> DenseDataset:
        return DenseDataset(self.dense_rows(index), weights, self.metric, self.n_threads, drawn_from=self)

    def in_memory(self) -> DenseDataset:
        return DenseDataset(self.dense_rows(), self.weights, self.metric, self.n_threads, self.first, self.drawn_from)

    def parts(self) -> Iterator[Part]:
        return (part.in_memory() for part in super().parts())

    def for_user(self) -> Floats:
        return self.rows if checks.is_too_large_to_copy(self.rows) else self.in_memory().for_user()

    def distances(self, centers: Floats) -> Floats:
        return self.per_row(methodcaller("distances", centers), self.dtype, (len(centers),))
