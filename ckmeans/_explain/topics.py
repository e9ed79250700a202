"""Describe segments by the words in a column of sentences, where those say more than the columns of the fit."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from .._table.columns import Column, Measure, Text
from .._text.terms import HEADING, Term, telling_words
from .figures import short
from .phrases import Fact, Wording, distinct
from .rules import Rule, f_score
from .segments import Segments

LOOKED_AT = 200  # cells that decide what a column holds
SENTENCE_WORDS = 4  # a typical cell has this many; names and street addresses have two or three
TELLING_SHARE = 0.2  # of a segment's texts. Among notes that have nothing to do with it, chance gives a word under 0.1
NO_WORDS = "no words stand out"
# In scripts that are written without spaces, a word has about two characters.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{1,2}|(?<!\S)\S*[^\W\d_]\S*")


def describing_text(columns: Sequence[Column], used: Collection[str], axes: Collection[str]) -> Text | None:
    """The column whose words describe the segments, if any should. `axes` are the coordinates."""
    texts = [column for column in columns if isinstance(column, Text)]
    if embedded := [column for column in texts if column.name in used]:
        return embedded[0]
    fitted = [column for column in columns if column.name in used]
    measures = {column.name for column in fitted if isinstance(column, Measure)}
    if fitted and not (measures and measures <= set(axes)):
        return None
    longest = max(texts, key=_typical_words, default=None)
    return longest if longest and _typical_words(longest) >= SENTENCE_WORDS else None


def _typical_words(column: Text) -> float:
    rows = np.linspace(0, len(column.cells) - 1, min(LOOKED_AT, len(column.cells))).astype(np.int64)
    counts = [len(_WORD.findall(str(cell or "")[:500])) for cell in column.cells.take(rows).to_pylist()]
    return float(np.median([count for count in counts if count] or [0]))


def describe_by_words(column: Text, segments: Segments) -> dict[str, Any]:
    """The same keys as a description by columns has. A text counts once, whatever its row's weight."""
    texts = [str(cell or "") for cell in column.cells.to_pylist()]
    terms = telling_words(texts, segments.labels, segments.k)

    facts = [[Fact.of_share(column.name, _quoted(term), term.share, term.overall) for term in own] for own in terms]

    def phrases(most: int) -> Wording:
        return lambda i: ", ".join(map(str, facts[i][:most])) or NO_WORDS

    def name(most: int) -> Wording:
        return lambda i: ", ".join(short(term.word) for term in terms[i][:most]) or f"segment {i}"

    parts = (segments.sizes / len(texts)).tolist()
    return {
        "names": distinct(segments.k, [name(HEADING), name(HEADING + 1)]),
        "sets_apart": distinct(segments.k, [phrases(HEADING), phrases(HEADING + 1)]),
        "rules": [_rule(column, own, part) if own else None for own, part in zip(terms, parts, strict=True)],
        "facts": [[fact._asdict() for fact in own[: HEADING + 1]] for own in facts],
        "words": [[term._asdict() for term in own] for own in terms],
        "words_column": column.name,
    }


def words_tell_much(description: dict[str, Any]) -> bool:
    """Whether most segments have a word that many of their texts share."""
    telling = [any(term["share"] >= TELLING_SHARE for term in own) for own in description["words"]]
    return 2 * sum(telling) >= len(telling)


def _quoted(term: Term) -> str:
    return f'"{short(term.word)}"'


def _rule(column: Text, terms: list[Term], part: float) -> Rule:
    """The one term that picks out best a segment that is this `part` of the rows."""
    best = max(terms, key=lambda term: f_score(term.share * part, term.overall, part))
    return {
        "text": f"{short(column.name)} mentions {_quoted(best)}",
        "conditions": [{"column": column.name, "mentions": best.word}],
        "precision": min(best.share * part / best.overall, 1.0),
        "recall": best.share,
    }
