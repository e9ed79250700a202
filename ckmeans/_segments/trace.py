"""Record k-means at work, one iteration at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._prepare.preparation import Preparation

MOST_MEMBERS = 50  # rows listed for a cluster: a lesson's data set fits, and a large one stays readable


class Trace:
    """A `KMeans` callback that keeps each iteration in the table's own units and row numbers.

    The fit has its columns in the preparation's order.
    """

    def __init__(self, preparation: Preparation, rows: NDArray[np.int64]) -> None:
        self.preparation = preparation
        self.rows = rows
        self.steps: list[dict[str, Any]] = []

    def __call__(self, it: Any) -> None:
        sizes = np.bincount(it.labels, minlength=len(it.centers))
        members = np.split(self.rows[np.argsort(it.labels, kind="stable")], np.cumsum(sizes)[:-1])
        self.steps.append(
            {
                "run": it.run + 1,
                "iteration": it.iteration,
                "sse": float(it.sse),
                "centers": self.preparation.undo(it.centers[:, np.argsort(self.preparation.order)]).tolist(),
                "sizes": sizes.tolist(),
                "members": [rows[:MOST_MEMBERS].tolist() for rows in members],
            }
        )
