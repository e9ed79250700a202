"""Tell measurements from what only looks like them: IDs, dates, earlier results and rows of totals."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._numbers import Numbers, sample, tidy
from ._read import Table

MOST_STRAYS = 0.2  # of a column's filled cells; with more, it is a column of text with some numbers in it
MOST_MISSING = 0.5  # of a column's cells; with more, using it would cost most of the rows
_ID_NAME = re.compile(
    r"^id\b|\b(id|uuid|guid|key|no|nr|number|code|zip|zipcode|postcode|phone|serial|sku|isbn)$"
    r"|^(#|index|idx|row|unnamed 0|index level \d)$|^(cust|customer|user|client|order|product|item|row)id$"
    r"|(编号|序号|编码|代码|学号|工号|邮编|電話|电话|編號|番号|nummer)$"
)
_DAY = r"\b(date|datum|datetime|timestamp|dob|born|joined|signup|created|updated)\b|日期"
_MOMENT = _DAY + r"|\b(time|ts|epoch)\b"
_NUMERIC_DATES = (  # a name, and the range of values that bears it out
    (r"^(year|yr|jahr)\b|(?<!per )\b(year|yr)$|年份", 1800, 2200),
    (_DAY, 10_000, 60_000),  # a spreadsheet's days since 1900
    (_DAY, 18e6, 22e6),  # yyyymmdd
    (_MOMENT, 5e8, 4e9),  # seconds since 1970
    (_MOMENT, 5e11, 4e12),  # milliseconds
)
_DATE = re.compile(r"\d{1,4}([-/. ])(\d\d?|[^\W\d]{3,9})\1\d{1,4}\b.*|[^\W\d]{3,9} \d\d?,? \d{4}|\d\d?:\d\d.*|\d+年.+")
_TOTAL = re.compile(r"(grand |sub)?totals?|sum(me|a)?|gesamt|totale|average|mean|итого|合计|总计|合計")


def total_rows(table: Table, numbers: dict[int, Numbers]) -> NDArray[np.bool_]:
    """Rows at the foot of the table that are called a total, or that hold the sums of the rows above."""
    n = len(table.rows)
    totals = np.zeros(n, bool)
    for row in range(max(n - 3, 2), n):
        label = next((cell for cells in table.cells if (cell := tidy(str(cells[row])))), "")
        pairs = [(c.values[row], np.nansum(c.values[:row])) for c in numbers.values() if not np.isnan(c.values[row])]
        sums = sum(bool(value) and abs(value - total) <= 1e-4 * abs(total) for value, total in pairs)
        # Among a few rows, or in a single column, a sum can be chance.
        totals[row] = bool(_TOTAL.fullmatch(label.lower().rstrip(": "))) or (row >= 8 and sums > max(1, len(pairs) / 2))
    return totals


def why_not(name: str, cells: Any, numbers: Numbers | None, body: NDArray[np.bool_]) -> str | None:
    """Why a column is no measurement, if it is none."""
    if numbers is None:
        looks = sample(cells)
        return "dates" if 2 * sum(bool(_DATE.fullmatch(tidy(cell))) for cell in looks) > len(looks) else "text"
    values = numbers.values[body & ~np.isnan(numbers.values)]
    strays, rows = int(numbers.strays[body].sum()), int(body.sum())
    if not len(values):
        return "text" if strays else "empty"
    if strays > max(2, MOST_STRAYS * (strays + len(values))) or strays > len(values):
        return f"text in {strays:,} of {strays + len(values):,} cells"
    if len(values) + strays < (1 - MOST_MISSING) * rows:
        return f"missing in {rows - len(values):,} of {rows:,} rows"
    words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tidy(name)))).lower()
    low, high = values.min(), values.max()
    if any(first <= low and high <= last and re.search(named, words) for named, first, last in _NUMERIC_DATES):
        return "dates"
    if (values == np.round(values)).all():
        if _ID_NAME.search(words):
            return "an ID, by its name"
        if re.fullmatch(r"cluster( \d+)?", words):
            return "an earlier result"
        if _counts_up(values):
            return "an ID: it counts up"
        if any(re.fullmatch(r"0\d\d+", cell.strip()) for cell in sample(cells)):
            return "a code: it has leading zeros"
    return "constant" if low == high else None


def _counts_up(values: NDArray[np.float64]) -> bool:
    """Whether whole numbers rise by one from row to row, but for a few rows that were deleted."""
    steps = np.diff(values)
    return len(steps) >= 4 and bool((steps >= 1).all() and (steps == 1).mean() >= 0.8 and steps.mean() <= 1.5)
