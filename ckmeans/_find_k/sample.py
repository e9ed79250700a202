"""The bounded set of rows that stands for all of them."""

from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset, Part
from .._data.dense import DenseDataset
from .._support.arrays import unit_of
from .._support.types import Doubles, Floats, Indices
from .arrays import lloyd, own_distances
from .constants import PROBES, RANKS, SAMPLE_ROWS, STRAY
from .points import Sample, as_sample

FARTHEST_ROWS = SAMPLE_ROWS // 8  # among which groups that the sample missed are sought
LEAST_MISSED = RANKS[2]  # a missed group has more rows than this; chance makes closed sets of half as many in tails


def draw_sample(dataset: Dataset, size: int, seed: int, threads: int, copies: bool) -> tuple[Sample, bool]:
    """The sample, and whether it has all the rows. It is the same however they are split into parts."""
    random = np.random.default_rng(seed)
    chosen, counts, complete = _choose(dataset.shape[0], dataset.all_weights(), size, random)
    rows = np.concatenate(dataset.reduce(_take, list.__add__, chosen))
    if not complete:
        missed = _missed_groups(dataset, rows, seed, threads)
        rows = np.concatenate([rows, missed])
        counts = np.concatenate([counts, np.ones(len(missed))])
    return as_sample(rows, counts, random, threads, copies), complete


def _choose(n: int, weights: Doubles | None, size: int, random: np.random.Generator) -> tuple[Indices, Doubles, bool]:
    """Rising row numbers, how many rows each counts as, and whether all could be taken."""
    if weights is None or weights.min() == weights.max():
        if n > size:
            return np.sort(random.choice(n, size, replace=False)), np.ones(size), False
        weights = np.ones(n)
    chosen = np.flatnonzero(weights)
    if len(chosen) <= size:
        return chosen, weights[chosen], True
    chosen, draws = np.unique(random.choice(n, size, p=weights / weights.sum()), return_counts=True)
    return chosen, draws.astype(np.float64), False


def _take(part: Part, chosen: Indices) -> list[Floats]:
    part.check_finite()  # this is the first pass over the rows
    first, last = np.searchsorted(chosen, [part.span.start, part.span.stop])
    return [part.dense_rows(chosen[first:last] - part.first)]


class _FarRows(NamedTuple):
    distances: Doubles
    rows: Floats

    def join(self, other: "_FarRows") -> "_FarRows":
        distances = np.concatenate([self.distances, other.distances])
        some = _farthest(distances)
        return _FarRows(distances[some], np.concatenate([self.rows, other.rows])[some])


def _farthest(distances: Doubles) -> Indices:
    least = np.partition(distances, -FARTHEST_ROWS)[-FARTHEST_ROWS] if len(distances) > FARTHEST_ROWS else 0
    some = np.flatnonzero(distances >= least)
    return np.sort(some[np.argsort(-distances[some], kind="stable")[:FARTHEST_ROWS]])


def _far_rows(part: Part, centers: Doubles, unit: float) -> _FarRows:
    distances = own_distances(part, centers, part.assign(centers), unit)
    if part.weights is not None:
        distances[part.weights == 0] = 0
    some = _farthest(distances)
    return _FarRows(distances[some], part.dense_rows(some))


def _missed_groups(dataset: Dataset, rows: Floats, seed: int, threads: int) -> Floats:
    """The rows of groups so small that a sample misses them: far from it, and with all their neighbours far too."""
    centers, labels = lloyd(rows, min(PROBES // 2, len(rows)), seed, threads, steps=2)
    sizes = np.bincount(labels)
    centers = centers[sizes >= min(LEAST_MISSED, sizes.max())]  # a few sampled rows must not hide their group
    unit = unit_of(centers)
    far = dataset.reduce(_far_rows, _FarRows.join, centers, unit)
    sample = as_sample(far.rows, np.ones(len(far.rows)), np.random.default_rng(seed), threads, copies=False)
    if sample.neighbours is None or len(sample.points) <= LEAST_MISSED:
        return rows[:0]
    part = DenseDataset(sample.rows, n_threads=threads)
    distances = own_distances(part, centers, part.assign(centers), unit)
    apart = distances[sample.source] > STRAY * far.distances.min()  # nearer ones may have neighbours left behind
    while (joined := apart & ~apart[sample.neighbours.found[:, :LEAST_MISSED]].all(axis=1)).any():
        apart &= ~joined
    return sample.rows.take(sample.source.compress(apart), axis=0)
