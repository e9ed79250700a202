"""A whole fit within limits on size: its starts, its runs, and the best of them."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Unpack

import numpy as np

from ..._fit import bindings
from ..._fit.sizes.transport import Transport
from ..._support.types import Doubles, Labels
from ..dataset import Dataset, FitOptions, Observer
from ..dense import DenseDataset
from .levels import MOST_SEARCHED_CLUSTERS, Levels, Start
from .limits import Limits, check_limits
from .weighted import WeightedTransport, centered

Fit = tuple[Doubles, Labels, Doubles]  # centres, labels and SSE history

FREE_FIT_TOL = 1e-3  # it only shows where the weight lies
# Where clusters may be small, rare rows may earn one, and samples miss those. So one run starts from the centres of the
# fit without limits, unless that would have to move so many rows that it took several times as long as the other.
SMALL_CLUSTER = 0.5  # of the mean size
MOST_MISFIT_ROWS = 30_000


def fit_within_limits(
    dataset: Dataset, k: int, start: str | Doubles, min_size: Any, max_size: Any, **options: Unpack[FitOptions]
) -> Fit:
    """As `Dataset.fit`."""
    if not isinstance(dataset, DenseDataset):
        raise TypeError(
            "min_size and max_size need dense rows in one array, not a sparse matrix, a Dask collection or a large "
            "memory map that must be converted; pass X.toarray(), X.compute() or numpy.array(X)"
        )
    limits = check_limits(min_size, max_size, k, dataset.shape[0], dataset.weights)
    dataset.check_finite()
    if not options["search"]:
        given = dataset.draw_starts(start, k, options["runs"], options["seed"]) if isinstance(start, str) else start
        levels = Levels(dataset, limits, dataset.assign(given[0]), options["seed"])
        return _best_run(dataset, limits, levels, map(levels.priced, given), options)

    centers, labels, _ = dataset.fit(k, start, search=True, tol=FREE_FIT_TOL, seed=options["seed"])
    misfit = limits.misfit(labels)
    if misfit == 0:
        free = dataset.fit(k, start, **options)
        if limits.misfit(free[1]) == 0:
            return free
    levels = Levels(dataset, limits, labels, options["seed"])
    centers = np.resize(centers, (k, dataset.shape[1]))  # repeated, if distinct rows are too few
    starts = [levels.best_start(centers, options["max_iter"]) for _ in range(options["runs"])]
    may_suit_rare_rows = limits.smallest_share() < SMALL_CLUSTER and misfit * len(labels) < MOST_MISFIT_ROWS
    search = k <= MOST_SEARCHED_CLUSTERS and not levels.samples  # or else it was made on a sample
    if may_suit_rare_rows or search:
        starts.append(levels.priced(centers))
    return _best_run(dataset, limits, levels, starts, options | FitOptions(search=search))


def _best_run(
    dataset: DenseDataset, limits: Limits, levels: Levels, starts: Iterable[Start], options: FitOptions
) -> Fit:
    fits = (_run(dataset, limits, levels.unit, start, run, options) for run, start in enumerate(starts))
    return min(fits, key=lambda fit: fit[2].item(-1))


def _run(dataset: DenseDataset, limits: Limits, unit: float, start: Start, run: int, options: FitOptions) -> Fit:
    threads = dataset.threads()
    if limits.amounts is None:
        source = Transport(dataset.rows, None, limits.least, limits.most, start.prices, unit, threads)
    else:
        source = WeightedTransport(dataset, limits, start.prices, unit)
    observer = options["observer"] and partial(_observe_as, run, options["observer"])
    options = options | FitOptions(runs=1, thorough=False, observer=observer)
    centers, labels, history = bindings.fit(
        source, limits.k, start.centers[None], threads=threads, spherical=dataset.metric == "cosine", **options
    )
    if limits.amounts is None:
        return centers, labels, history
    centers, history[-1] = centered(dataset, centers, labels, unit)
    if options["renumber"]:  # whole rows have changed the sizes
        order = np.argsort(-np.bincount(labels, dataset.weights), kind="stable")
        return centers[order], np.argsort(order).astype(np.int32)[labels], history
    return centers, labels, history


def _observe_as(run: int, observer: Observer, _: int, *state: Any) -> object:
    return observer(run, *state)
