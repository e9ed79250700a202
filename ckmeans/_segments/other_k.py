"""Other numbers of segments, side by side with the answer's."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._kmeans import KMeans
from .._support.arrays import overlaps
from .._support.types import Doubles, Floats, Indices, Labels
from .choice import MOST_SEGMENTS, SPLITS
from .fit import k_means
from .table_fit import TableFit
from .trials import MOST_JUDGED, Trial

OTHERS = 3  # beside an answer of many segments, where each other k is a long fit


class Level(NamedTuple):
    sizes: Indices
    trial: Trial
    from_previous: Doubles | None  # the rows that go from each segment of the level before to each of this one


def own_trial(fit: TableFit) -> Trial:
    """The marks of the answer itself."""
    trials, k = fit.trials, fit.n_clusters
    labels = fit.estimator.labels_[trials.pool]
    if fit.search is not None and fit.are_groups:
        return trials.groups(labels, k, fit.search.resolution)
    if not fit.options.limited:
        return trials.judge(labels, k)
    total = len(fit.scaled) if fit.weights is None else fit.weights.sum()

    def refit(rows: Floats, weights: Doubles, seed: int) -> Labels:
        """Limits on size are kept in proportion, by weight, since a row may be drawn more than once."""
        model = k_means(fit.options, min(k, len(rows)), len(fit.scaled), fit.weights)
        share = weights.sum() / total
        least = None if model.min_size is None else model.min_size * share * (1 - 1e-9)
        most = None if model.max_size is None else max(model.max_size * share * (1 + 1e-9), weights.max())
        if len(rows) < k:
            least = most = None
        return (
            model.set_params(min_size=least, max_size=most, random_state=seed).fit(rows, sample_weight=weights).labels_
        )

    return trials.judge(labels, k, refit)


def compare_levels(fit: TableFit, own: Trial) -> list[Level]:
    """In order of k. The others are k-means, fitted on a sample and then given all rows."""
    levels: list[Level] = []
    previous = None
    for k in _compared(fit):
        if k == fit.n_clusters:
            labels, trial = fit.estimator.labels_, own
        else:
            model, trial = fit.trials.split(k)
            if len(model.cluster_centers_) < k:  # there are no more distinct rows
                continue
            labels, trial = _on_all_rows(fit, model, trial)
        flows = None if previous is None else overlaps(previous, labels, len(levels[-1].sizes), k)
        levels.append(Level(np.bincount(labels, minlength=k), trial, flows))
        previous = labels
    return levels


def _compared(fit: TableFit) -> list[int]:
    k = fit.n_clusters
    if len(fit.options.ks) > 1:
        others = list(fit.options.ks)
    elif fit.options.limited or k > MOST_JUDGED:  # the limits suit no other k
        others = []
    elif k <= MOST_SEGMENTS:
        others = list(range(2, max(SPLITS[-1], k + 1) + 1))
    elif fit.search is not None:
        others = [other for other in fit.search.next_k_.tolist() if other <= min(2 * k, MOST_JUDGED)][:OTHERS]
    else:
        others = [k // 2, min(3 * k // 2, MOST_JUDGED)]
    return sorted({k, *(other for other in others if other <= len(fit.trials.pool))})


def _on_all_rows(fit: TableFit, model: KMeans, trial: Trial) -> tuple[Labels, Trial]:
    """Numbered as the answer's segments are."""
    labels = model.predict(fit.scaled)
    if fit.scaled.shape[1] > 1:
        return labels, trial
    order = np.argsort(model.cluster_centers_[:, 0])
    return np.argsort(order).astype(np.int32)[labels], Trial(
        trial.shares[order], trial.silhouette, trial.stability[order]
    )
