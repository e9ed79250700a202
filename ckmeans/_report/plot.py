"""Pictures of anyone's labels, and of the pieces and links behind an AutoKMeans fit."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._auto import AutoKMeans
from .._data.checks import check_matrix, check_shape, is_sparse, unit_rows
from .._support.extras import require
from .._table.blocks import blocks, sample_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette for colour-blind readers, with three of Tol's for its black and pale yellow. Nine colours and
# ten markers have no common factor, so the first 90 clusters all look different.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#882255", "#999933", "#332288")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "*")
STYLES = len(COLORS) * len(MARKERS)
NOISE_COLOR = "#B0B0B0"
MOST_IN_LEGEND = 16
CROWDED = 2000  # points, above which they are drawn as pixels, and in turns
MOST_DRAWN = 20_000  # above this, points of one cluster that would cover each other are drawn once
GRID = 300  # cells along each axis for that thinning: a cell is smaller than the smallest marker
AXES_SAMPLE = 2_000_000, 100  # cells, and the least rows, that the principal axes are found from
MAIN_COLUMNS = 3  # named on a principal axis
MAIN_PART = 0.25  # of an axis's squared length, that they must make up; the axes of an embedding have no main columns
AXIS_LINE = 56  # characters in a line of an axis's name: what fits along the short side of a small figure

Projection = Callable[[NDArray[Any]], NDArray[np.float64]]


class Plane(NamedTuple):
    """Rows as points to draw."""

    points: NDArray[np.float64]
    codes: NDArray[np.intp]  # each point's place in `titles`, or -1 for noise
    titles: list[str]
    axis_names: list[str]
    project: Projection
    strips: bool  # one column: each label has a strip of its own
    labelled: bool


def plot(
    X: ArrayLike, labels: ArrayLike | None = None, *, ax: Axes | None = None, columns: Sequence[str] | None = None
) -> Axes:
    """Draw the rows of `X`, with a colour and a marker for each label, and return the matplotlib Axes.

    One column is drawn as a strip for each cluster, two as they are, and more on their first two principal axes.
    Labels may be numbers or text. Negative and missing labels are noise, and are grey. `columns` names the axes, as
    a DataFrame's columns do. Rows with a NaN or an infinite value are left out.
    """
    return _draw(flatten(X, labels, columns), ax)


def plot_pieces(
    model: AutoKMeans, X: ArrayLike, *, ax: Axes | None = None, columns: Sequence[str] | None = None
) -> Axes:
    """Draw the groups that a fitted `AutoKMeans` finds in `X`, its pieces' centres, and the links between pieces.

    A solid link joins pieces that were merged, and a dotted one crosses a gap.
    """
    if not isinstance(model, AutoKMeans):
        raise TypeError(f"only an AutoKMeans has pieces, not a {type(model).__name__}; use plot(X, labels)")
    labels = model.predict(X)
    if model.piece_centers_.shape[1] != model.n_features_in_:
        raise ValueError("the pieces of a model of sparse rows are not in X's columns; use plot(X, labels)")
    if model.metric == "cosine":  # the pieces lie among the rows' directions
        columns = getattr(X, "columns", None) if columns is None else columns
        X = unit_rows(check_matrix(X))
    plane = flatten(X, labels, columns)
    ax = _draw(plane, ax, alpha=0.45)
    centers = plane.project(model.piece_centers_)
    if model.piece_centers_.shape[1] == 1:
        centers[:, 1] = model.piece_groups_
    links, (x, y) = model.links_, centers.T
    ends = centers[np.column_stack([links["a"], links["b"]])]
    size = float(np.clip(1500 / len(centers), 3, 25))
    lines = require("matplotlib.collections", "plot").LineCollection
    handles = [
        ax.add_collection(lines(ends[links["merged"]], colors="black", linewidths=0.6, label="merged")),
        ax.add_collection(lines(ends[~links["merged"]], colors="#CC3311", linestyles=":", label="kept apart")),
        ax.scatter(x, y, s=size, c="white", edgecolors="black", linewidths=0.5, zorder=3, label="piece"),
    ]
    _legend(ax, handles, None)
    return ax


def flatten(X: ArrayLike, labels: ArrayLike | None, columns: Sequence[str] | None) -> Plane:
    names = [str(name) for name in (getattr(X, "columns", ()) if columns is None else columns)]
    rows = _as_rows(X)
    if names and len(names) != rows.shape[1]:
        raise ValueError(f"columns has {len(names)} name(s), but X has {rows.shape[1]} column(s)")
    codes, titles = _encode(np.zeros(len(rows), int) if labels is None else np.asarray(labels), len(rows))
    project, axis_names = _projection(rows, names or [f"column {i + 1}" for i in range(rows.shape[1])])
    points = np.concatenate([project(rows[block]) for block in blocks(rows)])
    if rows.shape[1] == 1:
        points[:, 1] = codes + np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
    shown = np.isfinite(points).all(axis=1)
    points, codes = _thin(points[shown], codes[shown])
    return Plane(points, codes, titles, axis_names, project, rows.shape[1] == 1, labels is not None)


def draw_numbered(plane: Plane, ax: Axes, colors: NDArray[np.intp] | None = None) -> None:
    """For a page, which has its own legend. The points are pixels, so that no row's values can be read from the file.

    `colors` gives each label's place in `COLORS`, and then all have the same marker.
    """
    styles = plane.codes % STYLES if colors is None else colors[plane.codes] * len(MARKERS) % STYLES
    _scatter(ax, plane.points, styles, max(_marker_size(plane) * 0.6, 4), 0.8)
    for dots in ax.collections:
        dots.set_rasterized(True)
    _name_axes(plane, ax)
    if len(plane.titles) <= STYLES and not plane.strips:
        _name_in_place(plane, ax, size=9 if len(plane.titles) <= MOST_IN_LEGEND else 7)


def _draw(plane: Plane, ax: Axes | None, alpha: float = 0.85) -> Axes:
    if ax is None:
        ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
    size = _marker_size(plane)
    handles = _scatter(ax, plane.points, np.where(plane.codes < 0, -1, plane.codes % STYLES), size, alpha)
    for style, dots in handles.items():
        dots.set_label("noise" if style < 0 else plane.titles[style])
    if len(COLORS) < len(plane.titles) <= STYLES:  # colours repeat, and small markers are hard to tell apart
        _name_in_place(plane, ax, size=7)
    _name_axes(plane, ax)
    if plane.labelled and len(plane.titles) <= MOST_IN_LEGEND:
        _legend(ax, list(handles.values()), "cluster", markerscale=(45 / size) ** 0.5)
    return ax


def _marker_size(plane: Plane) -> float:
    return float(np.clip(12_000 / max(len(plane.points), 1), 4, 45))


def _name_in_place(plane: Plane, ax: Axes, size: float) -> None:
    """Write each label on the one of its points that is nearest to their middle, since a ring's middle is empty."""
    backing = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
    for code in np.unique(plane.codes[plane.codes >= 0]):
        points = plane.points[plane.codes == code]
        offsets = np.abs(points - np.median(points, axis=0)) / np.where(np.ptp(points, 0) > 0, np.ptp(points, 0), 1)
        x, y = points[offsets.sum(axis=1).argmin()]
        ax.text(x, y, plane.titles[code], ha="center", va="center", size=size, bbox=backing, parse_math=False)


