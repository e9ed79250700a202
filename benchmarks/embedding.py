"""The embedded fit beside KMeans, on the same rows. Install examples/embedding first."""

import time
from functools import partial

import numpy as np
from product_quantiser import _codebooks

from ckmeans import KMeans, build_info

# Separate fits, then the rows, columns and k of each.
SHAPES = (1, 150, 4, 3), (1, 5000, 8, 16), (1, 500_000, 3, 64), (1, 50_000, 64, 256), (8, 20_000, 8, 256)
SECONDS = 1.5  # for each shape


def through_python(parts: np.ndarray, k: int) -> list[np.ndarray]:
    return [KMeans(k).fit(rows).labels_ for rows in parts]


def main() -> None:
    print(build_info())
    print("| fits | rows × columns | k | `KMeans`, ms | embedded, ms |\n|---|---|---|---|---|")
    rng = np.random.default_rng(0)
    for fits, n, d, k in SHAPES:
        parts = (rng.normal(size=(fits, n, d)) + rng.normal(size=(fits, k, d))[:, np.arange(n) % k]).astype(np.float32)
        calls = partial(through_python, parts, k), partial(_codebooks.train, parts, k, 0)
        np.testing.assert_array_equal(calls[0](), calls[1]()[1])
        best, until = [np.inf, np.inf], time.perf_counter() + SECONDS
        while time.perf_counter() < until:
            for i, call in enumerate(calls):
                start = time.perf_counter()
                call()
                best[i] = min(best[i], time.perf_counter() - start)
        print(f"| {fits} | {n:,} × {d} | {k} | {best[0] * 1e3:.3g} | {best[1] * 1e3:.3g} |")


if __name__ == "__main__":
    main()
