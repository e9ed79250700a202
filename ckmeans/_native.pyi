from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from ._types import Doubles, Floats, Labels

DEFAULT_TOL: float

class NotFiniteError(ValueError): ...

class Step(NamedTuple):
    weights: Doubles
    means: Doubles
    scatter: Doubles
    sse: float
    exponent: int
    moved: int
    tied: bool

class _Source(Protocol):
    def step(self, centers: Doubles, rank: Labels, /) -> Step: ...
    def farthest(self) -> tuple[Doubles, Doubles]: ...
    def labels(self, rank: Labels, /) -> Any: ...
    def restart(self) -> None: ...

class Block:
    def __init__(self, X: Floats, weights: Doubles | None, k: int, threads: int, budget: float = ...) -> None: ...
    def step(self, centers: Floats, rank: Labels | None = None) -> Step: ...
    def farthest(self) -> tuple[Doubles, Doubles]: ...
    def labels(self, rank: Labels | None = None) -> Labels: ...
    def restart(self) -> None: ...

def assign(X: Floats, centers: Doubles, threads: int, budget: float = ...) -> Labels: ...
def distances(X: Floats, centers: Doubles, threads: int) -> Floats: ...
def seed(X: Floats, weights: Doubles | None, k: int, random: int, threads: int) -> Doubles: ...
def fit(
    X: Floats,
    weights: Doubles | None,
    k: int,
    start: str | Doubles,
    runs: int,
    search: bool,
    renumber: bool,
    spherical: bool,
    max_iter: int,
    tol: float,
    abs_tol: float,
    random: int,
    threads: int,
    budget: float = ...,
    observer: Callable[[int, int, Doubles, Any, float], object] | None = None,
    source: _Source | None = None,
) -> tuple[Doubles, Any, Doubles]: ...
