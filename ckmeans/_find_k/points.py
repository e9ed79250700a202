"""From sampled rows to the points that count as evidence: without units, copies, strays or ties."""

from typing import NamedTuple

import numpy as np

from .._support.arrays import unit_of
from .._support.types import Doubles, Floats, Indices
from .constants import COMPONENTS, COPY_JUMP, FLAG, RANKS, SAMPLE_ROWS, STRAY
from .neighbours import Neighbours, find_neighbours
from .projection import main_axes

FAR = 1e15  # in typical offsets: a value beyond it is as far as float64 can tell


class Sample(NamedTuple):
    """Distinct rows, and the points that stand for them."""

    rows: Floats  # as given
    counts: Doubles  # the weight of each row and its copies
    plain: Doubles  # the rows without units or constant columns
    points: Doubles  # near `plain`: one for each row or, in a histogram, several
    source: Indices  # the row that each point stands for
    neighbours: Neighbours | None  # of the points, unless there is only one
    histogram: bool = False  # the rows fill a grid, so that their counts are the density
    doubtful_copies: bool = False  # most rows were taken for near-copies, but differ by more than rounding


def as_sample(rows: Floats, counts: Doubles, random: np.random.Generator, threads: int, copies: bool = True) -> Sample:
    """The same sample in whatever order the rows come. Without `copies`, only equal rows count as one."""
    plain = _without_units(rows)
    kept, counts = _distinct(plain, counts)
    plain = plain[kept]
    if plain.shape[1] > 8 * COMPONENTS:
        plain -= plain.mean(axis=0)
        plain = plain @ main_axes(plain, random)
    if len(plain) == 1:
        return Sample(rows[kept], counts, plain, plain, np.zeros(1, np.int64), None)

    neighbours = find_neighbours(plain, RANKS[-1], threads)
    originals, doubtful = _originals(neighbours) if copies else (np.arange(len(plain)), False)
    counts = np.bincount(originals, counts, len(plain)).astype(np.float64)
    if not counts.all():
        kept, plain, counts = kept[counts > 0], plain[counts > 0], counts[counts > 0]
        neighbours = find_neighbours(plain, RANKS[-1], threads)

    cells = _cells(plain, counts)
    repeats = _histogram(plain, counts, cells, random, threads) if len(cells) == plain.shape[1] else None
    histogram = repeats is not None
    if repeats is None:
        repeats = np.ones(len(plain), np.int64)
    repeats[_strays(plain, neighbours)] = 0
    lumps = _lumps(counts, neighbours)
    repeats[lumps] = np.minimum(counts[lumps] / np.median(counts), RANKS[-1])

    source = np.repeat(np.arange(len(plain)), repeats)
    points = plain[source]
    for column, cell in cells.items():
        points[:, column] += random.uniform(*cell[source].T)
    _unclip(points, random)
    lumped = source[lumps[source]]
    room = neighbours.radius(1, lumped) / COPY_JUMP / np.sqrt(plain.shape[1])
    points[lumps[source]] = random.normal(plain[lumped], room[:, None])
    if not np.array_equal(points, plain):
        neighbours = find_neighbours(points, RANKS[-1], threads)
    used, source = np.unique(source, return_inverse=True)
    return Sample(rows[kept[used]], counts[used], plain[used], points, source, neighbours, histogram, doubtful)


