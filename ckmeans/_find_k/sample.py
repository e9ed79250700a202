"""The bounded set of rows that stands for all of them: drawn, freed of units, and with its ties spread out."""

from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset, Part
from .._fit import bindings
from .._support.arrays import unit_of
from .._support.types import Doubles, Floats, Indices
from .arrays import lloyd
from .neighbours import find_neighbours

MAX_ROWS = 16384  # more would cost time, and would make every ripple in the density count as a valley
MAX_CELLS = 1 << 22  # wide tables get fewer rows, down to a quarter
LIGHT = 0.25  # a row with less than this share of the usual weight is kept only by chance
HEAVY = 4  # a row that is repeated this many times more than is usual counts as several
FEW_FLAGS = 3  # so many yes-or-no columns part the rows; more are a lattice, like rounded columns
FAR = 1e15  # in typical offsets: a value beyond it is as far as can matter
SCREEN_CENTERS = 256  # that the search for missed groups measures from
STRAYS = 2048  # the rows farthest from those
LEAST_MISSED = 16  # a missed group has more rows than this; chance makes closed sets of half the size in long tails


class Sample(NamedTuple):
    """Distinct rows, and the points that stand for them in the search for gaps."""

    rows: Floats  # as given
    plain: Doubles  # the same without units or constant columns
    points: Doubles  # one or more near each of `plain`
    source: Indices  # the row that each point stands for


