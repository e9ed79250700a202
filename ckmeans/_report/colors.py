"""Which colour each segment has on the page."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .._support.arrays import members
from .._support.types import Doubles, Labels
from .plot import COLORS

MOST_PLACES = 4000  # that stand for a map's segments; the work grows with the square of this
_LUMINANCE = (0.2126, 0.7152, 0.0722)  # of red, green and blue
_WHITE_READS_BETTER = 0.179  # the luminance at which black and white text have the same contrast


def palette() -> list[tuple[str, str]]:
    """Each colour, and the colour of text on it."""
    light = np.array([list(bytes.fromhex(color[1:])) for color in COLORS]) / 255
    luminances = light**2.2 @ _LUMINANCE
    return [(c, "#fff" if y < _WHITE_READS_BETTER else "#000") for c, y in zip(COLORS, luminances, strict=True)]


def in_turn(k: int) -> NDArray[np.intp]:
    return np.arange(k) % len(COLORS)


def apart(points: Doubles, labels: Labels, k: int) -> NDArray[np.intp]:
    """Give each segment in turn the colour whose nearest use so far is farthest from it, so that neighbours differ."""
    rng = np.random.default_rng(0)
    groups = [rng.permutation(rows)[: max(MOST_PLACES // k, 1)] for rows in members(labels, k)]
    places = points[np.concatenate(groups)].T.copy()
    ends = np.cumsum([len(rows) for rows in groups])
    nearest = np.full((len(COLORS), places.shape[1]), np.inf)  # squared, from each place to each colour
    colors = in_turn(k)
    if k <= len(COLORS):
        return colors
    for segment, (rows, end) in enumerate(zip(groups, ends, strict=True)):
        if len(rows):
            color = nearest[:, end - len(rows) : end].min(axis=1).argmax()
            squares = sum((axis[end:] - own[:, None]) ** 2 for axis, own in zip(places, points[rows].T, strict=True))
            np.minimum(nearest[color, end:], np.min(squares, axis=0), out=nearest[color, end:])
            colors[segment] = color
    return colors
