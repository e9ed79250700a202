"""`ckmeans FILE`: read a table, scale it, cluster it, and give the answer."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .. import AutoKMeans, KMeans
from .._report import words
from .._support.extras import require
from .._support.files import staging
from .._table.blocks import mean_and_spread
from .._table.names import find_columns
from .._table.read import Table, read_table
from .._table.scaling import Scaling
from .._table.select import Selection, check_rows, select
from .._table.text import count, printable
from .._table.write import LABELLED, MODEL, REPORT, check_outputs, write_labelled
from .._table_model import TableModel
from ._terminal import print_json, print_table, progress
from ._trace import Trace, print_trace

# Spreads this far apart differ 25-fold in variance, so the narrow column would have next to no say. Groups that lie
# side by side along one column stretch it a few times, which is no reason to rescale.
FAR_APART = 5


def run(options: Namespace) -> None:
    files = [LABELLED, MODEL, REPORT, *["before.png", "after.png"] * options.trace]
    if options.output:
        check_outputs(options.output, files, [options.file])
    with progress() as step:
        table = read_table(options)
        selection = _select(table, options)
        kind, reason = _choose_scaling(selection, options)
        scaling = Scaling.fit(kind, selection.values)
        X = scaling.apply(selection.values)
        check_rows(table, selection, X, kind, options.metric)

        step(f"Clustering {len(X):,} rows")
        trace = Trace(scaling, table.rows[selection.usable]) if options.trace else None
        estimator, search = _fit(X, options, trace)
        answer = _describe(selection, scaling, X, estimator, search) | words.account(table, selection)
        answer |= {"k_asked": options.k, "scale": kind, "scale_reason": reason, "metric": options.metric}
        if trace:
            answer["trace"] = trace.steps

        if options.output:
            step("Writing")
            report = require("ckmeans._report.page", "cli")  # matplotlib is slow to load, so only on use
            title = "standard input" if options.file == "-" else printable(Path(options.file).name)
            with staging(options.output, create=True) as folder:
                with (folder / LABELLED).open("wb") as file:
                    write_labelled(file, table, selection.usable, {"cluster": estimator.labels_})
                TableModel.from_fit(estimator, selection.columns, scaling, X).save(folder / MODEL)
                report.write_report(folder, title, answer, selection.values, X, estimator, search)
            answer["files"] = [str(options.output / name) for name in files]
    print_json(answer) if options.json else _print(answer)


def _select(table: Table, options: Namespace) -> Selection:
    wanted = [options.geo] if options.geo else options.columns
    chosen = find_columns(wanted, table.names) if wanted else None
    if options.geo and len(chosen or ()) != 2:
        raise ValueError("--geo takes two columns, latitude first: --geo LAT,LON")
    selection = select(table, options, chosen, find_columns(options.drop or [], table.names), bool(options.geo))
    if options.k and options.k > len(selection.values):
        raise ValueError(f"-k is {options.k}, but only {count(len(selection.values), 'row')} can be used")
    return selection


def _choose_scaling(selection: Selection, options: Namespace) -> tuple[str, str | None]:
    """The kind of scaling and, if the command chose to standardise, why."""
    if options.geo or options.scale != "auto":
        return "geo" if options.geo else options.scale, None
    if options.metric == "cosine":
        return "none", None
    spread = mean_and_spread(selection.values)[1]
    order = [i for i in np.argsort(spread) if spread[i] > 0] or [0]
    narrow, wide = order[(len(order) - 1) // 10], order[-1]  # a few near-constant columns among many don't count
    if spread[wide] <= FAR_APART * spread[narrow]:
        return "none", None
    names, ratio = selection.columns, spread[wide] / spread[narrow]
    return "standard", f"{names[wide]} spreads {ratio:,.0f} times as wide as {names[narrow]}"


def _fit(X: Any, options: Namespace, trace: Trace | None) -> tuple[Any, AutoKMeans | None]:
    """The estimator whose clusters are the answer, and the one that searched for k."""
    shared = {"metric": options.metric, "random_state": options.seed}
    if options.k:
        init, runs = options.init or "k-means++", options.runs or "auto"
        return KMeans(options.k, init=init, n_init=runs, callback=trace, **shared).fit(X), None
    search = AutoKMeans(**shared).fit(X)
    if search.n_clusters_ > 1 or not len(search.next_k_):
        return search, search
    return KMeans(int(search.next_k_[0]), **shared).fit(X), search  # with no gap to follow, compact parts are best


def _describe(
    selection: Selection, scaling: Scaling, X: Any, estimator: Any, search: AutoKMeans | None
) -> words.Answer:
    sizes = np.bincount(estimator.labels_)
    centers, contrast = words.profiles(selection.values, estimator.labels_, len(sizes))
    if scaling.kind == "log":  # in the original units, a long tail would hide every other difference
        contrast = words.profiles(X, estimator.labels_, len(sizes))[1]
    if scaling.kind == "geo":
        centers, contrast = scaling.undo(estimator.cluster_centers_), np.zeros_like(contrast)
        apart = [words.place(*center) for center in centers.tolist()]
    else:
        apart = [words.sets_apart(selection.columns, row) for row in contrast]
    firmness = search.firmness_.tolist() if search and search.n_clusters_ > 1 else []
    return {
        "k": len(sizes),
        "k_found": int(search.n_clusters_) if search else None,
        "confidence": words.confidence(min(firmness)) if firmness else None,
        "firmness": firmness,
        "next_k": search.next_k_.tolist() if search else [],
        "sse": float(estimator.inertia_),
        "sizes": sizes.tolist(),
        "centers": centers.tolist(),
        "sets_apart": apart,
        "contrast": contrast.tolist(),
    }


def _print(answer: words.Answer) -> None:
    print(*words.reading_lines(answer), words.scaling_line(answer), sep="\n")
    if "trace" in answer:
        print_trace(answer["trace"])
    print("", words.verdict(answer), words.sse_line(answer), sep="\n")
    clusters = words.cluster_table(answer)
    print_table(clusters, left=range(3, 5))
    centers = words.center_table(answer)
    if len(centers[0]) > len(centers):  # the longer side runs down the page
        centers = [list(row) for row in zip(*centers, strict=True)]
        centers[0] = ["centre", *(f"cluster {i}" for i in centers[0][1:])]
    else:
        centers[0][0] = "centre"
    print_table(centers, left=[0])
    if note := words.cut_short(answer):
        print(f"\n{note}")
    if "files" in answer:
        print(f"\nWrote {', '.join(answer['files'])}")
