"""MiniBatchKMeans: running means over batches of rows."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ._base.centers import CenterModel, lloyd_inputs
from ._data import checks
from ._data.rows import Rows, check_finite, is_dask, open_rows, sample_of, weigh
from ._data.starts import count_runs, starting_centers
from ._data.tables import SlicedTable
from ._fit import bindings
from ._kmeans import warn_of_few_rows
from ._support.types import Doubles

RUNS_FROM_POOR_STARTS = 3
INIT_BATCHES = 3
INIT_ROWS_PER_CLUSTER = 12
LEAST_ROWS_PER_CLUSTER = 1024  # before `fit` may lose patience: a mean of m rows adds 1 / m to the SSE
NEW_LOW = 2e-3  # a smaller fall in the smoothed SSE is within its noise
VALUES_PER_COLUMN = 4  # in a sparse batch, which then takes as long as its passes over the dense centres


class MiniBatchKMeans(CenterModel):
    """Approximate k-means from batches of rows, with scikit-learn's arguments, attributes and methods.

    Parameters
    ----------
    n_clusters, init, verbose, random_state, metric, n_threads : as for `KMeans`.
    max_iter : the most passes over the rows that `fit` draws batches for.
    batch_size : the rows in each of those batches. Very sparse rows are drawn several batches at a time.
    compute_labels : set `labels_`, and the exact `inertia_`, by a last pass over the rows given.
    tol : `fit` stops when a batch moves the centres by less than this, squared, over the columns' mean variance.
    max_no_improvement : it also stops after so many batches with no new low in the smoothed SSE. None never does.
        It waits until it has drawn 1,024 rows for each cluster, or as many as X has.
    init_size : the rows to start from. None is three batches or 12 for each cluster, whichever is more.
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
        rows = open_rows(_not_dask(X), self.metric, self.n_threads)
        names, weights = self._first_names(X), weigh(rows, sample_weight)
        try:
            self._fit(rows, weights)
        except bindings.NotFiniteError:
            check_finite(rows)  # name a bad cell by its row in X, not in a batch
            raise
        self._remember_columns(names, rows.shape[1])
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from all the rows of X as one batch. A batch that is refused changes nothing."""
        started = hasattr(self, "cluster_centers_")
        rows = self._new_rows(_not_dask(X)) if started else open_rows(_not_dask(X), self.metric, self.n_threads)
        names = None if started else self._first_names(X)
        if isinstance(rows, SlicedTable):
            rows = rows.whole()
        weights = weigh(rows, sample_weight)
        try:
            if started:
                state = self._resume()
                state.learn(rows, weights)
            else:
                state = self._start(rows, weights, checks.check_seed(self.random_state), from_all=True)[0]
        except bindings.NotFiniteError:
            check_finite(rows)
            raise
        self.n_iter_ = self.n_iter_ if started else 0
        self.n_steps_ = self.n_steps_ + 1 if started else 1
        self._keep(state, state.last_sse)
        if self.compute_labels:
            self.inertia_, self.labels_ = state.block.sse(state.centers), state.block.labels()
        if not started:
            self._remember_columns(names, rows.shape[1])
        return self

    def _first_names(self, X: Any) -> np.ndarray | None:
        names = checks.column_names(X)
        if names is not None:
            checks.check_init_columns(self.init, names)
        return names

    def _fit(self, rows: Rows, weights: Doubles | None) -> None:
        (n, d), seed = rows.shape, checks.check_seed(self.random_state)
        batch_size = min(checks.check_count(self.batch_size, "batch_size"), n)
        at_once = 1 + VALUES_PER_COLUMN * d * n // (batch_size * rows.nnz + 1) if checks.is_sparse(rows) else 1
        size = min(at_once * batch_size, n)
        most = checks.check_count(self.max_iter, "max_iter") * n // size
        tol, patience = checks.check_amount(self.tol, "tol"), self.max_no_improvement
        patience = most if patience is None else checks.check_count(patience, "max_no_improvement", 0) // at_once
        state, sample, sample_weights = self._start(rows, weights, seed)
        state.counts *= sample.shape[0] / n  # its rows stood for all, and the batches' stand for themselves
        least = min(LEAST_ROWS_PER_CLUSTER * len(state.counts), n) / size
        still = tol * _mean_variance(sample, sample_weights) if tol else 0
        draw = _batches(rows, weights, size, np.random.default_rng([seed, 1]))
        progress = _Progress(2 * size / (n + size))

        for step in range(1, most + 1):
            before = state.centers.copy() if tol else state.centers
            state.counts *= step / (step + 1)  # early batches met poorer centres, so each counts as its number
            state.learn(*draw())
            progress.note(step, state.last_sse)
            if self.verbose:
                print(f"batch {step}: SSE {state.last_sse:.9g}, smoothed {progress.smoothed:.9g}")
            if step >= least and progress.waited >= max(patience, 1):
                break
            if tol and ((state.centers - before) ** 2).sum() < still:
                break

        if self.compute_labels:
            labels, inertia = self._finish(state, rows, weights)
            self._keep(state, inertia)
            self.labels_ = labels
        else:
            check_finite(rows)  # the batches have met only some of the cells
            self._keep(state, progress.smoothed * n / size)
        self.n_steps_, self.n_iter_ = step, math.ceil(step * size / n)

    def _start(
        self, rows: Rows, weights: Doubles | None, seed: int, from_all: bool = False
    ) -> tuple["_State", Rows, Doubles | None]:
        """Choose centres on a sample, and learn from it or, with `from_all`, from all the rows."""
        k = checks.check_n_clusters(self.n_clusters, rows.shape[0])
        runs = count_runs(self.init, self.n_init, RUNS_FROM_POOR_STARTS)
        size = max(INIT_BATCHES * checks.check_count(self.batch_size, "batch_size"), INIT_ROWS_PER_CLUSTER * k)
        if self.init_size is not None:
            size = max(checks.check_count(self.init_size, "init_size"), k)
        if callable(self.init):
            check_finite(rows)
        sample, sample_weights = sample_of(rows, weights, size, seed)
        threads = checks.check_threads(self.n_threads)
        starts = starting_centers(self.init, sample, sample_weights, k, runs, self.metric, seed, threads)
        centers = min(starts, key=bindings.Block(sample, sample_weights, k, threads, 0).sse) if runs > 1 else starts[0]
        state = _State(self, centers.astype(rows.dtype), centers, np.zeros(k), 0)
        state.learn(*((rows, weights) if from_all else (sample, sample_weights)))
        return state, sample, sample_weights

    def _resume(self) -> "_State":
        shape = self.cluster_centers_.shape
        if np.shape(self._means) != shape or np.shape(self.counts_) != shape[:1]:
            raise ValueError(f"this model's running means and counts do not match its {shape[0]} centres; fit it again")
        return _State(self, self.cluster_centers_, self._means, self.counts_, self._bar)

    def _finish(self, state: "_State", rows: Rows, weights: Doubles | None) -> tuple[Any, float]:
        """Label every row, by a fit of no iterations: it refills the clusters that are empty."""
        k = len(state.centers)
        X, weights, source = lloyd_inputs(rows, weights)
        centers, labels, history = bindings.fit(
            X, weights, k, state.centers[None], 1, False, False, False, 0, 0, 0, 0, state.threads, 0, None, source
        )
        if not np.array_equal(centers, state.centers):
            counts = np.bincount(labels, minlength=len(centers)) * state.counts.sum() / len(labels)
            state.centers, state.means, state.counts = centers, centers, counts
        if len(centers) < k:
            warn_of_few_rows(len(centers), k, stacklevel=5)
        return labels, float(history[-1])

    def _keep(self, state: "_State", inertia: float) -> None:
        self.cluster_centers_ = state.centers.astype(state.dtype, copy=False)
        self._means, self.counts_, self.inertia_ = state.means, state.counts, inertia
        self._bar = state.update.merge_cost if state.update.merge_cost < math.inf else 0.0
        vars(self).pop("labels_", None)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return each row's cluster."""
        self.fit(X, sample_weight=sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)


