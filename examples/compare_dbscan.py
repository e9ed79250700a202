"""Set k-means, AutoKMeans and scikit-learn's DBSCAN side by side in one picture, with scores.

ARI, the adjusted Rand index, is agreement with the true groups: 1 is perfect, and 0 is chance.

Usage: python examples/compare_dbscan.py [PICTURE.png]      (needs matplotlib and scikit-learn)
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

import ckmeans


def dbscan(X, min_samples=5):
    """DBSCAN with a radius at which 95% of the points are core points, a usual reading of the k-distance plot."""
    distances = NearestNeighbors(n_neighbors=min_samples).fit(X).kneighbors(X)[0][:, -1]
    return DBSCAN(np.quantile(distances, 0.95), min_samples=min_samples).fit_predict(X)


def main(picture="compare_dbscan.png"):
    tables = {
        "points.txt": (np.loadtxt(Path(__file__).with_name("points.txt")), np.repeat([0, 1, 2, 0], [4, 5, 3, 1])),
        "moons": make_moons(1500, noise=0.06, random_state=0),
        "touching blobs": make_blobs(1500, centers=[(0, 0), (5, 0), (2.5, 4.5)], random_state=0),
    }
    figure = Figure((10, 8), layout="constrained")
    for row, (name, (X, truth)) in zip(figure.subplots(3, 3), tables.items(), strict=True):
        methods = {
            "k-means, told k": ckmeans.KMeans(truth.max() + 1).fit_predict(X),
            "AutoKMeans": ckmeans.AutoKMeans().fit_predict(X),
            "DBSCAN": dbscan(X, 3 if len(X) < 100 else 10),
        }
        for ax, (method, labels) in zip(row, methods.items(), strict=True):
            k, clustered = labels.max() + 1, labels >= 0
            silhouette = f"{ckmeans.scores(X[clustered], labels[clustered]).silhouette:.2f}" if k > 1 else "none"
            scores = f"k = {k}, ARI {adjusted_rand_score(truth, labels):.2f}, silhouette {silhouette}"
            print(f"{name:16}{method:18}{scores}")
            ckmeans.plot(X, labels, ax=ax).get_legend().remove()
            ax.set(xticks=[], yticks=[], xlabel=scores, ylabel=name if ax is row[0] else "", title=method)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
