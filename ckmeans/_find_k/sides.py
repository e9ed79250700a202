"""Growing sets of fine pieces, and the evidence that a gap lies between two of them."""

import math

import numpy as np

from .._support.arrays import members
from .._support.types import Doubles, Labels
from . import passes
from .arrays import MAX_EVIDENCE, compact, main_spreads
from .neighbours import RANKS, Neighbours

# The constants were set together on the batteries of benchmarks/groups.py; docs/method.md has the held-out scores.
GAP = 5.0  # the log likelihood ratio that makes a gap on a strand; in D dimensions, GAP / D² does
MAX_DIMENSION = 4  # beyond it, a chance gap gets no rarer
LEAST_SIDE = 5  # fewer rows have no spacing to speak of
MAX_EXPECTED = 4  # a contact is expected to hold at most this many times the smaller side's rows
RETRY = 1.1  # a refused pair is tried again when it has grown by this factor
TILT = 0.5  # how much the denser side's spacing counts beside the sparser side's,
MAX_TILT = math.log(4)  # up to this contrast in log density
TILT_ROWS = 64  # and less below this many rows, since the slope of any group has small sparse clumps
CHANCES = 0.4  # the threshold grows by this share for each e-fold more places where chance could have left a gap
PLACE = 16  # the balls that make one such place
WALL_RANKS = 2  # the first of RANKS, at which a long border is tested for missing edges, which may double the ratio
CHAIN_ROWS = 32, 100  # the rows on each side that show whether a curve runs on across the gap,
MAX_CHAIN = 2  # which divides the evidence by up to this


def shortfall(expected: float, seen: float) -> float:
    """The log likelihood ratio for two Poisson counts having different means, if the second is the lower."""
    if expected <= seen:
        return 0.0
    mean = (expected + seen) / 2
    return expected * math.log(expected / mean) + (seen * math.log(seen / mean) if seen else 0)


class Sides:
    """Each side starts as one piece, and keeps that piece's number as it takes in others."""

    def __init__(self, points: Doubles, neighbours: Neighbours, pieces: Labels, resolution: float) -> None:
        count = int(pieces.max()) + 1
        self.points, self.rows = points, members(pieces, count)
        self.threshold = GAP * neighbours.dispersion / resolution**2
        self.widths, self.edges, self.best = passes.contacts(
            pieces, count, neighbours.found, neighbours.reach, neighbours.radii, np.array(RANKS)
        )
        self.pieces = [[piece] for piece in range(count)]
        self.sizes: list[int] = np.bincount(pieces).tolist()
        by_row = np.hstack([neighbours.radii**-2, np.log(neighbours.radii)])
        self.sums = np.column_stack([np.bincount(pieces, column) for column in by_row.T])

    def merge(self, a: int, b: int) -> None:
        """Side a takes in side b. Its line of the tables then holds its contacts with every piece."""
        np.copyto(self.best[a], self.best[b], where=self.widths[b, :, 0] < self.widths[a, :, 0])
        np.minimum(self.widths[a], self.widths[b], out=self.widths[a])
        self.edges[a] += self.edges[b]
        self.sums[a] += self.sums[b]
        self.sizes[a] += self.sizes[b]
        self.pieces[a] += self.pieces[b]

    def evidence(self, a: int, b: int) -> float:
        """Above 1 if the two sides' best contact is too sparse, against their own spacing, to be chance."""
        smaller = min(self.sizes[a], self.sizes[b])
        if smaller < LEAST_SIDE:
            return 0.0
        if len(self.pieces[b]) > len(self.pieces[a]):
            a, b = b, a
        contacts = self.widths[a].take(self.pieces[b], axis=0)
        widths, edges = contacts.min(axis=0).tolist(), self.edges[a].take(self.pieces[b], axis=0).sum(axis=0).tolist()
        if widths[0] == math.inf:
            return MAX_EVIDENCE
        (avers_a, dimension_a), (avers_b, dimension_b) = self._spacing(a), self._spacing(b)
        dimension, strongest = (dimension_a + dimension_b) / 2, 0.0
        tilt = TILT * min(smaller / TILT_ROWS, 1)
        for scale, rank in enumerate(RANKS):
            if rank >= smaller:
                break
            fall_a = dimension_a * math.log(widths[scale] / avers_a[scale])  # in log density, down to the contact
            fall_b = dimension_b * math.log(widths[scale] / avers_b[scale])
            low, high = min(fall_a, fall_b), max(fall_a, fall_b)
            if low <= 0:
                continue
            expected = rank * math.exp(min(low + tilt * min(high - low, MAX_TILT), 20))
            ratio = shortfall(min(expected, MAX_EXPECTED * smaller), rank)
            if scale < WALL_RANKS:
                ratio += min(_wall(edges, scale, smaller, dimension), ratio)
            places = (self.sizes[a] + self.sizes[b]) / (PLACE * rank)
            strongest = max(strongest, ratio / (1 + CHANCES * math.log(max(places, 1))))
        evidence = math.sqrt(strongest / self.threshold) * min(dimension, MAX_DIMENSION)
        if 1 < evidence < MAX_EVIDENCE * MAX_CHAIN:
            contact = self.points[self.best[a, self.pieces[b][contacts[:, 0].argmin()]]]
            evidence /= min(max(self._chain(a, b, contact), 1), MAX_CHAIN)
        return min(evidence, MAX_EVIDENCE)

    def _spacing(self, side: int) -> tuple[list[float], float]:
        """The side's aver at each of RANKS, which leans to its dense rows, and the dimension that it fills."""
        size, sums = self.sizes[side], self.sums[side].tolist()
        logs, top = sums[len(RANKS) :], min(max(size.bit_length() - 4, 1), 3)  # up to half the side's rows
        dimension = top * math.log(2) * size / max(logs[top] - logs[0], 1e-9)
        return [math.sqrt(size / total) for total in sums[: len(RANKS)]], min(max(dimension, 1), 20)

    def _chain(self, a: int, b: int, contact: Doubles) -> float:
        """How much longer the sides are along the line between them than across it, near their contact."""
        if len(contact) == 1:
            return math.inf
        sides = []
        for side in (a, b):
            offsets = self.points[np.concatenate([self.rows[piece] for piece in self.pieces[side]])] - contact
            sides.append(offsets[np.argsort(np.einsum("ij,ij->i", offsets, offsets))[: max(CHAIN_ROWS)]])
        longest = 0.0
        for count in CHAIN_ROWS:
            middles = [side[:count].mean(axis=0) for side in sides]
            line, product = middles[0] - middles[1], 1.0
            line /= max(math.sqrt(line @ line), 1e-300)
            for side, middle in zip(sides, middles, strict=True):
                along = (side[:count] - middle) @ line
                across = main_spreads(side[:count] - middle - along[:, None] * line)[0]
                product *= math.sqrt(along @ along / len(along)) / max(across, 1e-100)
            longest = max(longest, math.sqrt(product))
        return longest


