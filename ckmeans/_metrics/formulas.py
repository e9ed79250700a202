"""The last step of two indices, whose sums each caller takes in its own way."""

import numpy as np

from .._support.types import Floats


def silhouette_widths(within: Floats, beside: Floats) -> Floats:
    """From mean distances to the own cluster and to the nearest other. 0 where both are 0."""
    larger = np.maximum(within, beside)
    widths: Floats = (beside - within) / np.where(larger > 0, larger, 1)
    return widths


def adjusted_rand(first: float, second: float, both: float) -> float:
    """From the shares of all pairs that are together in one labelling, in the other, and in both."""
    chance = first * second
    return (both - chance) / max((first + second) / 2 - chance, 1e-300)
