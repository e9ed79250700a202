"""The rule of Wu and Hu (2007), as we read it: merge pieces whose intval is small against their aver."""

import math

import numpy as np

from .._data.checks import check_count
from .._data.dense import DenseDataset
from .._metrics.pairs import centre_distances
from .._support.types import Doubles, Floats
from .arrays import spanning_tree
from .measure import intervals, least_distances, spacings
from .partition import Findings, Partition

MAX_GAP = 1.5  # in avers: by volume, evenly filled shapes then come out whole and apart
MAX_PIECES = 4096  # the tables of pairs then take about 1 GB
RESTARTS = 5  # with one, the worked example's pieces are wrong from about one seed in ten
RESTART_ROWS = 100_000  # the restarts together go over no more rows than this: many pieces average out bad luck


def count_pieces(n_pieces: object, n: int, most: int) -> int:
    """k0 for n rows."""
    if not isinstance(n_pieces, str):
        return check_count(n_pieces, "n_pieces", most=most)
    if n_pieces not in ("sqrt", "log"):
        raise ValueError(f"n_pieces must be 'sqrt', 'log', a whole number or None, not {n_pieces!r}")
    return min(max(math.isqrt(n) if n_pieces == "sqrt" else int(2 * math.log(n)), 1), most)


def find_groups(
    rows: Floats, weights: Doubles | None, n_pieces: int, how: str, max_gap: float, seed: int, threads: int
) -> Findings:
    """Cut pieces, and join each two whose intval is at most `max_gap` times the mean of their avers."""
    if weights is not None and not weights.all():
        rows, weights = rows[weights > 0], weights[weights > 0]
    restarts = min(max(RESTART_ROWS // len(rows), 1), RESTARTS)
    dataset = DenseDataset(rows, weights, n_threads=threads)
    k = min(n_pieces, len(rows))
    centers, labels, _ = dataset.fit(k, "k-means++", runs=restarts, search=True, renumber=True, seed=seed)
    cd, md = centre_distances(centers), least_distances(rows, labels, centers, threads)
    aver = spacings(rows, labels, cd, how)
    allowed = np.maximum(max_gap * (aver[:, None] + aver) / 2, max(cd.max() * 1e-30, 5e-324))
    evidence = np.maximum(intervals(cd, md), 0) / allowed
    merges = spanning_tree(evidence)
    against = evidence[merges[:, 0], merges[:, 1]]
    regions = np.zeros(len(centers), np.int32)
    partition = Partition(centers[:1], regions[:1], centers, regions, merges.astype(np.int32))
    return Findings(partition, 1 + int((against > 1).sum()), evidence, np.zeros(cd.shape, bool), md, aver)
