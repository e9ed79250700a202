"""Soft assignment: a row's share in each cluster, from its distances to them."""

import numpy as np

from .._data.dataset import Part
from .._support.types import Floats, Labels
from .shares import to_shares

FUZZY_POWER = 2  # that of fuzzy c-means with m = 2
SHARPEST_POWER = 32  # wide rows fill far fewer dimensions than they have columns
SHARE_WORK = 32  # a share takes about as long as so many columns of a distance


def memberships(part: Part, distances: Floats, labels: Labels) -> Floats:
    """The posterior of round Gaussian clusters of unknown spread, which falls as the distance to the power d.

    It takes the place of `distances`. A row's largest share is always that of its label.
    """
    power = min(max(part.shape[1], FUZZY_POWER), SHARPEST_POWER)
    to_shares(distances, power, labels.astype(np.int32, copy=False), part.threads(SHARE_WORK * distances.size))
    return distances
