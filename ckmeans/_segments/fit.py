"""From a table to segments: choose its columns, prepare them and fit."""

from __future__ import annotations

import math

from .._kmeans import KMeans
from .._prepare.plan import plan_preparation
from .._support.progress import Progress
from .._support.types import Doubles
from .._support.watching import watching
from .._table.options import ColumnOptions
from .._table.select import select_for_fit
from .._table.selection import check_degrees, check_directions
from .._table.table import Table
from .._table.text import count
from .choice import best_split
from .column_order import fit_in_order, is_in_order
from .numbering import numbered_by_value
from .options import FitOptions
from .search import find_segments
from .table_fit import TableFit
from .trace import Trace

PROGRESS_SECONDS = 0.5  # between two reports on a long fit


def fit_table(table: Table, columns: ColumnOptions, options: FitOptions, progress: Progress) -> TableFit:
    selection = select_for_fit(table, columns, progress)
    values = selection.values
    if options.ks and options.ks[0] > len(values):
        raise ValueError(f"-k is {options.ks[0]}, but only {count(len(values), 'row')} can be used")
    if columns.geo:
        check_degrees(table, selection)
    scale = "geo" if columns.geo else options.scale
    plan = plan_preparation(
        selection.inputs, values, scale, options.metric, fill=columns.blanks == "fill", fence=options.wild == "tame"
    )
    scaled, wild = plan.preparation.apply(values)
    if options.metric == "cosine":
        check_directions(table, selection, scaled)
    trace = Trace(plan.preparation, table.rows[selection.usable]) if options.trace else None
    fit = TableFit(table, selection, options, plan, scaled, wild, trace)

    progress(f"Clustering {len(scaled):,} rows")
    if options.k:
        fit.estimator = k_means(options, options.k, len(scaled), fit.weights).set_params(callback=trace)
        with watching(lambda stage: progress(f"Clustering {len(scaled):,} rows: {stage}"), PROGRESS_SECONDS):
            fit_in_order(fit.estimator, scaled, fit.weights, plan.preparation.order)
    elif options.ks:
        fit.estimator = best_split(scaled, fit.weights, fit.trials, options.ks)
        fit.kind = "chosen"
    else:
        find_segments(fit)
    if scaled.shape[1] == 1:
        fit.estimator = numbered_by_value(fit.estimator, scaled, fit.weights)
    elif not (options.limited or is_in_order(plan.preparation.order)):
        fit.estimator.labels_ = fit.estimator.predict(fit.scaled)  # a tie may round otherwise in the table's order
    return fit


def k_means(options: FitOptions, k: int, n: int, weights: Doubles | None) -> KMeans:
    """The estimator for a given k, on n rows."""
    least, most = options.min_size, options.max_size
    if options.equal and weights is None:
        least, most = n // k, math.ceil(n / k)
    elif options.equal and weights is not None:
        least = most = float(weights.sum()) / k
    return KMeans(
        k,
        min_size=least,
        max_size=most,
        init=options.init or "k-means++",
        n_init=options.runs or "auto",
        effort=options.effort,
        metric=options.metric,
        random_state=options.seed,
    )
