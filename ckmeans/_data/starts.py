"""A user's `init` and `n_init`, checked and turned into runs and their starting centres."""

from typing import Any

import numpy as np

from .._support.types import Doubles
from . import checks
from .dataset import Dataset, unit_centers

NAMED_STARTS = "k-means++", "random"


def count_runs(init: Any, n_init: Any, runs_from_poor_starts: int) -> int:
    """How many runs to make. `init` is checked too, if it is a name."""
    named = isinstance(init, str)
    if named:
        checks.check_choice(init, "init", NAMED_STARTS)
    if isinstance(n_init, str):
        checks.check_choice(n_init, "n_init", ("auto",))
        return runs_from_poor_starts if callable(init) or (named and init == "random") else 1
    runs = checks.check_count(n_init, "n_init")
    return runs if named or callable(init) else 1


def given_starts(init: Any, dataset: Dataset, k: int, runs: int, seed: int) -> Doubles:
    """Each run's centres, as runs x k x d, from an array or a function."""
    width = dataset.shape[1]
    if callable(init):
        X = dataset.for_user()
        generator = np.random.RandomState(seed % (1 << 32))
        starts = np.stack([checks.check_centers(init(X, k, generator), k, width, dataset.dtype) for _ in range(runs)])
    else:
        starts = checks.check_centers(init, k, width, dataset.dtype)[None]
    return unit_centers(starts) if dataset.metric == "cosine" else starts
