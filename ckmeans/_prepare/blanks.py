"""Fill a row's blanks from the pieces of the table that its other cells are near. No row is kept for that."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._base import state
from .._find_k.arrays import lloyd
from .._support.privacy import LEAST_ROWS
from .._support.types import Doubles, Floats, Indices

# On real tables with a tenth of the cells blank, these fill with a mean error of 0.30 deviations. The pieces alone
# have 0.36, one regression 0.34, and the mean of the ten nearest rows 0.33.
PIECE_ROWS = 25
RIDGE = 0.1  # of the mean variance within pieces
ROUNDS = 3  # of filling the sample and cutting it anew
SWEEPS = 4  # over a row's blanks, each of which bears on the others
MOST_PIECES = 64
MOST_CELLS = 1 << 14  # in the pieces, and again in the slopes, since a model file must hold them
FORETOLD = 0.2  # of a column's variance. With less, a filled cell is little more than the mean
BATCH_ROWS = 2048  # whose odds for each piece stay in cache
FAR = 1e6  # in spreads: a cell beyond it picks the same piece, and could overflow
MOST_CORRECTION = 4  # in deviations within pieces: a cell that is farther off says no more about its neighbours


@dataclass
class Filler:
    """A mixture of small clouds of one shape, in units of `spread` about `origin`. A blank gets its expected value."""

    origin: Doubles
    spread: float
    centers: Doubles
    sizes: Doubles
    variance: float  # within pieces, for each column
    slopes: Doubles  # of each column's regression on the others, within pieces. Empty if the table is too wide
    foretold: np.ndarray  # for each column, whether the others tell much of it

    @classmethod
    def fit(cls, sample: Doubles, origin: Doubles, spread: float, order: Indices) -> Filler:
        """The pieces depend on the order that the columns are taken in."""
        rows = np.unique(((sample - origin) / spread).clip(-FAR, FAR)[:, order], axis=0)  # no piece is one row's copies
        filler = cls._fit_rows(rows, origin, spread)
        back = np.argsort(order)
        filler.centers = filler.centers.take(back, axis=1)
        filler.foretold = filler.foretold[back]
        if filler.slopes.size:
            filler.slopes = filler.slopes[np.ix_(back, back)]
        return filler

    @classmethod
    def _fit_rows(cls, rows: Doubles, origin: Doubles, spread: float) -> Filler:
        n, width = rows.shape
        count = min(max(n // PIECE_ROWS, min(n // (2 * LEAST_ROWS), 8), 1), MOST_PIECES, MOST_CELLS // width or 1)
        blank = np.isnan(rows)
        filled = np.where(blank, 0, rows)
        foretold = _foretold(filled)
        for _ in range(ROUNDS if blank.any() else 1):
            centers, labels = lloyd(filled, count, 0, 1, steps=4)
            sizes = np.bincount(labels, minlength=len(centers)).astype(np.float64)
            kept = sizes >= LEAST_ROWS
            if not kept.any():
                return cls(
                    origin, spread, np.zeros((1, width)), np.ones(1), 1.0, np.zeros((0, 0)), np.zeros(width, bool)
                )
            residuals = filled - centers[labels]
            variance = max(float(np.mean(residuals**2)), 1e-6)
            slopes = _slopes(residuals, variance)
            filler = cls(origin, spread, centers[kept], sizes[kept], variance, slopes, foretold)
            filled = np.where(blank, filler._expected(rows, np.arange(width)), rows) if blank.any() else rows
        return filler

    def fill(self, block: Floats, order: Indices) -> None:
        """Fill a block of rows in place, taking each row's blanks in this order of the columns."""
        blank = np.isnan(block)
        incomplete = np.flatnonzero(blank.any(axis=1))
        for start in range(0, len(incomplete), BATCH_ROWS):
            some = incomplete[start : start + BATCH_ROWS]
            rows = block[some]
            expected = self._expected(((rows - self.origin) / self.spread).clip(-FAR, FAR), order)
            block[some] = np.where(blank[some], self.origin + self.spread * expected, rows)

    def check(self, width: int) -> None:
        state.check_array(self.origin, "the filler's origin", state.DOUBLES, (width,))
        state.check_array(self.centers, "the filler's centers", state.DOUBLES, (None, width), -FAR, FAR)
        state.check_array(self.sizes, "the filler's sizes", state.DOUBLES, (max(len(self.centers), 1),), 1, 2.0**63)
        state.check_array(np.array([self.spread]), "the filler's spread", state.DOUBLES, (1,), 5e-324)
        state.check_array(np.array([self.variance]), "the filler's variance", state.DOUBLES, (1,), 1e-6)
        state.check_array(self.foretold, "the filler's foretold", (np.dtype(bool),), (width,))
        shape = (width, width) if np.size(self.slopes) else (0, 0)
        state.check_array(self.slopes, "the filler's slopes", state.DOUBLES, shape, -FAR, FAR)

    def _expected(self, rows: Doubles, order: Indices) -> Doubles:
        """Right in the blank cells only."""
        blank = np.isnan(rows)
        terms = np.vstack([2 * self.centers.T, -(self.centers.T**2)]) / (2 * self.variance)
        odds = np.hstack([np.where(blank, 0, rows), ~blank]) @ terms
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(odds.clip(min=-60, out=odds), out=odds)  # smaller ones are slow, and count for nothing
        expected: Doubles = odds @ (self.centers * self.sizes[:, None]) / (odds @ self.sizes)[:, None]
        if not self.slopes.size:
            return expected
        most = MOST_CORRECTION * self.variance**0.5
        residuals = np.where(blank, 0, (rows - expected).clip(-most, most))
        gaps = [(column, np.flatnonzero(blank[:, column])) for column in order[blank[:, order].any(axis=0)]]
        for column, at in SWEEPS * gaps:
            residuals[at, column] = residuals[at] @ self.slopes[column]
        return expected + residuals


def _can_regress(n: int, width: int) -> bool:
    """Fewer rows could be worked out from their slopes."""
    return width**2 <= MOST_CELLS and n >= LEAST_ROWS * width


def _foretold(rows: Doubles) -> np.ndarray:
    """By each column's adjusted R² on all the others."""
    n, width = rows.shape
    if not _can_regress(n, width):
        return np.zeros(width, bool)
    offsets = rows - rows.mean(axis=0)
    offsets /= np.maximum(np.linalg.norm(offsets, axis=0), 1e-150)
    unexplained = 1 / np.diag(np.linalg.inv(offsets.T @ offsets + 1e-6 * np.eye(width)))
    return np.asarray(unexplained * (n - 1) / (n - width) < 1 - FORETOLD)


def _slopes(residuals: Doubles, variance: float) -> Doubles:
    n, width = residuals.shape
    if not _can_regress(n, width):
        return np.zeros((0, 0))
    precision = np.linalg.inv(residuals.T @ residuals / n + RIDGE * variance * np.eye(width))
    return np.asarray(np.eye(width) - precision / np.diag(precision)[:, None])
