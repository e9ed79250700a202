"""Record and print k-means at work, one iteration at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._table.scaling import Scaling
from .._table.text import some

MOST_MEMBERS = 50  # rows listed for a cluster: a lesson's data set fits, and a large one stays readable


class Trace:
    """A `KMeans` callback that keeps each iteration in the table's own units and row numbers."""

    def __init__(self, scaling: Scaling, rows: NDArray[np.int64]) -> None:
        self.scaling, self.rows = scaling, rows
        self.steps: list[dict[str, Any]] = []

    def __call__(self, it: Any) -> None:
        sizes = np.bincount(it.labels, minlength=len(it.centers))
        members = np.split(self.rows[np.argsort(it.labels, kind="stable")], np.cumsum(sizes)[:-1])
        self.steps.append(
            {
                "run": it.run + 1,
                "iteration": it.iteration,
                "sse": float(it.sse),
                "centers": self.scaling.undo(it.centers).tolist(),
                "sizes": sizes.tolist(),
                "members": [rows[:MOST_MEMBERS].tolist() for rows in members],
            }
        )


def print_trace(steps: list[dict[str, Any]]) -> None:
    for step in steps:
        if step["iteration"] == 0:
            print(f"\nRun {step['run']}, starting points: {some([_point(c) for c in step['centers']], 20)}")
        print(f"  Iteration {step['iteration']}: SSE {step['sse']:.6g}")
        for center, size, members in zip(step["centers"], step["sizes"], step["members"], strict=True):
            print(f"    centre {_point(center)}: rows {some(members, MOST_MEMBERS, size)}")
    ends = {step["run"]: step["sse"] for step in steps}
    print(f"\nThe runs end at SSE {', '.join(f'{sse:.6g}' for sse in ends.values())}. The lowest is kept.")


def _point(center: list[float]) -> str:
    return f"({some([f'{value:.5g}' for value in center], 8)})"
