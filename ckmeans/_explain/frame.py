"""Profiles as one table: a row for each figure of each column, and a column for each segment and for all rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._support.extras import require
from .profiles import Figures, Profile

MEASURE_FIGURES = {"median": "median", "q1": "lower quartile", "q3": "upper quartile", "mean": "mean"}


def profile_frame(profiles: Sequence[Profile]) -> Any:
    """A pandas DataFrame with the columns `column`, `figure`, `level`, `0` to `k − 1`, `all` and `separation`.

    It has no index and its names are strings, so any library's table can hold it.
    """
    pandas = require("pandas", "cli")
    heads: dict[str, list[Any]] = {"column": [], "figure": [], "level": []}
    separations = []
    body = []
    for profile in profiles:
        parts = [*profile["segments"], profile["all"]]
        for figure, level, key in _rows(profile):
            heads["column"].append(profile["column"])
            heads["figure"].append(figure)
            heads["level"].append(level)
            separations.append(profile["separation"])
            body.append([_figure(part, key, level) for part in parts])
    k = len(profiles[0]["segments"]) if profiles else 0
    figures = np.array(body, dtype=np.float64).reshape(len(body), k + 1)
    by_segment = dict(zip([*map(str, range(k)), "all"], figures.T, strict=True))
    return pandas.DataFrame(heads | by_segment | {"separation": np.array(separations, dtype=np.float64)})


def _rows(profile: Profile) -> list[tuple[str, str, str]]:
    """Each row's `figure` and `level`, and the key that its figures have in the profile."""
    overall = profile["all"]
    rows = [(figure, "", key) for key, figure in MEASURE_FIGURES.items() if key in overall]
    rows += [("share", level, "shares") for level in overall.get("shares") or ()]
    rows += [(f"share {key}", "", key) for key in ("other", "blank") if overall.get(key)]
    return rows


def _figure(part: Figures, key: str, level: str) -> Any:
    return part[key][level] if key == "shares" and part[key] else part[key]
