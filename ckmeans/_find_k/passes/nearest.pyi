from ..._support.types import Doubles, Floats, Indices, Labels

MAX_CELL: int

def nearest_rows(
    X: Floats, starts: Indices, slack: Doubles, visits: Labels, offsets: Doubles, count: int, threads: int
) -> tuple[Labels, Doubles]: ...
