"""Each segment's centre in the table's own terms, and its most typical rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data.chunked import SlicedDataset
from .._support.arrays import members, unit_of
from .._support.types import Doubles, Indices
from .._table.blocks import mean_and_spread
from .._table.inputs import Input
from .table_fit import TableFit

SAMPLE = 1 << 18, 1000, 20_000  # cells, and the least and most rows, among which typical ones are looked for


def centers(fit: TableFit) -> list[list[Any]]:
    """For each input, the mean of a segment's rows without blank and wild cells, or its commonest level."""
    selection, labels, k = fit.selection, fit.estimator.labels_, fit.n_clusters
    if fit.scaling.kind == "geo":
        return fit.scaling.undo(fit.estimator.cluster_centers_).tolist()  # type: ignore[no-any-return]
    if not (selection.blanks.any() or len(fit.wild.rows) or fit.preparation.places):
        return by_input(SlicedDataset(selection.values, selection.weights).cluster_means(labels, k), selection.inputs)
    weights = np.ones(len(labels)) if selection.weights is None else selection.weights * unit_of(selection.weights)
    inputs = [one for one in selection.inputs for _ in range(one.width)]
    table = np.empty((k, len(inputs)), object)
    for j, one in enumerate(inputs):
        values = selection.values[:, j].astype(np.float64)
        values[fit.wild.rows[fit.wild.columns == j]] = np.nan
        known = ~np.isnan(values)
        table[:, j] = _column_centers(one, values[known], labels[known], weights[known], k)
    return by_input(table, selection.inputs)


def contrasts(fit: TableFit) -> list[list[Any]]:
    """How far each segment's mean lies above that of all other rows, in standard deviations of the prepared rows."""
    labels, k, n = fit.estimator.labels_, fit.n_clusters, len(fit.scaled)
    if fit.scaling.kind == "geo":
        return [[0.0, 0.0]] * k
    means = SlicedDataset(fit.scaled).cluster_means(labels, k)
    overall, spread = mean_and_spread(fit.scaled)
    others = n - np.bincount(labels, minlength=k)[:, None]
    contrast = (means - overall) / np.where(spread > 0, spread, np.inf) * (n / np.maximum(others, 1))
    return by_input(np.where(others > 0, contrast, 0), fit.selection.inputs)


def by_input(table: np.ndarray, inputs: list[Input]) -> list[list[Any]]:
    """A matrix's rows with an item for each input, so with a list for an embedding."""
    if not any(one.is_embedding for one in inputs):
        return table.tolist()  # type: ignore[no-any-return]
    parts = np.split(table, np.cumsum([one.width for one in inputs])[:-1], axis=1)
    columns = [(part if one.is_embedding else part[:, 0]).tolist() for one, part in zip(inputs, parts, strict=True)]
    return [list(row) for row in zip(*columns, strict=True)]


def typical_rows(fit: TableFit, segments: Sequence[int], count: int) -> list[Indices]:
    """For each of these segments, the different rows of a sample nearest to its centre. Those with blanks come last."""
    rows = fit.rows_of_each_segment(*SAMPLE)
    labels = fit.estimator.labels_[rows]
    offsets = fit.rows.as_measured(rows) - fit.estimator.cluster_centers_[labels]
    offsets *= unit_of(offsets)
    distances = np.einsum("ij,ij->i", offsets, offsets)
    flawed = np.isnan(fit.selection.values[rows]).any(axis=1) | np.isin(rows, fit.wild.rows)
    ranks = np.where(flawed, distances + distances.max(), distances)
    owned = members(labels, fit.n_clusters)
    firsts = (owned[i][np.unique(ranks[owned[i]], return_index=True)[1]] for i in segments)
    return [rows[own[:count]] for own in firsts]


def _column_centers(one: Input, values: Doubles, labels: np.ndarray, weights: Doubles, k: int) -> list[Any]:
    """None for a segment that has no cell in the column."""
    totals = np.bincount(labels, weights, k)
    if one.kind == "category":
        count = len(one.levels)
        votes = np.bincount(labels * np.int64(count) + values.astype(np.int64), weights, k * count)
        found = [one.levels[level] for level in votes.reshape(k, count).argmax(axis=1)]
    else:
        found = np.bincount(labels, values * (weights / np.where(totals > 0, totals, 1)[labels]), k).tolist()
    return [center if total else None for center, total in zip(found, totals, strict=True)]
