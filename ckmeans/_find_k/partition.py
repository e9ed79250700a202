"""What a rule leaves behind: how to put any row in a piece, and the order in which pieces merge."""

from typing import NamedTuple

import numpy as np

from .._data.dataset import Part
from .._support.arrays import members
from .._support.types import Doubles, Floats, Labels
from .arrays import components


class Partition(NamedTuple):
    """A row is in the region of its nearest anchor, and in that region's nearest piece.

    The default rule's regions are its groups. A round group has one anchor, whose borders are truer than its pieces'.
    """

    anchor_centers: Doubles
    anchor_regions: Labels
    piece_centers: Doubles
    piece_regions: Labels
    merges: Labels  # pairs of pieces: the first p - k of them leave k groups

    def regions(self, part: Part) -> Labels:
        """Each row's region."""
        return self.anchor_regions[part.assign(self.anchor_centers)]

    def pieces(self, part: Part) -> Labels:
        """Each row's piece."""
        count = int(self.anchor_regions.max()) + 1
        if count == 1:
            return part.assign(self.piece_centers)
        labels = self.regions(part)
        for some, pieces in zip(members(labels, count), members(self.piece_regions, count), strict=True):
            if len(some):
                labels[some] = pieces[part.take(some).assign(self.piece_centers[pieces])]
        return labels

    def groups(self, piece_groups: Labels, part: Part) -> Labels:
        """Each row's group, given each piece's."""
        region_groups = np.empty(self.anchor_regions.max() + 1, np.int32)
        region_groups[self.piece_regions] = piece_groups
        if (region_groups[self.piece_regions] == piece_groups).all():  # no region is split, so pieces do not matter
            return region_groups[self.regions(part)]
        return piece_groups[self.pieces(part)]

    def cut(self, k: int, piece_weights: Doubles) -> Labels:
        """Each piece's group when there are k, numbered by falling weight."""
        groups = components(len(self.piece_centers), self.merges[: len(self.piece_centers) - k])
        order = np.argsort(-np.bincount(groups, piece_weights), kind="stable")
        return np.argsort(order).astype(np.int32)[groups]


class Findings(NamedTuple):
    """A rule's answer, with its reasons."""

    partition: Partition
    k: int
    evidence: Floats  # for a gap between each two pieces, or between the sets of pieces that they met in
    valleys: np.ndarray  # where that is the evidence of a valley
    md: Doubles
    aver: Doubles
