"""From a table to clusters: choose its columns and scaling and fit it, or put its rows to a fitted model."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._auto import AutoKMeans
from ._kmeans import KMeans
from ._report.results import MOST_COMPARED, Sample, SseCurve, TableFit, TablePrediction
from ._report.trace import Trace
from ._support.types import Doubles
from ._table.options import ColumnOptions
from ._table.scaling import Scaling, choose_scaling
from ._table.select import check_rows, select_for_fit, select_for_model
from ._table.table import Table
from ._table.text import count
from ._table_model import TableModel

CURVE_POINTS = 10  # enough to see a bend; each one is a fit


@dataclass(frozen=True)
class FitOptions:
    k: int | None = None  # None to find it
    scale: str = "auto"
    metric: str = "euclidean"
    seed: int = 0
    init: str | None = None  # this and the rest apply to a given k
    runs: int | None = None
    trace: bool = False
    min_size: float | None = None
    max_size: float | None = None
    equal: bool = False  # in place of both


def fit_table(
    table: Table, columns: ColumnOptions, options: FitOptions, announce: Callable[[str], None] = lambda step: None
) -> TableFit:
    """Cluster a table. `announce` is told when the clustering itself begins."""
    selection = select_for_fit(table, columns)
    if options.k and options.k > len(selection.values):
        raise ValueError(f"-k is {options.k}, but only {count(len(selection.values), 'row')} can be used")
    asked = "geo" if columns.geo else options.scale
    kind, reason = choose_scaling(asked, options.metric, selection.values, selection.columns)
    scaling = Scaling.fit(kind, selection.values)
    scaled = scaling.apply(selection.values)
    check_rows(table, selection, scaled, kind, options.metric)

    announce(f"Clustering {len(scaled):,} rows")
    trace = Trace(scaling, table.rows[selection.usable]) if options.trace else None
    estimator, search = _cluster(scaled, selection.weights, options, trace)
    if scaled.shape[1] == 1:
        estimator = _numbered_by_value(estimator, scaled, selection.weights)
    return TableFit(table, selection, scaling, reason, scaled, estimator, search, options.k, trace)


def predict_table(
    model: TableModel, table: Table, decimal: str | None = None, announce: Callable[[str], None] = lambda step: None
) -> TablePrediction:
    """Label the rows of a table. `announce` is told when the labelling itself begins."""
    kind = model.scaling.kind
    selection = select_for_model(table, model.columns, model.estimator.n_features_in_, decimal, geo=kind == "geo")
    scaled = model.scaling.apply(selection.values)
    check_rows(table, selection, scaled, kind, model.estimator.metric)
    announce(f"Labelling {len(scaled):,} rows")
    labels, distances, far = model.locate_scaled(scaled)
    return TablePrediction(table, selection, model.n_clusters_, labels, distances, far)


def sse_curve(fit: TableFit, sample: Sample) -> SseCurve | None:
    """The SSE of plain k-means for k from 1 to twice the fit's, measured on the sample and scaled to all rows."""
    k = fit.n_clusters
    if k > MOST_COMPARED:
        return None
    ks = np.union1d(np.linspace(1, max(CURVE_POINTS, 2 * k), CURVE_POINTS).astype(int), [k])
    ks = ks[ks <= len(sample.scaled)]
    with warnings.catch_warnings(action="ignore"):  # about fewer distinct rows than k, where SSE is simply 0
        sse = [KMeans(int(n), random_state=0).fit(sample.scaled, sample_weight=sample.weights).inertia_ for n in ks]
    return SseCurve(ks, np.array(sse) * (len(fit.scaled) / len(sample.scaled)))


def _cluster(
    X: NDArray[Any], weights: Doubles | None, options: FitOptions, trace: Trace | None
) -> tuple[Any, AutoKMeans | None]:
    """The estimator whose clusters are the answer, and the one that searched for k."""
    shared: dict[str, Any] = {"metric": options.metric, "random_state": options.seed}
    if options.k:
        shared["min_size"], shared["max_size"] = _size_limits(options, options.k, len(X), weights)
        model = KMeans(options.k, init=options.init or "k-means++", n_init=options.runs or "auto", **shared)
        return model.set_params(callback=trace).fit(X, sample_weight=weights), None
    search = AutoKMeans(**shared).fit(X, sample_weight=weights)
    if search.n_clusters_ > 1 or not len(search.next_k_):
        return search, search
    # With no gap to follow, compact parts are best.
    return KMeans(int(search.next_k_[0]), **shared).fit(X, sample_weight=weights), search


def _size_limits(options: FitOptions, k: int, n: int, weights: Doubles | None) -> tuple[float | None, float | None]:
    if not options.equal:
        return options.min_size, options.max_size
    if weights is None:
        return n // k, math.ceil(n / k)
    mean = float(weights.sum()) / k
    return mean, mean


def _numbered_by_value(estimator: Any, X: NDArray[Any], weights: Doubles | None) -> Any:
    """One column's classes, from the lowest.

    Groups that were found become the best classes of that number. But those can join two small groups to split a large
    one, and then the groups stay as they are.
    """
    centers = np.sort(estimator.cluster_centers_, axis=0)
    if isinstance(estimator, AutoKMeans):
        classes = KMeans(len(centers), metric=estimator.metric).fit(X, sample_weight=weights)
        if len(np.unique(classes.predict(centers))) < len(centers):
            return estimator
        return _numbered_by_value(classes, X, weights)
    rank = np.argsort(np.argsort(estimator.cluster_centers_[:, 0])).astype(np.int32)
    estimator.cluster_centers_ = centers
    limited = estimator.min_size is not None or estimator.max_size is not None
    estimator.labels_ = rank[estimator.labels_] if limited else estimator.predict(X)  # a tie goes to the lower number
    return estimator
