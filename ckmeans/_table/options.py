"""What a user may say about how a file is to be read, and which of its columns to use."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
DECIMALS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is None is guessed."""

    encoding: str | None = None
    separator: str | None = None  # one character; a space stands for any run of spaces and tabs
    header: int | None = None  # the row that names the columns, from 1; 0 for none
    sheet: str | None = None


@dataclass(frozen=True)
class ColumnOptions:
    """Columns go by name, or by position from 1. Without `columns` or `geo`, all that hold measurements are used."""

    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    geo: str | None = None  # "latitude,longitude"
    decimal: str | None = None  # "." or ","; None to go by the numbers themselves
    weight: str | None = None  # the column of the rows' weights. It is clustered only if `columns` names it too
