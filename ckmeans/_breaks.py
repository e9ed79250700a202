"""`breaks`: the classes of one column that have the least SSE, in rising order, with the edges between them."""

from typing import Any, NamedTuple

import numpy as np

from ._auto import AutoKMeans
from ._data import checks
from ._data.dense import DenseDataset
from ._kmeans import warn_of_few_rows
from ._support.arrays import class_edges
from ._support.types import Doubles, Labels


class Breaks(NamedTuple):
    """Class c holds the values above `edges[c]`, up to and including `edges[c + 1]`. Class 0 holds `edges[0]` too."""

    edges: Doubles  # k + 1: the least value, the midpoints between the centres, and the greatest value
    labels: Labels  # each value's class, from 0 for the lowest
    centers: Doubles  # k: the classes' means
    sse: float


def breaks(values: Any, k: int | None = None, sample_weight: Any = None) -> Breaks:
    """Cut `values` into the k classes with the least SSE: Fisher's or Jenks' natural breaks, found exactly.

    Without k, it is the number of groups that `AutoKMeans` finds, which is 1 for values that have no gap.
    """
    column = _as_column(values)
    weights = checks.check_weights(sample_weight, len(column))
    if k is None:
        k = AutoKMeans().fit(column, sample_weight=weights).n_clusters_
    k = checks.check_count(k, "k")
    if k > len(column):
        raise ValueError(f"k={k} is more than the {len(column)} values")
    k = checks.check_n_clusters(k, len(column))
    centers, labels, history = DenseDataset(column, weights).fit(k, "k-means++", search=True, thorough=True)
    if len(centers) < k:
        warn_of_few_rows(len(centers), k, stacklevel=3)
    means = centers[:, 0]
    return Breaks(class_edges(column[:, 0], labels, means[:-1] / 2 + means[1:] / 2), labels, means, history.item(-1))


def _as_column(values: Any) -> Doubles:
    """A float64 copy in memory, whatever its size."""
    if not (hasattr(values, "shape") or isinstance(values, str)):
        values = np.asarray(values)
    if np.ndim(values) == 1:
        values = np.asanyarray(values)[:, None]
    if np.ndim(values) != 2 or values.shape[1] != 1:
        raise ValueError(f"values must be one column of numbers, but has shape {np.shape(values)}")
    column = checks.check_matrix(values, "values").astype(np.float64)
    checks.check_finite(column, "values")
    return column
