"""Time the fits of vector search beside the tools that specialise in them, each in a process of its own.

    index.py [fast] [full] [quantiser] [million] [--inputs NAME ...]

    fast       centres and labels with effort="fast", beside SuperKMeans
    full       the same with default settings, beside FAISS's e-means
    quantiser  a product quantiser's codebooks, a default fit for every 8 of 128 columns, beside FAISS
    million    a million rows of 128 uint8 in 65,536 clusters, at both efforts

Each line has the peer's figure and then ours. Recall is the share of a query's 10 nearest rows that lie in its nearest
clusters, as far as those hold 1% or 5% of all rows. Imbalance is the mean size of a row's cluster over the mean size of
a cluster.
"""

import argparse
import os
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np
import workloads
from skimage import data
from skimage.filters import gaussian
from skimage.util import view_as_windows
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors
from speed import faiss_settings

from ckmeans import KMeans

QUERIES = 2000
NEIGHBOURS = 10
SHARES = 0.01, 0.05
SUBSPACE = 8  # columns
QUANTISED = np.s_[:65_536, :128]

Fit = tuple[np.ndarray, np.ndarray]  # centres and labels


def unit(X: np.ndarray) -> np.ndarray:
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def shuffled(X: np.ndarray, n: int) -> np.ndarray:
    return X[np.random.default_rng(0).permutation(len(X))[:n]]


def tokens(n: int) -> np.ndarray:
    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    return unit(shuffled(workloads.token_vectors(model, "embeddings.word_embeddings.weight"), n))


def words(n: int) -> np.ndarray:
    """Another model's token vectors, at their own lengths."""
    return shuffled(workloads.token_vectors("google-t5/t5-small", "shared.weight"), n)


def colours(n: int) -> np.ndarray:
    """Patches of 6 x 6 pixels from four photos, as uint8."""
    photos = data.coffee(), data.chelsea(), data.rocket(), data.immunohistochemistry()
    return shuffled(np.vstack([view_as_windows(photo, (6, 6, 3), 2).reshape(-1, 108) for photo in photos]), n)


def gradients(n: int) -> np.ndarray:
    """Descriptors like SIFT's from five photos: 4 x 4 histograms of 8 directions, as uint8."""
    parts = []
    for photo in data.camera(), data.brick(), data.grass(), data.gravel(), data.coins():
        down, across = np.gradient(gaussian(photo))
        direction = np.round(np.arctan2(down, across) * 4 / np.pi) % 8
        strengths = np.hypot(down, across)[..., None] * (direction[..., None] == np.arange(8))
        histograms = gaussian(strengths.astype(np.float32), 2, channel_axis=-1)[::2, ::2]
        parts.append(view_as_windows(histograms, (7, 7, 8))[..., ::2, ::2, :].reshape(-1, 128))
    return (512 * unit(unit(shuffled(np.vstack(parts), n)).clip(0, 0.2))).clip(0, 255).astype(np.uint8)


def topics(n: int) -> np.ndarray:
    """Unit vectors in 3,000 groups, with Zipf's sizes, uneven spreads and heavy tails."""
    random = np.random.default_rng(0)
    sizes = 1 / np.arange(1, 3001)
    labels = random.choice(len(sizes), n, p=sizes / sizes.sum())
    spreads = random.lognormal(-0.3, 0.4, len(sizes))[labels] / np.sqrt(random.chisquare(5, n) / 5)
    vectors = random.normal(size=(len(sizes), 256))[labels] + spreads[:, None] * random.normal(size=(n, 256))
    return unit(vectors / np.sqrt(np.arange(1, 257)))


class Input(NamedTuple):
    make: Callable[[int], np.ndarray]
    n: int
    k: int
    jobs: tuple[str, ...] = ("fast", "full")


INPUTS = {
    "tokens": Input(tokens, 160_000, 4096, ("fast", "full", "quantiser")),
    "patches": Input(partial(workloads.patches, 12), 200_000, 8192),
    "groups": Input(partial(workloads.blobs, d=96, groups=5000, spread=0.6), 1_000_000, 16_384, ("fast",)),
    "words": Input(words, 30_000, 1024, ("fast", "full", "quantiser")),
    "colours": Input(colours, 100_000, 2048),
    "gradients": Input(gradients, 150_000, 4096, ("fast", "full", "quantiser")),
    "topics": Input(topics, 80_000, 2048),
}


def load(name: str) -> list[np.ndarray]:
    """The rows and the queries, in uint8 or float32."""
    X = INPUTS[name].make(INPUTS[name].n + QUERIES)
    return np.split(X if X.dtype == np.uint8 else X.astype(np.float32), [-QUERIES])


def ckmeans(X: np.ndarray, k: int, effort: str) -> Fit:
    model = KMeans(k, effort=effort).fit(X)
    return model.cluster_centers_, model.labels_


def superkmeans(X: np.ndarray, k: int) -> Fit:
    model = import_module("superkmeans").SuperKMeans(k, X.shape[1])
    centers = model.train(X)
    return centers, model.assign_training_points(X, centers).ravel()


def e_means(X: np.ndarray, k: int) -> Fit:
    return import_module("faiss.contrib.e_means").NumpyEmeans(X.shape[1], k).train(X)[:2]


