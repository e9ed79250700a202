"""How segments split from one k to the next: in words, and laid out as a diagram of bars joined by bands."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._explain.figures import percent
from .._explain.segments import shares as shares_of
from .._support.types import Doubles

Entry = dict[str, Any]  # of an answer's `other_k`

PART = 0.25  # a segment has split if two of the next k's each take this share of it
MOST_TOLD = 2  # splits in a line
THINNEST_BAND = 0.004  # of all rows: a thinner band would be under three pixels wide
MOST_DRAWN = 24  # segments in a bar, beyond which the bands are a tangle


class Block(NamedTuple):
    segment: int
    share: float
    kin: int  # the answer's segment that it has most in common with, whose colour it takes


class Band(NamedTuple):
    """Rows that go from a block of the bar above to one of this bar. Places are shares of the bar's width."""

    top: float
    bottom: float
    width: float
    kin: int


class Bar(NamedTuple):
    entry: Entry
    blocks: list[Block]
    bands: list[Band]


def change(entry: Entry) -> str:
    """What becomes of the previous entry's segments."""
    if not entry["from_previous"]:
        return ""
    flows = _flows(entry)
    splits = []
    for row in flows:
        parts = np.sort(row[row >= PART * row.sum()])[::-1]
        if len(parts) > 1 and row.any():
            splits.append(f"{percent(row.sum())} splits into {' and '.join(percent(part) for part in parts)}")
    if splits:
        return "; ".join(splits) if len(splits) <= MOST_TOLD else f"{len(splits):,} of them split"
    new = np.setdiff1d(np.arange(flows.shape[1]), flows.argmax(axis=1))  # where no segment sends most of its rows
    if len(new) == 1:
        return f"a new one of {percent(flows[:, new].sum())} draws on several"
    return f"{len(new):,} new ones draw on several each"


def diagram(entries: list[Entry], k: int) -> list[Bar]:
    """A bar for each entry, with its blocks in the order in which few bands cross. `k` is the answer's."""
    kin = _kin(entries, k)
    bars: list[Bar] = []
    for entry, colours in zip(entries, kin, strict=True):
        shares = np.array(entry["sizes"]) / sum(entry["sizes"])
        order = np.arange(len(shares))
        bands = []
        if entry["from_previous"] and entry["k"] <= MOST_DRAWN:
            above = bars[-1].blocks
            flows = _flows(entry)[[block.segment for block in above]]
            widths = np.array([block.share for block in above])
            middles = np.cumsum(widths) - widths / 2
            order = np.argsort(shares_of(middles @ flows, flows.sum(axis=0)).round(9), kind="stable")
            bands = _bands(flows[:, order], [colours[i] for i in order] if entry["k"] <= k else None, above)
        bars.append(Bar(entry, [Block(int(i), float(shares[i]), colours[i]) for i in order], bands))
    return bars


def _flows(entry: Entry) -> Doubles:
    counts = np.array(entry["from_previous"], dtype=np.float64)
    return counts / counts.sum()  # type: ignore[no-any-return]


def _kin(entries: list[Entry], k: int) -> list[list[int]]:
    """Hand the answer's segments on, up and down, to the segments that have most of their rows from them."""
    kin = [list(range(len(entry["sizes"]))) for entry in entries]
    own = next((place for place, entry in enumerate(entries) if entry["k"] == k), 0)
    for place in range(own + 1, len(entries)):
        if entries[place]["from_previous"]:
            kin[place] = [kin[place - 1][i] for i in _flows(entries[place]).argmax(axis=0)]
    for place in range(own, 0, -1):
        if entries[place]["from_previous"]:
            kin[place - 1] = [kin[place][i] for i in _flows(entries[place]).argmax(axis=1)]
    return kin


def _bands(flows: Doubles, colours: list[int] | None, above: list[Block]) -> list[Band]:
    """`flows` are in the order of both bars. A band has the colour of its end that is nearer to the answer's bar."""
    tops = (np.cumsum(flows) - flows.ravel()).reshape(flows.shape)
    bottoms = (np.cumsum(flows.T) - flows.T.ravel()).reshape(flows.T.shape).T
    return [
        Band(float(tops[i, j]), float(bottoms[i, j]), float(flows[i, j]), colours[j] if colours else above[i].kin)
        for i, j in np.argwhere(flows >= THINNEST_BAND).tolist()
    ]
