"""What each cluster is like, column by column."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.chunked import SlicedDataset
from .blocks import mean_and_spread


def profiles(
    X: NDArray[Any], labels: NDArray[Any], k: int, weights: NDArray[np.float64] | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each cluster's mean, and how far above the mean of all other rows that is, in standard deviations.

    Only the first goes by the weights.
    """
    labels = labels.astype(np.int32, copy=False)
    means = SlicedDataset(X).cluster_means(labels, k)
    overall, spread = mean_and_spread(X)
    others = len(X) - np.bincount(labels, minlength=k)[:, None]
    contrast = (means - overall) / np.where(spread > 0, spread, np.inf) * (len(X) / np.maximum(others, 1))
    if weights is not None:
        means = SlicedDataset(X, weights).cluster_means(labels, k)
    return means, np.where(others > 0, contrast, 0)
