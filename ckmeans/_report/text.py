"""A fit's answer as text for a person."""

from __future__ import annotations

import io
from contextlib import redirect_stdout
from typing import Any

from .._segments.trace import MOST_MEMBERS
from .._table.text import some
from . import words
from .terminal import print_table


def answer_text(answer: words.Answer) -> str:
    with redirect_stdout(io.StringIO()) as text:
        _print(answer)
    return text.getvalue().rstrip()


def _print(answer: words.Answer) -> None:
    print(*words.reading_lines(answer), *answer["preparation"], sep="\n")
    if "trace" in answer:
        _print_trace(answer["trace"])
    print("", words.verdict(answer), words.sse_line(answer), *words.partition_lines(answer), sep="\n")
    clusters = words.cluster_table(answer)
    print_table(clusters, left=range(3, 5))
    centers = words.center_table(answer)
    if len(centers[0]) > len(centers):  # the longer side runs down the page
        centers = [list(row) for row in zip(*centers, strict=True)]
        centers[0] = ["centre", *(f"cluster {i}" for i in centers[0][1:])]
    else:
        centers[0][0] = "centre"
    print_table(centers, left=[0])
    if note := words.cut_short(answer):
        print(f"\n{note}")


def _print_trace(steps: list[dict[str, Any]]) -> None:
    for step in steps:
        if step["iteration"] == 0:
            print(f"\nRun {step['run']}, starting points: {some([_point(c) for c in step['centers']], 20)}")
        print(f"  Iteration {step['iteration']}: SSE {step['sse']:.6g}")
        for center, size, members in zip(step["centers"], step["sizes"], step["members"], strict=True):
            print(f"    centre {_point(center)}: rows {some(members, MOST_MEMBERS, size)}")
    ends = {step["run"]: step["sse"] for step in steps}
    print(f"\nThe runs end at SSE {', '.join(f'{sse:.6g}' for sse in ends.values())}. The lowest is kept.")


def _point(center: list[float]) -> str:
    return f"({some([f'{value:.5g}' for value in center], 8)})"
