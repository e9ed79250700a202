"""Round groups that touch or overlap: merge coarse pieces until a valley lies on the line between all neighbours."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from .._fit import bindings
from .._support.arrays import members
from .._support.types import Doubles, Indices, Labels
from . import passes
from .arrays import MAX_EVIDENCE, lloyd, main_spreads
from .neighbours import Neighbours

# The constants were set together on the batteries of benchmarks/groups.py; docs/method.md has the held-out scores.
VALLEY = 4.0  # the log likelihood ratio that makes a valley on a strand; in D dimensions, VALLEY / D does
MAX_DIMENSION = 6  # beyond it, a chance valley gets no rarer
DEPTH = 0.9  # a valley is below this share of its flanks, however many rows there are
TILT = 1 / 3  # how much the higher flank counts: a tail that has fallen by F falls by at least √F as far again
MAX_TILT = 8  # up to this ratio of the flanks
FACING = 0.25  # pieces are neighbours if this share of the rows of each face their border
NEAR = 12  # a piece's neighbours are among this many nearest
MERGE_SHARE = 0.2  # of the pieces, at most, between two refits
FIRST_PIECES = 24  # a part starts from √n pieces, or 2√n up to this many
PARTS = 0.5  # the threshold grows by this for each e-fold more parts in which chance could leave a valley
ROUND = 0.8  # a contact must be this many times as sparse as the centres, times the root of the pieces' elongation,
MAX_ELONGATION = 4  # up to this
CONTACTS = 32  # the densest edges across a border, among which its best contact is sought
SMALL_PIECE = 12  # with fewer rows, k-means can make a valley of its own, so the pieces must also lie clear apart
LEAST_PART = 6
LINE = 24  # bins from one centre to the other
WIDTHS = (8, 8), (8, 16), (4, 20), (12, 6), (12, 12)  # in bins, of the flanks around the centres, and of the valley
SHIFTS = -3, 0, 3  # of the valley from the middle


def _windows() -> Doubles:
    """For the first flank, the valley and the second flank, which bins each choice of windows takes."""
    bins = np.arange(2 * LINE) + 0.5 - LINE / 2
    choices = [
        (abs(bins) < flank / 2, abs(bins - LINE / 2 - shift) < valley / 2, abs(bins - LINE) < flank / 2)
        for (flank, valley), shift in product(WIDTHS, SHIFTS)
        if flank / 2 + valley / 2 + abs(shift) <= LINE / 2
    ]
    return np.array(choices, np.float64).transpose(1, 2, 0)


WINDOWS = _windows()


def valley_ratios(histograms: Doubles) -> Doubles:
    """For each histogram, the greatest log likelihood ratio for a valley; negative where there is a ridge."""
    first, valley, second = histograms @ WINDOWS
    low = np.maximum(np.minimum(first, second) - 1, 1e-9)  # a piece has a row near its centre, whatever the data
    high = np.clip(np.maximum(first, second), 1e-9, MAX_TILT * low)
    expected = low ** (1 - TILT) * high**TILT * (DEPTH * WINDOWS[1].sum(axis=0) / WINDOWS[0].sum(axis=0))
    basis = 1 / ((1 - TILT) ** 2 / low + TILT**2 / high)  # the count that would be as certain as `expected` is
    scale = (expected + basis) / (valley + basis)
    ratios = valley * np.log(np.maximum(valley, 1e-9) / expected * scale) + basis * np.log(scale)
    return np.where(valley < expected, ratios, -ratios).max(axis=1)  # type: ignore[no-any-return]


class Borders(NamedTuple):
    """The pairs of neighbouring pieces."""

    a: Indices
    b: Indices
    ratios: Doubles  # for a valley
    costs: Doubles  # the rise in SSE if they merge


def find_borders(points: Doubles, centers: Doubles, labels: Labels, threads: int) -> Borders:
    """For two or more distinct centres."""
    k, sizes = len(centers), np.bincount(labels)
    between = bindings.distances(centers, centers, threads) ** 2
    near = np.ascontiguousarray(np.argsort(between, axis=1, kind="stable")[:, 1 : NEAR + 1])
    for piece in np.argsort(-sizes, kind="stable") if k > NEAR + 1 else ():
        if piece not in near[near[piece, 0]]:  # an outlying piece, which would otherwise never be tested
            near[near[piece, 0], -1] = piece
    squares = bindings.distances(points, centers, threads) ** 2
    halves = passes.profiles(squares, labels, sizes, between, near, 2 * LINE)
    slot = np.full((k, k), -1)
    slot[np.arange(k)[:, None], near] = np.arange(near.shape[1])
    a, b = np.nonzero(np.triu((slot >= 0) & (slot.T >= 0)))
    from_a, from_b = halves[a, slot[a, b]], halves[b, slot[b, a]]
    costs = np.full((k, k), np.inf)
    costs[a, b] = costs[b, a] = between[a, b] * sizes[a] * sizes[b] / (sizes[a] + sizes[b])
    cheapest = costs.argmin(axis=1)
    facing = np.minimum(from_a.sum(axis=1) / sizes[a], from_b.sum(axis=1) / sizes[b])
    kept = (facing >= FACING) | (cheapest[a] == b) | (cheapest[b] == a)
    a, b, ratios = a[kept], b[kept], valley_ratios(from_a[kept] + from_b[kept, ::-1])
    return Borders(a, b, ratios, costs[a, b])


class Valleys:
    """The search for valleys among some of the points."""

    def __init__(self, points: Doubles, neighbours: Neighbours, part: Indices, resolution: float, threads: int) -> None:
        self.all_points, self.neighbours, self.part, self.threads = points, neighbours, part, threads
        self.points = points[part]
        rank = 16 if len(part) > 30 else 4
        growth = np.log(neighbours.radius(rank, part) / neighbours.radius(rank // 4, part)).mean()
        dimension = np.clip(math.log(4) / max(growth, 1e-9), 1, MAX_DIMENSION)
        chances = PARTS * math.log(len(points) / len(part))
        least = min(VALLEY / dimension, math.log(len(part) + 1))  # n rows have only n spaces for chance to widen
        self.threshold = (least + chances) * neighbours.dispersion / resolution**2

    def evidence(self, borders: Borders) -> Doubles:
        """Above 1 where there is a valley."""
        return np.minimum(np.sqrt(np.maximum(borders.ratios, 0) / self.threshold), MAX_EVIDENCE)

    def split(self, seed: int) -> tuple[Labels, Doubles]:
        """The part's groups, and the evidence between each two."""
        count = len(self.points)
        first = min(max(math.isqrt(count), int(min(2 * math.sqrt(count), FIRST_PIECES))), count // 2)
        start: int | Doubles = first
        while count >= LEAST_PART:
            centers, labels = lloyd(self.points, start, 15, seed, self.threads)
            if len(centers) == 1:
                break
            borders = find_borders(self.points, centers, labels, self.threads)
            evidence = self.evidence(borders)
            failed = evidence <= 1
            if not failed.any():
                failed = self._cuts_through_shapes(centers, labels, borders)
            if not failed.any() and len(centers) == first < count // 4:
                start = first = 2 * first  # there may be more groups than pieces
                continue
            if not failed.any():
                table = np.full((len(centers), len(centers)), MAX_EVIDENCE)
                table[borders.a, borders.b] = table[borders.b, borders.a] = evidence
                return labels, table
            if len(centers) == 2:
                break
            start = _merge_cheapest(centers, np.bincount(labels), Borders._make(column[failed] for column in borders))
        return np.zeros(count, np.int32), np.zeros((1, 1))

    def _cuts_through_shapes(self, centers: Doubles, labels: Labels, borders: Borders) -> np.ndarray:
        """The line between two halves of a ring or a U has a valley too, but they touch at their full density."""
        rows = members(labels, len(centers))
        spreads = [main_spreads(self.points[some] - center) for some, center in zip(rows, centers, strict=True)]
        elongations = [
            first / max(second, first / MAX_ELONGATION) if first and len(some) > 2 and len(centers[0]) > 1 else 1
            for some, (first, second) in zip(rows, spreads, strict=True)
        ]
        sizes = np.bincount(labels)
        radii = np.sqrt(np.bincount(labels, ((self.points - centers[labels]) ** 2).sum(axis=1)) / sizes)
        overlap = np.linalg.norm(centers[borders.a] - centers[borders.b], axis=1) < radii[borders.a] + radii[borders.b]
        through: np.ndarray = overlap & (np.minimum(sizes[borders.a], sizes[borders.b]) < SMALL_PIECE)
        ends, low, high = self._crossings(labels)
        for border, (a, b) in enumerate(zip(borders.a, borders.b, strict=True)):
            contacts = self.all_points[ends[(low == a) & (high == b)][:CONTACTS]].mean(axis=1)
            if not len(contacts):
                continue
            probes, both = np.concatenate([centers[[a, b]], contacts]), self.points[np.r_[rows[a], rows[b]]]
            ranks = np.maximum(min(len(rows[a]), len(rows[b])) // np.array([8, 4]), 2)  # balls of a piece's own scale
            reach = np.partition(bindings.distances(probes, both, self.threads), ranks)[:, ranks]
            sparseness = np.mean(reach[2:].min(axis=0) / np.maximum(np.sqrt(reach[0] * reach[1]), 1e-100))
            through[border] |= sparseness < ROUND * math.sqrt(max(elongations[a], elongations[b]))
        return through

    def _crossings(self, labels: Labels) -> tuple[Indices, Labels, Labels]:
        """The ends of the short edges between pieces, densest first, and each edge's lower and higher piece."""
        everyone = np.full(len(self.all_points), -1, np.int32)
        everyone[self.part] = labels
        found = self.neighbours.found[self.part, :8]
        row, rank = np.nonzero(everyone[found] != labels[:, None])
        ends = np.column_stack([self.part[row], found[row, rank]])
        ends = ends[np.argsort(self.neighbours.radius(16, ends).max(axis=1), kind="stable")]
        low, high = np.sort(everyone[ends], axis=1).T
        return ends, low, high


def _merge_cheapest(centers: Doubles, sizes: Indices, failed: Borders) -> Doubles:
    """The centres after some of the pairs, no two with a piece in common, have merged."""
    left = max(1, int(min(MERGE_SHARE * len(centers), len(failed.a) / 3)))
    free, kept = np.ones(len(centers), bool), np.ones(len(centers), bool)
    order = np.argsort(failed.costs, kind="stable")
    for a, b in zip(failed.a[order].tolist(), failed.b[order].tolist(), strict=True):
        if left and free[a] and free[b]:
            centers[a] += (centers[b] - centers[a]) * (sizes[b] / (sizes[a] + sizes[b]))
            free[a] = free[b] = kept[b] = False
            left -= 1
    return centers[kept]
