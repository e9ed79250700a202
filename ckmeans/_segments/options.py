"""What a user may say about how a table is to be scaled and clustered."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .._data import checks
from .._table.options import CHOICES

MOST_COMPARED_KS = 30  # each is a fit, and more would not be read


@dataclass(frozen=True)
class FitOptions:
    ks: tuple[int, ...] = ()  # the one k, or several to choose from; none to find it
    scale: str = "auto"
    wild: str = "tame"
    metric: str = "euclidean"
    seed: int = 0
    resolution: float = 1.0  # this and the next apply where k is found
    groups: str = "useful"
    init: str | None = None  # this and the rest apply to one given k
    runs: int | None = None
    effort: str = "full"
    trace: bool = False
    min_size: float | None = None
    max_size: float | None = None
    equal: bool = False  # in place of both

    @property
    def k(self) -> int | None:
        return self.ks[0] if len(self.ks) == 1 else None

    @property
    def limited(self) -> bool:
        return self.equal or self.min_size is not None or self.max_size is not None

    def check(self, geo: bool) -> None:
        """Refuse options that do not go together."""
        for name in ("scale", "wild", "groups", "effort"):
            checks.check_choice(getattr(self, name), name, CHOICES[name])
        if self.runs is not None:
            checks.check_count(self.runs, "runs")
        if self.k is None and (self.runs or self.init or self.effort != "full" or self.trace):
            raise ValueError("--runs, --init, --effort and --trace are for plain k-means, so they need -k")
        if self.k is None and self.limited:
            raise ValueError("--min-size, --max-size and --equal need -k")
        if self.equal and (self.min_size is not None or self.max_size is not None):
            raise ValueError("--equal sets both limits, so it takes no --min-size or --max-size")
        if self.ks and (self.resolution != 1 or self.groups != "useful"):
            raise ValueError("--resolution and --groups are for finding k, so they take no -k")
        if geo and (self.scale not in ("auto", "none") or self.metric != "euclidean"):
            raise ValueError("--geo measures distance on the globe, so it takes no --scale or --metric")


def check_ks(k: Any) -> tuple[int, ...]:
    """From None, a whole number, or several."""
    if k is None:
        return ()
    if isinstance(k, str) or not isinstance(k, Iterable):
        return (checks.check_count(k, "k"),)
    ks = {checks.check_count(one, "each k") for one, _ in zip(k, range(MOST_COMPARED_KS + 1), strict=False)}
    if not 0 < len(ks) <= MOST_COMPARED_KS:
        raise ValueError(f"a range of k must hold from 1 to {MOST_COMPARED_KS} numbers")
    return tuple(sorted(ks))
