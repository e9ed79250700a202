"""MiniBatchKMeans: running means over batches of rows."""

import itertools
import math
import os
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ._base import state
from ._base.centers import CenterModel
from ._base.routing import Request
from ._data import checks
from ._data.batches import Batch, Summary
from ._data.dataset import Dataset, Part
from ._data.opening import is_dask, open_dataset
from ._data.starts import count_runs, given_starts
from ._fit import bindings
from ._fit.running import fold_batch
from ._kmeans import warn_of_few_rows
from ._support.types import Doubles, Floats, Indices, Labels
from ._support.watching import note_progress

RUNS_FROM_POOR_STARTS = 3
INIT_BATCHES = 3
INIT_ROWS_PER_CLUSTER = 12
LEAST_ROWS_PER_CLUSTER = 1024  # before `fit` may lose patience: a mean of m rows adds 1 / m to the SSE
# With many clusters:
ROWS_PER_CLUSTER_AT_ONCE = 8  # fewer take less time than the centres do, and move each centre to a row or two
MOST_ROWS_FOR_EXACT_FIT = 64  # for each cluster. Batches take as long as the exact fit up to here, and end 3% higher
NEW_LOW = 2e-3  # a smaller fall in the smoothed SSE is within its noise


class MiniBatchKMeans(CenterModel):
    """Approximate k-means from batches of rows, with scikit-learn's arguments, attributes and methods.

    Parameters
    ----------
    n_clusters, init, verbose, random_state, metric, n_threads : as for `KMeans`.
    max_iter : the most passes over the rows that `fit` draws batches for. Its start takes no more either.
    batch_size : the rows in each of those batches. Several are drawn at a time if rows are very sparse or k is large.
    compute_labels : set `labels_`, and the exact `inertia_`, by a last pass over the rows given.
    tol : `fit` stops when a batch moves the centres by less than this, squared, over the columns' mean variance.
    max_no_improvement : it also stops after so many batches with no new low in the smoothed SSE. None never does.
        It waits until it has drawn 1,024 rows for each cluster, or as many as X has.
    init_size : the rows to start from. None is three draws or 12 for each cluster, whichever is more; or all the rows,
        for an exact fit, if there are 1,024 clusters or more and at most 64 rows for each.
    n_init : the starts to try on those rows. "auto" is 3 for "random" or a callable, else 1.
    reassignment_ratio : above 0, two clusters are merged to free a centre whenever a batch has more use for it.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_ : `partial_fit` labels the last batch, and never renumbers the clusters.
    counts_ : the weight of the rows behind each centre.
    n_iter_, n_steps_ : the passes of `fit`, rounded up, and all the batches.
    """

    n_iter_: int
    n_steps_: int
    _model_attributes = (
        "cluster_centers_",
        "counts_",
        "inertia_",
        "n_iter_",
        "n_steps_",
        "n_features_in_",
        "_total_weight",
        "_means",  # in float64, where a long stream's small updates still count, and not scaled to length 1
        "_bar",  # `merge_cost` in _fit/minibatch.pxd
    )

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = 0,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        metric: str = "euclidean",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.metric = metric
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X from random batches of them. `y` is ignored."""
        _refuse_dask(X)
        names = self._first_names(X)
        dataset = open_dataset(X, sample_weight, self.metric, self.n_threads)
        with self._lock():
            self._fit(dataset)
            self._remember_columns(names, dataset.shape[1])
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from all the rows of X as one batch. A batch that is refused changes nothing. Threads take turns."""
        _refuse_dask(X)
        checks.check_amount(self.reassignment_ratio, "reassignment_ratio")
        with self._lock():
            if hasattr(self, "cluster_centers_"):
                rows = self._open_new(X, sample_weight).in_memory()
                batch = Batch(rows)
                summary = self._resume(batch)
            else:
                names = self._first_names(X)
                rows = open_dataset(X, sample_weight, self.metric, self.n_threads).in_memory()
                batch = Batch(rows)
                start = self._start(rows, checks.check_seed(self.random_state))[0]
                summary = batch.summarize(start.cluster_centers_)
                self._keep(start, summary.sse)
                del start  # or its arrays would be copied
                self._remember_columns(names, rows.shape[1])
            self.n_features_in_ = rows.shape[1]
            self.n_iter_ = getattr(self, "n_iter_", 0)
            self.n_steps_ = getattr(self, "n_steps_", 0)
            self._fold(self, summary)
            self.n_steps_ += 1
            vars(self).pop("labels_", None)
            self.inertia_ = summary.sse
            self._total_weight = rows.total_weight()
            if self.compute_labels:
                summary = batch.summarize(self.cluster_centers_, to_fold=False)
                self.inertia_ = summary.sse
                self.labels_ = summary.labels()
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return each row's cluster."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def set_partial_fit_request(self, **requests: Request) -> Self:
        """Say whether scikit-learn's metadata routing is to pass `sample_weight` to `partial_fit`."""
        return self._set_request("partial_fit", requests)

    def _fit(self, dataset: Dataset) -> None:
        n = dataset.shape[0]
        seed = checks.check_seed(self.random_state)
        batch_size = min(checks.check_count(self.batch_size, "batch_size"), n)
        k = checks.check_n_clusters(self.n_clusters, n)
        max_iter = checks.check_count(self.max_iter, "max_iter")
        at_once = max(dataset.worthwhile_batches(batch_size), _batches_for_clusters(k, batch_size))
        size = min(at_once * batch_size, n)
        most_steps = max_iter * n // size
        tol = checks.check_amount(self.tol, "tol")
        checks.check_amount(self.reassignment_ratio, "reassignment_ratio")
        patience = most_steps
        if self.max_no_improvement is not None:
            patience = checks.check_count(self.max_no_improvement, "max_no_improvement", 0) // at_once
        default_start = isinstance(self.init, str) and self.init == "k-means++" and self.init_size is None
        if default_start and k >= bindings.LEAST_OF_MANY_CLUSTERS and n <= MOST_ROWS_FOR_EXACT_FIT * k:
            self._fit_exactly(dataset, k, max_iter, seed)
            return
        running, sample = self._start(dataset, seed)
        self._learn(running, sample)
        running.counts_ *= sample.shape[0] / n  # its rows stood for all, and the batches' stand for themselves
        least_steps = min(LEAST_ROWS_PER_CLUSTER * len(running.counts_), n) / size
        least_shift = tol * _mean_variance(sample) if tol else 0
        batches = _batches(dataset, size, np.random.default_rng([seed, 1]))
        counted = float(sample.shape[0])  # the rows that `running.counts_` stand for
        progress = _Progress(2 * size / (n + size))

        for step in range(1, most_steps + 1):
            before = running.cluster_centers_.astype(np.float64) if tol else 0.0
            running.counts_ *= step / (step + 1)  # early batches met poorer centres, so each counts as its number
            sse = self._learn(running, next(batches))
            counted = counted * step / (step + 1) + size
            progress.note(step, sse)
            note_progress("batch", step)
            if self.verbose:
                print(f"batch {step}: SSE {sse:.9g}, smoothed {progress.smoothed:.9g}")
            if step >= least_steps and progress.waited >= max(patience, 1):
                self._say("Converged (lack of improvement in inertia)")
                break
            # Early batches count for less, so the centres move further than plain running means, which `tol` is about.
            seen = sample.shape[0] + step * size
            if tol and np.square(running.cluster_centers_ - before).sum() * (counted / seen) ** 2 < least_shift:
                self._say("Converged (small centers change)")
                break

        if self.compute_labels:
            labels, inertia = _label_all(running, dataset)
            self._keep(running, inertia)
            self.labels_ = labels
        else:
            dataset.check_finite()  # the batches have met only some of the cells
            self._keep(running, progress.smoothed * n / size)
        self._total_weight = dataset.total_weight()
        self.n_steps_ = step
        self.n_iter_ = math.ceil(step * size / n)

    def _fit_exactly(self, dataset: Dataset, k: int, max_iter: int, seed: int) -> None:
        """As `KMeans` does, with all the rows as one batch."""
        runs = count_runs(self.init, self.n_init, RUNS_FROM_POOR_STARTS, stacklevel=5)
        centers, labels, history = dataset.fit(
            k, self.init, runs=runs, search=True, thorough=True, max_iter=max_iter, seed=seed
        )
        counts = np.bincount(labels, dataset.all_weights(), len(centers)).astype(np.float64)
        self._keep(_Running(centers.astype(dataset.dtype, copy=False), centers, counts), history.item(-1))
        self._total_weight = dataset.total_weight()
        if self.compute_labels:
            self.labels_ = labels
        self.n_steps_ = self.n_iter_ = max(len(history) - 1, 1)
        self._say("Fitted exactly, which for so few rows in each cluster is quicker than batches")
        if len(centers) < k:
            warn_of_few_rows(len(centers), k, stacklevel=5)

    def _start(self, dataset: Dataset, seed: int) -> tuple["_Running", Part]:
        """Centres with no rows behind them yet, and the sample on which they were chosen."""
        k = checks.check_n_clusters(self.n_clusters, dataset.shape[0])
        runs = count_runs(self.init, self.n_init, RUNS_FROM_POOR_STARTS, stacklevel=5)
        batch_size = checks.check_count(self.batch_size, "batch_size")
        size = max(INIT_BATCHES * batch_size * _batches_for_clusters(k, batch_size), INIT_ROWS_PER_CLUSTER * k)
        if self.init_size is not None:
            size = checks.check_count(self.init_size, "init_size")
        if size < k:
            message = f"init_size={size} should be larger than n_clusters={k}: {k} rows are taken"
            warnings.warn(message, RuntimeWarning, stacklevel=4)
            size = k
        sample = dataset.sample(size, seed)
        if isinstance(self.init, str):
            passes = checks.check_count(self.max_iter, "max_iter") * dataset.shape[0] // sample.shape[0]
            starts = sample.draw_starts(self.init, k, runs, seed, min(passes, bindings.DEFAULT_MAX_ITER))
        else:
            starts = given_starts(self.init, sample, k, runs, seed)
        centers = min(starts, key=sample.sse) if runs > 1 else starts[0]
        return _Running(centers.astype(dataset.dtype, copy=False), centers, np.zeros(k)), sample

    def _resume(self, batch: Batch) -> Summary:
        """Assign a later batch. Only if that succeeds are centres that were set by hand put in order."""
        summary = batch.try_unchecked(self.cluster_centers_)
        centers = self.cluster_centers_ if summary else self._centers_for(batch.part)
        has_means = hasattr(self, "_means")
        if has_means and (np.shape(self._means) != centers.shape or np.shape(self.counts_) != (len(centers),)):
            raise ValueError(
                f"this model's running means and counts do not match its {len(centers)} centres; fit it again"
            )
        summary = summary or batch.summarize(centers)
        if not has_means:
            self._keep(_Running(centers, centers, np.zeros(len(centers))), summary.sse)
        self.cluster_centers_ = centers
        return summary

    def _learn(self, running: "_Running", rows: Part) -> float:
        """Fold in a batch, and return its SSE to the centres as they were."""
        summary = Batch(rows).summarize(running.cluster_centers_)
        self._fold(running, summary)
        return summary.sse

    def _fold(self, running: "_Running | Self", summary: Summary) -> None:
        fold_batch(running, summary, spherical=self.metric == "cosine", may_merge=self.reassignment_ratio > 0)

    def _keep(self, running: "_Running", inertia: float) -> None:
        self.cluster_centers_ = running.cluster_centers_
        self._means = running._means
        self.counts_ = running.counts_
        self._bar = running._bar
        self.inertia_ = inertia
        vars(self).pop("labels_", None)

    def _say(self, news: str) -> None:
        if self.verbose:
            print(news)

    def _lock(self) -> threading.RLock:
        """One for each process, since a fork may come while another thread holds it."""
        locks: dict[int, threading.RLock] = vars(self).setdefault("_locks", {})
        return locks.get(os.getpid()) or locks.setdefault(os.getpid(), threading.RLock())

    def __getstate__(self) -> dict[str, Any]:
        with self._lock():
            attributes = super().__getstate__()
        del attributes["_locks"]
        return attributes

    def _check_state(self) -> None:
        super()._check_state()
        state.check_array(self._means, "_means", state.DOUBLES, self.cluster_centers_.shape)
        state.check_array(self.counts_, "counts_", state.DOUBLES, (len(self.cluster_centers_),), 0)
        state.check_sse(self._bar, "_bar")
        state.check_whole(self.n_iter_, "n_iter_")
        state.check_whole(self.n_steps_, "n_steps_")


