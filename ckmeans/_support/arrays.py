"""Small array jobs that several layers share."""

import math

import numpy as np

from .types import Floats, Indices, Labels


def members(labels: Labels, count: int) -> list[Indices]:
    """The rows that have each label, in order."""
    narrow = labels.astype(np.uint16) if count < 1 << 16 else labels  # which NumPy sorts in linear time
    order = np.argsort(narrow, kind="stable")
    ends = np.cumsum(np.bincount(labels, minlength=count)).tolist()
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def unit_of(values: Floats) -> float:
    """A power of two that brings the values near 1, where their squares neither overflow nor vanish."""
    largest = max(values.max(), -values.min())
    return math.ldexp(1, -max(math.frexp(largest)[1], -1000))
