"""Write files so that they appear whole or not at all."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SCRATCH_PREFIX = ".ckmeans-"


@contextmanager
def staging(folder: Path, create: bool = False) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all are written. Each keeps its predecessor's access."""
    if create:
        folder.mkdir(parents=True, exist_ok=True)
    if not folder.is_dir():
        raise NotADirectoryError(f"{os.fspath(folder)!r} is not a folder")
    scratch = folder / f"{SCRATCH_PREFIX}{os.urandom(8).hex()}"
    # On Windows, files would inherit a private folder's permissions, and keep them when they move.
    scratch.mkdir(0o777 if sys.platform == "win32" else 0o700)
    try:
        yield scratch
        for file in list(scratch.iterdir()):
            _copy_access(folder / file.name, file)
            file.replace(folder / file.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _copy_access(old: Path, new: Path) -> None:
    if sys.platform == "win32" or not old.is_file():
        return
    status = old.stat()
    with suppress(OSError):  # only a member may give a file to a group, and only root to another owner
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    with suppress(PermissionError):  # from a file system that has no modes, such as FAT
        shutil.copymode(old, new)
