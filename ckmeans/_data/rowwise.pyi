from typing import Any, Literal

import numpy as np

from .._support.types import Floats

def unit_values(
    values: Floats, out: Floats, n: int, threads: int, starts: Any = None, columns: Any = None
) -> np.ndarray[Any, np.dtype[np.uint8]]: ...
def csr_flaw(starts: Any, columns: Any, d: int) -> Literal["bounds", "repeats"] | None: ...
def are_usable_centers(centers: object, d: int, limit: float) -> bool: ...
