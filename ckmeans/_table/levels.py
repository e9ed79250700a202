"""Read a column as a category, however each cell spells its level."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._support.privacy import LEAST_ROWS
from .._support.types import Labels
from .blocks import sample_rows
from .columns import BLANK, Category
from .numbers import Cells, as_text, is_missing, tidy
from .text import printable

MOST_LEVELS = 60  # that take part, the commonest first: room for the states of the USA
COVERED = 0.8  # of a category's filled cells have such levels; names and sentences repeat less
LOOKED_AT = 5000  # cells
_REGIONS = {"EMEA", "APAC", "LATAM", "EU", "OC"}
_WHOLE = re.compile(r"(-?\d{1,30})([.,]00?)?")
_FULL_STOP = re.compile(r"(?<=[^\W\d])[.。]$")
_ANSWERS = "none", "nil", "无"  # they leave a number blank, but are levels like any other


def as_category(name: str, cells: Cells, forced: bool = False) -> Category | None:
    """None if the cells are too varied. With `forced`, it is enough that some repeat."""
    if not forced and _are_plainly_varied(cells):
        return None
    places, spellings = _spellings(cells)
    order = np.argsort(-np.bincount(places, minlength=len(spellings)), kind="stable")
    keys = _keys(spellings)
    names: dict[str, str] = {}  # each level is named by its commonest spelling
    for at in order.tolist():
        if keys[at]:
            names.setdefault(keys[at], printable(spellings[at]))
    codes = _codes(places, keys, list(names))
    counts = np.bincount(codes[codes != BLANK], minlength=len(names))
    order = np.lexsort((np.array(list(names), str), -counts))
    shared = shared_levels(counts[order])
    if not shared or (not forced and counts[order[:shared]].sum() < COVERED * counts.sum()):
        return None
    levels = list(names.values())
    ranks = np.append(np.argsort(order), BLANK).astype(np.int32)
    return Category(name, ranks[codes], [levels[at] for at in order])


def shared_levels(counts: np.ndarray) -> int:
    """How many of the levels take part, given their falling counts."""
    return min(MOST_LEVELS, int(np.count_nonzero(counts >= LEAST_ROWS)))


def match_levels(cells: Cells, levels: list[str]) -> tuple[Labels, np.ndarray]:
    """Each cell's place in a fit's levels, and which cells are filled with none of them."""
    places, spellings = _spellings(cells)
    keys = [_key(spelling) for spelling in spellings]
    codes = _codes(places, keys, [_key(level) for level in levels])
    return codes, (codes == BLANK) & np.array([not is_missing(spelling) for spelling in spellings])[places]


def _are_plainly_varied(cells: Cells) -> bool:
    """A quick look, which spares Python the reading of every name or sentence."""
    some = cells.take(sample_rows((len(cells), 1), LOOKED_AT))
    counts = np.sort(pc.value_counts(some).field("counts"))
    return bool(counts[: -4 * MOST_LEVELS].sum() > len(some) / 3)


def _spellings(cells: Cells) -> tuple[Labels, list[str]]:
    distinct = pc.unique(cells)
    places = pc.index_in(cells, distinct, skip_nulls=False)
    return np.asarray(places), as_text(distinct).to_pylist()


def _keys(spellings: list[str]) -> list[str]:
    """What each spelling means, or "" for a blank. Beside EU or APAC, NA is North America."""
    answers = (*_ANSWERS, "na") if _REGIONS.intersection(spellings) else _ANSWERS
    blank = [is_missing(cell) and _key(cell) not in answers for cell in spellings]
    return ["" if is_blank else _key(cell) for cell, is_blank in zip(spellings, blank, strict=True)]


def _key(cell: str) -> str:
    """Case, spaces and a full stop make no other level. Nor does a code's being saved as 2.0, or a flag as True."""
    key = _FULL_STOP.sub("", printable(tidy(cell)).casefold())
    if whole := _WHOLE.fullmatch(key):
        return str(int(whole[1]))
    return {"true": "1", "false": "0"}.get(key, key)


def _codes(places: Labels, keys: list[str], known: list[str]) -> Labels:
    found = pc.index_in(pa.array(keys, pa.string()), pa.array(known, pa.string())).fill_null(BLANK)
    return np.asarray(found)[places]
