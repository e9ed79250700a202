"""Read a table's numeric columns together, since one may settle another's decimal mark."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .numbers import Cells, Numbers, decimal_mark, finite, looks_numeric, read_numbers, signed_degrees
from .options import DECIMALS
from .suspects import years_of_birth
from .table import Table
from .vectors import is_list_of_numbers


def read_columns(
    table: Table, columns: list[int], forced: list[int], decimal: str | None, geo: bool, fitted: Mapping[int, str] = {}
) -> tuple[dict[int, Numbers], dict[int, str]]:
    """Read the columns that look numeric or are `forced`, and say which of them could be read in two ways.

    A column that does not prove its own decimal mark follows the others, or else the mark that it was `fitted` with,
    or else the habit of its separator.
    """
    numbers, texts = {}, {}
    for i, cells in enumerate(table.cells):
        if is_list_of_numbers(cells):
            continue
        if i in table.days:
            numbers[i] = finite(table.days[i], "days")
        elif (years := years_of_birth(table.header[i], cells)) is not None:
            numbers[i] = finite(years)
        elif not pa.types.is_string(cells.type):
            numbers[i] = finite(np.asarray(cells.cast(pa.float64(), safe=False)))
        elif i in forced or looks_numeric(cells):
            texts[i] = pc.if_else(np.isnan(table.stored[i]), cells, "") if i in table.stored else cells
    if geo:
        texts = {i: signed_degrees(cells) if i in forced else cells for i, cells in texts.items()}
    marks = {i: (decimal, None) if decimal else decimal_mark(cells) for i, cells in texts.items()}
    proved = {mark for mark, _ in marks.values() if mark}
    habit = {";": ",", ",": "."}.get(table.separator or "")

    doubts, taken = {}, set()
    for i in set(columns) & set(texts):
        mark, doubtful = marks[i]
        if doubtful and len(proved) == 1:
            (mark,) = proved
        elif doubtful and i in fitted:
            mark = fitted[i]
        elif doubtful:
            mark = habit or "."
            against_habit = mark not in doubtful and (habit != "." or proved)
            any_locale = table.separator in (";", "\t") or i in table.stored
            if against_habit or (mark in doubtful and any_locale and _has_hundreds(table.cells[i])):
                row = table.rows[pc.index(texts[i], doubtful).as_py()]
                doubts[i] = (
                    f"{doubtful!r} in row {row} of column {table.names[i]!r} is ambiguous: its mark could stand for"
                    " decimals or for thousands; give --decimal point or --decimal comma"
                )
        numbers[i] = read_numbers(texts[i], mark or ".")
        numbers[i].mark = mark
        if i in table.stored:
            stored = finite(table.stored[i])
            numbers[i].values = np.where(np.isnan(stored.values), numbers[i].values, stored.values)
            numbers[i].strays |= stored.strays
        taken.add(mark)
    table.read_as["decimal"] = " and ".join(name for name, mark in DECIMALS.items() if mark in taken) or None
    return numbers, doubts


def _has_hundreds(cells: Cells) -> bool:
    """Whether whole numbers such as 635 stand among cells such as 1,006, as they do if that mark is for thousands."""
    return bool(pc.any(pc.match_substring_regex(cells, r"^\D*[1-9]\d\d\D*$")).as_py())
