"""What a rule leaves behind: how to put any row in a piece, and the order in which pieces merge."""

from typing import NamedTuple

import numpy as np

from .._base.memberships import memberships
from .._data.dataset import Part
from .._support.arrays import members, unit_of
from .._support.types import Doubles, Floats, Labels
from .arrays import components, own_distances

NOISE = -1


class Partition(NamedTuple):
    """A row is in the region of its nearest anchor, and in that region's nearest piece.

    The default rule's regions are its groups. A round group has one anchor, whose borders are truer than its pieces'.
    """

    anchor_centers: Doubles
    anchor_regions: Labels
    piece_centers: Doubles
    piece_regions: Labels
    merges: Labels  # pairs of pieces: the first p - k of them leave k groups
    piece_reach: Doubles = np.zeros(0)  # a row that lies farther from its piece is noise. Empty if no row is

    def regions(self, part: Part) -> Labels:
        """Each row's region."""
        return self.anchor_regions[part.assign(self.anchor_centers)]

    def pieces(self, part: Part) -> Labels:
        """Each row's piece. Noise gets the number after the last."""
        pieces = self._nearest_pieces(part)
        if len(self.piece_reach):
            unit = unit_of(self.piece_centers)
            beyond = own_distances(part, self.piece_centers, pieces, unit) > self.piece_reach[pieces] * unit
            pieces[beyond] = len(self.piece_centers)
        return pieces

    def groups(self, piece_groups: Labels, part: Part) -> Labels:
        """Each row's group, given each piece's."""
        region_groups = self._region_groups(piece_groups)
        if region_groups is None or len(self.piece_reach):
            return with_noise(piece_groups)[self.pieces(part)]
        return region_groups[self.regions(part)]

    def memberships(self, piece_groups: Labels, part: Part) -> Floats:
        """Each row's share in each group, by its distance to the nearest of the centres that draw the group."""
        region_groups = self._region_groups(piece_groups)
        centers = self.piece_centers if region_groups is None else self.anchor_centers
        owners = piece_groups if region_groups is None else region_groups[self.anchor_regions]
        drawn = members(owners, int(piece_groups.max()) + 1)
        unit = unit_of(centers)
        table = np.column_stack([own_distances(part, centers[at], part.assign(centers[at]), unit) for at in drawn])
        return memberships(part, table, piece_groups[self._nearest_pieces(part)])

    def cut(self, k: int, piece_weights: Doubles) -> Labels:
        """Each piece's group when there are k, numbered by falling weight."""
        groups = components(len(self.piece_centers), self.merges[: len(self.piece_centers) - k])
        order = np.argsort(-np.bincount(groups, piece_weights), kind="stable")
        return np.argsort(order).astype(np.int32)[groups]

    def _nearest_pieces(self, part: Part) -> Labels:
        count = int(self.anchor_regions.max()) + 1
        if count == 1:
            return part.assign(self.piece_centers)
        labels = self.regions(part)
        for some, pieces in zip(members(labels, count), members(self.piece_regions, count), strict=True):
            if len(some):
                labels[some] = pieces[part.take(some).assign(self.piece_centers[pieces])]
        return labels

    def _region_groups(self, piece_groups: Labels) -> Labels | None:
        """Each region's group, unless some region is split between groups."""
        region_groups = np.empty(self.anchor_regions.max() + 1, np.int32)
        region_groups[self.piece_regions] = piece_groups
        return region_groups if (region_groups[self.piece_regions] == piece_groups).all() else None


def with_noise(piece_groups: Labels) -> Labels:
    """The label for each number that `Partition.pieces` gives."""
    return np.append(piece_groups, np.int32(NOISE))


class Settings(NamedTuple):
    """The checked arguments that both rules take."""

    n_pieces: int | None  # None suits the rule
    min_clusters: int
    resolution: float
    noise: bool
    seed: int
    threads: int


class Groups(NamedTuple):
    """The groups of a sample's points."""

    labels: Labels
    evidence: Doubles  # for a border between each two
    reasons: np.ndarray  # what that evidence is of: "gap", "valley" or "vote"
    margins: Doubles  # for each, the evidence that it is one whole group

    @classmethod
    def one(cls, count: int) -> "Groups":
        return cls(np.zeros(count, np.int32), np.zeros((1, 1)), np.full((1, 1), "gap"), np.zeros(1))


class Findings(NamedTuple):
    """A rule's answer, with its reasons."""

    partition: Partition
    k: int
    evidence: Floats  # for a border between each two pieces, or between the sets of pieces that they met in
    reasons: np.ndarray  # as in Groups, between each two regions
    margins: Doubles  # as in Groups, for each region
    md: Doubles
    aver: Doubles
