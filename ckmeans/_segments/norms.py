"""What the fitted rows were like, in sum: to tell an unusual row, and new rows that have drifted as a whole."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base import state
from .._data.checks import unit_rows
from .._prepare.preparation import Preparation, WildCells
from .._support.arrays import unit_of
from .._support.types import Doubles, Indices, Labels
from .._table.blocks import blocks, mean_and_spread, sample_rows
from .._table.inputs import LEAST_EMBEDDING, owners

SAMPLE = 1 << 19, 1000, 50_000  # cells, and the least and most rows, that the norms are taken from
UNUSUAL = 4.5  # deviations from its segment's centre. A normal cell is so far once in 150,000
LEAST_DEVIATION = 0.05  # of the whole column's, where the segments leave it none of their own
LEAST_DRIFT_ROWS = 5  # fewer are no sample of anything, and are judged one by one
SHIFT = 0.5  # deviations that a column's mean has drifted by, if chance does not explain it
CHANCE = 4  # standard errors
STRETCH = 2  # times that its deviation has grown or shrunk
MORE_BLANKS = 0.3  # of its cells have become blank, wild or unknown


class Unusual(NamedTuple):
    """Rows, the most unusual first."""

    rows: Indices
    columns: list[str]  # that makes each so
    scores: Doubles  # in deviations


class Rows(NamedTuple):
    """Prepared rows with their segments."""

    preparation: Preparation
    scaled: NDArray[Any]
    wild: WildCells
    blanks: NDArray[np.int64]  # in each column, before they were filled
    labels: Labels
    estimator: Any

    def as_measured(self, some: Indices | slice) -> Doubles:
        """Some of the rows as the estimator sees them."""
        block = np.asarray(self.scaled[some], np.float64)
        return np.asarray(unit_rows(block)) if self.estimator.metric == "cosine" else block


@dataclass
class Norms:
    """A part is one input's columns of the prepared rows or, on the globe, all three."""

    mean: Doubles  # of each column
    spread: Doubles  # of each part
    blank: Doubles  # each part's share of cells that were blank, wild or unknown
    deviations: Doubles  # for each segment and part, the root mean square of its rows' distances to the centre
    scatter: Doubles  # for each part, how much those distances vary, as a share of that

    @classmethod
    def fit(cls, rows: Rows) -> Norms:
        some = sample_rows(rows.scaled.shape, *SAMPLE)
        mean, spread = _mean_and_spread(rows, some)
        labels = rows.labels[some]
        k = len(rows.estimator.cluster_centers_)
        squares = (_distances(rows, some) / np.where(spread > 0, spread, 1)) ** 2
        sums = np.column_stack([np.bincount(labels, column, k) for column in squares.T])
        own = sums / np.maximum(np.bincount(labels, minlength=k), 1)[:, None]
        least = np.maximum(squares.mean(axis=0), LEAST_DEVIATION**2)  # a small segment has not shown its own
        variances = np.maximum(own, least)
        scatter = np.sqrt(squares / variances[labels]).std(axis=0)
        return cls(mean, spread, _blank_shares(rows), np.sqrt(variances) * spread, np.maximum(scatter, 1e-3))

    def check(self, preparation: Preparation, k: int, width: int) -> None:
        parts = len(_parts(preparation)[0])
        state.check_array(self.mean, "the norms' mean", state.DOUBLES, (width,))
        state.check_array(self.deviations, "the norms' deviations", state.DOUBLES, (k, parts), 0)
        for name in ("spread", "blank", "scatter"):
            state.check_array(getattr(self, name), f"the norms' {name}", state.DOUBLES, (parts,), 0)

    def unusual(self, rows: Rows) -> Unusual:
        """Rows with a wild cell, and those with a number or an embedding that lies far from their segment's."""
        inputs = rows.preparation.inputs
        names, widths = _parts(rows.preparation)
        judged = np.array([one.kind != "category" for one in inputs[: len(names)]]) & (self.spread > 0)
        # In many dimensions, all rows lie about equally far from their centre.
        usual, step = np.where(widths >= LEAST_EMBEDDING, [np.ones(len(names)), self.scatter], [[0], [1]])
        found = []
        for block in blocks(rows.scaled):
            with np.errstate(all="ignore"):
                table = (_distances(rows, block) / self.deviations[rows.labels[block]] - usual) / step
            table[:, ~judged] = 0
            at = np.flatnonzero(table.max(axis=1) > UNUSUAL)
            found.append((at + block.start, table[at].argmax(axis=1), table[at].max(axis=1)))
        found.append(self._wild_scores(rows))
        places, parts, scores = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(-scores, kind="stable")
        order = order[np.sort(np.unique(places[order], return_index=True)[1])]
        return Unusual(places[order], [names[part] for part in parts[order]], scores[order])

    def drift(self, rows: Rows) -> list[str]:
        """In words, how each column that has drifted differs from the fit's."""
        n = len(rows.scaled)
        if n < LEAST_DRIFT_ROWS:
            return []
        names, widths = _parts(rows.preparation)
        mean, spread = _mean_and_spread(rows, sample_rows(rows.scaled.shape, *SAMPLE))
        starts = np.cumsum(widths) - widths
        with np.errstate(all="ignore"):
            shift = _lengths((mean - self.mean)[None], widths)[0] / self.spread
            stretch = np.log(spread / self.spread)
        error = CHANCE / np.sqrt(n)
        wild = np.bincount(owners(rows.preparation.inputs)[rows.wild.columns], minlength=len(names)) / n
        lost = _blank_shares(rows) - self.blank
        changes = []
        for at, (name, one) in enumerate(zip(names, rows.preparation.inputs, strict=False)):
            number = one.kind == "number" and widths[at] == 1
            if lost[at] > max(MORE_BLANKS, min(error / 2, 0.9)):
                changes.append(f"{name!r} is {'out of range' if 2 * wild[at] > lost[at] else 'blank or unknown'}")
            elif shift[at] > max(SHIFT, error) and self.spread[at] > 0:
                way = "higher" if mean[starts[at]] > self.mean[starts[at]] else "lower"
                changes.append(f"{name!r} is {way if number else 'different'}")
            elif number and abs(stretch[at]) > np.log(STRETCH) + error and n >= 10 * LEAST_DRIFT_ROWS:
                changes.append(f"{name!r} varies {'more' if stretch[at] > 0 else 'less'}")
        return changes

    def _wild_scores(self, rows: Rows) -> tuple[Indices, Indices, Doubles]:
        wild, scaling = rows.wild, rows.preparation.scaling
        parts = owners(rows.preparation.inputs)[wild.columns]
        labels = rows.labels[wild.rows]
        with np.errstate(all="ignore"):
            offsets = (
                scaling.apply_to(wild.columns, wild.values) - rows.estimator.cluster_centers_[labels, wild.columns]
            )
            return wild.rows, parts, np.nan_to_num(np.abs(offsets) / self.deviations[labels, parts])


