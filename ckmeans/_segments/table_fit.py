"""A table's fit, with all that went into it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._auto import AutoKMeans
from .._prepare.plan import Plan
from .._prepare.preparation import Preparation, WildCells
from .._prepare.scaling import Scaling
from .._support.types import Doubles, Indices
from .._table.blocks import sample_rows
from .._table.selection import Selection
from .._table.table import Table
from .norms import Norms, Rows
from .options import FitOptions
from .trace import Trace
from .trials import Trials


@dataclass
class TableFit:
    table: Table
    selection: Selection
    options: FitOptions
    plan: Plan
    scaled: NDArray[Any]  # the rows that were clustered
    wild: WildCells
    trace: Trace | None
    estimator: Any = None  # its clusters are the answer
    search: AutoKMeans | None = None  # what looked for k
    k_found: int | None = None
    # How the number came about: "given"; "chosen" from a range; "found"; "merged" from more groups that were found; or
    # a "split", for want of useful groups.
    kind: str = "given"

    @property
    def preparation(self) -> Preparation:
        return self.plan.preparation

    @property
    def weights(self) -> Doubles | None:
        return self.selection.weights

    @property
    def scaling(self) -> Scaling:
        return self.plan.preparation.scaling

    @property
    def are_groups(self) -> bool:
        """Whether the segments are several groups that were found, and no mere split."""
        return self.kind in ("found", "merged") and self.n_clusters > 1

    @property
    def n_clusters(self) -> int:
        return len(self.estimator.cluster_centers_)

    @property
    def rows(self) -> Rows:
        estimator = self.estimator
        return Rows(self.preparation, self.scaled, self.wild, self.selection.blanks, estimator.labels_, estimator)

    @cached_property
    def trials(self) -> Trials:
        return Trials(self.scaled, self.weights, self.options.metric, self.options.seed, self.preparation.order)

    @cached_property
    def norms(self) -> Norms:
        return Norms.fit(self.rows)

    def rows_of_each_segment(self, cells: int, least: int, most: int) -> Indices:
        """Random rows, as `sample_rows` draws them, and at least one of each segment."""
        labels = self.estimator.labels_
        rows = sample_rows(self.scaled.shape, cells, least, most)
        unseen = np.flatnonzero(np.bincount(labels[rows], minlength=self.n_clusters)[labels] == 0)
        return np.union1d(rows, unseen[np.unique(labels[unseen], return_index=True)[1]])
