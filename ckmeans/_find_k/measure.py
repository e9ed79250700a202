"""The paper's measures of clusters and of the gaps between them: cd, md, intval and aver."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._data.checks import check_choice, check_labels
from .._data.opening import open_array
from .._metrics.pairs import MAX_CLUSTERS, centre_distances, distance_tables
from .._support.arrays import members, unit_of
from .._support.types import Doubles, Floats, Labels
from .arrays import means
from .passes import extents

AVERS = "auto", "volume", "tree"
LARGE = 10  # "auto" takes aver by volume from this many rows, and 2 ** columns: fewer do not fill their box
TABLE_CELLS = 1 << 20


class Gaps(NamedTuple):
    """Measures of k clusters. The tables are k × k, in the order of `labels`."""

    labels: np.ndarray  # the distinct labels, sorted
    centers: Doubles
    cd: Doubles  # the distance between two centres
    md: Doubles  # [a, b] is the least distance from a row of a to the centre of b
    intval: Doubles  # md[a, b] + md[b, a] - cd[a, b]: the gap along the line between the centres
    aver: Doubles  # the spacing of each cluster's rows


def gaps(X: Any, labels: Any, *, aver: str = "auto", n_threads: int | None = None) -> Gaps:
    """cd, md, intval and aver for anyone's labels. Every distinct label, -1 too, is a cluster.

    `aver` is "volume", from the bounding box; "tree", the mean edge of the minimum spanning tree; or "auto", by volume
    for large clusters and by tree for small ones. A cluster with no spacing takes that of the nearest that has one.
    """
    dataset = open_array(X, n_threads)
    rows = dataset.rows
    names, codes = check_labels(labels, len(rows), MAX_CLUSTERS)
    centers = means(rows, codes)
    cd, md = centre_distances(centers, dataset.threads()), least_distances(rows, codes, centers, dataset.threads())
    return Gaps(names, centers, cd, md, intervals(cd, md), spacings(rows, codes, cd, check_choice(aver, "aver", AVERS)))


def least_distances(rows: Floats, labels: Labels, centers: Doubles, threads: int) -> Doubles:
    """md."""
    md = np.full((len(centers), len(centers)), np.inf)
    for span, table in distance_tables(rows, centers, TABLE_CELLS, threads):
        extents.fold_extremes(table, labels[span], md, None)
    return md


def intervals(cd: Doubles, md: Doubles) -> Doubles:
    """intval."""
    intval = md + md.T - cd
    np.fill_diagonal(intval, 0)
    return intval


def spacings(rows: Floats, labels: Labels, cd: Doubles, how: str) -> Doubles:
    """aver, in one of the ways in AVERS."""
    sizes = np.bincount(labels)
    aver = _by_volume(rows, labels, sizes)
    if how != "volume":
        small = (sizes < max(LARGE, 2 ** min(rows.shape[1], 9))) | (how == "tree")
        aver[small] = list(_by_tree(rows[some] for some in members(labels, len(sizes)) if small[labels[some[0]]]))
    if aver.any():
        aver[aver == 0] = aver[aver > 0][cd[aver == 0][:, aver > 0].argmin(axis=1)]
    return aver


def _by_volume(rows: Floats, labels: Labels, sizes: np.ndarray) -> Doubles:
    low, high = np.full((len(sizes), rows.shape[1]), np.inf), np.full((len(sizes), rows.shape[1]), -np.inf)
    extents.fold_extremes(rows, labels, low, high)
    axes = (high > low).sum(axis=1)  # a flat axis would make the volume 0
    log_volumes = np.log(np.where(high > low, high - low, 1)).sum(axis=1)
    return np.where(axes, np.exp((log_volumes - np.log(sizes)) / np.maximum(axes, 1)), 0)


def _by_tree(clusters: Iterable[Floats]) -> Iterable[float]:
    for cluster in clusters:
        offsets = cluster.astype(np.float64) - cluster[0]
        unit = unit_of(offsets)
        yield extents.tree_length(offsets * unit) / unit / max(len(cluster) - 1, 1)
