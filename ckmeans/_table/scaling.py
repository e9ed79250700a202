"""The step between a table's own units and the space in which it is clustered."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .blocks import blocks, map_blocks, mean_and_spread

KINDS = ("none", "standard", "log", "geo")
EARTH_RADIUS_KM = 6371.0
# Spreads this far apart differ 25-fold in variance, so the narrow column would have next to no say. Groups that lie
# side by side along one column stretch it a few times, which is no reason to rescale.
FAR_APART = 5


@dataclass
class Scaling:
    """One of `KINDS`. "log" is followed by "standard"; "geo" turns latitude and longitude into x, y, z in km."""

    kind: str = "none"
    mean: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    spread: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    unit: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))  # what "log" divides by first

    @classmethod
    def fit(cls, kind: str, X: NDArray[Any]) -> Scaling:
        scaling = cls(kind)
        if kind == "log":
            # log(1 + x) takes zeros, but would leave a column of tiny values as it is, so such a column is enlarged.
            sizes = (np.abs(X[rows], dtype=np.float64) for rows in blocks(X))
            scaling.unit = np.min([size.min(axis=0, where=size > 0, initial=1) for size in sizes], axis=0)
        if kind in ("standard", "log"):
            scaling.mean, spread = mean_and_spread(X, scaling._log)
            scaling.spread = np.where(spread > 0, spread, 1)
        return scaling

    def check(self, width: int) -> int:
        """Raise unless this scaling makes rows of `width` columns. Return how many it takes."""
        if self.kind not in KINDS or (self.kind == "geo" and width != 3):
            raise ValueError(f"scaling {self.kind!r} does not fit {width} columns")
        needed = {"standard": ("mean", "spread"), "log": ("mean", "spread", "unit")}.get(self.kind, ())
        for name, values in ((name, getattr(self, name)) for name in needed):
            if values.shape != (width,) or not np.isfinite(values).all() or (name != "mean" and values.min() <= 0):
                raise ValueError(f"the scaling's {name} must be {width} usable numbers")
        return 2 if self.kind == "geo" else width

    def apply(self, X: NDArray[Any]) -> NDArray[Any]:
        if self.kind == "none":
            return X
        if self.kind == "geo":
            return map_blocks(X, _on_sphere)
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        return map_blocks(X, lambda block: ((self._log(block) - self.mean) / self.spread).astype(dtype, copy=False))

    def undo(self, points: NDArray[Any]) -> NDArray[Any]:
        """Back to the table's units. A point inside the Earth goes to the place above it."""
        if self.kind == "none":
            return points
        if self.kind == "geo":
            x, y, z = points.T
            return np.column_stack([np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))])
        values = points * self.spread + self.mean
        return np.asarray(np.sign(values) * np.expm1(np.abs(values)) * self.unit if self.kind == "log" else values)

    def _log(self, block: NDArray[Any]) -> NDArray[Any]:
        if self.kind != "log":
            return block
        values = block / self.unit
        return np.asarray(np.sign(values) * np.log1p(np.abs(values)))


def choose_scaling(asked: str, metric: str, X: NDArray[Any], names: list[str]) -> tuple[str, str | None]:
    """The kind of scaling for one of `KINDS` or "auto" and, if "auto" came to standardising, why."""
    if asked != "auto":
        return asked, None
    if metric == "cosine":
        return "none", None
    spread = mean_and_spread(X)[1]
    order = [i for i in np.argsort(spread) if spread[i] > 0] or [0]
    narrow = order[(len(order) - 1) // 10]  # a few near-constant columns among many don't count
    wide = order[-1]
    if spread[wide] <= FAR_APART * spread[narrow]:
        return "none", None
    return "standard", f"{names[wide]} spreads {spread[wide] / spread[narrow]:,.0f} times as wide as {names[narrow]}"


def _on_sphere(degrees: NDArray[Any]) -> NDArray[np.float64]:
    lat, lon = np.radians(degrees, dtype=np.float64).T
    across = EARTH_RADIUS_KM * np.cos(lat)
    return np.column_stack([across * np.cos(lon), across * np.sin(lon), EARTH_RADIUS_KM * np.sin(lat)])
