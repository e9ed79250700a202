"""Rows that the engine can take only a part at a time, and Lloyd's four operations over all the parts."""

import math
import threading
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from .._fit.bindings import Block, Step
from .._support.types import Doubles, Floats, Labels
from . import checks

SLICE_BYTES = 16 << 20  # of converted rows. The allocator reuses so much memory, and more is faulted in each time
MOST_SLICE_ROWS = 1 << 19  # tasks may make several arrays with a value for each row
SLICE_ROWS_PER_CLUSTER = 8  # so that a slice's rows take longer than its centres do
SETTLED = 1e-11  # the share of a cluster's scatter that rounding can change, when its sums are taken afresh

Result = TypeVar("Result")


class Part:
    """Some rows of a table as the engine takes them. It keeps their prepared block, but never ships it."""

    def __init__(
        self, X: Any, weights: Doubles | None, first: int, dtype: np.dtype, metric: str, threads: int, budget: float
    ) -> None:
        self.rows = checks.check_matrix(X, f"X[{first}:]" if first else "X").astype(dtype, copy=False)
        if metric == "cosine":
            self.rows = checks.unit_rows(self.rows, "X", first, threads)
        self.weights = None if weights is None else np.require(weights, np.float64, ["C", "A"])
        self.first, self.threads, self.budget = int(first), threads, budget
        self.span = slice(self.first, self.first + len(self.rows))
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():  # arrays that have travelled may not be aligned
            setattr(self, name, np.require(value, None, ["A"]) if isinstance(value, np.ndarray) else value)
        self._lock = threading.RLock()
        self._block: Block | None = None
        self._purpose: object = None

    def __sizeof__(self) -> int:
        """Dask places and spills by this. A prepared block takes up to the size of its rows."""
        return 2 * self.rows.nbytes

    def run(self, task: Callable[..., Result], *arguments: Any) -> Result:
        """`task(self, *arguments)`, with a bad cell named by its row in the whole table."""
        try:
            with self._lock:
                return task(self, *arguments)
        except ValueError:
            self.check_finite()
            raise

    def check_finite(self) -> None:
        checks.check_finite(self.rows, "X", self.first)

    def step(self, centers: Doubles, rank: Labels | None = None, restarts: int = 0) -> Step:
        """The result depends on the arguments alone, to rounding, so a part that is lost can be made again."""
        if self._block is None or self._purpose != (len(centers), restarts):
            self._block = None  # free it first
            self._block = Block(self.rows, self.weights, len(centers), self.threads, self.budget)
            self._purpose = len(centers), restarts
        return self._block.step(centers, rank)

    def farthest(self, centers: Doubles, rank: Labels, restarts: int) -> tuple[Doubles, Doubles]:
        self.step(centers, rank, restarts)
        assert self._block is not None
        return self._block.farthest()

    def sample(self, share: float, seed: int) -> tuple[Floats, Doubles]:
        """About `share` of the rows, and weights with which they stand for all."""
        random = np.random.default_rng([seed, self.first])
        index, weights = draw(len(self.rows), self.weights, math.ceil(share * len(self.rows)), random)
        return self.rows if len(index) == len(self.rows) else self.rows[index], weights

    def apply(self, function: Callable[..., Result]) -> Result:
        return function(self.rows, n_threads=self.threads)


class Table:
    """Rows in parts. A subclass says where the parts lie and who works on them."""

    X: Any  # as the user gave it
    shape: tuple[int, ...]
    dtype: np.dtype

    def weigh(self, sample_weight: Any, keep: bool) -> None:
        """Check and take the rows' weights. `keep` says that many passes will follow."""
        raise NotImplementedError

    def all_weights(self) -> Doubles | None:
        """The weights, in one array."""
        raise NotImplementedError

    def whole(self) -> Floats:
        """The rows, in one array."""
        raise NotImplementedError

    def reduce(self, task: Callable[..., Result], merge: Callable[[Result, Result], Result], *arguments: Any) -> Result:
        """Merge `task(part, *arguments)` over the parts that have rows, in an order that their number alone fixes."""
        raise NotImplementedError

    def per_row(self, function: Callable[..., Any], dtype: Any, shape: tuple[int, ...] = ()) -> np.ndarray:
        """Join `function(rows, n_threads=...)` over the parts. It gives each row a value of `shape` and `dtype`."""
        raise NotImplementedError

    def check_finite(self) -> None:
        self.reduce(Part.check_finite, lambda *_: None)

    def step(self, centers: Doubles, rank: Labels | None = None, restarts: int = 0) -> Step:
        return self.reduce(Part.step, merge_steps, centers, rank, restarts)

    def sample(self, size: int, seed: int) -> tuple[Floats, Doubles]:
        """About `size` rows, and weights with which they stand for all."""
        samples = self.reduce(_listed_sample, list.__add__, size / self.shape[0], seed)
        return np.concatenate([rows for rows, _ in samples]), np.concatenate([weights for _, weights in samples])


def _listed_sample(part: Part, share: float, seed: int) -> list[tuple[Floats, Doubles]]:
    return [part.sample(share, seed)]


