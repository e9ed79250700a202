"""How far each cluster reaches, and which new rows lie beyond them all."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.dataset import Part
from .._data.opening import open_dataset
from .._support.types import Doubles, Indices, Labels
from .._table.blocks import blocks

# New rows of the same kind pass the farthest fitted row now and then, but hardly ever by half as much again.
BEYOND_FARTHEST = 1.5
# Without the fitted rows only their mean squared distance is known. In one Gaussian column, the worst case, 1 row in
# 16,000 lies beyond four times its root.
BEYOND_TYPICAL = 4


def reaching_centers(estimator: Any) -> NDArray[Any]:
    """The centres that `predict` measures to, unless those are of projected rows."""
    anchors = np.asarray(getattr(estimator, "anchor_centers_", estimator.cluster_centers_))
    return anchors if anchors.shape[1] == estimator.n_features_in_ else estimator.cluster_centers_


def measured_reach(estimator: Any, scaled: NDArray[Any], odd: Indices) -> Doubles:
    """Each centre's reach, from the rows that were fitted. The `odd` ones do not widen it."""
    centers = reaching_centers(estimator)
    counted = np.ones(len(scaled), bool)
    counted[odd] = False
    farthest = np.zeros(len(centers))
    for rows, _, closest, distance in _measure(estimator, scaled):
        np.maximum.at(farthest, closest, np.where(counted[rows], distance, 0))
    # A piece, or a small cluster, has not shown how far its kind can stray. So all pieces of a group reach as far
    # as its widest, and every group at least as far as the usual one.
    groups = estimator.predict(centers)
    widest = np.zeros(len(estimator.cluster_centers_))
    np.maximum.at(widest, groups, farthest)
    return np.asarray(BEYOND_FARTHEST * np.maximum(widest, np.median(widest))[groups])


def guessed_reach(estimator: Any) -> Doubles:
    """Each centre's reach, from the SSE of rows that are no longer at hand."""
    if hasattr(estimator, "piece_weights_"):
        weight = float(estimator.piece_weights_.sum())
    else:  # a model of version 1 has no total, and its labels count its rows
        weight = estimator._total_weight or len(getattr(estimator, "labels_", ()))
    typical = np.sqrt(estimator.inertia_ / weight) if weight else np.inf
    return np.full(len(reaching_centers(estimator)), BEYOND_TYPICAL * typical)


def distances_and_far(estimator: Any, reach: Doubles, scaled: NDArray[Any]) -> tuple[Doubles, NDArray[np.bool_]]:
    """Each row's distance to the nearest centre, and whether it is beyond the reach of all."""
    if not len(scaled):
        return np.zeros(0), np.zeros(0, bool)
    centers = reaching_centers(estimator)
    parts = []
    for _, block, closest, distance in _measure(estimator, scaled):
        far = distance > reach[closest]
        if far.any():  # a wider cluster may still reach such a row
            far[far] = (block.take(np.flatnonzero(far)).distances(centers) > reach).all(axis=1)
        parts.append((distance, far))
    distance, far = map(np.concatenate, zip(*parts, strict=True))
    return distance, far


def _measure(estimator: Any, X: NDArray[Any]) -> Iterator[tuple[slice, Part, Labels, Doubles]]:
    """Each block of rows as the estimator sees it, with the nearest centres and the distances to them."""
    centers = reaching_centers(estimator)
    for rows in blocks(X):
        block = open_dataset(X[rows], metric=estimator.metric, n_threads=estimator.n_threads).in_memory()
        closest = block.assign(centers)
        offsets = np.subtract(block.rows, centers[closest], dtype=np.float64)
        yield rows, block, closest, np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
