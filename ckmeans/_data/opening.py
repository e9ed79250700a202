"""The one place where X is checked, and where its storage is told apart."""

from typing import Any

import numpy as np

from . import checks, frames
from .chunked import SlicedDataset
from .dataset import Dataset
from .dense import DenseDataset
from .sparse import SparseDataset
from .unconverted import UnconvertedDataset

METRICS = "euclidean", "cosine"
LEAST_APART_BYTES = 256  # of a row in a slice of columns: shorter ones waste so much of the cache that a copy pays


def open_dataset(
    X: Any,
    sample_weight: Any = None,
    metric: str = "euclidean",
    n_threads: int | None = None,
    many_passes: bool = False,
) -> Dataset:
    """Check a user's arguments, and keep X in one piece where that is cheap.

    `many_passes` lets Dask hold the rows on its workers for as long as the dataset lives, and pays for a copy of a
    thin slice of columns.
    """
    if n_threads is not None:
        n_threads = checks.check_threads(n_threads)
    if type(X) is np.ndarray and metric == "euclidean" and X.ndim == 2 and X.size and checks.is_ready(X):
        weights = None if sample_weight is None else checks.check_weights(sample_weight, len(X))
        return DenseDataset(X, weights, metric, n_threads)  # the usual case, first: a tiny call takes 2 µs
    checks.check_choice(metric, "metric", METRICS)
    if is_dask(X):
        from .dask import DaskDataset

        return DaskDataset(X, sample_weight, metric, n_threads, many_passes)
    if checks.is_too_large_to_copy(X):
        checks.check_shape(X)
        if metric == "cosine" or not checks.is_readable(X):
            return SlicedDataset(X, checks.check_weights(sample_weight, len(X)), metric, n_threads)
    sparse = checks.is_sparse(X) or frames.is_sparse_frame(X)
    if not sparse and metric == "euclidean":
        return _open_dense(checks.check_rows(X), sample_weight, n_threads, many_passes)
    rows = checks.check_sparse(X) if sparse else checks.check_matrix(X)
    if metric == "cosine":
        rows = checks.unit_rows(rows, "X", 0, n_threads)
    storage = SparseDataset if sparse else DenseDataset
    return storage(rows, checks.check_weights(sample_weight, rows.shape[0]), metric, n_threads)


def open_array(X: Any, n_threads: int | None = None) -> DenseDataset:
    """Check an X that must be dense, finite and in one piece."""
    dataset = DenseDataset(checks.check_matrix(X), n_threads=checks.check_threads(n_threads))
    dataset.check_finite()
    return dataset


def is_dask(X: object) -> bool:
    return type(X).__module__.startswith("dask") and hasattr(X, "ndim")


def _open_dense(rows: np.ndarray, sample_weight: Any, n_threads: int | None, many_passes: bool) -> Dataset:
    if many_passes and rows[0].nbytes < LEAST_APART_BYTES and not checks.is_too_large_to_copy(rows):
        rows = np.ascontiguousarray(rows)
    storage = DenseDataset if checks.is_ready(rows) else UnconvertedDataset
    return storage(rows, checks.check_weights(sample_weight, len(rows)), "euclidean", n_threads)
