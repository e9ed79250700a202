"""The answer: a fit's results as plain data, which is printed as JSON or put into words."""

from __future__ import annotations

import numpy as np

from .._find_k.firmness import firmness_word
from .._support.arrays import class_edges
from .._support.types import Doubles
from .._table.profiles import profiles
from .._table.select import Selection
from .._table.table import Table
from . import words
from .results import TableFit, TablePrediction
from .words import Answer

MOST_ROW_NUMBERS = 1000  # for each reason to leave rows out; labelled.csv shows them all


def describe(fit: TableFit) -> Answer:
    answer = _clusters(fit) | account(fit.table, fit.selection)
    answer["k_asked"] = fit.k_asked
    answer["scale"] = fit.scaling.kind
    answer["scale_reason"] = fit.scale_reason
    answer["metric"] = fit.estimator.metric
    answer["min_size"] = getattr(fit.estimator, "min_size", None)
    answer["max_size"] = getattr(fit.estimator, "max_size", None)
    if fit.selection.weights is not None:
        answer["weight_column"] = fit.selection.weight_column
        answer["weights"] = np.bincount(fit.estimator.labels_, fit.selection.weights).tolist()
    if len(fit.selection.columns) == 1:
        answer["edges"] = _edges(fit, np.ravel(answer["centers"]))
    if fit.trace:
        answer["trace"] = fit.trace.steps
    return answer


def describe_prediction(prediction: TablePrediction) -> Answer:
    labels = np.full(len(prediction.table.rows), None)
    labels[prediction.selection.usable] = prediction.labels
    return {
        "k": prediction.n_clusters,
        "sizes": np.bincount(prediction.labels[prediction.labels >= 0], minlength=prediction.n_clusters).tolist(),
        "labels": labels.tolist(),
        "far_rows": prediction.far_rows.tolist(),
    } | account(prediction.table, prediction.selection)


def account(table: Table, selection: Selection) -> Answer:
    """What was read, used and left out."""
    return {
        "read_as": table.read_as,
        "rows": len(table.rows),
        "rows_used": len(selection.values),
        "rows_left_out": {
            why: {"count": len(rows), "rows": rows[:MOST_ROW_NUMBERS].tolist()}
            for why, rows in selection.skipped.items()
        },
        "columns": selection.columns,
        "columns_left_out": selection.left_out,
        "warnings": selection.warnings,
    }


def _edges(fit: TableFit, centers: Doubles) -> list[float]:
    """The boundaries of one column's classes, from the lowest, in its own units."""
    order = np.argsort(centers)
    values = fit.selection.values[:, 0].astype(np.float64)
    scaled_centers = fit.estimator.cluster_centers_[order].astype(np.float64)
    midpoints = fit.scaling.undo(scaled_centers[:-1] / 2 + scaled_centers[1:] / 2)[:, 0]
    return class_edges(values, np.argsort(order)[fit.estimator.labels_], midpoints).tolist()  # type: ignore[no-any-return]


def _clusters(fit: TableFit) -> Answer:
    labels = fit.estimator.labels_
    centers, contrast = profiles(fit.selection.values, labels, fit.n_clusters, fit.selection.weights)
    if fit.scaling.kind == "log":  # in the original units, a long tail would hide every other difference
        contrast = profiles(fit.scaled, labels, fit.n_clusters)[1]
    if fit.scaling.kind == "geo":
        centers = fit.scaling.undo(fit.estimator.cluster_centers_)
        contrast = np.zeros_like(contrast)
        apart = [words.place(*center) for center in centers.tolist()]
    else:
        apart = [words.sets_apart(fit.selection.columns, row) for row in contrast]
    search = fit.search
    firmness = search.firmness_.tolist() if search and search.n_clusters_ > 1 else []
    if search and firmness and search is not fit.estimator:  # one column's classes are numbered by value
        firmness = search.firmness_[np.argsort(search.cluster_centers_[:, 0])].tolist()
    return {
        "k": fit.n_clusters,
        "k_found": int(search.n_clusters_) if search else None,
        "confidence": firmness_word(min(firmness)) if firmness else None,
        "firmness": firmness,
        "next_k": search.next_k_.tolist() if search else [],
        "sse": float(fit.estimator.inertia_),
        "sizes": np.bincount(labels).tolist(),
        "centers": centers.tolist(),
        "sets_apart": apart,
        "contrast": contrast.tolist(),
    }
