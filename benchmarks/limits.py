"""The extra memory of a fit on 1 GiB of rows, and how soon Ctrl-C ends one. Linux only."""

import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from ckmeans import KMeans

SIZE = 1 << 30
SHAPES = (
    (2, 1000, "float64"),
    (3, 16, "float32"),
    (16, 300, "float32"),
    (128, 64, "uint8"),
    (128, 1024, "float32"),
    (768, 4096, "float32"),
)


def peak() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def delay_of_ctrl_c(X: np.ndarray, k: int, after: float) -> float:
    threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)).start()
    began = time.perf_counter()
    try:
        KMeans(k, n_init=10**6).fit(X)
    except KeyboardInterrupt:
        return time.perf_counter() - began - after
    raise RuntimeError("the fit ended by itself")


def measure(d: int, k: int, dtype: str) -> str:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    shape = SIZE // (d * np.dtype(dtype).itemsize), d
    rng = np.random.default_rng(0)
    X = rng.integers(256, size=shape, dtype=np.uint8) if dtype == "uint8" else rng.random(shape, dtype)
    before = peak()
    KMeans(k, init=X[:k], max_iter=2).fit(X)
    extra = peak() - before
    delay = max(delay_of_ctrl_c(X, k, after) for after in (0.1, 0.5, 1.3, 3))
    return (
        f"{len(X):>9} x {d:<3} {dtype} k={k:<4}  extra {extra / SIZE:.2f} of X, "
        f"{extra / len(X):.0f} bytes a row  Ctrl-C within {delay:.2f} s"
    )


if __name__ == "__main__":
    for shape in SHAPES:
        with ProcessPoolExecutor(1) as fresh:
            print(fresh.submit(measure, *shape).result(), flush=True)
