"""Each point's nearest points, and what their distances tell about the data."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._metrics.pairs import centre_distances
from .._support.arrays import members
from .._support.types import Doubles, Floats, Indices, Labels
from .arrays import lloyd
from .constants import LEAST_DISPERSION, RANKS
from .passes import nearest

CELL_ROWS = 64  # the search's cells hold about this many rows, which changes its time and not its result
SINGLE_RANGE = 1e5  # of a row's values over its spacing, at which float32 still gives the spacing to 1%
LEAST_RADIUS = 1e-15  # points have a typical size of 1, so this is rounding
POISSON_DISPERSION = 0.2017  # variance over squared mean of log(8th / 2nd neighbour's distance) among random rows


@dataclass
class Neighbours:
    """For each point, its nearest other points."""

    found: Labels  # nearest first
    reach: Doubles  # the distances to them

    def radius(self, rank: int, points: Indices | slice = slice(None)) -> Doubles:
        """The distance to the neighbour of that rank, or to the last one."""
        return np.maximum(self.reach[points, min(rank, self.reach.shape[1]) - 1], LEAST_RADIUS)

    def by_angle(self, points: Doubles) -> "Neighbours":
        """The same neighbours, in order of their angle as seen from the mean.

        In many dimensions a point near the mean is among the nearest of very many, and ties together unrelated ones.
        """
        lengths = np.maximum(np.linalg.norm(points - points.mean(axis=0), axis=1), LEAST_RADIUS)
        cosines = (lengths[:, None] ** 2 + lengths[self.found] ** 2 - self.reach**2) / lengths[self.found]  # to scale
        order = np.argsort(-cosines, axis=1, kind="stable")
        return Neighbours(np.take_along_axis(self.found, order, 1), np.take_along_axis(self.reach, order, 1))

    @cached_property
    def radii(self) -> Doubles:
        """The distances at RANKS."""
        return np.column_stack([self.radius(rank) for rank in RANKS])

    @cached_property
    def dimension(self) -> float:
        """The dimension that the points fill, from how fast a ball must grow to hold four times as many.

        It is the greater of two scales', since the ball must leap where it outgrows a small group.
        """
        growth = np.diff(np.log(self.radii[:, ::2]).mean(axis=0)).min()
        return math.log(RANKS[2] / RANKS[0]) / max(float(growth), LEAST_RADIUS)

    @cached_property
    def dispersion(self) -> float:
        """How much counts of points vary by chance: 1 for points drawn at random, less for evenly spaced ones."""
        count = len(self.found)
        if count < RANKS[3]:
            return 1.0
        growth = np.log(self.radius(8) / self.radius(2))
        measured = growth.var() / max(growth.mean(), LEAST_RADIUS) ** 2 / POISSON_DISPERSION
        error = 3 / math.sqrt(count)  # of that measure
        return float(np.clip(measured * (1 + error), LEAST_DISPERSION, 1))


def find_neighbours(points: Doubles, count: int, threads: int) -> Neighbours:
    """The `count` nearest, or all the others if there are fewer. There are at least two points, of moderate values."""
    count = min(count, len(points) - 1)
    centers, labels = lloyd(points, math.ceil(len(points) / CELL_ROWS), 0, threads, steps=2)
    size = nearest.MAX_CELL
    cells = [cell[at : at + size] for cell in members(labels, len(centers)) for at in range(0, len(cell), size)]
    order = np.concatenate(cells)
    starts = np.cumsum([0, *map(len, cells)])
    offsets = np.linalg.norm(points[order] - centers[labels[order]], axis=1)
    slack = centre_distances(centers[labels[order[starts[:-1]]]], threads) - np.maximum.reduceat(offsets, starts[:-1])
    visits = np.argsort(slack, axis=1).astype(np.int32)
    for dtype in (np.float32, np.float64):  # the first is twice as fast, and serves unless points lie very close
        cast: Floats = points[order].astype(dtype, copy=False)
        found, reach = nearest.nearest_rows(cast, starts, slack, visits, offsets, count, threads)
        if (abs(cast).max(axis=1) <= SINGLE_RANGE * reach[:, min(count, RANKS[0]) - 1]).all():
            break
    place = np.argsort(order)
    return Neighbours(order.astype(np.int32)[found[place]], reach[place])
