"""KMeans: checks the arguments, makes one compiled call, and keeps the result."""

import math
import sys
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np

from ._base import state
from ._base.centers import CenterModel
from ._data import checks
from ._data.dataset import Dataset, Observer
from ._data.opening import open_dataset
from ._data.sizes.fit import fit_within_limits
from ._data.starts import count_runs, given_starts
from ._support.types import Doubles, Floats, Labels
from ._support.watching import Milestone, watching

RUNS_FROM_POOR_STARTS = 10
VERBOSE_SECONDS = 1.0  # between lines on the stages of a long fit


class Iteration(NamedTuple):
    """What a callback sees. Iteration 0 holds a run's starting centres. Clusters are not yet renumbered."""

    run: int
    iteration: int
    centers: Floats
    labels: Labels
    sse: float


class FewDistinctRowsWarning(UserWarning):
    """There were fewer distinct rows than clusters asked for."""


def warn_of_few_rows(distinct: int, k: int, stacklevel: int) -> None:
    message = f"X has only {distinct} distinct rows, fewer than n_clusters={k}: each is a cluster of its own"
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "ConvergenceWarning", None)
    warnings.warn(message, FewDistinctRowsWarning if theirs is None else _also(theirs), stacklevel=stacklevel)


@cache
def _also(category: type[Warning]) -> type[Warning]:
    """A FewDistinctRowsWarning that a program's filters for scikit-learn's warning catch too."""

    def reduce(warning: Warning) -> tuple[Any, ...]:  # for pickle, which cannot find this class by its name
        return FewDistinctRowsWarning, warning.args

    return type(FewDistinctRowsWarning.__name__, (FewDistinctRowsWarning, category), {"__reduce__": reduce})


def _print_stage(progress: Milestone) -> None:
    if progress.stage != "iteration":  # each of those has its line
        print(progress, flush=True)


class KMeans(CenterModel):
    """Exact k-means, with scikit-learn's arguments, attributes and methods.

    Parameters
    ----------
    n_clusters : the number of clusters.
    min_size, max_size : limits on each cluster's number of rows or, with `sample_weight`, on its weight. `labels_` are
        then the cheapest that keep them, and `predict` still gives each row its nearest centre.
    effort : "full" seeks the lowest SSE. "fast" is one hierarchical fit with clusters of fairly even sizes, for a
        vector index. Labels and the SSE are exact either way.
    init : "k-means++" seeds greedily, and then moves useless centres to where the error is; in one column it gives
        the exact optimum. The others are plain Lloyd iteration: "random" distinct rows, an array of centres, or
        `init(X, n_clusters, random_state)`.
    n_init : the number of runs, of which the lowest SSE is kept. "auto" is 10 for "random" or a callable, else 1.
    max_iter : the most iterations in a run.
    tol, abs_tol : a run stops when no label changes, or the SSE falls by less than `tol` times itself, or `abs_tol`.
        None is 1e-5, or up to 1e-3 where the default start takes longer steps on a large table.
    verbose : print each iteration's SSE, and the stages of a long fit.
    random_state : a seed, a NumPy generator, or None for NumPy's global state.
    copy_x, algorithm : accepted and ignored. X is never written to, and the engine picks its own path.
    metric : "euclidean", or "cosine" to cluster the rows' directions around centres of length 1.
    n_threads : the most threads to use. None is every core that the process may use.
    callback : called with an `Iteration` for each iteration of each run.

    Attributes
    ----------
    cluster_centers_, labels_ : numbered by falling size, unless `init` is an array: then in its order.
    inertia_ : the SSE of exactly those centres and labels.
    n_iter_, sse_history_ : the best run's iterations, and its SSE at the start and after each.
    """

    _model_attributes = "cluster_centers_", "inertia_", "n_iter_", "sse_history_", "n_features_in_", "_total_weight"
    min_size: float | None = None  # for pickles of 0.1.0, which have none of these
    max_size: float | None = None
    effort: str = "full"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        min_size: float | None = None,
        max_size: float | None = None,
        effort: str = "full",
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float | None = None,
        abs_tol: float = 0.0,
        verbose: int = 0,
        random_state: Any = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
        n_threads: int | None = None,
        callback: Callable[[Iteration], object] | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_size = min_size
        self.max_size = max_size
        self.effort = effort
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.abs_tol = abs_tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.n_threads = n_threads
        self.callback = callback

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X: an array, a memory map, a DataFrame, a sparse matrix or Dask's. `y` is ignored."""
        names = self._first_names(X)
        dataset = open_dataset(X, sample_weight, self.metric, self.n_threads, many_passes=True)
        if self.verbose:
            with watching(_print_stage, VERBOSE_SECONDS):
                self._fit(dataset)
        else:
            self._fit(dataset)
        self._remember_columns(names, dataset.shape[1])
        return self

    def _fit(self, dataset: Dataset) -> None:
        k = checks.check_n_clusters(self.n_clusters, dataset.shape[0])
        checks.check_choice(self.algorithm, "algorithm", ("lloyd", "elkan"))
        max_iter = checks.check_count(self.max_iter, "max_iter")
        tol = None if self.tol is None else checks.check_amount(self.tol, "tol")
        abs_tol = checks.check_amount(self.abs_tol, "abs_tol")
        seed = checks.check_seed(self.random_state)
        observer = self._observer(dataset.dtype) if self.verbose or self.callback is not None else None
        init = self.init
        named = isinstance(init, str)
        runs = count_runs(init, self.n_init, RUNS_FROM_POOR_STARTS, stacklevel=4)
        search = named and init == "k-means++"
        limited = self.min_size is not None or self.max_size is not None
        checks.check_choice(self.effort, "effort", ("full", "fast"))
        if self.effort == "fast":
            if limited or not search:
                raise ValueError('effort="fast" chooses its own start and sizes: leave out init, min_size and max_size')
            init = "hierarchy"
            search = False
            max_iter = 1  # for a start that has seen only a sample
        fit: Callable[..., tuple[Doubles, Labels, Doubles]] = dataset.fit
        if limited:
            fit = partial(fit_within_limits, dataset, min_size=self.min_size, max_size=self.max_size)
        centers, self.labels_, self.sse_history_ = fit(
            k,
            init if named else given_starts(init, dataset, k, runs, seed),
            runs=runs,
            search=search,
            thorough=search,
            renumber=named or callable(init),
            max_iter=max_iter,
            tol=tol,
            abs_tol=abs_tol,
            seed=seed,
            observer=observer,
        )
        self.cluster_centers_ = centers.astype(dataset.dtype, copy=False)
        self.inertia_ = self.sse_history_.item(-1)
        self._total_weight = dataset.total_weight()
        self.n_iter_ = len(self.sse_history_) - 1
        if len(centers) < k:
            warn_of_few_rows(len(centers), k, stacklevel=4)

    def _check_state(self) -> None:
        super()._check_state()
        state.check_whole(self.n_iter_, "n_iter_")
        state.check_array(self.sse_history_, "sse_history_", state.DOUBLES, (self.n_iter_ + 1,), 0, math.inf)

    def _observer(self, dtype: np.dtype) -> Observer:
        callback = self.callback
        if callback is not None and not callable(callback):
            raise ValueError(f"callback must be a function or None, not {callback!r}")

        def observe(run: int, iteration: int, centers: Doubles, labels: Labels, sse: float) -> None:
            if self.verbose:
                print(f"run {run}, iteration {iteration}: SSE {sse:.9g}")
            if callback is not None:
                callback(Iteration(run, iteration, centers.astype(dtype, copy=False), labels, sse))

        return observe
