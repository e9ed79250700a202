"""Time ckmeans beside its peers, each library in a process of its own, through public calls only.

    speed.py lloyd     [WORKLOAD ...]   20 iterations from the same rows, then labels for every row
    speed.py default   [WORKLOAD ...]   KMeans(k).fit(X) as a user types it, over 3 seeds
    speed.py predict   [WORKLOAD ...]   labels for every row from fitted centres
    speed.py one-row   [WORKLOAD ...]   the same for the last 100 rows, one a call
    speed.py nearest   [WORKLOAD ...]   every row's 8 nearest centres, or all if they are fewer
    speed.py transform [WORKLOAD ...]   distances from every row to fitted centres
    speed.py threads   [WORKLOAD ...]   lloyd, beside ckmeans on one thread

Prints the best of repeated runs in seconds, then ckmeans' lead over the fastest peer and its SSE over the lowest exact
peer's. Every SSE is recomputed here in float64 from the centres and labels that came back.

With CKMEANS_ISA=avx2, the peers' OpenBLAS is held to AVX2 too. The peer `avx2` is ckmeans with that kernel.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np
from workloads import SHAPES, WORKLOADS, load

ITERATIONS = 20
NEIGHBOURS = 8
SINGLE_ROWS = 100
ESTIMATORS = {
    "ckmeans": "ckmeans",
    "one-thread": "ckmeans",
    "avx2": "ckmeans",
    "sklearn": "sklearn.cluster",
    "intelex": "sklearnex.cluster",
}
PEERS = {
    "lloyd": ["sklearn", "intelex", "faiss", "superkmeans"],
    "default": ["sklearn", "intelex"],
    "predict": ["sklearn", "intelex", "faiss"],
    "one-row": ["faiss"],
    "nearest": ["faiss"],
    "transform": ["sklearn", "intelex"],
    "threads": ["one-thread"],
}
Fit = tuple[np.ndarray, np.ndarray]  # centres, and labels or distances
Result = dict[str, float]


def row_by_row(label: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
    return np.concatenate([label(row) for row in X[-SINGLE_ROWS:, None]])


def estimator_job(library: str, mode: str, X: np.ndarray, start: np.ndarray) -> Callable[[int], Fit]:
    KMeans = import_module(ESTIMATORS[library]).KMeans
    k = len(start)
    if mode in ("predict", "one-row", "nearest", "transform"):
        fitted = KMeans(k, init=start.copy(), n_init=1, max_iter=1).fit(X)
        if mode == "one-row":
            return lambda _: (fitted.cluster_centers_, row_by_row(fitted.predict, X))
        if mode == "nearest":
            return lambda _: (fitted.cluster_centers_, fitted.nearest(X, min(k, NEIGHBOURS))[1][:, 0])
        return lambda _: (fitted.cluster_centers_, getattr(fitted, mode)(X))

    def fit(seed: int) -> Fit:
        if mode == "default":
            model = KMeans(k, random_state=seed).fit(X)
        else:
            model = KMeans(k, init=start.copy(), n_init=1, max_iter=ITERATIONS, tol=0).fit(X)
        return model.cluster_centers_, model.labels_

    return fit


def faiss_job(mode: str, X: np.ndarray, start: np.ndarray) -> Callable[[int], Fit]:
    import faiss

    X, start = X.astype("float32"), start.astype("float32")  # its only precision; not timed

    def train(iterations: int) -> "faiss.Kmeans":
        model = faiss.Kmeans(
            X.shape[1], len(start), niter=iterations, max_points_per_centroid=len(X), min_points_per_centroid=1
        )
        model.train(X, init_centroids=start)
        return model

    def label(model: "faiss.Kmeans") -> Fit:
        return model.centroids, model.assign(X)[1]

    if mode == "lloyd":
        return lambda _: label(train(ITERATIONS))
    fitted = train(1)
    if mode == "one-row":
        return lambda _: (fitted.centroids, row_by_row(lambda row: fitted.index.search(row, 1)[1], X))
    if mode == "nearest":
        return lambda _: (fitted.centroids, fitted.index.search(X, min(len(start), NEIGHBOURS))[1][:, 0])
    return lambda _: label(fitted)


def superkmeans_job(X: np.ndarray, k: int) -> Callable[[int], Fit]:
    """Approximate, float32 only, and it takes no start: it draws k rows of its own."""
    from superkmeans import SuperKMeans

    X = X.astype("float32")

    def fit(_: int) -> Fit:
        model = SuperKMeans(
            k, X.shape[1], hierarchical=False, iters=ITERATIONS, sampling_fraction=1.0, early_termination=False
        )
        centres = model.train(X)
        return centres, model.assign_training_points(X, centres)

    return fit


def measure(library: str, mode: str, name: str, patience: float) -> Result:
    warnings.simplefilter("ignore")
    X, k = load(name)
    drawn = X[np.random.default_rng(0).permutation(len(X))[: 20 * k]]
    start = drawn[np.sort(np.unique(drawn, axis=0, return_index=True)[1])[:k]]
    if library == "faiss":
        job = faiss_job(mode, X, start)
    elif library == "superkmeans":
        job = superkmeans_job(X, k)
    else:
        job = estimator_job(library, mode, X, start)

    seconds, errors = [], []
    for seed in range(3 if mode == "default" else 1):
        runs: list[float] = []
        while sum(runs) < patience and len(runs) < 200:
            began = time.perf_counter()
            centres, found = job(seed)
            runs.append(time.perf_counter() - began)
        labels = found.argmin(axis=1) if mode == "transform" else found.ravel()
        seconds.append(min(runs))
        errors.append(float(((X[-len(labels) :] - centres.astype("float64")[labels]) ** 2).sum()))
    return {"seconds": float(np.mean(seconds)), "sse": float(np.mean(errors))}


def faiss_settings() -> dict[str, str]:
    """Its older OpenBLAS falls back to SSE on CPUs that it doesn't know."""
    cpuinfo = Path("/proc/cpuinfo")
    flags = cpuinfo.read_text() if cpuinfo.exists() else ""
    return {"OPENBLAS_CORETYPE": "SkylakeX" if "avx512f" in flags else "Haswell"} if "avx2" in flags else {}


