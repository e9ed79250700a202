from typing import Any, NamedTuple

from .._support.types import Doubles, Floats, Labels

class Step(NamedTuple):
    weights: Doubles
    means: Doubles
    scatter: Doubles
    sse: float
    exponent: int
    moved: int
    tied: bool

class Block:
    def __init__(self, X: Any, weights: Doubles | None, k: int, threads: int, budget: float = ...) -> None: ...
    def step(self, centers: Floats, rank: Labels | None = None) -> Step: ...
    def sse(self, centers: Doubles) -> float: ...
    def farthest(self) -> tuple[Doubles, Doubles]: ...
    def labels(self, rank: Labels | None = None) -> Labels: ...
    def restart(self) -> None: ...
