"""Put traits into words: a phrase with figures for each, and a short name for a segment."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from .figures import LevelNames, Numerals, percent, short
from .profiles import Figures, Profile
from .segments import MOST_DETAILED
from .traits import NOTABLE, Trait

NAMING_SHARE = 0.5  # a segment is named after a level only if most of its rows have it
SELDOM = 0.2  # of a segment's rows, at most
MIDDLING = 0.33  # Cliff's delta below which a measure is neither high nor low: the usual bound of a small effect
LONGEST_SEGMENT_NAME = 60  # characters, beyond which a name has one part if that is enough to tell it from the others
_UNIT = re.compile(r"(?<=\w) ?[(\[][^\s()\[\]]{1,5}[)\]]$")  # "Mass (kg)" needs it beside a figure, but not in a name
_YEAR = re.compile(r"(?<![a-z])year(?![a-z])|Year(?![a-z])|YEAR(?![A-Z])")  # a word, and no part of "yearly"
_MAIN_FIGURES = {"measure": "median", "level": "shares", "blank": "blank"}
NOTHING = "no column sets it apart"

Wording = Callable[[int], str]  # a segment's number, to words


class Fact(NamedTuple):
    """The parts of a phrase: what it is about, and its figure in the segment and in all rows, as they are written."""

    column: str | None
    subject: str
    here: str = ""  # empty where it would give a row away
    overall: str = ""
    figure: str = ""  # "median", "mean" or "share"

    @classmethod
    def of_share(cls, column: str, subject: str, share: float, overall: float, extra_digits: int = 0) -> Fact:
        return cls(column, subject, percent(share, extra_digits), percent(overall, extra_digits), "share")

    def __str__(self) -> str:
        if not self.here:
            return self.subject
        colon = ":" if self.subject[-1:].isdigit() else ""  # or the two numbers would read as one
        average = " on average" if self.figure == "mean" else ""
        return f"{self.subject}{colon} {self.here}{average} (all: {self.overall})"


class Phrases:
    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.profiles = {profile["column"]: profile for profile in profiles}
        self.numerals = {each["column"]: Numerals(each) for each in profiles if each["kind"] == "measure"}
        self.level_name = LevelNames(profiles)
        self._figure = cache(self._write_figure)  # a name repeats its facts' figures, and each fact those of all rows
        bare = {name: _UNIT.sub("", name) for name in self.profiles}
        uses = Counter(bare.values())
        self.bare_names = {name: short(text if uses[text] == 1 else name) for name, text in bare.items()}

    def fact(self, trait: Trait, segment: int, extra_digits: int = 0) -> Fact:
        """Such as "tenure 9 (all: 29)", or just "low tenure" if the figure would give a row away."""
        profile = self.profiles[trait.column]
        own = profile["segments"][segment]
        overall = profile["all"]
        if not self._has_figure(trait, segment):
            return Fact(trait.column, self.tag(trait, segment))
        if trait.kind == "measure":
            # Where most cells hold one value, as with a count of children, only the mean shows the difference.
            figure = "mean" if own["median"] == overall["median"] and abs(trait.effect) >= NOTABLE / 2 else "median"
            here = self._figure(trait.column, own[figure], extra_digits)
            everywhere = self._figure(trait.column, overall[figure], extra_digits)
            return Fact(trait.column, short(trait.column), here, everywhere, figure)
        if trait.kind == "blank":
            return Fact.of_share(
                trait.column, f"{short(trait.column)} blank", own["blank"], overall["blank"], extra_digits
            )
        subject = self.level_name(trait.column, trait.level)
        return Fact.of_share(
            trait.column, subject, own["shares"][trait.level], overall["shares"][trait.level], extra_digits
        )

    def tag(self, trait: Trait, segment: int, with_figure: bool = False) -> str:
        """A trait in a word or two."""
        column = self.bare_names[trait.column]
        own = self.profiles[trait.column]["segments"][segment]
        known = self._has_figure(trait, segment)
        if trait.kind == "measure":
            numerals = self.numerals[trait.column]
            if known and with_figure:
                return f"{short(trait.column)} around {self._figure(trait.column, own['median'], 0)}"
            if abs(trait.effect) < MIDDLING:
                return f"{'varied' if _is_wide(own, self.profiles[trait.column]['all']) else 'mid'} {column}"
            if trait.effect < 0 and own["q1"] == own["q3"] == 0:
                return f"no {column}"
            low, high = ("early", "late") if numerals.is_year and _YEAR.search(column) else ("low", "high")
            return f"{high if trait.effect > 0 else low} {column}"
        if not known:
            return f"differs in {column}"
        subject = f"{column} blank" if trait.kind == "blank" else self.level_name(trait.column, trait.level)
        if trait.effect < 0:
            return f"{'seldom' if self._share(trait, segment) <= SELDOM else 'less often'} {subject}"
        return subject if self._share(trait, segment) > NAMING_SHARE else f"more often {subject}"

    def sets_apart(self, traits: list[list[Trait]], facts: list[list[Fact]]) -> list[str]:
        """`facts` are those of the traits, with the usual digits."""
        usual = [", ".join(map(str, own)) or NOTHING for own in facts]

        def finer(extra_digits: int) -> Wording:
            def wording(i: int) -> str:
                if not any(fact.here for fact in facts[i]):
                    return usual[i]
                return ", ".join(str(self.fact(trait, i, extra_digits)) for trait in traits[i])

            return wording

        return distinct(len(traits), [usual.__getitem__, finer(2), finer(8)])

    def names(self, traits: list[list[Trait]]) -> list[str]:
        def tags(i: int, with_figure: bool = False) -> list[str]:
            return [self.tag(trait, i, with_figure) for trait in traits[i]] or [f"segment {i}"]

        def brief(i: int) -> str:
            """The first two traits that are true of the segment as a whole."""
            parts = [self.tag(trait, i) for trait in traits[i] if self._can_name(trait, i)][:2] or tags(i)[:1]
            return ", ".join(parts) if len(", ".join(parts)) <= LONGEST_SEGMENT_NAME else parts[0]

        wordings: list[Wording] = [brief, lambda i: ", ".join(tags(i)[:2]), lambda i: ", ".join(tags(i))]
        if len(traits) > MOST_DETAILED:  # among so many, "high" and "low" tell nothing apart
            wordings = []
        return distinct(len(traits), [*wordings, lambda i: ", ".join(tags(i, with_figure=True))])

    def _write_figure(self, column: str, value: float, extra_digits: int) -> str:
        return self.numerals[column].rounded(value, extra_digits)

    def _has_figure(self, trait: Trait, segment: int) -> bool:
        return self.profiles[trait.column]["segments"][segment][_MAIN_FIGURES[trait.kind]] is not None

    def _share(self, trait: Trait, segment: int) -> float:
        own = self.profiles[trait.column]["segments"][segment]
        return float(own["blank"] if trait.kind == "blank" else own["shares"][trait.level])

    def _can_name(self, trait: Trait, segment: int) -> bool:
        """Whether the trait is true of the segment as a whole."""
        if trait.kind == "measure":
            return abs(trait.effect) >= MIDDLING
        return self._has_figure(trait, segment) and trait.effect > 0 and self._share(trait, segment) > NAMING_SHARE


def _is_wide(own: Figures, overall: Figures) -> bool:
    """Whether a segment's quartiles lie beyond those of all rows, as an outer ring's do. Its rows are not middling."""
    return own["q1"] is not None and own["q1"] < overall["q1"] and own["q3"] > overall["q3"]


def distinct(k: int, wordings: Sequence[Wording]) -> list[str]:
    """Each segment's first wording. Those that share their words move on to the next, and at last get a number."""
    words = [wordings[0](i) for i in range(k)]
    parts = list(map(_parts, words))
    for wording in wordings[1:]:
        for i in _shared(parts):
            words[i] = wording(i)
            parts[i] = _parts(words[i])
    for i in _shared(parts):
        words[i] += f" (segment {i})"
    return words


def _parts(words: str) -> frozenset[str]:
    """The same parts in another order are the same words to a reader."""
    return frozenset(words.split(", "))


def _shared(parts: list[frozenset[str]]) -> list[int]:
    uses = Counter(parts)
    return [i for i, own in enumerate(parts) if uses[own] > 1]
