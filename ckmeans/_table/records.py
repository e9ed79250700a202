"""Read JSON: an array of records, one record after another as in JSON Lines, or an object of columns."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .numbers import is_number
from .table import Table, distinct_names, stored_numbers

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
    """An array's items, or the value itself. A file's only object may hold the records, or else the columns."""
    if not alone:
        return value if _holds_records(value) else [value]
    if isinstance(value, list):
        has_header = len(value) > 1 and _are_names(value[0]) and not _are_names(value[1])
        return _zip(value[0], value[1:]) if has_header else value
    fields = list(value.values())
    inside = {name: field for name, field in _fields(value) if _holds_records(field)}
    if all(isinstance(field, list) for field in fields) and not inside:
        return _zip(list(value), zip(*fields, strict=True))
    if all(isinstance(field, dict) for field in fields) and (not inside or len(set(map(tuple, fields))) < len(fields)):
        return _keyed_records(value)
    if not inside:
        return fields if all(map(str.isdigit, value)) else [value]  # a pandas Series, or one record
    rows = inside.get("data") or max(inside.values(), key=len)
    if not (isinstance(value.get("columns"), list) and isinstance(rows[0], list)):
        return _records(rows, alone)
    records = _zip(value["columns"], rows)
    if isinstance(index := value.get("index"), list) and len(index) == len(rows):
        return [{"": key} | record for key, record in zip(index, records, strict=True)]
    return records


def _keyed_records(value: dict[str, dict[str, Any]]) -> list[Any]:
    """An object of columns, as pandas saves by default, or of rows: those mix text and numbers, or are the many."""
    keys = list(dict.fromkeys(key for field in value.values() for key in field))
    mixed = any({str} < set(map(type, field.values())) - {type(None)} for field in value.values())
    if not all(map(str.isdigit, keys)) and (mixed or "0" in value or len(value) > len(keys)):
        return [{"": key, **record} for key, record in value.items()]
    return [{"": key} | {name: column.get(key) for name, column in value.items()} for key in keys]


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) and not is_number(name) for name in value)


def _zip(names: list[Any], rows: Iterable[Any]) -> list[Any]:
    names = distinct_names(list(map(str, names)))
    try:
        return [dict(zip(names, row, strict=True)) for row in rows]
    except (ValueError, TypeError):
        raise ValueError("the file is JSON, but its arrays differ in length") from None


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
