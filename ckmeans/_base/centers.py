"""What a fitted set of centres can do with new rows: label them, measure them and score them."""

import sys
from functools import partial
from importlib import import_module
from typing import Any, Self

import numpy as np

from .._data import checks
from .._data.dataset import Dataset, Part
from .._data.rowwise import are_usable_centers
from .._support.types import Floats, Labels
from . import state
from .estimator import Clusterer
from .memberships import memberships
from .routing import Request


class CenterModel(Clusterer):
    """An estimator whose clusters are the rows nearest to each of `cluster_centers_`."""

    _predicts_by = "cluster_centers_"
    _takes_sparse = True
    cluster_centers_: Floats
    init: Any
    _total_weight = 0.0  # of the rows behind `inertia_`. A model of version 1 does not know it

    def predict(self, X: Any) -> Labels:
        """Each row's nearest centre. A tie goes to the lower number."""
        dataset = self._open_new(X)
        labels: Labels | None = dataset.scan(self.cluster_centers_, None)
        return dataset.assign(self._centers_for(dataset)) if labels is None else labels

    def nearest(self, X: Any, m: int) -> tuple[Floats, Labels]:
        """The distances and the numbers of each row's m nearest centres, nearest first. Ties go as in `predict`."""
        dataset = self._open_new(X)
        m = checks.check_count(m, "m")
        found: tuple[Floats, Labels] | None = dataset.scan(self.cluster_centers_, m)
        if found is not None:
            return found
        centers = self._centers_for(dataset)
        if m > len(centers):
            raise ValueError(f"m must be at most the number of centres, {len(centers)}, not {m}")
        return dataset.nearest(centers, m)

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre."""
        dataset = self._open_new(X)
        return self._as_output(dataset.distances(self._centers_for(dataset)), X)

    def memberships(self, X: Any) -> Any:
        """Each row's share in each cluster. A row's shares add up to 1, and the largest is that of its label."""
        dataset = self._open_new(X)
        centers = self._centers_for(dataset)
        if isinstance(dataset, Part):  # whose table then needs no copy
            return _memberships(centers, dataset)
        return dataset.per_row(partial(_memberships, centers), dataset.dtype, (len(centers),))

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the SSE of the rows, so that higher is better."""
        dataset = self._open_new(X, sample_weight)
        return -dataset.sse(self._centers_for(dataset))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns of `transform`."""
        self._check_fitted()
        if input_features is not None:
            if list(input_features) != list(getattr(self, "feature_names_in_", input_features)):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != getattr(self, "n_features_in_", len(input_features)):
                raise ValueError(
                    f"input_features should have length equal to number of features ({self.n_features_in_})"
                )
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(len(self.cluster_centers_))], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" DataFrame, or by "default" an array."""
        if transform is not None:
            checks.check_choice(transform, "transform", ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": transform}  # the name that `clone` copies
        return self

    def set_score_request(self, **requests: Request) -> Self:
        """Say whether scikit-learn's metadata routing is to pass `sample_weight` to `score`."""
        return self._set_request("score", requests)

    def _centers_for(self, dataset: Dataset) -> Floats:
        """`cluster_centers_`, which may have been set or edited by hand, checked against these rows."""
        centers = self.cluster_centers_
        d = dataset.shape[1]
        if not are_usable_centers(centers, d, checks.LARGEST):
            centers = checks.check_given_centers(centers, "cluster_centers_")
            if centers.shape[1] != d:
                raise ValueError(f"cluster_centers_ has shape {centers.shape}, but X has {dataset.shape}")
        if dataset.metric == "cosine" and not abs(np.vecdot(centers, centers) - 1).max() < checks.UNIT_TOLERANCE:
            centers = checks.unit_rows(centers, "cluster_centers_")
        return centers

    def _check_state(self) -> None:
        super()._check_state()
        state.check_sse(self._total_weight, "_total_weight")

    def _first_names(self, X: Any) -> np.ndarray | None:
        """The column names of an X that is about to be fitted."""
        names = checks.column_names(X)
        if names is not None:
            checks.check_init_columns(self.init, names)
        return names

    def _as_output(self, table: Floats, X: Any) -> Any:
        kind = self._sklearn_output_config.get("transform") if hasattr(self, "_sklearn_output_config") else None
        if kind is None and "sklearn" in sys.modules:
            kind = sys.modules["sklearn"].get_config()["transform_output"]
        if kind is None or kind == "default":
            return table
        if not isinstance(table, np.ndarray):
            raise ValueError(
                f"a Dask X gives a lazy Dask array, not a {kind} DataFrame; set_output(transform='default')"
            )
        if kind == "pandas":
            index = X.index if hasattr(X, "iloc") else None
            return import_module(kind).DataFrame(table, index, self.get_feature_names_out(), copy=False)
        return import_module(kind).DataFrame(table, list(self.get_feature_names_out()), orient="row")


def _memberships(centers: Floats, part: Part) -> Floats:
    return memberships(part, part.distances(centers), part.assign(centers))
