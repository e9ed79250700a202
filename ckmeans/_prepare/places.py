"""A category as one number: each level is placed by where its rows lie on the table's main axes.

With a column for each level, every level would be a group of its own. Here, levels whose rows are alike lie together.
"""

from __future__ import annotations

import math

import numpy as np

from .._find_k.constants import COMPONENTS
from .._find_k.projection import main_axes
from .._support.types import Doubles

# A category has half the variance of a measurement. With more, mere combinations of levels pass for groups.
WEIGHT = math.sqrt(0.5)
FARTHEST = 2  # deviations: a flag that one row in a hundred has would otherwise count as much as ten columns


def place_levels(numbers: Doubles, codes: Doubles, levels: list[int]) -> list[Doubles]:
    """For each category, its levels' places, with a deviation of about WEIGHT over the rows.

    `numbers` are a sample's standardised measurements, and `codes` its categories. Both have NaN for a blank.
    """
    members = [column[:, None] == np.arange(count) for column, count in zip(codes.T, levels, strict=True)]
    scores = _main_scores(np.hstack([np.nan_to_num(numbers), *map(_indicators, members)]))
    return [_places(rows, scores) for rows in members]


def _indicators(members: np.ndarray) -> Doubles:
    """As in a factor analysis of mixed data: no category then weighs more along any axis than a measurement does."""
    filled = members.any(axis=1, keepdims=True)
    shares = members.sum(axis=0) / max(int(filled.sum()), 1)
    return np.asarray((members - shares * filled) / np.sqrt(np.maximum(shares, 1 / len(members))))


def _main_scores(table: Doubles) -> Doubles:
    """The rows along the axes that hold more variance than unrelated columns would give one, or along the first."""
    chance = (1 + math.sqrt(table.shape[1] / len(table))) ** 2  # Marchenko and Pastur's bound
    if table.shape[1] > 4 * COMPONENTS:
        table = table @ main_axes(table, np.random.default_rng(0))
    variances, axes = np.linalg.eigh(table.T @ table / len(table))
    return np.asarray(table @ axes[:, variances >= min(chance, variances[-1])])


def _places(members: np.ndarray, scores: Doubles) -> Doubles:
    counts = members.sum(axis=0)
    shares = counts / max(counts.sum(), 1)
    means = members.T @ scores / (counts[:, None] + 1)  # the one draws a rare level towards the middle
    direction = np.linalg.svd(means * np.sqrt(shares)[:, None], full_matrices=False)[2][0]
    # Along that direction alone, two kinds of row that differ only across it would share a place.
    order = np.argsort(means @ direction, kind="stable")
    places = np.empty(len(order))
    places[order] = np.cumsum(np.linalg.norm(np.diff(means[order], axis=0, prepend=0), axis=1))
    if np.ptp(places) < 1e-9:  # the other columns tell nothing
        places = np.arange(len(places), dtype=np.float64)
    places -= shares @ places
    places /= math.sqrt(shares @ places**2) or 1
    if places[0] > 0:  # an axis has no sign of its own, and a model should not depend on the library's choice
        places = -places
    return np.asarray(WEIGHT * places.clip(-FARTHEST, FARTHEST))
