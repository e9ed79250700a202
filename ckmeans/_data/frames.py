"""A pandas DataFrame as an array or a sparse matrix, in one copy whatever its columns' types."""

import sys
from importlib.util import find_spec
from typing import Any

import numpy as np

SMALL_FRAME = 1 << 18  # cells, below which a second copy matters less than pandas's time to list the columns' types
BLOCKS = 16  # of rows, each of which may be copied twice more on its way
MOST_DENSITY = 0.25  # at which a frame with some dense columns is still taken as sparse: a stored value takes 12 bytes


def is_frame(X: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(X, pandas.DataFrame)


def number_type(frame: Any) -> np.dtype | None:
    """A NumPy type that holds all its columns, if they are all real numbers or flags."""
    types = {getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)) for dtype in frame.dtypes}
    if types and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in types):
        return np.result_type(*types)
    return None


def is_a_view(frame: Any) -> bool:
    """Whether NumPy can see its cells where they lie."""
    corner = frame.iloc[:1]
    return np.may_share_memory(np.asarray(corner), np.asarray(corner))


def to_array(frame: Any, dtype: np.dtype) -> np.ndarray:
    """In C order, and with NaN for a missing cell."""
    out = np.empty(frame.shape, dtype)
    step = 1 + max(len(frame) // BLOCKS, SMALL_FRAME // frame.shape[1])
    for start in range(0, len(frame), step):
        out[start : start + step] = frame.iloc[start : start + step].to_numpy(dtype, na_value=np.nan)
    return out


def is_sparse_frame(X: object) -> bool:
    """Whether X is a large frame of numbers that stores few of its cells, and leaves out zeros."""
    if not is_frame(X):
        return False
    frame: Any = X
    if frame.size < SMALL_FRAME:
        return False
    sparse_columns = [j for j, dtype in enumerate(frame.dtypes) if _omits_zeros(dtype)]
    if not sparse_columns or number_type(frame) is None or find_spec("scipy") is None:
        return False
    dense_cells = len(frame) * (frame.shape[1] - len(sparse_columns))
    return bool(dense_cells <= MOST_DENSITY * frame.size)


def to_sparse(frame: Any, dtype: np.dtype) -> Any:
    """A SciPy CSC matrix."""
    from scipy.sparse import csc_array

    values = []
    rows = []
    for _, column in frame.items():
        if _omits_zeros(column.dtype):
            rows.append(column.array.sp_index.to_int_index().indices)
            values.append(column.array.sp_values)
        else:
            cells = column.to_numpy(dtype, na_value=np.nan)
            rows.append(np.flatnonzero(cells))
            values.append(cells[rows[-1]])
    starts = np.cumsum([0, *map(len, rows)])
    return csc_array((np.concatenate(values, dtype=dtype), np.concatenate(rows), starts), frame.shape)


def _omits_zeros(dtype: Any) -> bool:
    fill = getattr(dtype, "fill_value", None)
    return isinstance(fill, int | float | np.number | np.bool_) and bool(fill == 0)
