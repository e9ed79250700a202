"""The step between a table's own units and the space in which it is clustered."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._table.blocks import map_blocks

KINDS = ("none", "standard", "log", "geo")
EARTH_RADIUS_KM = 6371.0


@dataclass
class Scaling:
    """One of `KINDS`. "log" is followed by "standard"; "geo" turns latitude and longitude into x, y, z in km."""

    kind: str = "none"
    mean: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    spread: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    unit: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))  # what "log" divides by; 0 for no log

    def check(self, width: int) -> int:
        """Raise unless this scaling makes rows of `width` columns. Return how many it takes."""
        if self.kind not in KINDS or (self.kind == "geo" and width != 3):
            raise ValueError(f"scaling {self.kind!r} does not fit {width} columns")
        needed = {"standard": ("mean", "spread"), "log": ("mean", "spread", "unit")}.get(self.kind, ())
        least = {"mean": -np.inf, "spread": np.finfo(np.float64).smallest_subnormal, "unit": 0}
        for name, values in ((name, getattr(self, name)) for name in needed):
            if values.shape != (width,) or not np.isfinite(values).all() or values.min() < least[name]:
                raise ValueError(f"the scaling's {name} must be {width} usable numbers")
        return 2 if self.kind == "geo" else width

    def apply(self, X: NDArray[Any]) -> NDArray[Any]:
        if self.kind == "none":
            return X
        if self.kind == "geo":
            return map_blocks(X, _on_sphere)
        return map_blocks(X, self._standardised)

    def apply_to(self, columns: NDArray[Any], values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Scale single cells, each of the given column. It is not for "geo"."""
        if self.kind == "none":
            return values
        logs = signed_log(values, self.unit[columns]) if self.kind == "log" else values
        return np.asarray((logs - self.mean[columns]) / self.spread[columns])

    def undo(self, points: NDArray[Any]) -> NDArray[Any]:
        """Back to the table's units. A point inside the Earth goes to the place above it."""
        if self.kind == "none":
            return points
        if self.kind == "geo":
            x, y, z = points.T
            return np.column_stack([np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))])
        values = points * self.spread + self.mean
        return signed_exp(values, self.unit) if self.kind == "log" else np.asarray(values)

    def log(self, block: NDArray[Any]) -> NDArray[Any]:
        if self.kind != "log":
            return block
        logged = np.flatnonzero(self.unit)
        block = block.astype(np.float64)
        block[:, logged] = signed_log(block[:, logged], self.unit[logged])
        return block

    def _standardised(self, block: NDArray[Any]) -> NDArray[Any]:
        dtype = np.float32 if block.dtype == np.float32 else np.float64
        return np.asarray((self.log(block) - self.mean) / self.spread, dtype)


def signed_log(values: NDArray[Any], unit: Any) -> NDArray[np.float64]:
    """sign(x) · log(1 + |x| / unit), and x itself where the unit is 0."""
    with np.errstate(all="ignore"):
        logs = np.log1p(np.abs(values / unit))
        if np.isinf(logs).any():  # the ratio alone has overflowed
            logs = np.where(np.isinf(logs), np.log(np.abs(values)) - np.log(unit), logs)
        return np.where(unit > 0, np.sign(values) * logs, values)


def signed_exp(logs: NDArray[Any], unit: Any) -> NDArray[np.float64]:
    """The inverse of `signed_log`."""
    with np.errstate(all="ignore"):
        sizes = np.expm1(np.abs(logs)) * unit
        sizes = np.where(np.isinf(sizes), np.exp(np.abs(logs) + np.log(unit)), sizes)
        return np.where(unit > 0, np.sign(logs) * sizes, logs)


def _on_sphere(degrees: NDArray[Any]) -> NDArray[np.float64]:
    lat, lon = np.radians(degrees, dtype=np.float64).T
    across = EARTH_RADIUS_KM * np.cos(lat)
    return np.column_stack([across * np.cos(lon), across * np.sin(lon), EARTH_RADIUS_KM * np.sin(lat)])
