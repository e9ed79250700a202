"""Which columns have anything to do with the others. One that has not, such as a coin flip, must make no groups."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from .._support.types import Doubles, Indices
from .blocks import sample_rows
from .columns import BLANK, Category, Measure
from .levels import MOST_LEVELS

SAMPLE_ROWS = 5000  # enough to prove the weakest tie that counts
BINS = 4  # that a measurement is cut into: more would thin the counts of a small table
CHANCE = 0.001  # that an unrelated column passes, however many others it is tried with
LEAST_STRENGTH = 0.1  # Cramér's V or a correlation: what Cohen calls a small effect
SAME = 0.999  # of each of two columns' entropy lies in the other, if they only spell the same thing differently
MOST_BINS = 3000  # in all. The table of their pairs takes 70 MB; columns beyond it are taken to be related


def find_unrelated(columns: Sequence[Measure | Category], tried: Sequence[bool]) -> dict[int, str]:
    """Among the columns that are `tried`, those that should take no part, and why.

    Of those that say the same, a measure stays, or else the one with fewest blanks. Their order has no say.
    """
    order = sorted(range(len(columns)), key=lambda i: _precedence(columns[i]))
    reasons = _unrelated([columns[i] for i in order], [tried[i] for i in order])
    return {order[at]: why for at, why in reasons.items()}


def _precedence(column: Measure | Category) -> tuple[bool, int, str]:
    if isinstance(column, Measure):
        return False, 0, column.name
    return True, int(np.count_nonzero(column.codes == BLANK)), column.name


def _unrelated(columns: Sequence[Measure | Category], tried: Sequence[bool]) -> dict[int, str]:
    n = len(columns[0].values if isinstance(columns[0], Measure) else columns[0].codes)
    rows = sample_rows((n, 1), SAMPLE_ROWS)
    bins = [_bins(column, rows) for column in columns]
    count = int(np.searchsorted(np.cumsum([codes.max() + 1 for codes in bins]), MOST_BINS, "right"))
    evidence, strength, shared = _contingencies(bins[:count])
    ordered = [i for i in range(count) if isinstance(columns[i], Measure)]
    if ordered:  # a trend shows in fewer rows than a table of counts needs
        pairs = np.ix_(ordered, ordered)
        trend = _trends([bins[i] for i in ordered])
        strength[pairs] = np.maximum(strength[pairs], trend)
        evidence[pairs] = np.maximum(evidence[pairs], trend * np.sqrt(len(rows) - 1))
    related = (evidence > NormalDist().inv_cdf(1 - CHANCE / count)) & (strength > LEAST_STRENGTH)
    np.fill_diagonal(related, False)

    reasons = {}
    for i in np.flatnonzero(tried[:count]).tolist():
        twins = [j for j in range(i) if tried[j] and related[i, j] and min(shared[i, j], shared[j, i]) > SAME]
        if twins and isinstance(columns[i], Category):
            reasons[i] = f"the same as {columns[twins[0]].name}"
            related[:, i] = False
    alone = [i for i in range(count) if tried[i] and not related[i].any()]
    return dict.fromkeys(alone, "unrelated to the other columns") | reasons


def _bins(column: Measure | Category, rows: Indices) -> Indices:
    """Each row's level, or its quarter of the values. A value that most rows have gets a bin to itself."""
    if isinstance(column, Category):
        codes = np.minimum(column.codes[rows], MOST_LEVELS).astype(np.int64)
    else:
        values = column.values[rows]
        known = values[~np.isnan(values)]
        edges = np.quantile(known, np.arange(1, BINS) / BINS, method="lower") if len(known) else known
        if len(distinct := np.unique(known)) <= 2 * BINS:
            edges = distinct
        codes = np.searchsorted(edges, values)
        if len(edges) > 1 and edges[-1] == edges[-2] == distinct[-1]:
            codes[values == edges[-1]] = len(edges)
        codes[np.isnan(values)] = BLANK
    codes[0] = max(codes[0], 0) if codes.max() == BLANK else codes[0]  # every column needs a bin
    return codes


def _contingencies(bins: list[Indices]) -> tuple[Doubles, Doubles, Doubles]:
    """For each pair of columns: the evidence of a tie as a normal deviate, Cramér's V, and Theil's U."""
    widths = [int(codes.max()) + 1 for codes in bins]
    starts = np.cumsum([0, *widths[:-1]])
    owner = np.repeat(np.arange(len(bins)), widths)

    def by_pair(cells: Doubles) -> Doubles:
        return np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1)

    marks = np.hstack([codes[:, None] == np.arange(width) for codes, width in zip(bins, widths, strict=True)])
    indicators = marks.astype(np.float32)
    observed = (indicators.T @ indicators).astype(np.float64)
    margins = np.add.reduceat(observed, starts, axis=1)  # each bin's rows that are filled in each column
    n = np.maximum(np.add.reduceat(margins, starts, axis=0), 1)
    expected = np.maximum(margins[:, owner] * margins[:, owner].T / n[np.ix_(owner, owner)], 1e-300)
    information = by_pair(observed * np.log(np.where(observed > 0, observed / expected, 1)))
    # Pearson's statistic overstates a tie between rare levels, and the G statistic one between many small ones.
    statistic = np.minimum(by_pair((observed - expected) ** 2 / expected), 2 * information).clip(min=0)
    free = np.maximum(np.add.reduceat(margins > 0, starts, axis=0, dtype=np.int64) - 1, 1)
    df = free * free.T
    evidence = (np.cbrt(statistic / df) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))  # Wilson and Hilferty
    strength = np.sqrt((statistic - df).clip(min=0) / n / np.minimum(free, free.T))
    entropy = -np.add.reduceat(margins * np.log(np.maximum(margins, 1) / n[owner]), starts, axis=0)
    return evidence, strength, information / np.maximum(entropy, 1e-300)


def _trends(bins: list[Indices]) -> Doubles:
    """The size of the correlation between each two columns' bins."""
    codes = np.column_stack(bins)
    offsets = np.where(codes == BLANK, 0, codes - codes.mean(axis=0, where=codes != BLANK))
    offsets /= np.maximum(np.linalg.norm(offsets, axis=0), 1e-300)
    return np.asarray(np.abs(offsets.T @ offsets))
