"""A SciPy CSR matrix as a dataset. Its rows are never all made dense."""

from typing import Any

import numpy as np

from .._fit import bindings
from .._fit.calls import NotFiniteError, SparseView
from .._support.arrays import unit_of
from .._support.types import Doubles, Floats, Indices, Labels
from . import moments
from .dataset import FitOptions, Part
from .dense import DenseDataset
from .statistics import ClusterStatistics

PART_ROWS = 1 << 15  # a task may project its part to a hundred dense columns, which then take 25 MiB
VALUES_PER_COLUMN = 4  # in a batch, which then takes as long as its passes over the dense centres
SKETCH_BANDS = 2  # a column adds to one place in each band, so few pairs of columns collide in all
SKETCH_WIDTH = 64  # of a band
SKETCH_COLUMNS = SKETCH_BANDS * SKETCH_WIDTH


class SparseDataset(Part):
    def dense_rows(self, index: Indices | slice = slice(None)) -> Floats:
        return self.rows[index].toarray()  # type: ignore[no-any-return]

    def unit(self) -> float:
        return unit_of(self.rows.data[: self.rows.nnz]) if self.rows.nnz else 1.0

    def _rows_at(self, index: Indices) -> Any:
        return self.rows[index]

    def _rows_per_part(self) -> int:
        return PART_ROWS

    def for_user(self) -> Any:
        self.check_finite()
        return self.rows.copy()

    def worthwhile_batches(self, batch_size: int) -> int:
        n, d = self.shape
        return 1 + VALUES_PER_COLUMN * d * n // (batch_size * int(self.rows.nnz) + 1)

    def assign(self, centers: Floats) -> Labels:
        try:
            return bindings.assign_sparse(self.rows, np.ascontiguousarray(centers), self.threads())
        except NotFiniteError:
            self.raise_bad_cell()

    def nearest(self, centers: Floats, m: int) -> tuple[Floats, Labels]:
        try:
            return bindings.sparse_nearest(self.rows, np.ascontiguousarray(centers), m, self.threads())
        except NotFiniteError:
            self.raise_bad_cell()

    def distances(self, centers: Floats) -> Floats:
        threads = self.threads(self.rows.nnz * len(centers))
        try:
            return bindings.sparse_distances(self.rows, np.ascontiguousarray(centers), threads)
        except NotFiniteError:
            self.raise_bad_cell()

    def _run_lloyd(self, k: int, start: Doubles, options: FitOptions) -> tuple[Doubles, Labels, Doubles]:
        return bindings.fit(
            self.rows,
            k,
            start,
            weights=self.weights,
            spherical=self.metric == "cosine",
            threads=self.threads(),
            **options,
        )

    def _draw_start(self, name: str, k: int, seed: int, max_iter: int) -> Doubles:
        """Start on a narrow dense sketch of a sample, which roughly keeps its distances.

        k-means++ gives the means of the clusters that it finds there. Rows themselves are poor seeds: most pairs share
        nearly nothing, so one centre soon wins almost every row.
        """
        n, d = self.shape
        if d <= SKETCH_COLUMNS:
            return super()._draw_start(name, k, seed, max_iter)
        sample = self.sample(bindings.start_sample_size(k=k, start=name, n=n, d=SKETCH_COLUMNS), seed)
        sample.check_finite()
        sketch = DenseDataset(_sketch(sample.rows, seed), sample.weights, n_threads=self.n_threads)
        centers = sketch.start_as_sample(name, k, n, seed, max_iter)
        if name == "random":
            chosen = DenseDataset(centers, n_threads=self.n_threads).assign(sketch.rows)
            return sample.dense_rows(chosen.astype(np.int64)).astype(np.float64)
        used, labels = np.unique(sketch.assign(centers), return_inverse=True)
        return _means_of(sample, labels, len(used))[np.arange(k) % len(used)].toarray()  # type: ignore[no-any-return]

    def cluster_statistics(self, labels: Labels, origins: Doubles, unit: float) -> ClusterStatistics:
        view = SparseView(self.rows, self.weights)
        return ClusterStatistics(origins, unit, *moments.sparse_moments(view, labels, origins, unit))


def _means_of(part: Part, labels: Indices, k: int) -> Any:
    """Each label's mean as a sparse row, where `cluster_means` would pass over k dense ones several times."""
    n = len(labels)
    weights = np.ones(n) if part.weights is None else part.weights
    totals = np.bincount(labels, weights, k)[labels]
    shares = np.divide(weights, totals, out=np.zeros(n), where=totals > 0)
    return type(part.rows)((shares, (labels, np.arange(n))), (k, n)) @ part.rows


def _sketch(rows: Any, seed: int) -> Floats:
    """A count sketch (Charikar et al. 2002): each column adds, with a random sign, to one place in each band."""
    n, d = rows.shape
    random = np.random.default_rng(seed)
    bands = []
    for _ in range(SKETCH_BANDS):
        places = random.integers(SKETCH_WIDTH, size=d, dtype=np.int32)
        signs = random.choice(np.array([-1, 1], np.float32), d)
        entries = rows.data * signs[rows.indices], places[rows.indices], rows.indptr
        bands.append(type(rows)(entries, (n, SKETCH_WIDTH)).toarray())
    return np.hstack(bands)
