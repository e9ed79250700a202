"""Time the whole command on mixed tables with blanks, and measure its memory (POSIX only).

Usage: python benchmarks/segment.py [FILE ...] [--rows N]      (exits with 1 if a target is missed)

Each FILE is a table of some thousands of rows. The large table is made here, with and without groups in it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

SMALL_SECONDS = 2
LARGE_SECONDS, LARGE_GIB = 15, 2
MOST_GROWTH = 12  # in time, for ten times the rows


def customers(n, apart):
    """Eight measurements, four long tails, six categories and two flags, with one cell in twenty blank."""
    rng = np.random.default_rng(0)
    traits = apart * rng.normal(size=(5, 4))[rng.integers(5, size=n)] + rng.normal(size=(n, 4))
    columns = {}
    for i in range(20):
        value = traits @ rng.normal(size=4) / np.hypot(1, apart) / 2 + rng.normal(0, 0.5, n)
        if i < 8:
            cells = (50 + 10 * value).round(2)
        elif i < 12:
            cells = (300 * np.exp(value)).round(2)
        elif i < 18:
            cells = np.array(["north", "basic", "family", "premium", "other"])[np.digitize(value, [-1, -0.3, 0.3, 1])]
        else:
            cells = (value > 0.5).astype(int)
        columns[f"column {chr(97 + i)}"] = pd.Series(cells).convert_dtypes().mask(rng.random(n) < 0.05)
    return pd.DataFrame(columns)


def command(*args, repeats=3):
    """The least seconds, and the peak of resident memory in GiB."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, "-m", "ckmeans", *map(str, args)], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        times.append(time.perf_counter() - start)
        if status:
            sys.exit(f"ckmeans failed on {args[0]}")
    return min(times), usage.ru_maxrss / (1 << (30 if sys.platform == "darwin" else 20))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "in.csv"), Path(folder, "out")
        for path in options.files:
            seconds = command(path, "-o", out)[0]
            missed |= seconds >= SMALL_SECONDS
            print(f"{path.name}, -o DIR: {seconds:.2f} s (target: under {SMALL_SECONDS} s)", flush=True)
        for name, apart in (("five groups", 3), ("no groups", 0)):
            figures = []
            for n in (options.rows // 10, options.rows):
                subprocess.run([sys.executable, __file__, "--write", source, str(n), str(apart)], check=True)
                figures.append(command(source, "-o", out, repeats=2))
                print(f"{n:,} x 20, {name}, -o DIR: {figures[-1][0]:.1f} s, {figures[-1][1]:.2f} GiB", flush=True)
            (tenth, _), (seconds, memory) = figures
            missed |= seconds >= LARGE_SECONDS or memory >= LARGE_GIB or seconds > MOST_GROWTH * tenth
    print(
        f"targets: under {LARGE_SECONDS} s and {LARGE_GIB} GiB, and {MOST_GROWTH} times the time of a tenth of the rows"
    )
    return int(missed)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:  # in a process of its own, since a child's peak starts from its parent's memory
        customers(int(sys.argv[3]), int(sys.argv[4])).to_csv(sys.argv[2], index=False)
    else:
        sys.exit(main())
