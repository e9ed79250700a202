"""Checks of an estimator's fitted attributes, for a model that comes from a file or goes to one."""

import math
from typing import Any

import numpy as np

from .._data import checks

INTEGERS = (np.dtype(np.int32), np.dtype(np.int64))
LABELS = (np.dtype(np.int32),)
DOUBLES = (np.dtype(np.float64),)
FLOATS = checks.FLOATS


def check_array(
    value: Any,
    name: str,
    dtypes: tuple[np.dtype, ...],
    shape: tuple[int | None, ...],
    least: float = -checks.LARGEST,
    most: float = checks.LARGEST,
) -> None:
    """None in `shape` stands for any length. By default the values must be finite, and NaN never passes."""
    if not isinstance(value, np.ndarray) or value.dtype not in dtypes:
        raise ValueError(f"{name} must be an array of {' or '.join(map(str, dtypes))}, not {value!r:.60}")
    lengths_fit = all(wanted in (None, length) for wanted, length in zip(shape, value.shape, strict=False))
    if value.ndim != len(shape) or not lengths_fit:
        raise ValueError(f"{name} has the wrong shape, {value.shape}")
    if value.size:
        _check_range(float(value.min()), name, least, most)
        _check_range(float(value.max()), name, least, most)


def check_whole(value: Any, name: str, least: int = 0, most: float = 1 << 62) -> None:
    if type(value) is not int:
        raise ValueError(f"{name} must be a whole number, not {value!r:.60}")
    _check_range(value, name, least, most)


def check_sse(value: Any, name: str) -> None:
    """A sum of squares may have overflowed."""
    if isinstance(value, bool) or not isinstance(value, float | int):
        raise ValueError(f"{name} must be a number, not {value!r:.60}")
    _check_range(value, name, 0, math.inf)


def _check_range(value: float, name: str, least: float, most: float) -> None:
    if not least <= value <= most:
        raise ValueError(f"{name} holds {value}, which no fit gives it")