def _without_units(rows: Floats) -> Doubles:
    varying = rows.min(axis=0) < rows.max(axis=0)
    if not varying.any():
        return np.zeros((len(rows), 1))
    plain = np.array(rows if varying.all() else rows[:, varying], np.float64, order="C")
    plain *= unit_of(plain)
    plain -= np.median(plain[:: 1 + len(plain) // 256], axis=0)  # any origin among the rows will do
    offsets = np.maximum(plain.max(axis=1), -plain.min(axis=1))
    typical = np.median(offsets[offsets > 0])
    np.clip(plain, -FAR * typical, FAR * typical, out=plain)
    plain /= typical
    return plain


def _distinct(plain: Doubles, counts: Doubles) -> tuple[Indices, Doubles]:
    """One of each distinct row, in an order that the rows' own order does not affect, and their summed counts."""
    keys = np.einsum("ij,j->i", plain, np.random.default_rng(0).uniform(1, 2, plain.shape[1]))
    order = np.argsort(keys, kind="stable")
    fresh = np.r_[True, np.diff(keys[order]) > 0]
    alike = np.flatnonzero(~fresh)
    fresh[alike] = (plain[order[alike]] != plain[order[alike - 1]]).any(axis=1)
    starts = np.flatnonzero(fresh)
    return order[starts], np.add.reduceat(counts[order], starts)


def _originals(neighbours: Neighbours) -> tuple[Indices, bool]:
    """For each row, the first of its near-copies or else itself; and whether they may be tight groups instead."""
    own = np.arange(len(neighbours.found))
    reach = neighbours.reach
    jumps = reach[:, 1:] > COPY_JUMP * reach[:, :-1]
    rounding = reach[:, 1:] > COPY_JUMP**3 * reach[:, :-1]
    first = _first_before(neighbours, jumps)
    left = np.count_nonzero(first == own)
    if left < RANKS[-1]:  # too few to show groups of their own
        return _first_before(neighbours, rounding), False
    return first, bool(2 * left <= len(own) and rounding.any(axis=1).mean() < 0.5)


def _first_before(neighbours: Neighbours, jumps: np.ndarray) -> Indices:
    """Join each row to the neighbours before its last jump, and give the first row of each set."""
    own = np.arange(len(neighbours.found))
    radii = np.max(neighbours.reach[:, :-1], axis=1, where=jumps, initial=0)
    usual = 2 * np.median(radii)  # where most rows have copies, it also finds those of rows that lie close together
    radii[~jumps[:, 1:].any(axis=1)] = 0  # a lone pair may lie so close by chance
    copies = neighbours.reach <= np.maximum(radii, usual)[:, None]
    first = np.min(neighbours.found, axis=1, where=copies, initial=len(own)).clip(max=own)
    while (first != first[first]).any():
        first = first[first]
    return first if first.any() else own


def _strays(plain: Doubles, neighbours: Neighbours) -> np.ndarray:
    offsets = np.sqrt(np.einsum("ij,ij->i", plain, plain))
    radius = np.quantile(offsets, 0.9, method="lower")
    spacing = neighbours.radius(RANKS[0])
    alone = (spacing > STRAY * radius) & (spacing > offsets / COPY_JUMP)  # a thin group that lies far off is no stray
    return np.asarray(alone & (offsets > radius) & (len(plain) > RANKS[2]))


def _lumps(counts: Doubles, neighbours: Neighbours) -> np.ndarray:
    """Rows that come very often and lie apart from the others, such as the zeros of inactive customers."""
    nearest = neighbours.found[:, : RANKS[0]][:, -1]  # past other lumps
    apart = neighbours.radius(RANKS[0]) > STRAY * neighbours.radius(RANKS[2])[nearest]
    return apart & (counts >= RANKS[1] * np.median(counts))


def _cells(plain: Doubles, counts: Doubles) -> dict[int, Doubles]:
    """For each column that was rounded, how far below and above each value the true one may lie."""
    ordered = np.sort(plain, axis=0)
    level_counts = 1 + np.count_nonzero(np.diff(ordered, axis=0), axis=0)
    widest_flag = FLAG * plain[:, level_counts > 2].std(axis=0).max(initial=0) or np.inf
    total = counts.sum() / _unit_count(counts)
    cells = {}
    for column in np.flatnonzero((level_counts > 1) & (RANKS[0] * level_counts <= total)).tolist():
        levels = np.unique(ordered[:, column])
        steps = np.diff(levels)
        usual = np.median(steps)
        on_grid = np.median(abs(steps - usual)) < usual / 1000
        if 2 * len(levels) > len(plain) and not on_grid:
            continue  # its values are shared only because whole rows are repeated
        # A level reaches halfway to the next, but no farther than a step on its other side: a real gap stays open.
        beside = np.r_[steps[1], steps, steps[-2]] if len(steps) > 1 else np.full(3, widest_flag / 2)
        above = np.minimum(steps / 2, beside[:-2])
        below = np.minimum(steps / 2, beside[2:])
        sides = np.column_stack([-np.r_[above[0], below], np.r_[above, below[-1]]])
        cells[column] = sides[np.searchsorted(levels, plain[:, column])]
    return cells


def _histogram(
    plain: Doubles, counts: Doubles, cells: dict[int, Doubles], random: np.random.Generator, threads: int
) -> Indices | None:
    """How many points each row stands for, if most rows have two others in the cells next to theirs."""
    if len(plain) <= (RANKS[1] if plain.shape[1] > 1 else 2):
        return None
    beside = find_neighbours(plain / [np.median(np.diff(cell)) for cell in cells.values()], 2, threads)
    if np.median(beside.radius(2)) >= 1.4:  # short of the diagonal
        return None
    unit = _unit_count(counts)
    counts = np.minimum(counts, RANKS[0] * counts[beside.found].max(axis=1)) / unit  # a density has no spikes
    counts *= min(max(SAMPLE_ROWS, len(counts)) / counts.sum(), 1)
    return np.asarray(counts + random.random(len(counts)), np.int64)


def _unit_count(counts: Doubles) -> float:
    """What counts as one row, such that a table stacked on itself is the same table."""
    whole = (counts == counts.round()).all() and counts.max() < 2**53
    return float(np.gcd.reduce(counts.astype(np.int64)) if whole else np.median(counts))


def _unclip(points: Doubles, random: np.random.Generator) -> None:
    """Points that are piled on a column's least or greatest value get back a tail, as dense as what lies beside it."""
    for outwards, ends in ((-1, points.min(axis=0)), (1, points.max(axis=0))):
        piled = points == ends
        sizes = piled.sum(axis=0)
        for column in np.flatnonzero((sizes > RANKS[0]) & (3 * sizes < len(points))):
            size = sizes[column]
            inwards = np.sort(-outwards * points[:, column])
            points[piled[:, column], column] += outwards * random.exponential(inwards[2 * size] - inwards[size], size)
