"""scikit-learn's protocols for a clusterer, met without importing it."""

import inspect
import os
import sys
import warnings
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from .._data.checks import are_text, check_same_columns, column_names
from .._support.types import Labels


class NotFittedError(ValueError, AttributeError):
    """Raised in place of scikit-learn's when that is not loaded."""


@cache
def _defaults(cls: type) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}


class Clusterer:
    """A subclass stores its constructor's arguments unchanged, and its `fit` sets `labels_` and the columns."""

    _model_attributes: ClassVar[tuple[str, ...]]  # the fitted state that a saved model holds
    _estimator_type = "clusterer"
    _takes_sparse = False
    labels_: Labels
    n_features_in_: int
    feature_names_in_: np.ndarray

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in _defaults(type(self))}  # type: ignore[arg-type]

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments. They are checked by the next fit."""
        known = self.get_params()
        for name in params:
            if name not in known:
                raise ValueError(f"Invalid parameter {name!r} for {type(self).__name__}; it has {', '.join(known)}")
        vars(self).update(params)
        return self

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        raise NotImplementedError

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Labels:
        """Fit, and return each row's cluster."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model as JSON, for `ckmeans.load`."""
        from .model_file import save

        self._check_fitted()
        save(self, path)

    def __repr__(self) -> str:
        defaults = _defaults(type(self))  # type: ignore[arg-type]
        shown = {name: repr(value) for name, value in self.get_params().items()}
        changed = (f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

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
        vars(self).pop("feature_names_in_", None)
        vars(self).pop("_column_keys", None)
        if names is not None:
            setattr(self, "feature_names_in_" if are_text(names) else "_column_keys", names)

    def _check_fitted(self) -> None:
        if not hasattr(self, "cluster_centers_"):
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
            raise error(f"This {type(self).__name__} is not fitted yet: call fit first")

    def _check_names(self, X: Any) -> None:
        self._check_fitted()
        names, fitted = column_names(X), getattr(self, "feature_names_in_", None)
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

    def _check_width(self, width: int) -> None:
        if width != self.n_features_in_:
            name = type(self).__name__
            raise ValueError(f"X has {width} features, but {name} is expecting {self.n_features_in_} features as input")