def ckmeans_codebooks(X: np.ndarray, k: int) -> list[np.ndarray]:
    return [KMeans(k).fit(part).cluster_centers_ for part in np.hsplit(X, X.shape[1] // SUBSPACE)]


def faiss_codebooks(X: np.ndarray, k: int) -> np.ndarray:
    faiss = import_module("faiss")
    quantiser = faiss.ProductQuantizer(X.shape[1], X.shape[1] // SUBSPACE, k.bit_length() - 1)
    quantiser.cp.max_points_per_centroid = len(X)
    quantiser.train(X)
    return faiss.vector_to_array(quantiser.centroids).reshape(-1, k, SUBSPACE)


def timed(fit: Callable[..., Any], X: np.ndarray, k: int) -> tuple[float, Any]:
    """The best of two seconds' repeats, of which the first pays for imports."""
    runs: list[float] = []
    while sum(runs) < 2:
        began = time.perf_counter()
        result = fit(X, k)
        runs.append(time.perf_counter() - began)
    return min(runs), result


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(function, *arguments).result()


def sse(X: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> float:
    blocks = (slice(start, start + 4096) for start in range(0, len(X), 4096))
    return float(sum(((X[block] - centers[labels[block]].astype(float)) ** 2).sum() for block in blocks))


def recalls(queries: np.ndarray, neighbours: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> list[float]:
    """The cluster in which a scan runs out counts for the part of it that was scanned."""
    sizes = np.bincount(labels, minlength=len(centers))
    order = pairwise_distances(queries, centers).argsort(axis=1)
    before = np.empty(order.shape, np.int64)  # the rows that each query scans before each cluster
    np.put_along_axis(before, order, sizes[order].cumsum(axis=1) - sizes[order], axis=1)
    wanted = labels[neighbours]
    waits = np.take_along_axis(before, wanted, axis=1)
    return [float(((share * len(labels) - waits) / sizes[wanted]).clip(0, 1).mean()) for share in SHARES]


def race(
    row: str, peer: Callable[..., Any], ours: Callable[..., Any], X: np.ndarray, k: int, error: Callable[[Any], float]
) -> tuple[Any, Any]:
    """Print the times and the ratio of errors, and return both results. The peer's copy in float32 is not timed."""
    their_seconds, theirs = apart(timed, peer, X.astype(np.float32, copy=False), k)
    seconds, mine = apart(timed, ours, X, k)
    times = f"{their_seconds:6.3g} {seconds:6.3g} s  lead {their_seconds / seconds:5.2f}x"
    print(f"{row:19} k={k:<6} {times}  SSE {error(mine) / error(theirs):.4f}", end="")
    return theirs, mine


def index(name: str, X: np.ndarray, queries: np.ndarray, effort: str) -> None:
    k = INPUTS[name].k
    peer = superkmeans if effort == "fast" else e_means
    fits = race(f"{effort} {name}", peer, partial(ckmeans, effort=effort), X, k, lambda fit: sse(X, *fit))
    queries = queries.astype(np.float32)
    search = NearestNeighbors(n_neighbors=NEIGHBOURS, algorithm="brute").fit(X.astype(np.float32, copy=False))
    neighbours = search.kneighbors(queries)[1]
    print("  imbalance", *(f"{k * ((np.bincount(labels) / len(X)) ** 2).sum():.3g}" for _, labels in fits), end="")
    for share, theirs, mine in zip(SHARES, *(recalls(queries, neighbours, *fit) for fit in fits), strict=True):
        print(f"  recall at {share:.0%} {theirs:.4f} {mine:.4f}", end="")
    print(flush=True)


def quantiser(name: str, X: np.ndarray) -> None:
    def error(books: np.ndarray) -> float:
        parts = zip(np.hsplit(X, len(books)), books, strict=True)
        return sum(sse(part, book, pairwise_distances_argmin(part, book)) for part, book in parts)

    for k in 256, 16:
        race(f"quantiser {name}", faiss_codebooks, ckmeans_codebooks, X, k, error)
        print(flush=True)


def compare(name: str, jobs: list[str]) -> None:
    X, queries = load(name)
    for job in jobs:
        if job == "quantiser":
            quantiser(name, np.ascontiguousarray(X[QUANTISED]))
        else:
            index(name, X, queries, job)


def million(effort: str) -> str:
    """The rows are made a few at a time, so that the peak of memory is the fit's."""
    random = np.random.default_rng(0)
    groups = random.normal(128, 20, (5000, 128))
    X = np.empty((1_000_000, 128), np.uint8)
    for part in np.split(X, 100):
        part[:] = random.normal(random.choice(groups, len(part)), 30).clip(0, 255)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds, (centers, labels) = timed(partial(ckmeans, effort=effort), X, 65_536)
    extra = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    return f"million {effort} {seconds:.3g} s  SSE {sse(X, centers, labels):.6g}  {extra:.0f} MiB more"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=["fast", "full", "quantiser", "million"])
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    args = parser.parse_args()
    os.environ.update(faiss_settings())
    for name in args.inputs:
        jobs = [job for job in INPUTS[name].jobs if job in args.jobs]
        if jobs:
            compare(name, jobs)
    if "million" in args.jobs:
        for effort in "fast", "full":
            print(apart(million, effort), flush=True)


if __name__ == "__main__":
    main()
