"""The rule of Wu and Hu (2007), as we read it: merge pieces whose intval is small against their aver."""

import math

import numpy as np

from .._data.checks import check_count
from .._data.dataset import Dataset
from .._data.dense import DenseDataset
from .._metrics.pairs import centre_distances
from .arrays import spanning_tree
from .measure import intervals, least_distances, spacings
from .noise import piece_reach
from .partition import Findings, Partition, Settings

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


def find_groups(dataset: Dataset, settings: Settings, how: str, max_gap: float) -> Findings:
    """Cut pieces, and join each two whose intval is at most `max_gap` times the mean of their avers."""
    rows = dataset.in_memory().rows
    weights = dataset.all_weights()
    threads = settings.threads
    max_gap /= settings.resolution
    count = max(settings.n_pieces or count_pieces("sqrt", len(rows), MAX_PIECES), settings.min_clusters)
    if weights is not None and not weights.all():
        rows, weights = rows[weights > 0], weights[weights > 0]
    restarts = min(max(RESTART_ROWS // len(rows), 1), RESTARTS)
    centers, labels, _ = DenseDataset(rows, weights, n_threads=threads).fit(
        min(count, len(rows)), "k-means++", runs=restarts, search=True, renumber=True, seed=settings.seed
    )
    cd, md = centre_distances(centers, threads), least_distances(rows, labels, centers, threads)
    aver = spacings(rows, labels, cd, how)
    allowed = np.maximum(max_gap * (aver[:, None] + aver) / 2, max(cd.max() * 1e-30, 5e-324))
    evidence = np.maximum(intervals(cd, md), 0) / allowed
    merges = spanning_tree(evidence)
    against = evidence[merges[:, 0], merges[:, 1]]
    regions = np.zeros(len(centers), np.int32)
    partition = Partition(centers[:1], regions[:1], centers, regions, merges.astype(np.int32))
    k = 1 + int((against > 1).sum())
    if settings.noise:
        reach = piece_reach(rows, labels, centers, partition.cut(k, np.ones(len(centers))))
        partition = partition._replace(piece_reach=reach)
    return Findings(partition, k, evidence, np.full((1, 1), "gap"), np.full(1, np.inf), md, aver)
