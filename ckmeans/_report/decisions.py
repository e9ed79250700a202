"""Each default that shaped an answer, in a line, with the option that overrides it. No line shows a cell's value."""

from __future__ import annotations

from .._table.text import count, some
from .words import MOST_COLUMNS, Answer

_SCALES = {
    "none": "Columns are used as they are.",
    "standard": "Columns are standardised, so that each counts equally.",
    "log": "Columns are put on a log scale, then standardised.",
    "geo": "Places are clustered on the globe, in km.",
}


def preparation_lines(answer: Answer) -> list[str]:
    lines = [*map(_embedding_line, answer["embeddings"]), *_category_lines(answer), *flaw_lines(answer, True)]
    return [line for line in (*lines, _scaling_line(answer)) if line]


def flaw_lines(answer: Answer, options: bool = False) -> list[str]:
    """The cells that were wild, and those that were blank."""
    lines = []
    if wild := answer["wild"]:
        where = some([f"{cell['column']} in row {cell['row']}" for cell in wild], 5, answer["n_wild"])
        fate = "taken as blank" if all(cell["blanked"] for cell in wild) else "tamed"
        lines.append(f"{count(answer['n_wild'], 'wild cell')}, {fate}: {where}{' (--wild keep uses them)' * options}.")
    if blanks := answer["blanks"]:
        where = some([f"{n:,} in {name}" for name, n in sorted(blanks.items(), key=lambda item: -item[1])], 5)
        option = " (--blanks skip leaves their rows out)" * options
        lines.append(f"{count(sum(blanks.values()), 'blank')} filled from similar rows: {where}{option}.")
    return lines


def _embedding_line(embedding: Answer) -> str:
    if embedding["text_model"]:
        model = embedding["text_model"].rpartition("@")[0].replace("\\", "/").rpartition("/")[2]
        return f"Column {embedding['column']} is compared by meaning, with {model} (--text-model names another)."
    return f"{embedding['column']} is one embedding, of {count(embedding['width'], 'number')}."


def _category_lines(answer: Answer) -> list[str]:
    lines = []
    if names := some([name for name in answer["categories"] if name not in answer["categories_muted"]], MOST_COLUMNS):
        lines.append(f"Categories count half as much as measurements: {names} (--categories none or all).")
    if names := some(answer["categories_muted"], MOST_COLUMNS):
        lines.append(
            f"Used only to fill blanks, since their levels would just cut the groups finer: {names} (--groups all)."
        )
    return lines


def _scaling_line(answer: Answer) -> str:
    line = _SCALES[answer["scale"]]
    if answer["scale_reason"] and answer["logged"]:
        logged = some(answer["logged"], MOST_COLUMNS)
        line = f"Columns are standardised, with a log scale for the long tails of {logged} (--scale standard for none)."
    elif answer["scale_reason"]:
        line = f"Columns are standardised, because {answer['scale_reason']} (--scale none uses them as they are)."
    elif answer["scale"] == "none" and len(answer["embeddings"]) == len(answer["columns"]):
        line = ""
    return (line + (" Rows are compared by direction alone." if answer["metric"] == "cosine" else "")).strip()
