"""The simplest rule that picks a segment out: a few conditions on single columns, all of which must hold."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from .._support.privacy import LEAST_ROWS
from .._support.types import Doubles, Indices
from .._table.columns import Category, Measure
from .bins import Binned, Sample
from .figures import Numerals, short
from .segments import Segments, shares

Rule: TypeAlias = dict[str, Any]

MOST_CONDITIONS = 3  # a range counts as one
MOST_TESTS = 4  # so two ranges, which box in a segment of a plane, are within reach
SHORTLIST = 12  # columns that a segment's rule is sought among: those in which it differs most from the other rows
WORTH_A_TEST = 0.025  # the gain in F score for which a reader is given one more test to read
WORTH_A_DIGIT = 0.1  # a rounder threshold may make this share more mistakes; so a perfect rule stays perfect
# Tests that others will follow should lose few of the segment's rows, since none can bring them back.
OPENING_BETA = 2


@dataclass(frozen=True)
class _Test:
    """A blank cell passes none."""

    binned: Binned
    relation: Literal["at_least", "below", "is", "is_not"]
    value: float  # a threshold, or a level's code

    def passes(self, cells: Any) -> Any:
        """For some of its column's values or codes."""
        if isinstance(self.binned.column, Measure):
            threshold = np.float64(self.value)  # a Python float would be rounded to a float32 column's precision
            return cells >= threshold if self.relation == "at_least" else cells < threshold
        return cells == int(self.value) if self.relation == "is" else (cells != int(self.value)) & (cells >= 0)

    def in_sample(self) -> Any:
        return self.passes(self.binned.cells)

    def in_table(self) -> Any:
        column = self.binned.column
        return self.passes(column.values if isinstance(column, Measure) else column.codes)


def find_rules(
    columns: Sequence[Binned], sample: Sample, segments: Segments, numerals: Mapping[str, Numerals]
) -> list[Rule | None]:
    """Each rule is sought in the sample, and then tried on all rows."""
    rules: list[Rule | None] = [None] * segments.k
    if not columns:
        return rules
    differences = np.column_stack([_difference(binned.totals, segments.detailed) for binned in columns])
    for segment, row in zip(segments.detailed.tolist(), differences, strict=True):
        if segments.sizes[segment] < LEAST_ROWS:
            continue
        shortlist = [columns[j] for j in np.sort(np.argsort(-row, kind="stable")[:SHORTLIST])]
        inside = sample.segments.labels == segment
        if tests := _search(shortlist, sample, inside):
            for i in range(len(tests)):
                tests[i] = _rounded(tests[i], tests[:i] + tests[i + 1 :], sample, inside)
            rules[segment] = _described(tests, numerals) | _tried(tests, segment, segments)
    return rules


def f_score(hits: Any, picked: Any, wanted: float, beta: float = 1) -> Any:
    """The harmonic mean of precision and recall, with recall counting `beta` times as much."""
    return (1 + beta**2) * hits / (beta**2 * wanted + picked)


def _difference(totals: Doubles, segments: Indices) -> Doubles:
    """Twice the total variation distance between each of these segments and the other rows."""
    own = totals[segments]
    rest = totals.sum(axis=0) - own
    gaps = shares(own, own.sum(axis=1, keepdims=True)) - shares(rest, rest.sum(axis=1, keepdims=True))
    return np.abs(gaps).sum(axis=1).round(6)  # type: ignore[no-any-return]


def _search(columns: list[Binned], sample: Sample, inside: Any) -> list[_Test]:
    """Add tests greedily, and keep the rule that is best for its length."""
    wanted = sample.weights[inside].sum()
    rows = np.arange(len(inside))  # of the sample, that pass the opening tests
    opening: list[_Test] = []
    best: list[_Test] = []
    best_score = f_score(wanted, sample.weights.sum(), wanted) - WORTH_A_TEST + 1e-9  # of picking every row
    while columns and len(opening) < MOST_TESTS and best_score < 1 - WORTH_A_TEST:
        is_own = inside[rows]
        weights = sample.weights[rows]
        tallies = [_tally(binned, rows, is_own, weights) for binned in columns]
        hits, picked = np.concatenate(tallies, axis=1)
        if not len(hits):
            break
        scores = f_score(hits, picked, wanted).round(9)
        if scores.max() >= best_score + WORTH_A_TEST:
            best = [*opening, _test_at(int(scores.argmax()), columns, tallies)]
            best_score = scores.max()
        # A test that every remaining row passes would leave the search where it is.
        narrows = picked < weights.sum() * (1 - 1e-9)
        if not narrows.any():
            break
        openers = np.where(narrows, f_score(hits, picked, wanted, OPENING_BETA).round(9), -1)
        opening.append(_test_at(int(openers.argmax()), columns, tallies))
        rows = rows[opening[-1].in_sample()[rows]]
        if len(_conditions(opening)) == MOST_CONDITIONS:
            columns = [test.binned for test in opening if isinstance(test.binned.column, Measure)]
    return _without_idle(best, sample, inside)


def _tally(binned: Binned, rows: Indices, inside: Any, weights: Doubles) -> Doubles:
    """The weight of the segment's rows, and of all rows, that pass each test of a column, in `_test_at`'s order."""
    n_bins = binned.totals.shape[1]
    others, own = np.bincount(binned.bins[rows] + inside * n_bins, weights, 2 * n_bins).reshape(2, n_bins)[:, 1:]
    filled = np.array([own, own + others], dtype=np.float64)
    passing = (filled.cumsum(axis=1) if isinstance(binned.column, Measure) else filled)[:, :-1]
    return np.concatenate([passing, filled.sum(axis=1, keepdims=True) - passing], axis=1)


