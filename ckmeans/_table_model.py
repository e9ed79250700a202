"""A fitted estimator with the whole preparation of its table, for rows as they come; and `load`."""

from __future__ import annotations

import copy
import html
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._auto import AutoKMeans
from ._base import model_file, state
from ._data import frames
from ._data.checks import are_text, column_names
from ._data.opening import open_array
from ._kmeans import KMeans
from ._minibatch import MiniBatchKMeans
from ._prepare.preparation import Preparation
from ._prepare.scaling import Scaling
from ._segments.norms import Norms, Rows
from ._segments.prediction import Prediction, for_all_rows
from ._segments.reach import guessed_reach, measured_reach, reaching_centers
from ._support.extras import needing
from ._support.files import staging
from ._support.progress import Progress
from ._support.types import Doubles, Indices, Labels
from ._table.blocks import as_matrix, usable_rows
from ._table.inputs import Input
from ._table.options import ReadOptions, check_decimal
from ._table.text import some

if TYPE_CHECKING:
    from ._report.results import Results
    from ._table.selection import Selection
    from ._table.table import Table

ESTIMATORS = {kind.__name__: kind for kind in (KMeans, AutoKMeans, MiniBatchKMeans)}


@dataclass(eq=False, repr=False)
class TableModel:
    """What `segment` returns, the `ckmeans` command saves as model.json, and `load` reads back."""

    estimator: Any  # fitted on the prepared rows
    preparation: Preparation
    reach: Doubles  # for each centre (each anchor, in AutoKMeans), the distance where "far" begins
    norms: Norms | None = None  # None in a model of version 1, and around a bare estimator
    unlabelled: Indices = field(default_factory=lambda: np.zeros(0, np.int64))  # the fit's rows with no segment
    _results: Results | None = None  # they hold the table, so they are never saved

    def __post_init__(self) -> None:
        self.preparation.check(self.estimator.n_features_in_)
        shape = (len(reaching_centers(self.estimator)),)
        if self.reach.dtype.kind != "f" or self.reach.shape != shape or not (self.reach >= 0).all():
            raise ValueError("reach must have a distance for each centre")
        if self.norms:
            self.norms.check(self.preparation, self.n_clusters_, self.estimator.n_features_in_)
        last = len(getattr(self.estimator, "labels_", ())) + np.size(self.unlabelled) - 1
        state.check_array(self.unlabelled, "unlabelled", state.INTEGERS, (len(np.unique(self.unlabelled)),), 0, last)

    @classmethod
    def from_results(cls, results: Results) -> TableModel:
        fit = results.fit
        reach = measured_reach(fit.estimator, fit.scaled, fit.wild.rows)
        return cls(fit.estimator, fit.preparation, reach, fit.norms, np.flatnonzero(~fit.selection.usable), results)

    @classmethod
    def from_estimator(cls, estimator: Any) -> TableModel:
        """Wrap an estimator whose rows are no longer at hand."""
        estimator = copy.copy(estimator)
        names = list(vars(estimator).pop("feature_names_in_", []))
        return cls(estimator, _plain(names, Scaling(), estimator), guessed_reach(estimator))

    @property
    def columns(self) -> list[str]:
        """The columns that took part. Empty if they had no names."""
        return [one.name for one in self.preparation.inputs if one.name]

    @property
    def scaling(self) -> Scaling:
        return self.preparation.scaling

    @property
    def n_clusters_(self) -> int:
        return len(self.estimator.cluster_centers_)

    @property
    def labels_(self) -> Labels:
        """The segment of each row of the fitted table, or -1 for a row that could get none."""
        usable = np.ones(len(self.estimator.labels_) + len(self.unlabelled), bool)
        usable[self.unlabelled] = False
        return for_all_rows(self.estimator.labels_, usable)

    @property
    def cluster_centers_(self) -> NDArray[Any]:
        """The estimator's centres, in the original units. A category has NaN."""
        return self.preparation.undo(self.estimator.cluster_centers_)

    def predict(self, X: Any, **reading: Any) -> Labels:
        """Each row's segment, or -1. A table's columns are matched by name, and an array's by position.

        `reading` is any of `segment`'s encoding, separator, decimal, header and sheet.
        """
        prediction = self._put(X, **reading)
        return for_all_rows(prediction.rows.labels, prediction.usable)

    def locate(self, X: Any, **reading: Any) -> tuple[Labels, Doubles, NDArray[np.bool_]]:
        """Each row's segment, its scaled distance to the nearest centre, and whether it is far from every segment."""
        prediction = self._put(X, **reading)
        distances, far = prediction.distances_and_far
        usable = prediction.usable
        labels = for_all_rows(prediction.rows.labels, usable)
        return labels, for_all_rows(distances, usable, np.nan), for_all_rows(far, usable, False)

    def answer(self) -> dict[str, Any]:
        """All that is known of the segments, as the command's --json prints it."""
        return copy.deepcopy(self.results().answer)

    def summary(self) -> str:
        """The answer in words, as the command prints it."""
        return self.results().text()

    def profiles(self) -> Any:
        """Each column by segment, beside all rows, as a table of the library that the fitted one came from."""
        return self.results().profiles()

    def report(self, path: str | os.PathLike[str], examples: bool = False) -> None:
        """Write the report, one HTML page. With `examples` it shows each segment's most typical rows."""
        page = self.results().page(examples)
        target = Path(path).resolve()
        with staging(target.parent) as folder:
            (folder / target.name).write_text(page, encoding="utf-8")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `ckmeans.load`. It holds no row of the table."""
        table = {
            "columns": self.columns,
            "scaling": model_file.encode_fields(self.scaling),
            "reach": model_file.encode(self.reach),
        }
        if self.norms:
            table |= self.preparation.encode()
            table |= {"norms": model_file.encode_fields(self.norms), "unlabelled": model_file.encode(self.unlabelled)}
        model_file.write(model_file.describe(self.estimator) | {"table": table}, path)

    def __repr__(self) -> str:
        return f"<TableModel: {self.n_clusters_} segments by {some(self.columns) or 'unnamed columns'}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_results": None}

    def _repr_html_(self) -> str | None:
        if self._results is None:
            return None
        page = html.escape(self._results.page(examples=False))
        return f'<iframe sandbox srcdoc="{page}" title="Segments" style="width:100%;height:48rem;border:0"></iframe>'

    def results(self) -> Results:
        """For the command: the fit behind this model."""
        if self._results is None:
            raise ValueError("a saved model does not hold the table that it was fitted to; ask the result of segment")
        return self._results

    def _put(self, X: Any, decimal: str | None = None, **reading: Any) -> Prediction:
        if (array := self._as_array(X)) is None:
            with needing("cli"):
                from ._table.read import read_table

                table = read_table(X, self._how_to_read(X, reading))
            return self.predict_table(table, decimal and check_decimal(decimal))[1]
        width = sum(one.width for one in self.preparation.inputs)
        if array.shape[1] != width:
            raise ValueError(f"X has {array.shape[1]} columns, but the model takes {width}")
        if self.norms is None:
            return self._predict(array, np.ones(len(array), bool), np.zeros(width, np.int64))
        return self._predict(*usable_rows(array, list(range(width)), fill=self.preparation.filler is not None))

    def _how_to_read(self, X: Any, given: dict[str, Any]) -> ReadOptions:
        """Another file is guessed afresh, but the fitted one is read as it was."""
        fitted = self._results and self._results.fit.table
        same = fitted and isinstance(X, str | os.PathLike) and Path(X).resolve() == fitted.path
        return ReadOptions.checked(**vars(fitted.options if fitted and same else ReadOptions()) | given)

    def _as_array(self, X: Any) -> NDArray[Any] | None:
        """X's numbers, if there is nothing else to read in it. That needs NumPy alone, and is far quicker."""
        if isinstance(X, str | os.PathLike):
            return None
        if self.norms is None:
            return self._whole_numbers(X)
        inputs = self.preparation.inputs
        if isinstance(X, np.ndarray | list):
            if self.preparation.places or any(one.kind == "text" for one in inputs):
                raise ValueError(f"the model reads words, so it takes a table with the columns {self.columns}")
            array = as_matrix(X)
            by_number = all(one.name.startswith("column ") for one in inputs) and array.shape[1] > len(inputs)
            return None if by_number else array
        has_totals = frames.is_frame(X) and len(X) > 2 and find_spec("pyarrow")  # or might have, which the readers see
        if frames.is_frame(X) and not has_totals and all(one.kind == "number" and one.name in X for one in inputs):
            numbers = X[self.columns]
            if numbers.shape[1] == len(inputs) and frames.number_type(numbers) is not None:  # a name may repeat
                return frames.to_array(numbers, np.dtype(np.float64))
        return None

    def _whole_numbers(self, X: Any) -> NDArray[Any]:
        """For a model that cannot fill a blank, and so refuses one."""
        if self.columns and (names := column_names(X)) is not None and are_text(names):
            if missing := [name for name in self.columns if name not in names]:
                raise ValueError(f"X lacks the model's columns {missing}")
            X = X[self.columns]
        return np.asarray(open_array(X).rows)

    def predict_table(
        self, table: Table, decimal: str | None = None, progress: Progress = lambda step: None
    ) -> tuple[Selection, Prediction]:
        """For the command, which has read the table already."""
        from ._table.match import select_for_model
        from ._table.selection import check_degrees, check_directions

        geo = self.scaling.kind == "geo"
        fill = self.preparation.filler is not None
        selection = select_for_model(table, self.preparation.inputs, decimal, geo, fill, progress)
        if geo:
            check_degrees(table, selection)
        progress(f"Labelling {len(selection.values):,} rows")
        directed = self.estimator.metric == "cosine"
        check = (lambda scaled: check_directions(table, selection, scaled)) if directed else None
        return selection, self._predict(selection.values, selection.usable, selection.blanks, check)

    def _predict(
        self,
        values: NDArray[Any],
        usable: NDArray[np.bool_],
        blanks: NDArray[np.int64],
        check: Callable[[NDArray[Any]], None] | None = None,
    ) -> Prediction:
        scaled, wild = self.preparation.apply(values)
        if check:
            check(scaled)
        labels = self.estimator.predict(scaled) if len(scaled) else np.zeros(0, np.int32)
        rows = Rows(self.preparation, scaled, wild, blanks, labels, self.estimator)
        prediction = Prediction(rows, usable, self.reach, self.norms, self.norms.drift(rows) if self.norms else [])
        for message in prediction.warnings:
            warnings.warn(message, stacklevel=4)
        return prediction


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or the `ckmeans` command wrote.

    An estimator comes back as its own class. A table's model comes back as a `TableModel`, which takes rows in their
    original units. A file that is not a whole model raises `ValueError`.
    """
    with model_file.reading(path) as document:
        if document["estimator"] not in ESTIMATORS:
            raise ValueError(f"{document['estimator']!r} is no estimator")
        estimator = model_file.restore(ESTIMATORS[document["estimator"]], document)
        if "table" not in document:
            return estimator
        table = document["table"]
        scaling = model_file.decode_fields(Scaling, table["scaling"])
        reach = model_file.decode(table["reach"])
        if table.keys() == {"columns", "scaling", "reach"}:
            return TableModel(estimator, _plain(table["columns"], scaling, estimator), reach)
        preparation = Preparation.decode(table, scaling)
        norms = model_file.decode_fields(Norms, table["norms"])
        return TableModel(estimator, preparation, reach, norms, model_file.decode(table["unlabelled"]))


def _plain(names: list[str], scaling: Scaling, estimator: Any) -> Preparation:
    """The preparation of whole rows of numbers, which may have no names."""
    width = scaling.check(estimator.n_features_in_)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"columns must be {width} names")
    return Preparation([Input(name) for name in names or [""] * width], scaling)
