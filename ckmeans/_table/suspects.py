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
CODES = NAMED_ID, NAMED_CODE, PADDED_CODE = "an ID, by its name", "a code, by its name", "a code: it has leading zeros"
LEAST_SHUFFLED = 20  # rows, from which on no measurement takes each of a run of whole numbers just once
MOST_STRAYS = 0.2  # of a column's filled cells; with more, it is a column of text with some numbers in it
MOST_MISSING = 0.5  # of a column's cells; with more, most of it would be made up
_ID_NAME = re.compile(
    r"^id\b|\b(id|uuid|guid|key|no|nr|number|code|zip|zipcode|postcode|phone|serial|sku|isbn)$"
    r"|\b(postal|plz|fips|ssn|ean|upc|gtin|tel|fax)$|[^s] #$"  # "Invoice #", but "Invoices #" is a count
    r"|^(#|index|idx|row|unnamed 0|index level \d)$|^(cust|customer|user|client|order|product|item|row)(id|num|no)$"
    r"|(编号|序号|编码|代码|学号|工号|邮编|電話|电话|編號|番号|nummer)$"
)
_PLACE = "store|shop|outlet|branch|site|dept|department|warehouse|plant|office|agent|rep|vendor|supplier"
_CODE_NAME = re.compile(  # whole numbers under such a name stand for categories
    rf"^({_PLACE}|st) ?(num|no|nr)?$|\b(region|state|county|country|district|province|territory|zone|channel"
    r"|type|category|status|occupation|ethnicity|race)$"
)
_CALENDAR = {"month": 12, "day": 31, "weekday": 7, "day of week": 7, "week": 53, "quarter": 4}  # the greatest of each
_AGE = re.compile(r"\b(birth|born|built|founded)|\b(dob|yob|geburtsjahr|baujahr)\b|出生")  # such a year tells an age
_QUALIFIED = re.compile(r"\w (in|by|per|on|to|at|with|since|from) \w+$")  # "Sales in region" are no region
_PERSON = re.compile(
    r"e ?mail|phone|mobile|address|^name$|\b(ssn|iban|login|surname)\b|(first|last|full) ?name"
    r"|(user|customer|cust|client|employee|patient|member|student|person|account|contact|owner)"
    r" ?(name|id|no|num|number|key)?$"
)
_E_MAIL = re.compile(r"\S+@\S+\.\w+")
MOST_ANSWERS = 8  # levels under a name such as "Phone" or "Contact", if it asks how and not who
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
_TOTAL = re.compile(r"(grand |sub)?totals?|sum(me|a)?|gesamt|totale|итого|合计|总计|合計")
_AVERAGE = re.compile(r"average|mean")
_SUBTOTAL = r"\b(sub)?totals?\b|\b(zwischen)?summe\b|ergebnis$|итог|汇总|小计|合计|小計|合計"
LABEL_COLUMNS = 3  # a subtotal's name stands at the left
SUM_ROUNDING = 1e-4  # an export rounds a sum and its terms apart
MEAN_ROUNDING = 0.1  # in standard deviations: a mean is often shown as a whole number
ROUNDING = 2.0**-48  # of their size: values that differ by less, as 0.3 and 0.1 + 0.2 do, were meant to be equal


def total_rows(table: Table, numbers: dict[int, Numbers]) -> NDArray[np.bool_]:
    """Subtotals, and rows at the foot of the table that are called a total or hold the sums of the rows above."""
    n = len(table.rows)
    totals = _subtotals(table, numbers)
    for row in range(max(n - 3, 2), n):
        body = ~totals[:row]
        filled = [column.values for column in numbers.values() if not np.isnan(column.values[row])]
        sums = sum(_is_sum(values[row], values[:row], body) for values in filled)
        label = _label(table, row, body)
        # Among a few rows, or in a single column, a sum can be chance.
        totals[row] |= bool(_TOTAL.fullmatch(label)) or (row >= 8 and sums > max(1, len(filled) / 2))
        if _AVERAGE.fullmatch(label):  # which is also a rating
            totals[row] |= 2 * sum(_is_mean(values[row], values[:row][body]) for values in filled) > len(filled)
    return totals


def _label(table: Table, row: int, body: NDArray[np.bool_]) -> str:
    """A row's first filled cell, unless that is a level which ordinary rows have too."""
    for cells in table.cells:
        if label := tidy(str(cells[row])):
            repeats = pa.types.is_string(cells.type) and np.asarray(pc.equal(cells[:row], cells[row]))[body].any()
            return "" if repeats else label.lower().rstrip(": ")
    return ""


