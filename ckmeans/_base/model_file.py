"""The model file's codec: versioned JSON that comes back exactly. Nothing in a file is ever run."""

from __future__ import annotations

import copy
import json
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .._data.checks import is_sparse
from .._support.files import staging

Document: TypeAlias = dict[str, Any]

FORMAT = "ckmeans-model"
VERSION = 2  # raise it whenever what is saved changes, and have `restore` bring the older versions up to date
WIDEST_ITEM = 1024  # bytes: a damaged type of text must not ask for all the memory
OPTIONAL = ("labels_", "feature_names_in_", "_column_keys")  # saved where a model has them


def describe(estimator: Any) -> Document:
    """A fitted estimator's class, settings and `_model_attributes`."""
    name = type(estimator).__name__
    loads_as = next(kind.__name__ for kind in type(estimator).__mro__ if "_model_attributes" in vars(kind))
    if name != loads_as:
        raise TypeError(f"a model file cannot hold a {name}, only a {loads_as} itself")
    params = {}
    for key, value in estimator.get_params(deep=False).items():
        if not (callable(value) or isinstance(value, np.random.RandomState | np.random.Generator)):
            params[key] = encode(value)
        elif key != "callback":
            warnings.warn(f"{key} is an object that JSON cannot hold: it will load as the default", stacklevel=3)
    whole = _as_saved(estimator)
    fitted = {key: encode(getattr(whole, key)) for key in (*whole._model_attributes, *OPTIONAL) if hasattr(whole, key)}
    return {"format": FORMAT, "version": VERSION, "estimator": name, "params": params, "fitted": fitted}


def _as_saved(estimator: Any) -> Any:
    """A copy without the optional attributes that a file cannot hold. It is checked, so that the file will load."""
    saved = copy.copy(estimator)
    if not all(type(key) is int for key in getattr(saved, "_column_keys", ())):
        del saved._column_keys  # such as dates or tuples
    if hasattr(saved, "labels_") and np.max(saved.labels_) >= len(saved.cluster_centers_):
        del saved.labels_  # some centres were dropped by hand
    try:
        saved._check_state()
    except (AttributeError, ValueError) as error:
        raise ValueError(
            f"only the attributes of a fit can be saved, and these were changed by hand: {error}"
        ) from None
    return saved


def restore(kind: Any, document: Document) -> Any:
    """The estimator of class `kind` that `describe` described."""
    estimator = kind(**{key: decode(value) for key, value in document["params"].items()})
    fitted = document["fitted"]
    for key in (*kind._model_attributes, *(key for key in OPTIONAL if key in fitted)):
        if key in fitted or document["version"] == VERSION or not hasattr(kind, key):  # else the class has a default
            setattr(estimator, key, decode(fitted[key]))
    estimator._check_state()
    return estimator


def write(document: Document, path: str | os.PathLike[str]) -> None:
    target = Path(path).resolve()
    with staging(target.parent) as folder:
        (folder / target.name).write_text(_format(document) + "\n", encoding="ascii")


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Document]:
    """A file's document. Whatever goes wrong while it is taken apart becomes a ValueError that names the file."""
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not a model file: it is not valid JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a ckmeans model file")
    if (version := document.get("version")) not in range(1, VERSION + 1):
        raise ValueError(f"{path} has format version {version!r}, and this ckmeans reads {VERSION}: try a newer one")
    try:
        yield document
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def encode(value: Any) -> Any:
    """Arrays keep their type and shape. Python writes every float so that it reads back the same."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    array = np.asarray(value.toarray() if is_sparse(value) else value)
    if array.dtype.names:
        return {"fields": {name: encode(array[name]) for name in array.dtype.names}}
    values = array
    if array.dtype.kind == "f" and not np.isfinite(array).all():  # JSON has no infinity, so that goes as text
        values = np.where(np.isfinite(array), array.astype(object), array.astype(str).astype(object))
    return {"dtype": str(array.dtype), "shape": array.shape, "values": values.tolist()}


def decode(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "fields" in value:
        arrays = {name: decode(field) for name, field in value["fields"].items()}
        rows = zip(*(field.tolist() for field in arrays.values()), strict=True)
        return np.array(list(rows), [(name, field.dtype) for name, field in arrays.items()])
    dtype = np.dtype(value["dtype"])
    if dtype.kind not in "biufUO" or not 0 <= dtype.itemsize <= WIDEST_ITEM:  # a huge size wraps in NumPy 2.0
        raise ValueError(f"no model holds an array of {value['dtype']!r:.60}")
    if dtype.kind in "iu" and (written := np.array(value["values"])).size and written.dtype.kind not in "iu":
        raise ValueError(f"an array of {dtype} holds values that are not whole numbers")
    with np.errstate(over="ignore"):
        array = np.array(value["values"], dtype).reshape(value["shape"])
    return array if array.ndim else array.item()


def encode_fields(record: Any) -> Document:
    """A dataclass of arrays and plain values."""
    return {field.name: encode(getattr(record, field.name)) for field in fields(record)}


def decode_fields(kind: Any, document: Document) -> Any:
    return kind(**{field.name: decode(document[field.name]) for field in fields(kind)})


def _format(value: Any, indent: str = "") -> str:
    """JSON with a line for each setting and each array."""
    if not isinstance(value, dict) or "dtype" in value:
        return json.dumps(value, allow_nan=False, separators=(",", ":"))
    lines = (f"{indent}  {json.dumps(key)}: {_format(item, indent + '  ')}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
