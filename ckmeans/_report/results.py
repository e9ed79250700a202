"""All that can be told of a fit, each part worked out when it is first asked for."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from .._explain.frame import profile_frame
from .._segments.table_fit import TableFit
from .._support.extras import needing
from .._table.arrow import like
from .answer import describe
from .sample import Sample, draw_sample
from .words import Answer


class Results:
    def __init__(self, fit: TableFit) -> None:
        self.fit = fit

    @cached_property
    def answer(self) -> Answer:
        return describe(self.fit)

    @cached_property
    def sample(self) -> Sample:
        return draw_sample(self.fit)

    def profiles(self) -> Any:
        return like(self.fit.table, profile_frame(self.answer["profiles"]))

    def text(self) -> str:
        with needing("cli"):
            from .text import answer_text
        return answer_text(self.answer)

    def page(self, examples: bool) -> str:
        with needing("cli"):
            from .page import render  # matplotlib is slow to load
        return render(self.answer, self.fit, self.sample, examples)
