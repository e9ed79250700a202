"""Show the step under way on standard error, with a clock, and erase it at the end."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str], None]


@contextmanager
def showing(given: Progress | None = None, wanted: bool = True) -> Iterator[Progress]:
    """Yield a function that names the step: the `given` one, or one that shows it on a terminal or in a notebook."""
    if given or not wanted:
        yield given or (lambda step: None)
    elif sys.stderr.isatty():
        from rich import console, progress

        parts = (progress.SpinnerColumn("line"), "{task.description}", progress.TimeElapsedColumn())
        with progress.Progress(
            *parts, console=console.Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task("Reading", total=None)
            yield lambda step: bar.update(task, description=step, refresh=True)
    elif "ipykernel" in sys.modules:
        yield lambda step: print(f"{step:60}", end="\r", file=sys.stderr, flush=True)
        print(" " * 60, end="\r", file=sys.stderr)
    else:
        yield lambda step: None
