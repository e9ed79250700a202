"""Names for the kinds of array that pass between modules."""

from typing import Any, TypeAlias

import numpy as np

Floats: TypeAlias = np.ndarray[Any, np.dtype[np.floating[Any]]]  # float32 or float64
Doubles: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Labels: TypeAlias = np.ndarray[Any, np.dtype[np.int32]]
Indices: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
