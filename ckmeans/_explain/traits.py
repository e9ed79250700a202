"""Choose what to say about each segment: the few traits that tell it from the others, look-alikes above all."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from .._support.types import Doubles, Indices
from .._table.columns import Category
from .bins import Binned
from .segments import Segments, shares

MOST_TRAITS = 3  # what fits on a line, and in a reader's head
SHORTLIST = 40  # of a segment's traits, the strongest this many are weighed against each other
# These were set by reading the words for six business tables.
NOTABLE = 0.15  # the least score for a trait after the first; Cliff's delta is called negligible below 0.147
ABSENCE = 0.6  # what a segment lacks ("DSL 0%") says less than what it has
MEASURE = 0.85  # and a median ("MonthlyCharges 20") a little less than a level ("no InternetService")
OWN_WORTH = 0.7  # what standing out from all rows adds to a trait's score, beside telling the segment from its rivals
UNSEEN = 0.25  # what is left of a trait's worth against rivals where its figure equals that of all rows,
PLAIN_TO_SEE = 0.7  # and the effect over which the rest is restored
REPEATS = 4  # the power of their correlation that one trait has said of another: 6% at 0.5, and 66% at 0.9
OVERLAP_ROWS = 2000  # enough for a correlation to within 0.02


class Trait(NamedTuple):
    column: str
    kind: Literal["measure", "level", "blank"]
    level: str
    effect: float  # Cliff's delta against all other rows, from −1 to 1; for a level, the difference in shares


class _Candidate:
    """A measure, or whether a row has one level: an ordered scale either way."""

    def __init__(self, binned: Binned, totals: Doubles, bin_: int | None) -> None:
        self.binned = binned
        self.bin = bin_  # None for a measure
        filled = totals.sum(axis=1, keepdims=True)
        # What a few cells hold is no trait of a segment that leaves the column mostly blank.
        mostly_filled = 2 * filled >= binned.totals.sum(axis=1, keepdims=True)
        self.histograms = np.where(mostly_filled, shares(totals, filled), 0)
        rest = totals.sum(axis=0) - totals
        self.effects = (self.histograms * _lead(shares(rest, rest.sum(axis=1, keepdims=True)))).sum(axis=1)

    def tells(self, segment: int, rivals: Indices) -> Doubles:
        """How well it tells the segment from each rival, from 0 to 1."""
        return np.abs(self.histograms[rivals] @ _lead(self.histograms[segment]))

    def trait(self, segment: int) -> Trait:
        column = self.binned.column
        effect = float(self.effects[segment])
        if self.bin and isinstance(column, Category):
            return Trait(column.name, "level", column.levels[self.binned.named[self.bin - 1]], effect)
        return Trait(column.name, "measure" if self.bin is None else "blank", "", effect)


def choose_traits(columns: Sequence[Binned], segments: Segments) -> list[list[Trait]]:
    """For each segment of the sample that `columns` come from, up to three traits, the most telling first."""
    candidates = [candidate for binned in columns for candidate in _candidates(binned)]
    if not candidates:
        return [[] for _ in range(segments.k)]
    chooser = _Chooser(candidates, segments)
    chosen = chooser.strongest()
    for segment in segments.detailed.tolist():
        chosen[segment] = chooser.most_telling(segment)
    return [[candidates[i].trait(segment) for i in places] for segment, places in enumerate(chosen)]


def _candidates(binned: Binned) -> list[_Candidate]:
    totals = binned.totals
    filled = totals[:, 1:].sum(axis=1)
    scales: dict[int | None, Doubles] = {0: np.column_stack([filled, totals[:, 0]])}
    if isinstance(binned.column, Category):
        for bin_ in range(1, len(binned.named) + 1):
            scales[bin_] = np.column_stack([filled - totals[:, bin_], totals[:, bin_]])
    else:
        scales[None] = totals[:, 1:]
    return [_Candidate(binned, scale, bin_) for bin_, scale in scales.items() if np.count_nonzero(scale.sum(0)) > 1]


def _lead(histograms: Doubles) -> Doubles:
    """For a value in each bin, the share of a histogram that is below it, less the share that is above."""
    up_to: Doubles = histograms.cumsum(axis=-1)
    return (up_to - histograms) - (up_to[..., -1:] - up_to)


class _Chooser:
    def __init__(self, candidates: list[_Candidate], segments: Segments) -> None:
        self.candidates = candidates
        self.segments = segments
        self.columns = np.unique([each.binned.column.name for each in candidates], return_inverse=True)[1]
        self.effects = np.column_stack([each.effects for each in candidates])
        self.is_measure = np.array([each.bin is None for each in candidates])
        self.favour = np.where(self.is_measure, MEASURE, np.where(self.effects > 0, 1, ABSENCE))
        # Rounded, so that of two columns that say the same, the earlier wins and not the luckier.
        self.strength = (np.abs(self.effects) * self.favour).round(6)
        self.shortlists = np.argsort(-self.strength, axis=1, kind="stable")[:, :SHORTLIST]
        self.overlap_rows = np.random.default_rng(0).permutation(len(segments.labels))[:OVERLAP_ROWS]
        self.unit_vector = cache(self._unit_vector)

    def strongest(self) -> list[list[int]]:
        """Each segment's strongest traits of different columns: all that one among hundreds gets."""
        columns = self.columns[self.shortlists]
        fresh = np.take_along_axis(self.strength, self.shortlists, axis=1) > 0
        every = np.arange(len(fresh))
        chosen = np.empty((len(fresh), MOST_TRAITS), np.intp)
        for turn in range(MOST_TRAITS):
            first = fresh.argmax(axis=1)
            chosen[:, turn] = np.where(fresh[every, first], self.shortlists[every, first], -1)
            fresh &= columns != columns[every, first, None]
        return [[place for place in own if place >= 0] for own in chosen.tolist()]

    def most_telling(self, segment: int) -> list[int]:
        """Each trait is chosen against the rivals that those before it have not yet told the segment from."""
        rivals = self.segments.detailed[self.segments.detailed != segment]
        if not len(rivals):
            return []
        shortlist = np.sort(self.shortlists[segment])
        tells = np.array([self.candidates[place].tells(segment, rivals) for place in shortlist])
        vectors = np.array([self.unit_vector(place) for place in shortlist.tolist()])
        effects = self.effects[segment, shortlist]
        columns = self.columns[shortlist]
        present = ~self.is_measure[shortlist] & (effects > 0)
        # A figure next to that of all rows looks like no news, even if it does tell two segments apart.
        visible = np.minimum(np.abs(effects) / PLAIN_TO_SEE + UNSEEN, 1)
        alike = np.ones(len(rivals))  # how much of each rival is not yet told apart
        fresh = self.favour[segment, shortlist].copy()  # how much of each trait is not yet said
        chosen: list[int] = []
        while len(chosen) < MOST_TRAITS and fresh.any():
            gain = tells @ shares(alike**2, (alike**2).sum()) * np.sqrt(alike.max())
            scores = (fresh * (gain * visible + OWN_WORTH * np.abs(effects))).round(6)
            best = int(np.where(fresh > 0, scores, -1).argmax())
            if chosen and scores[best] < NOTABLE * OWN_WORTH:
                break
            chosen.append(int(shortlist[best]))
            alike *= np.maximum(1 - tells[best], 0)
            fresh *= np.maximum(1 - np.einsum("ij,j->i", vectors, vectors[best]) ** REPEATS, 0)
            fresh[(columns == columns[best]) & ~(present & present[best])] = 0  # only levels can be listed together
            fresh[best] = 0
        return chosen

    def _unit_vector(self, place: int) -> Any:
        """A trait's values in some rows, scaled so that the dot product of two is their correlation."""
        candidate = self.candidates[place]
        bins = candidate.binned.bins[self.overlap_rows]
        if candidate.bin is None:
            filled = bins > 0
            values = np.where(filled, bins - bins.sum() / max(filled.sum(), 1), 0)
        else:
            values = (bins == candidate.bin) - np.mean(bins == candidate.bin)
        return values / (np.sqrt((values**2).sum()) or 1)
