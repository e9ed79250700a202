"""The order in which pieces, and then groups, merge: what a cut into another number of groups goes by."""

import heapq
from collections.abc import Iterator

import numpy as np

from .._support.arrays import members
from .._support.types import Doubles, Floats, Indices, Labels
from .arrays import between_labels
from .gaps import Sides

RANK_WEIGHTS = 1, 1, 0.1, 0.01, 0.001  # of the edges at each of RANKS
NO_EDGE = 1e-6  # so that sets with no edge between them merge too, by SSE


def order_merges(sides: Sides, regions: Labels, cd: Doubles, apart: Doubles) -> tuple[Indices, Floats]:
    """Pairs of pieces, which merge each region and then the regions, whose evidence is `apart`.

    Also, for each two pieces, the evidence against the merge that brought them together.
    """
    edges = (sides.edges @ np.array(RANK_WEIGHTS, np.float32)).astype(np.float64)
    sizes, squares = np.array(sides.sizes, np.float64), (cd / max(cd.max(), 5e-324)) ** 2
    met, by_region = np.zeros(edges.shape, np.float32), members(regions, len(apart))
    inner = []
    for pieces in by_region:
        pairs = np.ix_(pieces, pieces)
        merges = [
            (pull, pieces.item(a), pieces.item(b)) for pull, a, b in _merge(edges[pairs], squares[pairs], sizes[pieces])
        ]
        for _, a, b in merges:
            if evidence := sides.evidence(a, b):
                met[np.array(sides.pieces[a])[:, None], sides.pieces[b]] = evidence
            sides.merge(a, b)
        inner += merges
    met = np.where(regions[:, None] == regions, np.maximum(met, met.T), apart[np.ix_(regions, regions)])

    totals = np.bincount(regions, sizes).astype(np.float64)
    mean_squares = between_labels(np.add, squares * sizes * sizes[:, None], regions) / totals / totals[:, None]
    between = mean_squares - (mean_squares.diagonal() + mean_squares.diagonal()[:, None]) / 2  # the regions' centres
    outer, joined = [], np.arange(len(apart))
    nearness = apart + between_labels(np.minimum, squares, regions) / 1000
    for a, b in _best_splits_last(list(_merge(between_labels(np.add, edges, regions), between, totals))):
        a, b = _least(nearness, np.flatnonzero(joined == joined[a]), np.flatnonzero(joined == joined[b]))
        outer.append(_least(cd, by_region[a], by_region[b]))
        joined[joined == joined[b]] = joined[a]
    return np.array(_best_splits_last(inner) + outer, np.int64).reshape(-1, 2), met


def _least(table: Doubles, first: Indices, second: Indices) -> tuple[int, int]:
    one, other = divmod(int(table[np.ix_(first, second)].argmin()), len(second))
    return first.item(one), second.item(other)


def _merge(edges: Doubles, squares: Doubles, sizes: Doubles) -> Iterator[tuple[float, int, int]]:
    """The pull between a and b, as a takes in b. Follows each set to the one that pulls most, until two agree.

    The pull is the share of their pairs of rows that are neighbours, over the root of the rise in SSE. By the first
    alone a plain cloud would shed slivers, and by the second alone a curve would be cut across.
    """

    def pulls(a: int | slice) -> Doubles:
        product = sizes[a, None] * sizes
        rise = np.maximum(squares[a], 1e-100) * product / (sizes[a, None] + sizes)
        return (edges[a] + NO_EDGE) / (product * np.sqrt(rise))

    table, alive, path = pulls(slice(None)), np.ones(len(sizes)), [0]
    np.fill_diagonal(table, 0)
    for _ in range(len(sizes) - 1):
        while (a := int((table[path[-1]] * alive).argmax())) not in path:
            path.append(a)
        b, path = path[-1], path[: path.index(a)] or [a]
        yield table.item(a, b), a, b
        share = sizes.item(b) / (sizes.item(a) + sizes.item(b))
        squares[:, a] = squares[a] = (1 - share) * (squares[a] - share * squares.item(a, b)) + share * squares[b]
        edges[:, a] = edges[a] = edges[a] + edges[b]
        sizes[a], alive[b] = sizes[a] + sizes[b], 0
        table[:, a] = table[a] = pulls(a)
        table[a, a] = 0


def _best_splits_last(merges: list[tuple[float, int, int]]) -> list[tuple[int, int]]:
    """Reorder merges so that, from the end, each is the one of least pull that can be undone."""
    last: dict[int, int] = {}  # the merge that made each set
    earlier = []
    for at, (_, a, b) in enumerate(merges):
        earlier.append([last.pop(side) for side in (a, b) if side in last])
        last[a] = at
    waiting, undone = sorted((merges[at][0], at) for at in last.values()), []
    while waiting:
        at = heapq.heappop(waiting)[1]
        undone.append(merges[at][1:])
        for before in earlier[at]:
            heapq.heappush(waiting, (merges[before][0], before))
    return undone[::-1]
