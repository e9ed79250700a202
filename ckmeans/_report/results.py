"""The results of fitting or labelling a table, which the words, the pictures and the page are all made from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._auto import AutoKMeans
from .._support.types import Doubles, Labels
from .._table.scaling import Scaling
from .._table.select import Selection
from .._table.table import Table
from .trace import Trace

SAMPLE_ROWS = 20_000  # the pictures and the SSE curve need no more to look the same
SAMPLE_CELLS = 2_000_000  # wide rows are sampled more thinly, to bound the time
FEWEST_SAMPLE_ROWS = 500
# The SSE curve takes ten more fits, and the gaps every pair of clusters. Beyond this k they would cost far more than
# the answer, and the sample would have under 20 rows for each cluster.
MOST_COMPARED = 1000


class Sample(NamedTuple):
    """Some of the fitted rows. Under the cosine metric, both forms of them have length 1."""

    values: NDArray[Any]  # in the table's units
    scaled: Doubles
    labels: Labels
    weights: Doubles | None = None


class SseCurve(NamedTuple):
    ks: NDArray[Any]
    sse: Doubles


@dataclass
class TableFit:
    table: Table
    selection: Selection
    scaling: Scaling
    scale_reason: str | None  # why the columns were standardised, if nobody asked for it
    scaled: NDArray[Any]  # the rows that were clustered
    estimator: Any  # its clusters are the answer
    search: AutoKMeans | None  # what looked for k; it is `estimator` too, unless it found no groups
    k_asked: int | None
    trace: Trace | None

    @property
    def n_clusters(self) -> int:
        return int(self.estimator.labels_.max()) + 1

    def sample(self) -> Sample:
        """Random rows, and at least one of each cluster."""
        labels = self.estimator.labels_
        size = min(len(labels), SAMPLE_ROWS, max(FEWEST_SAMPLE_ROWS, SAMPLE_CELLS // len(self.selection.columns)))
        rows = np.random.default_rng(0).choice(len(labels), size, replace=False)
        unseen = np.flatnonzero(np.bincount(labels[rows], minlength=self.n_clusters)[labels] == 0)
        rows = np.union1d(rows, unseen[np.unique(labels[unseen], return_index=True)[1]])
        scaled = self.scaled[rows].astype(np.float64)
        weights = None if self.selection.weights is None else self.selection.weights[rows]
        if self.estimator.metric == "cosine":
            scaled /= np.linalg.norm(scaled, axis=1, keepdims=True)
            return Sample(scaled, scaled, labels[rows], weights)
        return Sample(self.selection.values[rows], scaled, labels[rows], weights)


@dataclass
class TablePrediction:
    """The arrays have a value for each usable row."""

    table: Table
    selection: Selection
    n_clusters: int
    labels: Labels
    distances: Doubles  # to the nearest centre, in scaled units
    far: NDArray[np.bool_]

    @property
    def far_rows(self) -> NDArray[np.int64]:
        """The numbers of the rows that are far from every cluster."""
        return self.table.rows[self.selection.usable][self.far]
