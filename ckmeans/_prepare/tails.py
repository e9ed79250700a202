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
LEAST_COMPANY = 5  # so many different values, close together beyond a fence, are a group and no slips
_NINES = [10.0**digits - last for digits in range(2, 11) for last in (1, 2, 3)]
CODES = np.array([*_NINES, 99.9, 99.99, 999.9, 999.99, 999.25, 9999.9, 9999.99, 32767, 32768, 65535, 2**31 - 1, 2**31])


class Tails(NamedTuple):
    low: float = -LARGEST  # the fences, beyond which a cell is wild
    high: float = LARGEST
    log_unit: float = 0.0  # what to divide by before the log; 0 if the column has no long tail
    bulk: tuple[float, float] = (0.0, 0.0)  # where nearly all of its values lie


def is_code(values: np.ndarray) -> np.ndarray:
    """Whether each is a number that people and programs write for "unknown", such as -9999."""
    return np.isin(np.abs(values).clip(max=1e30).astype(np.float32), CODES.astype(np.float32))


def measure_tails(column: Doubles) -> Tails:
    """From a sample of a column, which may have NaN."""
    values = np.sort(column[~np.isnan(column)])
    if len(values) < LEAST_VALUES:
        return Tails()
    plain = _without_codes(values)
    low, high = bulk = _bulk(plain)
    if low == high:
        return Tails()
    unit = _log_unit(plain[(plain >= low) & (plain <= high)])
    lower = -_fence(-plain[::-1], -high, -low, unit if low < 0 else 0)
    upper = _fence(plain, low, high, unit)
    if values[0] < 0 <= plain[0]:  # a code, however wide the column
        lower = max(lower, values[0] / 2)
    return Tails(max(lower, -LARGEST), min(upper, LARGEST), unit, bulk)


def _without_codes(values: Doubles) -> Doubles:
    """Leave out a code at either end, however often it comes. Among a few prices, 99 is no code."""
    ends = values[[0, -1]]
    ends = ends[is_code(ends) & (ends * [-1, 1] > 0)]
    if not len(ends):
        return values
    rest = values[~np.isin(values, ends)]
    distinct = np.unique(rest)
    a_scale = len(distinct) > 1 and (np.diff(distinct) == 1).all()
    return rest if len(distinct) >= LEAST_VALUES or (a_scale and len(rest) >= LEAST_VALUES) else values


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


def _fence(values: Doubles, low: float, high: float, unit: float) -> float:
    """The upper fence of sorted values."""
    logs = signed_log(values, unit)
    log_low, log_high = signed_log(np.array([low, high]), unit)
    width = log_high - log_low
    room = (LOG_FENCE if unit else FENCE) * width
    beyond = np.unique(logs[logs > log_high + room])
    if len(beyond) >= LEAST_COMPANY:
        first, third = np.quantile(beyond, [0.25, 0.75])
        if third - first <= width and not unit:
            log_high = third
    return float(signed_exp(np.array(log_high + room), unit))
