"""New rows, put to a fitted model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support.types import Doubles
from .._table.text import some
from .norms import Norms, Rows, Unusual
from .reach import distances_and_far

NO_SEGMENT = -1


@dataclass
class Prediction:
    """Its arrays have a value for each usable row. What `predict` does not need is worked out on demand."""

    rows: Rows
    usable: NDArray[np.bool_]
    reach: Doubles
    norms: Norms | None
    drift: list[str]

    @property
    def warnings(self) -> list[str]:
        return [f"these rows have drifted from those of the fit: {some(self.drift)}"] if self.drift else []

    @cached_property
    def distances_and_far(self) -> tuple[Doubles, NDArray[np.bool_]]:
        distances, far = distances_and_far(self.rows.estimator, self.reach, self.rows.scaled)
        far[self.rows.wild.rows] = True
        return distances, far

    def unusual(self) -> Unusual:
        if self.norms is None or not self.usable.any():
            return Unusual(np.zeros(0, np.int64), [], np.zeros(0))
        return self.norms.unusual(self.rows)


def for_all_rows(values: NDArray[Any], usable: NDArray[np.bool_], otherwise: Any = NO_SEGMENT) -> NDArray[Any]:
    """Spread the usable rows' values over all rows of their table."""
    if len(values) == len(usable):
        return values
    whole = np.full(len(usable), otherwise, values.dtype)
    whole[usable] = values
    return whole
