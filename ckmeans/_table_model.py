"""A fitted estimator with the columns and scaling of its table, for rows in their original units; and `load`."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._auto import AutoKMeans
from ._base import model_file
from ._data.checks import are_text, column_names
from ._data.dataset import Part
from ._data.opening import open_array, open_dataset
from ._kmeans import KMeans
from ._minibatch import MiniBatchKMeans
from ._support.types import Doubles, Labels
from ._table.blocks import blocks
from ._table.scaling import Scaling

ESTIMATORS = {kind.__name__: kind for kind in (KMeans, AutoKMeans, MiniBatchKMeans)}

# New rows of the same kind pass the farthest fitted row now and then, but hardly ever by half as much again.
BEYOND_FARTHEST = 1.5
# Without the fitted rows only their mean squared distance is known. In one Gaussian column, the worst case, 1 row in
# 16,000 lies beyond four times its root.
BEYOND_TYPICAL = 4


@dataclass(eq=False)
class TableModel:
    """What the `ckmeans` command saves as model.json, and `ckmeans.load` returns for it."""

    estimator: Any  # fitted on the scaled rows
    columns: list[str]  # empty if they had no names
    scaling: Scaling
    reach: Doubles  # for each centre (each anchor, in AutoKMeans), the distance where "far" begins

    def __post_init__(self) -> None:
        width = self.scaling.check(self.estimator.n_features_in_)
        named = isinstance(self.columns, list) and all(isinstance(name, str) for name in self.columns)
        if not named or len(self.columns) not in (0, width):
            raise ValueError(f"columns must be {width} names")
        if (
            self.reach.dtype.kind != "f"
            or self.reach.shape != (len(_centers(self.estimator)),)
            or not (self.reach >= 0).all()
        ):
            raise ValueError("reach must have a distance for each centre")

    @classmethod
    def from_fit(cls, estimator: Any, columns: list[str], scaling: Scaling, scaled: NDArray[Any]) -> TableModel:
        """Wrap an estimator, and measure its reach on the scaled rows that it was fitted on."""
        farthest = np.zeros(len(_centers(estimator)))
        for _, closest, distance in _measure(estimator, scaled):
            np.maximum.at(farthest, closest, distance)
        # A piece, or a small cluster, has not shown how far its kind can stray. So all pieces of a group reach as far
        # as its widest, and every group at least as far as the usual one.
        groups = estimator.predict(_centers(estimator))
        widest = np.zeros(len(estimator.cluster_centers_))
        np.maximum.at(widest, groups, farthest)
        return cls(estimator, columns, scaling, BEYOND_FARTHEST * np.maximum(widest, np.median(widest))[groups])

    @classmethod
    def from_estimator(cls, estimator: Any) -> TableModel:
        """Wrap an estimator whose rows are no longer at hand."""
        typical = np.sqrt(estimator.inertia_ / len(estimator.labels_)) if hasattr(estimator, "labels_") else np.inf
        estimator = copy.copy(estimator)
        columns = list(vars(estimator).pop("feature_names_in_", []))
        return cls(estimator, columns, Scaling(), np.full(len(_centers(estimator)), BEYOND_TYPICAL * typical))

    @property
    def n_clusters_(self) -> int:
        return len(self.estimator.cluster_centers_)

    @property
    def cluster_centers_(self) -> NDArray[Any]:
        """The estimator's centres, in the original units."""
        return self.scaling.undo(self.estimator.cluster_centers_)

    def predict(self, X: ArrayLike) -> Labels:
        """Each row's cluster. A DataFrame's columns are matched by name, and an array's by position."""
        return self.locate(X)[0]

    def locate(self, X: ArrayLike) -> tuple[Labels, Doubles, NDArray[np.bool_]]:
        """Each row's cluster, its scaled distance to the nearest centre, and whether it is far from every cluster."""
        table: Any = X
        if self.columns and (names := column_names(X)) is not None and are_text(names):
            if missing := [name for name in self.columns if name not in names]:
                raise ValueError(f"X lacks the model's columns {missing}")
            table = table[self.columns]
        rows = open_array(table).rows
        width = self.scaling.check(self.estimator.n_features_in_)
        if rows.shape[1] != width:
            raise ValueError(f"X has {rows.shape[1]} columns, but the model takes {width}")
        return self.locate_scaled(self.scaling.apply(rows))

    def locate_scaled(self, X: NDArray[Any]) -> tuple[Labels, Doubles, NDArray[np.bool_]]:
        centers = _centers(self.estimator)
        parts = []
        for block, closest, distance in _measure(self.estimator, X):
            far = distance > self.reach[closest]
            if far.any():  # a wider cluster may still reach such a row
                far[far] = (block.take(np.flatnonzero(far)).distances(centers) > self.reach).all(axis=1)
            parts.append((distance, far))
        distance, far = map(np.concatenate, zip(*parts, strict=True))
        return self.estimator.predict(X), distance, far

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `ckmeans.load`."""
        scaling = {key: model_file.encode(value) for key, value in vars(self.scaling).items()}
        table = {"columns": self.columns, "scaling": scaling, "reach": model_file.encode(self.reach)}
        model_file.write(model_file.describe(self.estimator) | {"table": table}, path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or the `ckmeans` command wrote.

    An estimator comes back as its own class. The command's model comes back as a `TableModel`, which takes rows in
    their original units. A file that is not a whole model raises `ValueError`.
    """
    with model_file.reading(path) as document:
        if document["estimator"] not in ESTIMATORS:
            raise ValueError(f"{document['estimator']!r} is no estimator")
        estimator = model_file.restore(ESTIMATORS[document["estimator"]], document)
        if "table" not in document:
            return estimator
        table = document["table"]
        scaling = Scaling(**{key: model_file.decode(table["scaling"][key]) for key in vars(Scaling())})
        return TableModel(estimator, table["columns"], scaling, model_file.decode(table["reach"]))


def _centers(estimator: Any) -> NDArray[Any]:
    """The centres that `predict` measures to, unless those are of projected rows."""
    anchors = np.asarray(getattr(estimator, "anchor_centers_", estimator.cluster_centers_))
    return anchors if anchors.shape[1] == estimator.n_features_in_ else estimator.cluster_centers_


def _measure(estimator: Any, X: NDArray[Any]) -> Iterator[tuple[Part, Labels, Doubles]]:
    """Each block of rows as the estimator sees it, with the nearest centres and the distances to them."""
    centers = _centers(estimator)
    for rows in blocks(X):
        block = open_dataset(X[rows], metric=estimator.metric, n_threads=estimator.n_threads).in_memory()
        closest = block.assign(centers)
        offsets = np.subtract(block.rows, centers[closest], dtype=np.float64)
        yield block, closest, np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
