"""Time ckmeans on large and awkward data, beside its peers. Each figure in docs/large-data.md comes from here.

    python benchmarks/large.py [cosine] [sparse] [minibatch] [batches] [mapped] [dask]

Needs the `dask` extra, and scikit-learn, dask-ml, faiss-cpu, huggingface_hub and safetensors. `mapped` needs Linux,
and writes 4 GiB to the temporary folder. Every SSE is recomputed here in float64 from the centres and labels.
"""

import argparse
import multiprocessing
import os
import sysconfig
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib.metadata import packages_distributions, version
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np

import ckmeans

CACHE = Path(gettempdir()) / "ckmeans-workloads"
ITERATIONS = 20
Fit = tuple[np.ndarray, np.ndarray]


def cached(name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
    path = CACHE / f"{name}.npy"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        np.save(path, make())
    return np.load(path)


def minilm() -> np.ndarray:
    def download() -> np.ndarray:
        from huggingface_hub import hf_hub_download
        from safetensors import safe_open

        with safe_open(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"), "np") as file:
            return file.get_tensor("embeddings.word_embeddings.weight").astype("float32")

    return cached("minilm-256", download)


def blobs(n: int, d: int, groups: int, spread: float, dtype: str, seed: int = 0) -> np.ndarray:
    centers, rng = np.random.default_rng(0).normal(0, spread, (groups, d)), np.random.default_rng([1, seed])
    return centers.astype(dtype)[rng.integers(groups, size=n)] + rng.standard_normal((n, d), dtype)


@cache
def tfidf(lines: int) -> Any:
    """Real text that every Python has: its standard library's source, in passages of so many lines."""
    from scipy import sparse

    path = CACHE / f"tfidf-{lines}.npz"
    if not path.exists():
        from sklearn.feature_extraction.text import TfidfVectorizer

        files = [file for file in Path(sysconfig.get_path("stdlib")).rglob("*.py") if "site-packages" not in file.parts]
        text = [line for file in sorted(files) for line in file.read_text("latin-1").splitlines() if line.strip()]
        passages = ["\n".join(text[at : at + lines]) for at in range(0, len(text), lines)]
        CACHE.mkdir(exist_ok=True)
        sparse.save_npz(path, TfidfVectorizer(min_df=2, stop_words="english").fit_transform(passages), False)
    return sparse.load_npz(path)


def sse(X: Any, centers: np.ndarray, labels: np.ndarray) -> float:
    from scipy import sparse

    n, centers = len(labels), centers.astype("float64")
    X = X.astype("float64")
    sums = sparse.csr_array((np.ones(n), (labels, np.arange(n))), (len(centers), n)) @ X
    squares, sums = (X.data @ X.data, sums.toarray()) if sparse.issparse(X) else (np.vdot(X, X), sums)
    return float(squares - 2 * np.vdot(sums, centers) + (centers**2).sum(axis=1)[labels].sum())


def measure(X: Any, job: Callable[[int], Fit], seeds: int) -> tuple[float, float]:
    """The mean over seeds of the best time in half a second of tries, and of the SSE."""
    seconds, errors = [], []
    for seed in range(seeds):
        tries: list[float] = []
        while sum(tries) < 0.5 / seeds:
            began = time.perf_counter()
            fit = job(seed)
            tries.append(time.perf_counter() - began)
        seconds.append(min(tries))
        errors.append(sse(X, *fit))
    return float(np.mean(seconds)), float(np.mean(errors))


def compare(name: str, X: Any, k: int, ours: Callable[[int], Fit], peer: Callable[[int], Fit], seeds: int = 3) -> None:
    (seconds, error), (peer_seconds, peer_error) = measure(X, ours, seeds), measure(X, peer, seeds)
    print(
        f"{name:28} {X.shape[0]:>8} x {X.shape[1]:<6} k={k:<4} peer {peer_seconds:7.3f} s  ckmeans {seconds:7.3f} s  "
        f"lead {peer_seconds / seconds:5.1f}x  SSE {error / peer_error:.4f}",
        flush=True,
    )


def fitting(kind: Any, X: Any, k: int, **params: Any) -> Callable[[int], Fit]:
    def job(seed: int) -> Fit:
        model = kind(n_clusters=k, random_state=seed, **params).fit(X)
        return model.cluster_centers_, np.asarray(model.labels_)

    return job


def first_rows(X: Any, k: int) -> Any:
    return X[np.random.default_rng(0).choice(X.shape[0], k, replace=False)]


def cosine() -> None:
    """FAISS gets the rows at length 1 for free, and ckmeans scales them itself."""
    import faiss

    X, k = minilm(), 256
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)

    def peer(seed: int, start: Any = None, **params: Any) -> Fit:
        model = faiss.Kmeans(X.shape[1], k, spherical=True, seed=seed, **params)
        model.train(unit, init_centroids=start)
        return model.centroids, model.assign(unit)[1]

    start = first_rows(unit, k)
    ours = fitting(ckmeans.KMeans, X, k, metric="cosine", init=start, max_iter=ITERATIONS, tol=0)
    compare("cosine, same start", unit, k, ours, partial(peer, start=start, niter=ITERATIONS), 1)
    compare("cosine, defaults", unit, k, fitting(ckmeans.KMeans, X, k, metric="cosine"), peer)


def sparse() -> None:
    from sklearn.cluster import KMeans

    for lines, k, seeds in ((5, 20, 3), (40, 20, 3), (40, 100, 1)):
        X = tfidf(lines)
        same = {"init": first_rows(X, k).toarray(), "n_init": 1, "max_iter": ITERATIONS, "tol": 0}
        compare("sparse, same start", X, k, fitting(ckmeans.KMeans, X, k, **same), fitting(KMeans, X, k, **same), 1)
        compare("sparse, defaults", X, k, fitting(ckmeans.KMeans, X, k), fitting(KMeans, X, k), seeds)


def minibatch() -> None:
    from sklearn.cluster import MiniBatchKMeans

    def streaming(kind: Any, X: Any, k: int) -> Callable[[int], Fit]:
        def job(seed: int) -> Fit:
            model = kind(k, random_state=seed)
            for at in range(0, X.shape[0], 1024):
                model.partial_fit(X[at : at + 1024])
            return model.cluster_centers_, model.predict(X)

        return job

    kinds = ckmeans.MiniBatchKMeans, MiniBatchKMeans
    for name, X, k in (
        ("groups", blobs(300_000, 16, 12, 1, "float64"), 8),
        ("groups", blobs(200_000, 50, 100, 1, "float32"), 100),
        ("noise", np.random.default_rng(0).random((200_000, 32), "float32"), 256),
        ("MiniLM", minilm(), 256),
        ("TF-IDF", tfidf(40), 20),
        ("groups", blobs(200_000, 32, 2048, 1, "float32"), 1024),
    ):
        compare(f"fit, {name}", X, k, *(fitting(kind, X, k) for kind in kinds))
        X = X[np.random.default_rng(0).permutation(X.shape[0])[:200_000]]
        compare(f"partial_fit, {name}", X, k, *(streaming(kind, X, k) for kind in kinds))


def hashed(X: Any, d: int) -> Any:
    """The same rows with each column sent to a random one of d, as a hashing vectorizer would."""
    n, words = X.shape
    places = np.random.default_rng(0).integers(d, size=words, dtype=np.int32)
    X = type(X)((X.data.copy(), places[X.indices], X.indptr.copy()), (n, d))
    X.sum_duplicates()
    return X


def batches() -> None:
    """The mean time of a `partial_fit` after the first, where the centres have far more cells than the batch."""
    from sklearn.cluster import MiniBatchKMeans

    text = tfidf(40)[np.random.default_rng(0).permutation(tfidf(40).shape[0])]
    groups = blobs(8192, 768, 2048, 1, "float32")
    for name, X, k, size, calls in (
        ("TF-IDF", text, 20, 1024, 16),
        ("TF-IDF", text.astype("float32"), 20, 1024, 16),
        ("TF-IDF", text, 200, 1024, 8),
        ("hashed", hashed(text, 1 << 18), 20, 1024, 16),
        ("hashed", hashed(text, 1 << 18).astype("float32"), 20, 1024, 16),
        ("hashed", hashed(text, 1 << 18).astype("float32"), 200, 1024, 8),
        ("groups", groups, 1024, 1, 100),
        ("groups", groups, 1024, 32, 100),
    ):
        first = max(size, 3 * k)
        later = [X[first + call * size : first + (call + 1) * size] for call in range(calls)]
        milliseconds = []
        for kind in (MiniBatchKMeans, ckmeans.MiniBatchKMeans):
            model = kind(k, random_state=0).partial_fit(X[:first])
            began = time.perf_counter()
            for batch in later:
                model.partial_fit(batch)
            milliseconds.append(1000 * (time.perf_counter() - began) / calls)
        peer, ours = milliseconds
        print(
            f"a batch, {name}, {X.dtype} {size:>5} x {X.shape[1]:<6} k={k:<4} "
            f"peer {peer:7.2f} ms  ckmeans {ours:7.2f} ms  lead {peer / ours:5.1f}x",
            flush=True,
        )


def dask() -> None:
    import dask.array as da
    from dask_ml.cluster import KMeans
    from distributed import Client, LocalCluster, wait

    cores = ckmeans.build_info()["threads"]
    with (
        LocalCluster(n_workers=cores, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
    ):
        for kind in (ckmeans.KMeans, KMeans):  # the workers import, and dask-ml compiles
            kind(2).fit(da.from_array(blobs(200, 2, 2, 9, "float64"), (25, 2)))
        for n, d, groups, k in ((1_000_000, 16, 12, 8), (200_000, 50, 50, 50)):
            make = partial(blobs, n // 8, d, groups, 1, "float64")
            lazy = da.map_blocks(
                lambda block_id, make=make: make(block_id[0]), chunks=((n // 8,) * 8, (d,)), meta=np.empty((0, d))
            ).persist()
            wait(lazy)
            X = lazy.compute()
            same = {"init": first_rows(X, k), "max_iter": ITERATIONS, "tol": 0}
            for name, params in (("same start", same), ("defaults", {})):
                jobs = (fitting(kind, lazy, k, **params) for kind in (ckmeans.KMeans, KMeans))
                compare(f"dask, {name}", X, k, *jobs, 1)
        tiny = da.random.default_rng(0).random((40_000, 16), chunks=(100, 16)).persist()
        model = ckmeans.KMeans(8).fit(np.random.default_rng(0).random((100, 16)))
        wait(tiny)
        began = time.perf_counter()
        model.score(tiny)
        print(f"dask, a pass over 400 tiny blocks: {(time.perf_counter() - began) / 0.4:.1f} ms a block", flush=True)


def private_bytes() -> int:
    """Resident memory that no file backs."""
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["RssAnon"].split()[0]) << 10


def fit_mapped(path: Path, n: int, model: Any) -> tuple[float, int, int]:
    """In a new process: the seconds, the iterations, and the peak of the whole process's private memory."""
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.005):
            peak = max(peak, private_bytes())

    threading.Thread(target=watch, daemon=True).start()
    began = time.perf_counter()
    model.fit(np.load(path, mmap_mode="r")[:n])
    done.set()
    return time.perf_counter() - began, getattr(model, "n_iter_", 0), peak


def mapped() -> None:
    n, d, k, path = 8_000_000, 128, 100, CACHE / "mapped.npy"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        X = np.lib.format.open_memmap(path.with_suffix(".part"), "w+", "float32", (n, d))
        for seed in range(80):
            X[seed * n // 80 : (seed + 1) * n // 80] = blobs(n // 80, d, k, 0.5, "float32", seed)
        X.flush()
        path.with_suffix(".part").rename(path)
    plain = ckmeans.KMeans(k, init=first_rows(np.load(path, mmap_mode="r"), k), max_iter=10, tol=0)
    times = []
    for name, rows, model in (
        ("KMeans", n, ckmeans.KMeans(k)),
        ("KMeans, cosine", n, ckmeans.KMeans(k, metric="cosine")),
        ("MiniBatchKMeans", n, ckmeans.MiniBatchKMeans(k)),
        ("AutoKMeans", n, ckmeans.AutoKMeans()),
        ("10 iterations", n // 10, plain),
        ("10 iterations", n, plain),
    ):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            seconds, iterations, peak = process.submit(fit_mapped, path, rows, model).result()
        print(f"{name:16} {rows:>8} x {d}  {seconds:6.2f} s  {iterations:3} iterations  {peak >> 20} MiB", flush=True)
        times.append(seconds)
    microseconds = 1e6 * times[-1] * ckmeans.build_info()["threads"] / (n * (iterations + 1))  # and a pass to label
    print(
        f"ten times the rows take {times[-1] / times[-2]:.1f} times as long; a row takes a core {microseconds:.2f} µs"
    )


def main() -> None:
    parts = {part.__name__: part for part in (cosine, sparse, minibatch, batches, mapped, dask)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="*", help=", ".join(parts))
    names = parser.parse_args().part or list(parts)
    if unknown := set(names) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:  # the peers have yet to load theirs
        del os.environ[name]
    cpuinfo = Path("/proc/cpuinfo")
    flags = cpuinfo.read_text() if cpuinfo.exists() else ""
    if "avx2" in flags:  # FAISS's older OpenBLAS falls back to SSE on CPUs that it does not know
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if "avx512f" in flags else "Haswell"
    installed = packages_distributions()
    for module in ("faiss", "sklearn", "dask_ml"):
        for package in installed.get(module, ()):
            print(package, version(package))
    for name in sorted(names, key=list(parts).index):  # Dask last, since its cluster sets OMP_NUM_THREADS to 1
        parts[name]()


if __name__ == "__main__":
    main()
