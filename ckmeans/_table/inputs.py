"""What a fit took from each column that it used, so that new rows can be read the same way."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .._support.types import Indices

KINDS = "number", "category", "vector", "text"
LEAST_EMBEDDING = 16  # numbers in a vector that says all about its row. A shorter one is one column more
LONGEST_NUMBER = 20  # digits in a name, up to which it sorts by value


@dataclass
class Input:
    """It fills `width` columns of a matrix: with its numbers, or with each cell's place in `levels`. Blanks are NaN."""

    name: str
    kind: str = "number"
    width: int = 1
    unit: str | None = None  # as the cells spell it; None where that is not known
    decimal: str | None = None  # the mark that its cells were read with, where they needed one
    levels: list[str] = field(default_factory=list)  # those that several rows share
    text_model: str | None = None

    def __post_init__(self) -> None:
        texts = [self.name, self.unit or "", self.text_model or "", *self.levels]
        if self.kind not in KINDS or not all(isinstance(text, str) for text in texts):
            raise ValueError(f"column {self.name!r} must have a kind among {KINDS}, and text for its unit and levels")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"column {self.name!r} cannot have the decimal mark {self.decimal!r}")
        if type(self.width) is not int or self.width < 1 or (self.width > 1 and not self.is_embedding):
            raise ValueError(f"column {self.name!r} cannot be {self.width!r} wide")
        if (self.kind == "text") != bool(self.text_model) or (self.kind == "category") != bool(self.levels):
            raise ValueError(f"column {self.name!r} lacks its levels or its text model")

    @property
    def is_embedding(self) -> bool:
        return self.kind in ("vector", "text")


def owners(inputs: Sequence[Input]) -> Indices:
    """For each column of the matrix, the input that it comes from."""
    return np.repeat(np.arange(len(inputs)), [one.width for one in inputs])


def name_order(inputs: Sequence[Input]) -> Indices:
    """The matrix's columns by their inputs' names, with x2 before x10: the same however the table had them."""
    keys = [re.sub("[0-9]+", lambda digits: digits[0].zfill(LONGEST_NUMBER), one.name) for one in inputs]
    ranks = np.argsort(sorted(range(len(inputs)), key=lambda at: (keys[at], inputs[at].name)))
    return np.argsort(ranks[owners(inputs)], kind="stable")


def of_kind(inputs: Sequence[Input], *kinds: str) -> np.ndarray:
    """Which columns of the matrix come from inputs of these kinds."""
    return np.array([one.kind in kinds for one in inputs])[owners(inputs)]
