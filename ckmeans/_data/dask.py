"""A Dask array or DataFrame as a dataset. Its rows stay where they are, and each task runs on one thread."""

import math
import threading
from collections.abc import Callable
from copy import deepcopy
from functools import partial, reduce
from operator import add, methodcaller
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._fit import bindings
from .._fit.blocks import Block
from .._support.arrays import unit_of
from .._support.extras import require
from .._support.types import Doubles, Floats, Indices, Labels
from . import checks
from .chunked import ChunkedDataset, converted
from .dataset import Part, PerRow, Result
from .dense import DenseDataset
from .scalable import sample_of_part, scalable_candidates
from .shuffles import shuffles_in, weighted_blocks
from .statistics import ClusterStatistics

FAN_IN = 16  # results that one task merges. Each level of the tree costs a round trip through the scheduler
KEPT_SHARE = 0.2  # of all memory. X and its parts count as three times X, and Dask's workers spill at 0.6


class DaskDataset(ChunkedDataset):
    """Until its parts are cut, the number of its rows may be NaN: `per_row` needs no pass to count them."""

    def __init__(self, X: Any, sample_weight: Any, metric: str, n_threads: int | None, many_passes: bool) -> None:
        self._frame = None
        if hasattr(X, "to_dask_array"):
            self._frame = X
            X = X.to_dask_array()
        checks.check_shape(X)
        if not isinstance(da.utils.meta_from_array(X), np.ndarray):
            raise TypeError("X's blocks must be NumPy arrays; pass sparse rows as one SciPy matrix")
        if math.isnan(X.shape[1]):
            X = X.copy().compute_chunk_sizes()
        self.X = X.rechunk({1: -1})
        self.shape = X.shape
        self.dtype = checks.float_type(X.dtype)
        self.metric = metric
        self.n_threads = n_threads
        self._options = {} if n_threads is None or _client() else {"num_workers": n_threads}
        self._weighted = sample_weight is not None
        self._parts: list[Any] = []
        if many_passes or sample_weight is not None:
            self._cut(sample_weight, many_passes)

    def _cut(self, sample_weight: Any, many_passes: bool) -> None:
        """Make a part of each block that has rows, and hold the parts on the workers if that pays and they fit."""
        if math.isnan(self.shape[0]):
            self.X = self.X.copy().compute_chunk_sizes()
            self.shape = self.X.shape
            checks.check_shape(self.X)
        sizes = self.X.chunks[0]
        if sample_weight is None:
            blocks = [(rows, None) for rows in self.X.to_delayed().ravel()]
        else:
            blocks = weighted_blocks(self.X, self._checked_weights(sample_weight), self._frame, sample_weight)
        fits = many_passes and math.prod(self.shape) * self.dtype.itemsize < KEPT_SHARE * _memory()
        keep = fits or (many_passes and bool(shuffles_in(self.X)))  # a row's number must mean one row in every pass
        self._parts = [
            dask.delayed(_HeldPart)(rows, weights, first, self.dtype, self.metric, math.inf if fits else 0)
            for (rows, weights), first, size in zip(blocks, _firsts(sizes), sizes, strict=True)
            if size
        ]
        if keep:
            self._parts = list(dask.persist(*self._parts, optimize_graph=False, **self._options))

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
            checks.check_weights(dask.compute(weights.min(), weights.max(), **self._options), 2)
        except ValueError:
            checks.check_weights(weights.compute(), n)  # for the row's true number
            raise
        return weights.rechunk((self.X.chunks[0],))

    def all_weights(self) -> Doubles | None:
        return np.concatenate(self.reduce(_listed_weights, list.__add__)) if self._weighted else None

    def total_weight(self) -> float:
        return float(self.reduce(methodcaller("total_weight"), add) if self._weighted else self.shape[0])

    def take(self, index: Indices, weights: Doubles | None = None) -> Part:
        rows = np.concatenate(self.reduce(_listed_rows, list.__add__, index))
        return DenseDataset(rows, weights, self.metric, self.n_threads, drawn_from=self)

    def in_memory(self) -> Part:
        raise TypeError("rule='paper' needs all the rows in one place; use the default rule, or pass X.compute()")

    def sample(self, size: int, seed: int) -> Part:
        """Each part draws its share, so that the weights stay on the workers."""
        samples = self.reduce(_listed_sample, list.__add__, size / self.shape[0], seed)
        rows, weights = map(np.concatenate, zip(*samples, strict=True))
        return DenseDataset(rows, weights, self.metric, self.n_threads, drawn_from=self)

    def reduce(self, task: Callable[..., Result], merge: Callable[[Result, Result], Result], *arguments: Any) -> Result:
        if not self._parts:
            self._cut(None, many_passes=False)
        shared = dask.delayed((task, *arguments), traverse=False)  # it goes to each worker once
        results = [dask.delayed(_run)(part, shared) for part in self._parts]
        while len(results) > FAN_IN:
            groups = (results[at : at + FAN_IN] for at in range(0, len(results), FAN_IN))
            results = [dask.delayed(reduce)(merge, group) for group in groups]
        arrived = _aligned(dask.compute(*results, optimize_graph=False, **self._options))
        return reduce(merge, arrived)  # type: ignore[no-any-return]

    def per_row(self, function: Callable[[Part], Any], dtype: Any, shape: tuple[int, ...] = ()) -> PerRow:
        """Lazily, in X's blocks. A DataFrame gives a Series or a DataFrame with its index, to be joined to it."""
        sizes = self.X.chunks[0]
        empty = np.empty((0, *shape), dtype)
        if self._frame is not None:
            apply = partial(_apply_to_frame, function, _firsts(sizes), self.dtype, self.metric, empty)
            return self._frame.map_partitions(apply, meta=_indexed(empty, self._frame._meta.index))  # type: ignore[no-any-return]
        return da.map_blocks(  # type: ignore[no-any-return]
            _apply,
            self.X,
            dask.delayed((function,), traverse=False),
            _firsts(sizes),
            self.dtype,
            self.metric,
            empty,
            chunks=(sizes, *shape),
            drop_axis=[] if shape else [1],
            meta=empty,
        )

    def nearest(self, centers: Floats, m: int) -> tuple[PerRow, PerRow]:
        """Both come from one lazy table, so that computing them together searches once."""
        table: Any = self.per_row(partial(_nearest_side_by_side, centers.copy(), m), np.float64, (2 * m,))
        if self._frame is None:
            return table[:, :m].astype(self.dtype), table[:, m:].astype(np.int32)
        labels = table.iloc[:, m:].rename(columns={m + place: place for place in range(m)})
        return table.iloc[:, :m].astype(self.dtype), labels.astype(np.int32)

    def label(self, function: Callable[[Part], Labels], origins: Doubles) -> tuple[PerRow, ClusterStatistics]:
        """The labels are lazy, so for the statistics each part labels itself."""
        statistics = self.reduce(_own_statistics, ClusterStatistics.join, function, origins)
        return self.per_row(function, np.int32), statistics

    def _draw_start(self, name: str, k: int, seed: int, max_iter: int) -> Doubles:
        """For k-means++, only candidates leave the workers. With many clusters, they would be as many as a sample."""
        if name == "random" or bindings.starts_hierarchically(name, k):
            return super()._draw_start(name, k, seed, max_iter)
        n = self.shape[0]
        size = bindings.start_sample_size(k=k, start=name, n=n, d=1)  # no cell is copied, so the width is no limit
        candidates, weights = scalable_candidates(self, k, size, seed)
        return DenseDataset(candidates, weights, n_threads=self.n_threads).start_as_sample(name, k, n, seed, max_iter)


