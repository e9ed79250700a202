"""`ckmeans predict MODEL FILE`: give new rows to the clusters of a saved model."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import BinaryIO

import numpy as np

from .._report import words
from .._report.answer import describe_prediction
from .._report.decisions import flaw_lines
from .._segments.prediction import Prediction
from .._support.progress import showing
from .._table.options import ReadOptions
from .._table.read import read_table
from .._table.table import Table
from .._table.write import PREDICTED, write_labelled
from .._table_model import TableModel, load
from ._json import print_json
from ._outputs import LABELLED, check_outputs, writing


def run(options: Namespace) -> None:
    model = load(options.model)
    if not isinstance(model, TableModel):
        model = TableModel.from_estimator(model)
    if options.output:
        check_outputs(options.output, [LABELLED], [options.file, options.model])
    with showing() as step:
        table = read_table(
            options.file, ReadOptions(options.encoding, options.separator, options.header, options.sheet)
        )
        selection, prediction = model.predict_table(table, options.decimal, step)
        answer = describe_prediction(table, selection, prediction)
        if options.output:
            with writing(options.output) as folder, (folder / LABELLED).open("wb") as file:
                _write(file, table, prediction)

    if options.json:
        print_json(answer)
        return
    lines = [*words.reading_lines(answer), *selection.notes, *flaw_lines(answer), words.far_line(answer["far_rows"])]
    lines += words.unusual_lines(answer)
    if options.output:
        print(*lines, f"Wrote {options.output / LABELLED}", sep="\n")
    else:
        _write(sys.stdout.buffer, table, prediction)
        sys.stdout.flush()
        print(*lines, sep="\n", file=sys.stderr)


def _write(file: BinaryIO, table: Table, prediction: Prediction) -> None:
    distances, far = prediction.distances_and_far
    columns = (prediction.rows.labels, distances.astype(np.float32), far)
    write_labelled(file, table, prediction.usable, dict(zip(PREDICTED, columns, strict=True)))