class _State:
    """Copies of a model's running means, so that the model changes only once a call has succeeded."""

    def __init__(self, model: MiniBatchKMeans, centers: Any, means: Doubles, counts: Doubles, bar: float) -> None:
        self.dtype, self.threads = centers.dtype, checks.check_threads(model.n_threads)
        self.centers, self.means, self.counts = (np.array(x, np.float64, order="C") for x in (centers, means, counts))
        if not checks.check_amount(model.reassignment_ratio, "reassignment_ratio"):
            bar = math.inf
        single, spherical = self.dtype == np.float32, model.metric == "cosine"
        self.update = bindings.MiniBatchUpdate(
            centers=self.centers,
            means=self.means,
            counts=self.counts,
            merge_cost=bar,
            single=single,
            spherical=spherical,
        )

    def learn(self, rows: Rows, weights: Doubles | None) -> None:
        self.block = bindings.Block(rows, weights, len(self.centers), self.threads, 0)
        self.last_sse = self.update.learn(self.block)


class _Progress:
    """The batches' SSE, smoothed with at least `share` for the latest, and how many have passed since its last low."""

    def __init__(self, share: float) -> None:
        self.share, self.smoothed, self.lowest, self.waited = share, 0.0, math.inf, 0

    def note(self, step: int, sse: float) -> None:
        share = max(self.share, 1 / step)
        self.smoothed = share * sse + (1 - share) * self.smoothed if share < 1 else sse
        self.waited += 1
        if self.smoothed < self.lowest * (1 - NEW_LOW):
            self.lowest, self.waited = self.smoothed, 0


def _not_dask(X: Any) -> Any:
    if is_dask(X):
        raise TypeError("MiniBatchKMeans learns on one machine; give a Dask X to KMeans, or its blocks to partial_fit")
    return X


def _batches(
    rows: Rows, weights: Doubles | None, size: int, random: np.random.Generator
) -> Callable[[], tuple[Rows, Doubles | None]]:
    """A function that draws `size` rows by their weights, each then having the mean weight."""
    n = rows.shape[0]
    if isinstance(rows, SlicedTable):
        weights = rows.all_weights()
    if size == n:
        whole = rows.whole() if isinstance(rows, SlicedTable) else rows
        return lambda: (whole, weights)
    if weights is None:
        return lambda: (rows[np.sort(random.integers(n, size=size))], None)
    running = np.cumsum(weights)
    even = np.full(size, running[-1] / n)
    return lambda: (rows[np.searchsorted(running, np.sort(1 - random.random(size)) * running[-1])], even)


def _mean_variance(rows: Rows, weights: Doubles | None) -> float:
    step = bindings.Block(rows, weights, 1, 0, 0).step(np.zeros((1, rows.shape[1])))
    with np.errstate(over="ignore"):
        return float(np.ldexp(step.scatter[0] / step.weights[0], step.exponent) / rows.shape[1])
