"""What explaining costs: whole commands, beside a program that only fits the same table.

Usage: python benchmarks/explaining.py [FILE ...] [--repeats R]      (exits with 1 if the target is missed)
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from command import command, python

EXAMPLES = [Path(__file__).parents[1] / "examples" / name for name in ("penguins-raw.csv", "airports.csv")]
MOST_RATIO = 2


def fit_alone(path):
    start = time.perf_counter()
    python("-c", "import sys, ckmeans; ckmeans.segment(sys.argv[1])", path)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, default=EXAMPLES)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    ratios = []
    for path in options.files:
        with tempfile.TemporaryDirectory() as out:
            runs = [(fit_alone(path), command(path), command(path, "-o", out)) for _ in range(options.repeats)]
        fit, printed, written = map(min, zip(*runs, strict=True))
        ratios.append(written / fit)
        print(f"{path.name}: fit {fit:.2f} s; with the printed answer {printed:.2f} s; with all files {written:.2f} s")
    print(f"largest ratio: {max(ratios):.2f} (target: at most {MOST_RATIO})")
    return int(max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