def _name_axes(plane: Plane, ax: Axes) -> None:
    ax.set_xlabel(plane.axis_names[0], parse_math=False)
    ax.set_ylabel(plane.axis_names[1], parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    if plane.strips:
        named = len(plane.titles) if plane.labelled and len(plane.titles) <= MOST_IN_LEGEND else 0
        ax.set_yticks(range(named), plane.titles[:named], parse_math=False)


def _as_rows(X: Any) -> NDArray[Any]:
    """X as a matrix of floats, with NaN for a missing cell. One of floats is not copied."""
    if is_sparse(X):
        raise TypeError("X is sparse; plot X.toarray(), or a few dense columns as from scikit-learn's TruncatedSVD")
    rows = np.asarray(X)
    if rows.dtype == object and hasattr(X, "isna"):
        rows = np.where(np.asarray(X.isna()), np.nan, rows)
    rows = rows[:, None] if rows.ndim == 1 else rows
    check_shape(rows)
    return rows if rows.dtype.kind == "f" else check_matrix(rows)


def _scatter(
    ax: Axes, points: NDArray[np.float64], styles: NDArray[np.intp], size: float, alpha: float
) -> dict[int, Any]:
    """Draw the points, and return a handle for each style. In a crowd the clusters take turns, so none is buried."""
    crowded = len(points) > CROWDED
    present = np.unique(styles)
    # Each turn has a third as many points as the one before, so that the last ones cover little.
    turns = (
        np.random.default_rng(0).geometric(2 / 3, len(points)).clip(max=5 if crowded and 1 < len(present) < 30 else 1)
    )
    handles: dict[int, Any] = {}
    for turn in np.unique(turns):
        for style in np.unique(styles[turns == turn]):
            color = NOISE_COLOR if style < 0 else COLORS[style % len(COLORS)]
            marker = "." if style < 0 else MARKERS[style % len(MARKERS)]
            x, y = points[(styles == style) & (turns == turn)].T
            dots = ax.scatter(x, y, s=size, c=color, marker=marker, alpha=alpha, linewidths=0, rasterized=crowded)
            dots.set_snap(False)  # snapped to whole pixels, a small cross has no area and vanishes
            handles.setdefault(style, dots)
    return {style: handles[style] for style in present}


def _legend(ax: Axes, handles: list[Any], title: str | None, markerscale: float = 1) -> None:
    """A legend beside the axes, whose texts are shown as they are, dollar signs and leading underscores included."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    legend = ax.legend(handles, [" "] * len(handles), title=title, markerscale=markerscale, **place)
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), parse_math=False)


def _encode(labels: NDArray[Any], n: int) -> tuple[NDArray[np.intp], list[str]]:
    """Number the distinct labels from 0, and noise as -1."""
    if labels.shape != (n,):
        raise ValueError(f"labels must have one value for each of the {n} rows, but its shape is {labels.shape}")
    if labels.dtype.kind in "biuf":
        noise = ~(labels >= 0)
    else:
        labels = labels.astype(str)
        noise = np.isin(labels, ["None", "nan", "<NA>", "-1", ""])
    distinct = np.unique(labels[~noise])
    titles = [f"{label:g}" if isinstance(label, float) else str(label) for label in distinct.tolist()]
    return np.where(noise, -1, np.searchsorted(distinct, labels)), titles


def _projection(X: NDArray[Any], names: list[str]) -> tuple[Projection, list[str]]:
    """A map from rows to the plane, and the names of its axes."""
    if X.shape[1] <= 2:
        return lambda rows: rows[:, [0, -1]].astype(np.float64), [*names, ""]
    sample = X[sample_rows(X.shape, *AXES_SAMPLE)]
    sample = sample[np.isfinite(sample).all(axis=1)].astype(np.float64)
    if not len(sample):
        raise ValueError("X has too few rows without a NaN or an infinite value to find axes from")
    mean = sample.mean(axis=0)
    sample -= mean
    sample /= np.abs(sample).max() or 1
    # A few power iterations on a dozen directions find the first two, at a cost linear in the number of columns.
    basis = np.random.default_rng(0).normal(size=(X.shape[1], min(X.shape[1], 12)))
    for _ in range(4):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    reduced = sample @ basis
    variances, vectors = np.linalg.eigh(reduced.T @ reduced)
    axes = basis @ vectors[:, :-3:-1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    shares = np.abs(variances[:-3:-1]) / ((sample**2).sum() or 1)
    titles = [
        f"principal axis {i + 1} ({share:.0%} of the variance){_main_columns(axes[:, i], names)}"
        for i, share in enumerate(shares)
    ]
    return lambda rows: np.asarray(np.einsum("ij,kj->ik", rows - mean, axes.T.copy())), titles


def _main_columns(axis: NDArray[np.float64], names: list[str]) -> str:
    """Such as "higher income, spend; lower age", on lines of its own."""
    main = np.argsort(-np.abs(axis), kind="stable")[:MAIN_COLUMNS]
    main = main[np.abs(axis[main]) >= np.abs(axis).max() / 2]
    if (axis[main] ** 2).sum() < MAIN_PART:
        return ""
    ways = {"higher": [names[j] for j in main if axis[j] > 0], "lower": [names[j] for j in main if axis[j] < 0]}
    text = "; ".join(f"{way} {', '.join(dict.fromkeys(columns))}" for way, columns in ways.items() if columns)
    return "\n" + textwrap.fill(text, AXIS_LINE, max_lines=2, placeholder=" ...")


def _thin(points: NDArray[np.float64], codes: NDArray[np.intp]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Keep one point in each cell of a fine grid. Unlike a sample, that loses no outlier and no small cluster."""
    if len(points) <= MOST_DRAWN:
        return points, codes
    x, y = (((axis - axis.min()) / (np.ptp(axis) or 1) * (GRID - 1)).astype(np.intp) for axis in points.T)
    # Where clusters overlap, a cell goes to a random one of its points, so that no cluster hides another.
    order = np.random.default_rng(0).permutation(len(points))
    owner = np.full(GRID * GRID, -1)
    owner[(x * GRID + y)[order]] = order
    small = np.bincount(codes + 1)[codes + 1] <= MOST_DRAWN // (codes.max() + 2)
    keep = np.union1d(owner[owner >= 0], np.flatnonzero(small))
    return points[keep], codes[keep]
