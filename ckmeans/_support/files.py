"""Write files so that they appear whole or not at all."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staging(folder: Path, create: bool = False) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all of them are written."""
    if create:
        folder.mkdir(parents=True, exist_ok=True)
    if not folder.is_dir():
        raise NotADirectoryError(f"{os.fspath(folder)!r} is not a folder")
    with tempfile.TemporaryDirectory(prefix=".ckmeans-", dir=folder) as scratch:
        yield Path(scratch)
        for file in list(Path(scratch).iterdir()):
            file.replace(folder / file.name)
