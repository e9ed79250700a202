"""`ckmeans FILE`: call `segment`, print the answer, and write its files."""

from __future__ import annotations

from argparse import Namespace
from inspect import signature
from pathlib import Path

from .._report.results import Results
from .._segment import segment
from .._support.extras import require
from .._support.progress import showing
from .._table.write import write_labelled
from .._table_model import TableModel
from ._json import print_json
from ._outputs import AFTER, BEFORE, LABELLED, MODEL, REPORT, check_outputs, writing


def run(options: Namespace) -> None:
    names = [LABELLED, MODEL, REPORT]
    if options.trace:
        names += [BEFORE, AFTER]
    if options.output:
        check_outputs(options.output, names, [options.file])
    given = {name: value for name, value in vars(options).items() if name in signature(segment).parameters}
    files = []
    with showing() as step:
        model = segment(options.file, **given, progress=step)
        results = model.results()
        step("Explaining")
        answer = results.answer
        if options.output:
            step("Writing")
            with writing(options.output, outdated=[BEFORE, AFTER]) as folder:
                _write(folder, model, results, options.examples)
            files = [str(options.output / name) for name in names]
    if options.json:
        print_json(answer | {"files": files} if files else answer)
        return
    print(results.text())
    if files:
        print(f"\nWrote {', '.join(files)}")


def _write(folder: Path, model: TableModel, results: Results, examples: bool) -> None:
    fit = results.fit
    with (folder / LABELLED).open("wb") as file:
        write_labelled(file, fit.table, fit.selection.usable, {"cluster": fit.estimator.labels_})
    model.save(folder / MODEL)
    model.report(folder / REPORT, examples)
    if fit.trace:
        pictures = require("ckmeans._report.pictures", "cli")
        pictures.save_scatter(folder / BEFORE, fit, results.sample, labelled=False)
        pictures.save_scatter(folder / AFTER, fit, results.sample, labelled=True)
