"""The files that the command writes, and where it refuses to write them."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path

LABELLED = "labelled.csv"
MODEL = "model.json"
REPORT = "report.html"
BEFORE = "before.png"
AFTER = "after.png"


def check_outputs(folder: Path, names: Iterable[str], inputs: Iterable[str | Path]) -> None:
    """Refuse, before any work, to write over an input, under whatever name or link it is reached."""
    if any(place.exists() and not place.is_dir() for place in (folder, *folder.parents)):
        raise ValueError(f"{folder} is not a folder")
    try:
        sources = [os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat() for source in inputs]
    except io.UnsupportedOperation:  # standard input is no file at all
        sources = []
    for target in (folder / name for name in names):
        if target.is_dir():
            raise ValueError(f"{target} is a folder; choose another place with -o")
        if target.exists() and any(os.path.samestat(target.stat(), source) for source in sources):
            raise ValueError(f"{target} is the input, and would be overwritten; choose another place with -o")
