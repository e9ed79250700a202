"""Soft assignment: a row's share in each cluster, from its distances to them."""

import numpy as np

from .._support.types import Floats, Labels

FUZZY_POWER = 2  # that of fuzzy c-means with m = 2
SHARPEST_POWER = 32  # wide rows fill far fewer dimensions than they have columns


def shares(distances: Floats, power: float) -> Floats:
    """In proportion to 1 / distance ** power. Clusters at distance 0 share a row among themselves."""
    least = distances.min(axis=1, keepdims=True)
    table: Floats = np.divide(least, distances, out=np.ones_like(distances), where=distances > least) ** power
    table /= table.sum(axis=1, keepdims=True)
    return table


def memberships(distances: Floats, labels: Labels, width: int) -> Floats:
    """The posterior of round Gaussian clusters of unknown spread, which falls as the distance to the power `width`.

    A row's largest share is always that of its label, also where rounding makes two distances equal.
    """
    table = shares(distances, min(max(width, FUZZY_POWER), SHARPEST_POWER))
    rows = np.flatnonzero(table.argmax(axis=1) != labels)
    table[rows, labels[rows]] = table[rows].max(axis=1) * (1 + 4 * np.finfo(table.dtype).eps)
    table[rows] /= table[rows].sum(axis=1, keepdims=True)
    return table
