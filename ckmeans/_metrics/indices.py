"""The older ways to judge a k: SSE and the paper's four indices, for one labelling."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._base.centers import distances
from .._data import checks
from .._find_k import passes
from .._find_k.arrays import means, members, unit_of
from .._find_k.measure import MAX_CLUSTERS, TABLE_CELLS, centre_distances
from .._support.types import Doubles, Floats, Labels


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
    rows = checks.check_matrix(X)
    checks.check_finite(rows)
    codes = checks.check_labels(labels, len(rows), MAX_CLUSTERS)[1]
    some: Any = slice(None)
    if sample_size is not None and checks.check_count(sample_size, "sample_size", 2) < len(rows):
        some = np.random.default_rng(checks.check_seed(random_state)).choice(len(rows), sample_size, replace=False)
    centers, unit = means(rows, codes), unit_of(rows)
    sizes, _, squares = passes.moments(rows, None, codes, centers, unit)
    sse, variances = float(squares.sum()) / unit / unit, squares / sizes[:, None]
    offsets = centers * unit - np.average(centers * unit, axis=0, weights=sizes)
    overall = np.average(variances + offsets**2, axis=0, weights=sizes)
    cd = centre_distances(centers)
    with np.errstate(all="ignore"):
        intra = float(np.linalg.norm(variances, axis=1).mean() / np.linalg.norm(overall))
        if len(centers) == 1:
            return Scores(sse, 1.0, math.nan, math.nan, intra, math.nan)
        a, b = np.triu_indices(len(centers), 1)
        deviations = np.sqrt(variances.sum(axis=1)) / unit
        separation = float(np.average(cd[a, b] / (deviations[a] + deviations[b]), weights=sizes[a] * sizes[b]))
        inter = float((cd.max() / cd[a, b].min()) ** 2 * (1 / cd.sum(axis=1)).sum())
    silhouette = _silhouette(rows[some], codes[some], n_threads)
    return Scores(sse, _partition_coefficient(rows, centers, n_threads), separation, silhouette, intra, inter)


def _partition_coefficient(rows: Floats, centers: Doubles, n_threads: int | None) -> float:
    total, step = 0.0, max(64, TABLE_CELLS // 8 // max(centers.shape))
    for start in range(0, len(rows), step):
        table = distances(rows[start : start + step].astype(np.float64, copy=False), centers, n_threads)
        least = table.min(axis=1, keepdims=True)
        shares = np.divide(least, table, out=np.ones_like(table), where=table > least) ** 2  # fuzzy c-means, m = 2
        total += (np.einsum("ij,ij->i", shares, shares) / shares.sum(axis=1) ** 2).sum()
    return float(total / len(rows))


def _silhouette(rows: Floats, labels: Labels, n_threads: int | None) -> float:
    sizes = np.bincount(labels)
    if np.count_nonzero(sizes) == 1:
        return math.nan
    order = np.concatenate(members(labels, len(sizes)))
    own, other = passes.mean_distances(rows[order], labels[order], sizes, checks.check_threads(n_threads))
    larger = np.maximum(own, other)
    counted = (sizes[labels[order]] > 1) & (larger > 0)  # a row that is alone in its cluster scores 0
    return float(((other - own)[counted] / larger[counted]).sum() / len(rows))
