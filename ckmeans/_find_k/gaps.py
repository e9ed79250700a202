"""Growing sets of fine pieces, and the evidence that a gap lies between two of them."""

import math

import numpy as np

from .._support.arrays import members
from .._support.types import Doubles, Labels
from .arrays import MAX_EVIDENCE, compact, main_spreads
from .constants import CHANCES, CONTRAST, ELONGATION, GAP, RANKS, SHAPE_DIMENSION
from .neighbours import Neighbours
from .passes import borders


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
        self.points = points
        self.members = members(pieces, count)
        self.threshold = GAP * neighbours.dispersion / resolution**2
        self.widths, self.edges, self.contacts = borders.contacts(
            pieces, count, neighbours.found, neighbours.reach, neighbours.radii, np.array(RANKS)
        )
        self.pieces = [[piece] for piece in range(count)]
        self.sizes: list[int] = np.bincount(pieces).tolist()
        by_point = np.hstack([neighbours.radii**-2, np.log(neighbours.radii)])
        self.sums = np.column_stack([np.bincount(pieces, column) for column in by_point.T])

    def merge(self, a: int, b: int) -> None:
        """Side a takes in side b. Its line of the tables then holds its contacts with every piece."""
        np.copyto(self.contacts[a], self.contacts[b], where=self.widths[b, :, 0] < self.widths[a, :, 0])
        np.minimum(self.widths[a], self.widths[b], out=self.widths[a])
        self.edges[a] += self.edges[b]
        self.sums[a] += self.sums[b]
        self.sizes[a] += self.sizes[b]
        self.pieces[a] += self.pieces[b]

    def evidence(self, a: int, b: int) -> float:
        """Above 1 if the two sides' best contact is too sparse, against their own spacing, to be chance."""
        smaller = min(self.sizes[a], self.sizes[b])
        if smaller <= RANKS[0]:
            return 0.0
        if len(self.pieces[b]) > len(self.pieces[a]):
            a, b = b, a
        touches = self.widths[a].take(self.pieces[b], axis=0)
        widths = touches.min(axis=0).tolist()
        if widths[0] == math.inf:
            return MAX_EVIDENCE
        edges = self.edges[a].take(self.pieces[b], axis=0).sum(axis=0).tolist()
        avers_a, dimension_a = self._spacing(a)
        avers_b, dimension_b = self._spacing(b)
        dimension = (dimension_a + dimension_b) / 2
        tilt = min(smaller / RANKS[-1], 1) / 2  # the denser side counts less beside a small one: tails have clumps
        strongest = 0.0
        for scale, rank in enumerate(RANKS):
            if rank >= smaller:
                break
            fall_a = dimension_a * math.log(widths[scale] / avers_a[scale])  # in log density, down to the contact
            fall_b = dimension_b * math.log(widths[scale] / avers_b[scale])
            if min(fall_a, fall_b) <= 0:
                continue
            fall = min(fall_a, fall_b) + tilt * min(abs(fall_a - fall_b), math.log(CONTRAST))
            ratio = shortfall(rank * math.exp(min(fall, math.log(smaller))), rank)
            if rank < RANKS[2]:
                ratio += min(_wall(edges, scale, smaller, dimension), ratio)
            places = (self.sizes[a] + self.sizes[b]) / (RANKS[2] * rank)
            strongest = max(strongest, ratio / (1 + CHANCES * math.log(max(places, 1))))
        evidence = math.sqrt(strongest / self.threshold) * min(dimension, SHAPE_DIMENSION)
        if 1 < evidence < MAX_EVIDENCE * ELONGATION and dimension < SHAPE_DIMENSION:
            contact = self.points[self.contacts[a, self.pieces[b][touches[:, 0].argmin()]]]
            evidence /= min(max(self._elongation(a, b, contact), 1), ELONGATION)
        return min(evidence, MAX_EVIDENCE)

    def _spacing(self, side: int) -> tuple[list[float], float]:
        """The side's aver at each of RANKS, which leans to its dense points, and the dimension that it fills."""
        size = self.sizes[side]
        sums = self.sums[side].tolist()
        logs = sums[len(RANKS) :]
        top = min(max(size.bit_length() - 4, 1), 3)  # the scale whose rank is at most half the side
        dimension = top * math.log(2) * size / max(logs[top] - logs[0], 1e-9)
        return [math.sqrt(size / total) for total in sums[: len(RANKS)]], min(max(dimension, 1), RANKS[2])

    def _elongation(self, a: int, b: int, contact: Doubles) -> float:
        """How much longer the sides are along the line between them than across it, near their contact."""
        if len(contact) == 1:
            return math.inf
        sides = []
        for side in (a, b):
            offsets = self.points[np.concatenate([self.members[piece] for piece in self.pieces[side]])] - contact
            sides.append(offsets[np.argsort(np.einsum("ij,ij->i", offsets, offsets))])
        longest = 0.0
        for count in RANKS[-2:]:
            nearest = [side[:count] for side in sides]
            line = nearest[0].mean(axis=0) - nearest[1].mean(axis=0)
            line /= max(math.sqrt(line @ line), 1e-300)
            product = 1.0
            for side in nearest:
                offsets = side - side.mean(axis=0)
                along = offsets @ line
                across = main_spreads(offsets - along[:, None] * line)[0]
                product *= math.sqrt(along @ along / len(along)) / max(across, 1e-100)
            longest = max(longest, math.sqrt(product))
        return longest


