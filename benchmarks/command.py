"""Time the `ckmeans` command from start to exit: on a tiny file, and on a million rows beside pandas.

Usage: python benchmarks/command.py [--rows N] [--repeats R]      (exits with 1 if a target is missed)
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

POINTS = Path(__file__).parents[1] / "examples/points.txt"
TINY_SECONDS, LARGE_RATIO = 1.0, 1.5
# Only the reading and writing count for pandas, while ckmeans also pays for starting Python and its imports.
PANDAS = """
import sys, time, pandas
start = time.perf_counter()
pandas.read_csv(sys.argv[1]).to_csv(sys.argv[2], index=False)
print(time.perf_counter() - start)
"""


def python(*args):
    return subprocess.run([sys.executable, *map(str, args)], check=True, capture_output=True).stdout


def command(*args):
    start = time.perf_counter()
    python("-m", "ckmeans", *args)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    repeats = range(options.repeats)

    tiny = np.median([command(POINTS) for _ in range(5)])
    print(f"points.txt, k found: {tiny:.2f} s (target: under {TINY_SECONDS:g} s)")

    rng = np.random.default_rng(0)
    X = rng.normal(0, 3, (8, 10))[rng.integers(8, size=options.rows)] + rng.normal(size=(options.rows, 10))
    with tempfile.TemporaryDirectory() as folder:
        source, copy, out = (Path(folder, name) for name in ("in.csv", "copy.csv", "out"))
        pd.DataFrame(X.round(4)).add_prefix("x").to_csv(source, index=False)
        pairs = [(command(source, "-k", 8, "-o", out), float(python("-c", PANDAS, source, copy))) for _ in repeats]
    ours, theirs = np.median(pairs, axis=0)
    print(f"{options.rows:,} x 10 CSV, -k 8 -o DIR: {ours:.2f} s; pandas reads and writes it in {theirs:.2f} s")
    print(f"ratio: {ours / theirs:.2f} (target: at most {LARGE_RATIO})")
    return int(tiny >= TINY_SECONDS or ours > LARGE_RATIO * theirs)


if __name__ == "__main__":
    sys.exit(main())
