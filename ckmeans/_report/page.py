"""Make report.html, one page that needs no other file, from the results of a fit."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from .._auto import AutoKMeans
from .._find_k.measure import gaps
from .._segments.table_fit import TableFit
from .._support.version import __version__
from .._table.text import count, figure
from . import words
from .plot import COLORS, plot, plot_pieces
from .sample import MOST_COMPARED, Sample, SseCurve

LARGE = (7.5, 4.6)  # inches: a picture across the page, and one of a pair
SMALL = (4.2, 2.8)
LONGEST_AXIS_NAME = 40
MOST_GAPS = 30
# Text stays text in the SVG, so that the browser draws any script; fixed ids make the same input give the same page.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "ckmeans", "text.usetex": False, "font.size": 9}


def render(title: str, answer: words.Answer, fit: TableFit, sample: Sample, curve: SseCurve | None) -> str:
    """The page, as HTML."""
    search = fit.search
    with _style():
        pictures = {"scatter": _svg(lambda ax: _scatter(ax, fit, sample, sample.labels))}
        if curve:
            pictures["sse"] = _svg(lambda ax: _sse_by_k(ax, curve, fit.n_clusters), SMALL)
        if search:
            pictures["pieces"] = _svg(lambda ax: plot_pieces(search, sample.scaled, ax=ax, columns=_scaled_names(fit)))
        if fit.estimator is not search:
            pictures["history"] = _svg(lambda ax: _curve(ax, "iteration", None, fit.estimator.sse_history_), SMALL)

    loader = jinja2.PackageLoader(__package__, "")
    page = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return page.get_template("report.html.jinja").render(
        title=title,
        answer=answer,
        words=words,
        pictures=pictures,
        colors=COLORS,
        gaps=_links(search) if search else _gaps(sample.scaled, sample.labels),
        sampled=count(len(sample.labels), "row") if len(sample.labels) < answer["rows_used"] else None,
        most_compared=MOST_COMPARED,
        version=__version__,
    )


def save_scatter(path: Path, fit: TableFit, sample: Sample, labelled: bool) -> None:
    """Save the page's scatter plot as a picture of its own, with or without the clusters."""
    with _style():
        picture = _picture(lambda ax: _scatter(ax, fit, sample, sample.labels if labelled else None))
        picture.savefig(path, dpi=130, metadata={"Software": "ckmeans"})  # so the command knows that it may replace it


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def _names(fit: TableFit) -> list[str]:
    return [one.name[:LONGEST_AXIS_NAME] for one in fit.selection.inputs for _ in range(one.width)]


def _scaled_names(fit: TableFit) -> list[str] | None:
    if fit.scaling.kind == "geo":  # on the globe, two columns have become three
        return None
    return _names(fit) if fit.scaling.kind == "none" else [f"{name}, scaled" for name in _names(fit)]


def _scatter(ax: Axes, fit: TableFit, sample: Sample, labels: NDArray[Any] | None) -> None:
    names = _names(fit)
    if fit.scaling.kind == "geo":
        _map(ax, sample.values, labels, names)
    else:
        plot(sample.scaled if len(names) > 2 or fit.preparation.places else sample.values, labels, ax=ax, columns=names)


def _picture(draw: Callable[[Axes], object], size: tuple[float, float] = LARGE) -> Figure:
    picture = Figure(size, layout="constrained")
    draw(picture.subplots())
    return picture


def _svg(draw: Callable[[Axes], object], size: tuple[float, float] = LARGE) -> str:
    """A picture as the address of an <img>, inside which a browser runs nothing."""
    file = io.BytesIO()
    _picture(draw, size).savefig(file, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def _map(ax: Axes, degrees: NDArray[Any], labels: NDArray[Any] | None, names: list[str]) -> None:
    """Longitude against latitude, cut open where there are no places."""
    around = np.sort(degrees[:, 1] % 360)
    west = around[np.diff(around, prepend=around[-1] - 360).argmax()]
    plot(
        np.column_stack([(degrees[:, 1] % 360 - west) % 360 + west, degrees[:, 0]]), labels, ax=ax, columns=names[::-1]
    )
    ax.xaxis.set_major_formatter(lambda longitude, _: f"{(longitude + 180) % 360 - 180:g}")


def _sse_by_k(ax: Axes, curve: SseCurve, k: int) -> None:
    _curve(ax, "number of clusters, k", curve.ks, curve.sse)
    ax.axvline(k, color=COLORS[5], linestyle=":")


def _curve(ax: Axes, name: str, x: NDArray[Any] | None, sse: Any) -> None:
    ax.plot(np.arange(len(sse)) if x is None else x, sse, "o-", color=COLORS[0], markersize=3)
    ax.set(xlabel=name, ylabel="SSE")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.spines[["top", "right"]].set_visible(False)


def _links(search: AutoKMeans) -> list[list[str]]:
    """The weakest link between each two groups or, within a single group, the links that came nearest to a gap."""
    links = np.sort(search.links_, order="evidence")
    ends = np.column_stack([links["a"], links["b"]])
    if search.n_clusters_ == 1:
        chosen = np.arange(len(links))[:-6:-1]
    else:
        ends = np.sort(search.piece_groups_[ends], axis=1)
        firsts = np.sort(np.unique(ends, axis=0, return_index=True)[1])
        chosen = firsts[ends[firsts, 0] != ends[firsts, 1]][:MOST_GAPS]
    rows = [["pieces" if search.n_clusters_ == 1 else "clusters", "gap", "spacing", "evidence", "decision"]]
    for link, (a, b) in zip(links[chosen], ends[chosen], strict=True):
        figures = [figure(link[field]) for field in ("intval", "aver", "evidence")]
        rows.append([f"{a} and {b}", *figures, f"{'merged' if link['merged'] else 'kept apart'}: {link['reason']}"])
    return rows


def _gaps(X: NDArray[Any], labels: NDArray[Any]) -> list[list[str]]:
    """The gap from each cluster to its nearest neighbour, narrowest first."""
    rows = [["clusters", "gap", "spacing"]]
    if 0 < labels.max() < MOST_COMPARED:
        found = gaps(X, labels)
        nearest = np.where(np.eye(len(found.cd), dtype=bool), np.inf, found.cd).argmin(axis=1)
        pairs = {(min(a, b), max(a, b)) for a, b in enumerate(nearest.tolist())}
        for a, b in sorted(pairs, key=lambda pair: found.intval[pair])[:MOST_GAPS]:
            rows.append([f"{a} and {b}", figure(found.intval[a, b]), figure(found.aver[[a, b]].mean())])
    return rows
