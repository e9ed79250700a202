"""The Dataset protocol: what can be asked of rows, wherever and however they are stored."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import reduce
from operator import methodcaller
from typing import Any, NoReturn, TypeAlias, TypedDict, TypeVar, Unpack

import numpy as np

from .._fit import bindings
from .._fit.blocks import Block, Step
from .._fit.calls import NotFiniteError
from .._support.arrays import unit_of
from .._support.types import Doubles, Floats, Indices, Labels
from . import checks
from .statistics import ClusterStatistics

Result = TypeVar("Result")
PerRow: TypeAlias = np.ndarray[Any, Any]  # a value for each row. From Dask's rows it is in truth a lazy collection
Observer: TypeAlias = Callable[[int, int, Doubles, PerRow, float], object]  # run, iteration, centres, labels, SSE


class FitOptions(TypedDict, total=False):
    """See `bindings.fit`."""

    runs: int
    search: bool
    thorough: bool
    renumber: bool
    max_iter: int
    tol: float | None
    abs_tol: float
    seed: int
    observer: Observer | None


class Dataset:
    """Checked rows, with their weights, their metric and the threads that may work on them.

    A storage provides the methods that raise NotImplementedError, and the others follow from those. Cells are checked
    on the way: any method that meets NaN or infinity raises a ValueError that names the cell.
    """

    shape: tuple[int, int]
    dtype: np.dtype  # float32 or float64: the precision of the centres, and of the rows as Python code gets them
    metric: str  # for "cosine", every method sees the rows at length 1
    n_threads: int | None  # None is the default

    # Rows

    def all_weights(self) -> Doubles | None:
        """The rows' weights, in one array."""
        raise NotImplementedError

    def total_weight(self) -> float:
        """The sum of the weights, or the number of rows if there are none."""
        weights = self.all_weights()
        return float(self.shape[0] if weights is None else weights.sum())

    def take(self, index: Indices, weights: Doubles | None = None) -> Part:
        """The rows with these rising numbers, in memory, and with new weights."""
        raise NotImplementedError

    def in_memory(self) -> Part:
        """All the rows, with their weights."""
        raise NotImplementedError

    def for_user(self) -> Any:
        """The rows as a user's function may see them."""
        raise NotImplementedError

    def sample(self, size: int, seed: int) -> Part:
        """About `size` rows, and weights with which they stand for all."""
        return self.take(*draw(self.shape[0], self.all_weights(), size, np.random.default_rng(seed)))

    def worthwhile_batches(self, batch_size: int) -> int:
        """How many batches of rows take as long as a pass over the centres does."""
        return 1

    # Tasks over the parts

    def parts(self) -> Iterator[Part]:
        """The rows in order, so few at a time that a task may make arrays as large as its part."""
        raise NotImplementedError

    def reduce(self, task: Callable[..., Result], merge: Callable[[Result, Result], Result], *arguments: Any) -> Result:
        """Merge `task(part, *arguments)` over the parts, in an order that their number alone fixes."""
        return reduce(merge, (task(part, *arguments) for part in self.parts()))

    def per_row(self, function: Callable[[Part], Any], dtype: Any, shape: tuple[int, ...] = ()) -> PerRow:
        """Join `function(part)` over the parts. It gives each row a value of `shape` and `dtype`."""
        out = np.empty((self.shape[0], *shape), dtype)
        filled = 0
        for part in self.parts():
            with np.errstate(over="ignore"):
                out[filled : filled + part.shape[0]] = function(part)
            filled += part.shape[0]
        return out

    def check_finite(self) -> None:
        """Name the first cell that is NaN or infinite, if there is one."""
        raise NotImplementedError

    def threads(self, work: float = math.inf) -> int:
        """The threads for a job of `work` cells times centres."""
        return checks.job_threads(self.n_threads, work)

    # Centres

    def assign(self, centers: Floats) -> PerRow:
        """Each row's nearest centre. A tie goes to the lower number."""
        raise NotImplementedError

    def nearest(self, centers: Floats, m: int) -> tuple[PerRow, PerRow]:
        """The distances and the numbers of each row's m nearest centres, nearest first, and ties as in `assign`."""
        raise NotImplementedError

    def scan(self, centers: object, m: int | None) -> Any:
        """A shortcut to `nearest`, or for an m of None to `assign`, from centres that have not been checked.

        It gives None unless the rows are few, and nothing is amiss.
        """
        return None

    def distances(self, centers: Floats) -> PerRow:
        """The distance from each row to each centre, in the rows' precision."""
        raise NotImplementedError

    def sse(self, centers: Floats) -> float:
        """The weighted sum of squared distances to the nearest centres."""
        raise NotImplementedError

    def prepare(self, k: int) -> bindings.Source:
        """The rows, ready for the steps of Lloyd's iteration with k centres."""
        raise NotImplementedError

    def fit(
        self, k: int, start: str | Doubles, budget: float = math.inf, **options: Unpack[FitOptions]
    ) -> tuple[Doubles, PerRow, Doubles]:
        """The best run's centres, labels and SSE history. `start` is a name, or centres as runs x k x d.

        `budget` caps the bytes that the bounds of a dense array may take.
        """
        if options.get("thorough") and self._is_sortable_column():
            start = self._optimal_start(k)
            options |= FitOptions(runs=1, search=False, thorough=False)
        if isinstance(start, str):
            start = self.draw_starts(start, k, options.get("runs", 1), options.get("seed", 0))
        try:
            return self._run_lloyd(k, start, options)
        except NotFiniteError:
            self.raise_bad_cell()

    def _run_lloyd(self, k: int, start: Doubles, options: FitOptions) -> tuple[Doubles, PerRow, Doubles]:
        raise NotImplementedError

    def raise_bad_cell(self) -> NoReturn:
        """Follow the engine's NotFiniteError with an error that names the cell."""
        self.check_finite()
        raise ValueError("X has values so far apart that a centre overflows float64, or changed while it was read")

    # Starts

    def draw_starts(
        self, name: str, k: int, runs: int, seed: int, max_iter: int = bindings.DEFAULT_MAX_ITER
    ) -> Doubles:
        """Each run's centres by the name of a start, as runs x k x d. `max_iter` bounds the runs on a sample."""
        starts = np.empty((runs, k, self.shape[1]))
        for run in range(runs):
            starts[run] = self._draw_start(name, k, (seed + run) % (1 << 64), max_iter)
        if self.metric == "cosine":
            starts[~starts.any(axis=2), 0] = 1  # a mean of rows that cancel has no direction, and any will do
            return unit_centers(starts)
        return starts

    def _is_sortable_column(self) -> bool:
        n, d = self.shape
        return d == 1 and self.metric == "euclidean" and bindings.can_sort_column(n, self._column_budget())

    def _column_budget(self) -> float:
        return checks.MAPPED_BUDGET

    def _optimal_start(self, k: int) -> Doubles:
        """The best centres of one column, as 1 x k x 1. The last repeats where distinct values are too few."""
        column = self.take(np.arange(self.shape[0]))
        try:
            centers, _, _ = bindings.fit(
                column.dense_rows(), k, "k-means++", self.all_weights(), self.threads(), search=True, thorough=True
            )
        except NotFiniteError:
            self.raise_bad_cell()
        return np.pad(centers, ((0, k - len(centers)), (0, 0)), "edge")[None]

    def _draw_start(self, name: str, k: int, seed: int, max_iter: int) -> Doubles:
        n, d = self.shape
        sample = self.sample(bindings.start_sample_size(k=k, start=name, n=n, d=d), seed)
        return sample.start_as_sample(name, k, n, seed, max_iter)

    # Labelled rows

    def cluster_statistics(self, labels: Labels, origins: Doubles, unit: float) -> ClusterStatistics:
        """The statistics of the rows that have each label. Cells are trusted to be finite."""
        return self.reduce(_labelled_statistics, ClusterStatistics.join, labels, origins, unit)

    def label(self, function: Callable[[Part], Labels], origins: Doubles) -> tuple[PerRow, ClusterStatistics]:
        """Label the rows by `function`, and take the statistics of each label about an origin near its rows."""
        labels = self.per_row(function, np.int32)
        return labels, self.cluster_statistics(labels, origins, unit_of(origins))

    def cluster_means(self, labels: Labels, k: int) -> Doubles:
        """The weighted mean of each label's rows: 0 for a label with none."""
        weights = self.all_weights()
        counted = np.arange(len(labels)) if weights is None else np.flatnonzero(weights)
        last_rows = np.full(k, -1)
        last_rows[labels[counted]] = counted
        order = np.argsort(last_rows)
        filled = order[last_rows[order] >= 0]
        origins = np.zeros((k, self.shape[1]))
        origins[filled] = self.take(last_rows[filled]).dense_rows()
        return self.cluster_statistics(labels, origins, self.reduce(methodcaller("unit"), min)).means()


