"""Passes over an array that hold one block of rows at a time, so that a memory-mapped one is never loaded whole."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK_CELLS = 1 << 18  # 2 MiB of float64, which stays in cache between the steps of a pass
MEMORY_BYTES = 64 << 20  # a larger copy of a memory-mapped array goes to a temporary file


def blocks(X: NDArray[Any]) -> Iterator[slice]:
    step = max(1, BLOCK_CELLS // X.shape[1])
    return (slice(start, start + step) for start in range(0, len(X), step))


def map_blocks(
    X: NDArray[Any], change: Callable[[NDArray[Any]], NDArray[Any]], keep: NDArray[np.bool_] | None = None
) -> NDArray[Any]:
    """`change(X[keep])`, for a change that treats each row by itself."""
    first = change(X[:1])
    shape = (len(X) if keep is None else int(keep.sum()), first.shape[1])
    if isinstance(X, np.memmap) and shape[0] * first.nbytes > MEMORY_BYTES:
        with tempfile.TemporaryFile() as file:
            for rows in blocks(X):  # written, not mapped, so that a full disk is an error and not a crash
                file.write(change(X[rows] if keep is None else X[rows][keep[rows]]).astype(first.dtype).tobytes())
            file.flush()
            return np.memmap(file, first.dtype, "r", shape=shape)
    out, end = np.empty(shape, first.dtype), 0
    for rows in blocks(X):
        block = change(X[rows] if keep is None else X[rows][keep[rows]])
        out[end : end + len(block)] = block
        end += len(block)
    return out


def mean_and_spread(
    X: NDArray[Any], change: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and standard deviation of each column of `change(X)`, whatever its offset and magnitude."""
    top = change(X[next(blocks(X))]).astype(np.float64)
    origin = top[0]
    unit = np.abs(top - origin).max(axis=0)
    unit = np.where(unit > 0, unit, np.where(origin != 0, np.abs(origin), 1))
    sums, squares = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for rows in blocks(X):
        block = change(X[rows]) - origin
        block /= unit
        sums += np.einsum("ij->j", block)
        squares += np.einsum("ij,ij->j", block, block)
    mean = sums / len(X)
    return origin + unit * mean, unit * np.sqrt(np.maximum(squares / len(X) - mean**2, 0))
