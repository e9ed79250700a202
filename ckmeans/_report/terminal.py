"""Tables of text for a terminal."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def console() -> Console:
    """Users' text is never markup, and nothing is wrapped on its way to a pipe."""
    return Console(
        markup=False, emoji=False, highlight=False, width=None if sys.__stdout__ and sys.__stdout__.isatty() else 10_000
    )


def table_text(rows: Sequence[Sequence[str]], left: Sequence[int] = ()) -> str:
    """Rows below the first, which is the header. Columns not in `left` hold numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for i, name in enumerate(rows[0]):
        table.add_column(name, justify="left" if i in left else "right", overflow="fold")
    for row in rows[1:]:
        table.add_row(*row)
    with (out := console()).capture() as captured:
        out.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
