"""What each cluster is like, column by column."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.chunked import SlicedDataset
from .blocks import mean_and_spread


def profiles(X: NDArray[Any], labels: NDArray[Any], k: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each cluster's mean, and how far above the mean of all other rows that is, in standard deviations."""
    means = SlicedDataset(X).cluster_means(labels.astype(np.int32, copy=False), k)
    overall, spread = mean_and_spread(X)
    others = len(X) - np.bincount(labels, minlength=k)[:, None]
    contrast = (means - overall) / np.where(spread > 0, spread, np.inf) * (len(X) / np.maximum(others, 1))
    return means, np.where(others > 0, contrast, 0)