@dataclass
class _Running:
    """What `fold_batch` changes in a model. A fit works on one of these, so that the model changes only at its end."""

    cluster_centers_: Floats
    _means: Floats
    counts_: Doubles
    _bar: float = 0.0


class _Progress:
    """The batches' SSE, smoothed with at least `share` for the latest, and how many have passed since its last low."""

    def __init__(self, share: float) -> None:
        self.share = share
        self.smoothed = 0.0
        self.lowest = math.inf
        self.waited = 0

    def note(self, step: int, sse: float) -> None:
        share = max(self.share, 1 / step)
        self.smoothed = share * sse + (1 - share) * self.smoothed if share < 1 else sse
        self.waited += 1
        if self.smoothed < self.lowest * (1 - NEW_LOW):
            self.lowest = self.smoothed
            self.waited = 0


def _refuse_dask(X: Any) -> None:
    if is_dask(X):
        raise TypeError("MiniBatchKMeans learns on one machine; give a Dask X to KMeans, or its blocks to partial_fit")


def _batches_for_clusters(k: int, batch_size: int) -> int:
    """How many to draw at a time."""
    return max(1, ROWS_PER_CLUSTER_AT_ONCE * k // batch_size) if k >= bindings.LEAST_OF_MANY_CLUSTERS else 1


def _batches(dataset: Dataset, size: int, random: np.random.Generator) -> Iterator[Part]:
    """Batches of `size` rows without end, drawn by their weights, and each then having the mean weight."""
    n = dataset.shape[0]
    weights = dataset.all_weights()
    if size == n:
        return itertools.repeat(dataset.in_memory())
    if weights is None:
        return map(dataset.take, _rows_in_turn(n, size, random))
    cumulative = np.cumsum(weights)
    even = np.full(size, cumulative[-1] / n)
    targets = (np.sort(1 - random.random(size)) * cumulative[-1] for _ in itertools.count())
    return (dataset.take(np.searchsorted(cumulative, some), even) for some in targets)


def _rows_in_turn(n: int, size: int, random: np.random.Generator) -> Iterator[Indices]:
    """A row from each of `size` equal runs, in turn from a random place. The rows left over begin the next runs."""
    length = n // size
    places = random.integers(length, size=size)
    for first in itertools.count(int(random.integers(n)), length * size):
        starts = first % n + length * np.arange(size)
        for turn in range(length):
            yield np.sort((starts + (places + turn) % length) % n, kind="stable")  # two rising parts


def _label_all(running: _Running, dataset: Dataset) -> tuple[Labels, float]:
    """The labels and the SSE, by a fit of no iterations: it refills the clusters that are empty."""
    k = len(running.cluster_centers_)
    start = running.cluster_centers_.astype(np.float64, copy=False)[None]
    centers, labels, history = dataset.fit(k, start, max_iter=0, budget=0)
    if not np.array_equal(centers, running.cluster_centers_):
        running.counts_ = np.bincount(labels, minlength=len(centers)) * running.counts_.sum() / len(labels)
        running.cluster_centers_ = centers.astype(dataset.dtype, copy=False)
        running._means = centers
    if len(centers) < k:
        warn_of_few_rows(len(centers), k, stacklevel=5)
    return labels, float(history[-1])


def _mean_variance(sample: Part) -> float:
    step = sample.step(np.zeros((1, sample.shape[1])))
    with np.errstate(over="ignore"):
        return float(np.ldexp(step.scatter[0] / step.weights[0], step.exponent) / sample.shape[1])
