"""The files that the command writes. It replaces only its own, which it knows by their content."""

from __future__ import annotations

import io
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .._support.files import SCRATCH_PREFIX, staging

LABELLED = "labelled.csv"
MODEL = "model.json"
REPORT = "report.html"
BEFORE = "before.png"
AFTER = "after.png"

_SIGNS = {  # what each kind of file holds if the command wrote it
    ".json": re.compile(rb'(?s)\A\{\s*"format": "ckmeans-model",.*\n  "table": \{'),
    ".html": re.compile(rb"<footer>Made by ckmeans [^<]*</footer>\s*</body>"),
    ".png": re.compile(rb"tEXtSoftware\0ckmeans"),
}
_ADDED_COLUMNS = re.compile(rb"cluster(_\d+)?(?P<predicted>.distance(_\d+)?.far(_\d+)?)?\r?\n")
HEADER_BYTES = 1 << 22  # room for the names of 100,000 columns


def check_outputs(folder: Path, names: Sequence[str], inputs: Iterable[str | Path]) -> None:
    """Refuse, before any work, to write over an input, by whatever name or link, or over another's file."""
    existing = next(place for place in (folder, *folder.parents) if place.exists())
    if not existing.is_dir():
        raise ValueError(f"{folder} is not a folder")
    if not os.access(existing, os.W_OK):
        raise ValueError(f"{existing} cannot be written to; choose another place with -o")
    try:
        sources = [os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat() for source in inputs]
    except io.UnsupportedOperation:  # standard input is no file at all
        sources = []
    for target in (folder / name for name in names if (folder / name).exists()):
        if target.is_dir():
            raise ValueError(f"{target} is a folder; choose another place with -o")
        if any(os.path.samestat(target.stat(), source) for source in sources):
            raise ValueError(f"{target} is the input, and would be overwritten; choose another place with -o")
        if not _is_ours(target):
            raise ValueError(f"{target} was not written by this command; move it, or choose another place with -o")
        if target.name == LABELLED and MODEL not in names and _labelled_by(target) == "fit":
            raise ValueError(f"{target} holds the rows of a fit; choose another place with -o")


@contextmanager
def writing(folder: Path, outdated: Sequence[str] = ()) -> Iterator[Path]:
    """Stage files for `folder`. Then clear it of the command's `outdated` files, and of what a killed run left."""
    with staging(folder, create=True) as scratch:
        yield scratch
        names = [file.name for file in scratch.iterdir()]
    for name in outdated:
        if name not in names and _is_ours(folder / name):
            (folder / name).unlink()
    for left in folder.glob(f"{SCRATCH_PREFIX}*"):
        if any(os.path.lexists(left / name) for name in names):  # a run that writes other files may still be at work
            shutil.rmtree(left, ignore_errors=True)


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.name != LABELLED:
        return _SIGNS[path.suffix.lower()].search(path.read_bytes()) is not None
    if _labelled_by(path) == "fit":  # anyone's script may add a column of that name, so it takes more
        return _is_ours(path.with_name(MODEL)) or _is_ours(path.with_name(REPORT))
    return _labelled_by(path) == "predict"


def _labelled_by(path: Path) -> str | None:
    """Which command adds the columns that a table's header ends with: "fit", "predict" or neither."""
    with path.open("rb") as file:
        added = _ADDED_COLUMNS.search(file.read(HEADER_BYTES).replace(b"\0", b""))  # without NULs, UTF-16 matches too
    if added is None:
        return None
    return "predict" if added["predicted"] else "fit"
