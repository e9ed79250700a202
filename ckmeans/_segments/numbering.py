"""Number a fit's clusters as a reader expects: by falling size or, in one column, by value."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._auto import AutoKMeans
from .._kmeans import KMeans
from .._support.types import Doubles, Indices


def numbered_by_size(estimator: KMeans, X: NDArray[Any], weights: Doubles | None) -> KMeans:
    sizes = np.bincount(estimator.labels_, weights, len(estimator.cluster_centers_))
    return _reordered(estimator, X, np.argsort(-sizes, kind="stable"))


def numbered_by_value(estimator: Any, X: NDArray[Any], weights: Doubles | None) -> Any:
    """One column's classes, from the lowest.

    Groups that were found become the best classes of that number. But those can join two small groups to split a large
    one, and then the groups stay as they are.
    """
    if isinstance(estimator, AutoKMeans):
        centers = estimator.cluster_centers_
        classes = KMeans(len(centers), metric=estimator.metric).fit(X, sample_weight=weights)
        if len(np.unique(classes.predict(centers))) < len(centers):
            return estimator
        estimator = classes
    return _reordered(estimator, X, np.argsort(estimator.cluster_centers_[:, 0]))


def _reordered(estimator: KMeans, X: NDArray[Any], order: Indices) -> KMeans:
    estimator.cluster_centers_ = estimator.cluster_centers_[order]
    if estimator.min_size is None and estimator.max_size is None:
        estimator.labels_ = estimator.predict(X)  # a tie goes to the lower number
    else:
        estimator.labels_ = np.argsort(order).astype(np.int32)[estimator.labels_]
    return estimator
