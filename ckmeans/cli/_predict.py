"""`ckmeans predict MODEL FILE`: give new rows to the clusters of a saved model."""

from __future__ import annotations

import sys
from argparse import Namespace

import numpy as np

from .._base.model_file import load
from .._report.words import account, reading_lines
from .._support.files import staging
from .._table.names import match_columns
from .._table.read import read_table
from .._table.select import check_rows, select
from .._table.text import count, some
from .._table.write import LABELLED, MODEL, PREDICTED, REPORT, check_outputs, write_labelled
from .._table_model import TableModel
from ._terminal import print_json, progress


def run(options: Namespace) -> None:
    model = load(options.model)
    if not isinstance(model, TableModel):
        model = TableModel.from_estimator(model)
    if options.output:
        check_outputs(options.output, [LABELLED], [options.file, options.model])
        if all((options.output / name).exists() for name in (LABELLED, MODEL, REPORT)):
            raise ValueError(f"{options.output / LABELLED} holds the rows of a fit; choose another place with -o")
    with progress() as step:
        table = read_table(options)
        width = model.estimator.n_features_in_
        unnamed = list(range(width)) if len(table.names) == width else None
        chosen = match_columns(model.columns, table.names) if model.columns else unnamed
        selection = select(table, options, chosen, geo=model.scaling.kind == "geo")
        if not model.columns and len(selection.columns) != width:
            raise ValueError(f"the model has {width} columns and no names, but the file has {some(selection.columns)}")
        X = model.scaling.apply(selection.values)
        check_rows(table, selection, X, model.scaling.kind, model.estimator.metric)
        step(f"Labelling {len(X):,} rows")
        labels, distances, far = model.locate_scaled(X)
        added = dict(zip(PREDICTED, (labels, distances.astype(np.float32), far), strict=True))
        if options.output:
            with staging(options.output, create=True) as folder, (folder / LABELLED).open("wb") as file:
                write_labelled(file, table, selection.usable, added)

    answer = account(table, selection)
    far_rows = table.rows[selection.usable][far]
    if options.json:
        every = np.full(len(table.rows), None)
        every[selection.usable] = labels
        sizes = np.bincount(labels, minlength=model.n_clusters_).tolist()
        print_json({"k": len(sizes), "sizes": sizes, "labels": every.tolist(), "far_rows": far_rows.tolist()} | answer)
        return
    lines = reading_lines(answer)
    lines.append(f"Far from every cluster: {count(len(far_rows), 'row')}{f': {some(far_rows)}' * far.any().item()}.")
    if options.output:
        print(*lines, f"Wrote {options.output / LABELLED}", sep="\n")
    else:
        write_labelled(sys.stdout.buffer, table, selection.usable, added)
        sys.stdout.flush()
        print(*lines, sep="\n", file=sys.stderr)
