"""Find a table's segments when no k is given: search for groups, and doubt those that a category alone has made."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._auto import AutoKMeans
from .._find_k.firmness import FIRM
from .._support.arrays import overlaps, unit_of
from .._support.privacy import LEAST_ROWS
from .._support.types import Labels
from .._table.blocks import sample_rows
from .._table.inputs import of_kind, owners
from .choice import MOST_SHAPE_COLUMNS, NEARLY_ALL, SPLITS, best_split, useful_level, without_tiny
from .column_order import fit_in_order
from .table_fit import TableFit

SCOUT_ROWS = 2500  # fifty for the smallest segment that is of use
FINER = 1.5  # times the resolution, for a second look at two groups. Twice as much starts to cut real ones
MOST_FINER = 6  # groups that a second look may put in their place
NESTED = 0.9  # of the rows lie in the main part of their group, if one set of groups only cuts another finer
MOST_PAIRED = 50  # of the largest groups are compared two by two


def find_segments(fit: TableFit) -> None:
    """Set the fit's estimator, and say how it came about."""
    useful = fit.options.groups == "useful" and fit.options.resolution == 1 and not fit.plan.coordinates
    scout = _scout(fit) if useful else None
    search, found, level = _settle(scout or fit, useful)
    if scout and level > 1:
        search, found, level = _settle(fit, useful)
    if 1 < level < search.n_clusters_:
        fit_in_order(search.set_params(max_clusters=level), fit.scaled, fit.weights, fit.preparation.order)
    fit.search = fit.estimator = search
    fit.k_found = found
    fit.kind = "found" if level == found else "merged"
    if level == 1 and (scout or search.inertia_ > 0):
        most = max(len(fit.trials.pool) // LEAST_ROWS, 1)
        fit.estimator = best_split(fit.scaled, fit.weights, fit.trials, [k for k in SPLITS if k <= most] or [most])
        fit.estimator = without_tiny(fit.estimator, fit.scaled, fit.weights, fit.trials)
        fit.kind = "split"


def _scout(fit: TableFit) -> TableFit | None:
    """A sample of a long business table. Most have no groups to act on, and it shows that in a third of the time."""
    if not (fit.preparation.places or fit.scaling.kind == "log") or len(fit.trials.pool) < 2 * SCOUT_ROWS:
        return None
    rows = fit.trials.pool[sample_rows((len(fit.trials.pool), 1), SCOUT_ROWS)]
    weights = None if fit.weights is None else fit.weights[rows]
    selection = replace(fit.selection, values=fit.selection.values[rows], weights=weights)
    return replace(fit, selection=selection, scaled=fit.scaled[rows])


def _settle(fit: TableFit, useful: bool) -> tuple[AutoKMeans, int, int]:
    """A search, the number of groups that it found, and how many of them to give. One stands for a split."""
    search = _search(fit, fit.scaled, useful)
    if not useful:
        return search, search.n_clusters_, search.n_clusters_
    if 0 < 2 * len(fit.preparation.places) <= len(fit.preparation.inputs):
        search, restated = _doubt_categories(fit, search)
        if restated:
            return search, 1, 1
    return search, search.n_clusters_, useful_level(search, fit.preparation, fit.trials) or 1


def _search(fit: TableFit, scaled: NDArray[Any], second_look: bool) -> AutoKMeans:
    """In many columns, two groups that are not firm won a close vote against a finer level, which says more."""

    def at(resolution: float) -> AutoKMeans:
        search = AutoKMeans(resolution=resolution, metric=fit.options.metric, random_state=fit.options.seed)
        return fit_in_order(search, scaled, fit.weights, fit.preparation.order)

    search = at(fit.options.resolution)
    doubtful = search.n_clusters_ == 2 and search.firmness_.min() < FIRM and scaled.shape[1] > MOST_SHAPE_COLUMNS
    if not (second_look and doubtful):
        return search
    finer = at(FINER)
    return finer if 2 < finer.n_clusters_ <= MOST_FINER else search


def _doubt_categories(fit: TableFit, search: AutoKMeans) -> tuple[AutoKMeans, bool]:
    """In a table that is mostly measurements, see what they show alone, since any level can leave a gap around it.

    Categories that only cut their groups finer are muted. If the measurements have no groups, and those that were
    found only restate a category, there are none: that is the second value returned.
    """
    k = search.n_clusters_
    categories = [one.name for one in fit.preparation.inputs if one.kind == "category"]
    slivers = k >= 4 and np.median(search.firmness_) < FIRM
    restated = k > 1 and any(_nest(search.labels_, codes) and _nest(codes, search.labels_) for codes in _levels(fit))
    if slivers or restated:
        alone, adopt = _without(fit, categories)
        worth_more = alone.n_clusters_ > 2 or alone.firmness_.min() >= FIRM  # two halves would say less than slivers
        if slivers and worth_more and 2 * alone.n_clusters_ <= k and _nest(search.labels_, alone.labels_):
            return adopt(), False
        if restated and alone.n_clusters_ == 1:
            return search, True
    if culprits := _lone_dividers(fit, search):
        rest, adopt = _without(fit, culprits)
        if rest.n_clusters_ < k:
            return adopt(), False
    return search, False


def _without(fit: TableFit, names: list[str]) -> tuple[AutoKMeans, Callable[[], AutoKMeans]]:
    """A search with these categories muted, and a function that makes it the fit's."""
    preparation = replace(fit.preparation, muted=names)
    scaled = preparation.mute(fit.scaled.copy())
    search = _search(fit, scaled, second_look=True)

    def adopt() -> AutoKMeans:
        fit.scaled = scaled
        fit.plan = fit.plan._replace(preparation=preparation)
        vars(fit).pop("trials", None)  # they were made on the rows as they were
        return search

    return search, adopt


def _lone_dividers(fit: TableFit, search: AutoKMeans) -> list[str]:
    """The categories that are nearly all that some two groups differ in."""
    centers = search.cluster_centers_[:MOST_PAIRED]
    first, second = np.triu_indices(len(centers), 1)
    squares = ((centers[first] - centers[second]) * unit_of(centers)) ** 2
    alone = (squares > NEARLY_ALL * squares.sum(axis=1, keepdims=True)).any(axis=0)
    inputs = fit.preparation.inputs
    return [inputs[at].name for at in owners(inputs)[alone & of_kind(inputs, "category")]]


def _levels(fit: TableFit) -> list[Labels]:
    """Each category's codes, with 0 for a blank."""
    columns = np.flatnonzero(of_kind(fit.preparation.inputs, "category"))
    return [np.nan_to_num(fit.selection.values[:, column] + 1).astype(np.int32) for column in columns]


def _nest(fine: Labels, coarse: Labels) -> bool:
    both = overlaps(fine, coarse, int(fine.max()) + 1, int(coarse.max()) + 1)
    return bool(both.max(axis=1).sum() >= NESTED * both.sum())
