"""scikit-learn's protocols for a clusterer, met without importing it."""

import os
import sys
import warnings
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from .._data.checks import are_text, check_choice, check_same_columns, check_threads, column_names
from .._data.dataset import Dataset
from .._data.opening import METRICS, is_dask, open_dataset
from .._support.types import Floats, Labels
from . import model_file, state
from .routing import MetadataRouting, named_parameters


class NotFittedError(ValueError, AttributeError):
    """Raised in place of scikit-learn's when that is not loaded."""


@cache
def _defaults(cls: type) -> dict[str, Any]:
    return named_parameters(cls)


class Clusterer(MetadataRouting):
    """A subclass stores its constructor's arguments unchanged, and its `fit` sets `labels_` and the columns."""

    _model_attributes: ClassVar[tuple[str, ...]]  # the fitted state that a saved model holds
    _predicts_by: ClassVar[str]  # the attribute without which a model is not fitted
    _estimator_type = "clusterer"
    _takes_sparse = False
    metric: str
    n_threads: int | None
    cluster_centers_: Floats
    inertia_: float
    labels_: Labels
    n_features_in_: int
    feature_names_in_: np.ndarray

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments and, if `deep`, those of any estimator among them."""
        params = {name: getattr(self, name) for name in _defaults(type(self))}  # type: ignore[arg-type]
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{inner}": setting for inner, setting in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments. They are checked by the next fit."""
        known = self.get_params(deep=False)
        for name in params:
            if name.partition("__")[0] not in known:
                raise ValueError(f"Invalid parameter {name!r} for {type(self).__name__}; it has {', '.join(known)}")
        for name, value in sorted(params.items()):  # an estimator comes before its own arguments
            outer, _, inner = name.partition("__")
            if inner:
                getattr(self, outer).set_params(**{inner: value})
            else:
                setattr(self, name, value)
        return self

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        raise NotImplementedError

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Labels:
        """Fit, and return each row's cluster."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model as JSON, for `ckmeans.load`."""
        self._check_fitted()
        model_file.write(model_file.describe(self), path)

    def __repr__(self) -> str:
        defaults = _defaults(type(self))  # type: ignore[arg-type]
        shown = {name: repr(value) for name, value in self.get_params(deep=False).items()}
        changed = (f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getstate__(self) -> dict[str, Any]:
        """Dask's labels are a recipe that holds X, or refers to one cluster's memory."""
        settings = _defaults(type(self))  # type: ignore[arg-type]
        return {key: value for key, value in vars(self).items() if not (is_dask(value) and key not in settings)}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._predicts_by)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags  # only scikit-learn calls this

        return Tags(
            estimator_type="clusterer",
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(["float64", "float32"]) if hasattr(self, "transform") else None,
            input_tags=InputTags(sparse=self._takes_sparse),
        )

    def _remember_columns(self, names: np.ndarray | None, width: int) -> None:
        """Call once a fit has succeeded, with `column_names(X)`."""
        self.n_features_in_ = width
        for key in ("feature_names_in_", "_column_keys"):
            if hasattr(self, key):  # `vars` would make every later use of an attribute slower
                delattr(self, key)
        if names is not None:
            setattr(self, "feature_names_in_" if are_text(names) else "_column_keys", names)

    def _check_fitted(self) -> None:
        if not hasattr(self, self._predicts_by):
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
            raise error(f"This {type(self).__name__} is not fitted yet: call fit first")

    def _open_new(self, X: Any, sample_weight: Any = None) -> Dataset:
        """Open rows that must have the fitted columns."""
        if type(X) is not np.ndarray or hasattr(self, "feature_names_in_") or not hasattr(self, self._predicts_by):
            self._check_fitted()
            self._check_names(X)
        dataset = open_dataset(X, sample_weight, self.metric, self.n_threads)
        width = dataset.shape[1]
        if width != getattr(self, "n_features_in_", width):  # a new model may have been given centres alone
            name = type(self).__name__
            raise ValueError(f"X has {width} features, but {name} is expecting {self.n_features_in_} features as input")
        return dataset

    def _check_names(self, X: Any) -> None:
        names = column_names(X)
        fitted = getattr(self, "feature_names_in_", None)
        if names is not None and not are_text(names):  # numbers name nothing, but show when columns have moved
            if set(names) == set(keys := getattr(self, "_column_keys", names)):
                check_same_columns(keys, names)
            names = None
        if names is not None and fitted is not None:
            check_same_columns(fitted, names)
        elif names is not None:
            warnings.warn(
                f"X has feature names, but {type(self).__name__} was fitted without feature names", stacklevel=4
            )
        elif fitted is not None:
            warnings.warn(
                f"X does not have valid feature names, but {type(self).__name__} was fitted with feature names",
                stacklevel=4,
            )

    def _least_label(self) -> int:
        return 0

    def _check_state(self) -> None:
        """Raise ValueError unless the fitted attributes fit together. A subclass adds its own."""
        check_choice(self.metric, "metric", METRICS)
        check_threads(self.n_threads)
        state.check_whole(self.n_features_in_, "n_features_in_", 1)
        state.check_array(self.cluster_centers_, "cluster_centers_", state.FLOATS, (None, self.n_features_in_))
        k = len(self.cluster_centers_)
        state.check_whole(k, "the length of cluster_centers_", 1)
        state.check_sse(self.inertia_, "inertia_")
        if hasattr(self, "labels_"):
            state.check_array(self.labels_, "labels_", state.INTEGERS, (None,), self._least_label(), k - 1)
            state.check_whole(len(self.labels_), "the length of labels_", 1)
        for key, kind in (("feature_names_in_", str), ("_column_keys", int)):
            if not hasattr(self, key):
                continue
            names = getattr(self, key)
            if np.shape(names) != (self.n_features_in_,) or not all(isinstance(name, kind) for name in names):
                raise ValueError(f"{key} must name each of {self.n_features_in_} columns, but is {names!r:.60}")
