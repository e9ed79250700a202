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
    histogram: bool  # the rows fill a grid, so that their counts are the density


def as_sample(rows: Floats, counts: Doubles, random: np.random.Generator, threads: int) -> Sample:
    """The same sample in whatever order the rows come."""
    plain = _without_units(rows)
    kept, counts = _distinct(plain, counts)
    plain = plain[kept]
    if plain.shape[1] > 8 * COMPONENTS:
        plain -= plain.mean(axis=0)
        plain = plain @ main_axes(plain, random)
    if len(plain) == 1:
        return Sample(rows[kept], counts, plain, plain, np.zeros(1, np.int64), None, False)

    neighbours = find_neighbours(plain, RANKS[-1], threads)
    counts = np.bincount(_originals(neighbours), counts, len(plain)).astype(np.float64)
    counts[_strays(plain, neighbours)] = 0
    clean = counts > 0
    if not clean.all():
        kept, counts, plain = kept[clean], counts[clean], plain[clean]

    cells = _cells(plain, counts)
    histogram = len(cells) == plain.shape[1] and _fills_grid(plain, cells, threads)
    repeats = _whole_counts(counts, random) if histogram else np.ones(len(plain), np.int64)
    present = repeats > 0
    if not present.all():
        kept, counts, plain, repeats = kept[present], counts[present], plain[present], repeats[present]
        cells = {column: cell[present] for column, cell in cells.items()}
    source = np.repeat(np.arange(len(plain)), repeats)
    points = plain[source]
    for column, cell in cells.items():
        points[:, column] += random.uniform(*cell[source].T)
    _unclip(points, random)
    if not (clean.all() and np.array_equal(points, plain)):
        neighbours = find_neighbours(points, RANKS[-1], threads)
    return Sample(rows[kept], counts, plain, points, source, neighbours, histogram)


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


def _originals(neighbours: Neighbours) -> Indices:
    """For each row, the first of its near-copies: itself, if it has none."""
    own = np.arange(len(neighbours.found))
    reach = neighbours.reach
    ranks = np.arange(1, reach.shape[1])
    needed = np.where(ranks < RANKS[1], COPY_JUMP, COPY_JUMP**2)  # many rows may be a tight group of their own
    jumps = reach[:, 1:] > needed * reach[:, :-1]
    radii = np.max(reach[:, :-1], axis=1, where=jumps, initial=0)
    usual = 2 * np.median(radii)  # where most rows have copies, it also finds those of rows that lie close together
    radii[~jumps[:, 1:].any(axis=1)] = 0  # a lone pair may lie so close by chance
    copies = reach <= np.maximum(radii, usual)[:, None]
    first = np.min(neighbours.found, axis=1, where=copies, initial=len(own)).clip(max=own)
    while (first != first[first]).any():
        first = first[first]
    return first if np.count_nonzero(first == own) >= RANKS[-1] else own  # fewer are as likely to be tight groups


def _strays(plain: Doubles, neighbours: Neighbours) -> np.ndarray:
    offsets = np.sqrt(np.einsum("ij,ij->i", plain, plain))
    radius = np.quantile(offsets, 0.95, method="lower")
    return (neighbours.radius(RANKS[0]) > STRAY * radius) & (offsets > radius) & (len(plain) > RANKS[2])  # type: ignore[no-any-return]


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


def _fills_grid(plain: Doubles, cells: dict[int, Doubles], threads: int) -> bool:
    """Whether most rows have two others in the cells next to theirs."""
    if len(plain) <= RANKS[1] and plain.shape[1] > 1:
        return False
    in_steps = plain / [np.median(np.diff(cell)) for cell in cells.values()]
    return bool(np.median(find_neighbours(in_steps, 2, threads).radius(2)) < 2**0.5)


def _unit_count(counts: Doubles) -> float:
    """What counts as one row, such that a table stacked on itself is the same table."""
    whole = (counts == counts.round()).all() and counts.max() < 2**53
    return float(np.gcd.reduce(counts.astype(np.int64)) if whole else np.median(counts))


def _whole_counts(counts: Doubles, random: np.random.Generator) -> Indices:
    counts = counts / _unit_count(counts)
    counts *= min(max(SAMPLE_ROWS, len(counts)) / counts.sum(), 1)
    return (counts + random.random(len(counts))).astype(np.int64)


def _unclip(points: Doubles, random: np.random.Generator) -> None:
    """Points that are piled on a column's least or greatest value get back a tail, as dense as what lies beside it."""
    for outwards, ends in ((-1, points.min(axis=0)), (1, points.max(axis=0))):
        piled = points == ends
        sizes = piled.sum(axis=0)
        for column in np.flatnonzero((sizes > RANKS[0]) & (3 * sizes < len(points))):
            size = sizes[column]
            inwards = np.sort(-outwards * points[:, column])
            points[piled[:, column], column] += outwards * random.exponential(inwards[2 * size] - inwards[size], size)
