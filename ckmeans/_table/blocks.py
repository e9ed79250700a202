"""Passes over an array that hold one block of rows at a time, so that a memory-mapped one is never loaded whole."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGEST = 1e300  # beyond it sums overflow, and a value is some program's mark for "no data" anyway
BLOCK_CELLS = 1 << 18  # 2 MiB of float64, which stays in cache between the steps of a pass
MEMORY_BYTES = 64 << 20  # a larger copy of a memory-mapped array goes to a temporary file


def as_matrix(X: Any) -> NDArray[Any]:
    """Rows of numbers, which may have NaN. A flat array is one column."""
    array = np.asanyarray(X)
    if array.dtype.kind not in "biuf" or array.itemsize > 8 or array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"expected rows of numbers, but the array is {array.dtype} of shape {array.shape}")
    rows: NDArray[Any] = array.reshape(len(array), -1)
    return rows


def blocks(X: NDArray[Any]) -> Iterator[slice]:
    step = max(1, BLOCK_CELLS // X.shape[1])
    return (slice(start, start + step) for start in range(0, max(len(X), 1), step))


def map_blocks(
    X: NDArray[Any], change: Callable[[NDArray[Any]], NDArray[Any]], keep: NDArray[np.bool_] | None = None
) -> NDArray[Any]:
    """`change(X[keep])`, for a change that treats each row by itself."""
    if keep is None:
        return join_blocks(X, lambda rows: change(X[rows]), len(X))
    return join_blocks(X, lambda rows: change(X[rows][keep[rows]]), int(keep.sum()))


def join_blocks(X: NDArray[Any], make: Callable[[slice], NDArray[Any]], length: int) -> NDArray[Any]:
    """What `make` gives for each of X's blocks, which is `length` rows in all."""
    first = make(slice(0, 1))
    shape = (length, first.shape[1])
    if isinstance(X, np.memmap) and length * shape[1] * first.itemsize > MEMORY_BYTES:
        with tempfile.TemporaryFile() as file:
            for rows in blocks(X):  # written, not mapped, so that a full disk is an error and not a crash
                file.write(make(rows).astype(first.dtype).tobytes())
            file.flush()
            return np.memmap(file, first.dtype, "r", shape=shape)
    out, end = np.empty(shape, first.dtype), 0
    for rows in blocks(X):
        block = make(rows)
        out[end : end + len(block)] = block
        end += len(block)
    return out


def usable_rows(
    X: NDArray[Any], columns: list[int], fill: bool
) -> tuple[NDArray[Any], NDArray[np.bool_], NDArray[np.int64]]:
    """The rows with a number in any of these columns or, without `fill`, in all; which they are; each column's blanks.

    Unless part of X must go, it is passed on as it is, perhaps still on disk.
    """
    whole = columns == list(range(X.shape[1]))
    taken = slice(None) if whole else columns
    usable = np.ones(len(X), bool)
    blanks = np.zeros(len(columns), np.int64)
    for rows in blocks(X) if X.dtype.kind == "f" else ():
        if not (known := are_numbers(X[rows][:, taken])).all():
            usable[rows] = known.any(axis=1) if fill else known.all(axis=1)
            blanks += (~known[usable[rows]]).sum(axis=0)
    if blanks.any():
        X = map_blocks(X, lambda block: np.where(are_numbers(block), block, np.nan)[:, taken], usable)
    elif not (whole and usable.all()):
        X = map_blocks(X, lambda block: block[:, taken], usable)
    return X, usable, blanks


def are_numbers(block: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(np.isfinite(block) if block.itemsize < 8 else np.abs(block) <= LARGEST)


def mean_and_spread(
    X: NDArray[Any], change: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and standard deviation of each column of `change(X)`, whatever its offset and magnitude, without NaN."""
    top = change(X[sample_rows(X.shape, BLOCK_CELLS)]).astype(np.float64)
    origin = np.nan_to_num(top[np.isnan(top).argmin(axis=0), np.arange(top.shape[1])])
    unit = np.nan_to_num(np.abs(top - origin)).max(axis=0)
    unit = np.where(unit > 0, unit, np.where(origin != 0, np.abs(origin), 1))
    counts, sums, squares = np.zeros((3, top.shape[1]))
    for rows in blocks(X):
        block = change(X[rows]) - origin
        block /= unit
        counts += len(block)
        if (blank := np.isnan(block)).any():
            block[blank] = 0
            counts -= blank.sum(axis=0)
        sums += np.einsum("ij->j", block)
        squares += np.einsum("ij,ij->j", block, block)
    counts = np.maximum(counts, 1)
    mean = sums / counts
    return origin + unit * mean, unit * np.sqrt(np.maximum(squares / counts - mean**2, 0))


def sample_rows(shape: tuple[int, ...], cells: int, least: int = 1, most: int | None = None) -> NDArray[np.int64]:
    """Random rows of a matrix, in order: enough for so many cells, but from `least` to `most` of them."""
    n, width = shape
    size = min(max(cells // width, least), most or n, n)
    return np.arange(n) if size == n else np.sort(np.random.default_rng(0).choice(n, size, replace=False))
