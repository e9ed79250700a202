"""What a fitted set of centres can do with new rows: label them, measure them and score them."""

import sys
from importlib import import_module
from typing import Any, Self

import numpy as np

from .._data.checks import check_choice, check_init_columns, column_names
from .._support.types import Floats, Labels
from .estimator import Clusterer


class CenterModel(Clusterer):
    """An estimator whose clusters are the rows nearest to each of `cluster_centers_`."""

    _takes_sparse = True
    cluster_centers_: Floats
    init: Any

    def predict(self, X: Any) -> Labels:
        """Each row's nearest centre. A tie goes to the lower number."""
        return self._open_new(X).assign(self.cluster_centers_)

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre."""
        return self._as_output(self._open_new(X).distances(self.cluster_centers_), X)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the SSE of the rows, so that higher is better."""
        return -self._open_new(X, sample_weight).sse(self.cluster_centers_)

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

    def _first_names(self, X: Any) -> np.ndarray | None:
        """The column names of an X that is about to be fitted."""
        names = column_names(X)
        if names is not None:
            check_init_columns(self.init, names)
        return names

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
