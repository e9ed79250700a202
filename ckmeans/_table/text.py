"""Lists, counts, numbers and users' names, as a message shows them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray


def printable(text: str) -> str:
    """One line of text, with nothing in it that a terminal would obey."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def some(items: Sequence[Any] | NDArray[Any], most: int = 10, total: int | None = None) -> str:
    """The first few items, and how many more there are. `total` counts them if the list is already cut short."""
    more = (len(items) if total is None else total) - most
    return ", ".join(map(str, items[:most])) + (f" and {more:,} more" if more > 0 else "")


def figure(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e13 else f"{value:.{digits}g}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"
