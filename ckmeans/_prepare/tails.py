"""What the ends of a column of numbers are like: whether it has a long tail, and where a cell becomes wild."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._support.types import Doubles
from .._table.blocks import LARGEST
from .scaling import signed_exp, signed_log

LEAST_VALUES = 20  # fewer show no tail, and no value among them is too odd to believe
TRIM = 0.02  # of the values at each end lie outside the bulk: more than are ever mistyped
SPAN = 10  # a long tail reaches over so many times the small values
LESS_SKEW = 0.5  # that the log must take away, at least. Groups of unequal size are skewed too, but stay so
HEAVY_KURTOSIS = 5  # of the bulk of a column with both signs. A normal one has 2.4, and Laplace's 3.3
WIDE_GAP = 0.25  # of the range of the logs: no tail leaves one in its bulk
FENCE = 2.5  # widths of the bulk, between it and a wild cell: 12 deviations from the mean of a normal column
LOG_FENCE = 1.5  # the same for the logs of a long tail, where a slipped decimal point goes less far
EDGE = 0.1  # widths beyond the bulk: among the highest cells, but not so far as to make a segment
LEAST_COMPANY = 5  # so many different values, close together beyond a fence, are a group and no slips
LEAST_CROWD = 10  # and so are so many rows, however few their values
LEAST_REPEATS = 3  # of a code that could as well be a count
MOST_STEPS = 11  # of a scale, such as a survey's from 0 to 10
_NINES = [10.0**digits - last for digits in range(2, 11) for last in (1, 2, 3)]
_SCALE_CODES = [*range(-9, 0), 7, 8, 9, 66, 77, 88, 777, 888]  # which only a short scale shows to be codes
CODES = np.array([*_NINES, 99.9, 99.99, 999.9, 999.99, 999.25, 9999.9, 9999.99, 32767, 32768, 65535, 2**31 - 1, 2**31])


class Tails(NamedTuple):
    fences: tuple[float, float] = (-LARGEST, LARGEST)  # beyond which a cell is wild
    edges: tuple[float, float] = (np.nan, np.nan)  # where a wild cell is put on each side; NaN makes it a blank
    log_unit: float = 0.0  # what to divide by before the log; 0 if the column has no long tail
    bulk_width: float = 0.0  # after the log


def is_code(values: np.ndarray) -> np.ndarray:
    """Whether each is a number that people and programs write for "unknown", such as -9999."""
    return np.isin(np.abs(values).clip(max=1e30).astype(np.float32), CODES.astype(np.float32))


def measure_tails(column: Doubles) -> Tails:
    """From a sample of a column, which may have NaN."""
    values = np.sort(column[~np.isnan(column)])
    if len(values) < LEAST_VALUES:
        return Tails()
    if (scale := _scale_with_codes(values)) is not None:
        return Tails(scale)
    plain = _without_codes(values)
    low, high = _bulk(plain)
    if low == high:
        return Tails()
    unit = float(f"{_log_unit(plain[(plain >= low) & (plain <= high)]):.1e}")  # rounded, or it would be some row's cell
    lower, lower_edge = _fence(-plain[::-1], -high, -low, unit if low < 0 else 0)
    upper, upper_edge = _fence(plain, low, high, unit)
    if values[0] < 0 <= plain[0]:  # a code, however wide the column
        lower = min(lower, -values[0] / 2)
    width = float(np.diff(signed_log(np.array([low, high]), unit))[0])
    return Tails((max(-lower, -LARGEST), min(upper, LARGEST)), (-lower_edge, upper_edge), unit, width)


def _scale_with_codes(values: Doubles) -> tuple[float, float] | None:
    """Fences around a run of whole numbers, if nothing but codes lies apart from it, as 9 does from 1 to 5."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > 2 * MOST_STEPS or (distinct % 1).any():
        return None
    runs = np.cumsum(np.diff(distinct, prepend=-np.inf) > 1)
    main = runs == np.bincount(runs, counts).argmax()
    steps, others = distinct[main], distinct[~main]
    if not (len(others) and 2 <= len(steps) <= MOST_STEPS and abs(steps[0]) < MOST_STEPS / 2):
        return None
    if not (is_code(others) | np.isin(others, _SCALE_CODES)).all():
        return None
    if ((others > 0) & (others < MOST_STEPS) & (counts[~main] < LEAST_REPEATS)).any():
        return None  # a count that thins out may well reach 8 or 9
    below, above = others[others < steps[0]], others[others > steps[-1]]
    return (below[-1] + 0.5 if len(below) else -LARGEST), (above[0] - 0.5 if len(above) else LARGEST)