class _HeldPart:
    """A block on a worker. It keeps the part that tasks see, with its prepared rows, but ships only the arrays."""

    def __init__(self, X: Any, weights: Any, first: int, dtype: np.dtype, metric: str, budget: float) -> None:
        self.__setstate__((converted(X, int(first), dtype, metric, 1), weights, metric, int(first), budget))

    def __getstate__(self) -> tuple[Any, ...]:
        return self.part.rows, self.part.weights, self.part.metric, self.part.first, self.part.budget

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        rows, weights, metric, first, budget = state
        if weights is not None:
            weights = np.require(weights, np.float64, ["C", "A"])
        self.part = _PreparedPart(np.require(rows, None, ["A"]), weights, metric, 1, first)  # see `_aligned`
        self.part.budget = budget
        self.lock = threading.RLock()

    def __sizeof__(self) -> int:
        """Dask places and spills by this. A prepared block takes up to the size of its rows."""
        return 2 * self.part.rows.nbytes


class _PreparedPart(DenseDataset):
    """A part that keeps its bounds from one step of a run to the next."""

    budget = 0.0
    _kept: Block | None = None
    _kept_for = 0, 0  # k, and the run

    def _block(self, k: int, run: int) -> Block:
        if self._kept is None or self._kept_for != (k, run):
            self._kept = None  # free it first
            self._kept = self.prepare(k, self.budget)
            self._kept_for = k, run
        return self._kept


def _aligned(message: tuple[Any, ...]) -> tuple[Any, ...]:
    """Arrays that have travelled may lie at any byte of a network buffer, and compiled code needs them aligned."""
    return deepcopy(message)


def _run(held: _HeldPart, call: tuple[Any, ...]) -> Any:
    task, *arguments = _aligned(call)
    with held.lock:
        return task(held.part, *arguments)


def _apply(
    X: Any, call: tuple[Any, ...], firsts: np.ndarray, dtype: np.dtype, metric: str, empty: np.ndarray, block_id: Any
) -> Any:
    if not len(X):
        return empty
    return _run(_HeldPart(X, None, firsts[block_id[0]], dtype, metric, 0), call)


def _apply_to_frame(
    function: Any,
    firsts: np.ndarray,
    dtype: np.dtype,
    metric: str,
    empty: np.ndarray,
    frame: Any,
    partition_info: Any = None,
) -> Any:
    return _indexed(_apply(frame, (function,), firsts, dtype, metric, empty, (partition_info["number"],)), frame.index)


def _indexed(values: np.ndarray, index: Any) -> Any:
    pandas = require("pandas", "dask")
    return pandas.Series(values, index) if values.ndim == 1 else pandas.DataFrame(values, index)


def _nearest_side_by_side(centers: Floats, m: int, part: Part) -> Doubles:
    return np.hstack(part.nearest(centers, m), dtype=np.float64)


def _listed_rows(part: Part, index: Indices) -> list[Floats]:
    start, stop = np.searchsorted(index, [part.span.start, part.span.stop])
    return [part.rows[index[start:stop] - part.first]]


def _listed_weights(part: Part) -> list[Any]:
    return [part.weights]


def _listed_sample(part: Part, share: float, seed: int) -> list[tuple[Floats, Doubles]]:
    sample, weights = sample_of_part(part, share, seed)
    return [(sample.rows, weights)]


def _own_statistics(part: Part, function: Callable[[Part], Labels], origins: Doubles) -> ClusterStatistics:
    return part.cluster_statistics(function(part), origins, unit_of(origins))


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
