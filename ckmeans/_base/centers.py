"""What a fitted set of centres can do with new rows: label them, measure them and score them."""

import sys
from functools import partial
from importlib import import_module
from typing import Any, Self

import numpy as np

from .._data.checks import FLOATS, check_choice, check_threads, memory_budget, raise_bad_cell
from .._data.rows import MOST_COPIED_CELLS, Rows, open_rows, weigh
from .._data.tables import SlicedTable, Table, TableSource
from .._fit import bindings
from .._support.types import Doubles, Floats, Labels
from .estimator import Clusterer


def nearest(X: Rows, centers: Floats, n_threads: int | None = None) -> Labels:
    """Each row's nearest centre. X comes from `open_rows`, and for Dask's the result is lazy."""
    centers = np.ascontiguousarray(centers, np.float64)
    try:
        if isinstance(X, np.ndarray):
            return bindings.assign(X, centers, check_threads(n_threads, X.size * len(centers)), memory_budget(X))
        if isinstance(X, Table):
            return X.per_row(partial(nearest, centers=centers), np.int32)
        return bindings.SparseView(X).assign(centers, check_threads(n_threads))
    except bindings.NotFiniteError:
        raise_bad_cell(X)


def distances(X: Rows, centers: Floats, n_threads: int | None = None) -> Floats:
    """The distance from each row to each centre, in X's precision."""
    if isinstance(X, Table):
        return X.per_row(partial(distances, centers=centers), X.dtype, (len(centers),))
    dense = isinstance(X, np.ndarray)
    if dense and X.itemsize < centers.itemsize:
        if X.size > MOST_COPIED_CELLS:
            widened = SlicedTable(X, FLOATS[1], "euclidean", check_threads(n_threads))
            return widened.per_row(partial(distances, centers=centers), X.dtype, (len(centers),))
        with np.errstate(over="ignore"):
            return distances(X.astype(np.float64), centers, n_threads).astype(np.float32)
    try:
        threads, centers = check_threads(n_threads, X.size * len(centers)), np.ascontiguousarray(centers, np.float64)
        return bindings.distances(X, centers, threads) if dense else bindings.SparseView(X).distances(centers, threads)
    except bindings.NotFiniteError:
        raise_bad_cell(X)


def sse(X: Rows, centers: Floats, weights: Doubles | None = None, n_threads: int | None = None) -> float:
    """The weighted sum of squared distances to the nearest centres. `weights` come from `weigh`."""
    centers = np.ascontiguousarray(centers, np.float64)
    if isinstance(X, Table):
        step = X.step(centers)
        with np.errstate(over="ignore"):
            return float(np.ldexp(step.sse, step.exponent))
    try:
        return bindings.Block(X, weights, len(centers), check_threads(n_threads), 0).sse(centers)
    except bindings.NotFiniteError:
        raise_bad_cell(X)


def lloyd_inputs(rows: Rows, weights: Doubles | None) -> tuple[Floats, Doubles | None, Any]:
    """The `X`, `weights` and `source` for `bindings.fit`. Only a dense array can do without given starts."""
    if isinstance(rows, np.ndarray):
        return rows, weights, None
    source = TableSource(rows, nearest) if isinstance(rows, Table) else bindings.SparseView(rows, weights)
    return np.zeros((1, rows.shape[1]), rows.dtype), None, source


class CenterModel(Clusterer):
    """An estimator whose clusters are the rows nearest to each of `cluster_centers_`."""

    _takes_sparse = True
    cluster_centers_: Floats
    metric: str
    n_threads: int | None

    def predict(self, X: Any) -> Labels:
        """Each row's nearest centre. A tie goes to the lower number."""
        return nearest(self._new_rows(X), self.cluster_centers_, self.n_threads)

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre."""
        table = distances(self._new_rows(X), self.cluster_centers_, self.n_threads)
        return self._as_output(table, X)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the SSE of the rows, so that higher is better."""
        rows = self._new_rows(X)
        return -sse(rows, self.cluster_centers_, weigh(rows, sample_weight), self.n_threads)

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

    def _new_rows(self, X: Any) -> Rows:
        """`open_rows` for rows that must have the fitted columns."""
        self._check_names(X)
        rows = open_rows(X, self.metric, self.n_threads)
        if not rows.shape[1] == self.n_features_in_ == self.cluster_centers_.shape[1]:  # they may be set by hand
            self._check_width(rows.shape[1])
            raise ValueError(f"cluster_centers_ has shape {self.cluster_centers_.shape}, but X has {rows.shape}")
        return rows

    def _as_output(self, table: Floats, X: Any) -> Any:
        kind = getattr(self, "_sklearn_output_config", {}).get("transform")
        if kind is None and "sklearn" in sys.modules:
            kind = sys.modules["sklearn"].get_config()["transform_output"]
        if kind in ("pandas", "polars") and not isinstance(table, np.ndarray):
            raise ValueError(
                f"a Dask X gives a lazy Dask array, not a {kind} DataFrame; set_output(transform='default')"
            )
        if kind == "pandas":
            index = X.index if hasattr(X, "iloc") else None
            return import_module(kind).DataFrame(table, index, self.get_feature_names_out(), copy=False)
        if kind == "polars":
            return import_module(kind).DataFrame(table, list(self.get_feature_names_out()), orient="row")
        return table
