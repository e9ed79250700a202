"""A table whose cells are as they came, whichever format they came in."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .numbers import Cells
from .options import ReadOptions
from .text import printable


@dataclass
class Table:
    """The rows below a file's header, and what is needed to write them back the same way."""

    header: list[str]  # as in the file, so perhaps empty or repeated
    rows: NDArray[np.int64]  # each row's number as a spreadsheet shows it
    cells: list[Cells] = field(default_factory=list)  # a column for each name
    stored: dict[int, NDArray[np.float64]] = field(default_factory=dict)  # cells that the file holds as numbers
    days: dict[int, NDArray[np.float64]] = field(default_factory=dict)  # the lengths of durations
    row_names: set[int] = field(default_factory=set)  # the columns that pandas saved its index in
    categorical: set[int] = field(default_factory=set)  # those whose type says so
    array: NDArray[Any] | None = None  # a .npy file's numbers, which take the place of cells
    path: Path | None = None  # with the options that it was read by
    options: ReadOptions = field(default_factory=ReadOptions)
    title: str = "the table"
    library: Any = None  # that a DataFrame came from, as Narwhals names it
    encoding: str | None = "utf-8"  # None for a workbook, whose table goes back to a spreadsheet
    separator: str | None = None
    newline: str = "\n"
    read_as: dict[str, Any] = field(default_factory=dict)  # the guesses, for the answer

    @property
    def names(self) -> list[str]:
        return distinct_names(self.header)

    def only(self, rows: NDArray[np.bool_]) -> "Table":
        """Some rows of a table of cells."""
        return replace(
            self,
            rows=self.rows[rows],
            cells=[cells.filter(pa.array(rows)) for cells in self.cells],
            stored={i: values[rows] for i, values in self.stored.items()},
            days={i: values[rows] for i, values in self.days.items()},
        )


def filled_rows(columns: list[Cells]) -> NDArray[np.bool_]:
    """Which rows hold more than white space, nulls and NaN."""
    filled = np.zeros(len(columns[0]) if columns else 0, bool)
    for cells in columns:
        if filled.all():
            break
        if pa.types.is_string(cells.type):
            filled |= np.asarray(pc.not_equal(pc.utf8_trim_whitespace(cells), ""))
        else:
            filled |= ~np.asarray(pc.is_null(cells, nan_is_null=True))
    return filled


def distinct_names(header: list[str]) -> list[str]:
    """A distinct, printable name for each column."""
    seen: Counter[str] = Counter()
    names = []
    for i, cell in enumerate(header):
        name = base = printable(cell) or f"column {i + 1}"
        while seen[name]:
            seen[base] += 1
            name = f"{base} ({seen[base]})"
        seen[name] += 1
        names.append(name)
    return names


def is_stored_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def stored_numbers(values: Iterable[object]) -> NDArray[np.float64]:
    """The values that a workbook or JSON holds as numbers, which have no spelling to guess. The others are NaN."""
    return np.asarray(pa.array([str(v) if is_stored_number(v) else None for v in values], "string").cast("float64"))
