"""Make a table of typed columns: a Parquet file's, or a pandas, polars or Arrow table's."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .._support.extras import require
from .numbers import Cells, as_text
from .table import Table, distinct_names
from .vectors import is_list_of_numbers

FIRST_ROW = 2  # of a DataFrame, as of the file that it would be saved to, below the header


def from_frame(source: Any) -> Table:
    narwhals = require("narwhals", "cli")
    if isinstance(source, pa.RecordBatch):
        source = pa.table(source)
    source, header = _with_distinct_names(source)
    frame = narwhals.from_native(source, allow_series=True, pass_through=True)
    if isinstance(frame, narwhals.Series):
        frame = frame.to_frame()
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        raise TypeError(f"expected a pandas, polars or Arrow table, an array or a path, not a {type(source).__name__}")
    columns = [_to_arrow(series) for series in frame.iter_columns()]
    table = from_arrow(pa.table(columns, [str(name) for name in header or frame.columns]), "DataFrame")
    table.rows += FIRST_ROW - 1
    table.library = frame.implementation
    return table


def _with_distinct_names(source: Any) -> tuple[Any, list[Any] | None]:
    """The table as Narwhals takes it, and its own names. pandas and Arrow let a name repeat, and polars does not."""
    if isinstance(source, pa.Table):
        return source.rename_columns(distinct_names(source.column_names)), source.column_names
    if isinstance(source, pd.DataFrame) and not source.columns.is_unique:
        return source.set_axis(range(source.shape[1]), axis=1), list(source.columns)
    return source, None


def like(table: Table, frame: Any) -> Any:
    """A pandas DataFrame as one of the library that the table came from."""
    if table.library is None or table.library.is_pandas():
        return frame
    narwhals = require("narwhals", "cli")
    return narwhals.from_arrow(pa.Table.from_pandas(frame, preserve_index=False), backend=table.library).to_native()


def from_arrow(source: Any, kind: str) -> Table:
    """Numbers and lists of them stay as they are, and all else becomes text."""
    table = Table(source.column_names, np.arange(1, len(source) + 1), read_as={"format": kind})
    indexes = (source.schema.pandas_metadata or {}).get("index_columns", [])
    for i, (field, column) in enumerate(zip(source.schema, source.columns, strict=True)):
        if field.name in indexes:
            table.row_names.add(i)
        if pa.types.is_dictionary(field.type):
            table.categorical.add(i)
        if _is_pandas_type(field):
            column = _spelled_by_pandas(column)
        elif pa.types.is_decimal(field.type):
            table.stored[i] = np.asarray(column.cast(pa.float64()))
        elif pa.types.is_duration(field.type):
            table.days[i] = np.asarray(column) / np.timedelta64(1, "D")
        table.cells.append(_as_cells(column))
    for index in indexes:
        if isinstance(index, dict) and index.get("name") is not None:  # a range, of which pandas saves only the ends
            values = np.arange(index["start"], index["stop"], index["step"])
            if len(values) == len(source):
                table.row_names.add(len(table.cells))
                table.header.append(str(index["name"]))
                table.cells.append(pa.chunked_array([values]))
    return table


def _to_arrow(series: Any) -> Cells:
    try:
        return series.to_arrow()
    except (pa.ArrowException, TypeError, OverflowError):  # such as numbers with a word among them
        blanks = series.is_null().to_list()
        return _spelled([None if blank else cell for cell, blank in zip(series.to_list(), blanks, strict=True)])


def _is_pandas_type(field: Any) -> bool:
    """A Period or an Interval, which Arrow holds as bare numbers."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    return str(getattr(kind, "extension_name", "")).startswith("pandas.")


def _spelled_by_pandas(column: Cells) -> Cells:
    if pa.types.is_dictionary(column.type):
        return pa.chunked_array(
            [_spelled_by_pandas(part.dictionary).chunk(0).take(part.indices) for part in column.chunks]
        )
    values = column.type.to_pandas_dtype().__from_arrow__(column)
    return _spelled([None if blank else value for value, blank in zip(values, values.isna(), strict=True)])


def _as_cells(column: Cells) -> Cells:
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or is_list_of_numbers(column):
        return column
    if not pa.types.is_duration(column.type):  # Arrow would leave its unit out
        with suppress(pa.ArrowException):
            return as_text(column)
    return as_text(_spelled(column.to_pylist()))


def _spelled(cells: Any) -> Cells:
    """As Python spells them."""
    return pa.chunked_array([pa.array([None if cell is None else str(cell) for cell in cells], pa.string())])
