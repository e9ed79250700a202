"""Tell the axes of one space, such as principal components or an embedding's, from the columns of a business table.

Such axes are on one scale already, and mean little one by one. A rare kind of row lies far out on one, and is no slip.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._support.types import Doubles
from .blocks import mean_and_spread, sample_rows
from .columns import Measure

SAMPLE = 1 << 18, 500, 20_000  # cells, and the least and most rows, that columns are judged by
LEAST_AXES = 6  # whose spreads fall in order by chance once in 720 tables
LEAST_ALIKE = 48  # so many columns with like spreads are an embedding or a picture
ALIKE = 3  # times the median spread, which nine in ten of those stay under
MOST_ANSWERS = 15  # with its codes, on the scale of a survey, whose items have like spreads too
SHORT_TAIL = 6  # times the upper quartile of their sizes, which all but one in 1,000 stay under. Sales by week do not
UNCORRELATED = 0.1  # the mean size of the correlations between principal components, in a part of their rows
_NUMBERED = re.compile(r"(.*?)([0-9]{1,6})")


class Axes(NamedTuple):
    names: list[str]
    is_embedding: bool  # there are enough of them to say all about a row


def numbered_axes(columns: Iterable[object]) -> list[Axes]:
    """The families of measures that are only the axes of a space, such as e0 to e383, PC1 to PC30, or UMAP1 and UMAP2.

    They have both signs, which weeks and questions have not. Unless they are plainly one space, they also hold
    fractions, and are numbered from 0 or 1, which years are not.
    """
    families: dict[str, dict[int, Measure]] = defaultdict(dict)
    for column in columns:
        if isinstance(column, Measure) and (match := _NUMBERED.fullmatch(column.name)):
            families[match[1]][int(match[2])] = column
    found = []
    for family in families.values():
        if len(family) < 2:
            continue
        members = [family[number] for number in sorted(family)]
        rows = sample_rows((len(members[0].values), len(members)), *SAMPLE)
        sample = np.column_stack([column.values[rows] for column in members]).astype(np.float64)
        if (sample < 0).any() and (sample > 0).any():
            is_embedding = is_one_space(sample)
            if is_embedding or (min(family) <= 1 and (sample % 1 > 0).any()):
                found.append(Axes([column.name for column in members], is_embedding))
    return found


def are_numbered(names: Iterable[str]) -> bool:
    return all(map(_NUMBERED.fullmatch, names))


def is_one_space(sample: Doubles) -> bool:
    """From a sample of some columns of numbers, which may have NaN."""
    if sample.shape[1] < LEAST_AXES or len(np.unique(sample[:100])) <= MOST_ANSWERS:
        return False
    mean, spread = mean_and_spread(sample)
    return _are_many_and_alike(sample, spread) or _are_principal_components(sample, mean, spread)


def _are_many_and_alike(sample: Doubles, spread: Doubles) -> bool:
    if len(spread) < LEAST_ALIKE or not np.quantile(spread, 0.9) < ALIKE * np.median(spread):
        return False
    sizes = np.abs(sample[(sample != 0) & ~np.isnan(sample)])
    usual, large = np.quantile(sizes, [0.75, 0.999])
    return bool(spread.max() < ALIKE**2 * np.median(spread) and large < SHORT_TAIL * usual)


def _are_principal_components(sample: Doubles, mean: Doubles, spread: Doubles) -> bool:
    """Centred and uncorrelated, with spreads that fall, give or take a fifth."""
    falling = (spread[1:] < 1.2 * np.minimum.accumulate(spread)[:-1]).all() and spread[0] > 1.5 * spread[-1] > 0
    if not (falling and (np.abs(mean) < spread / 2).all() and (sample < 0).any(axis=0).all()):
        return False
    first = slice(LEAST_ALIKE)
    scores = np.nan_to_num((sample[:, first] - mean[first]) / spread[first])
    correlations = (scores.T @ scores / len(scores))[np.triu_indices(scores.shape[1], 1)]
    return bool(np.abs(correlations).mean() < UNCORRELATED)