def _is_sum(value: float, values: NDArray[np.float64], body: NDArray[np.bool_]) -> bool:
    return bool(value and abs(value - values.sum(where=body & ~np.isnan(values))) <= SUM_ROUNDING * abs(value))


def _is_mean(value: float, values: NDArray[np.float64]) -> bool:
    values = values[~np.isnan(values)]
    if not len(values):
        return False
    whole = value == round(value) and (values == np.round(values)).all()
    return bool(abs(value - values.mean()) <= max(MEAN_ROUNDING * values.std(), 0.5 if whole else 0))


def _subtotals(table: Table, numbers: dict[int, Numbers]) -> NDArray[np.bool_]:
    """Rows such as "North Total" that hold the sums since the last such row, or that follow one directly."""
    called = np.zeros(len(table.rows), bool)
    for i, cells in enumerate(table.cells[:LABEL_COLUMNS]):
        if pa.types.is_string(cells.type) and (i not in numbers or numbers[i].strays.any()):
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
    return reasons | dict.fromkeys(table.row_names, "an ID: the table's index")


def are_dates(cells: Cells) -> bool:
    looks = sample(cells)
    return 2 * sum(bool(_DATE.fullmatch(tidy(cell))) for cell in looks) > len(looks)


def years_of_birth(name: str, cells: Cells) -> NDArray[np.float64] | None:
    """The years in a column of dates, if they tell an age."""
    if not (pa.types.is_string(cells.type) and _AGE.search(_words(name)) and are_dates(cells)):
        return None
    found = pc.extract_regex(cells, r"(?:^|\D)(?P<year>(?:18|19|20)\d\d)(?:\D|$)")
    years = np.asarray(pc.struct_field(found, "year").cast(pa.float64()))
    return None if np.isnan(years).all() else years


def names_people(name: str, levels: list[str]) -> bool:
    """Whether a column tells who a row is about. A person may have many rows, yet is no level to show or save."""
    addresses = sum(bool(_E_MAIL.fullmatch(level)) for level in levels[:10])
    return bool(addresses or (len(levels) > MOST_ANSWERS and _PERSON.search(_words(name))))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tidy(name)))).lower()


def why_too_few(filled: int, rows: int) -> str | None:
    if not filled:
        return "empty"
    return f"missing in {rows - filled:,} of {rows:,} rows" if filled < (1 - MOST_MISSING) * rows else None


def why_text(numbers: Numbers, body: NDArray[np.bool_]) -> str | None:
    """Why a column with numbers in it is one of text all the same, if it is."""
    strays = int(numbers.strays[body].sum())
    filled = int((body & ~np.isnan(numbers.values)).sum())
    if strays > max(2, MOST_STRAYS * (strays + filled)) or strays > filled:
        return f"text in {strays:,} of {strays + filled:,} cells" if filled > MOST_STRAYS * strays else "text"
    return None


def why_no_measure(name: str, cells: Cells, values: NDArray[np.float64]) -> str | None:
    """Why these numbers, of which there are some, are no measurements. One of CODES may still be a category."""
    words = _words(name)
    if _QUALIFIED.search(words):
        words = ""
    low, high = values.min(), values.max()
    dates = _NUMERIC_DATES[1:] if _AGE.search(words) else _NUMERIC_DATES
    if any(first <= low and high <= last and re.search(named, words) for named, first, last in dates):
        return "dates"
    if (values == np.round(values)).all():
        equally_long = low >= 1000 and len(str(int(low))) == len(str(int(high)))
        if _ID_NAME.search(words) or (equally_long and _RECORD.fullmatch(words)):
            return NAMED_ID
        if re.fullmatch(r"cluster( \d+)?", words):
            return EARLIER_RESULT
        if _counts_up(values):
            return "an ID: it counts up"
        if high - low + 1 == len(values) >= LEAST_SHUFFLED and len(np.unique(values)) == len(values):
            return "an ID: each number comes once"
        if any(re.fullmatch(r"0\d\d+", cell.strip()) for cell in sample(cells)):
            return PADDED_CODE
        if low >= 1e9 and all(cell.strip().startswith("+") for cell in sample(cells)):
            return "phone numbers"
        if low < high and _CODE_NAME.search(words):
            return NAMED_CODE
        if 0 <= low < high <= _CALENDAR.get(words, 0):
            return "dates"
    return "constant" if high - low <= ROUNDING * abs(high) else None


def _counts_up(values: NDArray[np.float64]) -> bool:
    """Whether whole numbers rise by one from row to row, but for a few rows that were deleted."""
    steps = np.diff(values)
    return len(steps) >= 4 and bool((steps >= 1).all() and (steps == 1).mean() >= 0.8 and steps.mean() <= 1.5)
