"""`ckmeans predict MODEL FILE`: give new rows to the clusters of a saved model."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import BinaryIO

import numpy as np

from .._report import words
from .._report.answer import account, describe_prediction
from .._report.results import TablePrediction
from .._table.read import read_table
from .._table.write import PREDICTED, write_labelled
from .._table_fit import predict_table
from .._table_model import TableModel, load
from ._options import read_options
from ._outputs import LABELLED, check_outputs, writing
from ._terminal import print_json, progress


def run(options: Namespace) -> None:
    model = load(options.model)
    if not isinstance(model, TableModel):
        model = TableModel.from_estimator(model)
    if options.output:
        check_outputs(options.output, [LABELLED], [options.file, options.model])
    with progress() as step:
        table = read_table(options.file, read_options(options))
        prediction = predict_table(model, table, options.decimal, step)
        if options.output:
            with writing(options.output) as folder, (folder / LABELLED).open("wb") as file:
                _write(file, prediction)

    if options.json:
        print_json(describe_prediction(prediction))
        return
    lines = [*words.reading_lines(account(table, prediction.selection)), words.far_line(prediction.far_rows)]
    if options.output:
        print(*lines, f"Wrote {options.output / LABELLED}", sep="\n")
    else:
        _write(sys.stdout.buffer, prediction)
        sys.stdout.flush()
        print(*lines, sep="\n", file=sys.stderr)


def _write(file: BinaryIO, prediction: TablePrediction) -> None:
    columns = (prediction.labels, prediction.distances.astype(np.float32), prediction.far)
    write_labelled(file, prediction.table, prediction.selection.usable, dict(zip(PREDICTED, columns, strict=True)))
