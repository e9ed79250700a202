"""Each row's nearest rows, and what their distances tell about the data."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._fit import bindings
from .._support.arrays import members
from .._support.types import Doubles, Floats, Indices, Labels
from . import passes
from .arrays import lloyd

RANKS = 4, 8, 16, 32, 64  # spacing is read at these neighbours: the first sees thin gaps, the last shallow valleys
CELL_ROWS = 64  # the search's cells hold about this many rows
SINGLE_RANGE = 1e5  # of a row's values over its spacing, at which float32 still gives the spacing to 1%
LEAST_RADIUS = 1e-15
LEAST_DISPERSION = 0.25  # of a lattice, whose counts still vary with where a window falls
POISSON_DISPERSION = 0.2017  # variance over squared mean of log(8th / 2nd neighbour's distance) among random rows


@dataclass
class Neighbours:
    """For each row, its nearest other rows."""

    found: Labels  # nearest first
    reach: Doubles  # the distances to them

    def radius(self, rank: int, rows: Indices | slice = slice(None)) -> Doubles:
        """The distance to the neighbour of that rank, or to the last one."""
        return np.maximum(self.reach[rows, min(rank, self.reach.shape[1]) - 1], LEAST_RADIUS)

    @cached_property
    def radii(self) -> Doubles:
        """The distances at RANKS."""
        return np.column_stack([self.radius(rank) for rank in RANKS])

    @cached_property
    def dispersion(self) -> float:
        """How much counts of rows vary by chance: 1 for rows drawn at random, less for evenly spaced ones."""
        count = len(self.found)
        if count < 30:
            return 1.0
        growth = np.log(self.radius(8) / self.radius(2))
        measured = growth.var() / max(growth.mean() ** 2, 1e-30) / POISSON_DISPERSION
        return float(np.clip(measured * (1 + 3 / math.sqrt(count)), LEAST_DISPERSION, 1))  # plus its own error


def find_neighbours(rows: Doubles, count: int, threads: int) -> Neighbours:
    """The `count` nearest, or all the others if there are fewer. There are at least two rows, of moderate values."""
    centers, labels = lloyd(rows, math.ceil(len(rows) / CELL_ROWS), 2, 0, threads)
    size = passes.MAX_CELL
    cells = [cell[at : at + size] for cell in members(labels, len(centers)) for at in range(0, len(cell), size)]
    order, starts = np.concatenate(cells), np.cumsum([0, *map(len, cells)])
    offsets = np.linalg.norm(rows[order] - centers[labels[order]], axis=1)
    centers = centers[labels[order[starts[:-1]]]]
    extents = np.maximum.reduceat(offsets, starts[:-1])
    slack = bindings.distances(centers, centers, threads).astype(np.float64) - extents
    visits, count = np.argsort(slack, axis=1).astype(np.int32), min(count, len(rows) - 1)
    for dtype in (np.float32, np.float64):  # the first is twice as fast, and serves unless rows lie very close
        cast: Floats = rows[order].astype(dtype, copy=False)
        found, reach = passes.nearest_rows(cast, starts, slack, visits, offsets, count, threads)
        if (abs(cast).max(axis=1) <= SINGLE_RANGE * reach[:, min(count, RANKS[0]) - 1]).all():
            break
    place = np.argsort(order)
    return Neighbours(order.astype(np.int32)[found[place]], reach[place])
