"""Weighted rows as a Source that keeps limits on weight. Its steps may share a row, but its labels are whole."""

import numpy as np

from ..._fit.blocks import Step
from ..._fit.sizes.transport import Transport
from ..._support.types import Doubles, Indices, Labels
from ..dense import DenseDataset
from .limits import Limits
from .rounding import round_shares


class WeightedTransport(Transport):
    def __init__(self, dataset: DenseDataset, limits: Limits, prices: Doubles, unit: float) -> None:
        super().__init__(dataset.rows, limits.amounts, limits.least, limits.most, prices, unit, dataset.threads())
        self._dataset = dataset
        self._quantum = limits.quantum

    def step(self, centers: Doubles, rank: Labels | None = None) -> Step:
        self._centers = centers
        step = super().step(centers)
        quantum = self._quantum
        return step._replace(weights=step.weights * quantum, scatter=step.scatter * quantum, sse=step.sse * quantum)

    def labels(self, rank: Labels) -> Labels:
        """A row of weight 0 gets its nearest centre."""
        labels = super().labels(np.arange(len(rank), dtype=np.int32))
        whole = round_shares(self.shared_rows())
        labels[list(whole)] = list(whole.values())
        self._refill(labels)
        weightless = np.flatnonzero(labels < 0)
        if len(weightless):
            labels[weightless] = self._dataset.take(weightless).assign(self._centers)
        return rank[labels]

    def _refill(self, labels: Labels) -> None:
        """Give a cluster that had only shares the nearest row that another can spare.

        It can have lost them all only if the lower limit is under one row's weight, so both stay within the tolerance.
        """
        weighted = np.flatnonzero(labels >= 0)
        counts = np.bincount(labels[weighted], minlength=len(self._centers))
        for empty in np.flatnonzero(counts == 0):
            spare: Indices = weighted[counts[labels[weighted]] > 1]
            row = spare[self._dataset.distances(self._centers[empty, None])[spare, 0].argmin()]
            counts[labels[row]] -= 1
            labels[row] = empty


def centered(dataset: DenseDataset, centers: Doubles, labels: Labels, unit: float) -> tuple[Doubles, float]:
    """The centres of whole labels, which differ a little from those of the shares, and their SSE."""
    statistics = dataset.cluster_statistics(labels, centers, unit)
    means = statistics.means()
    if dataset.metric == "cosine":
        lengths = np.linalg.norm(means, axis=1, keepdims=True)
        means = np.divide(means, lengths, out=centers.copy(), where=lengths > 0)
    means = means.astype(dataset.dtype).astype(np.float64)
    return means, dataset.cluster_statistics(labels, means, unit).sse(means)
