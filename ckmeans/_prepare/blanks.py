"""Fill a row's blanks from the pieces of the table that its other cells are near. No row is kept for that."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._base import state
from .._find_k.arrays import lloyd
from .._find_k.constants import LEAST_ROWS
from .._support.types import Doubles, Floats

PIECE_ROWS = 10  # on average. Smaller pieces fill no better
MOST_PIECES = 128
MOST_CELLS = 1 << 15  # in all the pieces, which a model file must hold
ROUNDS = 3  # of filling the sample and cutting it anew
FAR = 1e6  # in spreads: a cell beyond it picks the same piece, and could overflow


@dataclass
class Filler:
    """A mixture of small round clouds, in units of `spread` about `origin`. A blank gets its expected value."""

    origin: Doubles
    spread: float
    centers: Doubles
    sizes: Doubles
    variance: float

    @classmethod
    def fit(cls, sample: Doubles, origin: Doubles, spread: float) -> Filler:
        rows = np.unique(((sample - origin) / spread).clip(-FAR, FAR), axis=0)  # so that no piece is one row's copies
        blank = np.isnan(rows)
        count = max(1, min(len(rows) // PIECE_ROWS, MOST_PIECES, MOST_CELLS // rows.shape[1]))
        filled = np.where(blank, 0, rows)
        for _ in range(ROUNDS if blank.any() else 1):
            centers, labels = lloyd(filled, count, 0, 1, steps=4)
            sizes = np.bincount(labels, minlength=len(centers)).astype(np.float64)
            variance = float(np.mean((filled - centers[labels]) ** 2))
            kept = sizes >= LEAST_ROWS
            if not kept.any():
                return cls(origin, spread, np.zeros((1, len(origin))), np.ones(1), 1.0)
            filler = cls(origin, spread, centers[kept], sizes[kept], max(variance, 1e-6))
            filled = np.where(blank, filler._expected(rows), rows) if blank.any() else rows
        return filler

    def fill(self, block: Floats) -> None:
        """Fill a block of rows in place."""
        blank = np.isnan(block)
        some = np.flatnonzero(blank.any(axis=1))
        if len(some):
            rows = block[some]
            expected = self._expected(((rows - self.origin) / self.spread).clip(-FAR, FAR))
            block[some] = np.where(blank[some], self.origin + self.spread * expected, rows)

    def check(self, width: int) -> None:
        state.check_array(self.origin, "the filler's origin", state.DOUBLES, (width,))
        state.check_array(self.centers, "the filler's centers", state.DOUBLES, (None, width), -FAR, FAR)
        state.check_array(self.sizes, "the filler's sizes", state.DOUBLES, (max(len(self.centers), 1),), 1)
        state.check_array(np.array([self.spread, self.variance]), "the filler's spread", state.DOUBLES, (2,), 5e-324)

    def _expected(self, rows: Doubles) -> Doubles:
        known = ~np.isnan(rows)
        terms = np.vstack([2 * self.centers.T, -(self.centers.T**2)]) / (2 * self.variance)
        odds = np.hstack([np.where(known, rows, 0), known]) @ terms
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(odds.clip(min=-60, out=odds), out=odds)  # smaller ones are slow, and count for nothing
        return np.asarray(odds @ (self.centers * self.sizes[:, None]) / (odds @ self.sizes)[:, None])
