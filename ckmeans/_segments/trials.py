"""Try a partition on a sample of the rows: how distinct its segments are, and how well each comes back."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._auto import AutoKMeans
from .._data.opening import open_dataset
from .._fit import bindings
from .._kmeans import KMeans
from .._metrics.formulas import best_jaccard
from .._metrics.indices import mean_silhouette
from .._support.arrays import overlaps
from .._support.types import Doubles, Floats, Indices, Labels
from .._table.blocks import sample_rows
from .column_order import fit_in_order, in_order

POOL = 1 << 19, 2000, 10_000  # cells, and the least and most rows, that trials are made on
SILHOUETTE_ROWS = 1000  # its time grows as the square, and so many give it to about 0.005
RESAMPLE_ROWS = 1500  # or 20 for each segment. In fewer rows a segment comes back less well, so this errs low
RESAMPLES = 20  # by k-means. They give a segment's stability to about 0.03
SLOW_RESAMPLES = 3, 6  # the fewest and the most by a slower method, which has the time for SLOW_CELLS in all
SLOW_CELLS = 4000
MOST_JUDGED = 200  # segments: with more, the pool has too few rows of each

Refit = Callable[[Floats, Doubles, int], Labels]  # from rows, their weights and a seed


@dataclass
class Trial:
    """A partition's marks."""

    shares: Doubles
    silhouette: float
    stability: Doubles  # each segment's mean Jaccard index with its best match in a resample (Hennig, 2007)

    @property
    def merit(self) -> float:
        """Distinct and stable."""
        return float(np.nan_to_num(self.silhouette * self.stability.mean()))


class Trials:
    def __init__(self, scaled: NDArray[Any], weights: Doubles | None, metric: str, seed: int, order: Indices) -> None:
        """`order` is that in which the columns are fitted, and in which `rows` has them."""
        counted = np.arange(len(scaled)) if weights is None else np.flatnonzero(weights)
        self.pool: Indices = counted[sample_rows((len(counted), scaled.shape[1]), *POOL)]
        self.given = np.asarray(scaled[self.pool])
        dataset = open_dataset(in_order(self.given, order), metric=metric)
        self.rows = dataset.in_memory().rows
        self.threads = dataset.threads()
        self.weights = None if weights is None else weights[self.pool]
        self.metric = metric
        self.seed = seed
        self.order = order
        self._splits: dict[int, KMeans] = {}
        self._judged: dict[tuple[bytes, bool], Trial] = {}
        self._silhouettes: dict[bytes, float] = {}

    def split(self, k: int) -> tuple[KMeans, Trial]:
        """k-means on the pool."""
        if k not in self._splits:
            model = KMeans(min(k, len(self.pool)), metric=self.metric, random_state=self.seed)
            with warnings.catch_warnings(action="ignore"):  # of fewer distinct rows than k, which the caller sees
                fit_in_order(model, self.given, self.weights, self.order)
            self._splits[k] = model
        model = self._splits[k]
        return copy.copy(model), self.judge(model.labels_, len(model.cluster_centers_))

    def groups(self, labels: Labels, k: int, resolution: float) -> Trial:
        """The marks of groups that a search found, from their labels on the pool."""
        return self.judge(labels, k, _by_search(k, resolution))

    def judge(self, labels: Labels, k: int, refit: Refit | None = None) -> Trial:
        """The marks of the pool's labels. `refit` is how they were made, if not by k-means."""
        key = labels.tobytes(), refit is None
        if key not in self._judged:
            stability = self._stability(labels, k, refit) if k <= MOST_JUDGED else np.full(k, np.nan)
            self._judged[key] = Trial(self.shares(labels, k), self.silhouette(labels), stability)
        return self._judged[key]

    def shares(self, labels: Labels, k: int) -> Doubles:
        sizes = np.bincount(labels, self.weights, k)
        return np.asarray(sizes / sizes.sum())

    def silhouette(self, labels: Labels) -> float:
        key = labels.tobytes()
        if key not in self._silhouettes:
            some = sample_rows((len(labels), 1), SILHOUETTE_ROWS)
            self._silhouettes[key] = mean_silhouette(self.rows[some], labels[some], self.threads)
        return self._silhouettes[key]

    def _stability(self, labels: Labels, k: int, refit: Refit | None) -> Doubles:
        size = min(len(labels), max(RESAMPLE_ROWS, 20 * k))
        count = int(np.clip(SLOW_CELLS // size, *SLOW_RESAMPLES))
        if refit is None:
            count = int(np.clip(RESAMPLES * 400 * RESAMPLE_ROWS // (size * k * self.rows.shape[1]), count, RESAMPLES))
            refit = _by_k_means(k)
        random = np.random.default_rng(self.seed)
        sums, present = np.zeros((2, k))
        for seed in range(count):
            rows, times = np.unique(random.integers(len(labels), size=size), return_counts=True)
            weights = times.astype(np.float64) if self.weights is None else times * self.weights[rows]
            both = overlaps(labels[rows], refit(self.rows[rows], weights, seed), k, k)
            sums += best_jaccard(both)
            present += both.any(axis=1)
        return np.asarray(sums / np.maximum(present, 1))


def _by_k_means(k: int) -> Refit:
    def refit(rows: Floats, weights: Doubles, seed: int) -> Labels:
        labels: Labels = bindings.fit(rows, min(k, len(rows)), "k-means++", weights, search=True, seed=seed)[1]
        return labels

    return refit


def _by_search(k: int, resolution: float) -> Refit:
    """The groups are found again, at the same number: a coarser or finer level would be no fault of a segment's."""

    def refit(rows: Floats, weights: Doubles, seed: int) -> Labels:
        model = AutoKMeans(resolution=resolution, random_state=seed).fit(rows)
        return model.cut(min(k, len(model.piece_centers_)))

    return refit
