"""Draws method.png and valley.png, the pictures of docs/method.md, beside this file."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import ckmeans

HERE = Path(__file__).parent
rng = np.random.default_rng(0)


def draw_steps() -> None:
    angles = rng.uniform(0, 2 * np.pi, 330)
    ring = rng.normal(4 * np.c_[np.cos(angles), np.sin(angles)], 0.2)
    blobs = [
        rng.normal(center, spread, (110, 2)) for center, spread in (((0, 0), 0.6), ((8, 2), 0.9), ((8.5, -2), 0.9))
    ]
    X = np.concatenate([ring, *blobs])
    model = ckmeans.AutoKMeans().fit(X)
    figure, (pieces, links, groups) = plt.subplots(1, 3, figsize=(14, 3.8), layout="constrained")
    pieces.scatter(*X.T, s=5, color="0.7", label="rows")
    pieces.scatter(*model.piece_centers_.T, s=14, color="black", marker="+", linewidths=0.8, label="pieces' centres")
    for label, chosen, style in (
        ("merged", model.links_["merged"], {"color": "0.35", "linewidth": 0.8}),
        ("gap", model.links_["reason"] == "gap", {"color": "#D55E00", "linestyle": "--"}),
        ("valley", model.links_["reason"] == "valley", {"color": "#0072B2", "linestyle": ":", "linewidth": 2}),
    ):
        ends = model.piece_centers_[[model.links_["a"][chosen], model.links_["b"][chosen]]]
        links.plot(ends[:, :, 0], ends[:, :, 1], **style)[0].set_label(label)
    ckmeans.plot(X, model.labels_, ax=groups)
    titles = f"{len(model.piece_centers_)} pieces", "links between them", f"{model.n_clusters_} groups"
    for ax, title in zip((pieces, links, groups), titles, strict=True):
        ax.set(title=title, aspect="equal", xticks=[], yticks=[], xlabel="", ylabel="", xlim=(-5, 11.5), ylim=(-6.5, 5))
        ax.legend(loc="lower center", ncols=4, frameon=False, fontsize=9)
    figure.savefig(HERE / "method.png", dpi=90)


def draw_valleys() -> None:
    figure, axes = plt.subplots(1, 2, figsize=(10, 2.8), layout="constrained", sharey=True)
    for ax, apart in zip(axes, (0, 4), strict=True):
        X = rng.normal(size=(1500, 20))
        X[:750, 0] += apart
        first, second = ckmeans.KMeans(2).fit(X).cluster_centers_
        line = second - first
        ax.hist((X - first) @ line / (line @ line), np.linspace(-0.5, 1.5, 25), color="0.65")
        for middle, color in ((0, "#D55E00"), (0.5, "#0072B2"), (1, "#D55E00")):
            ax.axvspan(middle - 0.185, middle + 0.185, color=color, alpha=0.15, linewidth=0)
        ax.set_xticks([0, 0.5, 1], ["one centre", "border", "the other centre"])
        ax.set_title(
            f"{'two clouds' if apart else 'one cloud'} in 20 columns: k = {ckmeans.AutoKMeans().fit(X).n_clusters_}"
        )
    axes[0].set_ylabel("rows")
    figure.savefig(HERE / "valley.png", dpi=90)


if __name__ == "__main__":
    draw_steps()
    draw_valleys()
