"""`sweep`: fit KMeans for a range of k, and give the k that each of the older indices picks."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ._data import checks
from ._kmeans import KMeans
from ._metrics.indices import Scores, scores
from ._metrics.pairs import MAX_CLUSTERS
from ._support.types import Doubles, Indices


class Sweep(NamedTuple):
    """Each index over a range of k. The names are "sse", "partition", "separation", "silhouette" and "intra_inter"."""

    ks: Indices  # rising
    curves: dict[str, Doubles]
    choices: dict[str, int]  # for "sse" the elbow, for "intra_inter" the lowest, and for the others the highest


def sweep(
    X: Any,
    ks: Iterable[int] = range(2, 11),
    *,
    sample_size: int | None = None,
    random_state: Any = 0,
    n_threads: int | None = None,
) -> Sweep:
    """Fit `KMeans` for each k, and give each index's curve and the k that it picks. `sample_size` is as in `scores`."""
    rows = checks.check_matrix(X)
    seed = checks.check_seed(random_state)
    if not isinstance(ks, Iterable):
        raise ValueError(f"ks must be several whole numbers, such as range(2, 11), not {ks!r}")
    tried = np.array(sorted({checks.check_count(k, "each of ks", most=min(len(rows), MAX_CLUSTERS)) for k in ks}))
    if not len(tried):
        raise ValueError("ks is empty; give the numbers of clusters to try, such as range(2, 11)")
    fits = (KMeans(int(k), random_state=seed, n_threads=n_threads).fit_predict(rows) for k in tried)
    table = [scores(rows, labels, sample_size=sample_size, random_state=seed, n_threads=n_threads) for labels in fits]
    curves = dict(zip(Scores._fields, np.array(table).T, strict=True))
    intra, inter = curves.pop("intra"), curves.pop("inter")
    curves["intra_inter"] = intra + inter / inter[-1]
    sse = curves["sse"]
    merits = curves | {
        "sse": np.interp(tried, tried[[0, -1]], sse[[0, -1]]) - sse,  # how far it lies below the chord
        "partition": np.where(tried > 1, curves["partition"], np.nan),  # one cluster is trivially crisp
        "intra_inter": -curves["intra_inter"],
    }
    choices = {name: int(tried[np.where(np.isnan(merit), -np.inf, merit).argmax()]) for name, merit in merits.items()}
    return Sweep(tried, curves, choices)
