from collections.abc import Callable
from typing import Any, Protocol

from .._support.types import Doubles, Floats, Labels
from .blocks import Step

MOST_SCANNED_ROWS: int
DEFAULT_TOL: float
DEFAULT_MAX_ITER: int

class Source(Protocol):
    def step(self, centers: Doubles, rank: Labels | None, /) -> Step: ...
    def farthest(self) -> tuple[Doubles, Doubles]: ...
    def labels(self, rank: Labels, /) -> Any: ...
    def restart(self) -> None: ...

def assign(X: Floats, centers: Doubles, threads: int, budget: float = ...) -> Labels: ...
def nearest(X: Floats, centers: Floats, m: int, threads: int) -> tuple[Floats, Labels]: ...
def scan(X: Floats, centers: Floats, m: int | None, unit_tolerance: float, threads: int) -> Any: ...
def distances(X: Floats, centers: Doubles, threads: int) -> Floats: ...
def assign_sparse(X: Any, centers: Doubles, threads: int) -> Labels: ...
def sparse_nearest(X: Any, centers: Doubles, m: int, threads: int) -> tuple[Floats, Labels]: ...
def sparse_distances(X: Any, centers: Doubles, threads: int) -> Floats: ...
def seed(X: Floats, weights: Doubles | None, k: int, random: int, threads: int) -> Doubles: ...
def start_sample_size(*, k: int, start: str, n: int, d: int) -> int: ...
def can_sort_column(n: int, budget: float) -> bool: ...
def start_from_sample(
    sample: Floats,
    *,
    k: int,
    start: str,
    n: int,
    seed: int,
    weights: Doubles | None = None,
    spherical: bool = False,
    max_iter: int = ...,
    threads: int = 0,
) -> Doubles: ...
def fit(
    X: Any,
    k: int,
    start: str | Doubles,
    weights: Doubles | None = None,
    threads: int = 0,
    budget: float = ...,
    *,
    runs: int = 1,
    search: bool = False,
    thorough: bool = False,
    renumber: bool = False,
    spherical: bool = False,
    max_iter: int = ...,
    tol: float = ...,
    abs_tol: float = 0,
    seed: int = 0,
    observer: Callable[[int, int, Doubles, Any, float], object] | None = None,
) -> tuple[Doubles, Any, Doubles]: ...
