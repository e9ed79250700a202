"""Profiles as grids of text for people, which the terminal and the page share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from .._explain.figures import Numerals, percent, short, yes_level
from .._explain.profiles import Figures, Profile

COMMON = 0.1  # a level gets a line if this share of all rows have it,
TYPICAL = 0.2  # or this share of one segment's
ALL_LEVELS = 5  # a category with up to so many levels shows them all
MOST_LEVELS = 12
WITHHELD = "–"
MOST_ACROSS = 10  # segments that fit side by side on a page; with more, the segments run down it
MOST_COLUMNS = 60  # down a page
COLUMNS_ACROSS = 6
MOST_LINES = 150  # for segments that run down the page, over all grids


class Cell(NamedTuple):
    text: str
    note: str = ""  # a measure's quartiles, or the share of the level that `text` names
    shade: float = 0  # from −1, far below all rows, to 1


class Line(NamedTuple):
    """One figure of one column."""

    label: str
    cells: list[Cell]  # for each segment that was asked for, and then for all rows


class Grids(NamedTuple):
    """One of the two layouts is empty."""

    by_column: list[tuple[Profile, list[Line]]]  # columns down, and segments across
    by_segment: list[list[tuple[Profile, Line]]]  # several grids with segments down, and a few columns across
    left_out: int  # columns that separate the segments less than any that is shown


def lay_out(profiles: list[Profile], segments: Sequence[int], most_columns: int = MOST_COLUMNS) -> Grids:
    if len(segments) <= MOST_ACROSS:
        by_column = [(p, lines) for p in profiles[:most_columns] if (lines := lines_of(p, segments))]
        return Grids(by_column, [], len(profiles[most_columns:]))
    most_columns = min(most_columns, max(MOST_LINES // len(segments), 1) * COLUMNS_ACROSS)
    columns = [(p, line) for p in profiles[:most_columns] if (line := summary_line(p, segments))]
    blocks = [columns[start : start + COLUMNS_ACROSS] for start in range(0, len(columns), COLUMNS_ACROSS)]
    return Grids([], blocks, len(profiles[most_columns:]))


def lines_of(profile: Profile, segments: Sequence[int]) -> list[Line]:
    """A line for a measure or for each main level of a category, and one for blanks where they are many."""
    parts = [*(profile["segments"][i] for i in segments), profile["all"]]
    lines = []
    if profile["kind"] == "measure":
        lines.append(_measure_line(profile, parts))
    elif profile["all"].get("shares"):
        lines += _level_lines(parts)
    if any((part["blank"] or 0) >= COMMON / 2 for part in parts):
        lines.append(_share_line("(blank)", [part["blank"] for part in parts]))
    return lines


def summary_line(profile: Profile, segments: Sequence[int]) -> Line | None:
    """A whole column in one line. For a category that is no flag, that is each segment's commonest level."""
    levels = profile["all"].get("shares") or {}
    if len(levels) <= 2:
        return next(iter(lines_of(profile, segments)), None)
    cells = []
    for part in [*(profile["segments"][i] for i in segments), profile["all"]]:
        level = commonest_level(part)
        if level is None:
            cells.append(Cell(WITHHELD))
        else:
            share = part["shares"][level]
            cells.append(Cell(short(level), percent(share), _share_shade(share, levels[level])))
    return Line("", cells)


def commonest_level(figures: Figures) -> str | None:
    shares: dict[str, float] = figures["shares"] or {}
    return max(shares, key=shares.__getitem__) if any(shares.values()) else None


def _measure_line(profile: Profile, parts: list[Figures]) -> Line:
    numerals = Numerals(profile)
    overall = parts[-1]
    # Where most cells hold one value, every median is that value, and only the means differ.
    alike = len({part["median"] for part in parts} - {None}) == 1 and len(parts) > 2
    figure = "mean" if alike and len({part["mean"] for part in parts} - {None}) > 1 else "median"
    gaps = [0 if part[figure] is None else part[figure] - overall[figure] for part in parts]
    widest = max(map(abs, gaps)) or 1
    cells = []
    for part, gap in zip(parts, gaps, strict=True):
        if part[figure] is None:
            cells.append(Cell(WITHHELD))
            continue
        spread = ""
        if part["q1"] != part["q3"]:
            spread = f"{numerals.rounded(part['q1'], unit=False)} to {numerals.rounded(part['q3'], unit=False)}"
        # Under a long tail the two quartiles lie at very different distances, so each side has its own yardstick.
        quartile = overall["q3" if gap > 0 else "q1"]
        yardstick = (0 if quartile is None else abs(quartile - overall["median"])) or widest
        cells.append(Cell(numerals.rounded(part[figure]), spread, math.tanh(gap / yardstick / 2)))
    return Line("average" if figure == "mean" else "", cells)


def _level_lines(parts: list[Figures]) -> list[Line]:
    overall: dict[str, float] = parts[-1]["shares"]
    by_level = {level: [part["shares"] and part["shares"][level] for part in parts] for level in overall}
    levels = list(overall)
    if len(levels) == 2 and not parts[-1]["other"]:  # either level's share gives the other's
        flag = yes_level(levels) or levels[1]
        return [_share_line(short(flag), by_level[flag])]
    if len(levels) > ALL_LEVELS:
        peaks = {level: max(share or 0 for share in by_level[level]) for level in levels}
        notable = [level for level in levels if overall[level] >= COMMON or peaks[level] >= TYPICAL]
        kept = sorted(notable, key=lambda level: -peaks[level])[:MOST_LEVELS] or levels[:ALL_LEVELS]
        levels = [level for level in levels if level in kept]
    lines = [_share_line(short(level), by_level[level]) for level in levels]
    left = overall.keys() - levels
    rest = [part["shares"] and part["other"] + math.fsum(part["shares"][level] for level in left) for part in parts]
    if any((share or 0) >= COMMON / 10 for share in rest):
        lines.append(_share_line("(all others)", rest))
    return lines


def _share_line(label: str, shares: list[float | None]) -> Line:
    overall = shares[-1] or 0
    return Line(
        label, [Cell(WITHHELD) if s is None else Cell(percent(s), "", _share_shade(s, overall)) for s in shares]
    )


def _share_shade(share: float, overall: float) -> float:
    return math.tanh(2 * (share - overall))
