"""Small array jobs that several steps share."""

import math

import numpy as np

from .._data.dataset import Part
from .._data.dense import DenseDataset
from .._fit import bindings
from .._support.types import Doubles, Floats, Indices, Labels
from .constants import SWEEPS

MAX_EVIDENCE = 10.0  # beyond this, counts of rows say no more about how real a gap is
BARELY = 1.001  # the least evidence that keeps two groups apart


def compact(labels: np.ndarray) -> tuple[Indices, Labels]:
    """The labels in use, and each row's place among them."""
    used = np.bincount(labels) > 0
    return np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - 1)[labels]


def overlay(first: Labels, second: Labels) -> tuple[Labels, Labels]:
    """Number the pairs of labels that occur. Return each row's number, and each number's second label."""
    count = np.int64(second.max() + 1)
    keys, cells = np.unique(first * count + second, return_inverse=True)
    return cells.astype(np.int32), (keys % count).astype(np.int32)


def means(rows: Floats, labels: Labels, weights: Doubles | None = None) -> Doubles:
    """The mean of each label's rows. Every label up to the largest is in use."""
    return DenseDataset(rows, weights).cluster_means(labels, int(labels.max()) + 1)


def lloyd(rows: Floats, start: int | Doubles, seed: int, threads: int, steps: int = SWEEPS) -> tuple[Doubles, Labels]:
    """Centres and labels after a few steps of k-means, from `start` centres or that many k-means++ seeds."""
    k, how = (start, "k-means++") if isinstance(start, int) else (len(start), start[None])
    centers, labels, _ = bindings.fit(rows, k, how, max_iter=steps, seed=seed, threads=threads)
    return centers, labels


def own_distances(part: Part, centers: Doubles, labels: Labels, unit: float) -> Doubles:
    """`unit` times the distance from each row to the centre of its label."""
    with np.errstate(over="ignore"):
        offsets = centers.take(labels, axis=0)
        offsets -= part.dense_rows()
        offsets *= unit
        return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))  # type: ignore[no-any-return]


def main_spreads(offsets: Doubles) -> tuple[float, float]:
    """The root mean squares of rows along their two main axes."""
    if min(offsets.shape) > 128:  # enough to tell long from round, and keeps the eigenproblem small
        offsets = offsets[:: math.ceil(len(offsets) / 128)]
    narrow = offsets if offsets.shape[1] <= len(offsets) else offsets.T
    second, first = [0.0, *np.linalg.eigvalsh(narrow.T @ narrow).tolist()][-2:]
    return math.sqrt(max(first, 0) / len(offsets)), math.sqrt(max(second, 0) / len(offsets))


def between_labels(how: np.ufunc, table: Floats, labels: Labels) -> Doubles:
    """Reduce a square table over items to one over their labels, all of which are in use."""
    order, starts = np.argsort(labels, kind="stable"), np.r_[0, np.cumsum(np.bincount(labels))[:-1]]
    return how.reduceat(how.reduceat(table.take(order, axis=1), starts, axis=1)[order], starts).astype(np.float64)


def spanning_tree(costs: Floats) -> Indices:
    """The edges of the cheapest tree over a symmetric table of finite costs, cheapest first."""
    count = len(costs)
    edges, outside = np.zeros((count - 1, 2), np.int64), np.ones(count, bool)
    least, source, joined = np.full(count, np.inf), np.zeros(count, np.int64), 0
    for edge in edges:
        outside[joined], least[joined] = False, np.inf
        nearer = outside & (costs[joined] < least)
        least[nearer], source[nearer] = costs[joined, nearer], joined
        joined = int(least.argmin())
        edge[:] = source[joined], joined
    return edges[np.argsort(costs[edges[:, 0], edges[:, 1]], kind="stable")]


def components(count: int, edges: np.ndarray) -> Labels:
    """Number the connected parts of a graph."""
    parent = list(range(count))

    def root(node: int) -> int:
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    for a, b in edges.tolist():
        parent[root(b)] = root(a)
    return compact(np.array([root(node) for node in range(count)]))[1]
