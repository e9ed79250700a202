"""Decide how a table's values are to be prepared, as a careful analyst would."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._support.arrays import unit_of
from .._support.types import Doubles, Indices
from .._table.blocks import blocks, mean_and_spread, sample_rows
from .._table.inputs import LEAST_EMBEDDING, Input, of_kind, owners
from .._table.spaces import SAMPLE, are_numbered, is_one_space
from .blanks import Filler
from .places import place_levels
from .preparation import Preparation
from .scaling import Scaling, signed_log
from .tails import Tails, measure_tails

FILLER_ROWS = 2500  # forty for each piece
# Spreads this far apart differ 25-fold in variance, so the narrow column would have next to no say. Groups that lie
# side by side along one column stretch it a few times, which is no reason to rescale.
FAR_APART = 5
MOST_TIMES = 10**12  # that are written out: the ratio of two spreads may be beyond any float
WIDEST_BULK = 5  # deviations. A normal column's spans 4.1; one that is nearly always 0 would count many times over


class Plan(NamedTuple):
    preparation: Preparation
    reason: str | None = None  # why the columns are standardised, if nobody asked for it
    coordinates: bool = False  # the columns are the axes of one space, and mean little one by one


def plan_preparation(
    inputs: list[Input], values: NDArray[Any], scale: str, metric: str, fill: bool, fence: bool
) -> Plan:
    """`scale` is "auto" or a kind of `Scaling`."""
    if scale == "geo":
        return Plan(Preparation(inputs, Scaling("geo")))
    sample = np.asarray(values[sample_rows(values.shape, *SAMPLE)], np.float64)
    numeric = of_kind(inputs, "number")
    preparation = Preparation(inputs)
    axes = preparation.order if are_numbered(one.name for one in inputs) else slice(None)  # PC1 comes first
    one_space = metric == "cosine" or (bool(numeric.all()) and is_one_space(sample[:, axes]))
    tails = [measure_tails(sample[:, j]) if numeric[j] and not one_space else Tails() for j in range(len(numeric))]
    tame = sample
    if fence and numeric.any() and not one_space:
        preparation.fences = low, high = np.array([one.fences for one in tails]).T
        preparation.edges = np.array([one.edges for one in tails]).T
        tame = np.where((sample < low) | (sample > high), np.nan, sample)
        one_space = bool(numeric.all()) and is_one_space(tame[:, axes])
    units = np.array([one.log_unit for one in tails])
    preparation.places = _place_categories(inputs, tame, units, preparation.order)

    reason = None
    mixed = len(inputs) > 1 and not numeric.all()
    if scale == "auto" and not mixed and (one_space or len(inputs) == 1):
        scale = "none"
    elif scale == "auto":
        scale, reason = _choose_scale(inputs, tame, bool(units.any()), mixed)
    elif scale == "log":
        units = np.where(numeric, _least_sizes(values, preparation), 0)
    if scale != "none":
        bulks = np.array([one.bulk_width if reason else 0 for one in tails])
        scaling = Scaling(scale, unit=units) if scale == "log" else Scaling(scale)
        preparation.scaling = _fit_scaling(scaling, preparation, values, bulks)
    elif preparation.places and numeric.any():  # the usual measurement sets a category's scale
        usual = float(np.median(mean_and_spread(tame[:, numeric])[1])) or 1
        preparation.places = [usual * places for places in preparation.places]
    if fill and len(inputs) > 1:
        preparation.filler = _fit_filler(preparation, sample)
    return Plan(preparation, reason, one_space or any(one.width >= LEAST_EMBEDDING for one in inputs))


def _choose_scale(inputs: list[Input], sample: Doubles, has_tails: bool, mixed: bool) -> tuple[str, str | None]:
    if has_tails:
        return "log", "some have long tails"
    if mixed:
        return "standard", "they are of several kinds"
    spread = mean_and_spread(sample)[1]
    order = [int(i) for i in np.argsort(spread) if spread[i] > 0] or [0]
    narrow = order[(len(order) - 1) // 10]  # a few near-constant columns among many don't count
    wide = order[-1]
    if spread[wide] <= FAR_APART * spread[narrow]:
        return "none", None
    ratio = float(spread[wide]) / float(spread[narrow])
    times = f"{ratio:,.0f}" if ratio < MOST_TIMES else f"over {MOST_TIMES:,}"
    return "standard", f"{inputs[wide].name} spreads {times} times as wide as {inputs[narrow].name}"


def _least_sizes(values: NDArray[Any], preparation: Preparation) -> Doubles:
    """log(1 + x) takes zeros, but would leave a column of tiny values as it is, so such a column is enlarged."""
    sizes = (np.abs(preparation.as_numbers(values[rows]), dtype=np.float64) for rows in blocks(values))
    return np.asarray(np.min([size.min(axis=0, where=size > 0, initial=1) for size in sizes], axis=0))


def _place_categories(inputs: list[Input], sample: Doubles, units: Doubles, order: Indices) -> list[Doubles]:
    is_category = of_kind(inputs, "category")[order]
    categories = order[is_category]
    others = order[~is_category]
    if not len(categories):
        return []
    levels = [len(inputs[at].levels) for at in owners(inputs)[categories]]
    sample = sample[sample_rows((len(sample), sample.shape[1] + sum(levels)), *SAMPLE)]
    numbers = signed_log(sample[:, others], units[others])
    if numbers.size:
        mean, spread = mean_and_spread(numbers)
        numbers = (numbers - mean) / np.where(spread > 0, spread, 1)
    places = place_levels(numbers, sample[:, categories], levels)
    return [places[at] for at in np.argsort(categories)]


def _fit_scaling(scaling: Scaling, preparation: Preparation, values: NDArray[Any], bulks: Doubles) -> Scaling:
    """Standardise each measurement. A category is on its scale already, and an embedding is scaled as a whole."""
    inputs = preparation.inputs
    scaling.mean, spread = mean_and_spread(values, lambda block: scaling.log(preparation.as_numbers(block)))
    spread = np.maximum(spread, bulks / WIDEST_BULK)
    spread[of_kind(inputs, "category")] = 1
    owner = owners(inputs)
    for at, one in enumerate(inputs):
        if one.is_embedding:  # a long one weighs as much as all the other columns
            weight = max(len(inputs) - 1, 1) if one.width >= LEAST_EMBEDDING else 1
            spread[owner == at] = np.hypot.reduce(spread[owner == at]) / np.sqrt(weight)
    scaling.spread = np.where(spread > 0, spread, 1)
    return scaling


def _fit_filler(preparation: Preparation, sample: Doubles) -> Filler:
    some = sample[sample_rows(sample.shape, SAMPLE[0], SAMPLE[1], FILLER_ROWS)]
    scaled = preparation.scaling.apply(preparation.as_numbers(some))
    origin, spreads = mean_and_spread(scaled)
    return Filler.fit(scaled, origin, 1 / unit_of(spreads), preparation.order)
