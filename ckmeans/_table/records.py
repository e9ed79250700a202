"""Read JSON: an array of records, or one record after another, as in JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .table import Table, stored_numbers

# How JSON starts: with an object, or an array of objects, of arrays or of numbers alone. "[1] weight" is a header.
JSON = re.compile(r"""\s*(//.*\s*)*((\[\s*)?\{\s*(["']|\}\s*,\s*\{)|\[\s*\[\s*["\d-]|\[[-+.,\deE\s]*\]\s*(\n\[|\Z))""")
_NEXT_VALUE = re.compile(r"\S")


def read_json(text: str) -> Table:
    values = list(_values(text))
    rows = [dict(_fields(record)) for value in values for record in _records(value, alone=len(values) == 1)]
    header = list(dict.fromkeys(name for row in rows for name in row))
    table = Table(header, np.arange(1, len(rows) + 1), read_as={"format": "JSON"})
    for i, name in enumerate(header):
        column = [row.get(name) for row in rows]
        table.cells.append(pa.array((_spell(value).encode(errors="backslashreplace") for value in column), pa.string()))
        table.stored[i] = stored_numbers(column)
    return table


def _values(text: str) -> Iterator[Any]:
    decoder = json.JSONDecoder(strict=False)  # which lets a tab stand in a string
    end = 0
    try:
        while start := _NEXT_VALUE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            if not isinstance(value, list | dict):
                raise json.JSONDecodeError("Expecting a record", text, start.start())
            yield value
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the file is not valid JSON: {error}") from None


def _records(value: Any, alone: bool) -> list[Any]:
    """An array's items, or the value itself. A file's only object may be an envelope around the records."""
    if isinstance(value, list):
        return value if alone or _holds_records(value) else [value]
    inside = [field for _, field in _fields(value) if _holds_records(field)] if alone else []
    if alone and not inside and all(isinstance(field, list | dict) for field in value.values()):
        raise ValueError("the file is JSON, but not an array of records; in pandas, save with orient='records'")
    return max(inside, key=len, default=[value])


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict | list)


def _fields(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Names and values. A nested object's are named like size.width, and a record that is an array has no names."""
    if not isinstance(record, dict):
        record = {f"column {i}": value for i, value in enumerate(record if isinstance(record, list) else [record], 1)}
    for key, value in record.items():
        yield from _fields(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _spell(value: Any) -> str:
    if isinstance(value, bool | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)
