"""Groups in few dimensions: part the pieces at gaps, and split each part at the level with the plainest valleys."""

import math

import numpy as np

from .._data.dense import DenseDataset
from .._support.arrays import members
from .._support.types import Doubles, Indices, Labels
from .arrays import BARELY, MAX_EVIDENCE, main_spreads, means
from .constants import ELONGATION, RANKS, RIDGE, ROUND, VALLEY
from .gaps import Sides, merge_until_gaps
from .neighbours import Neighbours
from .partition import Groups
from .valleys import Borders, Level, centroid_levels, find_borders, valley_evidence


def find_shapes(
    points: Doubles, neighbours: Neighbours, pieces: Labels, resolution: float, seed: int, threads: int
) -> Groups:
    parts, gaps = merge_until_gaps(Sides(points, neighbours, pieces, resolution))
    labels = np.empty(len(points), np.int32)
    tables = []
    margins: list[float] = []
    for part in members(parts[pieces], len(gaps)):
        level, depth = _plainest_level(points, neighbours, part, resolution, seed, threads)
        labels[part] = len(margins)
        evidence = valley_evidence(depth, resolution)
        if level and evidence > 1:
            labels[part] += level.labels
            tables.append(_border_table(level.borders, len(level.centers), resolution))
            margins += [MAX_EVIDENCE] * len(level.centers)
        else:
            tables.append(np.zeros((1, 1)))
            margins.append(min(evidence**-4, MAX_EVIDENCE))
    part_of = np.repeat(np.arange(len(gaps)), [len(table) for table in tables])
    between = gaps[np.ix_(part_of, part_of)]
    same_part = part_of[:, None] == part_of
    between[same_part] = np.concatenate([table.ravel() for table in tables])
    return Groups(labels, between, np.where(same_part, "valley", "gap"), np.array(margins))


def credit_valleys(groups: Groups, points: Doubles, is_round: np.ndarray, resolution: float, threads: int) -> None:
    """Round groups that a gap has parted may have a valley between them that is plainer still."""
    if is_round.sum() < 2:
        return
    borders = find_borders(points, means(points, groups.labels), groups.labels, threads)
    found = valley_evidence(borders.depths, resolution)
    plainer = is_round[borders.a] & is_round[borders.b] & (found > groups.evidence[borders.a, borders.b])
    a, b = borders.a[plainer], borders.b[plainer]
    groups.evidence[a, b] = groups.evidence[b, a] = found[plainer]
    groups.reasons[a, b] = groups.reasons[b, a] = "valley"


def _border_table(borders: Borders, k: int, resolution: float) -> Doubles:
    """A border that stands only with the help of the others is barely above 1."""
    table = np.full((k, k), MAX_EVIDENCE)
    own = np.maximum(valley_evidence(borders.depths, resolution), BARELY)
    table[borders.a, borders.b] = table[borders.b, borders.a] = own
    return table


def _plainest_level(
    points: Doubles, neighbours: Neighbours, part: Indices, resolution: float, seed: int, threads: int
) -> tuple[Level | None, float]:
    """The level of a part with the greatest pooled depth, among those that cut through no ridge and no shape."""
    best, deepest = None, -VALLEY
    for level in centroid_levels(points[part], resolution, seed, threads):
        depths = level.borders.depths
        parted = (valley_evidence(depths, resolution) > 1).all()
        if depths.min() > -RIDGE and (parted or level.borders.pooled_depth() > deepest):
            through = _cuts_through_shapes(points, neighbours, part, level, threads)
            depths[through] = -RIDGE
            if through.any():
                continue
            if level.borders.pooled_depth() > deepest:
                best, deepest = level, level.borders.pooled_depth()
            if parted:
                break
    return best, deepest


def _cuts_through_shapes(
    points: Doubles, neighbours: Neighbours, part: Indices, level: Level, threads: int
) -> np.ndarray:
    """The line between two halves of a ring or a U has a valley too, but they touch at their full density."""
    clusters = [points[part[some]] for some in members(level.labels, len(level.centers))]
    elongations = [_elongation(cluster - center) for cluster, center in zip(clusters, level.centers, strict=True)]
    ends, low, high = _crossings(neighbours, part, level.labels)
    through = np.zeros(len(level.borders.a), bool)
    for border, (a, b) in enumerate(zip(level.borders.a, level.borders.b, strict=True)):
        contacts = points[ends[(low == a) & (high == b)][: RANKS[3]]].mean(axis=1)
        both = np.concatenate([clusters[a], clusters[b]])
        ranks = np.maximum(min(len(clusters[a]), len(clusters[b])) // np.array(RANKS[:2]), 2)  # at their own scale
        if not len(contacts) or len(both) <= ranks[0]:
            continue
        places = DenseDataset(np.concatenate([level.centers[[a, b]], contacts]), n_threads=threads)
        radii = np.partition(places.distances(both), ranks)[:, ranks]
        sparseness = np.mean(radii[2:].min(axis=0) / np.maximum(radii[:2].min(axis=0), 1e-100))
        through[border] = sparseness < ROUND * math.sqrt(max(elongations[a], elongations[b]))
    return through


def _elongation(offsets: Doubles) -> float:
    """The longest axis over the next."""
    first, second = main_spreads(offsets)
    return first / max(second, first / ELONGATION) if first and len(offsets) > 2 and offsets.shape[1] > 1 else 1


def _crossings(neighbours: Neighbours, part: Indices, labels: Labels) -> tuple[Indices, Labels, Labels]:
    """The ends of the short edges between clusters, densest first, and each edge's lower and higher cluster."""
    everyone = np.full(len(neighbours.found), -1, np.int32)
    everyone[part] = labels
    found = neighbours.found[part, : RANKS[1]]
    point, rank = np.nonzero(everyone[found] != labels[:, None])
    ends = np.column_stack([part[point], found[point, rank]])
    ends = ends[np.argsort(neighbours.radius(RANKS[2], ends).max(axis=1), kind="stable")]
    low, high = np.sort(everyone[ends], axis=1).T
    return ends, low, high
