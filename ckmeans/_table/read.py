"""Read a file, as people save it: tell its format, and hand it to the reader of that format."""

import codecs
import io
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from charset_normalizer import CharsetMatch, from_bytes

from .._support.extras import require
from .arrow import from_arrow, from_frame
from .blocks import as_matrix
from .delimited import read_delimited
from .options import ReadOptions
from .records import JSON, read_json
from .table import Table
from .text import printable
from .workbook import XLS, ZIP, read_workbook

NPY, PARQUET = b"\x93NUMPY", b"PAR1"
_FOREIGN = {  # the first bytes of what is often taken for a table
    b"\x1f\x8b": "compressed; unpack it, or pipe it in through gzip -dc",
    b"%PDF-": "a PDF, not a table",
    PARQUET + b"\x15": "Parquet, but its end is cut off",
}
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|html|table)\b", re.IGNORECASE)
_FENCE = re.compile(r"\s*```\w*(?=[\r\n])")  # around a table that was copied from Markdown
# What spreadsheets save in. A table has few words to tell them by, and each rarer candidate wins some files wrongly.
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949"]
_ALPHABETS = (  # each language's letters beyond ASCII: of Western Europe, and then of Central Europe
    *("àâçèéêëîïôùûüœ", "äöüßé", "áéíñóúü¿¡", "àáâãçéêíóôõú", "àáèéëíìïòóöùúü", "åäæéöø", "áæðéíóöúýþ"),
    *("ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áäčďéíĺľňóôšťúýž", "áéíóöőúüű", "čćđšž", "ăâîşţ"),
)
_COMMON = re.compile(r"m³\b|£(?![a-z])|[\0-\x7f€°µ²±ºª\xa0\u2013\u2019]")  # what text in any language may have
SAMPLE_BYTES = 1 << 16  # for the detector, which decodes all that it is given once for each code page


def read_table(source: Any, options: ReadOptions) -> Table:
    """Read a path, "-" for standard input, an array, or a table of pandas, polars or Arrow."""
    if isinstance(source, str | os.PathLike):
        table = _read_file(os.fspath(source), options)
        table.path = Path(source).resolve()
        table.options = options
        table.title = "standard input" if source == "-" else printable(Path(source).name)
    elif isinstance(source, np.ndarray | list):
        table = _from_array(np.asanyarray(source), "array")
    else:
        table = from_frame(source)
    if not len(table.rows):
        raise ValueError(f"the {'file' if isinstance(source, str | os.PathLike) else 'table'} has no rows of data")
    return table


def _read_file(source: str, options: ReadOptions) -> Table:
    """The first bytes tell the format, so names make no difference."""
    path = Path(source)
    with sys.stdin.buffer if source == "-" else path.open("rb") as file:
        data = file.read(len(NPY))
        mapped = data == NPY and source != "-" and path.is_file()
        data += b"" if mapped else file.read()
    if data.startswith(NPY):
        return _read_npy(path if mapped else io.BytesIO(data), mapped)
    if data.startswith(PARQUET) and data.endswith(PARQUET):
        return _read_parquet(data)
    if data.startswith((ZIP, XLS)):
        return read_workbook(data, options)
    if foreign := next((advice for start, advice in _FOREIGN.items() if data.startswith(start)), None):
        raise ValueError(f"the file is {foreign}")
    return _read_text(data, options)


def _read_text(data: bytes, options: ReadOptions) -> Table:
    text, encoding = _decode(data, options.encoding)
    text = text.removeprefix("\N{BYTE ORDER MARK}")
    if fence := _FENCE.match(text):
        text = "\n" * fence[0].count("\n") + text[fence.end() :].rstrip().removesuffix("```")
    if not text or text.isspace():
        raise ValueError("the file is empty")
    if not options.separator and JSON.match(text):
        return read_json(text)
    if not options.separator and _MARKUP.match(text):
        raise ValueError("the file is HTML or XML, not a table; save it as CSV")
    table = read_delimited(text, options)
    table.encoding = "ascii" if encoding == "utf-8" and text.isascii() else encoding
    table.read_as = {"format": "text", "encoding": table.encoding, **table.read_as}
    return table


def _decode(data: bytes, given: str | None) -> tuple[str, str]:
    """The text and its encoding. Valid Unicode is no accident, yet the detector can take odd text for a code page."""
    encoding = given or json.detect_encoding(data)
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        if given:
            raise ValueError(f"the file is not {encoding} text ({error}); give its --encoding") from None
        start = data.rfind(b"\n", 0, error.start) + 1
    sample = data[start : data.find(b"\n", start + SAMPLE_BYTES) + 1 or None]
    # The default chunks and threshold suit prose, and take a table's symbols for noise.
    matches = from_bytes(sample, 1, SAMPLE_BYTES, threshold=3, cp_isolation=_CODE_PAGES, preemptive_behaviour=False)
    for match in sorted(matches, key=_oddness):
        with suppress(UnicodeError):
            return data.decode(match.encoding), codecs.lookup(match.encoding).name
    raise ValueError("the file is binary, not text, .xlsx, Parquet or .npy; if it is text, give its --encoding")


def _oddness(match: CharsetMatch) -> tuple[bool, float, float, bool]:
    """The detector hardly tells cp1252 from cp1250, but the right one gives the letters of a single language."""
    letters = set(_COMMON.sub("", str(match).lower()))
    fits = any(letters <= set(alphabet) for alphabet in _ALPHABETS)
    verdict = (0.0, 0.0) if fits else (match.chaos, -match.coherence)
    return not fits, *verdict, "cp1252" not in match.could_be_from_charset


def _read_npy(source: Path | io.BytesIO, mapped: bool) -> Table:
    try:
        array = np.load(source, mmap_mode="r" if mapped else None, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"the .npy file is damaged, or holds Python objects: {error}") from None
    return _from_array(array, ".npy")


def _from_array(array: np.ndarray, kind: str) -> Table:
    if array.dtype.names and array.ndim == 1:
        return from_arrow(pa.table({name: array[name].tolist() for name in array.dtype.names}), kind)
    array = as_matrix(array)
    return Table([""] * array.shape[1], np.arange(1, len(array) + 1), array=array, read_as={"format": kind})


def _read_parquet(data: bytes) -> Table:
    pa.array(pd.PeriodIndex([], freq="D").array)  # until pandas has told Arrow of its types, a Period is a bare number
    try:
        source = require("pyarrow.parquet", "cli").ParquetFile(pa.BufferReader(data)).read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"the Parquet file is damaged: {error}") from None
    return from_arrow(source, "Parquet")
