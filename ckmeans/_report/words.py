"""An answer in the words and tables that the terminal and the page share."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import numpy as np

from .._find_k.firmness import firmness_word
from .._table.text import count, figure, some

Answer = dict[str, Any]

MOST_CLUSTERS, MOST_COLUMNS = 100, 24  # in a table for people; JSON has them all


def reading_lines(answer: Answer) -> list[str]:
    read = answer["read_as"]
    how = [read["format"] if read["format"] != "text" else f"{read['encoding']} text"]
    how += [f"sheet {read['sheet']!r}"] if "sheet" in read else []
    how += [f"{read['separator']}-separated"] if read.get("separator") else []
    how += [f"decimal {read['decimal']}"] if read.get("decimal") else []
    if "header_row" in read:
        how.append(f"header in row {read['header_row']}" if read["header_row"] else "no header")
    how += [f"{count(n, f'{kind} row')} skipped" for kind in ("title", "empty") if (n := read.get(f"{kind}_rows"))]
    lines = [
        f"Read {count(answer['rows'], 'row')} ({', '.join(how)}).",
        f"Used {count(len(answer['columns']), 'column')}: {some(answer['columns'], MOST_COLUMNS)}.",
    ]
    names = defaultdict(list)
    for name, why in answer["columns_left_out"].items():
        names[why].append(name)
    lines += [f"Left out ({why}): {some(columns)}." for why, columns in names.items()]
    for why, part in answer["rows_left_out"].items():
        lines.append(f"No cluster for {count(part['count'], 'row')} ({why}): {some(part['rows'], 15, part['count'])}.")
    return lines


def stray_lines(answer: Answer) -> list[str]:
    """Where a column of numbers has other text. Unlike the warnings, these do not quote the cells."""
    return [
        f"{name} has {count(part['count'], 'cell')} with no number, in row {some(part['rows'], 15, part['count'])}."
        for name, part in answer["strays"].items()
    ]


def far_line(rows: list[int]) -> str:
    line = f"Far from every cluster: {count(len(rows), 'row')}"
    return f"{line}: {some(rows)}." if len(rows) else f"{line}."


def unusual_lines(answer: Answer) -> list[str]:
    rows = [f"{each['row']} ({each['column']})" for each in answer["unusual"]]
    return [f"Unusual: {count(answer['n_unusual'], 'row')}: {some(rows, 10, answer['n_unusual'])}."] if rows else []


def verdict(answer: Answer) -> str:
    """k, and how sure it is."""
    k, found = answer["k"], answer["k_found"]
    if answer["k_from"] == "chosen":
        asked = answer["k_asked"]
        return f"k = {k}: of those from {asked[0]} to {asked[-1]}, it gives the most stable and distinct clusters."
    if found is None:
        return f"k = {k}" + (", as asked." if k == answer["k_asked"] else ": there are no more distinct rows.")
    if not answer["firmness"]:
        why = "No separated groups: the rows form one group."
        if found > 1:
            why = f"The gaps give {found} groups, too weak or too uneven to act on (--groups all gives them)."
        split = f" The most stable and distinct split has k = {k}: its borders are a convenience, not gaps."
        return why + (split if k > 1 else "")
    weak = [i for i, firmness in enumerate(answer["firmness"]) if firmness_word(firmness) == "weak"]
    sure = {
        "firm": "every group stands well apart from the others",
        "clear": "every group stands apart, though some gaps are narrow",
        "weak": f"the gap is slight around {'clusters' if len(weak) > 1 else 'cluster'} {some(weak)}",
    }[answer["confidence"]]
    others = f" Next most likely: k = {some(answer['next_k'][:3])}." if answer["next_k"] else ""
    merged = f" The {found} that were found are merged to these (--groups all gives them)." if found > k else ""
    return f"k = {k}, {answer['confidence']}: {sure}.{merged}{others}"


def sse_line(answer: Answer) -> str:
    units = {"none": "", "geo": " (square km)"}.get(answer["scale"], " (standardised units)")
    return f"SSE {figure(answer['sse'], 6)}{units if answer['metric'] == 'euclidean' else ' (rows at unit length)'}"


def partition_lines(answer: Answer, extremes: bool = True) -> list[str]:
    """The limits on size, the clusters' weights and one column's class boundaries, where there are any.

    The outer boundaries are the `extremes`: two rows' own values.
    """
    lines = []
    limits = {"at least": answer["min_size"], "at most": answer["max_size"]}
    if answer["min_size"] == answer["max_size"]:
        limits = {"": answer["min_size"]}
    if given := " and ".join(f"{word} {size:,.10g}" for word, size in limits.items() if size is not None).strip():
        unit = f"of {answer['weight_column']}, give or take the heaviest row" if "weights" in answer else "rows"
        lines.append(f"Each cluster has {given} {unit}.")
    if "weights" in answer:
        weights = some([f"{weight:.6g}" for weight in answer["weights"]], MOST_CLUSTERS)
        lines.append(f"Rows are weighted by {answer['weight_column']}. The clusters have {weights}.")
    if "edges" in answer and (edges := _short(answer["edges"])[slice(None) if extremes else slice(1, -1)]):
        lines.append(f"Class boundaries: {some([f'{edge:.15g}' for edge in edges], MOST_CLUSTERS)}.")
    return lines


def _short(edges: list[float]) -> list[float]:
    """Rounded to a millionth of their range, or finer where a class is narrow."""
    steps = np.diff(edges)
    if not steps.any():
        return edges
    precision = min(steps.sum() * 1e-6, steps[steps > 0].min() * 1e-3)
    return [round(edge, -math.floor(math.log10(precision))) for edge in edges]
