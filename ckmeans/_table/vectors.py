"""Read a column that has a vector in each cell: an Arrow list, or text such as [0.1, 0.2]."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._support.types import Floats
from .numbers import Cells, sample

ALIKE = 0.9  # of the filled cells have one length in an embedding; lists of things bought or clicked do not
_BRACKETS = "[]{}() \t\r\n"
_VECTOR = re.compile(r"\s*[\[{(]\s*[-+.\d][-+.\deE]*([\s,;]+([-+.\d][-+.\deE]*|nan|NaN))+[\s,]*[\]})]\s*")
_INTERVAL = re.compile(r"\s*(\(.*\]|\[.*\))\s*")  # a class, such as (18, 25]
_LISTS = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list


def is_list_of_numbers(cells: Cells) -> bool:
    if not any(is_list(cells.type) for is_list in _LISTS):
        return False
    return bool(pa.types.is_floating(cells.type.value_type) or pa.types.is_integer(cells.type.value_type))


def looks_like_vectors(cells: Cells) -> bool:
    if is_list_of_numbers(cells):
        return True
    some = sample(cells, 20) if pa.types.is_string(cells.type) else []
    return 2 * sum(bool(_VECTOR.fullmatch(cell) and not _INTERVAL.fullmatch(cell)) for cell in some) > len(some)


def read_vectors(cells: Cells, name: str) -> Floats | None:
    """A row for each cell, of NaN where that is no whole vector. None if the lists have no usual length."""
    lists = cells if is_list_of_numbers(cells) else _split(cells, name)
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    counts = np.bincount(lengths, minlength=2)[1:]
    if counts.max() <= ALIKE * counts.sum():
        return None
    width = int(counts.argmax()) + 1
    whole = lengths == width
    single = lists.type.value_type in (pa.float16(), pa.float32())
    flat = pc.list_flatten(lists if whole.all() else lists.filter(whole))
    values = np.asarray(flat.cast(pa.float32() if single else pa.float64(), safe=False)).reshape(-1, width)
    if whole.all():
        return values
    padded = np.full((len(cells), width), np.nan, values.dtype)
    padded[whole] = values
    return padded


def spell_vectors(cells: Cells) -> Cells:
    items = pc.binary_join(cells.cast(pa.list_(pa.string())), ", ")
    return pc.binary_join_element_wise("[", items, "]", "").fill_null("")


def _split(cells: Cells, name: str) -> Cells:
    if pc.any(pc.match_substring(cells, "...")).as_py():
        raise ValueError(f"the vectors in column {name!r} were cut short with '...' on saving; save them as lists")
    bare = pc.utf8_trim(cells, _BRACKETS + ",")
    bare = pc.if_else(pc.match_substring_regex(cells, r"^\s*[\[{(]"), bare, None)
    for separator in ",;":
        bare = pc.replace_substring(bare, separator, " ")
    try:
        return pc.ascii_split_whitespace(bare).cast(pa.list_(pa.float64()))
    except pa.ArrowInvalid as error:
        raise ValueError(f"column {name!r} holds vectors, but not all of numbers: {error}") from None