def _wall(edges: list[float], scale: int, smaller: int, dimension: float) -> float:
    """The evidence that a border which many long edges cross has too few short ones."""
    wide = min(scale + 3, max(scale, smaller.bit_length() - 3))  # 8 times the rank, or as many as the side has rows
    expected = edges[wide] * (RANKS[scale] / RANKS[wide]) ** (1 + 1 / dimension)
    per_row = RANKS[scale] / 2  # the edges of one row at the border come and go together
    return shortfall(expected / per_row, edges[scale] / per_row)


def merge_until_gaps(sides: Sides) -> tuple[Labels, Doubles]:
    """Merge pieces in order of their closest contact, except across gaps.

    Return each piece's part, and the evidence between each two parts.
    """
    widths = sides.widths[:, :, 0]
    first, second = np.nonzero(np.triu(widths < np.inf))
    order = np.argsort(widths[first, second], kind="stable")
    first, second, side = first[order], second[order], np.arange(len(widths), dtype=np.int32)
    refused: dict[tuple[int, int], tuple[int, float]] = {}  # the sides' rows at the time, and the evidence

    def try_pairs(ones: np.ndarray, others: np.ndarray, growth: float) -> bool:
        """Whether any merged. A pair that was refused is tried again once its rows exceed `growth` times as many."""
        merged = False
        distinct = np.sort(np.unique(side[ones] * len(side) + side[others], return_index=True)[1])
        for one, other in zip(ones[distinct].tolist(), others[distinct].tolist(), strict=True):
            a, b = sorted((side.item(one), side.item(other)))
            rows = sides.sizes[a] + sides.sizes[b]
            if a == b or rows <= growth * refused.get((a, b), (0, 0))[0]:
                continue
            refused[a, b] = rows, sides.evidence(a, b)
            if refused[a, b][1] <= 1:
                a, b, merged = (a, b, True) if sides.sizes[a] >= sides.sizes[b] else (b, a, True)
                side[sides.pieces[b]] = a
                sides.merge(a, b)
        return merged

    for start in range(0, len(first), len(side)):
        try_pairs(first[start : start + len(side)], second[start : start + len(side)], RETRY)
    while try_pairs(first, second, 1):  # until every gap holds for the sides as they have ended
        pass
    names, parts = compact(side)
    evidence = np.full((len(names), len(names)), MAX_EVIDENCE)
    for (a, b), (_, found) in refused.items():
        if side[a] == a and side[b] == b:
            evidence[parts[a], parts[b]] = evidence[parts[b], parts[a]] = found
    return parts, evidence
