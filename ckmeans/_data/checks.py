"""Every check of what users pass in. Each returns the form that the engine takes."""

import math
import mmap
import os
import sys
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._engine.limits import MAX_CLUSTERS, WEIGHT_RANGE
from .._engine.runtime.threads import default_threads
from .._support.types import Doubles, Floats, Labels
from . import frames
from .rowwise import are_usable_centers, csr_flaw, unit_values

MAX_SPARSE_COLUMNS = (1 << 31) - 1  # the engine keeps a column's number in 32 bits
MAPPED_BUDGET = 192 << 20  # bytes spent on labels, bounds and packed rows when X is memory-mapped
MOST_COPIED_CELLS = 1 << 23  # of a memory-mapped array that must be converted: 64 MiB of float64
SMALL_JOB = 1 << 17  # cells times centres: asking the OS about threads would be a visible part of its time
CELLS_PER_SLICE = 1 << 22
UNIT_TOLERANCE = 1e-4  # of a centre's squared length, which float32 sums to well within this
LARGEST = sys.float_info.max
LARGEST_FLOAT32 = 3.4e38
FLOATS = np.dtype(np.float32), np.dtype(np.float64)
ENGINE_TYPES = *FLOATS, np.dtype(np.float16), np.dtype(np.uint8), np.dtype(np.int8)


