"""The default rule: part the pieces at gaps, split each part at valleys, and fix the borders that were found."""

import math
from typing import NamedTuple

import numpy as np

from .._data.dense import DenseDataset
from .._metrics.pairs import centre_distances
from .._support.arrays import members
from .._support.types import Doubles, Labels
from . import paper
from .anchors import Anchors, place_anchors, settle
from .arrays import MAX_EVIDENCE, between_labels, lloyd, means
from .measure import least_distances, spacings
from .neighbours import RANKS, Neighbours, find_neighbours
from .partition import Findings, Partition
from .sample import Sample
from .sides import Sides, merge_until_gaps
from .tree import order_merges
from .valleys import Valleys, find_borders

PIECE_ROWS = 4  # a larger piece can reach across the gap between the arms of a spiral
USUAL_PIECES = 1024  # the merging takes time and memory as the square of this
MAX_PIECES = 2048
FEW_ROWS = 16  # with fewer, three groups leave too few rows in any window for a count to show a gap


class Groups(NamedTuple):
    """The groups of a sample's points."""

    labels: Labels
    evidence: Doubles  # between each two
    valleys: np.ndarray  # where that is of a valley


def usual_pieces(points: int) -> int:
    """The number of fine pieces, unless the user gives one."""
    return min(max(points // PIECE_ROWS, min(points // 2, 32), min(points, 8)), USUAL_PIECES)


def find_groups(sample: Sample, n_pieces: int, least: int, resolution: float, seed: int, threads: int) -> Findings:
    """Findings in which each region is a group, with `least` pieces or more if the rows allow."""
    if len(sample.rows) == 1:
        center, zero, table = sample.rows.astype(np.float64), np.zeros(1, np.int32), np.zeros((1, 1))
        partition = Partition(center, zero, center, zero, np.zeros((0, 2), np.int32))
        return Findings(partition, 1, table, table > 0, table, table[0])
    neighbours = find_neighbours(sample.points, RANKS[-1], threads)
    n_pieces = min(max(n_pieces, min(2 * least, MAX_PIECES)), len(sample.rows))
    pieces = lloyd(sample.plain, n_pieces, 6, seed, threads)[1]
    groups, anchors = _group_and_anchor(sample, neighbours, pieces[sample.source], resolution, seed, threads)
    partition, kept, pieces = settle(sample.rows, anchors, pieces, threads)
    regions, cd = partition.piece_regions, centre_distances(partition.piece_centers)
    sides = Sides(sample.points, neighbours, pieces[sample.source], resolution)
    merges, evidence = order_merges(sides, regions, cd, groups.evidence[np.ix_(kept, kept)])
    return Findings(
        partition._replace(merges=merges.astype(np.int32)),
        len(kept),
        evidence,
        groups.valleys[np.ix_(kept[regions], kept[regions])],
        least_distances(sample.rows, pieces, partition.piece_centers, threads),
        spacings(sample.rows, pieces, cd, "auto"),
    )


def _group_and_anchor(
    sample: Sample, neighbours: Neighbours, pieces: Labels, resolution: float, seed: int, threads: int
) -> tuple[Groups, Anchors]:
    points = sample.points
    groups = _split_parts(points, neighbours, pieces, resolution, seed, threads)
    if not groups.labels.any() and len(points) < FEW_ROWS:
        groups = _group_few_points(points, resolution, seed)
    anchors = place_anchors(sample, neighbours, pieces, groups.labels, threads)
    is_round = np.bincount(anchors.groups) == 1
    if is_round.sum() > 1:  # round groups that a gap has parted may have a valley between them that is plainer still
        borders = find_borders(points, means(points, groups.labels), groups.labels, threads)
        found = Valleys(points, neighbours, np.arange(len(points)), resolution, threads).evidence(borders)
        plainer = is_round[borders.a] & is_round[borders.b] & (found > groups.evidence[borders.a, borders.b])
        a, b = borders.a[plainer], borders.b[plainer]
        groups.evidence[a, b] = groups.evidence[b, a] = found[plainer]
        groups.valleys[a, b] = groups.valleys[b, a] = True
    return groups, anchors


def _split_parts(
    points: Doubles, neighbours: Neighbours, pieces: Labels, resolution: float, seed: int, threads: int
) -> Groups:
    parts, gaps = merge_until_gaps(Sides(points, neighbours, pieces, resolution))
    labels, tables, first = np.empty(len(points), np.int32), [], 0
    for part in members(parts[pieces], len(gaps)):
        some, table = Valleys(points, neighbours, part, resolution, threads).split(seed)
        labels[part] = first + some
        tables.append(table)
        first += len(table)
    part_of = np.repeat(np.arange(len(gaps)), [len(table) for table in tables])
    evidence, valleys = gaps[np.ix_(part_of, part_of)], part_of[:, None] == part_of
    evidence[valleys] = np.concatenate([table.ravel() for table in tables])
    return Groups(labels, evidence, valleys)


def _group_few_points(points: Doubles, resolution: float, seed: int) -> Groups:
    """By the paper's rule, which measures gaps and does not count rows. Groups must be tight, and not lone rows."""
    max_gap = paper.MAX_GAP * (1 if points.shape[1] > 1 else 4)  # on a line, chance leaves far wider gaps
    found = paper.find_groups(points, None, math.isqrt(len(points)), "tree", max_gap / resolution, seed, 1)
    pieces = found.partition.pieces(DenseDataset(points, n_threads=1))
    piece_groups = found.partition.cut(found.k, np.bincount(pieces).astype(np.float64))
    labels = piece_groups[pieces]
    within = ((points - means(points, labels)[labels]) ** 2).mean(axis=0).sum() / points.var(axis=0).sum()
    if np.bincount(labels).min() == 1 or within > 0.5 * resolution / found.k:  # an even plane, cut in k, has 1 / k
        piece_groups[:] = 0
    evidence = np.minimum(between_labels(np.minimum, found.evidence, piece_groups), MAX_EVIDENCE)
    return Groups(piece_groups[pieces], evidence, np.zeros(evidence.shape, bool))