def _test_at(place: int, columns: list[Binned], tallies: list[Doubles]) -> _Test:
    for binned, tally in zip(columns, tallies, strict=True):
        if place < tally.shape[1]:
            opposite, i = divmod(place, tally.shape[1] // 2)
            if isinstance(binned.column, Measure):
                return _Test(binned, "at_least" if opposite else "below", float(binned.cuts[i]))
            has_two_levels = len(binned.named) == len(binned.column.levels) == 2
            if opposite and has_two_levels:  # "is Yes" reads better than "is not No"
                return _Test(binned, "is", float(binned.named[1 - i]))
            return _Test(binned, "is_not" if opposite else "is", float(binned.named[i]))
        place -= tally.shape[1]
    raise IndexError(place)


def _passing(tests: Sequence[_Test], sample: Sample) -> Any:
    return np.logical_and.reduce([np.ones(len(sample.rows), bool), *(test.in_sample() for test in tests)])


def _without_idle(tests: list[_Test], sample: Sample, inside: Any) -> list[_Test]:
    """Drop opening tests that later ones have made all but needless."""
    wanted = sample.weights[inside].sum()

    def score(kept: list[_Test]) -> float:
        rows = np.flatnonzero(_passing(kept, sample))
        picked = sample.weights[rows]
        return float(f_score(picked[inside[rows]].sum(), picked.sum(), wanted))

    for i in reversed(range(len(tests) - 1)):
        fewer = tests[:i] + tests[i + 1 :]
        if score(fewer) > score(tests) - WORTH_A_TEST:
            tests = fewer
    return tests


def _rounded(test: _Test, others: list[_Test], sample: Sample, inside: Any) -> _Test:
    """Move a threshold to the roundest number that does about as well as the best one."""
    column = test.binned.column
    if not isinstance(column, Measure):
        return test
    values = test.binned.cells
    rows = np.flatnonzero(_passing(others, sample) & ~np.isnan(values))
    steps, step_of_row = np.unique(values[rows].astype(np.float64), return_inverse=True)
    if len(steps) < 2:
        return test
    weights = sample.weights[rows]
    running = np.cumsum([np.bincount(step_of_row, weights * inside[rows]), np.bincount(step_of_row, weights)], axis=1)
    hits, picked = running[:, :-1] if test.relation == "below" else running[:, -1:] - running[:, :-1]
    scores = f_score(hits, picked, sample.weights[inside].sum())  # of a threshold between each step and the next
    best = int(scores.argmax())
    poor = np.flatnonzero(scores < scores[best] - min(WORTH_A_DIGIT * (1 - scores[best]), WORTH_A_TEST / 2))
    first = poor[poor < best].max(initial=-1) + 1
    last = poor[poor > best].min(initial=len(scores)) - 1
    return replace(test, value=roundest(steps[first], steps[last + 1], steps[best] / 2 + steps[best + 1] / 2))


def roundest(low: float, high: float, aim: float) -> float:
    """Of the numbers above `low` and up to `high` that have the fewest digits, the nearest to `aim`."""
    if low < 0 <= high:
        return 0.0
    top = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(top, max(top - 17, -308), -1):
        for step in (5, 1):
            multiple = math.floor(aim / 10.0**power / step)
            near = [float(f"{(multiple + i) * step}e{power}") for i in (0, 1)]
            if within := [value for value in near if low < value <= high]:
                return min(within, key=lambda value: abs(value - aim))
    return float(high)


def _conditions(tests: Sequence[_Test]) -> list[dict[str, Any]]:
    """Tests as plain data, with those of one measure joined."""
    conditions: dict[Any, dict[str, Any]] = {}
    for test in tests:
        column = test.binned.column
        if isinstance(column, Category):
            level = column.levels[int(test.value)]
            conditions[column.name, level] = {"column": column.name, test.relation: level}
        else:
            condition = conditions.setdefault(column.name, {"column": column.name})
            tighter = max if test.relation == "at_least" else min
            condition[test.relation] = tighter(condition.get(test.relation, test.value), test.value)
    return list(conditions.values())


def _described(tests: list[_Test], numerals: Mapping[str, Numerals]) -> Rule:
    def clause(condition: dict[str, Any]) -> str:
        name = short(condition["column"])
        if "is" in condition:
            return f"{name} is {short(condition['is'])}"
        if "is_not" in condition:
            return f"{name} is not {short(condition['is_not'])}"
        exact = numerals[condition["column"]].exact
        if "below" not in condition:
            return f"{name} is {exact(condition['at_least'])} or more"
        start = f"{exact(condition['at_least'])} to " if "at_least" in condition else ""
        return f"{name} is {start}under {exact(condition['below'])}"

    conditions = _conditions(tests)
    return {"text": " and ".join(map(clause, conditions)), "conditions": conditions}


def _tried(tests: list[_Test], segment: int, segments: Segments) -> Rule:
    picked = np.flatnonzero(np.logical_and.reduce([test.in_table() for test in tests]))
    weights = None if segments.weights is None else segments.weights[picked]
    totals = np.bincount(segments.labels[picked], weights, segments.k)
    hits = float(totals[segment])
    return {"precision": hits / (float(totals.sum()) or 1), "recall": hits / float(segments.totals[segment])}
