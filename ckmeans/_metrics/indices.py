"""The older ways to judge a k: SSE and the paper's four indices, for one labelling."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._base.memberships import FUZZY_POWER
from .._base.shares import to_shares
from .._data import checks
from .._data.opening import open_array
from .._support.arrays import members, unit_of
from .._support.types import Doubles, Floats, Labels
from .formulas import silhouette_widths
from .pairs import MAX_CLUSTERS, centre_distances, distance_tables
from .silhouette import mean_distances

TABLE_CELLS = 1 << 17  # several arrays of this size stay in cache


class Scores(NamedTuple):
    """How good a labelling is. An index that needs two clusters is NaN for one."""

    sse: float  # the summed squared distances from rows to their clusters' means
    partition: float  # Bezdek's partition coefficient, from 1 / k to 1: higher is crisper
    separation: float  # the mean of cd / (sd + sd) over pairs of clusters, weighted by size · size: higher is better
    silhouette: float  # from -1 to 1: higher is better
    intra: float  # the mean of ‖a cluster's variances‖ / ‖the data's variances‖
    inter: float  # (largest cd / least cd)² · Σ 1 / (a centre's summed cd). `sweep` joins it to `intra`


def scores(
    X: Any, labels: Any, *, sample_size: int | None = None, random_state: Any = 0, n_threads: int | None = None
) -> Scores:
    """SSE and the paper's indices for anyone's labels. Every distinct label, -1 too, is a cluster.

    The silhouette is exact, and takes time as the square of the rows. With `sample_size` it is that of so many rows.
    """
    dataset = open_array(X, n_threads)
    rows = dataset.rows
    names, codes = checks.check_labels(labels, len(rows), MAX_CLUSTERS)
    some: Any = slice(None)
    if sample_size is not None and checks.check_count(sample_size, "sample_size", 2) < len(rows):
        some = np.random.default_rng(checks.check_seed(random_state)).choice(len(rows), sample_size, replace=False)
    centers = dataset.cluster_means(codes, len(names))
    unit = unit_of(rows)
    statistics = dataset.cluster_statistics(codes, centers, unit)
    sizes = statistics.weights
    sse = statistics.sse(centers)
    variances = statistics.squares / sizes[:, None]
    offsets = centers * unit - np.average(centers * unit, axis=0, weights=sizes)
    overall = np.average(variances + offsets**2, axis=0, weights=sizes)
    cd = centre_distances(centers, dataset.threads())
    with np.errstate(all="ignore"):
        intra = float(np.linalg.norm(variances, axis=1).mean() / np.linalg.norm(overall))
        if len(centers) == 1:
            return Scores(sse, 1.0, math.nan, math.nan, intra, math.nan)
        a, b = np.triu_indices(len(centers), 1)
        deviations = np.sqrt(variances.sum(axis=1)) / unit
        separation = float(np.average(cd[a, b] / (deviations[a] + deviations[b]), weights=sizes[a] * sizes[b]))
        inter = float((cd.max() / cd[a, b].min()) ** 2 * (1 / cd.sum(axis=1)).sum())
    silhouette = mean_silhouette(rows[some], codes[some], dataset.threads())
    return Scores(sse, _partition_coefficient(rows, centers, dataset.threads()), separation, silhouette, intra, inter)


def _partition_coefficient(rows: Floats, centers: Doubles, threads: int) -> float:
    total = 0.0
    for _, table in distance_tables(rows, centers, TABLE_CELLS, threads):
        to_shares(table, FUZZY_POWER, None, threads)
        total += (table**2).sum()
    return float(total / len(rows))


def mean_silhouette(rows: Floats, labels: Labels, threads: int) -> float:
    sizes = np.bincount(labels)
    if np.count_nonzero(sizes) == 1:
        return math.nan
    order = np.concatenate(members(labels, len(sizes)))
    own, other = mean_distances(rows[order], labels[order], sizes, threads)
    counted = sizes[labels[order]] > 1  # a row that is alone in its cluster scores 0
    return float(silhouette_widths(own, other)[counted].sum() / len(rows))
