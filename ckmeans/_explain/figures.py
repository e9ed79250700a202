"""Write a column's numbers, levels and shares as a reader expects to see them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache

from .._table.text import printable
from .profiles import Profile

LONGEST_NAME = 48  # characters of a column's name or a level inside a phrase
YEARS = 1800, 2200  # a column without a unit whose quartiles lie here is written 1969, which harms no other number
PLAIN = (1e-5, 1e13)  # beyond these, numbers get an exponent
_YES = {"yes", "y", "true"}
_NO = {"no", "n", "false"}
# A level that starts like this answers a question, and means nothing without it: "Two year", "Very often".
_AN_ANSWER = re.compile(
    r"(?i)\W*(\d|(one|two|three|four|five|six|ten|yes|no|not|none|non|don|very|somewhat|strongly|slightly|neither"
    r"|less|more|under|over|above|below|up|at|high|low|medium|other|prefer|type|group|class|level)\b)"
)


class Numerals:
    """Writes one measure's figures, to about three digits of its spread."""

    def __init__(self, profile: Profile) -> None:
        self.unit = printable(profile["unit"])
        self.is_money = any(unicodedata.category(char) == "Sc" for char in self.unit)
        overall = [profile["all"][name] for name in ("q1", "median", "q3") if profile["all"][name] is not None] or [0]
        self.is_year = not self.unit and YEARS[0] <= overall[0] and overall[-1] <= YEARS[1]
        medians = [each["median"] for each in profile["segments"] if each["median"] is not None] or [0]
        spread = overall[-1] - overall[0] or max(medians) - min(medians) or abs(overall[0]) or 1
        self.decimals = 0 if self.is_year and spread >= 2 else 2 - _power(min(spread, 1e308))

    def rounded(self, value: float, extra_digits: int = 0, unit: bool = True) -> str:
        if not value:
            return self.exact(0, unit)
        # A value far below the spread, as most are under a long tail, keeps up to two decimals of its own.
        decimals = max(self.decimals, min(1 - _power(value), self.decimals + 2, 2)) + extra_digits
        if abs(value) < PLAIN[1]:
            decimals = max(decimals, 0)
        if self.is_money and decimals == 1:
            decimals = 2
        return self.exact(round(value, decimals), unit)

    def exact(self, value: float, unit: bool = True) -> str:
        size = abs(value)
        if size and not PLAIN[0] <= size < PLAIN[1]:
            digits = f"{size:.15g}"
        else:
            decimals = max(14 - _power(size or 1), 1)
            digits = f"{size:{'' if self.is_year else ','}.{decimals}f}".rstrip("0").removesuffix(".")
            if self.is_money and re.search(r"\.\d$", digits):
                digits += "0"
        sign = "-" if value < 0 else ""
        if not unit:
            return sign + digits
        if self.is_money:
            return f"{sign}{self.unit}{digits}"
        gap = " " if self.unit[:1].isalpha() else ""
        return f"{sign}{digits}{gap}{self.unit}"


class LevelNames:
    """Names a level, with its column's name unless it speaks for itself."""

    def __init__(self, profiles: Iterable[Profile]) -> None:
        levels = {each["column"]: list(each["all"].get("shares") or ()) for each in profiles}
        self.uses = Counter(level for own in levels.values() for level in own)
        self.coded = {column for column, own in levels.items() if _are_codes(own)}

    def __call__(self, column: str, level: str) -> str:
        name = short(column)
        answer = level.casefold()
        is_noun = len(name.split()) <= 2 and not name.endswith("?")  # and no question
        if is_noun and column not in self.coded:
            if answer in _YES:
                return name
            if answer in _NO:
                return f"no {name}"
        phrase = len(re.findall(r"[^\W\d_]{2,}(?:[ -]|$)", level)) > 1
        if phrase and self.uses[level] == 1 and not _AN_ANSWER.match(level):
            return short(level)
        return f"{name}{' = ' if level[-1:].isdigit() else ': '}{short(level)}"


def _are_codes(levels: list[str]) -> bool:
    """Whether N or NO would be no answer among these, but north or Norway."""
    return any(level.isalpha() and len(level) <= 2 and level.casefold() not in _YES | _NO for level in levels)


def yes_level(levels: Collection[str]) -> str | None:
    """The level that says yes, if these are a flag's."""
    yes = [level for level in levels if level.casefold() in _YES | {"1"}]
    is_flag = all(level.casefold() in _YES | _NO | {"0", "1"} for level in levels)
    return yes[0] if is_flag and len(yes) == 1 else None


def percent(share: float, extra_digits: int = 0) -> str:
    """Whole per cents. But 0% and 100% are kept for none and all."""
    text = f"{share:.{extra_digits}%}"
    if 0 < share < 1 - 1e-12 and float(text[:-1]) in (0, 100):
        if 0.001 <= share <= 0.999:
            return f"{share:.1%}"
        return "<0.1%" if share < 0.5 else ">99.9%"
    return text


@lru_cache(maxsize=4096)  # each of thousands of segments names the same few columns
def short(text: str) -> str:
    """A user's text on one line. A long one loses its middle, since survey questions often differ only at the end."""
    text = printable(text)
    if len(text) <= LONGEST_NAME:
        return text
    tail = LONGEST_NAME // 3
    return f"{text[: LONGEST_NAME - tail - 3].rstrip()}...{text[-tail:].lstrip()}"


def _power(value: float) -> int:
    return math.floor(math.log10(abs(value)))