class Part(Dataset):
    """Rows that the engine reads where they lie. It is a dataset by itself, and what a task gets of any other."""

    def __init__(
        self,
        rows: Any,
        weights: Doubles | None = None,
        metric: str = "euclidean",
        n_threads: int | None = None,
        first: int = 0,
        drawn_from: Dataset | None = None,
    ) -> None:
        self.rows = rows  # checked, and at length 1 for the cosine metric
        self.weights = weights
        self.shape = rows.shape
        self.dtype = rows.dtype
        self.metric = metric
        self.n_threads = n_threads
        self.first = first  # the number of its first row in the dataset that it is part of
        self.drawn_from = drawn_from  # of a sample: errors must name a row by its number there

    @property
    def span(self) -> slice:
        """Its rows in the dataset that it is part of."""
        return slice(self.first, self.first + self.shape[0])

    def dense_rows(self, index: Indices | slice = slice(None)) -> Floats:
        """These rows as an array."""
        raise NotImplementedError

    def unit(self) -> float:
        """A power of two that brings its values near 1."""
        raise NotImplementedError

    def _rows_at(self, index: Indices) -> Any:
        raise NotImplementedError

    def _rows_per_part(self) -> int:
        raise NotImplementedError

    def _column_budget(self) -> float:
        return math.inf

    def all_weights(self) -> Doubles | None:
        return self.weights

    def take(self, index: Indices, weights: Doubles | None = None) -> Part:
        return type(self)(self._rows_at(index), weights, self.metric, self.n_threads, drawn_from=self)

    def in_memory(self) -> Part:
        return self

    def sample(self, size: int, seed: int) -> Part:
        if size >= self.shape[0] and self.weights is None:
            return self.in_memory()
        return super().sample(size, seed)

    def parts(self) -> Iterator[Part]:
        size = self._rows_per_part()
        if size >= self.shape[0]:
            yield self
            return
        for start in range(0, self.shape[0], size):
            rows = slice(start, start + size)
            weights = None if self.weights is None else self.weights[rows]
            yield type(self)(self.rows[rows], weights, self.metric, self.n_threads, self.first + start, self.drawn_from)

    def check_finite(self) -> None:
        try:
            checks.check_finite(self.rows, "X", self.first)
        except ValueError:
            if self.drawn_from is not None:
                self.drawn_from.check_finite()
            raise

    def prepare(self, k: int, budget: float = 0) -> Block:
        """`budget` is the bytes that may be spent to make later steps faster."""
        try:
            return Block(self.rows, self.weights, k, self.threads(), budget)
        except NotFiniteError:
            self.raise_bad_cell()

    def start_as_sample(self, name: str, k: int, n: int, seed: int, max_iter: int) -> Doubles:
        """The engine's starting centres for the n rows that these stand for."""
        try:
            return bindings.start_from_sample(
                self.dense_rows(),
                k=k,
                start=name,
                n=n,
                seed=seed,
                weights=self.weights,
                spherical=self.metric == "cosine" and bindings.starts_hierarchically(name, k),
                max_iter=max_iter,
                threads=self.threads(),
            )
        except NotFiniteError:
            self.raise_bad_cell()

    def sse(self, centers: Floats) -> float:
        try:
            return self.prepare(len(centers)).sse(np.ascontiguousarray(centers, np.float64))
        except NotFiniteError:
            self.raise_bad_cell()

    def step(self, centers: Doubles, rank: Labels | None = None, run: int = 0) -> Step:
        """One step, whose result depends on the arguments alone, to rounding: a part that is lost can be made again."""
        try:
            return self._block(len(centers), run).step(centers, rank)
        except NotFiniteError:
            self.raise_bad_cell()

    def farthest(self, centers: Doubles, rank: Labels, run: int) -> tuple[Doubles, Doubles]:
        """Each cluster's farthest row, and its distance."""
        block = self._block(len(centers), run)
        block.step(centers, rank)
        return block.farthest()

    def _block(self, k: int, run: int) -> Block:
        """A part that outlives a step may keep this for the length of a run."""
        return self.prepare(k)


def _labelled_statistics(part: Part, labels: Labels, origins: Doubles, unit: float) -> ClusterStatistics:
    return part.cluster_statistics(labels[part.span], origins, unit)


def relabel(labels: Any, names: Labels) -> PerRow:
    """`names[labels]`, lazily if the labels are lazy."""
    if isinstance(labels, np.ndarray):
        return names[labels]
    if hasattr(labels, "map_partitions"):
        return labels.map_partitions(_relabel_series, names, meta=(labels.name, names.dtype))  # type: ignore[no-any-return]
    return labels.map_blocks(names.take, meta=names[:0])  # type: ignore[no-any-return]


def _relabel_series(labels: Any, names: Labels) -> Any:
    return type(labels)(names[labels.to_numpy()], labels.index)


def unit_centers(starts: Doubles) -> Doubles:
    """Starting centres, as runs x k x d, at length 1."""
    return checks.unit_rows(starts.reshape(-1, starts.shape[2]), "init").reshape(starts.shape)  # type: ignore[no-any-return]


def draw(n: int, weights: Doubles | None, size: int, random: np.random.Generator) -> tuple[Indices, Doubles]:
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
