"""Save fitted models as versioned JSON, and load them again exactly. Nothing in a file is ever run."""

from __future__ import annotations

import json
import math
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .._auto import AutoKMeans
from .._data.checks import check_centers, is_sparse
from .._kmeans import KMeans
from .._minibatch import MiniBatchKMeans
from .._support.files import staging
from .._table.scaling import Scaling
from .._table_model import TableModel

FORMAT = "ckmeans-model"
VERSION = 1  # raise it whenever what is saved changes, and have `load` bring the older versions up to date
ESTIMATORS: dict[str, Any] = {kind.__name__: kind for kind in (KMeans, AutoKMeans, MiniBatchKMeans)}
OPTIONAL = ("labels_", "feature_names_in_", "_column_keys")  # saved where a model has them


def save(model: Any, path: str | os.PathLike[str]) -> None:
    estimator = model.estimator if isinstance(model, TableModel) else model
    name = type(estimator).__name__
    if name not in ESTIMATORS:
        raise TypeError(f"a model file cannot hold a {name}, only {', '.join(ESTIMATORS)}")
    params = {}
    for key, value in estimator.get_params().items():
        if not (callable(value) or isinstance(value, np.random.RandomState | np.random.Generator)):
            params[key] = _encode(value)
        elif key != "callback":
            warnings.warn(f"{key} is an object that JSON cannot hold: it will load as the default", stacklevel=3)
    kept = [key for key in OPTIONAL if isinstance(getattr(estimator, key, None), np.ndarray)]
    if "_column_keys" in kept and not all(type(key) is int for key in estimator._column_keys):
        kept.remove("_column_keys")  # such as dates or tuples, which JSON cannot hold
    fitted = {key: _encode(getattr(estimator, key)) for key in (*estimator._model_attributes, *kept)}
    document = {"format": FORMAT, "version": VERSION, "estimator": name, "params": params, "fitted": fitted}
    if isinstance(model, TableModel):
        scaling = {key: _encode(value) for key, value in vars(model.scaling).items()}
        document["table"] = {"columns": model.columns, "scaling": scaling, "reach": _encode(model.reach)}
    target = Path(path).resolve()
    with staging(target.parent) as folder:
        (folder / target.name).write_text(_format(document) + "\n", encoding="ascii")


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or the `ckmeans` command wrote.

    An estimator comes back as its own class. The command's model comes back as a `TableModel`, which takes rows in
    their original units. A file that is not a whole model raises `ValueError`.
    """
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not a model file: it is not valid JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a ckmeans model file")
    if (version := document.get("version")) != VERSION:
        raise ValueError(f"{path} has format version {version!r}, and this ckmeans reads {VERSION}: try a newer one")
    try:
        estimator = _restore(document)
        if "table" not in document:
            return estimator
        table = document["table"]
        scaling = Scaling(**{key: _decode(table["scaling"][key]) for key in vars(Scaling())})
        return TableModel(estimator, table["columns"], scaling, _decode(table["reach"]))
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _restore(document: dict[str, Any]) -> Any:
    if document["estimator"] not in ESTIMATORS:
        raise ValueError(f"{document['estimator']!r} is no estimator")
    kind = ESTIMATORS[document["estimator"]]
    estimator = kind(**{key: _decode(value) for key, value in document["params"].items()})
    fitted = document["fitted"]
    for key in kind._model_attributes:
        setattr(estimator, key, _decode(fitted[key]))
    _check(estimator)
    for key in (key for key in OPTIONAL if key in fitted):
        setattr(estimator, key, value := _decode(fitted[key]))
        if value.ndim != 1 or not len(value) or (key != "labels_" and len(value) != estimator.n_features_in_):
            raise ValueError(f"{key} has the wrong shape")
    return estimator


def _check(estimator: Any) -> None:
    """Raise unless the restored attributes fit together."""
    width, k = estimator.n_features_in_, len(estimator.cluster_centers_)
    for key in estimator._model_attributes:
        value = getattr(estimator, key)
        if not isinstance(value, np.ndarray | int | float):
            raise ValueError(f"{key} is {value!r}")
        if key.endswith("centers_"):
            check_centers(centers := np.asarray(value, np.float64), len(centers), width, np.dtype(np.float64), key)
        if key.endswith(("groups_", "regions_")):
            numbers, rows = np.asarray(value), len(getattr(estimator, key.split("_")[0] + "_centers_"))
            most = k if key.endswith("groups_") else rows
            if numbers.dtype.kind != "i" or numbers.shape != (rows,) or numbers.min() < 0 or numbers.max() >= most:
                raise ValueError(f"{key} must give a number below {most} for each of {rows} centres")
    estimator.predict(np.ones((1, width)))


def _encode(value: Any) -> Any:
    """Arrays keep their type and shape. Python writes every float so that it reads back the same."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    array = np.asarray(value.toarray() if is_sparse(value) else value)
    if array.dtype.names:
        return {"fields": {name: _encode(array[name]) for name in array.dtype.names}}
    values = array
    if array.dtype.kind == "f" and not np.isfinite(array).all():  # JSON has no infinity, so that goes as text
        values = np.where(np.isfinite(array), array.astype(object), array.astype(str).astype(object))
    return {"dtype": str(array.dtype), "shape": array.shape, "values": values.tolist()}


def _decode(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "fields" in value:
        fields = {name: _decode(field) for name, field in value["fields"].items()}
        rows = zip(*(field.tolist() for field in fields.values()), strict=True)
        return np.array(list(rows), [(name, field.dtype) for name, field in fields.items()])
    array = np.array(value["values"], value["dtype"]).reshape(value["shape"])
    return array if array.ndim else array.item()


def _format(value: Any, indent: str = "") -> str:
    """JSON with a line for each setting and each array."""
    if not isinstance(value, dict) or "dtype" in value:
        return json.dumps(value, allow_nan=False, separators=(",", ":"))
    lines = (f"{indent}  {json.dumps(key)}: {_format(item, indent + '  ')}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
