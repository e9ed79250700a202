"""Choose a picture's palette by k-means."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .._kmeans import KMeans


def quantize(
    pixels: NDArray[np.uint8], k: int, seed: int
) -> tuple[NDArray[np.uint8], NDArray[np.int32], NDArray[np.float64]]:
    """The palette, most used first; each pixel's place in it; and each colour's share of what can be seen."""
    codes = pixels.view("<u4")[..., 0] & 0xFFFFFF
    # Each distinct colour is clustered once, weighted by its pixels' opacity: hidden colours take no part.
    weights = np.bincount(codes.ravel(), pixels[..., 3].ravel())
    visible = np.flatnonzero(weights)
    if not len(visible):
        raise ValueError("the picture is wholly transparent")
    colors = visible.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3].astype(np.float32)
    model = KMeans(min(k, len(colors)), random_state=seed).fit(colors, sample_weight=weights[visible])
    palette, merged = np.unique(model.cluster_centers_.round().astype(np.uint8), axis=0, return_inverse=True)
    labels = merged.ravel()[model.labels_]
    shares = np.bincount(labels, weights[visible], len(palette)) / weights.sum()
    order = np.argsort(-shares, kind="stable")
    lookup = np.zeros(len(weights), np.int32)
    lookup[visible] = np.argsort(order)[labels]
    return palette[order], lookup[codes], shares[order]
