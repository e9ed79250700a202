"""The `ckmeans` command: run what was asked for, and turn failures into one line and an exit code."""

from __future__ import annotations

import atexit
import errno
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

from .._support.extras import require
from ._options import parse

FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141  # argparse exits with 2; the last two are 128 + the signal


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if argv is None:  # the process is ours and brief: looking for cycles would take a quarter of a small job's time
        gc.disable()
        atexit.register(gc.freeze)
    options = parse(list(sys.argv[1:] if argv is None else argv))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            require(f"{__name__}._{options.command}", "cli").run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        if _is_closed_pipe(error):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's own last flush complains
            return PIPE_CLOSED
        _say(f"{error.filename2 or error.filename}: {error.strerror}" if error.filename else str(error))
        return FAILED
    except (ValueError, ImportError, MemoryError) as error:
        _say(str(error) or "out of memory")
        return FAILED
    return 0


def _is_closed_pipe(error: OSError) -> bool:
    """Windows reports a write to a closed pipe as an invalid argument. A bad path does too, but names its file."""
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None
    return on_windows or isinstance(error, BrokenPipeError)


def _say(message: str) -> None:
    print("ckmeans:", *message.split(), file=sys.stderr)