class SlicedTable(Table):
    """An array that is never converted whole. Each pass converts it again if it must, a slice at a time."""

    def __init__(self, X: np.ndarray, dtype: np.dtype, metric: str, threads: int) -> None:
        self.X, self.shape, self.dtype, self.metric, self.threads = X, X.shape, dtype, metric, threads
        self.weights: Doubles | None = None
        self.slice_rows = min(MOST_SLICE_ROWS, 1 + SLICE_BYTES // (X.shape[1] * dtype.itemsize))

    def __getitem__(self, index: Any) -> Floats:
        try:
            return Part(self.X[index], None, 0, self.dtype, self.metric, self.threads, 0).rows
        except ValueError:
            self.check_finite()  # for the row's true number
            raise

    def _parts(self) -> Iterator[Part]:
        for first in range(0, len(self.X), self.slice_rows):
            rows = slice(first, first + self.slice_rows)
            weights = None if self.weights is None else self.weights[rows]
            yield Part(self.X[rows], weights, first, self.dtype, self.metric, self.threads, 0)

    def weigh(self, sample_weight: Any, keep: bool) -> None:
        self.weights = checks.check_weights(sample_weight, len(self.X))

    def all_weights(self) -> Doubles | None:
        return self.weights

    def whole(self) -> Floats:
        return self[:]

    def step(self, centers: Doubles, rank: Labels | None = None, restarts: int = 0) -> Step:
        self.slice_rows = max(self.slice_rows, SLICE_ROWS_PER_CLUSTER * len(centers))
        return super().step(centers, rank, restarts)

    def reduce(self, task: Callable[..., Result], merge: Callable[[Result, Result], Result], *arguments: Any) -> Result:
        return reduce(merge, (part.run(task, *arguments) for part in self._parts()))

    def per_row(self, function: Callable[..., Any], dtype: Any, shape: tuple[int, ...] = ()) -> np.ndarray:
        out = np.empty((len(self.X), *shape), dtype)
        for part in self._parts():
            with np.errstate(over="ignore"):
                out[part.span] = part.run(Part.apply, function)
        return out


class TableSource:
    """A table, for the native Lloyd loop to run over. `label(table, centers)` gives each row's nearest centre."""

    def __init__(self, table: Table, label: Callable[[Table, Doubles], Any]) -> None:
        self.table, self.label = table, label
        self.restarts = 0
        self.last: Step | None = None

    def step(self, centers: Doubles, rank: Labels) -> Step:
        """A part that was made afresh cannot tell which rows moved. But any move changes some weight or scatter."""
        self.centers, self.rank = centers, rank
        step, last = self.table.step(centers, rank, self.restarts), self.last
        if last is not None:
            step = _rescaled(step, last.exponent)  # the loop compares SSEs across steps and runs
            if (step.weights == last.weights).all() and np.allclose(step.scatter, last.scatter, SETTLED, 0):
                step = step._replace(moved=0)
        self.last = step
        return step

    def farthest(self) -> tuple[Doubles, Doubles]:
        return self.table.reduce(Part.farthest, _merge_farthest, self.centers, self.rank, self.restarts)

    def labels(self, rank: Labels) -> Any:
        return self.label(self.table, self.centers[np.argsort(rank)])

    def restart(self) -> None:
        self.restarts += 1


def relabel(labels: Any, names: Labels) -> Any:
    """`names[labels]`, lazily if the labels are lazy."""
    return names[labels] if isinstance(labels, np.ndarray) else labels.map_blocks(names.take, meta=names[:0])


def merge_steps(a: Step, b: Step) -> Step:
    """The step of two sets of rows together, by Chan's formula."""
    exponent = max((a.sse > 0, a.exponent), (b.sse > 0, b.exponent))[1]
    a, b = _rescaled(a, exponent), _rescaled(b, exponent)
    weights, both = a.weights + b.weights, (a.weights > 0) & (b.weights > 0)
    means = np.where((a.weights > 0)[:, None], a.means, b.means)
    share = b.weights[both] / weights[both]
    scatter = a.scatter + b.scatter
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = b.means[both] - a.means[both]
        means[both] += gaps * share[:, None]
        if exponent:
            gaps = np.ldexp(gaps, -exponent // 2)
        scatter[both] += a.weights[both] * share * np.einsum("ij,ij->i", gaps, gaps)
    return Step(weights, means, scatter, a.sse + b.sse, exponent, a.moved + b.moved, a.tied or b.tied)


def _rescaled(step: Step, exponent: int) -> Step:
    shift = step.exponent - exponent
    if not shift:
        return step
    with np.errstate(over="ignore"):
        return step._replace(scatter=np.ldexp(step.scatter, shift), sse=np.ldexp(step.sse, shift), exponent=exponent)


def _merge_farthest(a: tuple[Doubles, Doubles], b: tuple[Doubles, Doubles]) -> tuple[Doubles, Doubles]:
    return np.where((b[1] > a[1])[:, None], b[0], a[0]), np.maximum(a[1], b[1])


def draw(n: int, weights: Doubles | None, size: int, random: np.random.Generator) -> tuple[np.ndarray, Doubles]:
    """One of n rows from each of `size` equal shares of their weight, in order, and the weight that each stands for.

    If no more than `size` rows have weight, those are all taken.
    """
    if weights is None:
        if size >= n:
            return np.arange(n), np.ones(n)
        edges = np.arange(size + 1) * n // size
        return random.integers(edges[:-1], edges[1:]), np.full(size, n / size)
    if np.count_nonzero(weights) <= size:
        index = np.flatnonzero(weights)
        return index, weights[index]
    running = np.cumsum(weights)
    share = running[-1] / size
    targets = np.minimum((np.arange(size) + random.random(size)) * share, running[-1])
    index, counts = np.unique(np.searchsorted(running, targets), return_counts=True)
    return index, counts * share
