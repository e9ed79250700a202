"""What a fitted set of centres can do with new rows: label them, measure them and score them."""

import math
import sys
from importlib import import_module
from typing import Any, Self

import numpy as np

from . import _native
from ._checks import check_choice, check_threads, check_weights, memory_budget, raise_bad_cell, unit_rows
from ._estimator import Clusterer
from ._types import Doubles, Floats, Labels

METRICS = "euclidean", "cosine"


def nearest(X: Floats, centers: Floats, n_threads: int | None = None) -> Labels:
    """Each row's nearest centre. X has passed `check_matrix`."""
    try:
        threads = check_threads(n_threads, X.size * len(centers))
        return _native.assign(X, np.ascontiguousarray(centers, np.float64), threads, memory_budget(X))
    except _native.NotFiniteError:
        raise_bad_cell(X)


def distances(X: Floats, centers: Floats, n_threads: int | None = None) -> Floats:
    """The distance from each row to each centre, in X's precision."""
    if X.itemsize < centers.itemsize:
        with np.errstate(over="ignore"):
            return distances(X.astype(np.float64), centers, n_threads).astype(np.float32)
    try:
        threads = check_threads(n_threads, X.size * len(centers))
        return _native.distances(X, np.ascontiguousarray(centers, np.float64), threads)
    except _native.NotFiniteError:
        raise_bad_cell(X)


def sse(X: Floats, centers: Floats, weights: Doubles | None = None, n_threads: int | None = None) -> float:
    """The weighted sum of squared distances to the nearest centres."""
    try:
        step = _native.Block(X, weights, len(centers), check_threads(n_threads), 0).step(centers)
    except _native.NotFiniteError:
        raise_bad_cell(X)
    try:
        return math.ldexp(step.sse, step.exponent)
    except OverflowError:
        return math.inf


class CenterModel(Clusterer):
    """An estimator whose clusters are the rows nearest to each of `cluster_centers_`."""

    cluster_centers_: Floats
    metric: str
    n_threads: int | None

    def predict(self, X: Any) -> Labels:
        """Each row's nearest centre. A tie goes to the lower number."""
        return nearest(self._in_metric(self._check_new_rows(X)), self.cluster_centers_, self.n_threads)

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre."""
        table = distances(self._in_metric(self._check_new_rows(X)), self.cluster_centers_, self.n_threads)
        return self._as_output(table, X)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the SSE of the rows, so that higher is better."""
        rows = self._in_metric(self._check_new_rows(X))
        return -sse(rows, self.cluster_centers_, check_weights(sample_weight, len(rows)), self.n_threads)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns of `transform`."""
        self._check_fitted()
        if input_features is not None:
            if list(input_features) != list(getattr(self, "feature_names_in_", input_features)):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to number of features ({self.n_features_in_})"
                )
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(len(self.cluster_centers_))], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" DataFrame, or by "default" an array."""
        if transform is not None:
            check_choice(transform, "transform", ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": transform}  # the name that `clone` copies
        return self

    def _as_output(self, table: Floats, X: Any) -> Any:
        kind = getattr(self, "_sklearn_output_config", {}).get("transform")
        if kind is None and "sklearn" in sys.modules:
            kind = sys.modules["sklearn"].get_config()["transform_output"]
        if kind == "pandas":
            index = X.index if hasattr(X, "iloc") else None
            return import_module(kind).DataFrame(table, index, self.get_feature_names_out(), copy=False)
        if kind == "polars":
            return import_module(kind).DataFrame(table, list(self.get_feature_names_out()), orient="row")
        return table

    def _in_metric(self, rows: Floats, name: str = "X") -> Floats:
        if self.metric == "euclidean":
            return rows
        check_choice(self.metric, "metric", METRICS)
        return unit_rows(rows, name)