def run(library: str, mode: str, names: list[str], patience: float) -> list[Result]:
    """Measure in a new process, with the library's BLAS free to use this CPU's best kernels."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    if library == "faiss":
        env |= faiss_settings()
    if library == "one-thread":
        env["OMP_NUM_THREADS"] = "1"
    if library == "avx2":
        env["CKMEANS_ISA"] = "avx2"
    if env.get("CKMEANS_ISA") == "avx2":
        env["OPENBLAS_CORETYPE"] = "Haswell"
    results = f"[speed.measure({library!r}, {mode!r}, name, {patience}) for name in {names!r}]"
    command = [sys.executable, "-B", "-c", f"import json, speed; print(json.dumps({results}))"]
    done = subprocess.run(command, cwd=Path(__file__).parent, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{library} failed: {done.stderr.strip().splitlines()[-1:] or done.returncode}")
    return json.loads(done.stdout.splitlines()[-1])


def report(name: str, ours: Result, peers: dict[str, Result]) -> float:
    """Print one row, and return ckmeans' lead."""
    lead = min(result["seconds"] for result in peers.values()) / ours["seconds"]
    sse = ours["sse"] / min(result["sse"] for peer, result in peers.items() if peer != "superkmeans")
    times = "  ".join(f"{peer} {result['seconds']:<9.3g}" for peer, result in {**peers, "ckmeans": ours}.items())
    print(f"{name:{13 if name in WORKLOADS else 36}} {times}  lead {lead:.2f}x  SSE {sse:.4f}", flush=True)
    return lead


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=PEERS)
    parser.add_argument("workloads", nargs="*", help="names, or shapes such as uniform-5000x20-k8-float32")
    parser.add_argument("--shapes", action="store_true", help="sweep rows, columns, k and precision")
    parser.add_argument("--peers", nargs="+", help="only these")
    parser.add_argument("--patience", type=float, default=1, help="seconds to repeat each job for")
    args = parser.parse_intermixed_args()
    names, peers = args.workloads or (SHAPES if args.shapes else list(WORKLOADS)), args.peers or PEERS[args.mode]
    leads = []
    for start in range(0, len(names), 4):  # a few at a time, so that all libraries meet the same machine
        some = names[start : start + 4]
        results = [run(library, args.mode, some, args.patience) for library in ("ckmeans", *peers)]
        for name, ours, *theirs in zip(some, *results, strict=True):
            leads.append(report(name, ours, dict(zip(peers, theirs, strict=True))))
    print(f"lead: worst {min(leads):.2f}x, geometric mean {np.exp(np.mean(np.log(leads))):.2f}x")


if __name__ == "__main__":
    main()
