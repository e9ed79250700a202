"""`ckmeans FILE`: have a table fitted, print the answer, and write its files."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._report import words
from .._report.answer import describe
from .._report.results import TableFit
from .._report.trace import MOST_MEMBERS
from .._support.extras import require
from .._table.options import ColumnOptions
from .._table.read import read_table
from .._table.text import printable, some
from .._table.write import write_labelled
from .._table_fit import FitOptions, fit_table, sse_curve
from .._table_model import TableModel
from ._options import read_options
from ._outputs import AFTER, BEFORE, LABELLED, MODEL, REPORT, check_outputs, writing
from ._terminal import print_json, print_table, progress


def run(options: Namespace) -> None:
    names = [LABELLED, MODEL, REPORT]
    if options.trace:
        names += [BEFORE, AFTER]
    if options.output:
        check_outputs(options.output, names, [options.file])
    columns = ColumnOptions(options.columns or (), options.drop or (), options.geo, options.decimal, options.weight)
    how = FitOptions(options.k, options.scale, options.metric, options.seed, options.init, options.runs, options.trace)
    how = replace(how, min_size=options.min_size, max_size=options.max_size, equal=options.equal)
    with progress() as step:
        fit = fit_table(read_table(options.file, read_options(options)), columns, how, step)
        answer = describe(fit)
        if options.output:
            step("Writing")
            title = "standard input" if options.file == "-" else printable(Path(options.file).name)
            with writing(options.output, outdated=[BEFORE, AFTER]) as folder:
                _write(folder, title, fit, answer)
            answer["files"] = [str(options.output / name) for name in names]
    if options.json:
        print_json(answer)
    else:
        _print(answer)


def _write(folder: Path, title: str, fit: TableFit, answer: words.Answer) -> None:
    page = require("ckmeans._report.page", "cli")  # matplotlib is slow to load, so only on use
    with (folder / LABELLED).open("wb") as file:
        write_labelled(file, fit.table, fit.selection.usable, {"cluster": fit.estimator.labels_})
    TableModel.from_fit(fit.estimator, fit.selection.columns, fit.scaling, fit.scaled).save(folder / MODEL)
    sample = fit.sample()
    (folder / REPORT).write_text(page.render(title, answer, fit, sample, sse_curve(fit, sample)), encoding="utf-8")
    if fit.trace:
        page.save_scatter(folder / BEFORE, fit, sample, labelled=False)
        page.save_scatter(folder / AFTER, fit, sample, labelled=True)


def _print(answer: words.Answer) -> None:
    print(*words.reading_lines(answer), words.scaling_line(answer), sep="\n")
    if "trace" in answer:
        _print_trace(answer["trace"])
    print("", words.verdict(answer), words.sse_line(answer), *words.partition_lines(answer), sep="\n")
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


def _print_trace(steps: list[dict[str, Any]]) -> None:
    for step in steps:
        if step["iteration"] == 0:
            print(f"\nRun {step['run']}, starting points: {some([_point(c) for c in step['centers']], 20)}")
        print(f"  Iteration {step['iteration']}: SSE {step['sse']:.6g}")
        for center, size, members in zip(step["centers"], step["sizes"], step["members"], strict=True):
            print(f"    centre {_point(center)}: rows {some(members, MOST_MEMBERS, size)}")
    ends = {step["run"]: step["sse"] for step in steps}
    print(f"\nThe runs end at SSE {', '.join(f'{sse:.6g}' for sse in ends.values())}. The lowest is kept.")


def _point(center: list[float]) -> str:
    return f"({some([f'{value:.5g}' for value in center], 8)})"
