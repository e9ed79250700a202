from .._fit.calls import SparseView
from .._support.types import Doubles, Floats, Labels

def dense_moments(
    X: Floats, weights: Doubles | None, labels: Labels, origins: Doubles, unit: float
) -> tuple[Doubles, Doubles, Doubles]: ...
def sparse_moments(
    view: SparseView, labels: Labels, origins: Doubles, unit: float
) -> tuple[Doubles, Doubles, Doubles]: ...
