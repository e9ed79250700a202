"""A user's `init` and `n_init`, checked and turned into runs and their starting centres."""

import inspect
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._support.types import Doubles
from . import checks
from .dataset import Dataset, unit_centers

NAMED_STARTS = "k-means++", "random"


def count_runs(init: Any, n_init: Any, runs_from_poor_starts: int, stacklevel: int) -> int:
    """How many runs to make. `init` is checked too, if it is a name. The warning has scikit-learn's words."""
    named = isinstance(init, str)
    if named:
        checks.check_choice(init, "init", NAMED_STARTS)
    if isinstance(n_init, str):
        checks.check_choice(n_init, "n_init", ("auto",))
        return runs_from_poor_starts if callable(init) or (named and init == "random") else 1
    runs = checks.check_count(n_init, "n_init")
    if runs > 1 and not (named or callable(init)):
        warnings.warn(
            f"Explicit initial center position passed: performing only one init instead of n_init={runs}",
            RuntimeWarning,
            stacklevel=stacklevel,
        )
        return 1
    return runs


def given_starts(init: Any, dataset: Dataset, k: int, runs: int, seed: int) -> Doubles:
    """Each run's centres, as runs x k x d, from an array or a function."""
    width = dataset.shape[1]
    if callable(init):
        choose = _bound(init, dataset.for_user(), k, np.random.RandomState(seed % (1 << 32)))
        starts = np.stack([checks.check_centers(choose(), k, width, dataset.dtype) for _ in range(runs)])
    else:
        starts = checks.check_centers(init, k, width, dataset.dtype)[None]
    return unit_centers(starts) if dataset.metric == "cosine" else starts


def _bound(init: Callable[..., Any], X: Any, k: int, generator: np.random.RandomState) -> Callable[[], Any]:
    """The generator goes by keyword, as in scikit-learn, unless the function has another name for it."""
    try:
        inspect.signature(init).bind(X, k, random_state=generator)
    except (TypeError, ValueError):
        return partial(init, X, k, generator)
    return partial(init, X, k, random_state=generator)
