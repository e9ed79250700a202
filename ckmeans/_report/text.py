"""A fit's answer as text for a person."""

from __future__ import annotations

from typing import Any

from .._explain.figures import short
from .._explain.profiles import Profile
from .._segments.trace import MOST_MEMBERS
from .._table.text import count, some
from . import findings, words
from .cards import Card, make_cards
from .grids import lay_out
from .terminal import table_text

MOST_COLUMNS = 12  # of the profiles; the report has room for more
MANY_SEGMENTS = 12  # beyond which each shows one typical row


def answer_text(answer: words.Answer) -> str:
    cards = make_cards(answer)
    overview = findings.overview_table(answer)
    verdict = [words.verdict(answer), findings.stability_line(answer, "cluster"), words.sse_line(answer)]
    paragraphs = [
        [*words.reading_lines(answer), *answer["preparation"]],
        *_trace(answer.get("trace", [])),
        [*verdict, *words.partition_lines(answer)],
        [table_text(overview, left=range(3, len(overview[0])))],
        [f"These are the {len(cards)} largest clusters; --json has all."] if len(cards) < answer["k"] else [],
        *(_card(answer, card) for card in cards),
        _profiles(answer, [card.segment for card in cards]),
        [table_text(findings.other_k_table(answer), left=[4, 5])] if len(answer["other_k"]) > 1 else [],
        words.unusual_lines(answer),
    ]
    return "\n\n".join("\n".join(filter(None, lines)) for lines in paragraphs if lines)


def _card(answer: words.Answer, card: Card) -> list[str]:
    lines = [answer["sets_apart"][card.segment], ", ".join(map(str, card.described))]
    if card.rule:
        lines.append(f"{findings.rule_heading(card.rule)}: {card.rule['text']}. {findings.rule_record(card.rule)}")
    examples = findings.example_lines(answer, card.segment)
    lines += [f"Typical {line}" for line in examples[: 1 if answer["k"] > MANY_SEGMENTS else None]]
    return [f"Cluster {card.segment}: {card.name}", *(f"  {line}" for line in lines if line and line != card.name)]


def _profiles(answer: words.Answer, segments: list[int]) -> list[str]:
    grids = lay_out(findings.shown_profiles(answer), segments, MOST_COLUMNS)
    if grids.by_column:
        rows = [["median or share", *map(str, segments), "all"]]
        for profile, lines in grids.by_column:
            rows += [[_heading(profile, line.label), *(cell.text for cell in line.cells)] for line in lines]
        table = table_text(rows, left=[0])
    elif grids.by_segment:
        columns = [["cluster", *map(str, segments), "all"]]
        for profile, line in grids.by_segment[0]:
            cells = [f"{c.text} {c.note}".strip() if profile["kind"] == "category" else c.text for c in line.cells]
            columns.append([_heading(profile, line.label), *cells])
        table = table_text(list(zip(*columns, strict=True)))
    else:
        return []
    left = grids.left_out + sum(map(len, grids.by_segment[1:]))
    return [table, f"These separate the clusters most; --json has {count(left, 'more column')}." if left else ""]


def _heading(profile: Profile, label: str) -> str:
    return f"{short(profile['column'])}: {label}" if label else short(profile["column"])


def _trace(steps: list[dict[str, Any]]) -> list[list[str]]:
    """A paragraph for each run, and one for how they end."""
    if not steps:
        return []
    runs = []
    for step in steps:
        if step["iteration"] == 0:
            runs.append([f"Run {step['run']}, starting points: {some([_point(c) for c in step['centers']], 20)}"])
        runs[-1].append(f"  Iteration {step['iteration']}: SSE {step['sse']:.6g}")
        for center, size, members in zip(step["centers"], step["sizes"], step["members"], strict=True):
            runs[-1].append(f"    centre {_point(center)}: rows {some(members, MOST_MEMBERS, size)}")
    ends = {step["run"]: step["sse"] for step in steps}
    return [*runs, [f"The runs end at SSE {', '.join(f'{sse:.6g}' for sse in ends.values())}. The lowest is kept."]]


def _point(center: list[float]) -> str:
    return f"({some([f'{value:.5g}' for value in center], 8)})"
