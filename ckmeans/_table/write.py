"""Give the user's table back with new columns."""

from __future__ import annotations

import codecs
import warnings
from itertools import count
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .numbers import Cells, as_text, is_missing, is_number, plain_numbers
from .table import Table
from .vectors import is_list_of_numbers, spell_vectors

PREDICTED = "cluster", "distance", "far"  # the columns that `ckmeans predict` adds
BLOCK_CELLS = 1 << 20
MOST_ARRAY_CELLS = 20_000_000  # as text, a larger array would be gigabytes that nothing can open


def write_labelled(file: BinaryIO, table: Table, usable: NDArray[np.bool_], added: dict[str, NDArray[Any]]) -> None:
    """Write the table in its own encoding and separator. `added` has a value for each usable row."""
    separator = "," if table.separator in (None, " ") else table.separator or ","  # spaces can't show an empty cell
    header, array = table.header, table.array
    if array is not None and array.size > MOST_ARRAY_CELLS:
        header, array = ["row"], table.rows[:, None]
    elif not any(header):
        header = table.names
    taken = {name.casefold() for name in table.names}
    header = header + [next(n for i in count(1) if (n := f"{a}_{i}" if i > 1 else a) not in taken) for a in added]
    encode = codecs.getincrementalencoder(table.encoding or _encoding_for(table))().encode

    names, defused = _safe(pa.array(header), separator)
    file.write(encode(separator.join(names.to_pylist()) + table.newline))
    step, done = max(1, BLOCK_CELLS // len(header)), 0
    for start in range(0, len(usable), step):
        rows = slice(start, start + step)
        columns = [] if array is None else [_text(column) for column in array[rows].T]
        for cells in table.cells:
            safe, changed = _safe(cells[rows], separator)
            columns.append(safe)
            defused += changed
        here = usable[rows]
        source = pa.array(np.cumsum(here) - 1, mask=~here)
        for values in added.values():
            text = _text(values[done : done + here.sum()]).take(source).fill_null("")
            columns.append(pc.replace_substring(text, ".", ",") if _decimal_comma(table, separator) else text)
        done += int(here.sum())
        lines = pc.binary_join_element_wise(*columns, separator).to_pylist()
        file.write(encode(table.newline.join(lines) + table.newline))
    if defused:
        warnings.warn(f"put a ' before {defused:,} cell(s) that a spreadsheet would run as a formula", stacklevel=1)


def _encoding_for(table: Table) -> str:
    """UTF-8, with a byte-order mark where Excel needs one: without it, Excel takes a CSV to be in a local code page."""
    texts = [cells for cells in [pa.array(table.header), *table.cells] if pa.types.is_string(cells.type)]
    return "utf-8" if all(pc.all(pc.string_is_ascii(cells)).as_py() for cells in texts) else "utf-8-sig"


def _decimal_comma(table: Table, separator: str) -> bool:
    return table.read_as.get("decimal") == "comma" and separator != ","


def _text(values: NDArray[Any]) -> Cells:
    return as_text(pa.array(values.astype(values.dtype.newbyteorder("="))))


def _safe(cells: Cells, separator: str) -> tuple[Cells, int]:
    """Quote the cells that need it and defuse formulas. Also return how many formulas there were."""
    if is_list_of_numbers(cells):
        cells = spell_vectors(cells)
    elif plain_numbers(cells) is not None:
        return as_text(cells), 0
    elif plain_numbers(pc.if_else(pc.equal(cells, ""), None, cells)) is not None:
        return cells, 0
    suspects = pc.unique(cells.filter(pc.match_substring_regex(cells, r"^\s*([=@]|[-+].*[^\d.,\s]|[-+].*\n)")))
    formulas = [cell for cell in suspects.to_pylist() if not is_number(cell) and not is_missing(cell)]
    is_formula = pc.is_in(cells, pa.array(formulas, pa.string()))
    if formulas:
        cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    special = pc.match_substring_regex(cells, rf'["\r\n\x{ord(separator):02x}]')
    if pc.any(special).as_py():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(special, quoted, cells)
    return cells, pc.sum(is_formula).as_py()
