"""The report's matplotlib pictures. Each is drawn only where it can be read."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from .._explain.figures import short
from .._segments.table_fit import TableFit
from .plot import COLORS, Plane, draw_numbered, flatten, plot, plot_pieces
from .sample import Sample, SseCurve, sse_curve

# In inches. A phone shows a picture about 360 pixels wide, so 9-point text in one of these is still 8 pixels or more.
SCATTER = (5.6, 4.4)
CURVE = (4.2, 2.8)
MAP_WIDTH = 7.0  # wider, since its text matters little beside its shapes
SAVED = (7.5, 4.6)
MOST_PROJECTED = 24  # segments that a projection can show
# A projection is drawn if this share of its points lie nearer to the middle of their own segment than to another's.
LEAST_RECOGNISED = 0.5
MOST_PIECES = 150  # beyond which their links are a tangle
# Text stays text in the SVG, so that the browser draws any script; fixed ids make the same input give the same page.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "ckmeans", "text.usetex": False, "font.size": 9}

Draw = Callable[[Axes], object]


def draw_all(fit: TableFit, sample: Sample, colors: NDArray[np.intp]) -> dict[str, str | None]:
    """Each picture's address, or None where it is left out."""
    pictures: dict[str, str | None] = dict.fromkeys(["map", "scatter", "pieces", "sse", "history"])
    search = fit.search
    with _style():
        if fit.scaling.kind == "geo":
            places = _flat_map(sample.values)
            plane = flatten(places, sample.labels, _names(fit)[::-1])
            pictures["map"] = _svg(lambda ax: _map(ax, plane, colors[np.unique(sample.labels)]), _map_size(places))
        else:
            plane = flatten(*_scattered(fit, sample, sample.labels))
            if not is_projected(sample) or _is_readable(plane):
                pictures["scatter"] = _svg(lambda ax: draw_numbered(plane, ax), SCATTER)
        # Groups that were merged or set aside would be drawn in colours that are not the answer's.
        same_groups = fit.kind == "found" or fit.k_found == 1
        if search and same_groups and sample.scaled.shape[1] <= 2 and len(search.piece_centers_) <= MOST_PIECES:
            names = _names(fit, "" if fit.scaling.kind == "none" else ", scaled")
            pictures["pieces"] = _svg(lambda ax: _in_pixels(plot_pieces(search, sample.scaled, ax=ax, columns=names)))
        if curve := sse_curve(fit, sample):
            pictures["sse"] = _svg(lambda ax: _sse_by_k(ax, curve, fit.n_clusters), CURVE)
        if fit.trace:
            pictures["history"] = _svg(lambda ax: _curve(ax, "iteration", None, fit.estimator.sse_history_), CURVE)
    return pictures


def save_scatter(path: Path, fit: TableFit, sample: Sample, labelled: bool) -> None:
    """Save a scatter plot as a picture of its own, with or without the clusters."""
    X, labels, names = _scattered(fit, sample, sample.labels if labelled else None)

    def draw(ax: Axes) -> None:
        if fit.scaling.kind == "geo":
            _in_degrees(plot(_flat_map(X), labels, ax=ax, columns=names[::-1]))
        else:
            plot(X, labels, ax=ax, columns=names)

    with _style():
        _picture(draw, SAVED).savefig(path, dpi=130, metadata={"Software": "ckmeans"})  # so the command may replace it


def is_projected(sample: Sample) -> bool:
    return bool(sample.values.shape[1] > 2)


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support|constrained_layout not applied")
        yield


def _names(fit: TableFit, suffix: str = "") -> list[str]:
    return [short(one.name) + suffix for one in fit.selection.inputs for _ in range(one.width)]


def _scattered(fit: TableFit, sample: Sample, labels: Any) -> tuple[NDArray[Any], Any, list[str]]:
    if is_projected(sample):
        return sample.scaled, labels, _names(fit)
    if fit.preparation.places:  # a category has no units of its own
        return sample.scaled, labels, _names(fit, ", scaled")
    return sample.values, labels, _names(fit)


def _is_readable(plane: Plane) -> bool:
    if len(plane.titles) > MOST_PROJECTED:
        return False
    points = plane.points / (np.abs(plane.points).max() or 1)
    present = np.unique(plane.codes)
    middles = np.array([np.median(points[plane.codes == code], axis=0) for code in present])
    nearest = present[((points[:, None] - middles) ** 2).sum(axis=2).argmin(axis=1)]
    return bool((nearest == plane.codes).mean() >= LEAST_RECOGNISED)


def _picture(draw: Draw, size: tuple[float, float]) -> Figure:
    picture = Figure(size, layout="constrained")
    draw(picture.subplots())
    return picture


def _svg(draw: Draw, size: tuple[float, float] = SCATTER) -> str:
    """A picture as the address of an <img>, inside which a browser runs nothing."""
    file = io.BytesIO()
    _picture(draw, size).savefig(file, format="svg", dpi=180, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def _in_pixels(ax: Axes) -> None:
    for dots in ax.collections:
        dots.set_rasterized(True)


def _flat_map(degrees: NDArray[Any]) -> NDArray[Any]:
    """Longitude and latitude, with the globe cut open where there are no places."""
    around = np.sort(degrees[:, 1] % 360)
    west = around[np.diff(around, prepend=around[-1] - 360).argmax()]
    return np.column_stack([(degrees[:, 1] % 360 - west) % 360 + west, degrees[:, 0]])


def _stretch(places: NDArray[Any]) -> float:
    """How much longer a degree of latitude is than one of longitude, in the middle of the map."""
    return 1 / max(float(np.cos(np.radians(places[:, 1].min() / 2 + places[:, 1].max() / 2))), 0.2)


def _map_size(places: NDArray[Any]) -> tuple[float, float]:
    width, height = np.ptp(places, axis=0)
    return MAP_WIDTH, MAP_WIDTH * float(np.clip(height * _stretch(places) / (width or 1), 0.45, 0.7))


def _map(ax: Axes, plane: Plane, colors: NDArray[np.intp]) -> None:
    draw_numbered(plane, ax, colors)
    ax.set_aspect(_stretch(plane.points), adjustable="datalim")
    _in_degrees(ax)


def _in_degrees(ax: Axes) -> None:
    ax.xaxis.set_major_formatter(lambda longitude, _: f"{(longitude + 180) % 360 - 180:g}")


def _sse_by_k(ax: Axes, curve: SseCurve, k: int) -> None:
    _curve(ax, "number of clusters, k", curve.ks, curve.sse)
    ax.axvline(k, color=COLORS[5], linestyle=":")


def _curve(ax: Axes, name: str, x: NDArray[Any] | None, sse: Any) -> None:
    ax.plot(np.arange(len(sse)) if x is None else x, sse, "o-", color=COLORS[0], markersize=3)
    ax.set(xlabel=name, ylabel="SSE")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.spines[["top", "right"]].set_visible(False)
