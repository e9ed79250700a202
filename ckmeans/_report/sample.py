"""The sample of a fit's rows that its pictures are drawn from."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._kmeans import KMeans
from .._segments.table_fit import TableFit
from .._support.types import Doubles, Labels

SAMPLE = 2_000_000, 500, 20_000  # cells, and the least and most rows. The pictures need no more to look the same
# The SSE curve takes ten more fits, and the gaps every pair of clusters. Beyond this k they would cost far more than
# the answer, and the sample would have under 20 rows for each cluster.
MOST_COMPARED = 1000
CURVE_POINTS = 10  # enough to see a bend; each one is a fit


class Sample(NamedTuple):
    """Some of the fitted rows. Under the cosine metric, both forms of them have length 1."""

    values: NDArray[Any]  # in the table's units, with blanks filled. A category has NaN
    scaled: Doubles
    labels: Labels
    weights: Doubles | None = None


class SseCurve(NamedTuple):
    ks: NDArray[Any]
    sse: Doubles


def draw_sample(fit: TableFit) -> Sample:
    rows = fit.rows_of_each_segment(*SAMPLE)
    scaled = fit.scaled[rows].astype(np.float64)
    labels = fit.estimator.labels_[rows]
    weights = None if fit.weights is None else fit.weights[rows]
    if fit.estimator.metric == "cosine":
        scaled /= np.linalg.norm(scaled, axis=1, keepdims=True)
        return Sample(scaled, scaled, labels, weights)
    return Sample(fit.preparation.undo(scaled), scaled, labels, weights)


def sse_curve(fit: TableFit, sample: Sample) -> SseCurve | None:
    """The SSE of plain k-means for k from 1 to twice the fit's, measured on the sample and scaled to all rows."""
    k = fit.n_clusters
    if k > MOST_COMPARED:
        return None
    ks = np.union1d(np.linspace(1, max(CURVE_POINTS, 2 * k), CURVE_POINTS).astype(int), [k])
    ks = ks[ks <= (len(sample.scaled) if sample.weights is None else np.count_nonzero(sample.weights))]
    with warnings.catch_warnings(action="ignore"):  # about fewer distinct rows than k, where SSE is simply 0
        sse = [KMeans(int(n), random_state=0).fit(sample.scaled, sample_weight=sample.weights).inertia_ for n in ks]
    return SseCurve(ks, np.array(sse) * (len(fit.scaled) / len(sample.scaled)))
