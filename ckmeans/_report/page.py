"""Write report.html, one page that needs no other file, and the pictures of a traced fit."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from .. import AutoKMeans, KMeans, __version__, gaps
from .._table.text import count, figure
from .._table.write import REPORT
from . import words
from .plot import COLORS, plot, plot_pieces

SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 2_000_000  # the pictures and the SSE curve need no more to look the same
MOST_GAPS = 30
# Text stays text in the SVG, so that the browser draws any script; fixed ids make the same input give the same page.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "ckmeans", "text.usetex": False, "font.size": 9}


def write_report(
    folder: Path,
    title: str,
    answer: words.Answer,
    values: NDArray[Any],
    scaled: NDArray[Any],
    estimator: Any,
    search: AutoKMeans | None,
) -> None:
    rows = _sample(estimator.labels_, values.shape[1])
    values, scaled, labels = values[rows], scaled[rows].astype(np.float64), estimator.labels_[rows]
    if answer["metric"] == "cosine":
        values = scaled = scaled / np.linalg.norm(scaled, axis=1, keepdims=True)
    names = [name[:40] for name in answer["columns"]]

    def scatter(ax: Axes, labels: NDArray[Any] | None = labels) -> None:
        if answer["scale"] == "geo":
            _map(ax, values, labels, names)
        else:
            plot(scaled if len(names) > 2 else values, labels, ax=ax, columns=names)

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        pictures = {"scatter": _svg(scatter), "sse": _svg(lambda ax: _sse_by_k(ax, scaled, answer), (4.2, 2.8))}
        if search:
            axes = names if answer["scale"] == "none" else [f"{name}, scaled" for name in names]
            columns = None if answer["scale"] == "geo" else axes  # on the globe, two columns have become three
            pictures["pieces"] = _svg(lambda ax: plot_pieces(search, scaled, ax=ax, columns=columns))
        if estimator is not search:
            pictures["history"] = _svg(lambda ax: _curve(ax, "iteration", None, estimator.sse_history_), (4.2, 2.8))
        if "trace" in answer:
            _picture(lambda ax: scatter(ax, None)).savefig(folder / "before.png", dpi=130)
            _picture(scatter).savefig(folder / "after.png", dpi=130)

    loader = jinja2.PackageLoader(__package__, "")
    page = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    html = page.get_template("report.html.jinja").render(
        title=title,
        answer=answer,
        words=words,
        pictures=pictures,
        colors=COLORS,
        gaps=_links(search) if search else _gaps(scaled, labels),
        sampled=count(len(rows), "row") if len(rows) < answer["rows_used"] else None,
        version=__version__,
    )
    (folder / REPORT).write_text(html, encoding="utf-8")


def _sample(labels: NDArray[Any], width: int) -> NDArray[np.intp]:
    """Random rows, and at least one of each cluster."""
    size = min(len(labels), SAMPLE_ROWS, max(500, SAMPLE_CELLS // width))
    rows = np.random.default_rng(0).choice(len(labels), size, replace=False)
    unseen = np.flatnonzero(np.bincount(labels[rows], minlength=labels.max() + 1)[labels] == 0)
    return np.union1d(rows, unseen[np.unique(labels[unseen], return_index=True)[1]])


def _picture(draw: Callable[[Axes], object], size: tuple[float, float] = (7.5, 4.6)) -> Figure:
    picture = Figure(size, layout="constrained")
    draw(picture.subplots())
    return picture


def _svg(draw: Callable[[Axes], object], size: tuple[float, float] = (7.5, 4.6)) -> str:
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


def _sse_by_k(ax: Axes, X: NDArray[Any], answer: words.Answer) -> None:
    k = answer["k"]
    ks = np.union1d(np.linspace(1, max(10, 2 * k), 10).astype(int), [k])
    ks = ks[ks <= len(X)]
    with warnings.catch_warnings(action="ignore"):  # about fewer distinct rows than k, where SSE is simply 0
        sse = [KMeans(int(n), random_state=0).fit(X).inertia_ * answer["rows_used"] / len(X) for n in ks]
    _curve(ax, "number of clusters, k", ks, sse)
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
    if labels.max() > 0:
        found = gaps(X, labels)
        nearest = np.where(np.eye(len(found.cd), dtype=bool), np.inf, found.cd).argmin(axis=1)
        pairs = {(min(a, b), max(a, b)) for a, b in enumerate(nearest.tolist())}
        for a, b in sorted(pairs, key=lambda pair: found.intval[pair])[:MOST_GAPS]:
            rows.append([f"{a} and {b}", figure(found.intval[a, b]), figure(found.aver[[a, b]].mean())])
    return rows
