"""Tell what each column of a table is: a measurement, a category, text, vectors, or of no use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._support.privacy import LEAST_ROWS
from .._support.types import Floats
from . import suspects
from .columns import BLANK, Category, Column, Measure, Text
from .levels import as_category
from .numbers import Cells, Numbers, as_text
from .table import Table
from .vectors import looks_like_vectors, read_vectors

LEAST_FLAG_ROWS = 20  # in fewer, a measurement may have just two values by chance
MOST_STEPS = 12  # of a scale such as 0, 1, 2, 3+
WORDED_SHARE = 0.02  # of its cells are words. Fewer are slips


@dataclass
class Vectors:
    name: str
    values: Floats  # a row of NaN where a cell holds no whole vector


class Reading(NamedTuple):
    """A column has a reason if it should take no part in a fit, and is None if it is not worth describing either."""

    column: Column | Vectors | None
    reason: str | None = None


class Asked(NamedTuple):
    """What the user said of a column."""

    name: str
    wanted: bool  # it is to be used or described, whatever it looks like
    code: bool  # it is a category
    plain: bool  # numbers are no category, even in a flag


def understand(table: Table, i: int, numbers: Numbers | None, body: NDArray[np.bool_], asked: Asked) -> Reading:
    """Column `i`, with its numbers if it looks numeric. `body` marks the rows that are no totals."""
    cells = table.cells[i]
    if looks_like_vectors(cells):
        vectors = read_vectors(cells, asked.name)
        if vectors is None:
            return Reading(None, "lists of several lengths")
        filled = int(np.isfinite(vectors[:, 0]).sum())
        return Reading(Vectors(asked.name, vectors), suspects.why_too_few(filled, int(body.sum())))
    if asked.code or (i in table.categorical and not asked.plain):
        return _words(asked.name, cells, "text", body, forced=asked.code or asked.wanted)
    reason = "text" if numbers is None else suspects.why_text(numbers, body)
    if numbers is not None and not reason and (asked.plain or not _has_worded_level(cells, numbers)):
        return _numbers(cells, numbers, body, asked)
    if not asked.wanted and suspects.are_dates(cells):
        return Reading(None, "dates")
    words = _words(asked.name, cells, reason or "text", body, forced=asked.wanted and reason == "text")
    if asked.wanted and numbers is not None and reason != "text" and not isinstance(words.column, Category):
        return _numbers(cells, numbers, body, asked)
    return words


def _has_worded_level(cells: Cells, numbers: Numbers) -> bool:
    """Whether a few numbers and a word make a scale, as 0, 1, 2 and 3+ do."""
    common = numbers.strays.sum() >= max(LEAST_ROWS, WORDED_SHARE * len(cells))
    return bool(common and len(pc.unique(cells)) <= MOST_STEPS)


def _words(name: str, cells: Cells, otherwise: str, body: NDArray[np.bool_], forced: bool) -> Reading:
    category = as_category(name, cells, forced)
    if category and not forced and suspects.names_people(name, category.levels):
        return Reading(None, "an ID: it names people")
    if category is None:
        return Reading(Text(name, as_text(cells)) if pa.types.is_string(cells.type) else None, otherwise)
    return _judged(category, body)


def _judged(category: Category, body: NDArray[np.bool_]) -> Reading:
    filled = category.codes[body & (category.codes != BLANK)]
    if len(filled) and filled.min() == filled.max():
        return Reading(category if len(filled) < body.sum() else None, "constant")
    return Reading(category, suspects.why_too_few(len(filled), int(body.sum())))


def _numbers(cells: Cells, numbers: Numbers, body: NDArray[np.bool_], asked: Asked) -> Reading:
    name = asked.name
    measure = Measure(name, numbers.values, numbers.unit)
    values = numbers.values[body & ~np.isnan(numbers.values)]
    if not len(values):
        return Reading(None, "empty")
    reason = suspects.why_no_measure(name, cells, values)
    is_code = reason == suspects.NAMED_CODE or (reason in suspects.CODES and not asked.wanted)
    if not asked.plain and (is_code or (not reason and _is_flag(values))):
        category = as_category(name, cells)
        if category is not None and not suspects.names_people(name, category.levels):
            return _judged(category, body)
    if reason == suspects.NAMED_CODE and asked.plain:
        reason = None
    if reason and reason != "constant" and not asked.wanted:
        return Reading(None, reason)
    filled = len(values) + int(numbers.strays[body].sum())
    return Reading(measure, suspects.why_too_few(filled, int(body.sum())) or reason)


def _is_flag(values: NDArray[np.float64]) -> bool:
    """0 and 1, or 1 and 2."""
    low = values.min()
    return len(values) >= LEAST_FLAG_ROWS and low in (0, 1) and bool(((values == low) | (values == low + 1)).all())
