"""`segment`: from any table to its segments, in one call."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ._data import checks
from ._segments.options import FitOptions, check_ks
from ._support.extras import needing
from ._support.progress import Progress, showing
from ._table.options import ColumnOptions, ReadOptions
from ._table_model import TableModel

Names = str | Iterable[Any] | None


def segment(
    table: Any,
    k: int | Iterable[int] | None = None,
    *,
    columns: Names = None,
    drop: Names = None,
    describe: Names = None,
    codes: Names = None,
    text: str | None = None,
    text_model: Any = None,
    geo: Names = None,
    weight: str | None = None,
    categories: str = "related",
    blanks: str = "fill",
    wild: str = "tame",
    scale: str = "auto",
    metric: str = "euclidean",
    resolution: float = 1.0,
    groups: str = "useful",
    seed: Any = 0,
    min_size: float | None = None,
    max_size: float | None = None,
    equal: bool = False,
    init: str | None = None,
    runs: int | None = None,
    effort: str = "full",
    trace: bool = False,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    progress: Progress | None = None,
) -> TableModel:
    """Find the segments of a pandas, polars or Arrow table, an array, or a file. The options are the command's.

    Parameters
    ----------
    k : the number of segments, or several such as `range(3, 9)` to choose from. None finds it.
    columns, drop : use exactly these columns; or leave these out, as well as those that have nothing to say.
    describe : keep these columns, such as churn, out of the fit but in the profiles.
    codes : numeric columns that stand for categories.
    text, text_model : cluster the sentences of this column, with a model of this name on the hub, or in this folder.
    geo : cluster places on the globe, by these two columns of degrees, latitude first.
    weight : the column of the rows' weights.
    categories : which take part: those that are "related" to another column, "all", or "none".
    blanks : "fill" them from similar rows, or "skip" the rows that have any.
    wild : "tame" a cell that is far beyond its column, or "keep" it.
    scale : "auto", "standard", "log" or "none".
    metric : "euclidean", or "cosine" to compare rows by direction.
    resolution : above 1 the groups that are found are finer, and below 1 coarser.
    groups : "useful" replaces many or tiny weak groups by a few segments, and "all" gives them as they are found.
    seed : for the random choices.
    min_size, max_size, equal : with `k`, limits on each segment's rows or weight.
    init, runs, trace : with `k`, how a run starts, how many there are, and whether `answer()` has each iteration.
    effort : with `k`, "fast" fits thousands of clusters far sooner, at a slightly higher SSE.
    encoding, separator, decimal, header, sheet : how to read a file. Each is guessed unless it is given.
    progress : is told the name of each step. By default, only the embedding of text is shown, on standard error.
    """
    reading = ReadOptions.checked(encoding, separator, header, sheet)
    choosing = ColumnOptions(
        columns=_listed(columns),
        drop=_listed(drop),
        describe=_listed(describe),
        codes=_listed(codes),
        geo=_listed(geo),
        text=_listed(text),
        text_model=None if text_model is None else str(text_model),
        weight=_listed(weight),
        decimal=decimal,
        categories=categories,
        blanks=blanks,
    ).checked()
    fitting = FitOptions(
        ks=check_ks(k),
        scale=scale,
        wild=wild,
        metric=metric,
        seed=checks.check_seed(seed),
        resolution=resolution,
        groups=groups,
        init=init,
        runs=runs,
        effort=effort,
        trace=trace,
        min_size=min_size,
        max_size=max_size,
        equal=equal,
    )
    fitting.check(geo=bool(choosing.geo))
    with needing("cli"):
        from ._report.results import Results
        from ._segments.fit import fit_table
        from ._table.read import read_table
    with showing(progress, wanted=bool(text)) as step:
        fit = fit_table(read_table(table, reading), choosing, fitting, step)
    return TableModel.from_results(Results(fit))


def _listed(names: Any) -> tuple[str, ...]:
    if names is None:
        return ()
    return tuple(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else (str(names),)
