"""What was found, in sentences and small tables for a reader who is no statistician."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from .._explain.figures import percent, short
from .._explain.profiles import Profile
from .._explain.segments import MOST_DETAILED
from .._find_k.firmness import firmness_word
from .._support.privacy import LEAST_ROWS
from .._table.text import count, figure, some
from .splits import change
from .words import Answer

# Hennig's bounds for the mean Jaccard similarity of a cluster with its match in resamples, from the highest.
STABILITY_WORDS = {0.85: "very stable", 0.75: "stable", 0.6: "loose", 0.0: "unstable"}
STABLE = 0.75
USEFUL_RULE = 0.5  # below it, a rule is wrong more often than right, or misses most of its segment
MOST_UNUSUAL = 10  # rows in a table for people; JSON has more
MOST_LISTED = 5  # segments, by number in a sentence
EXAMPLE_CELLS = 4
LONGEST_EXAMPLE = 240  # characters of a sentence
_UNROUNDED = re.compile(r"-?\d{1,5}\.\d{8,}(e[-+]\d+)?", re.ASCII)  # as a computed column is


def shown_segments(answer: Answer) -> list[int]:
    """All of them, or else the largest, in the order of their numbers."""
    return sorted(sorted(range(answer["k"]), key=lambda i: -answer["sizes"][i])[:MOST_DETAILED])


def shown_profiles(answer: Answer) -> list[Profile]:
    """The columns that have figures, but no mere coordinates where words describe the segments."""
    return [p for p in answer["profiles"] if p["kind"] != "text" and not (p["coordinate"] and answer["words"])]


def summary(answer: Answer) -> list[str]:
    """The answer, how far it can be trusted, and what it rests on."""
    k = answer["k"]
    rows = count(answer["rows_used"], "row")
    if k == 1:
        return [f"No separated groups: {rows} in one segment." if answer["k_found"] else f"{rows} in one segment."]
    left = answer["rows"] - answer["rows_used"]
    details = [_main_columns(answer), stability_line(answer, "segment")]
    if left:
        details.append(f"{count(left, 'more row')} got no segment.")
    if k > MOST_DETAILED:
        details.append(f"The {MOST_DETAILED} largest are shown.")
    lines = [f"{rows} fall into {k:,} segments.", _origin(answer), " ".join(filter(None, details))]
    return [line for line in lines if line]


def stabilities(answer: Answer) -> list[float]:
    """Empty for one segment, and for too many to be judged."""
    return [] if answer["k"] == 1 or None in answer["stability"] else list(answer["stability"])


def stability_word(stability: float) -> str:
    """The word for the figure as it is shown, to two decimals."""
    return next(word for bound, word in STABILITY_WORDS.items() if round(stability, 2) >= bound)


def stability_line(answer: Answer, noun: str) -> str:
    """`noun` is what a segment is called."""
    scores = stabilities(answer)
    shaky = [i for i, score in enumerate(scores) if round(score, 2) < STABLE]
    stable = len(scores) - len(shaky)
    if not scores:
        return ""
    opening = "When the rows are sampled afresh,"
    if not shaky:
        return f"{opening} every {noun} comes back."
    if not stable:
        return f"{opening} no {noun} comes back reliably, so take their borders as rough."
    which = f"the other {len(shaky):,}"
    if len(shaky) <= MOST_LISTED:
        which = f"{noun if len(shaky) == 1 else noun + 's'} {_listed(shaky)}"
    return (
        f"{opening} {stable:,} of the {len(scores):,} {'comes' if stable == 1 else 'come'} back, and {which} may not."
    )


def overview_table(answer: Answer) -> list[list[str]]:
    segments = shown_segments(answer)
    sizes = [answer["sizes"][i] for i in segments]
    columns = {
        "cluster": list(map(str, segments)),
        "rows": [f"{size:,}" for size in sizes],
        "share": [f"{size / answer['rows_used']:.1%}" for size in sizes],
    }
    if answer["firmness"]:
        columns["gap"] = [firmness_word(answer["firmness"][i]) for i in segments]
    if stability := stabilities(answer):
        columns["stability"] = [f"{stability[i]:.2f} {stability_word(stability[i])}" for i in segments]
    columns["name"] = [answer["names"][i] for i in segments]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def rule_heading(rule: dict[str, Any]) -> str:
    return "Rule" if min(rule["precision"], rule["recall"]) >= USEFUL_RULE else "No good rule. The best"


def rule_record(rule: dict[str, Any]) -> str:
    return f"Right {percent(rule['precision'])} of the time, and finds {percent(rule['recall'])} of the segment."


def card_notes(answer: Answer) -> list[str]:
    notes = ["Percentages are of the texts that have a word." if answer["words"] else "Figures are medians or shares."]
    if answer.get("weights"):
        notes += [] if answer["words"] else [f"Each row counts by its {short(answer['weight_column'])}."]
    if any(answer["rules"]):
        notes.append("A rule is a shortcut to a segment, and is right when a row that meets it is in that segment.")
    if min(answer["sizes"]) < LEAST_ROWS:
        notes.append("A segment of one or two rows gets no figures, since they would give those rows away.")
    return [*notes, "The segments' numbers are those in the labelled table's cluster column."]


def example_lines(answer: Answer, segment: int) -> list[str]:
    """The segment's most typical sentences or, for other rows, the cells that matter most."""
    texts = [p["column"] for p in answer["profiles"] if p["kind"] == "text"]
    ranked = [p["column"] for p in sorted(shown_profiles(answer), key=lambda p: not p["used"])]
    telling = [fact["column"] for fact in answer["facts"][segment] if fact["column"]]
    shown = list(dict.fromkeys([*telling, *ranked]))[:EXAMPLE_CELLS]
    lines = []
    for example in answer["examples"][segment]:
        cells = example["cells"]
        if answer["words_column"] in cells:
            sentence = cells[answer["words_column"]]
            text = f'"{sentence[:LONGEST_EXAMPLE]}{"..." if len(sentence) > LONGEST_EXAMPLE else ""}"'
        else:
            names = [name for name in (*texts[:1], *shown) if cells.get(name)]
            text = ", ".join(f"{short(name)} = {_cell(cells[name])}" for name in names)
        lines.append(f"row {example['row']}: {text}" if text else f"row {example['row']}")
    return lines


