"""A table's columns once they are understood: measurements, categories and free text."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from .._support.types import Floats, Indices, Labels
from .numbers import Cells

BLANK = -1  # a category's code where its cell is empty


@dataclass
class Measure:
    name: str
    values: Floats  # in the table's own units; NaN where a cell is blank or is no number
    unit: str = ""  # as the cells spell it, such as "$", "%" or "kg"


@dataclass
class Category:
    """Words, a flag or a code."""

    name: str
    codes: Labels  # each row's place in `levels`, or BLANK
    levels: list[str]  # the commonest first


@dataclass
class Text:
    """Sentences or names: too varied to count as levels."""

    name: str
    cells: Cells


Column: TypeAlias = Measure | Category | Text


def rows_of(column: Column, rows: Indices) -> Column:
    if isinstance(column, Measure):
        return Measure(column.name, column.values[rows], column.unit)
    if isinstance(column, Category):
        return Category(column.name, column.codes[rows], column.levels)
    return Text(column.name, column.cells.take(rows))