def draw_sample(dataset: Dataset, seed: int, threads: int) -> Sample:
    """The same sample however the rows are split into parts."""
    rng = np.random.default_rng(seed)
    limit = int(np.clip(MAX_CELLS // dataset.shape[1], MAX_ROWS // 4, MAX_ROWS))
    chosen, counts, complete = _choose(dataset.shape[0], dataset.all_weights(), limit, rng)
    rows = np.concatenate(dataset.reduce(_take, list.__add__, chosen))
    if not complete:
        missed = _missed_groups(dataset, rows, seed, threads)
        rows, counts = np.concatenate([rows, missed]), np.concatenate([counts, np.ones(len(missed))])
    return _as_sample(rows, counts, limit, rng, threads)


def _as_sample(rows: Floats, counts: Doubles, limit: int, rng: np.random.Generator, threads: int) -> Sample:
    plain = _without_units(rows)
    first, counts = _distinct(plain, counts)
    points, source = _spread_ties(plain[first], counts, limit, rng, threads)
    return Sample(rows[first], plain[first], points, source)


def _choose(n: int, weights: Doubles | None, limit: int, rng: np.random.Generator) -> tuple[Indices, Doubles, bool]:
    """Rising row numbers, how many rows each counts as, and whether all could be taken."""
    if weights is None or weights.min() == weights.max() <= 1:
        chosen = np.arange(n) if n <= limit else np.sort(rng.choice(n, limit, replace=False))
        return chosen, np.ones(len(chosen)), n <= limit
    chosen = np.flatnonzero(weights)
    if len(chosen) > limit:
        chosen, draws = np.unique(rng.choice(n, limit, p=weights / weights.sum()), return_counts=True)
        return chosen, draws.astype(np.float64), False
    counts = weights[chosen]
    if (counts == counts.round()).all():  # whole weights are repeats
        return chosen, counts, True
    counts = counts / np.median(counts)
    kept = rng.random(len(counts)) * LIGHT < counts
    return chosen[kept], np.maximum(counts[kept].round(), 1), True


def _take(part: Part, chosen: Indices) -> list[Floats]:
    part.check_finite()  # this is the first pass over the rows
    first, last = np.searchsorted(chosen, [part.first, part.first + len(part.rows)])
    return [part.rows[chosen[first:last] - part.first]]


def _without_units(rows: Floats) -> Doubles:
    varying = rows.min(axis=0) < rows.max(axis=0)
    if not varying.any():
        return np.zeros((len(rows), 1))
    plain = np.ascontiguousarray(rows[:, varying], np.float64) * unit_of(rows[:, varying])
    plain -= np.median(plain[:: 1 + len(plain) // 1024], axis=0)
    offsets = abs(plain).max(axis=1)
    typical = np.median(offsets[offsets > 0])
    return np.clip(plain, -FAR * typical, FAR * typical) / typical  # type: ignore[no-any-return]


def _distinct(plain: Doubles, counts: Doubles) -> tuple[Indices, Doubles]:
    """One of each distinct row, in an order that the rows' own order does not affect, and their summed counts."""
    key = (plain * np.random.default_rng(0).uniform(1, 2, plain.shape[1])).sum(axis=1)
    order = np.argsort(key, kind="stable")
    starts = np.flatnonzero(np.r_[True, (plain[order[1:]] != plain[order[:-1]]).any(axis=1)])
    return order[starts], np.add.reduceat(counts[order], starts)


def _rounding(column: Doubles, least_levels: int, total: float) -> tuple[Doubles, Doubles] | None:
    """If the column was rounded, how far below and above each cell its true value may lie."""
    levels = np.unique(column)
    if not least_levels <= len(levels) <= total / 4:
        return None
    steps = np.diff(levels)
    usual = np.median(steps)
    if len(levels) > len(column) / 2 and np.mean(abs(steps - usual) < 0.01 * usual) < 0.6:
        return None  # neither shared between rows nor on a grid: whole rows are repeated
    below, above = np.minimum(np.r_[steps[0], steps], 4 * usual), np.minimum(np.r_[steps, steps[-1]], 4 * usual)
    level = np.searchsorted(levels, column)
    return np.minimum(below, 2 * above)[level] / 2, np.minimum(above, 2 * below)[level] / 2  # a real gap stays open


def _spread_ties(
    plain: Doubles, counts: Doubles, limit: int, rng: np.random.Generator, threads: int
) -> tuple[Doubles, Indices]:
    """Rounding and repeats leave gaps that mean nothing. Give each copy of a row a place of its own nearby."""
    two_valued = ((plain == plain.min(axis=0)) | (plain == plain.max(axis=0))).all(axis=0)
    least_levels = 2 if two_valued.sum() > FEW_FLAGS else 3
    roundings = (_rounding(column, least_levels, counts.sum()) for column in plain.T)
    rounded = {j: spans for j, spans in enumerate(roundings) if spans is not None}
    if len(rounded) < plain.shape[1] and len(plain) > 8:  # a table that is stacked on itself is the same table
        counts = np.ceil(counts / (HEAVY * np.median(counts)))
    if counts.sum() > max(limit, len(plain)):
        counts = np.maximum(np.floor(counts * limit / counts.sum() + rng.random(len(counts))), 1)
    source = np.repeat(np.arange(len(plain)), counts.astype(np.int64))
    points = plain[source]
    for j, (below, above) in rounded.items():
        points[:, j] += rng.uniform(-below[source], above[source])
    if len(rounded) < plain.shape[1] and 1 < len(plain) < len(points):
        room = find_neighbours(plain, 1, threads).radius(1) * (counts > 1) / np.sqrt(plain.shape[1])
        points += rng.normal(size=points.shape) * room[source, None] / 16
    return points, source


class _Strays(NamedTuple):
    distances: Doubles
    rows: Floats

    def farthest(self) -> "_Strays":
        least = np.partition(self.distances, -STRAYS)[-STRAYS] if len(self.distances) > STRAYS else 0
        some = np.flatnonzero(self.distances >= least)
        some = np.sort(some[np.argsort(-self.distances[some], kind="stable")[:STRAYS]])
        return _Strays(self.distances[some], self.rows[some])

    def join(self, other: "_Strays") -> "_Strays":
        return _Strays._make(map(np.concatenate, zip(self, other, strict=True))).farthest()


def _distances(rows: Floats, centers: Doubles, unit: float, threads: int) -> Doubles:
    """From each row to its nearest centre."""
    with np.errstate(over="ignore"):
        offsets = centers.take(bindings.assign(rows, centers, threads), axis=0)
        offsets -= rows
        offsets *= unit
        return np.sqrt(np.einsum("ij,ij->i", offsets, offsets), dtype=np.float64)  # type: ignore[no-any-return]


def _strays(part: Part, centers: Doubles, unit: float) -> _Strays:
    distances = _distances(part.rows, centers, unit, part.threads())
    return _Strays(distances if part.weights is None else np.where(part.weights, distances, 0), part.rows).farthest()


def _missed_groups(dataset: Dataset, rows: Floats, seed: int, threads: int) -> Floats:
    """The rows of groups so small that a sample misses them: far from it, and with all their neighbours far too."""
    centers, labels = lloyd(rows, min(SCREEN_CENTERS, len(rows)), 3, seed, threads)
    sizes = np.bincount(labels)
    centers = centers[sizes >= min(LEAST_MISSED, sizes.max())]  # a few sampled rows must not hide their group
    strays = dataset.reduce(_strays, _Strays.join, centers, unit_of(rows))
    far = _as_sample(strays.rows, np.ones(len(strays.rows)), STRAYS, np.random.default_rng(seed), threads)
    if len(far.points) <= LEAST_MISSED:
        return rows[:0]
    found = find_neighbours(far.points, LEAST_MISSED, threads).found
    # Strays near the cut-off may have neighbours that were left behind; if rounded, those are a whole step away.
    margin = strays.distances.min() * (1.1 if len(far.rows) == len(strays.rows) else 2.5)
    apart = _distances(far.rows, centers, unit_of(rows), threads)[far.source] > margin
    while (joined := apart & ~apart[found].all(axis=1)).any():
        apart &= ~joined
    return far.rows.take(far.source.compress(apart), axis=0)
