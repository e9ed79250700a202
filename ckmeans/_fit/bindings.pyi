from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from .._support.types import Doubles, Floats, Labels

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

class Source(Protocol):
    def step(self, centers: Doubles, rank: Labels | None, /) -> Step: ...
    def farthest(self) -> tuple[Doubles, Doubles]: ...
    def labels(self, rank: Labels, /) -> Any: ...
    def restart(self) -> None: ...

class Block:
    def __init__(self, X: Any, weights: Doubles | None, k: int, threads: int, budget: float = ...) -> None: ...
    def step(self, centers: Floats, rank: Labels | None = None) -> Step: ...
    def sse(self, centers: Doubles) -> float: ...
    def farthest(self) -> tuple[Doubles, Doubles]: ...
    def labels(self, rank: Labels | None = None) -> Labels: ...
    def restart(self) -> None: ...

class SparseView:
    def __init__(self, X: Any, weights: Doubles | None = None) -> None: ...
    def assign(self, centers: Floats, threads: int) -> Labels: ...
    def distances(self, centers: Floats, threads: int) -> Floats: ...

class MiniBatchUpdate:
    def __init__(
        self, *, centers: Doubles, means: Doubles, counts: Doubles, merge_cost: float, single: bool, spherical: bool
    ) -> None: ...
    @property
    def merge_cost(self) -> float: ...
    def learn(self, block: Block) -> float: ...

def assign(X: Floats, centers: Doubles, threads: int, budget: float = ...) -> Labels: ...
def distances(X: Floats, centers: Doubles, threads: int) -> Floats: ...
def seed(X: Floats, weights: Doubles | None, k: int, random: int, threads: int) -> Doubles: ...
def start_sample_size(*, k: int, start: str, n: int, d: int) -> int: ...
def start_from_sample(
    sample: Floats,
    *,
    k: int,
    start: str,
    n: int,
    seed: int,
    weights: Doubles | None = None,
    spherical: bool = False,
    threads: int = 0,
) -> Doubles: ...
def fit(
    source: Floats | SparseView | Source,
    k: int,
    start: str | Doubles,
    *,
    weights: Doubles | None = None,
    runs: int = 1,
    search: bool = False,
    renumber: bool = False,
    spherical: bool = False,
    max_iter: int = ...,
    tol: float = ...,
    abs_tol: float = 0,
    seed: int = 0,
    threads: int = 0,
    budget: float = ...,
    observer: Callable[[int, int, Doubles, Any, float], object] | None = None,
) -> tuple[Doubles, Any, Doubles]: ...
