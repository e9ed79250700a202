"""Time one column, size limits and small tables, each beside the tool that specialises in it.

    partitions.py [breaks] [sizes] [small] [tails] [million] [--cpu]

With --cpu, every library gets one thread, and times are CPU time, which a busy machine disturbs less.
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module

import numpy as np
import workloads
from sklearn import cluster, datasets, preprocessing
from threadpoolctl import threadpool_limits

import ckmeans

Clock = Callable[[], float]
Fit = Callable[[np.ndarray, int, int], np.ndarray]  # labels from X, k and a seed


def towns(n: int) -> np.ndarray:
    random = np.random.default_rng(5)
    places = random.normal(0, 10, (30, 2))
    return places[random.choice(30, n, p=random.dirichlet(np.ones(30)))] + random.normal(0, 1.5, (n, 2))


def skewed(n: int, d: int, seed: int = 5) -> np.ndarray:
    return np.random.default_rng(seed).lognormal(0, 1.5, (n, d))


def table(name: str) -> np.ndarray:
    return preprocessing.scale(getattr(datasets, f"load_{name}")().data)


def ours(X: np.ndarray, k: int, seed: int, threads: int | None, equal: bool = False) -> np.ndarray:
    size = len(X) // k if equal else None
    return ckmeans.KMeans(k, min_size=size, max_size=size, random_state=seed, n_threads=threads).fit_predict(X)


def ckwrap(X: np.ndarray, k: int, seed: int) -> np.ndarray:
    return import_module("ckwrap").ckmeans(X[:, 0], k).labels


def constrained(X: np.ndarray, k: int, seed: int) -> np.ndarray:
    kind = import_module("k_means_constrained").KMeansConstrained
    return kind(k, len(X) // k, len(X) // k, n_init=1, random_state=seed).fit_predict(X)


def breathing(X: np.ndarray, k: int, seed: int) -> np.ndarray:
    return import_module("bkmeans").BKMeans(n_clusters=k, random_state=seed).fit(X).predict(X)


def scikit_learn(X: np.ndarray, k: int, seed: int) -> np.ndarray:
    return cluster.KMeans(k, random_state=seed).fit_predict(X)


# job: the peer, the number of seeds, and each input with its k
JOBS: dict[str, tuple[Fit, int, list[tuple[partial, int]]]] = {
    "breaks": (ckwrap, 3, [(partial(skewed, n, 1), k) for n, k in ((1000, 5), (100_000, 256), (1_000_000, 16))]),
    "sizes": (
        constrained,
        2,
        [(partial(towns, 3000), 12), (partial(towns, 10_000), 40), (partial(workloads.patches, 8, 5000), 20)],
    ),
    "small": (
        breathing,
        10,
        [
            (partial(table, "wine"), 6),
            (partial(table, "breast_cancer"), 10),
            (partial(table, "digits"), 40),
            (partial(towns, 3000), 100),
        ],
    ),
    "tails": (scikit_learn, 10, [(partial(skewed, n, d), k) for n, d in ((2000, 3), (100_000, 4)) for k in (2, 3, 8)]),
}


def sse(X: np.ndarray, labels: np.ndarray) -> float:
    return sum(X[labels == label].var(axis=0).sum() * size for label, size in enumerate(np.bincount(labels)))


def measure(fit: Fit, X: np.ndarray, k: int, seeds: int, clock: Clock) -> np.ndarray:
    """The mean seconds and SSE."""
    fit(X[: 5 * k], k, 0)  # for its imports
    results = []
    for seed in range(seeds):
        began = clock()
        labels = fit(X, k, seed)
        results.append((clock() - began, sse(X, labels)))
    return np.mean(results, axis=0)


def compare(job: str, clock: Clock, threads: int | None) -> None:
    peer, seeds, inputs = JOBS[job]
    for make, k in inputs:
        X = make()
        mine = measure(partial(ours, threads=threads, equal=job == "sizes"), X, k, seeds, clock)
        theirs = measure(peer, X, k, seeds, clock)
        print(
            f"{job:7} {make.func.__name__:8} {len(X):>8} x {X.shape[1]:<3} k={k:<4} {1e3 * mine[0]:8.3g} ms  "
            f"{peer.__name__} {1e3 * theirs[0]:.4g} ms  lead {theirs[0] / mine[0]:.1f}x  SSE {mine[1] / theirs[1]:.4f}",
            flush=True,
        )


def million(clock: Clock, threads: int | None) -> str:
    X = towns(1_000_000)
    began = clock()
    sizes = np.bincount(ours(X, 1000, 0, threads, equal=True))
    seconds = clock() - began
    mebibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # on Linux
    return f"a million rows in 1,000 groups of {sizes.min()} to {sizes.max()}: {seconds:.1f} s, {mebibytes:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=["million", *JOBS])
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    clock, threads = (time.process_time, 1) if options.cpu else (time.perf_counter, None)
    warnings.simplefilter("ignore")
    for job in options.jobs:
        if job == "million":
            with ProcessPoolExecutor(1) as fresh:
                print(fresh.submit(million, clock, threads).result(), flush=True)
        else:
            with threadpool_limits(threads):
                compare(job, clock, threads)


if __name__ == "__main__":
    main()
