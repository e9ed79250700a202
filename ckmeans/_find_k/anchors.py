"""From the groups of a sample's points to a partition that puts any row in one of them."""

from typing import NamedTuple

import numpy as np

from .._data.dense import DenseDataset
from .._support.types import Doubles, Indices, Labels
from .arrays import compact, components, means, overlay
from .constants import MAX_LOST, RANKS
from .neighbours import Neighbours
from .partition import Partition
from .points import Sample


class Anchors(NamedTuple):
    """A row belongs to the group of the nearest."""

    centers: Doubles
    groups: Labels


def place_anchors(
    sample: Sample, neighbours: Neighbours, pieces: Labels, groups: Labels, least_rows: int, threads: int
) -> Anchors:
    """A group's centre where that alone draws its borders, and else its pieces' centres. Labels are the points'."""
    count = int(groups.max()) + 1
    points = DenseDataset(sample.points, n_threads=threads)
    sure = (groups[neighbours.found[:, : RANKS[0]]] == groups[:, None]).all(axis=1)
    allowed = MAX_LOST * np.bincount(groups, sure)
    shaped = np.zeros(count, bool)
    while True:
        cells, anchor_groups = _cells(sample, np.where(shaped[groups], pieces, 0), groups, least_rows, threads)
        drawn = anchor_groups[points.assign(means(sample.points, cells))]
        lost = sure & (drawn != groups)
        culprits = np.bincount(groups[lost], minlength=count) > allowed
        if not (culprits & ~shaped).any():  # it is the thieves' turn only once the losers have their pieces
            culprits = np.bincount(drawn[lost & culprits[groups]], minlength=count) > 0
        if not (culprits & ~shaped).any():
            return Anchors(means(sample.rows[sample.source], cells), anchor_groups)
        shaped |= culprits


def settle(
    sample: Sample, anchors: Anchors, pieces: Labels, least_rows: int, threads: int
) -> tuple[Partition, Indices, Labels]:
    """A partition in which every anchor and piece has rows; the groups that are its regions; and the rows' pieces."""
    rows = DenseDataset(sample.rows, n_threads=threads)
    used, nearest = compact(rows.assign(anchors.centers))
    kept, anchor_regions = compact(anchors.groups[used])
    cells, regions = _cells(sample, pieces, anchor_regions[nearest][sample.source], least_rows, threads)
    centers = means(sample.rows[sample.source], cells)
    partition = Partition(anchors.centers[used], anchor_regions, centers, regions, np.zeros((0, 2), np.int32))
    used, row_pieces = compact(partition.pieces(rows))
    return partition._replace(piece_centers=centers[used], piece_regions=regions[used]), kept, row_pieces


def _cells(sample: Sample, pieces: Labels, groups: Labels, least_rows: int, threads: int) -> tuple[Labels, Labels]:
    """Cut the pieces at the groups' borders. Return each point's cell, and each cell's group.

    The mean of a cell with too few rows would give them away, so they join the nearest cell of their group.
    """
    cells, cell_groups = overlay(pieces, groups)
    one_per_row = np.unique(sample.source, return_index=True)[1]
    while True:
        rows = np.bincount(cells[one_per_row], minlength=len(cell_groups))
        small = np.flatnonzero((rows < least_rows) & (np.bincount(cell_groups)[cell_groups] > 1))
        if not len(small):
            return cells, cell_groups
        centers = means(sample.points, cells)
        distances = DenseDataset(centers[small], n_threads=threads).distances(centers)
        distances[cell_groups[small, None] != cell_groups] = np.inf
        distances[np.arange(len(small)), small] = np.inf
        joined = components(len(centers), np.column_stack([small, distances.argmin(axis=1)]))
        cells = joined[cells]
        cell_groups = cell_groups[np.unique(joined, return_index=True)[1]]
