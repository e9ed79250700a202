"""What is said of each segment, on its card in the page and in its paragraph in the terminal."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._explain.figures import LevelNames, short, yes_level
from .._explain.phrases import Fact
from .._explain.profiles import Profile
from .findings import shown_segments, stabilities
from .grids import WITHHELD, commonest_level, summary_line
from .words import Answer


class Card(NamedTuple):
    segment: int
    name: str
    size: int
    share: float
    stability: float | None
    facts: list[Fact]
    described: list[Fact]  # of the columns that were kept out of the fit to be looked at
    rule: dict[str, Any] | None


def make_cards(answer: Answer) -> list[Card]:
    segments = shown_segments(answer)
    stability = stabilities(answer)
    level_name = LevelNames(answer["profiles"])
    profiles = {profile["column"]: profile for profile in answer["profiles"]}
    described = [_facts(profiles[name], segments, level_name) for name in answer["described"] if name in profiles]
    return [
        Card(
            segment=i,
            name=answer["names"][i],
            size=answer["sizes"][i],
            share=answer["sizes"][i] / answer["rows_used"],
            stability=stability[i] if stability else None,
            facts=[Fact(**fact) for fact in answer["facts"][i]],
            described=[fact for column in described if (fact := column[place])],
            rule=answer["rules"][i],
        )
        for place, i in enumerate(segments)
    ]


def _facts(profile: Profile, segments: list[int], level_name: LevelNames) -> list[Fact | None]:
    """One fact of a column for each segment: a measure's median, a flag's share, or else the commonest level's."""
    column = profile["column"]
    if profile["kind"] == "measure" and (line := summary_line(profile, segments)):
        figure = "mean" if line.label else "median"
        *cells, overall = line.cells
        return [
            Fact(column, short(column), c.text, overall.text, figure) if c.text != WITHHELD else None for c in cells
        ]
    overall_shares = profile["all"].get("shares") or {}
    facts: list[Fact | None] = []
    for own in (profile["segments"][i] for i in segments):
        level = own.get("shares") and (yes_level(overall_shares) or commonest_level(own))
        facts.append(
            Fact.of_share(column, level_name(column, level), own["shares"][level], overall_shares[level])
            if level
            else None
        )
    return facts
