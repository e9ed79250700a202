"""What users pass as X, opened as one of three kinds of rows: a dense array, a CSR matrix, or a table in parts."""

from typing import Any, TypeAlias

import numpy as np

from .._support.types import Doubles
from . import checks
from .tables import SlicedTable, Table, draw

Rows: TypeAlias = Any  # a float array, a SciPy CSR matrix or a Table

METRICS = "euclidean", "cosine"
MOST_COPIED_CELLS = 1 << 23  # of a memory-mapped array that must be converted: 64 MiB of float64


def open_rows(X: Any, metric: str, n_threads: int | None) -> Rows:
    """Check X, and keep it in one piece where that is cheap. For the cosine metric, its rows come at length 1."""
    if type(X) is np.ndarray and metric == "euclidean" and X.ndim == 2 and X.size and checks.is_ready(X):
        return X  # the usual case, first: a tiny call takes 2 µs
    if isinstance(X, np.ndarray):
        if X.size > MOST_COPIED_CELLS and _is_mapped(X) and not (metric == "euclidean" and checks.is_ready(X)):
            return open_table(X, metric, n_threads)
        rows = checks.check_matrix(X)
    elif is_dask(X):
        return open_table(X, metric, n_threads)
    else:
        rows = checks.check_sparse(X) if checks.is_sparse(X) else checks.check_matrix(X)
    if metric == "euclidean":
        return rows
    checks.check_choice(metric, "metric", METRICS)
    return checks.unit_rows(rows, "X", 0, n_threads)


def open_table(X: Any, metric: str, n_threads: int | None) -> Table:
    """Check dense X, and see it in parts whatever its size."""
    checks.check_choice(metric, "metric", METRICS)
    if is_dask(X):
        from .dask import DaskTable

        return DaskTable(X, metric, n_threads)
    if isinstance(X, np.ndarray) and _is_mapped(X):
        checks.check_shape(X)
    else:
        X = checks.check_matrix(X)
    return SlicedTable(X, checks.float_type(X.dtype), metric, checks.check_threads(n_threads))


def is_dask(X: object) -> bool:
    return type(X).__module__.startswith("dask") and hasattr(X, "ndim")


def _is_mapped(X: np.ndarray) -> bool:
    return checks.memory_budget(X) < np.inf


def weigh(rows: Rows, sample_weight: Any, keep: bool = False) -> Doubles | None:
    """The checked weights. A table keeps its own, and then knows its length. `keep` says that many passes follow."""
    if isinstance(rows, Table):
        rows.weigh(sample_weight, keep)
        return None
    return checks.check_weights(sample_weight, rows.shape[0])


def sample_of(rows: Rows, weights: Doubles | None, size: int, seed: int) -> tuple[Rows, Doubles | None]:
    """About `size` rows, dense or sparse, and weights with which they stand for all."""
    if isinstance(rows, SlicedTable):
        weights = rows.all_weights()
    elif isinstance(rows, Table):
        return rows.sample(size, seed)
    elif size >= rows.shape[0] and weights is None:
        return rows, None
    index, weights = draw(rows.shape[0], weights, size, np.random.default_rng(seed))
    return rows[index], weights


def check_finite(rows: Rows) -> None:
    """Name the first cell that is NaN or infinite, if there is one."""
    if isinstance(rows, Table):
        rows.check_finite()
    else:
        checks.check_finite(rows)
