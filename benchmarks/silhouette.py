"""Time `ckmeans.scores`, which takes the exact silhouette with the other indices, beside scikit-learn's silhouette."""

import timeit

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score

import ckmeans


def compare(X: np.ndarray, labels: np.ndarray) -> None:
    values: list[float] = []
    ours = min(timeit.repeat(lambda: values.append(ckmeans.scores(X, labels).silhouette), number=1, repeat=3))
    theirs = min(timeit.repeat(lambda: values.append(silhouette_score(X, labels)), number=1, repeat=2))
    print(
        f"{X.dtype} {X.shape}: {ours:.3f} s, theirs {theirs:.2f} s, {theirs / ours:.1f}x; off by {np.ptp(values):.0e}"
    )


if __name__ == "__main__":
    X, labels = make_blobs(20_000, 16, centers=10, cluster_std=4, random_state=0)
    for dtype in (np.float64, np.float32):
        compare(X.astype(dtype), labels)
