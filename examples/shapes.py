"""Draw what AutoKMeans finds among shapes of several kinds, and the pieces and links that it went by.

Usage: python examples/shapes.py [PICTURE.png]      (needs matplotlib)
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import ckmeans


def shapes(rng):
    def arc(x, y, radius, start, end, n):
        angle = np.pi * rng.uniform(start, end, n)
        return np.column_stack([x + radius * np.cos(angle), y + radius * np.sin(angle)]) + rng.normal(0, 0.13, (n, 2))

    ring, moons = arc(0, 0, 2.6, 0, 2, 600), [arc(6, 0.2, 2, 0, 1, 300), arc(8, 0.8, 2, 1, 2, 300)]
    blobs = [rng.normal(center, 0.45, (200, 2)) for center in [(0, 0), (6, -4.2), (9, -4.2)]]
    return np.concatenate([ring, *moons, *blobs, rng.uniform((-2.8, -5), (3, -4.2), (300, 2))])


def main(picture="shapes.png"):
    X = shapes(np.random.default_rng(0))
    model = ckmeans.AutoKMeans().fit(X)
    figure = Figure((11, 3.9), layout="constrained")
    left, right = figure.subplots(1, 2)
    ckmeans.plot(X, model.labels_, ax=left).get_legend().remove()
    ckmeans.plot_pieces(model, X, ax=right)
    left.set_title(f"AutoKMeans() finds k = {model.n_clusters_}")
    right.set_title("by merging pieces that have no gap between them")
    for ax in (left, right):
        ax.set_aspect("equal")
        ax.set_axis_off()
    figure.savefig(picture, dpi=130, bbox_inches="tight")


if __name__ == "__main__":
    main(*sys.argv[1:])