def _parts(preparation: Preparation) -> tuple[list[str], Indices]:
    names = [one.name for one in preparation.inputs]
    if preparation.scaling.kind == "geo":
        return [", ".join(names)], np.array([3])
    return names, np.array([one.width for one in preparation.inputs])


def _distances(rows: Rows, some: Indices | slice) -> Doubles:
    """For each of some rows and each part, how far it lies from its segment's centre."""
    offsets = rows.as_measured(some) - rows.estimator.cluster_centers_[rows.labels[some]]
    return _lengths(offsets, _parts(rows.preparation)[1])


def _lengths(offsets: Doubles, widths: Indices) -> Doubles:
    if widths.max() == 1:
        return np.abs(offsets)
    unit = unit_of(offsets)
    return np.asarray(np.sqrt(np.add.reduceat((offsets * unit) ** 2, np.cumsum(widths) - widths, axis=1)) / unit)


def _mean_and_spread(rows: Rows, some: Indices) -> tuple[Doubles, Doubles]:
    mean, spread = mean_and_spread(rows.as_measured(some))
    return mean, _lengths(spread[None], _parts(rows.preparation)[1])[0]


def _blank_shares(rows: Rows) -> Doubles:
    widths = _parts(rows.preparation)[1]
    counts = rows.blanks + np.bincount(rows.wild.columns, minlength=len(rows.blanks))
    return np.asarray(counts[np.cumsum(widths) - widths] / len(rows.scaled))
