"""Tell measurements from what only looks like them: IDs, dates, earlier results and rows of totals."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .numbers import Cells, Numbers, sample, tidy
from .table import Table
from .write import PREDICTED

EARLIER_RESULT = "an earlier result"
MOST_STRAYS = 0.2  # of a column's filled cells; with more, it is a column of text with some numbers in it
MOST_MISSING = 0.5  # of a column's cells; with more, using it would cost most of the rows
_ID_NAME = re.compile(
    r"^id\b|\b(id|uuid|guid|key|no|nr|number|code|zip|zipcode|postcode|phone|serial|sku|isbn)$"
    r"|\b(postal|plz|fips|ssn|ean|upc|gtin|tel|fax)$|[^s] #$"  # "Invoice #", but "Invoices #" is a count
    r"|^(#|index|idx|row|unnamed 0|index level \d)$|^(cust|customer|user|client|order|product|item|row)id$"
    r"|(编号|序号|编码|代码|学号|工号|邮编|電話|电话|編號|番号|nummer)$"
)
_RECORD = re.compile(r"account|acct|invoice|order|customer|client|employee|member|ticket|store|reference|ref")
_DAY = r"\b(date|dt|datum|datetime|timestamp|dob|born|joined|signup|created|updated)\b|日期"
_MOMENT = _DAY + r"|\b(time|ts|epoch)\b"
_NUMERIC_DATES = (  # a name, and the range of values that bears it out
    (r"^(year|yr|jahr)\b|(?<!per )\b(year|yr)$|^fy$|年份", 1800, 2200),
    (_DAY, 10_000, 60_000),  # a spreadsheet's days since 1900
    (r"^(month|period|year ?month|yyyymm)$|年月", 190_001, 210_012),  # yyyymm
    (_DAY, 18e6, 22e6),  # yyyymmdd
    (_MOMENT, 5e8, 4e9),  # seconds since 1970
    (_MOMENT, 5e11, 4e12),  # milliseconds
)
_DATE = re.compile(r"\d{1,4}([-/. ])(\d\d?|[^\W\d]{3,9})\1\d{1,4}\b.*|[^\W\d]{3,9} \d\d?,? \d{4}|\d\d?:\d\d.*|\d+年.+")
_TOTAL = re.compile(r"(grand |sub)?totals?|sum(me|a)?|gesamt|totale|average|mean|итого|合计|总计|合計")
_SUBTOTAL = r"\b(sub)?totals?\b|\b(zwischen)?summe\b|ergebnis$|итог|汇总|小计|合计|小計|合計"
LABEL_COLUMNS = 3  # a subtotal's name stands at the left
SUM_ROUNDING = 1e-4  # an export rounds a sum and its terms apart


def total_rows(table: Table, numbers: dict[int, Numbers]) -> NDArray[np.bool_]:
    """Subtotals, and rows at the foot of the table that are called a total or hold the sums of the rows above."""
    n = len(table.rows)
    totals = _subtotals(table, numbers)
    for row in range(max(n - 3, 2), n):
        label = next((cell for cells in table.cells if (cell := tidy(str(cells[row])))), "")
        pairs = [(c.values[row], np.nansum(c.values[:row])) for c in numbers.values() if not np.isnan(c.values[row])]
        sums = sum(bool(value) and abs(value - total) <= SUM_ROUNDING * abs(total) for value, total in pairs)
        # Among a few rows, or in a single column, a sum can be chance.
        if _TOTAL.fullmatch(label.lower().rstrip(": ")) or (row >= 8 and sums > max(1, len(pairs) / 2)):
            totals[row] = True
    return totals


def _subtotals(table: Table, numbers: dict[int, Numbers]) -> NDArray[np.bool_]:
    """Rows such as "North Total" that hold the sums since the last such row, or that follow one directly."""
    called = np.zeros(len(table.rows), bool)
    for i, cells in enumerate(table.cells[:LABEL_COLUMNS]):
        if i not in numbers or (pa.types.is_string(cells.type) and numbers[i].strays.any()):
            called |= np.asarray(pc.match_substring_regex(cells, _SUBTOTAL, ignore_case=True))
    rows = np.flatnonzero(called)
    if not len(rows):
        return called
    filled, sums = np.zeros((2, len(rows)), int)
    for column in numbers.values():
        own, above = column.values[rows], np.nan_to_num(np.where(called, 0, column.values)[: rows[-1] + 1])
        filled += np.abs(own) > 0
        sums += np.abs(own - np.add.reduceat(above, np.append(0, rows[:-1] + 1))) < SUM_ROUNDING * np.abs(own)
    first_of_run = np.diff(rows, prepend=-2) > 1
    called[rows] = ((sums > 0) & (2 * sums >= filled))[first_of_run][np.cumsum(first_of_run) - 1]
    return called


def known_by_place(table: Table, numbers: dict[int, Numbers]) -> dict[int, str]:
    """The columns that their neighbours show to be no measurements, and why."""
    stems = [re.sub(r"_\d+$", "", name.strip()) for name in table.header]
    reasons = {i: EARLIER_RESULT for i in range(1, len(stems)) if tuple(stems[i - 1 : i + 2]) == PREDICTED}
    if 0 in numbers and len(stems) > 1 and not stems[0] and all(stems[1:]):  # as pandas and R save their row numbers
        values = numbers[0].values
        if (values == np.round(values)).all():
            reasons[0] = "an ID: row numbers without a name"
    return reasons


def why_not(name: str, cells: Cells, numbers: Numbers | None, body: NDArray[np.bool_]) -> str | None:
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
        equally_long = low >= 1000 and len(str(int(low))) == len(str(int(high)))
        if _ID_NAME.search(words) or (equally_long and _RECORD.fullmatch(words)):
            return "an ID, by its name"
        if re.fullmatch(r"cluster( \d+)?", words):
            return EARLIER_RESULT
        if _counts_up(values):
            return "an ID: it counts up"
        if any(re.fullmatch(r"0\d\d+", cell.strip()) for cell in sample(cells)):
            return "a code: it has leading zeros"
        if low >= 1e9 and all(cell.strip().startswith("+") for cell in sample(cells)):
            return "phone numbers"
    return "constant" if low == high else None


def _counts_up(values: NDArray[np.float64]) -> bool:
    """Whether whole numbers rise by one from row to row, but for a few rows that were deleted."""
    steps = np.diff(values)
    return len(steps) >= 4 and bool((steps >= 1).all() and (steps == 1).mean() >= 0.8 and steps.mean() <= 1.5)
