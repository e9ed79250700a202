"""Fit with the columns in the order of their names. Random draws go column by column, so any other acts as a seed."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._auto import AutoKMeans
from .._kmeans import KMeans
from .._support.types import Doubles, Indices
from .._table.blocks import map_blocks

Estimator = TypeVar("Estimator", KMeans, AutoKMeans)


def fit_in_order(estimator: Estimator, scaled: NDArray[Any], weights: Doubles | None, order: Indices) -> Estimator:
    """The estimator, fitted on the columns in this order, and then made to take them as they stand."""
    estimator.fit(in_order(scaled, order), sample_weight=weights)
    back = np.argsort(order)
    estimator.cluster_centers_ = estimator.cluster_centers_.take(back, axis=1)
    if isinstance(estimator, AutoKMeans):
        estimator.piece_centers_ = estimator.piece_centers_.take(back, axis=1)
        estimator.anchor_centers_ = estimator.anchor_centers_.take(back, axis=1)
    return estimator


def in_order(scaled: NDArray[Any], order: Indices) -> NDArray[Any]:
    """A copy, unless the columns are in that order already, as an array's are."""
    return scaled if is_in_order(order) else map_blocks(scaled, lambda block: block.take(order, axis=1))


def is_in_order(order: Indices) -> bool:
    return bool((np.diff(order) > 0).all())
