"""The graph of neighbours, and the levels that its communities pass as they merge at a falling resolution."""

from collections.abc import Iterator
from typing import NamedTuple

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


class _Links(NamedTuple):
    """Ties between communities a and b."""

    a: np.ndarray
    b: np.ndarray
    ties: Doubles

    def summed(self, count: int) -> "_Links":
        """One link for each two distinct communities of `count`."""
        pairs = np.minimum(self.a, self.b) * np.int64(count) + np.maximum(self.a, self.b)
        if count * count < 8 * len(pairs):  # a table is then quicker than a sort
            table = np.bincount(pairs, self.ties)
            pairs = np.flatnonzero(table)
            ties = table[pairs]
        else:
            pairs, places = np.unique(pairs, return_inverse=True)
            ties = np.bincount(places, self.ties)
        a, b = np.divmod(pairs, count)
        apart = a != b
        return _Links(a[apart], b[apart], ties[apart].astype(np.float64, copy=False))

    def gains(self, volumes: Doubles) -> Doubles:
        """The price below which each merge raises modularity."""
        return self.ties / (volumes[self.a] * volumes[self.b])  # type: ignore[no-any-return]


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
        links = _Links(labels[graph.origins[edges]], labels[graph.ends[edges]], graph.ties[edges]).summed(len(volumes))
        while links.gains(volumes).max() <= price:
            yield labels
            price /= STEP
        labels = _settled(graph, _merge(links, volumes, price)[labels], order, price)
        yield labels
        price /= STEP
    yield labels


def _settled(graph: Graph, labels: Labels, order: Indices, price: float) -> Labels:
    graph_passes.move_points(graph.starts, graph.ends, graph.ties, graph.degrees, order, price, SWEEPS, labels)
    return compact(labels)[1]


def _merge(links: _Links, volumes: Doubles, price: float) -> Labels:
    """Each community's new number, once no merge raises modularity.

    No merge makes a third community's best offer better, so all pairs that are each other's best can merge at once.
    """
    owners = np.arange(len(volumes))
    while True:
        gains = links.gains(volumes)
        paying = np.flatnonzero(gains > price)
        if not len(paying):
            return compact(owners)[1]
        paying = paying[np.argsort(gains[paying], kind="stable")]
        a, b = links.a[paying], links.b[paying]
        turns = np.arange(len(paying))
        best = np.full(len(volumes), -1)
        np.maximum.at(best, a, turns)
        np.maximum.at(best, b, turns)
        mutual = (best[a] == turns) & (best[b] == turns)
        into = np.arange(len(volumes))
        into[b[mutual]] = a[mutual]
        volumes[a[mutual]] += volumes[b[mutual]]
        owners = into[owners]
        links = _Links(into[links.a], into[links.b], links.ties).summed(len(volumes))
