"""The main axes of rows that are too wide, or too sparse, to be searched as they are."""

from typing import Any, NamedTuple

import numpy as np

from .._data.checks import is_sparse
from .._data.dataset import Dataset, Part
from .._data.dense import DenseDataset
from .._data.sparse import SparseDataset
from .._support.privacy import LEAST_ROWS
from .._support.types import Doubles, Floats, Indices
from .constants import COMPONENTS, SAMPLE_ROWS

POWER_STEPS = 2  # Halko et al. (2011) find that two are enough, even where the singular values fall slowly


def main_axes(rows: Any, random: np.random.Generator) -> Doubles:
    """Orthonormal columns along which dense or sparse rows reach farthest, by randomised subspace iteration."""
    width = min(COMPONENTS, max(rows.shape[0] // LEAST_ROWS, 1), rows.shape[1])  # more would span the rows themselves
    basis = random.standard_normal((rows.shape[0], width))
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(rows @ (rows.T @ basis))[0]
    axes: Doubles = rows.T @ basis
    squares, turn = np.linalg.eigh(axes.T @ axes)  # far quicker than a QR decomposition of the long side
    real = squares > squares[-1] * np.finfo(np.float32).eps
    return axes @ (turn[:, real] / np.sqrt(squares[real]))  # type: ignore[no-any-return]


class Projection(NamedTuple):
    """Latent semantic analysis: sparse rows become dense ones, each of the length that it had."""

    columns: Indices = np.zeros(0, np.int64)  # those that a sample used. Empty if rows are taken as they are
    axes: Floats = np.zeros((0, 0), np.float32)  # a line for each of those columns

    def apply(self, part: Part) -> Part:
        if not len(self.columns):
            return part
        part.check_finite()
        unit = part.unit()
        rows = part.rows.astype(np.float64) * unit
        lengths = np.sqrt(np.asarray((rows.multiply(rows) if is_sparse(rows) else rows * rows).sum(axis=1))).ravel()
        projected = np.ascontiguousarray(rows[:, self.columns] @ self.axes.astype(np.float64))
        shortened = np.linalg.norm(projected, axis=1)
        projected *= (lengths / np.where(shortened > 0, shortened, 1) / unit)[:, None]
        return DenseDataset(projected, part.weights, n_threads=part.n_threads)


def as_dense(dataset: Dataset, seed: int) -> tuple[Dataset, Projection]:
    """The rows as the rules take them, and the projection that new rows must go through too."""
    if not isinstance(dataset, SparseDataset):
        return dataset, Projection()
    dataset.check_finite()
    if dataset.shape[1] <= COMPONENTS:
        return DenseDataset(dataset.dense_rows(), dataset.weights, n_threads=dataset.n_threads), Projection()
    sample = dataset.sample(SAMPLE_ROWS, seed)
    columns, uses = np.unique(sample.rows.nonzero()[1].astype(np.int64), return_counts=True)
    columns = columns[uses > 1]  # a column that one row uses ties no rows together
    if len(columns):
        axes = main_axes(sample.rows[:, columns].astype(np.float64) * sample.unit(), np.random.default_rng(seed))
        projection = Projection(columns, axes.astype(np.float32))
    else:
        projection = Projection(np.zeros(1, np.int64), np.ones((1, 1), np.float32))
    rows = dataset.per_row(lambda part: projection.apply(part).rows, np.float64, projection.axes.shape[1:])
    return DenseDataset(rows, dataset.weights, n_threads=dataset.n_threads), projection


def used_columns(dataset: Dataset) -> tuple[Dataset, Indices]:
    """Sparse rows without the columns that store nothing, and the numbers of the others."""
    rows = dataset.in_memory().rows
    columns = np.union1d(rows.indices[: rows.nnz], [0]).astype(np.int64)
    return SparseDataset(rows[:, columns], dataset.all_weights(), n_threads=dataset.n_threads), columns