def _without_codes(values: Doubles) -> Doubles:
    """Leave out a code at either end, however often it comes. Among a few prices, 99 is no code."""
    ends = values[[0, -1]]
    ends = ends[is_code(ends) & (ends * [-1, 1] > 0)]
    if not len(ends):
        return values
    rest = values[~np.isin(values, ends)]
    steps = np.diff(np.unique(rest))
    if len(rest) < LEAST_VALUES:
        return values
    return rest if len(steps) >= LEAST_VALUES or (len(steps) > 1 and np.median(steps) == 1) else values


def _bulk(values: Doubles) -> tuple[float, float]:
    """Where one value fills most of a column, as 0 often does, the others count by themselves too."""
    trimmed = max(1, int(TRIM * len(values)))
    low, high = values[trimmed], values[-1 - trimmed]
    others = values[values != values[len(values) // 2]]
    if LEAST_COMPANY <= len(others) < len(values) / 2:
        trimmed = max(1, int(TRIM * len(others)))
        return min(low, others[trimmed]), max(high, others[-1 - trimmed])
    return low, high


def _log_unit(bulk: Doubles) -> float:
    """The size below which the log is to treat values as small, or 0 if the log does no good."""
    nonzero = bulk[bulk != 0]
    sizes = np.abs(nonzero)
    if bulk[0] < 0 < bulk[-1]:
        unit = float(np.median(sizes))
        before, after = (_moment(values, 4) for values in (nonzero, signed_log(nonzero, unit)))
        return unit if before > max(HEAVY_KURTOSIS, 2 * after) else 0.0
    if len(nonzero) < LEAST_COMPANY or sizes.max() <= SPAN * sizes.min():
        return 0.0
    # Zeros then lie just below the small values, and make no group of their own.
    unit = float(np.quantile(sizes, 0.25) if len(nonzero) < len(bulk) else sizes.min())
    before, after = (_moment(values, 3) for values in (sizes, signed_log(sizes, unit)))
    skewed = before > abs(after) + LESS_SKEW
    return unit if skewed and not _has_even_groups(np.unique(sizes), unit) else 0.0


def _has_even_groups(sizes: Doubles, unit: float) -> bool:
    """Whether the values have a wide gap, and are spaced more alike on its two sides without the log than with it."""
    logs = signed_log(sizes, unit)
    at = int(np.diff(logs).argmax()) + 1
    if logs[at] - logs[at - 1] < WIDE_GAP * (logs[-1] - logs[0]) or min(at, len(sizes) - at) < LEAST_COMPANY:
        return False
    with np.errstate(all="ignore"):
        plain, logged = (np.median(np.diff(one[at:])) / np.median(np.diff(one[:at])) for one in (sizes, logs))
        return bool(plain * logged < 1)


def _moment(values: Doubles, power: int) -> float:
    """Skewness for 3, and kurtosis for 4."""
    offsets = values / np.abs(values).max()
    offsets -= offsets.mean()
    squares = offsets * offsets
    return float((squares * offsets ** (power - 2)).mean() / max(squares.mean() ** (power / 2), 1e-300))


def _fence(values: Doubles, low: float, high: float, unit: float) -> tuple[float, float]:
    """The upper fence of sorted values, and the edge that a cell beyond it is put at."""
    logs = signed_log(values, unit)
    log_low, log_high = signed_log(np.array([low, high]), unit)
    width = log_high - log_low
    room = (LOG_FENCE if unit else FENCE) * width
    beyond = logs[(logs > log_high + room) & ~is_code(values)]
    if not unit and (len(beyond) >= LEAST_CROWD or len(np.unique(beyond)) >= LEAST_COMPANY):
        first, third = np.quantile(beyond, [0.25, 0.75])
        if third - first <= width:
            log_high = third
    fence, edge = signed_exp(np.array([log_high + room, log_high + EDGE * width]), unit).tolist()
    return fence, min(edge, LARGEST)
