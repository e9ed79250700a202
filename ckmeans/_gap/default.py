"""The default rule: part the pieces at gaps, split each part at valleys, and fix the borders that were found."""

import math

import numpy as np

from .. import _native
from .._centers import nearest
from .._types import Doubles, Floats, Labels
from . import paper
from .measure import centre_distances, least_distances, spacings
from .neighbours import RANKS, Neighbours, find_neighbours
from .partition import Findings, Partition
from .sample import Sample
from .sides import Sides, merge_until_gaps
from .tables import MAX_EVIDENCE, compact, least_between, lloyd, means, members, overlay, spanning_tree
from .tree import order_merges
from .valleys import Valleys, find_borders

PIECE_ROWS = 5  # a larger piece can reach across the gap between the arms of a spiral
USUAL_PIECES = 1024  # the merging takes time and memory as the square of this
MAX_PIECES = 2048
FEW_ROWS = 16  # with fewer, three groups leave too few rows in any window for a count to show a gap
SURE_RANK = 4  # a row's group is sure if this many of its nearest rows share it
MAX_LOST = 0.005  # a group is round if its centre alone would lose, or steal, no more than this share of sure rows


def usual_pieces(points: int) -> int:
    """The number of fine pieces, unless the user gives one."""
    return min(max(points // PIECE_ROWS, min(points // 2, 32), min(points, 8)), USUAL_PIECES)


def find_groups(sample: Sample, n_pieces: int, least: int, resolution: float, seed: int, threads: int) -> Findings:
    """Findings in which each region is a group, with `least` pieces or more if the rows allow."""
    if len(sample.rows) == 1:
        center, zero, table = sample.rows.astype(np.float64), np.zeros(1, np.int32), np.zeros((1, 1))
        partition = Partition(center, zero, center, zero, np.zeros((0, 2), np.int32))
        return Findings(partition, 1, np.zeros(0), table, table > 0, table, table[0])
    neighbours = find_neighbours(sample.points, RANKS[-1], threads)
    pieces = lloyd(sample.plain, min(max(n_pieces, min(2 * least, MAX_PIECES)), len(sample.rows)), 6, seed, threads)[1]
    groups, evidence, valleys = _group_points(
        sample.points, neighbours, pieces[sample.source], resolution, seed, threads
    )
    anchors, anchor_groups = _place_anchors(sample, neighbours, pieces, groups, threads)
    partition, kept, pieces = _settle(sample.rows, anchors, anchor_groups, pieces, threads)
    evidence, valleys = evidence[np.ix_(kept, kept)], valleys[np.ix_(kept, kept)]
    regions, point_pieces = partition.piece_regions, pieces[sample.source]
    _add_valleys(evidence, valleys, sample.points, neighbours, regions[point_pieces], partition, resolution, threads)

    inner, against, met = order_merges(Sides(sample.points, neighbours, point_pieces, resolution), regions)
    cd = centre_distances(partition.piece_centers)
    outer = _join_regions(evidence, regions, cd)
    pairs = np.ix_(regions, regions)
    met = np.where(regions[:, None] == regions, met, evidence[pairs])
    return Findings(
        partition._replace(merges=np.concatenate([inner, outer]).astype(np.int32)),
        len(kept),
        np.concatenate([against, met[outer[:, 0], outer[:, 1]]]),
        met,
        valleys[pairs],
        least_distances(sample.rows, pieces, partition.piece_centers, threads or None),
        spacings(sample.rows, pieces, cd, "auto"),
    )


def _group_points(
    points: Doubles, neighbours: Neighbours, pieces: Labels, resolution: float, seed: int, threads: int
) -> tuple[Labels, Doubles, np.ndarray]:
    """Each point's group, the evidence between each two groups, and where that is of a valley."""
    sides = Sides(points, neighbours, pieces, resolution)
    names, parts = compact(merge_until_gaps(sides))
    gaps = np.full((len(names), len(names)), MAX_EVIDENCE)
    for a, b in _touching_parts(sides, names, parts):
        gaps[a, b] = gaps[b, a] = sides.evidence(names[a], names[b])
    groups, tables, first = np.empty(len(points), np.int32), [], 0
    for part in members(parts[pieces], len(names)):
        labels, table = Valleys(points, neighbours, part, resolution, threads).split(seed)
        groups[part] = first + labels
        tables.append(table)
        first += len(table)
    if first == 1 and len(points) < FEW_ROWS:
        return _group_few_points(points, resolution, seed)
    part_of = np.repeat(np.arange(len(names)), [len(table) for table in tables])
    evidence, valleys = np.maximum(gaps, 1 + 1e-9)[np.ix_(part_of, part_of)], part_of[:, None] == part_of
    evidence[valleys] = np.concatenate([table.ravel() for table in tables])
    return groups, evidence, valleys


def _group_few_points(points: Doubles, resolution: float, seed: int) -> tuple[Labels, Doubles, np.ndarray]:
    """The same by the paper's rule, which measures gaps and does not count rows. A lone row is no group."""
    found = paper.find_groups(points, None, math.isqrt(len(points)), "tree", paper.MAX_GAP / resolution, seed, 1)
    pieces = found.partition.pieces(points, 1)
    piece_groups = found.partition.cut(found.k, np.bincount(pieces).astype(np.float64))
    if np.bincount(piece_groups[pieces]).min() == 1:
        piece_groups[:] = 0
    evidence = np.minimum(least_between(found.evidence, piece_groups), MAX_EVIDENCE)
    return piece_groups[pieces], evidence, np.zeros(evidence.shape, bool)


def _touching_parts(sides: Sides, names: np.ndarray, parts: Labels) -> list[tuple[int, int]]:
    a, piece = np.nonzero(sides.widths[names, :, 0] < np.inf)
    return [pair for pair in set(zip(a.tolist(), parts[piece].tolist(), strict=True)) if pair[0] < pair[1]]


def _place_anchors(
    sample: Sample, neighbours: Neighbours, pieces: Labels, groups: Labels, threads: int
) -> tuple[Doubles, Labels]:
    """Anchors and their groups: a group's centre where that alone draws its borders, and else its pieces' centres."""
    count, pieces = int(groups.max()) + 1, pieces[sample.source]
    sure = (groups[neighbours.found[:, :SURE_RANK]] == groups[:, None]).all(axis=1)
    allowed, shaped = MAX_LOST * np.bincount(groups, sure), np.zeros(count, bool)
    while True:
        cells, _, anchor_groups = overlay(np.where(shaped[groups], pieces, 0), groups)
        drawn = anchor_groups[_native.assign(sample.points, means(sample.points, cells), threads)]
        lost = sure & (drawn != groups)
        losers = np.bincount(groups[lost], minlength=count) > allowed
        if not (losers & ~shaped).any():  # it is the thieves' turn only if the losers have their pieces already
            losers = np.bincount(drawn[lost & losers[groups]], minlength=count) > 0
        if not (losers & ~shaped).any():
            return means(sample.rows[sample.source], cells), anchor_groups
        shaped |= losers


def _settle(
    rows: Floats, anchors: Doubles, anchor_groups: Labels, pieces: Labels, threads: int
) -> tuple[Partition, np.ndarray, Labels]:
    """A partition in which every anchor and piece has rows; the groups that are its regions; and the rows' pieces."""
    used, nearest_anchors = compact(nearest(rows, anchors, threads or None))
    kept, anchor_regions = compact(anchor_groups[used])
    regions = anchor_regions[nearest_anchors]
    cells, cell_pieces, cell_regions = overlay(pieces, regions)
    sizes, largest = np.bincount(cells), np.zeros(len(kept), np.int64)
    np.maximum.at(largest, cell_regions, sizes)
    whole = (2 * sizes >= np.bincount(pieces)[cell_pieces]) | (sizes == largest[cell_regions])  # no slivers
    centers, piece_regions = means(rows, cells)[whole], cell_regions[whole]
    partition = Partition(anchors[used], anchor_regions, centers, piece_regions, np.zeros((0, 2), np.int32))
    used, pieces = compact(partition.pieces(rows, threads or None))
    return partition._replace(piece_centers=centers[used], piece_regions=piece_regions[used]), kept, pieces


def _add_valleys(
    evidence: Doubles,
    valleys: np.ndarray,
    points: Doubles,
    neighbours: Neighbours,
    regions: Labels,
    partition: Partition,
    resolution: float,
    threads: int,
) -> None:
    """Round groups that a gap has parted may have a valley between them that is plainer still."""
    is_round = np.bincount(partition.anchor_regions) == 1
    if is_round.sum() < 2:
        return
    borders = find_borders(points, means(points, regions), regions, threads)
    found = Valleys(points, neighbours, np.arange(len(points)), resolution, threads).evidence(borders)
    plainer = is_round[borders.a] & is_round[borders.b] & (found > evidence[borders.a, borders.b])
    a, b = borders.a[plainer], borders.b[plainer]
    evidence[a, b] = evidence[b, a] = found[plainer]
    valleys[a, b] = valleys[b, a] = True


def _join_regions(evidence: Doubles, regions: Labels, cd: Doubles) -> np.ndarray:
    """The nearest pieces of each two regions that would merge next, least evidence first, and then nearest first."""
    pieces = members(regions, len(evidence))
    apart = least_between(cd, regions)
    pairs = np.zeros((len(evidence) - 1, 2), np.int64)
    for pair, (a, b) in zip(pairs, spanning_tree(evidence + apart / max(apart.max(), math.ulp(0)) / 1000), strict=True):
        one, other = divmod(int(cd[np.ix_(pieces[a], pieces[b])].argmin()), len(pieces[b]))
        pair[:] = pieces[a][one], pieces[b][other]
    return pairs
