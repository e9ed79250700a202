"""All the steps between a table's values and the rows that are clustered. A model file holds them."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base import model_file, state
from .._support.types import Doubles, Indices
from .._table.blocks import blocks, join_blocks
from .._table.inputs import Input, name_order, of_kind, owners
from .blanks import Filler
from .scaling import Scaling
from .tails import is_code


class WildCells(NamedTuple):
    rows: Indices
    columns: Indices  # of the matrix
    values: Doubles
    blanked: NDArray[np.bool_]  # the others are put at their column's edge

    def within(self, block: slice) -> WildCells:
        """Those in a block of rows, counted from its start."""
        own = slice(*self.rows.searchsorted([block.start, block.stop]))
        return WildCells(self.rows[own] - block.start, self.columns[own], self.values[own], self.blanked[own])


@dataclass
class Preparation:
    """In order: wild cells are tamed, levels become numbers, the scaling is applied, and blanks are filled."""

    inputs: list[Input]
    scaling: Scaling = field(default_factory=Scaling)
    fences: Doubles | None = None  # the lowest and the highest that each column may hold
    edges: Doubles | None = None  # where a cell beyond each fence is put; NaN where it can only be a code
    places: list[Doubles] = field(default_factory=list)  # of the levels of each category
    filler: Filler | None = None
    muted: list[str] = field(default_factory=list)  # the categories that serve only to fill blanks

    @cached_property
    def order(self) -> Indices:
        """Of the prepared rows' columns, for each step that would otherwise depend on their order in the table."""
        return np.arange(3) if self.scaling.kind == "geo" else name_order(self.inputs)

    def apply(self, values: NDArray[Any]) -> tuple[NDArray[Any], WildCells]:
        """The rows to cluster, which are `values` itself if no step changes them, and the wild cells among them."""
        found = []
        changes = bool(self.places)
        for rows in blocks(values):
            wild = self._find_wild(values[rows])
            found.append(wild._replace(rows=wild.rows + rows.start))
            changes = changes or bool(len(wild.rows) or (self.filler and np.isnan(values[rows]).any()))
        wild = WildCells(*map(np.concatenate, zip(*found, strict=True)))
        if not changes:
            return self.scaling.apply(values), wild
        return join_blocks(values, lambda rows: self._prepared(values[rows], wild.within(rows)), len(values)), wild

    def as_numbers(self, block: NDArray[Any]) -> NDArray[Any]:
        """A copy with each level's place for its code, and NaN for every wild cell."""
        numbers = self._placed(block)
        wild = self._find_wild(block)
        numbers[wild.rows, wild.columns] = np.nan
        return numbers

    def are_codes(self, columns: Indices, values: Doubles) -> NDArray[np.bool_]:
        """Which wild cells can only stand for "unknown", as -9999 does."""
        return np.asarray(is_code(values) | np.isnan(self._edges_of(columns, values)))

    def mute(self, scaled: NDArray[Any]) -> NDArray[Any]:
        """The last step, in place."""
        if self.muted:
            scaled[:, np.array([one.name in self.muted for one in self.inputs])[owners(self.inputs)]] = 0
        return scaled

    def undo(self, points: NDArray[Any]) -> NDArray[Any]:
        """Back to the table's units. A category has none, and is NaN."""
        values = self.scaling.undo(points)
        return np.where(of_kind(self.inputs, "category"), np.nan, values) if self.places else values

    def check(self, n_features: int) -> None:
        """Raise unless this makes rows of so many columns."""
        width = self.scaling.check(n_features)
        if sum(one.width for one in self.inputs) != width:
            raise ValueError(f"columns must be {width} names")
        if self.fences is not None:
            state.check_array(self.fences, "fences", state.DOUBLES, (2, width))
            edges = np.nan_to_num(self.edges, posinf=np.inf, neginf=-np.inf) if self.edges is not None else None
            state.check_array(edges, "edges", state.DOUBLES, (2, width))
        if len(names := [one.name for one in self.inputs if one.name]) != len(set(names)):
            raise ValueError("columns must have distinct names")
        categories = [one for one in self.inputs if one.kind == "category"]
        if len(self.places) != len(categories):
            raise ValueError("places must be given for each category")
        for one, places in zip(categories, self.places, strict=True):
            state.check_array(places, f"the places of {one.name!r}", state.DOUBLES, (len(one.levels),))
        if not set(self.muted) <= {one.name for one in categories}:
            raise ValueError("only categories can be muted")
        if self.filler:
            self.filler.check(n_features)

    def encode(self) -> dict[str, Any]:
        return {
            "inputs": [vars(one) for one in self.inputs],
            "fences": model_file.encode(self.fences),
            "edges": model_file.encode(self.edges),
            "places": [model_file.encode(places) for places in self.places],
            "filler": self.filler and model_file.encode_fields(self.filler),
            "muted": self.muted,
        }

    @classmethod
    def decode(cls, saved: dict[str, Any], scaling: Scaling) -> Preparation:
        inputs = [Input(**one) for one in saved["inputs"]]
        places = [model_file.decode(places) for places in saved["places"]]
        filler = None if saved["filler"] is None else model_file.decode_fields(Filler, saved["filler"])
        fences, edges = (model_file.decode(saved[key]) for key in ("fences", "edges"))
        return cls(inputs, scaling, fences, edges, places, filler, list(saved["muted"]))

    def _find_wild(self, block: NDArray[Any]) -> WildCells:
        """A code is a blank, if the row has other cells. So is a row's only wild cell, if those can take its place.

        Any other may be true, and keeps its row on its side of the column.
        """
        low, high = (-np.inf, np.inf) if self.fences is None else self.fences
        beyond = (block < low) | (block > high)
        rows, columns = np.nonzero(beyond if beyond.any() else beyond[:0])
        values = block[rows, columns].astype(np.float64)
        if not self.filler or not len(rows):
            return WildCells(rows, columns, values, np.zeros(len(rows), bool))
        blanked = self.are_codes(columns, values)
        blanked |= self.filler.foretold[columns] & (np.bincount(rows, ~blanked)[rows] == 1)
        left = np.count_nonzero(~np.isnan(block[rows]), axis=1) - np.bincount(rows, blanked)[rows]
        return WildCells(rows, columns, values, blanked & (left > 0))

    def _edges_of(self, columns: Indices, values: Doubles) -> Doubles:
        if self.fences is None or self.edges is None:
            return values
        return np.asarray(self.edges[(values > self.fences[1, columns]).astype(np.intp), columns])

    def _placed(self, block: NDArray[Any]) -> NDArray[Any]:
        numbers = np.array(block, np.result_type(block, np.float32))
        if not self.places:
            return numbers
        for column, places in zip(np.flatnonzero(of_kind(self.inputs, "category")), self.places, strict=True):
            codes = np.nan_to_num(numbers[:, column], nan=-1).astype(np.intp)
            numbers[:, column] = np.append(places, np.nan)[codes]
        return numbers

    def _prepared(self, block: NDArray[Any], wild: WildCells) -> NDArray[Any]:
        numbers = self._placed(block)
        edges = self._edges_of(wild.columns, wild.values)
        if len(edges) and self.fences is not None:  # a code that cannot be a blank goes to the fence
            edges = np.where(np.isnan(edges), wild.values.clip(*self.fences[:, wild.columns]), edges)
        numbers[wild.rows, wild.columns] = np.where(wild.blanked, np.nan, edges)
        scaled = self.scaling.apply(numbers)
        if self.filler:
            self.filler.fill(scaled, self.order)
        return self.mute(scaled)
