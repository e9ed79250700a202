"""The other levels of the tree that are worth a look: coarser and finer ones, unlike the answer and each other."""

from collections.abc import Iterator

import numpy as np

from .._metrics.formulas import adjusted_rand, silhouette_widths
from .._support.types import Doubles, Indices
from .arrays import components
from .partition import Findings

CHOICES = 5
FINEST = 256  # groups: finer levels are not scored, since the time grows as the square of this
MOST_SPLIT = 8  # of one group: people cannot act on more parts that have no borders of their own
ALIKE = 0.9  # two levels with a higher adjusted Rand index tell the same story


def next_choices(found: Findings, cd: Doubles, weights: Doubles, k: int) -> Indices:
    """Other numbers of groups, the most plausible first."""
    finest = min(len(weights), max(4 * k, 4 * MOST_SPLIT), FINEST)
    if finest < 2:
        return np.zeros(0, np.int64)
    scores = np.array(list(_score_levels(found, cd, weights / weights.sum(), finest)))[::-1]
    silhouettes, together = scores.T
    ks = np.arange(2, finest + 1)
    merits = silhouettes * (1 - together)
    peaks = _peaks(silhouettes) | _peaks(merits)
    if k == 1:
        order = np.lexsort((-merits, ~peaks, ks > MOST_SPLIT))
        order = np.r_[merits[: MOST_SPLIT - 1].argmax(), order]
    else:
        order = np.lexsort((-np.where(ks < k, silhouettes, merits), ~peaks))
        order = np.r_[order[ks[order] < k][:1], order[ks[order] > k][:1], order]
    taken = [together[k - 2]] if 1 < k <= finest else []
    chosen = []
    for level in order.tolist():
        if ks[level] != k and all(_nested_agreement(together[level], other) < ALIKE for other in taken):
            taken.append(together[level])
            chosen.append(ks[level])
    return np.array(chosen[:CHOICES] or ks[ks != k][:1], np.int64)


def _score_levels(found: Findings, cd: Doubles, shares: Doubles, finest: int) -> Iterator[tuple[float, float]]:
    """From `finest` groups down to two: the silhouette, and the share of pairs of rows that are together.

    Rows are taken to lie at their piece's centre, and at least their pieces' aver apart.
    """
    merges = found.partition.merges
    count = len(shares)
    unit = max(cd.max(), 5e-324)
    distances = np.hypot(cd / unit, (found.aver / unit + found.aver[:, None] / unit) / 2)
    groups = components(count, merges[: count - finest])
    totals = np.zeros((finest, count))
    np.add.at(totals, groups, distances * shares[:, None])
    sizes = np.bincount(groups, shares).clip(min=1e-300)
    table = totals / sizes[:, None]
    pieces = np.arange(count)
    for a, b in merges[count - finest :].tolist():
        within = table[groups, pieces]
        table[groups, pieces] = np.inf
        beside = table.min(axis=0)
        table[groups, pieces] = within
        widths = silhouette_widths(within, beside)
        yield float((shares * widths).sum()), float((sizes**2).sum())
        a, b = groups[a], groups[b]
        totals[a] += totals[b]
        sizes[a] += sizes[b]
        sizes[b] = 0
        table[a] = totals[a] / sizes[a]
        table[b] = np.inf
        groups[groups == b] = a


def _peaks(values: Doubles) -> np.ndarray:
    padded = np.r_[-np.inf, values, np.inf]
    return (values > padded[:-2]) & (values >= padded[2:])  # type: ignore[no-any-return]


def _nested_agreement(first: float, second: float) -> float:
    """The adjusted Rand index of two levels of one tree, from their shares of pairs that are together."""
    return adjusted_rand(first, second, both=min(first, second))
