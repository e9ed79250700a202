"""Which segments to give: the groups that were found if people can use them, and otherwise the best split."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._auto import AutoKMeans
from .._find_k.firmness import FIRM
from .._kmeans import KMeans
from .._prepare.preparation import Preparation
from .._support.privacy import LEAST_ROWS
from .._support.types import Doubles, Labels
from .numbering import numbered_by_size
from .trials import Trials

SPLITS = range(3, 9)  # two are always "low in all" and "high in all", and nobody acts on more than eight made-up ones
MOST_SEGMENTS = 10
LEAST_SHARE = 0.02
MOST_SHARE = 0.7
MOST_SHARE_BY_LEVELS = 0.6  # in a table that is nearly all categories, where any common answer leaves a gap around it
NEARLY_ALL = 0.75
AS_GOOD = 0.95  # of the best split's merit, which such a table's groups must have: a tie goes to them
DISTINCT = 0.45  # a silhouette that a cloud with no gaps reaches only in one or two columns
DISTINCT_BY_LEVELS = 0.6
MOST_SHAPE_COLUMNS = 3  # in so few, groups such as rings are plain to see, although their silhouette is low
PLANE = 2  # columns, in which a reader can check even slight gaps by eye
HALVES = 0.3  # a silhouette. Two groups with less, and no very firm gap, are the low and the high half of one cloud
SLIGHT = 2  # a median firmness, below which groups must also be distinct and stable
BLURRED = 0.2  # a silhouette, below which such groups are slices of one cloud
STABLE = 0.7  # the mean Jaccard index that groups with only slight gaps must have. Hennig asks 0.6 to 0.75


def best_split(scaled: NDArray[Any], weights: Doubles | None, trials: Trials, ks: Sequence[int]) -> KMeans:
    """k-means for the k that is most stable and distinct, among those whose sizes are nearest to useful."""
    model = trials.split(_best_k(trials, ks))[0]
    if len(trials.pool) == len(scaled):
        return model
    return _from_centers(model.cluster_centers_, scaled, weights, trials)


def without_tiny(model: KMeans, scaled: NDArray[Any], weights: Doubles | None, trials: Trials) -> KMeans:
    """Where every k leaves some few rows by themselves, they join the nearest segment. Their centre would be a row."""
    while True:
        sizes = np.bincount(model.labels_, minlength=len(model.cluster_centers_))
        tiny = sizes < LEAST_ROWS
        if not tiny.any() and len(sizes) > SPLITS[0]:
            tiny = (sizes < LEAST_SHARE * len(scaled)) & (np.arange(len(sizes)) == sizes.argmin())
        if not tiny.any() or tiny.all():
            return model
        weights = np.where(tiny[model.labels_], 0, 1.0 if weights is None else weights)
        model = _from_centers(model.cluster_centers_[~tiny], scaled, weights, trials)


def _from_centers(centers: NDArray[Any], scaled: NDArray[Any], weights: Doubles | None, trials: Trials) -> KMeans:
    model = KMeans(len(centers), init=centers, metric=trials.metric).fit(scaled, sample_weight=weights)
    model.init = "k-means++"  # or a model file would keep those centres too
    return numbered_by_size(model, scaled, weights)


def useful_level(search: AutoKMeans, preparation: Preparation, trials: Trials) -> int | None:
    """How many of the groups that were found to give: all, fewer by merging the nearest, or None for a split."""
    k = search.n_clusters_
    if k == 1:
        return None
    categories = np.mean([one.kind == "category" for one in preparation.inputs])
    most_share = MOST_SHARE_BY_LEVELS if categories >= NEARLY_ALL else MOST_SHARE
    labels = search.labels_[trials.pool]
    shares = np.bincount(search.piece_groups_, search.piece_weights_) / search.piece_weights_.sum()
    silhouette = trials.silhouette(labels)
    if not _are_freaks(search, shares, trials) and _are_beyond_doubt(search, preparation, shares, silhouette):
        return k
    if k == 2 and search.firmness_.min() < 2 * FIRM and silhouette < HALVES:
        return None
    finest = min(k, MOST_SEGMENTS)
    sizable = min(finest, int((shares >= LEAST_SHARE).sum()))
    for level in range(finest, max(sizable // 2, 1), -1):  # any coarser, and most of what was found is lost
        labels = search.cut(level)[trials.pool]
        if not _misfit(trials.shares(labels, level), most_share, trials):
            doubtful = level > 2 and np.median(search.firmness_) < SLIGHT
            if categories >= NEARLY_ALL:  # many of its rows are copies, which the search counts once
                return level if _match_a_split(labels, level, trials) else None
            return None if doubtful and not _hold_up(search, labels, level, trials) else level
    return None


def _best_k(trials: Trials, ks: Sequence[int]) -> int:
    def merit(k: int) -> tuple[float, float]:
        trial = trials.split(k)[1]
        return -_misfit(trial.shares, MOST_SHARE, trials), trial.merit

    return max(ks, key=merit)


def _misfit(shares: Doubles, most_share: float, trials: Trials) -> float:
    """How far the sizes are from useful ones."""
    least_share = max(LEAST_SHARE, (LEAST_ROWS - 0.5) / len(trials.pool))
    return float(max(shares.max() / most_share - 1, 0) + max(1 - shares.min() / least_share, 0) / 10)


def _hold_up(search: AutoKMeans, labels: Labels, k: int, trials: Trials) -> bool:
    if trials.silhouette(labels) < BLURRED:
        return False
    return bool(trials.groups(labels, k, search.resolution).stability.mean() >= STABLE)


def _match_a_split(labels: Labels, k: int, trials: Trials) -> bool:
    """Such groups are compact, so they too are judged by whether k-means finds them again, which is far quicker."""
    return trials.judge(labels, k).merit >= AS_GOOD * trials.split(_best_k(trials, SPLITS))[1].merit


def _are_freaks(search: AutoKMeans, shares: Doubles, trials: Trials) -> bool:
    """Whether some group is a row or two among many, or most rows are a group only by sharing a cell, such as 0."""
    sizes = np.bincount(search.labels_)
    if sizes.min() < LEAST_ROWS and sizes.mean() > 2 * LEAST_ROWS and len(sizes) <= MOST_SEGMENTS:
        return True
    alike = (trials.rows == np.median(trials.rows, axis=0)).mean(axis=0)
    return bool(shares.max() > MOST_SHARE and ((alike > MOST_SHARE) & (alike < 1)).any() and alike.min() < 0.5)


def _are_beyond_doubt(search: AutoKMeans, preparation: Preparation, shares: Doubles, silhouette: float) -> bool:
    """Such groups stand whatever their number and sizes. Levels, and the zeros below a long tail, make gaps cheaply."""
    if preparation.places:
        return 2 * len(preparation.places) < len(preparation.inputs) and silhouette >= DISTINCT_BY_LEVELS
    if silhouette >= DISTINCT:
        return True
    if preparation.scaling.kind == "geo":  # an island is a group however small, and the mainland however large
        return search.n_clusters_ <= MOST_SEGMENTS or silhouette >= HALVES
    if preparation.scaling.kind == "log":
        return False
    if search.n_features_in_ <= PLANE and search.n_clusters_ <= MOST_SEGMENTS:
        return True
    balanced = shares.max() <= MOST_SHARE or search.n_features_in_ <= MOST_SHAPE_COLUMNS
    return bool(np.median(search.firmness_) >= FIRM and balanced)
