"""Print to a person or to a program: tables, JSON and progress."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table


def console() -> Console:
    """Users' text is never markup, and nothing is wrapped on its way to a pipe."""
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 10_000)


def print_table(rows: Sequence[Sequence[str]], left: Sequence[int] = ()) -> None:
    """Print rows below the first, which is the header. Columns not in `left` hold numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for i, name in enumerate(rows[0]):
        table.add_column(name, justify="left" if i in left else "right", overflow="fold")
    for row in rows[1:]:
        table.add_row(*row)
    with (out := console()).capture() as captured:
        out.print(table)
    print("", *(line.rstrip() for line in captured.get().splitlines()), sep="\n")


def print_json(answer: dict[str, Any]) -> None:
    print(json.dumps(_finite(answer), allow_nan=False))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def progress(shown: bool = True) -> Iterator[Callable[[str], None]]:
    """Yield a function that names the step under way. It is shown with a clock, on a terminal only, then erased."""
    if not (shown and sys.stderr.isatty()):
        yield lambda step: None
        return
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    parts = (SpinnerColumn("line"), "{task.description}", TimeElapsedColumn())
    with Progress(*parts, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda step: bar.update(task, description=step)
