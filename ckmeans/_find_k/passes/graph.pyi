from ..._support.types import Doubles, Floats, Indices, Labels

def move_points(
    starts: Indices,
    ends: Labels,
    ties: Doubles,
    degrees: Doubles,
    order: Indices,
    price: float,
    sweeps: int,
    labels: Labels,
) -> None: ...
def crossing_edges(starts: Indices, ends: Labels, labels: Labels) -> Indices: ...
def shorten_paths(starts: Indices, ends: Labels, lengths: Floats, paths: Floats) -> None: ...
def total_paths(paths: Floats, labels: Labels, k: int) -> Floats: ...
