from typing import Any

from .._support.types import Doubles

class NotFiniteError(ValueError): ...

class SparseView:
    X: Any
    def __init__(self, X: Any, weights: Doubles | None = None) -> None: ...
