"""The answer: a fit's results as plain data, which is printed as JSON or put into words."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._explain.explanation import explain
from .._explain.places import describe_places
from .._find_k.firmness import firmness_word
from .._prepare.preparation import WildCells
from .._segments.centers import centers, contrasts, typical_rows
from .._segments.norms import Unusual
from .._segments.other_k import Level, compare_levels, own_trial
from .._segments.prediction import Prediction, for_all_rows
from .._segments.table_fit import TableFit
from .._support.arrays import class_edges
from .._support.types import Doubles, Indices
from .._table.columns import Column, Measure, rows_of
from .._table.inputs import owners
from .._table.selection import Selection
from .._table.table import Table
from .._table.text import printable
from . import findings
from .decisions import preparation_lines
from .words import Answer

MOST_ROW_NUMBERS = 1000  # in any list of rows; labelled.csv shows them all
EXAMPLES = 3  # for each segment
MOST_EXAMPLE_CELLS = 40
ARRAY_SAMPLE = 1 << 19, 1000, 1 << 19  # cells, and the least and most rows, that an array's profiles are taken from


def describe(fit: TableFit) -> Answer:
    numbers = fit.table.rows[fit.selection.usable]
    answer = _clusters(fit) | account(fit.table, fit.selection) | _preparation(fit, numbers)
    answer |= _explanation(fit) | _trust(fit) | _unusual(fit.norms.unusual(fit.rows), numbers)
    answer["examples"] = _examples(fit, answer)
    answer["min_size"] = getattr(fit.estimator, "min_size", None)
    answer["max_size"] = getattr(fit.estimator, "max_size", None)
    if fit.selection.weights is not None:
        answer["weight_column"] = fit.selection.weight_column
        answer["weights"] = np.bincount(fit.estimator.labels_, fit.selection.weights).tolist()
    if fit.scaled.shape[1] == 1 and fit.selection.inputs[0].kind == "number":
        answer["edges"] = _edges(fit)
    if fit.trace:
        answer["trace"] = fit.trace.steps
    answer["preparation"] = preparation_lines(answer)
    return answer


def describe_prediction(table: Table, selection: Selection, prediction: Prediction) -> Answer:
    labels = prediction.rows.labels
    numbers = table.rows[selection.usable]
    k = len(prediction.rows.estimator.cluster_centers_)
    answer = {
        "k": k,
        "sizes": np.bincount(labels[labels >= 0], minlength=k).tolist(),
        "labels": for_all_rows(labels.astype(object), selection.usable, None).tolist(),
        "far_rows": numbers[prediction.distances_and_far[1]].tolist(),
        "drift": prediction.drift,
    }
    answer |= _unusual(prediction.unusual(), numbers) | account(table, selection)
    answer["warnings"] += prediction.warnings
    return answer | _flaws(selection, prediction.rows.wild, numbers)


def account(table: Table, selection: Selection) -> Answer:
    """What was read, used and left out."""
    return {
        "read_as": table.read_as,
        "rows": len(table.rows),
        "rows_used": len(selection.values),
        "rows_left_out": _row_lists(selection.skipped),
        "strays": _row_lists(selection.strays),
        "columns": selection.columns,
        "columns_left_out": selection.left_out,
        "warnings": [*selection.caveats, *selection.warnings],
    }


def _row_lists(lists: dict[str, Indices]) -> Answer:
    return {key: {"count": len(rows), "rows": rows[:MOST_ROW_NUMBERS].tolist()} for key, rows in lists.items()}


def _clusters(fit: TableFit) -> Answer:
    search = fit.search
    firmness = []
    if search and fit.are_groups:
        firmness = search.firmness_.tolist()
        if search is not fit.estimator:  # one column's classes are numbered by value
            firmness = search.firmness_[np.argsort(search.cluster_centers_[:, 0])].tolist()
    return {
        "k": fit.n_clusters,
        "k_asked": fit.options.k or list(fit.options.ks) or None,
        "k_found": fit.k_found,
        "k_from": fit.kind,
        "confidence": firmness_word(min(firmness)) if firmness else None,
        "firmness": firmness,
        "next_k": search.next_k_.tolist() if search else [],
        "sse": float(fit.estimator.inertia_),
        "sizes": np.bincount(fit.estimator.labels_, minlength=fit.n_clusters).tolist(),
        "centers": centers(fit),
        "contrast": contrasts(fit),
    }


def _preparation(fit: TableFit, numbers: Indices) -> Answer:
    inputs = fit.selection.inputs
    logged = owners(inputs)[np.flatnonzero(fit.scaling.unit)]
    return _flaws(fit.selection, fit.wild, numbers) | {
        "scale": fit.scaling.kind,
        "scale_reason": fit.plan.reason,
        "logged": [inputs[at].name for at in logged],
        "metric": fit.estimator.metric,
        "categories": [one.name for one in inputs if one.kind == "category"],
        "categories_muted": fit.preparation.muted,
        "embeddings": [
            {"column": one.name, "width": one.width, "text_model": one.text_model} for one in inputs if one.is_embedding
        ],
        "described": fit.selection.described,
    }


def _flaws(selection: Selection, wild: WildCells, numbers: Indices) -> Answer:
    """The cells that were blank or wild."""
    names = [selection.inputs[at].name for at in owners(selection.inputs)]
    cells = zip(*(part[:MOST_ROW_NUMBERS].tolist() for part in wild), strict=True)
    return {
        "blanks": {name: n for name, n in zip(names, selection.blanks.tolist(), strict=True) if n},
        "wild": [
            {"row": int(numbers[row]), "column": names[column], "value": value, "blanked": blanked}
            for row, column, value, blanked in cells
        ],
        "n_wild": len(wild.rows),
    }


def _explanation(fit: TableFit) -> Answer:
    selection = fit.selection
    columns: list[Column] = selection.profiled
    rows: Any = slice(None)
    if fit.table.array is not None:
        rows = fit.rows_of_each_segment(*ARRAY_SAMPLE)
        values = np.array(selection.values[rows].T, np.float64, order="C")
        columns = [*map(Measure, selection.columns, values), *(rows_of(column, rows) for column in columns)]
    used = [one.name for one in selection.inputs if one.name not in fit.preparation.muted]
    labels = fit.estimator.labels_[rows]
    weights = None if selection.weights is None else selection.weights[rows]
    explanation = explain(_without_codes(columns, fit), used, labels, fit.n_clusters, weights)
    explanation["rows_profiled"] = len(labels)
    if fit.scaling.kind == "geo":
        explanation |= describe_places(explanation["profiles"], centers(fit))
    return explanation


def _without_codes(columns: list[Column], fit: TableFit) -> list[Column]:
    """A code for "unknown" is a blank, as it was to the fit. Or a segment would have -330 children on average."""
    wild = fit.wild
    is_code = wild.blanked & fit.preparation.are_codes(wild.columns, wild.values)
    inputs = fit.selection.inputs
    codes = {
        inputs[owners(inputs)[at]].name: np.unique(wild.values[is_code & (wild.columns == at)])
        for at in np.unique(wild.columns[is_code])
    }
    return [
        replace(column, values=np.where(np.isin(column.values, codes[column.name]), np.nan, column.values))
        if isinstance(column, Measure) and column.name in codes
        else column
        for column in columns
    ]


def _trust(fit: TableFit) -> Answer:
    own = own_trial(fit)
    return {"stability": _plain(own.stability), "other_k": [_level(level) for level in compare_levels(fit, own)]}


def _level(level: Level) -> Answer:
    return {
        "k": len(level.sizes),
        "sizes": level.sizes.tolist(),
        "stability": _plain(level.trial.stability),
        "silhouette": _plain(np.array([level.trial.silhouette]))[0],
        "from_previous": None if level.from_previous is None else level.from_previous.astype(np.int64).tolist(),
    }


def _plain(values: Doubles) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]


def _unusual(unusual: Unusual, numbers: Indices) -> Answer:
    found = zip(numbers[unusual.rows[:MOST_ROW_NUMBERS]].tolist(), unusual.columns, unusual.scores, strict=False)
    listed = [{"row": row, "column": column, "score": float(score)} for row, column, score in found]
    return {"unusual": listed, "n_unusual": len(unusual.rows)}


def _examples(fit: TableFit, answer: Answer) -> list[list[Answer]]:
    """For each segment that is shown to people. The cells that name a row come first, then those that matter most."""
    ranked = sorted(answer["profiles"], key=lambda each: (each["kind"] != "text", not each["used"]))
    places = {name: i for i, name in enumerate(fit.table.names)}
    columns = {each["column"]: places[each["column"]] for each in ranked[:MOST_EXAMPLE_CELLS]}
    in_table = np.flatnonzero(fit.selection.usable)
    shown = findings.shown_segments(answer)
    typical = dict(zip(shown, typical_rows(fit, shown, EXAMPLES), strict=True))
    return [[_example(fit.table, in_table[row], columns) for row in typical.get(i, ())] for i in range(fit.n_clusters)]


def _example(table: Table, row: int, columns: dict[str, int]) -> Answer:
    if table.array is not None:
        cells = {name: f"{table.array[row, place]:.6g}" for name, place in columns.items()}
    else:
        found = {name: table.cells[place][int(row)].as_py() for name, place in columns.items()}
        cells = {name: "" if cell is None else printable(str(cell)) for name, cell in found.items()}
    return {"row": int(table.rows[row]), "cells": cells}


def _edges(fit: TableFit) -> list[float]:
    """The boundaries of one column's classes, from the lowest, in its own units."""
    order = np.argsort(fit.estimator.cluster_centers_[:, 0])
    values = fit.selection.values[:, 0].astype(np.float64)
    scaled_centers = fit.estimator.cluster_centers_[order].astype(np.float64)
    midpoints = fit.scaling.undo(scaled_centers[:-1] / 2 + scaled_centers[1:] / 2)[:, 0]
    return class_edges(values, np.argsort(order)[fit.estimator.labels_], midpoints).tolist()  # type: ignore[no-any-return]
