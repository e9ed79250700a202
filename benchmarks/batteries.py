"""The labelled inputs that groups.py scores. Each labelling numbers its groups from 1; 0 marks noise."""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
from shapes import shapes

Case = tuple[str, np.ndarray, np.ndarray]  # name, points, one row of labels per accepted answer


def stored(folder: Path) -> Iterator[Case]:
    """Each .npz file holds `X`, and `labels` with a row for each accepted answer."""
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as arrays:
            yield path.stem, arrays["X"].astype(np.promote_types(arrays["X"].dtype, np.float32)), arrays["labels"]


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


def touching(seed: int = 0) -> Iterator[Case]:
    """Gaussian groups whose nearest centres are 3.5 deviations apart."""
    rng = np.random.default_rng(seed)
    for d, k, size in product((2, 4, 10), (3, 7), (50, 250)):
        yield f"d{d}-k{k}-n{k * size}", *mixture(rng, k * size, d, k, 3.5, uneven=size > 100)


def lopsided(seed: int = 0) -> Iterator[Case]:
    """One large group and some small ones, and single clouds with very long tails."""
    rng = np.random.default_rng(seed)
    for d, sizes in product((2, 5, 20), ((2000, 10), (2000, 80, 80, 80))):
        labels = np.repeat(np.arange(len(sizes)), sizes)
        yield f"d{d}-k{len(sizes)}", rng.normal(rng.normal(0, 20 / d**0.5, (len(sizes), d))[labels]), labels[None] + 1
    for d in (1, 2, 5, 20):
        yield f"lognormal-d{d}", rng.lognormal(size=(1500, d)), np.ones((1, 1500), int)


def soiled(seed: int = 0) -> Iterator[Case]:
    """Clear groups with copies, strays or flags."""
    rng = np.random.default_rng(seed)
    for d in (2, 12):
        X, labels = mixture(rng, 400, d, 4, 8, uneven=False)
        yield f"copies-d{d}", rng.normal(X.repeat(4, axis=0), 1e-5), labels.repeat(4, axis=1)
        yield f"strays-d{d}", np.vstack([X, rng.normal(0, 2000, (8, d))]), np.pad(labels, ((0, 0), (0, 8)))
        yield f"flags-d{d}", np.column_stack([X, rng.random((len(X), 3)) < 0.5]), labels


def large(seed: int = 0) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    yield "n1000000-d2-k20", *mixture(rng, 1_000_000, 2, 20, 7, uneven=True)
    yield "n50000-d16-k20", *mixture(rng, 50_000, 16, 20, 7, uneven=True)


GENERATED: dict[str, Callable[[int], Iterator[Case]]] = {
    battery.__name__: battery for battery in (shapes, blobs, touching, lopsided, soiled, small, none, large)
}
