"""A user's `min_size` and `max_size`, checked and put into the whole amounts that the transport problem counts."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._support.types import Doubles, Indices, Labels
from .. import checks

AMOUNT_BITS = 42  # of the total weight: with 2 ** 20 clusters, their upper limits still add up within 63 bits
SLACK = 1e-9  # `weights.sum() / k` must pass for both limits, however it was rounded


class Limits(NamedTuple):
    """Each of k clusters takes from `least` to `most` of the total amount. `least` is at least 1."""

    k: int
    least: int
    most: int
    total: int
    amounts: Indices | None = None  # of the rows; None is 1 for each
    quantum: float = 1  # the weight of an amount of 1

    def for_sample(self, size: int) -> "Limits":
        """For `size` rows of equal weight, which is a multiple of k."""
        least = round(self.least * size / self.total)
        return Limits(self.k, max(least, 1), round(self.most * size / self.total), size)

    def misfit(self, labels: Labels) -> float:
        """The share of the total that must move before these labels keep the limits."""
        sizes = np.bincount(labels, self.amounts, self.k)
        return float(max((sizes - self.most).clip(0).sum(), (self.least - sizes).clip(0).sum()) / self.total)

    def smallest_share(self) -> float:
        """The least size that both limits allow, over the mean."""
        return max(self.least, self.total - (self.k - 1) * self.most) * self.k / self.total


def check_limits(min_size: Any, max_size: Any, k: int, n: int, weights: Doubles | None) -> Limits:
    least = 0.0 if min_size is None else checks.check_amount(min_size, "min_size")
    most = math.inf if max_size is None else checks.check_amount(max_size, "max_size")
    if least > most:
        raise ValueError(f"min_size={least:.12g} is above max_size={most:.12g}")
    if weights is None:
        whole_least = math.ceil(least)
        whole_most = math.floor(min(most, n))
        _check_total(whole_least, whole_most, k, n, "rows", 0)
        return Limits(k, max(whole_least, 1), whole_most, n)

    if (n_weighted := np.count_nonzero(weights)) < k:
        raise ValueError(f"with size limits, each of {k} clusters needs a row, but only {n_weighted} have weight")
    total_weight = float(weights.sum())
    _check_total(least, most, k, total_weight, "of weight", SLACK)
    quantum = math.ldexp(1, math.frexp(total_weight)[1] - AMOUNT_BITS)
    amounts = np.maximum(np.rint(weights / quantum), weights > 0).astype(np.int64)
    total = int(amounts.sum())
    whole_least = min(math.ceil(least / quantum), total // k)
    whole_most = max(math.floor(min(most / quantum, total)), -(-total // k))
    return Limits(k, max(whole_least, 1), whole_most, total, amounts, quantum)


def _check_total(least: float, most: float, k: int, total: float, unit: str, slack: float) -> None:
    mean = f"{total / k:.12g} for each"
    if k * least > total * (1 + slack):
        raise ValueError(
            f"the size limits cannot be met: {k} clusters of at least {least:.12g} need {k * least:.12g} {unit}, "
            f"but the total is {total:.12g}, or {mean}"
        )
    if k * most < total * (1 - slack):
        raise ValueError(
            f"the size limits cannot be met: {k} clusters of at most {most:.12g} hold {k * most:.12g} {unit}, "
            f"but the total is {total:.12g}, or {mean}"
        )
