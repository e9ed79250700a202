"""A mini-batch, summarized by cluster with as few passes over the centres as its storage allows."""

from typing import TypeAlias

import numpy as np

from .._fit.blocks import Block
from .._fit.calls import NotFiniteError
from .._fit.running import BlockSummary, SparseSummary
from .._support.types import Floats
from .dataset import Part
from .sparse import SparseDataset

Summary: TypeAlias = SparseSummary | BlockSummary

MANY_CENTER_CELLS = 1 << 16  # with fewer, a block of all the centres was quicker, however few the rows


class Batch:
    """Rows that are assigned before an update, and perhaps after it."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self._block: Block | None = None

    def summarize(self, centers: Floats, to_fold: bool = True) -> Summary:
        """The result lasts until the next call, which takes as many centres. It keeps no reference to them."""
        part = self.part
        try:
            if isinstance(part, SparseDataset):
                return SparseSummary(part.rows, part.weights, centers, part.threads(), to_fold)
            if part.shape[0] <= len(centers) and centers.size >= MANY_CENTER_CELLS:
                return self._among_nearest(centers)
            self._block = self._block or part.prepare(len(centers))
            return BlockSummary(self._block, centers.astype(np.float64, copy=False))
        except NotFiniteError:
            part.raise_bad_cell()

    def try_unchecked(self, centers: object) -> Summary | None:
        """`summarize`, where the engine checks the centres on its way. None if not, or if anything is amiss."""
        part = self.part
        if type(centers) is not np.ndarray or not isinstance(part, SparseDataset) or part.metric == "cosine":
            return None
        try:
            return SparseSummary(part.rows, part.weights, centers, part.threads(), True)
        except (ValueError, BufferError):
            return None

    def _among_nearest(self, centers: Floats) -> BlockSummary:
        """A block keeps sums for each of its centres, so it gets only those that have rows."""
        labels = self.part.scan(centers, None)
        numbers = np.unique(self.part.assign(centers) if labels is None else labels)
        return BlockSummary(self.part.prepare(len(numbers)), centers[numbers].astype(np.float64, copy=False), numbers)
