"""Groups among so few points that no count can show a gap."""

import numpy as np

from .._data.dense import DenseDataset
from .._support.types import Doubles
from . import paper
from .arrays import MAX_EVIDENCE, between_labels, means
from .constants import RANKS
from .partition import Groups, Settings


def group_few_points(points: Doubles, settings: Settings) -> Groups:
    """By the paper's rule, which measures gaps and does not count. Its groups must be tight, and not lone points."""
    dataset = DenseDataset(points, n_threads=settings.threads)
    max_gap = paper.MAX_GAP * (1 if points.shape[1] > 1 else RANKS[0])  # on a line, chance leaves far wider gaps
    found = paper.find_groups(dataset, settings._replace(n_pieces=None, min_clusters=1, noise=False), "tree", max_gap)
    pieces = found.partition.pieces(dataset)
    piece_groups = found.partition.cut(found.k, np.bincount(pieces).astype(np.float64))
    labels = piece_groups[pieces]
    within = ((points - means(points, labels)[labels]) ** 2).mean(axis=0).sum() / points.var(axis=0).sum()
    if np.bincount(labels).min() == 1 or within > settings.resolution / found.k / 2:  # an even plane has 1 / k
        return Groups.one(len(points))
    evidence = np.minimum(between_labels(np.minimum, found.evidence, piece_groups), MAX_EVIDENCE)
    return Groups(labels, evidence, np.full(evidence.shape, "gap"), np.full(found.k, MAX_EVIDENCE))
