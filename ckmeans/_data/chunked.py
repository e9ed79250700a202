"""Datasets that the engine can take only a part at a time, and Lloyd's four operations over all the parts."""

from collections.abc import Iterator
from operator import methodcaller
from typing import Any

import numpy as np

from .._fit import bindings
from .._fit.blocks import Step
from .._support.types import Doubles, Floats, Indices, Labels
from . import checks
from .dataset import Dataset, FitOptions, Part, PerRow
from .dense import DenseDataset, rows_per_part

SLICE_ROWS_PER_CLUSTER = 8  # so that a slice's rows take longer than its centres do
SETTLED = 1e-11  # the share of a cluster's scatter that rounding can change, when its sums are taken afresh


def converted(X: Any, first: int, dtype: np.dtype, metric: str, n_threads: int | None) -> Floats:
    """A chunk of the user's rows, from the row `first`, as the engine takes it."""
    rows = checks.check_matrix(X, f"X[{first}:]" if first else "X").astype(dtype, copy=False)
    if metric == "cosine":
        return checks.unit_rows(rows, "X", first, n_threads)  # type: ignore[no-any-return]
    return rows


class ChunkedDataset(Dataset):
    """Dense rows in parts. A subclass says where the parts lie and who works on them."""

    X: Any  # as the user gave it

    def for_user(self) -> Any:
        return self.X

    def check_finite(self) -> None:
        self.reduce(Part.check_finite, lambda *_: None)

    def assign(self, centers: Floats) -> PerRow:
        return self.per_row(methodcaller("assign", centers.copy()), np.int32)  # lazy labels must not follow an edit

    def distances(self, centers: Floats) -> PerRow:
        return self.per_row(methodcaller("distances", centers.copy()), self.dtype, (len(centers),))

    def sse(self, centers: Floats) -> float:
        step = self.prepare(len(centers)).step(np.ascontiguousarray(centers, np.float64), None)
        with np.errstate(over="ignore"):
            return float(np.ldexp(step.sse, step.exponent))

    def prepare(self, k: int) -> "ChunkedSource":
        return ChunkedSource(self)

    def _run_lloyd(self, k: int, start: Doubles, options: FitOptions) -> tuple[Doubles, PerRow, Doubles]:
        source = self.prepare(k)
        return bindings.fit(source, k, start, spherical=self.metric == "cosine", threads=self.threads(), **options)


class SlicedDataset(ChunkedDataset):
    """An array that is never converted whole. Each pass converts it again, a slice at a time."""

    def __init__(
        self, X: np.ndarray, weights: Doubles | None = None, metric: str = "euclidean", n_threads: int | None = None
    ) -> None:
        self.X = X
        self.weights = weights
        self.shape = X.shape
        self.dtype = checks.float_type(X.dtype)
        self.metric = metric
        self.n_threads = n_threads
        self._slice_rows = rows_per_part(X.shape[1], self.dtype)

    def all_weights(self) -> Doubles | None:
        return self.weights

    def take(self, index: Indices | slice, weights: Doubles | None = None) -> Part:
        try:
            rows = converted(self.X[index], 0, self.dtype, self.metric, self.n_threads)
        except ValueError:
            self.check_finite()  # for the row's true number
            raise
        return DenseDataset(rows, weights, self.metric, self.n_threads, drawn_from=self)

    def in_memory(self) -> Part:
        return self.take(slice(None), self.weights)

    def parts(self) -> Iterator[Part]:
        for first in range(0, len(self.X), self._slice_rows):
            span = slice(first, first + self._slice_rows)
            rows = converted(self.X[span], first, self.dtype, self.metric, self.n_threads)
            weights = None if self.weights is None else self.weights[span]
            yield DenseDataset(rows, weights, self.metric, self.n_threads, first)

    def nearest(self, centers: Floats, m: int) -> tuple[Floats, Labels]:
        distances = np.empty((len(self.X), m), self.dtype)
        labels = np.empty((len(self.X), m), np.int32)
        for part in self.parts():
            distances[part.span], labels[part.span] = part.nearest(centers, m)
        return distances, labels

    def prepare(self, k: int) -> "ChunkedSource":
        self._slice_rows = max(self._slice_rows, SLICE_ROWS_PER_CLUSTER * k)
        return super().prepare(k)


class ChunkedSource:
    """A chunked dataset, for the compiled Lloyd loop to run over."""

    def __init__(self, dataset: ChunkedDataset) -> None:
        self.shape = dataset.shape
        self.dtype = dataset.dtype
        self._dataset = dataset
        self._run = 0
        self._last: Step | None = None

    def step(self, centers: Doubles, rank: Labels | None) -> Step:
        """A part that was made afresh cannot tell which rows moved. But any move changes some weight or scatter."""
        self._centers = centers
        self._rank = rank
        step = self._dataset.reduce(Part.step, merge_steps, centers, rank, self._run)
        last = self._last
        if last is not None:
            step = _rescaled(step, last.exponent)  # the loop compares SSEs across steps and runs
            if (step.weights == last.weights).all() and np.allclose(step.scatter, last.scatter, SETTLED, 0):
                step = step._replace(moved=0)
        self._last = step
        return step

    def farthest(self) -> tuple[Doubles, Doubles]:
        return self._dataset.reduce(Part.farthest, _merge_farthest, self._centers, self._rank, self._run)

    def labels(self, rank: Labels) -> PerRow:
        return self._dataset.assign(self._centers[np.argsort(rank)])

    def restart(self) -> None:
        self._run += 1


def merge_steps(a: Step, b: Step) -> Step:
    """The step of two sets of rows together, by Chan's formula."""
    exponent = max((a.sse > 0, a.exponent), (b.sse > 0, b.exponent))[1]
    a, b = _rescaled(a, exponent), _rescaled(b, exponent)
    weights = a.weights + b.weights
    both = (a.weights > 0) & (b.weights > 0)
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
