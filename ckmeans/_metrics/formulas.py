"""The last step of three indices, whose sums each caller takes in its own way."""

import numpy as np

from .._support.types import Doubles, Floats


def silhouette_widths(within: Floats, beside: Floats) -> Floats:
    """From mean distances to the own cluster and to the nearest other. 0 where both are 0."""
    larger = np.maximum(within, beside)
    widths: Floats = (beside - within) / np.where(larger > 0, larger, 1)
    return widths


def adjusted_rand(first: float, second: float, both: float) -> float:
    """From the shares of all pairs that are together in one labelling, in the other, and in both."""
    chance = first * second
    return (both - chance) / max((first + second) / 2 - chance, 1e-300)


def best_jaccard(both: Doubles) -> Doubles:
    """Each cluster's index with its best match in another labelling, from the rows that each pair of clusters share."""
    either = both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both
    best: Doubles = (both / np.maximum(either, 1)).max(axis=1)
    return best
