"""A float32 or float64 array in C order as a dataset, in memory or memory-mapped."""

import math
from functools import partial
from typing import Any, Unpack

import numpy as np

from .._fit import bindings
from .._fit.calls import NotFiniteError
from .._support.arrays import unit_of
from .._support.types import Doubles, Floats, Indices, Labels
from . import moments
from .checks import UNIT_TOLERANCE, job_threads, memory_budget
from .dataset import FitOptions, Part
from .statistics import ClusterStatistics

PART_BYTES = 16 << 20  # the allocator reuses so much memory, and more is faulted in each time
MOST_PART_ROWS = 1 << 19  # tasks may make several arrays with a value for each row
MOST_WIDENED_CELLS = 1 << 16  # of float32 centres: for fewer rows than columns, widening more is half of a call
SURE_UNIT_TOLERANCE = UNIT_TOLERANCE / 2  # so that a length which passes the scan's sum would pass any other


def rows_per_part(width: int, dtype: np.dtype) -> int:
    return min(MOST_PART_ROWS, 1 + PART_BYTES // (width * dtype.itemsize))


class DenseDataset(Part):
    rows: Floats

    def dense_rows(self, index: Indices | slice = slice(None)) -> Floats:
        return self.rows[index]

    def unit(self) -> float:
        return unit_of(self.rows)

    def _rows_at(self, index: Indices) -> Floats:
        return self.rows.take(index, axis=0)  # several times as fast as indexing, for narrow rows

    def _rows_per_part(self) -> int:
        return rows_per_part(self.shape[1], self.dtype)

    def for_user(self) -> Floats:
        self.check_finite()
        protected = self.rows.view()
        protected.flags.writeable = False
        return protected

    def assign(self, centers: Floats) -> Labels:
        rows = self.rows
        threads = job_threads(self.n_threads, rows.size * len(centers))
        try:
            if centers.itemsize == 4 and len(rows) < rows.shape[1] and centers.size > MOST_WIDENED_CELLS:
                return bindings.nearest(rows, np.ascontiguousarray(centers), 1, threads)[1][:, 0]
            return bindings.assign(rows, np.ascontiguousarray(centers, np.float64), threads, memory_budget(rows))
        except NotFiniteError:
            self.raise_bad_cell()

    def nearest(self, centers: Floats, m: int) -> tuple[Floats, Labels]:
        try:
            return bindings.nearest(self.rows, centers, m, self.threads(self.rows.size * len(centers)))
        except NotFiniteError:
            self.raise_bad_cell()

    def sse(self, centers: Floats) -> float:
        """With fewer rows than centres, a block's sums for every cluster would be most of the work."""
        if self.shape[0] >= len(centers):
            return super().sse(centers)
        distances = _widened(self).nearest(np.ascontiguousarray(centers), 1)[0][:, 0]
        with np.errstate(over="ignore"):
            if self.weights is not None:
                distances = np.where(self.weights > 0, distances, 0) * np.sqrt(self.weights)
            return float(np.square(distances).sum())

    def scan(self, centers: object, m: int | None) -> Any:
        if type(centers) is not np.ndarray or self.shape[0] > bindings.MOST_SCANNED_ROWS:
            return None
        tolerance = SURE_UNIT_TOLERANCE if self.metric == "cosine" else 0
        return bindings.scan(self.rows, centers, m, tolerance, job_threads(self.n_threads, centers.size))

    def distances(self, centers: Floats) -> Floats:
        if self.rows.itemsize < centers.itemsize:  # the engine would round the centres
            return self.per_row(partial(_widened_distances, centers=centers), self.dtype, (len(centers),))
        threads = job_threads(self.n_threads, self.rows.size * len(centers))
        try:
            return bindings.distances(self.rows, np.ascontiguousarray(centers, np.float64), threads)
        except NotFiniteError:
            self.raise_bad_cell()

    def fit(
        self, k: int, start: str | Doubles, budget: float = math.inf, **options: Unpack[FitOptions]
    ) -> tuple[Doubles, Labels, Doubles]:
        """The engine draws named starts by itself."""
        rows = self.rows
        threads = job_threads(self.n_threads, rows.size * k)
        if rows.base is not None:
            budget = min(budget, memory_budget(rows))
            if isinstance(start, str) and not bindings.can_start_from_all(start, k, len(rows), budget):
                start = self.draw_starts(start, k, options.get("runs", 1), options.get("seed", 0))
        try:
            if self.metric == "cosine":
                return bindings.fit(rows, k, start, self.weights, threads, budget, spherical=True, **options)
            return bindings.fit(rows, k, start, self.weights, threads, budget, **options)  # saves a tiny fit 4%
        except NotFiniteError:
            self.raise_bad_cell()

    def cluster_statistics(self, labels: Labels, origins: Doubles, unit: float) -> ClusterStatistics:
        return ClusterStatistics(origins, unit, *moments.dense_moments(self.rows, self.weights, labels, origins, unit))


def _widened(part: Part) -> DenseDataset:
    rows = np.ascontiguousarray(part.rows, np.float64)
    return DenseDataset(rows, None, part.metric, part.n_threads, part.first, part.drawn_from)


def _widened_distances(part: Part, centers: Floats) -> Floats:
    return _widened(part).distances(centers)
