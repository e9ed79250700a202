"""The labelled inputs that groups.py scores. Each labelling numbers its groups from 1; 0 marks noise."""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
from shapes import shapes

Case = tuple[str, np.ndarray, np.ndarray]  # name, points, one row of labels per accepted answer


def suite(folder: Path) -> Iterator[Case]:
    """Each .npz file holds `X`, and `labels` with a row for each accepted answer."""
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as stored:
            yield path.stem, stored["X"], stored["labels"]


def mixture(
    rng: np.random.Generator, n: int, d: int, k: int, apart: float, uneven: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian groups whose two nearest centres lie `apart` standard deviations from each other."""
    candidates = rng.normal(size=(4 * k, d))
    centres = candidates[:1]
    while len(centres) < k:
        reach = np.linalg.norm(candidates[:, None] - centres, axis=2).min(axis=1)
        centres = np.vstack([centres, candidates[reach.argmax()]])
    centres *= apart / reach.max()
    shares = rng.uniform(1, 8 if uneven else 1, k)
    labels = np.repeat(np.arange(k), np.maximum(np.round(n * shares / shares.sum()).astype(int), 4))
    X = rng.normal(size=(len(labels), d))
    for group in range(k if uneven else 0):
        turn = np.linalg.qr(rng.normal(size=(d, d)))[0]
        X[labels == group] = X[labels == group] * rng.uniform(0.3, 1.3, d) @ turn
    order = rng.permutation(len(labels))
    return (X + centres[labels])[order], labels[None, order] + 1


def blobs(seed: int = 0) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for d, k, uneven in product((5, 16, 50, 128), (3, 10, 25), (False, True)):
        yield f"d{d}-k{k}-{'uneven' if uneven else 'even'}", *mixture(rng, 200 * k, d, k, 6, uneven)


def small(seed: int = 0) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for (n, k), d in product(((15, 2), (24, 3), (40, 4), (60, 6), (100, 12)), (1, 2, 6)):
        yield f"n{n}-d{d}-k{k}", *mixture(rng, n, d, k, 12, uneven=False)


def none(seed: int = 0) -> Iterator[Case]:
    """One group each, whatever its tails or its rounding."""
    rng = np.random.default_rng(seed)
    for n, d in ((60, 2), (1000, 1), (2000, 2), (3000, 5), (5000, 20)):
        one = np.ones((1, n), int)
        yield f"normal-n{n}-d{d}", rng.normal(size=(n, d)), one
        yield f"uniform-n{n}-d{d}", rng.random((n, d)), one
        yield f"heavy-n{n}-d{d}", rng.standard_t(3, (n, d)), one
        yield f"skewed-n{n}-d{d}", rng.lognormal(0, 0.7, (n, d)), one
        yield f"rounded-n{n}-d{d}", rng.normal(0, 2, (n, d)).round(), one


def real() -> Iterator[Case]:
    from sklearn import datasets, preprocessing

    digits, wine, cancer = datasets.load_digits(), datasets.load_wine(), datasets.load_breast_cancer()
    yield "digits", digits.data, digits.target[None] + 1
    yield "wine", preprocessing.scale(wine.data), wine.target[None] + 1
    yield "cancer", preprocessing.scale(cancer.data), cancer.target[None] + 1


def large(seed: int = 0) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    yield "n1000000-d2-k20", *mixture(rng, 1_000_000, 2, 20, 7, uneven=True)
    yield "n50000-d16-k20", *mixture(rng, 50_000, 16, 20, 7, uneven=True)


GENERATED: dict[str, Callable[[int], Iterator[Case]]] = {
    battery.__name__: battery for battery in (shapes, blobs, small, none, large)
}
