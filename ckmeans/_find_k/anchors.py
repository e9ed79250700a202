"""From the groups of a sample's points to a partition that puts any row in one of them."""

from typing import NamedTuple

import numpy as np

from .._data.dense import DenseDataset
from .._fit import bindings
from .._support.types import Doubles, Floats, Indices, Labels
from .arrays import compact, means, overlay
from .neighbours import Neighbours
from .partition import Partition
from .sample import Sample

SURE_RANK = 4  # a point's group is sure if this many of its nearest points share it
MAX_LOST = 0.005  # a group is round if its centre alone would lose no more than this share of its sure points


class Anchors(NamedTuple):
    """A row belongs to the group of the nearest."""

    centers: Doubles
    groups: Labels


def place_anchors(sample: Sample, neighbours: Neighbours, pieces: Labels, groups: Labels, threads: int) -> Anchors:
    """A group's centre where that alone draws its borders, and else its pieces' centres. Labels are the points'."""
    count = int(groups.max()) + 1
    sure = (groups[neighbours.found[:, :SURE_RANK]] == groups[:, None]).all(axis=1)
    allowed, shaped = MAX_LOST * np.bincount(groups, sure), np.zeros(count, bool)
    while True:
        cells, _, anchor_groups = overlay(np.where(shaped[groups], pieces, 0), groups)
        drawn = anchor_groups[bindings.assign(sample.points, means(sample.points, cells), threads)]
        lost = sure & (drawn != groups)
        culprits = np.bincount(groups[lost], minlength=count) > allowed
        if not (culprits & ~shaped).any():  # it is the thieves' turn only once the losers have their pieces
            culprits = np.bincount(drawn[lost & culprits[groups]], minlength=count) > 0
        if not (culprits & ~shaped).any():
            return Anchors(means(sample.rows[sample.source], cells), anchor_groups)
        shaped |= culprits


def settle(rows: Floats, anchors: Anchors, pieces: Labels, threads: int) -> tuple[Partition, Indices, Labels]:
    """A partition in which every anchor and piece has rows; the groups that are its regions; and the rows' pieces."""
    used, nearest = compact(bindings.assign(rows, anchors.centers, threads))
    kept, anchor_regions = compact(anchors.groups[used])
    cells, cell_pieces, cell_regions = overlay(pieces, anchor_regions[nearest])
    sizes, largest = np.bincount(cells), np.zeros(len(kept), np.int64)
    np.maximum.at(largest, cell_regions, sizes)
    whole = (2 * sizes >= np.bincount(pieces)[cell_pieces]) | (sizes == largest[cell_regions])  # no slivers
    centers, piece_regions = means(rows, cells)[whole], cell_regions[whole]
    partition = Partition(anchors.centers[used], anchor_regions, centers, piece_regions, np.zeros((0, 2), np.int32))
    used, pieces = compact(partition.pieces(DenseDataset(rows, n_threads=threads)))
    return partition._replace(piece_centers=centers[used], piece_regions=piece_regions[used]), kept, pieces
