"""A Dask array or DataFrame as a table. Its rows stay where they are, and each task runs on one thread."""

import math
from collections.abc import Callable
from copy import deepcopy
from functools import reduce
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._support.extras import require
from .._support.types import Doubles, Floats
from . import checks
from .tables import Part, Result, Table

FAN_IN = 16  # results that one task merges. Each level of the tree costs a round trip through the scheduler
KEPT_SHARE = 0.2  # of all memory. X and its parts count as three times X, and Dask's workers spill at 0.6


class DaskTable(Table):
    def __init__(self, X: Any, metric: str, n_threads: int | None) -> None:
        if hasattr(X, "to_dask_array"):
            X = X.to_dask_array()
        checks.check_shape(X)
        if not isinstance(da.utils.meta_from_array(X), np.ndarray):
            raise TypeError("X's blocks must be NumPy arrays; pass sparse rows as one SciPy matrix")
        if math.isnan(X.shape[1]):
            X = X.copy().compute_chunk_sizes()
        self.X, self.shape, self.metric = X.rechunk({1: -1}), X.shape, metric
        self.dtype = checks.float_type(X.dtype)
        self.options = {} if n_threads is None or _client() else {"num_workers": checks.check_threads(n_threads)}

    def weigh(self, sample_weight: Any, keep: bool) -> None:
        if math.isnan(self.shape[0]):
            self.X = self.X.copy().compute_chunk_sizes()
            self.shape = self.X.shape
            checks.check_shape(self.X)
        sizes = self.X.chunks[0]
        self.weights = None if sample_weight is None else self._checked_weights(sample_weight)
        weights = [None] * len(sizes) if self.weights is None else self.weights.to_delayed()
        keep = keep and math.prod(self.shape) * self.dtype.itemsize < KEPT_SHARE * _memory()
        blocks = zip(self.X.to_delayed().ravel(), weights, _firsts(sizes), sizes, strict=True)
        self.parts = [
            dask.delayed(Part)(rows, weights, first, self.dtype, self.metric, 1, math.inf if keep else 0)
            for rows, weights, first, size in blocks
            if size
        ]
        if keep:
            self.parts = list(dask.persist(*self.parts, optimize_graph=False, **self.options))

    def _checked_weights(self, weights: Any) -> Any:
        n = self.shape[0]
        if not dask.is_dask_collection(weights):
            return da.from_array(checks.check_weights(weights, n), (self.X.chunks[0],))
        weights = weights.to_dask_array() if hasattr(weights, "to_dask_array") else weights.copy()
        if math.isnan(weights.size):
            weights.compute_chunk_sizes()
        if weights.shape != (n,):
            raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n} rows")
        try:
            checks.check_weights(dask.compute(weights.min(), weights.max(), **self.options), 2)
        except ValueError:
            checks.check_weights(weights.compute(), n)  # for the row's true number
            raise
        return weights.rechunk((self.X.chunks[0],))

    def all_weights(self) -> Doubles | None:
        return None if self.weights is None else np.asarray(self.weights.compute(**self.options), np.float64)

    def whole(self) -> Floats:
        raise TypeError("rule='paper' needs all the rows in one place; use the default rule, or pass X.compute()")

    def reduce(self, task: Callable[..., Result], merge: Callable[[Result, Result], Result], *arguments: Any) -> Result:
        shared = dask.delayed((task, *arguments), traverse=False)  # it goes to each worker once
        results = [dask.delayed(_run)(part, shared) for part in self.parts]
        while len(results) > FAN_IN:
            groups = (results[at : at + FAN_IN] for at in range(0, len(results), FAN_IN))
            results = [dask.delayed(reduce)(merge, group) for group in groups]
        arrived = _aligned(dask.compute(*results, optimize_graph=False, **self.options))
        return reduce(merge, arrived)  # type: ignore[no-any-return]

    def per_row(self, function: Callable[..., Any], dtype: Any, shape: tuple[int, ...] = ()) -> Any:
        """Lazily, in X's blocks."""
        sizes, empty = self.X.chunks[0], np.empty((0, *shape), dtype)
        shared = dask.delayed((function,), traverse=False)
        return da.map_blocks(
            _apply,
            self.X,
            shared,
            _firsts(sizes),
            self.dtype,
            self.metric,
            empty,
            chunks=(sizes, *shape),
            drop_axis=[] if shape else [1],
            meta=empty,
        )


def _aligned(message: tuple[Any, ...]) -> tuple[Any, ...]:
    """Arrays that have travelled may lie at any byte of a network buffer, and compiled code needs them aligned."""
    return deepcopy(message)


def _run(part: Part, call: tuple[Any, ...]) -> Any:
    return part.run(*_aligned(call))


def _apply(
    X: Any, call: tuple[Any, ...], firsts: np.ndarray, dtype: np.dtype, metric: str, empty: np.ndarray, block_id: Any
) -> Any:
    if not len(X):
        return empty
    return Part(X, None, int(firsts[block_id[0]]), dtype, metric, 1, 0).run(Part.apply, *_aligned(call))


def _firsts(sizes: tuple[float, ...]) -> np.ndarray:
    """Each block's first row. Past a block of unknown size, errors count rows from the start of their own block."""
    return np.array(np.nan_to_num(np.cumsum((0, *sizes[:-1]))), np.int64)


def _client() -> Any:
    """The client that Dask would compute on, or None."""
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


def _memory() -> float:
    """The bytes that the workers have. Those with no limit, or not yet started, cannot be judged."""
    client = _client()
    if client is None:
        return float(require("distributed.system", "dask").MEMORY_LIMIT)
    limits = [worker["memory_limit"] for worker in client.scheduler_info()["workers"].values()]
    return float(np.mean(limits)) * len(client.nthreads()) if limits and all(limits) else math.inf
