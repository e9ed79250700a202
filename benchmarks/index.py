"""Time the fits of vector search beside the tools that specialise in them, each in a process of its own.

    index.py [index] [quantiser] [million] [--inputs NAME ...] [--cpu]

    index      centres and labels at both efforts, beside SuperKMeans and FAISS's e-means, with the recall of each index
    quantiser  a product quantiser's codebooks, a default fit for every 8 columns, beside FAISS
    million    a million rows of 128 uint8 in 65,536 clusters, at both efforts

Recall is the share of a held-out row's 10 nearest rows that lie in its nearest clusters, as far as those hold 1% or 5%
of all rows. Imbalance is the mean size of a row's cluster over the mean size of a cluster. With --cpu, every library
gets one thread, and times are CPU time, which a busy machine disturbs less.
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
from typing import Any

import numpy as np
import workloads
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors
from speed import faiss_settings

from ckmeans import KMeans

QUERIES = 2000
NEIGHBOURS = 10
SHARES = 0.01, 0.05
SUBSPACE = 8  # columns

Fit = tuple[np.ndarray, np.ndarray]  # centres and labels


def tokens() -> np.ndarray:
    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    X = workloads.token_vectors(model, "embeddings.word_embeddings.weight")
    X = X[np.random.default_rng(0).permutation(len(X))[: 160_000 + QUERIES]]
    return X / np.linalg.norm(X, axis=1, keepdims=True)


INPUTS: dict[str, tuple[Callable[[], np.ndarray], int]] = {
    "tokens": (tokens, 4096),
    "patches": (partial(workloads.patches, 12, 200_000 + QUERIES), 8192),
    "groups": (partial(workloads.blobs, 1_000_000 + QUERIES, 96, 5000, 0.6), 16_384),
}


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


def timed(fit: Callable[..., Any], X: np.ndarray, k: int, cpu: bool) -> tuple[float, Any]:
    """The best of two seconds' repeats, of which the first pays for imports."""
    clock = time.process_time if cpu else time.perf_counter
    runs: list[float] = []
    while sum(runs) < 2:
        began = clock()
        result = fit(X, k)
        runs.append(clock() - began)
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


def index(inputs: list[str], cpu: bool) -> None:
    fits = {
        "SuperKMeans": superkmeans,
        "fast": partial(ckmeans, effort="fast"),
        "e-means": e_means,
        "full": partial(ckmeans, effort="full"),
    }
    for name in inputs:
        make, k = INPUTS[name]
        X, queries = np.split(make().astype(np.float32), [-QUERIES])
        neighbours = NearestNeighbors(n_neighbors=NEIGHBOURS, algorithm="brute").fit(X).kneighbors(queries)[1]
        for library, fit in fits.items():
            seconds, (centers, labels) = apart(timed, fit, X, k, cpu)
            imbalance = k * ((np.bincount(labels) / len(X)) ** 2).sum()
            found = " ".join(f"{recall:.4f}" for recall in recalls(queries, neighbours, centers, labels))
            row = f"{name:8} k={k:<6} {library:12} {seconds:6.3g} s  SSE {sse(X, centers, labels):<11.6g}"
            print(f"{row} imbalance {imbalance:<5.3g} recall {found}", flush=True)


def quantiser(cpu: bool) -> None:
    X = np.ascontiguousarray(tokens()[:65_536, :128], np.float32)
    for k in 256, 16:
        for library, fit in ("FAISS", faiss_codebooks), ("full", ckmeans_codebooks):
            seconds, books = apart(timed, fit, X, k, cpu)
            parts = zip(np.hsplit(X, len(books)), books, strict=True)
            total = sum(sse(part, book, pairwise_distances_argmin(part, book)) for part, book in parts)
            print(f"quantiser k={k:<4} {library:6} {seconds:6.3g} s  SSE {total:.6g}", flush=True)


def million(effort: str, cpu: bool) -> str:
    """The rows are made a few at a time, so that the peak of memory is the fit's."""
    random = np.random.default_rng(0)
    groups = random.normal(128, 20, (5000, 128))
    X = np.empty((1_000_000, 128), np.uint8)
    for part in np.split(X, 100):
        part[:] = random.normal(random.choice(groups, len(part)), 30).clip(0, 255)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds, (centers, labels) = timed(partial(ckmeans, effort=effort), X, 65_536, cpu)
    extra = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    return f"million {effort} {seconds:.3g} s  SSE {sse(X, centers, labels):.6g}  {extra:.0f} MiB more"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=["index", "quantiser", "million"])
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--cpu", action="store_true")
    args = parser.parse_args()
    os.environ.update(faiss_settings())
    if args.cpu:
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    if "index" in args.jobs:
        index(args.inputs, args.cpu)
    if "quantiser" in args.jobs:
        quantiser(args.cpu)
    if "million" in args.jobs:
        for effort in "fast", "full":
            print(apart(million, effort, args.cpu), flush=True)


if __name__ == "__main__":
    main()
