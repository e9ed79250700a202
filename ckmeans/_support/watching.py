"""How far a long fit has got, for whoever is watching. Watching changes no result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import NamedTuple


class Milestone(NamedTuple):
    """`done` is a count for the stages "iteration" and "batch", and a share of the stage for the others."""

    stage: str
    done: float

    def __str__(self) -> str:
        return f"{self.stage} {self.done:.0f}" if self.stage in COUNTED else f"{self.stage}: {self.done:.0%}"


COUNTED = "iteration", "batch"
watcher: ContextVar[Callable[[str, float], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(show: Callable[[Milestone], object], seconds: float) -> Iterator[None]:
    """Have this thread's fits call `show`, at most every so many seconds. What it raises stops the fit."""
    outer = watcher.get()
    due = monotonic() + seconds

    def note(stage: str, done: float) -> None:
        nonlocal due
        if outer is not None:
            outer(stage, done)
        if monotonic() >= due:
            show(Milestone(stage, done))
            due = monotonic() + seconds

    token = watcher.set(note)
    try:
        yield
    finally:
        watcher.reset(token)


def note_progress(stage: str, done: float) -> None:
    if (note := watcher.get()) is not None:
        note(stage, done)
