"""Score the groups that AutoKMeans finds in embedded texts, and time the embedding and the telling words.

    text.py CSV [--models NAME ...] [--sets N] [--seeds N]

The CSV has a text and then its class on each row, as banking77's test.csv has (PolyAI-LDN/task-specific-datasets).
Prints the mean adjusted Rand index (ARI) on random sets of ten classes, and on all classes. Nobody tells it k.
"""

import argparse
import csv
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from ckmeans import AutoKMeans
from ckmeans._text.embed import DEFAULT_MODEL, embed, model_identity
from ckmeans._text.terms import telling_words

SET_CLASSES = 10
MANY_TEXTS = 100_000


def score(vectors: np.ndarray, classes: np.ndarray, count: int, seeds: int) -> str:
    """For each seed, draw `count` classes, and fit their rows with that seed."""
    scores = []
    found = []
    for seed in range(seeds):
        rows = np.isin(classes, np.random.default_rng(seed).choice(classes.max() + 1, count, replace=False))
        model = AutoKMeans(random_state=seed).fit(vectors[rows])
        scores.append(adjusted_rand_score(classes[rows], model.labels_))
        found.append(model.n_clusters_)
    return f"ARI {np.mean(scores):.3f} ({min(scores):.2f} to {max(scores):.2f}), k {min(found)} to {max(found)}"


def time_words(texts: list[str], classes: np.ndarray) -> float:
    """Each text is drawn many times, so a rare word is added to each."""
    rows = np.random.default_rng(0).integers(len(texts), size=MANY_TEXTS)
    many = [f"{texts[row]} w{number % 9973}" for number, row in enumerate(rows)]
    start = time.perf_counter()
    telling_words(many, classes[rows], classes.max() + 1)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--models", nargs="+", default=[DEFAULT_MODEL])
    parser.add_argument("--sets", type=int, default=50, help="of ten classes")
    parser.add_argument("--seeds", type=int, default=5, help="for all classes")
    options = parser.parse_args()
    with options.csv.open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    texts = [row[0] for row in rows]
    names, classes = np.unique([row[1] for row in rows], return_inverse=True)

    for model in map(model_identity, options.models):  # which downloads it, outside the timing
        start = time.perf_counter()
        cpu_start = time.process_time()
        vectors = embed(texts, model)
        print(model)
        print(
            f"  {len(texts):,} texts: {time.perf_counter() - start:.1f} s, {time.process_time() - cpu_start:.1f} of CPU"
        )
        print(f"  sets of {SET_CLASSES}: {score(vectors, classes, SET_CLASSES, options.sets)}")
        print(f"  all {len(names)}: {score(vectors, classes, len(names), options.seeds)}", flush=True)
    print(f"telling words for {MANY_TEXTS:,} texts: {time_words(texts, classes):.2f} s")


if __name__ == "__main__":
    main()
