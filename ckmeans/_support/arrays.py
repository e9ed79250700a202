"""Small array jobs that several layers share."""

import math

import numpy as np

from .types import Doubles, Floats, Indices, Labels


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


def class_edges(values: Doubles, labels: Labels | Indices, borders: Doubles) -> Doubles:
    """The least value, the borders and the greatest value, for classes that are numbered in rising order.

    Each border is moved as little as it takes to lie below the next class, and at or above its own.
    """
    lowest = np.full(len(borders) + 1, np.inf)
    highest = -lowest
    np.minimum.at(lowest, labels, values)
    np.maximum.at(highest, labels, values)
    below_next = np.nextafter(lowest[1:], -np.inf)
    return np.concatenate([lowest[:1], np.maximum(np.minimum(borders, below_next), highest[:-1]), highest[-1:]])


def overlaps(first: Labels, second: Labels, count: int, other_count: int) -> Doubles:
    """The rows that each label of one labelling shares with each of another."""
    cells = np.bincount(first * np.int64(other_count) + second, minlength=count * other_count)
    return cells.reshape(count, other_count).astype(np.float64)
