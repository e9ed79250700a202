"""The order in which a group would come apart, for cuts into more groups than were found."""

import heapq

import numpy as np

from .._types import Doubles, Floats, Indices, Labels
from .sides import Sides
from .tables import members

BALANCE = 0.75  # two sets of pieces cling by their edges over (size · size) ** BALANCE: at 1 slivers come off first
RANK_WEIGHTS = 1, 1, 0.1, 0.01, 0.001  # of the edges at each of RANKS

Merge = tuple[float, int, int, float, int, int]  # cling, two pieces, evidence, and the two earlier merges or -1


def order_merges(sides: Sides, regions: Labels) -> tuple[Indices, Doubles, Floats]:
    """Merge the pieces of each region. Return the pairs, best splits last, and the evidence against each.

    The last result holds, for each two pieces of a region, the evidence at the merge that brought them together.
    """
    edges = sides.edges @ np.array(RANK_WEIGHTS, np.float32)
    met = np.zeros(edges.shape, np.float32)
    merges: list[Merge] = []
    waiting = []
    for pieces in members(regions, int(regions.max()) + 1):
        if len(pieces) > 1:
            _merge_region(sides, pieces.tolist(), edges[np.ix_(pieces, pieces)].astype(np.float64), merges, met)
            waiting.append((merges[-1][0], len(merges) - 1))
    heapq.heapify(waiting)
    undone: list[Merge] = []
    while waiting:
        undone.append(merges[heapq.heappop(waiting)[1]])
        for earlier in undone[-1][4:]:
            if earlier >= 0:
                heapq.heappush(waiting, (merges[earlier][0], earlier))
    undone.reverse()
    pairs = np.array([merge[1:3] for merge in undone], np.int64).reshape(-1, 2)
    return pairs, np.array([merge[3] for merge in undone]), np.maximum(met, met.T)


def _merge_region(sides: Sides, pieces: list[int], edges: Doubles, merges: list[Merge], met: Floats) -> None:
    """Follow each set to the one that it clings to most, until two choose each other."""
    scales = np.array([sides.sizes[piece] for piece in pieces]) ** -BALANCE
    edges += 1e-6  # so that sets with no edge between them merge too, last
    np.fill_diagonal(edges, 0)
    last, path = [-1] * len(pieces), [0]
    for _ in pieces[1:]:
        while (best := int((edges[path[-1]] * scales).argmax())) not in path:
            path.append(best)
        b = path.pop()
        a, path = best, path[: path.index(best)] or [best]
        one, other = pieces[a], pieces[b]
        evidence = sides.evidence(one, other)
        merges.append((edges.item(a, b) * scales.item(a) * scales.item(b), one, other, evidence, last[a], last[b]))
        if evidence:
            met[np.array(sides.pieces[one])[:, None], sides.pieces[other]] = evidence
        sides.merge(one, other)
        edges[a] += edges[b]
        edges[a, a] = 0
        edges[:, a] = edges[a]
        scales[a], scales[b], last[a] = sides.sizes[one] ** -BALANCE, 0, len(merges) - 1
