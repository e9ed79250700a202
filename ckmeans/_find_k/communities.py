"""The graph of neighbours, and the levels that its communities pass as they merge at a falling resolution."""

from collections.abc import Iterator

import numpy as np

from .._support.types import Doubles, Indices, Labels
from .arrays import compact
from .constants import RANKS, STEP, SWEEPS
from .neighbours import Neighbours
from .passes import graph as graph_passes


class Graph:
    """Each point is tied to its `rank` nearest, to the r-th by 1 / (r + 1). Every edge is listed from both ends."""

    def __init__(self, neighbours: Neighbours, rank: int) -> None:
        found = neighbours.found[:, :rank]
        own = np.repeat(np.arange(len(found), dtype=np.int32), found.shape[1])
        origins = np.concatenate([own, found.ravel()])
        order = np.argsort(origins, kind="stable")
        self.origins = origins[order]
        self.ends = np.concatenate([found.ravel(), own])[order]
        self.starts = np.r_[0, np.cumsum(np.bincount(origins))]
        self.ties = 1 / (order % found.shape[1] + 2)
        self.lengths = neighbours.reach[:, :rank].astype(np.float32).ravel()[order % len(own)]
        self.degrees = np.bincount(self.origins, self.ties).astype(np.float64)

    def uncut_share(self, labels: Labels) -> float:
        """The share of all ties that lie within a label."""
        cut = self.ties[graph_passes.crossing_edges(self.starts, self.ends, labels)].sum()
        return float(1 - 2 * cut / self.degrees.sum())


def community_levels(graph: Graph, random: np.random.Generator) -> Iterator[Labels]:
    """Partitions of high modularity, from a few points each to the graph's connected parts.

    A level comes again for as long as a lower resolution changes nothing.
    """
    count = len(graph.degrees)
    order = random.permutation(count)
    price = count / (RANKS[2] * STEP) / graph.degrees.sum()  # the resolution, over the total of all degrees
    labels = _settled(graph, np.arange(count, dtype=np.int32), order, price)
    while len(edges := graph_passes.crossing_edges(graph.starts, graph.ends, labels)):
        volumes = np.bincount(labels, graph.degrees).astype(np.float64)
        merged = _merge(labels[graph.origins[edges]], labels[graph.ends[edges]], graph.ties[edges], volumes, price)
        if merged.max() + 1 < len(volumes):
            labels = _settled(graph, merged[labels], order, price)
        yield labels
        price /= STEP
    yield labels


def _settled(graph: Graph, labels: Labels, order: Indices, price: float) -> Labels:
    for _ in range(SWEEPS // 2):
        if not graph_passes.move_points(graph.starts, graph.ends, graph.ties, graph.degrees, order, price, labels):
            break
    return compact(labels)[1]


def _merge(a: Labels, b: Labels, ties: Doubles, volumes: Doubles, price: float) -> Labels:
    """Each community's new number, once no merge raises modularity. a and b are the ends of the edges between them.

    No merge makes a third community's best offer better, so all pairs that are each other's best can merge at once.
    """
    count = len(volumes)
    owners = np.arange(count)
    while len(a):
        pairs, place = np.unique(np.minimum(a, b) * np.int64(count) + np.maximum(a, b), return_inverse=True)
        a, b = np.divmod(pairs, count)
        ties = np.bincount(place, ties).astype(np.float64)
        gains = ties / (volumes[a] * volumes[b])
        rising = np.argsort(gains, kind="stable")
        rising = rising[gains[rising] > price]
        if not len(rising):
            break
        turns = np.arange(len(rising))
        best = np.full(count, -1)
        np.maximum.at(best, np.r_[a[rising], b[rising]], np.r_[turns, turns])
        mutual = rising[(best[a[rising]] == turns) & (best[b[rising]] == turns)]
        into = np.arange(count)
        into[b[mutual]] = a[mutual]
        volumes[a[mutual]] += volumes[b[mutual]]
        owners = into[owners]
        apart = into[a] != into[b]
        a, b, ties = into[a[apart]], into[b[apart]], ties[apart]
    return compact(owners)[1]