def is_sparse(X: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def check_matrix(X: Any, name: str = "X") -> Floats:
    """X as an aligned float32 or float64 matrix in C order, copied only if it is not one.

    The cells are not looked at: the engine meets any NaN on its way, and `check_finite` then says where.
    """
    if type(X) is not np.ndarray:
        X = _as_array(X, name)
    if X.ndim != 2 or not X.size:
        check_shape(X, name)
    if is_ready(X):
        return X  # type: ignore[no-any-return]
    return _as_floats(X, name, float_type(X.dtype))


def check_rows(X: Any) -> np.ndarray:
    """As `check_matrix`, but X keeps any type and layout that the engine can read."""
    if type(X) is not np.ndarray:
        X = _as_array(X, "X")
    if X.dtype not in ENGINE_TYPES:
        return check_matrix(X)
    check_shape(X)
    return X if is_readable(X) else np.array(X, order="C")


def is_ready(values: np.ndarray) -> bool:
    """Whether these are plain floats, which all code can read where they lie."""
    flags = values.flags
    return values.dtype in FLOATS and flags.c_contiguous and flags.aligned


def is_readable(X: np.ndarray) -> bool:
    """Whether the engine can read this matrix where it lies."""
    return X.dtype in ENGINE_TYPES and X.flags.aligned and (X.shape[1] == 1 or X.strides[1] == X.itemsize)


def check_shape(X: Any, name: str = "X") -> None:
    if X.ndim != 2:
        message = f"{name} must be a table of rows and columns, but has {X.ndim} dimension(s)"
        if X.ndim < 2:
            message += "; Reshape your data with reshape(-1, 1) for one column, or reshape(1, -1) for one row"
        raise ValueError(message)
    if 0 in X.shape:
        what = "sample(s)" if X.shape[1] else "feature(s)"
        raise ValueError(f"{name} has 0 {what} (shape={X.shape}) while a minimum of 1 is required.")


def float_type(dtype: Any) -> np.dtype:
    """The precision in which values of this type are clustered."""
    return FLOATS[0] if dtype.kind == "f" and dtype.itemsize <= 4 else FLOATS[1]


def check_sparse(X: Any) -> Any:
    """X as a CSR matrix of float32 or float64 that stores no cell twice, copied only if it is not one."""
    check_shape(X)
    if X.shape[1] > MAX_SPARSE_COLUMNS:
        raise ValueError(f"X has {X.shape[1]} columns, and centres are dense: at most {MAX_SPARSE_COLUMNS} are taken")
    if frames.is_frame(X):
        X = frames.to_sparse(X, float_type(frames.number_type(X)))
    X = X.tocsr()
    starts = np.require(X.indptr, X.indices.dtype, ["C", "A"])
    columns = np.require(X.indices, None, ["C", "A"])
    flaw = csr_flaw(starts, columns[: len(X.data)], X.shape[1])
    if flaw == "bounds" or len(starts) != X.shape[0] + 1:
        raise ValueError("X is not a valid sparse matrix: its indices or indptr point outside it")
    if flaw or not is_ready(X.data) or starts is not X.indptr or columns is not X.indices:
        X = type(X)((_as_floats(X.data, "X", float_type(X.dtype)), columns.copy(), starts.copy()), X.shape)
        if flaw:
            X.sum_duplicates()
    return X


def _as_array(X: Any, name: str) -> np.ndarray:
    if is_sparse(X):
        raise TypeError(f"{name} is sparse, which only KMeans and MiniBatchKMeans take; use those, or {name}.toarray()")
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        raise ValueError(f"{name} has masked cells, the first at {_place(np.argwhere(X.mask)[0])}; drop or fill them")
    if name == "X" and (X is None or isinstance(X, str | bytes | os.PathLike | dict)):
        raise ValueError(f"X must be an array or a DataFrame of numbers, not {X!r:.60}")
    if frames.is_frame(X):
        return _frame_as_array(X)
    try:
        return np.asarray(X)
    except ValueError as error:
        raise ValueError(f"{name} must have the same number of cells in every row") from error


def _frame_as_array(frame: Any) -> np.ndarray:
    """NumPy would lay it out by columns first, and make an object of each cell where nullable types or flags are."""
    small = frame.size < frames.SMALL_FRAME
    if small and (cells := np.asarray(frame)).dtype != object:
        return cells
    dtype = frames.number_type(frame)
    if dtype is None or not frame.size or (not small and frames.is_a_view(frame)):
        return np.asarray(frame)
    return frames.to_array(frame, float_type(dtype))


def _as_floats(values: np.ndarray, name: str, dtype: Any) -> Floats:
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    if values.dtype.kind in "mMV":
        raise ValueError(f"{name} holds {values.dtype} values; turn them into numbers first")
    try:
        return np.array(values, dtype, order="C")
    except (TypeError, ValueError) as error:
        for place, cell in np.ndenumerate(values):
            try:
                float(cell)
            except (TypeError, ValueError):
                kind = TypeError if isinstance(cell, dict | list | set | tuple) else ValueError
                shown = cell.item() if isinstance(cell, np.generic) else cell
                raise kind(f"{name} has {shown!r:.60} at {_place(place)}, which is not a number ({error})") from None
        raise


def _place(index: Any) -> str:
    return ", ".join(f"{axis} {int(at)}" for axis, at in zip(("row", "column"), index, strict=False))


def check_finite(X: Any, name: str = "X", first_row: int = 0) -> None:
    """X is an array or a CSR matrix."""
    values = X if isinstance(X, np.ndarray) else X.data[: X.nnz]
    step = max(1, CELLS_PER_SLICE * len(values) // max(1, values.size))
    for start in range(0, len(values), step):
        finite = np.isfinite(values[start : start + step])
        if not finite.all():
            place = np.argwhere(~finite)[0]
            place[0] += start
            what = "NaN" if np.isnan(values[tuple(place)]) else "infinity"
            if values is not X:
                place = np.array([np.searchsorted(X.indptr, place[0], "right") - 1, X.indices[place[0]]])
            place[0] += first_row
            raise ValueError(f"{name} contains {what} at {_place(place)} (counting from 0); drop or fill it") from None


def check_weights(sample_weight: Any, n: int) -> Doubles | None:
    if sample_weight is None:
        return None
    weights: Any = _as_floats(_as_array(sample_weight, "sample_weight"), "sample_weight", np.float64)
    if weights.ndim == 0:
        weights = np.full(n, weights)
    if weights.shape != (n,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n} rows")
    check_finite(weights, "sample_weight")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {np.argmax(weights < 0)} (counting from 0)")
    if weights.max() == 0:
        raise ValueError("sample_weight is zero for every row; at least one weight must be above zero")
    if not WEIGHT_RANGE[0] <= weights.max() <= WEIGHT_RANGE[1]:
        raise ValueError(f"the largest sample_weight must lie in {WEIGHT_RANGE}, but is {weights.max():g}; rescale it")
    return weights  # type: ignore[no-any-return]


def check_labels(labels: Any, n: int, most: int) -> tuple[np.ndarray, Labels]:
    """The distinct labels, sorted, and each row's place among them."""
    given = np.asarray(labels)
    if given.shape != (n,):
        raise ValueError(f"labels has shape {given.shape}, but X has {n} rows")
    if given.dtype.kind == "f":
        check_finite(given, "labels")
    try:
        names, places = np.unique(given, return_inverse=True)
    except TypeError as error:
        raise ValueError("labels must be all numbers or all text, with none missing") from error
    if len(names) > most:
        raise ValueError(f"labels has {len(names)} distinct values, and at most {most} clusters can be measured")
    return names, places.astype(np.int32)


def check_count(value: Any, name: str, least: int = 1, most: int = 1 << 62) -> int:
    if type(value) is int and least <= value <= most:
        return value
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    count = int(value)
    if not least <= count <= most:
        raise ValueError(f"{name} must be at {f'least {least}' if count < least else f'most {most}'}, not {count}")
    return count


def check_amount(value: Any, name: str) -> float:
    """A finite number that is not negative."""
    if type(value) is float and 0 <= value <= LARGEST:
        return value
    if not (type(value) is int or isinstance(value, Real)) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a number from 0 up, not {value!r}")
    return float(value)


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def check_n_clusters(n_clusters: Any, n: int) -> int:
    k = check_count(n_clusters, "n_clusters", most=MAX_CLUSTERS)
    if k > n:
        raise ValueError(f"n_clusters={k} is more than the rows of X: n_samples={n} should be >= n_clusters={k}")
    return k


def check_centers(centers: Any, k: int, d: int, dtype: np.dtype, name: str = "init") -> Doubles:
    """Centres as float64, with values that `dtype` can hold."""
    centers = check_matrix(centers.toarray() if hasattr(centers, "toarray") else centers, name)
    if centers.shape != (k, d):
        raise ValueError(f"{name} has shape {centers.shape}, but {k} centres of {d} columns are needed")
    if not are_usable_centers(centers, d, LARGEST_FLOAT32 if dtype.itemsize == 4 else LARGEST):
        check_finite(centers, name)
        raise ValueError(f"{name} has values too large for X's float32")
    return centers.astype(np.float64, copy=False)  # type: ignore[no-any-return]


def check_given_centers(centers: Any, name: str) -> Floats:
    """Any number of finite centres."""
    centers = check_matrix(centers.toarray() if hasattr(centers, "toarray") else centers, name)
    check_finite(centers, name)
    check_count(len(centers), f"the length of {name}", most=MAX_CLUSTERS)
    return centers  # type: ignore[no-any-return]


def check_seed(random_state: Any) -> int:
    """64 bits from a number, from a NumPy generator, or for None from NumPy's global state."""
    if type(random_state) is int or isinstance(random_state, int | np.integer):
        return check_count(random_state, "random_state", 0, (1 << 64) - 1)
    if random_state is None:
        random_state = np.random
    elif not isinstance(random_state, np.random.RandomState | np.random.Generator):
        raise ValueError(f"random_state must be a whole number, a NumPy generator or None, not {random_state!r}")
    return int.from_bytes(random_state.bytes(8), "little")


def check_threads(n_threads: Any) -> int:
    if n_threads is None or n_threads == -1:
        return default_threads()
    return min(check_count(n_threads, "n_threads"), 1 << 16)


def job_threads(n_threads: int | None, work: float) -> int:
    """The threads for a job of `work` cells times centres. 0 stands for the default as it was at import."""
    return n_threads or (default_threads() if work > SMALL_JOB else 0)


def is_mapped(X: np.ndarray) -> bool:
    owner: Any = X.base
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap)


def is_too_large_to_copy(X: object) -> bool:
    return isinstance(X, np.ndarray) and X.size > MOST_COPIED_CELLS and is_mapped(X)


def memory_budget(X: np.ndarray) -> float:
    """The bytes that the engine may spend on speed, beyond its own limit of one copy of X."""
    return MAPPED_BUDGET if X.base is not None and is_mapped(X) else math.inf


def unit_rows(X: Any, name: str = "X", first_row: int = 0, n_threads: int | None = None) -> Any:
    """A copy of dense or CSR rows with each at length 1, for the cosine metric."""
    n = X.shape[0]
    threads = job_threads(n_threads, X.size)
    if isinstance(X, np.ndarray):
        unit = np.empty(X.shape, X.dtype)
        failures = unit_values(X.reshape(-1), unit.reshape(-1), n, threads)
    else:
        unit = X.sorted_indices()
        failures = unit_values(unit.data, unit.data, n, threads, unit.indptr, unit.indices)
    if failures.any():
        check_finite(X, name, first_row)
        raise ValueError(
            f"{name} is all zeros at row {first_row + failures.argmax()} (counting from 0), "
            "which has no direction for metric='cosine'; drop such rows"
        )
    return unit


def column_names(X: Any) -> np.ndarray | None:
    """A DataFrame's column names: all text, or none."""
    if not hasattr(X, "columns"):
        return None
    names = list(getattr(X, "column_names", None) or X.columns) if not hasattr(X, "iloc") else list(X.columns)
    text = sum(isinstance(name, str) for name in names)
    if 0 < text < len(names):
        raise TypeError("X has some column names that are text and some that are not; use X.columns.astype(str)")
    return np.fromiter(names, object, len(names))


def are_text(names: np.ndarray) -> bool:
    return len(names) > 0 and isinstance(names[0], str)


def check_init_columns(init: Any, names: np.ndarray) -> None:
    """Starting centres that have X's column names must have them in X's order."""
    given = column_names(init)
    if given is not None and set(given) == set(names) and list(given) != list(names):
        raise ValueError(f"init has X's columns in another order: {list(given)!r:.200}; use init[X.columns]")


def check_same_columns(fitted: np.ndarray, given: np.ndarray) -> None:
    """The wording is that which scikit-learn's users and checks know."""
    if len(fitted) == len(given) and (fitted == given).all():
        return
    message = "The feature names should match those that were passed during fit.\n"
    unseen, missing = sorted(set(given) - set(fitted)), sorted(set(fitted) - set(given))
    for title, names in (("unseen at fit time", unseen), ("seen at fit time, yet now missing", missing)):
        if names:
            message += f"Feature names {title}:\n" + "".join(f"- {name}\n" for name in names[:5])
            if len(names) > 5:
                message += "- ...\n"
    if not unseen and not missing:
        moved = [(now, then) for now, then in zip(given, fitted, strict=False) if now != then]
        message += "Feature names must be in the same order as they were in fit.\n"
        message += "".join(f"- {now} stands where {then} stood\n" for now, then in moved[:5])
    raise ValueError(message)
