"""The valleys between round clusters, and the levels that k-means passes as clusters with none between them merge."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._metrics.pairs import centre_distances
from .._support.privacy import LEAST_ROWS
from .._support.types import Doubles, Indices, Labels
from .arrays import MAX_EVIDENCE, lloyd
from .constants import CONTRAST, DEPTH, FACING, LUCK, NEAR, POOLING, RANKS, STEP, VALLEY, WINDOW
from .passes import borders as border_passes


class Borders(NamedTuple):
    """The pairs of neighbouring clusters."""

    a: Indices
    b: Indices
    depths: Doubles  # of the valley between them, in standard deviations: negative for a ridge
    sizes: Indices  # of the smaller of the two
    costs: Doubles  # the rise in SSE if they merge

    def pooled_depth(self) -> float:
        """Several shallow valleys count as one deep one, but only up to a point: each holds a little luck."""
        count = len(self.depths)
        return float((self.depths * self.sizes).sum() / max(self.sizes.sum(), 1) * min(count, RANKS[2]) ** POOLING)


def valley_evidence(depths: Any, resolution: float) -> Any:
    """On the scale of a gap's: 1 at the threshold, and 3 at five times its depth."""
    return np.clip((depths + VALLEY) / (2 * VALLEY) * resolution, 1 / MAX_EVIDENCE, MAX_EVIDENCE)


class Level(NamedTuple):
    centers: Doubles
    labels: Labels
    borders: Borders


def find_borders(points: Doubles, centers: Doubles, labels: Labels, threads: int) -> Borders:
    """For two or more clusters."""
    k = len(centers)
    sizes = np.bincount(labels)
    between = centre_distances(centers, threads) ** 2
    near = _near_clusters(between, sizes)
    counts = border_passes.profiles(points, labels, sizes, centers, between, near, WINDOW)
    slots = np.full((k, k), -1, np.int8)
    slots[np.arange(k)[:, None], near] = np.arange(near.shape[1])
    a, b = np.nonzero(np.triu((slots >= 0) & (slots.T >= 0)))
    from_a = counts[a, slots[a, b]]
    from_b = counts[b, slots[b, a]]

    costs = between[a, b] * sizes[a] * sizes[b] / (sizes[a] + sizes[b])
    cheapest = np.full(k, np.inf)
    np.minimum.at(cheapest, np.r_[a, b], np.r_[costs, costs])
    facing = np.minimum(from_a[:, 3] / sizes[a], from_b[:, 3] / sizes[b])
    kept = (facing >= FACING) | (costs == cheapest[a]) | (costs == cheapest[b])

    first, middle, second = (from_a[:, :3] + from_b[:, 2::-1]).T
    flanks = np.sqrt(np.minimum(first * second, CONTRAST * np.minimum(first, second) ** 2))
    depths = 2 * (np.sqrt(DEPTH * flanks) - np.sqrt(middle))  # a count's root deviates by 1 / 2
    smaller = np.minimum(sizes[a], sizes[b])
    depths -= LUCK / np.sqrt(smaller)
    np.minimum(depths, 0, out=depths, where=smaller < LEAST_ROWS)  # a row or two that lie apart are no group
    return Borders(a[kept], b[kept], depths[kept], smaller[kept], costs[kept])


def _near_clusters(between: Doubles, sizes: Indices) -> Indices:
    others = between + np.diag(np.full(len(sizes), np.inf))
    count = min(NEAR, len(sizes) - 1)
    near = np.sort(np.argpartition(others, count, axis=1)[:, :count], axis=1)
    near = np.take_along_axis(near, np.argsort(np.take_along_axis(others, near, 1), axis=1, kind="stable"), 1)
    outlying = ~(near[near[:, 0]] == np.arange(len(sizes))[:, None]).any(axis=1)
    for cluster in np.flatnonzero(outlying)[np.argsort(-sizes[outlying], kind="stable")]:
        near[near[cluster, 0], -1] = cluster  # or its border would never be tested
    return near


def centroid_level(points: Doubles, start: int | Doubles, seed: int, threads: int) -> Level | None:
    """k-means from so many seeds, or from these centres. None if that leaves one cluster."""
    centers, labels = lloyd(points, start, seed, threads)
    return Level(centers, labels, find_borders(points, centers, labels, threads)) if len(centers) > 1 else None


def centroid_levels(points: Doubles, resolution: float, seed: int, threads: int) -> Iterator[Level]:
    """From too many clusters down to two. A level's depths may be lowered before the next is asked for."""
    count = min(int(STEP * math.sqrt(len(points))), len(points) // 2)
    level = centroid_level(points, count, seed, threads) if count > 1 else None
    while level and len(level.centers) == count <= len(points) // 8 and not _shallow(level, resolution).any():
        count *= 2  # there may be more groups than clusters
        level = centroid_level(points, count, seed, threads)
    while level:
        yield level
        level = centroid_level(points, _merged_centers(level, resolution), seed, threads)


def _shallow(level: Level, resolution: float) -> np.ndarray:
    return valley_evidence(level.borders.depths, resolution) <= 1  # type: ignore[no-any-return]


def _merged_centers(level: Level, resolution: float) -> Doubles:
    """Merge a few of the cheapest pairs that have no valley, or else of all pairs. No two have a cluster in common."""
    centers = level.centers.copy()
    sizes = np.bincount(level.labels)
    shallow = _shallow(level, resolution)
    pairs = np.flatnonzero(shallow if shallow.any() else ~shallow)
    pairs = pairs[np.argsort(level.borders.costs[pairs], kind="stable")]
    wanted = max(int(min(len(centers), len(pairs)) * (1 - STEP**-0.5)), 1)
    merged: set[int] = set()
    gone: list[int] = []
    for a, b in zip(level.borders.a[pairs].tolist(), level.borders.b[pairs].tolist(), strict=True):
        if len(gone) < wanted and merged.isdisjoint((a, b)):
            centers[a] += (centers[b] - centers[a]) * (sizes[b] / (sizes[a] + sizes[b]))
            merged.update((a, b))
            gone.append(b)
    return np.delete(centers, gone or [0], axis=0)
