from ..._support.types import Doubles, Floats, Indices, Labels

def contacts(
    pieces: Labels, count: int, found: Labels, reach: Doubles, radii: Doubles, ranks: Indices
) -> tuple[Floats, Floats, Labels]: ...
def profiles(
    points: Doubles, labels: Labels, sizes: Indices, centers: Doubles, between: Doubles, near: Indices, window: float
) -> Doubles: ...
