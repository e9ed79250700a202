"""Describe segments of places by where they lie, and by the regions that a column of the table names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .figures import short
from .phrases import Fact, Wording, distinct
from .profiles import Profile

# The least separation of a category that names regions. The states have about 0.7 for 16 segments of US shops, and the
# kind of shop has under 0.1.
REGIONAL = 0.3
MOST_REGIONS = 3
LEAST_SHARE = 0.1  # of a segment, for a region to be named


def describe_places(profiles: Sequence[Profile], centers: Sequence[Sequence[float]]) -> dict[str, Any]:
    """`names`, `sets_apart` and `facts`, in place of those in degrees. A centre is a latitude and a longitude."""
    k = len(centers)
    column = _regions(profiles)
    shares = [(column and column["segments"][i]["shares"]) or {} for i in range(k)]
    regions = [_main_regions(own) for own in shares]
    # The centre of one or two places would give them away.
    located = [any(p["segments"][i].get("median") is not None for p in profiles if p["used"]) for i in range(k)]

    def where(decimals: int) -> Wording:
        return lambda i: _place(centers[i], decimals if located[i] else 0)

    def by_regions(i: int) -> str:
        return ", ".join(map(short, regions[i])) or where(1)(i)

    facts = [[Fact(None, where(1)(i))] for i in range(k)]
    for i, levels in enumerate(regions):
        for level in levels:
            assert column
            subject = f"{short(column['column'])}: {short(level)}"
            facts[i].append(Fact.of_share(column["column"], subject, shares[i][level], column["all"]["shares"][level]))
    return {
        "names": distinct(k, [by_regions, lambda i: f"{by_regions(i)}, {where(1)(i)}" if regions[i] else where(2)(i)]),
        "sets_apart": distinct(k, [where(1), where(2), where(4)]),
        "facts": [[fact._asdict() for fact in own] for own in facts],
    }


def _place(center: Sequence[float], decimals: int) -> str:
    latitude, longitude = center
    north = f"{abs(latitude):.{decimals}f} {'NS'[latitude < 0]}"
    return f"around {north}, {abs(longitude):.{decimals}f} {'EW'[longitude < 0]}"


def _regions(profiles: Sequence[Profile]) -> Profile | None:
    """The category that follows the segments most closely, of those whose levels are names and not numbers."""
    for profile in profiles:
        levels = profile["all"].get("shares") or {}
        if any(char.isalpha() for level in levels for char in level) and profile["separation"] >= REGIONAL:
            return profile
    return None


def _main_regions(shares: dict[str, float]) -> list[str]:
    commonest = sorted(shares, key=lambda level: -shares[level])[:MOST_REGIONS]
    return [level for level in commonest if shares[level] >= LEAST_SHARE]