def scores(entry: dict[str, Any]) -> list[str]:
    """The mean stability, the least, and the silhouette, of an entry of `other_k`."""
    stability = entry["stability"]
    figures = [sum(stability) / len(stability), min(stability)] if None not in stability else [None, None]
    return ["–" if figure is None else f"{figure:z.2f}" for figure in (*figures, entry["silhouette"])]


def other_k_table(answer: Answer) -> list[list[str]]:
    rows = [["k", "stability", "least", "silhouette", "shares", "from the line above"]]
    for entry in answer["other_k"]:
        sizes = entry["sizes"] if "edges" in answer else sorted(entry["sizes"], reverse=True)
        shares = some([percent(size / answer["rows_used"]) for size in sizes], 8).replace("%,", "%")
        rows.append([f"{'> ' * (entry['k'] == answer['k'])}{entry['k']}", *scores(entry), shares, change(entry)])
    return rows


def unusual_summary(answer: Answer) -> list[str]:
    n = answer["n_unusual"]
    lines = [f"{count(n, 'row')} {'is' if n == 1 else 'are'} unusual ({percent(n / answer['rows_used'])})."]
    columns = Counter(row["column"] for row in answer["unusual"])
    if n > MOST_UNUSUAL:
        lines.append(f"The commonest cause is {short(columns.most_common(1)[0][0])}.")
        lines.append(f"These are the {MOST_UNUSUAL} most unusual.")
    return lines


def unusual_table(answer: Answer) -> list[list[str]]:
    rows = answer["unusual"][:MOST_UNUSUAL]
    return [
        ["row", "because of", "times as far as usual"],
        *([str(r["row"]), short(r["column"]), figure(r["score"], 2)] for r in rows),
    ]


def _cell(text: str) -> str:
    return f"{float(text):.6g}" if _UNROUNDED.fullmatch(text) else short(text)


def _origin(answer: Answer) -> str:
    """Where the number of segments comes from."""
    asked = answer["k_asked"]
    if answer["k_from"] == "chosen":
        return f"Of {asked[0]} to {asked[-1]} segments, that number gives the most stable and distinct ones."
    if answer["k_found"] is None:
        return "That number was asked for." if answer["k"] == asked else ""
    if not answer["firmness"]:
        why = "No separated groups: the rows shade into each other, as in most business tables."
        if answer["k_found"] > 1:
            why = "The natural groups in the data are too weak or too uneven to act on."
        return f"{why} So these segments are a practical split, and a row near a border could as well be across it."
    if answer["confidence"] == "weak":
        return "They are groups in the data, though some lie close together."
    return "They are natural groups, which stand apart from each other."


def _main_columns(answer: Answer) -> str:
    if answer["words"]:
        return f"Each is named by its telling words in the column {short(answer['words_column'])}."
    names = [short(p["column"]) for p in shown_profiles(answer) if p["used"] and p["separation"]][:3]
    return f"They differ most in {_listed(names)}." if names and len(answer["columns"]) > len(names) else ""


def _listed(items: list[Any]) -> str:
    return f"{', '.join(map(str, items[:-1]))} and {items[-1]}" if len(items) > 1 else str(items[0])
