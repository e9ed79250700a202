"""Call the parts of an explanation in order."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from .._support.types import Doubles, Labels
from .._table.columns import Column, Text, rows_of
from .._table.spaces import LEAST_AXES, numbered_axes
from .bins import Binned, Sample
from .phrases import Phrases
from .profiles import Profile, profile
from .rules import find_rules
from .segments import Segments
from .topics import describe_by_words, describing_text, words_tell_much
from .traits import choose_traits

ALL_ROWS = "all rows"


def explain(
    columns: Sequence[Column], used: Collection[str], labels: Labels, k: int, weights: Doubles | None = None
) -> dict[str, Any]:
    """`profiles`, `names`, `sets_apart`, `facts`, `rules` and `words`, as plain data that JSON can hold.

    Each column has a value for each label, and labels run from 0 to k − 1. `used` names the columns that took part in
    the fit. A row counts as often as its weight, and so not at all if that is 0.
    """
    used = set(used)
    if weights is not None and not weights.all():
        rows = np.flatnonzero(weights)
        return explain([rows_of(column, rows) for column in columns], used, labels[rows], k, weights[rows])
    segments = Segments(labels, k, weights)
    everything = Segments(np.zeros_like(labels), 1, weights)
    sample = Sample([column for column in columns if not isinstance(column, Text)], segments)
    separations = {binned.column.name: sample.separation(binned) for binned in sample.columns}
    axes = {name for family in numbered_axes(columns) for name in family.names}
    text = describing_text(columns, used, axes)
    profiles = [
        profile(column, segments, everything)
        | {"used": column.name in used, "coordinate": column.name in axes, "separation": separations.get(column.name)}
        for column in columns
    ]
    description = describe_by_words(text, segments) if text else None
    few_axes = 0 < len(used & axes) < LEAST_AXES  # which may as well be ordinary columns, beside unrelated notes
    if description is None or (few_axes and not words_tell_much(description)):
        # Groups of vectors have no column of their own here, so whatever else the table holds describes them.
        telling = [binned for binned in sample.columns if binned.column.name in used] or sample.columns
        description = _describe_by_columns(telling, sample, segments, profiles)
    if k == 1:
        description |= {"names": [ALL_ROWS], "rules": [None]}
        if description["words"] is None:
            description["sets_apart"] = [ALL_ROWS]
    profiles.sort(key=lambda each: (each["separation"] is None, -(each["separation"] or 0)))
    return description | {"profiles": profiles}


def _describe_by_columns(
    columns: Sequence[Binned], sample: Sample, segments: Segments, profiles: Sequence[Profile]
) -> dict[str, Any]:
    phrases = Phrases(profiles)
    traits = choose_traits(columns, sample.segments)
    facts = [[phrases.fact(trait, i) for trait in own] for i, own in enumerate(traits)]
    return {
        "names": phrases.names(traits),
        "sets_apart": phrases.sets_apart(traits, facts),
        "rules": find_rules(columns, sample, segments, phrases.numerals),
        "facts": [[fact._asdict() for fact in own] for own in facts],
        "words": None,
        "words_column": None,
    }