def _wall(edges: list[float], scale: int, smaller: int, dimension: float) -> float:
    """The evidence that a border which many long edges cross has too few short ones."""
    wide = min(scale + 3, max(scale, smaller.bit_length() - 3))  # 8 times the rank, or as many as the side has points
    expected = edges[wide] * (RANKS[scale] / RANKS[wide]) ** (1 + 1 / dimension)
    per_point = RANKS[scale] / 2  # the edges of one point at the border come and go together
    return shortfall(expected / per_point, edges[scale] / per_point)


def merge_until_gaps(sides: Sides) -> tuple[Labels, Doubles]:
    """Merge pieces in order of their closest contact, except across gaps.

    Return each piece's part, and the evidence between each two parts.
    """
    widths = sides.widths[:, :, 0]
    pairs = np.argwhere(np.triu(widths < np.inf))
    pairs = pairs[np.argsort(widths[pairs[:, 0], pairs[:, 1]], kind="stable")]
    side = np.arange(len(widths), dtype=np.int32)
    tried: dict[tuple[int, int], tuple[int, float]] = {}  # the two sides' points at the time, and the evidence

    def try_pairs(some: np.ndarray) -> bool:
        """Whether any merged. A pair that was refused is tried again once either side has grown."""
        merged = False
        distinct = np.sort(np.unique(side[some[:, 0]] * len(side) + side[some[:, 1]], return_index=True)[1])
        for one, other in some[distinct].tolist():
            a, b = sorted((side.item(one), side.item(other)))
            size = sides.sizes[a] + sides.sizes[b]
            if a == b or size == tried.get((a, b), (0, 0))[0]:
                continue
            tried[a, b] = size, sides.evidence(a, b)
            if tried[a, b][1] <= 1:
                if sides.sizes[a] < sides.sizes[b]:
                    a, b = b, a
                side[sides.pieces[b]] = a
                sides.merge(a, b)
                merged = True
        return merged

    for start in range(0, len(pairs), len(side)):
        try_pairs(pairs[start : start + len(side)])
    while try_pairs(pairs):  # until every gap holds for the sides as they have ended
        pass
    names, parts = compact(side)
    evidence = np.full((len(names), len(names)), MAX_EVIDENCE)
    for (a, b), (_, found) in tried.items():
        if side[a] == a and side[b] == b:
            evidence[parts[a], parts[b]] = evidence[parts[b], parts[a]] = found
    return parts, evidence
