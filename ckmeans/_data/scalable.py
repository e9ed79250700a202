"""k-means|| (Bahmani et al. 2012): candidates for centres, from a sample that stays in its parts."""

import math
from typing import NamedTuple

import numpy as np

from .._fit.blocks import Block, Step
from .._support.types import Doubles, Floats
from .chunked import merge_steps
from .dataset import Dataset, Part, draw

ROUNDS = 4  # the first included. Bahmani et al. found that a handful do as well as log n
CANDIDATES_PER_CLUSTER = 2  # in each round
SPARE_CANDIDATES = 16  # in each round, so that a small k has a choice too


def scalable_candidates(dataset: Dataset, k: int, size: int, seed: int) -> tuple[Doubles, Doubles]:
    """The mean and the weight of each candidate's rows, in a sample of about `size`."""
    share = size / dataset.shape[0]
    wanted = CANDIDATES_PER_CLUSTER * k + SPARE_CANDIDATES
    candidates = np.empty((0, dataset.shape[1]))
    for round_ in range(ROUNDS):
        drawn = dataset.reduce(_draw_candidates, _Drawn.join, share, seed, round_, candidates, wanted)
        candidates = np.concatenate([candidates, drawn.rows])
    step = dataset.reduce(_weigh_candidates, merge_steps, share, seed, candidates)
    filled = step.weights > 0
    return step.means[filled], step.weights[filled]


def sample_of_part(part: Part, share: float, seed: int) -> tuple[Part, Doubles]:
    """About `share` of a part's rows, and weights with which they stand for all. It is empty if they weigh nothing."""
    n = part.shape[0]
    index, weights = draw(n, part.weights, math.ceil(share * n), np.random.default_rng([seed, part.first]))
    return part if len(index) == n else part.take(index, weights), weights


class _Drawn(NamedTuple):
    """Rows drawn without replacement, as those with the least exponential keys (Efraimidis and Spirakis 2006).

    Parts need not know each other's totals: the first `wanted` of them all are the draw.
    """

    keys: Doubles
    rows: Floats
    wanted: int

    def least(self) -> "_Drawn":
        first = np.argsort(self.keys)[: self.wanted]
        first = first[self.keys[first] < np.inf]
        return _Drawn(self.keys[first], self.rows[first], self.wanted)

    def join(self, other: "_Drawn") -> "_Drawn":
        keys = np.concatenate([self.keys, other.keys])
        return _Drawn(keys, np.concatenate([self.rows, other.rows]), self.wanted).least()


def _draw_candidates(part: Part, share: float, seed: int, round_: int, candidates: Doubles, wanted: int) -> _Drawn:
    """Draw rows by weight times squared distance to the nearest candidate."""
    sample, weights = sample_of_part(part, share, seed)
    if round_ == 0:
        sample.check_finite()  # or a candidate would carry a bad cell to parts that have none
    random = np.random.default_rng([seed, part.first, round_ + 1])
    with np.errstate(divide="ignore", invalid="ignore"):
        keys = np.log(random.exponential(size=len(weights)) / weights)
        if len(candidates) and len(weights):
            gaps = 0.5 * sample.rows - 0.5 * candidates[sample.assign(candidates)]
            largest = abs(gaps).max()  # keeps the squares within float64
            gaps /= largest
            keys -= np.log(np.einsum("ij,ij->i", gaps, gaps)) + 2 * np.log(largest)
    return _Drawn(keys, sample.rows, wanted).least()


def _weigh_candidates(part: Part, share: float, seed: int, candidates: Doubles) -> Step:
    sample, weights = sample_of_part(part, share, seed)
    rows = sample.rows
    if not len(weights):
        rows = np.zeros_like(part.rows[:1])
        weights = np.zeros(1)
    return Block(rows, weights, len(candidates), part.threads(), 0).step(candidates)
