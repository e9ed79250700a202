"""The command's options and help."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from .._data.checks import check_amount
from .._data.opening import METRICS
from .._data.starts import NAMED_STARTS
from .._segments.options import FitOptions, check_ks
from .._support.version import __version__
from .._table.options import CHOICES, SEPARATORS, check_decimal, check_encoding, check_separator

_TABLE = "text, CSV, TSV, a workbook, JSON, Parquet or .npy; - is standard input"
_EPILOG = """other commands, each with its own --help:
  ckmeans predict MODEL FILE   give new rows to the clusters of a saved model
  ckmeans image FILE -k N      reduce a picture to N colours"""


def parse(argv: list[str]) -> argparse.Namespace:
    if argv[:1] == ["predict"]:
        return _predict_parser().parse_args(argv[1:])
    if argv[:1] == ["image"]:
        return _image_parser().parse_args(argv[1:])
    parser = _cluster_parser()
    options = parser.parse_args(argv)
    for names in filter(None, (options.columns, options.drop, options.describe, options.codes)):
        if options.file is None and len(names) > 1 and (names[-1] == "-" or os.path.isfile(names[-1])):  # noqa: PTH113
            options.file = names.pop()  # in `--drop a b FILE`, the list of names has taken the file too
    if options.file is None and (sys.stdin is None or sys.stdin.isatty()):
        parser.error("give a FILE, or pipe a table in")
    options.file = options.file or "-"
    shared = {field.name: getattr(options, field.name) for field in fields(FitOptions) if field.name != "ks"}
    try:
        FitOptions(check_ks(options.k), **shared).check(geo=bool(options.geo))
    except ValueError as error:
        parser.error(str(error))
    return options


def _cluster_parser() -> argparse.ArgumentParser:
    parser = _parser("cluster", "Find the groups in a table, and say what each is like.", _EPILOG)
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help=_TABLE)
    add("-k", type=_ks, metavar="N", help="the number of clusters, or a range such as 3-8 (default: find it)")
    add("-o", "--output", type=Path, metavar="DIR", help="write labelled.csv, model.json and report.html there")
    add("--examples", action="store_true", help="show each cluster's most typical rows in report.html too")
    add("--version", action="version", version=f"ckmeans {__version__}")
    group = parser.add_argument_group("what to cluster")
    add = group.add_mutually_exclusive_group().add_argument
    add("--columns", nargs="+", action="extend", metavar="NAME", help="use these: names, or positions from 1")
    add("--drop", nargs="+", action="extend", metavar="NAME", help="leave these out as well")
    add("--geo", metavar="LAT,LON", help="cluster places on the globe, by these two columns of degrees")
    add = group.add_argument
    add("--text", metavar="COLUMN", help="cluster the sentences of this column by their meaning")
    add("--text-model", metavar="NAME", help="the sentence model: a name on the Hugging Face hub, or a folder")
    add("--describe", nargs="+", action="extend", metavar="NAME", help="keep these out of the fit, but profile them")
    add("--codes", nargs="+", action="extend", metavar="NAME", help="numbers in these stand for categories")
    add("--weight", metavar="COLUMN", help="count each row by this column, in the means and in the limits on size")
    add = parser.add_argument_group("how to prepare it (the first choice is the default)").add_argument
    add("--categories", **_choice("categories"), help="which take part: those related to another column, all or none")
    add("--blanks", **_choice("blanks"), help="fill them from similar rows, or skip the rows that have any")
    add("--wild", **_choice("wild"), help="tame a cell that is far beyond its column, or keep it")
    add("--scale", **_choice("scale"), help="auto: logs for long tails, and standard if spreads differ")
    add("--metric", choices=METRICS, default="euclidean", help="cosine is for embeddings")
    add = parser.add_argument_group("how to cluster").add_argument
    add("--seed", type=_whole(0), default=0, metavar="S", help="for the random choices (default: 0)")
    add("--resolution", type=_amount, default=1.0, metavar="R", help="above 1 finds finer groups, and below 1 coarser")
    add("--groups", **_choice("groups"), help="useful: a few segments in place of many, tiny or weak groups")
    add("--runs", type=_whole(1), metavar="R", help="keep the best of R runs")
    add("--init", choices=NAMED_STARTS, help="how a run starts (default: k-means++)")
    add("--effort", **_choice("effort"), help="fast is for thousands of clusters, as in a vector index")
    add("--trace", action="store_true", help="show each iteration; with -o, draw before.png and after.png")
    add = parser.add_argument_group("limits on size, with -k: in rows, or in the units of --weight").add_argument
    add("--min-size", type=_amount, metavar="N", help="the least that a cluster may have")
    add("--max-size", type=_amount, metavar="N", help="the most that a cluster may have")
    add("--equal", action="store_true", help="make the sizes as equal as they can be")
    _add_reading(parser)
    return parser


def _predict_parser() -> argparse.ArgumentParser:
    parser = _parser("predict", "Print a table with each row's cluster, its distance, and whether it is far from all.")
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model.json")
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help=_TABLE)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="write labelled.csv there instead")
    _add_reading(parser)
    return parser


def _image_parser() -> argparse.ArgumentParser:
    parser = _parser("image", "Reduce a picture to a few colours, and print them.")
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a picture: PNG, JPEG, WebP, GIF, TIFF and others")
    add("-k", type=_whole(1), required=True, metavar="N", help="the number of colours")
    add("-o", "--output", type=Path, default=Path(), metavar="PATH", help="a .png file, or a folder (default: here)")
    add("--seed", type=_whole(0), default=0, metavar="S", help="for the random choices (default: 0)")
    return parser


def _parser(command: str, description: str, epilog: str | None = None) -> argparse.ArgumentParser:
    name = "ckmeans" if command == "cluster" else f"ckmeans {command}"
    usage = f"{name} {'MODEL ' if command == 'predict' else ''}FILE {'-k N ' if command == 'image' else ''}[options]"
    parser = argparse.ArgumentParser(name, usage, description, epilog, [], argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")
    parser.set_defaults(command=command)
    return parser


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("how to read the file (each is guessed unless given)").add_argument
    encoding, separator, decimal = map(_worded, (check_encoding, check_separator, check_decimal))
    add("--encoding", type=encoding, metavar="NAME", help="such as utf-8, cp1252 or gb18030")
    add("--separator", "--sep", type=separator, metavar="SEP", help=f"{', '.join(SEPARATORS)}, or one character")
    add("--decimal", type=decimal, metavar="MARK", help="point or comma; the other one marks thousands")
    add("--header", type=_whole(0), metavar="ROW", help="the row that names the columns, from 1; 0 for none")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _whole(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} up, not {text!r}")
        return int(text)

    return convert


def _ks(text: str) -> int | range:
    first, dash, last = text.replace("\N{EN DASH}", "-").partition("-")
    if not (dash and first):
        return _whole(1)(text)
    return range(_whole(1)(first), _whole(int(first))(last) + 1)


def _amount(text: str) -> float:
    try:
        return check_amount(float(text), "it")
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a number from 0 up, not {text!r}") from None


def _choice(name: str) -> dict[str, Any]:
    return {"choices": CHOICES[name], "default": CHOICES[name][0]}


def _worded(check: Callable[[str], str]) -> Callable[[str], str]:
    """argparse shows the words of only its own kind of error."""

    def convert(text: str) -> str:
        try:
            return check(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert
