"""How far from its piece's centre a row may lie and still belong there."""

import numpy as np

from .._data.dense import DenseDataset
from .._support.arrays import members, unit_of
from .._support.types import Doubles, Floats, Labels
from .arrays import own_distances

FENCE = 3  # Tukey's outer fence lies so many interquartile ranges above the upper quartile


def piece_reach(rows: Floats, pieces: Labels, centers: Doubles, piece_groups: Labels) -> Doubles:
    """The fence of each piece's group, from its rows' distances to their pieces."""
    unit = unit_of(centers)
    sizes = np.bincount(pieces)
    distances = own_distances(DenseDataset(rows), centers, pieces, unit)
    least = np.full(len(centers), np.inf)
    np.minimum.at(least, pieces, distances)  # every piece keeps a row, so that no cut has an empty group
    distances *= (sizes / np.maximum(sizes - 1, 1))[pieces]  # as if each row were new, and no part of its centre
    fences = []
    for some in members(piece_groups[pieces], int(piece_groups.max()) + 1):
        lower, upper = np.quantile(distances[some], [0.25, 0.75])
        fences.append(upper + FENCE * (upper - lower))
    return np.maximum(np.maximum(fences, np.median(fences))[piece_groups], least) / unit  # type: ignore[no-any-return]
