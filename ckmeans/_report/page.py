"""Make report.html, one page that needs no other file, from the results of a fit."""

from __future__ import annotations

import math
import re
from functools import cache

import jinja2
from markupsafe import Markup

from .._explain.figures import percent, short
from .._segments.table_fit import TableFit
from .._support.version import __version__
from .._table.text import count
from . import colors, findings, words
from .cards import make_cards
from .gaps import gap_table, link_table
from .grids import Line, lay_out
from .pictures import draw_all, is_projected
from .plot import MOST_IN_LEGEND
from .sample import MOST_COMPARED, Sample
from .splits import MOST_DRAWN, Band, change, diagram

PHONE_CHARACTERS = 44  # digits of a grid's text across a screen of 390 pixels
_JOINTS = re.compile(r"(?<=[a-z]{3})(?=[A-Z][a-z])|(?<=\w_)(?=\w)")  # of MonthlyCharges and cash_advance


def render(answer: words.Answer, fit: TableFit, sample: Sample, examples: bool) -> str:
    """The page, as HTML. It holds no row of the table, unless `examples` asks for the most typical ones."""
    k = answer["k"]
    tints = colors.apart(sample.scaled, sample.labels, k) if fit.scaling.kind == "geo" else colors.in_turn(k)
    pictures = draw_all(fit, sample, tints)
    cards = make_cards(answer)
    segments = [card.segment for card in cards]
    if not fit.search:
        gaps = gap_table(sample.scaled, sample.labels)
    elif fit.kind == "found" or pictures["pieces"]:
        gaps = link_table(fit.search)
    else:  # the links lie between other groups than the answer's, or between pieces that no picture shows
        gaps = []
    caveats = [f"Warning: {message}." for message in fit.selection.caveats]
    return _template().render(
        title=fit.table.title,
        answer=answer,
        cards=cards,
        examples={i: findings.example_lines(answer, i) for i in segments} if examples else None,
        grids=lay_out(findings.shown_profiles(answer), segments),
        splits=diagram(answer["other_k"], k),
        account=[*caveats, *words.reading_lines(answer), *answer["preparation"], *words.stray_lines(answer)],
        pictures=pictures,
        projected=is_projected(sample),
        gaps=gaps,
        sampled=count(len(sample.labels), "row") if len(sample.labels) < answer["rows_used"] else None,
        tint=lambda segment: f"c{tints[segment % k]}",
    )


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader(__package__, "")
    page = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    page.filters |= {"percent": percent, "short": short, "breakable": _breakable, "outline": _outline}
    page.globals |= {
        "words": words,
        "findings": findings,
        "count": count,
        "change": change,
        "across_a_phone": _across_a_phone,
        "palette": colors.palette(),
        "most_in_legend": MOST_IN_LEGEND,
        "most_compared": MOST_COMPARED,
        "most_drawn": MOST_DRAWN,
        "version": __version__,
    }
    return page.get_template("report.html.jinja")


def _breakable(text: str) -> Markup:
    """Escaped, and free to wrap where a column's name joins two words."""
    return Markup("<wbr>").join(_JOINTS.split(text))


def _across_a_phone(lines: list[Line]) -> int:
    """How many of a line's cells a phone shows side by side, so that they wrap into rows of about equal length."""
    longest = max(
        len(text) for line in lines for cell in line.cells for text in (cell.text, *cell.note.split(), "100%")
    )
    cells = len(lines[0].cells)
    rows = math.ceil(cells / max(PHONE_CHARACTERS // (longest + 1), 1))
    return math.ceil(cells / rows)


def _outline(band: Band) -> str:
    """A band as an SVG path, in a box 1,000 wide and 10 high."""
    top, bottom, width = (round(1000 * share, 1) for share in band[:3])
    top_end = round(top + width, 1)
    bottom_end = round(bottom + width, 1)
    return f"M{top} 0C{top} 5 {bottom} 5 {bottom} 10H{bottom_end}C{bottom_end} 5 {top_end} 5 {top_end} 0Z"
