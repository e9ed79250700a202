"""Score how well ckmeans.AutoKMeans() finds the groups when nobody tells it k, beside its peers.

    groups.py [BATTERY ...] [--methods NAME ...] [--seeds S ...] [--each]

A battery is the name of a generated one, or a folder of .npz files with `X` and `labels`.
Prints the mean adjusted Rand index (ARI), the share of inputs whose k is right, and seconds in all.
An input may accept several labellings: the best counts, and points it marks as noise are left out.
Points that a peer calls noise join their nearest labelled point, and one group is the answer if all are noise.
The peers need `pip install fast_hdbscan genieclust umap-learn`.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from batteries import GENERATED, Case, stored
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.neighbors import KNeighborsClassifier

from ckmeans import AutoKMeans

Method = Callable[[np.ndarray, int], np.ndarray]  # only the "told-" methods may read the true k


def ours(X: np.ndarray, _: int, **options: object) -> np.ndarray:
    return AutoKMeans(**options).fit_predict(X)


def our_cut(X: np.ndarray, k: int) -> np.ndarray:
    return AutoKMeans().fit(X).cut(k)


def silhouette_sweep(X: np.ndarray, _: int) -> np.ndarray:
    fits = (KMeans(k, random_state=0).fit_predict(X) for k in range(2, min(len(X) // 2, 51)))
    sample = np.random.default_rng(0).permutation(len(X))[:2000]
    return max(fits, key=lambda labels: silhouette_score(X[sample], labels[sample]))


def density(name: str, **options: int) -> Method:
    def method(X: np.ndarray, _: int) -> np.ndarray:
        import fast_hdbscan

        if len(X) <= options.get("min_cluster_size", 0):
            return np.full(len(X), -1)
        return getattr(fast_hdbscan, name)(**options).fit_predict(X)

    return method


def genie(X: np.ndarray, k: int) -> np.ndarray:
    from genieclust import Genie

    if k == 1:
        return np.zeros(len(X), int)
    return Genie(n_clusters=k).fit_predict(X if X.shape[1] > 1 else np.tile(X, 2))  # it refuses one column


def embedded_density(X: np.ndarray, k: int) -> np.ndarray:
    from umap import UMAP

    embedding = UMAP(n_components=5, min_dist=0, random_state=0).fit_transform(X)
    return density("HDBSCAN", min_cluster_size=15)(embedding, k)


METHODS: dict[str, Method] = {
    "ckmeans": ours,
    **{f"ckmeans-{seed}": partial(ours, random_state=seed) for seed in range(1, 5)},
    "paper": partial(ours, rule="paper"),
    "silhouette": silhouette_sweep,
    "hdbscan": density("HDBSCAN"),
    "hdbscan-15": density("HDBSCAN", min_cluster_size=15),
    "umap-hdbscan": embedded_density,
    "plscan": density("PLSCAN"),
    "told-ckmeans": our_cut,
    "told-kmeans": lambda X, k: KMeans(k, n_init=10, random_state=0).fit_predict(X),
    "told-genie": genie,
}


def without_noise(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    noise = labels < 0
    if noise.any() and not noise.all():
        labels = labels.copy()
        labels[noise] = KNeighborsClassifier(1).fit(X[~noise], labels[~noise]).predict(X[noise])
    return labels


def score(method: Method, cases: Iterable[Case], each: bool = False) -> tuple[float, float, float]:
    """Mean ARI, share of right k, seconds."""
    warnings.simplefilter("ignore")
    for columns in (2, 64):  # imports and compiles outside the timing
        method(np.random.default_rng(0).random((300, columns)), 2)
    rows = []
    for name, X, answers in cases:
        began = time.perf_counter()
        labels = method(X, int(answers[0].max()))
        seconds = time.perf_counter() - began
        labels = without_noise(X, labels)
        found = len(np.unique(labels))
        ari = max(adjusted_rand_score(answer[answer > 0], labels[answer > 0]) for answer in answers)
        rows.append((ari, found in answers.max(axis=1), seconds))
        if each:
            print(f"    {name:28} k {found:<4} of {answers[0].max():<4} ARI {ari:.3f}  {seconds:.3g} s")
    aris, hits, times = np.array(rows, float).T
    return aris.mean(), hits.mean(), times.sum()


def load(battery: str, seeds: Iterable[int] = (0,)) -> list[Case]:
    if battery in GENERATED:
        return list(chain.from_iterable(map(GENERATED[battery], seeds)))
    return list(stored(Path(battery)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("batteries", nargs="*", default=GENERATED, help=f"folders, or of {', '.join(GENERATED)}")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["ckmeans"])
    parser.add_argument("--each", action="store_true", help="a line for each input too")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="of the generated batteries")
    args = parser.parse_args()
    for battery in args.batteries:
        if not (cases := load(battery, args.seeds)):
            parser.error(f"no inputs for {battery!r}")
        for name in args.methods:
            ari, hits, seconds = score(METHODS[name], cases, args.each)
            print(f"{battery:6} {name:12} ARI {ari:.3f}  right k {hits:.2f}  {seconds:.3g} s", flush=True)


if __name__ == "__main__":
    main()
