"""The command's options and help."""

from __future__ import annotations

import argparse
import codecs
import os
import sys
from collections.abc import Callable
from pathlib import Path

from .._data.checks import check_amount
from .._data.opening import METRICS
from .._data.starts import NAMED_STARTS
from .._support.version import __version__
from .._table.options import DECIMALS, SEPARATORS, ReadOptions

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
    names = options.columns or options.drop or []
    if options.file is None and len(names) > 1 and (names[-1] == "-" or os.path.isfile(names[-1])):  # noqa: PTH113
        options.file = names.pop()  # in `--drop a b FILE`, the list of names has taken the file too
    if options.file is None and (sys.stdin is None or sys.stdin.isatty()):
        parser.error("give a FILE, or pipe a table in")
    options.file = options.file or "-"
    if options.k is None and (options.runs or options.init or options.trace):
        parser.error("--runs, --init and --trace are for plain k-means, so they need -k")
    limited = options.min_size is not None or options.max_size is not None
    if options.k is None and (limited or options.equal):
        parser.error("--min-size, --max-size and --equal need -k")
    if options.equal and limited:
        parser.error("--equal sets both limits, so it takes no --min-size or --max-size")
    if options.geo and (options.scale not in ("auto", "none") or options.metric != "euclidean"):
        parser.error("--geo measures distance on the globe, so it takes no --scale or --metric")
    return options


def read_options(options: argparse.Namespace) -> ReadOptions:
    return ReadOptions(options.encoding, options.separator, options.header, options.sheet)


def _cluster_parser() -> argparse.ArgumentParser:
    parser = _parser("cluster", "Find the groups in a table, and say what each is like.", _EPILOG)
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help=_TABLE)
    add("-k", type=_whole(1), metavar="N", help="the number of clusters (default: find it)")
    add("-o", "--output", type=Path, metavar="DIR", help="write labelled.csv, model.json and report.html there")
    add("--version", action="version", version=f"ckmeans {__version__}")
    group = parser.add_argument_group("what to cluster")
    add = group.add_mutually_exclusive_group().add_argument
    add("--columns", nargs="+", action="extend", metavar="NAME", help="use these: names, or positions from 1")
    add("--drop", nargs="+", action="extend", metavar="NAME", help="leave these out as well")
    add("--geo", metavar="LAT,LON", help="cluster places on the globe, by these two columns of degrees")
    add = group.add_argument
    add("--weight", metavar="COLUMN", help="count each row by this column, in the means and in the limits on size")
    add("--scale", choices=("auto", "standard", "log", "none"), default="auto", help="auto: standard if spreads differ")
    add("--metric", choices=METRICS, default="euclidean", help="cosine is for embeddings")
    add = parser.add_argument_group("how to cluster").add_argument
    add("--seed", type=_whole(0), default=0, metavar="S", help="for the random choices (default: 0)")
    add("--runs", type=_whole(1), metavar="R", help="keep the best of R runs")
    add("--init", choices=NAMED_STARTS, help="how a run starts (default: k-means++)")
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
    add("--encoding", type=_encoding, metavar="NAME", help="such as utf-8, cp1252 or gb18030")
    add("--separator", "--sep", type=_separator, metavar="SEP", help=f"{', '.join(SEPARATORS)}, or one character")
    add("--decimal", type=_decimal, metavar="MARK", help="point or comma; the other one marks thousands")
    add("--header", type=_whole(0), metavar="ROW", help="the row that names the columns, from 1; 0 for none")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _whole(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} up, not {text!r}")
        return int(text)

    return convert


def _amount(text: str) -> float:
    try:
        return check_amount(float(text), "it")
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a number from 0 up, not {text!r}") from None


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"unknown encoding {name!r}") from None
    return codecs.lookup(name).name


def _separator(text: str) -> str:
    char = SEPARATORS.get(text, text.replace("\\t", "\t"))
    if len(char) != 1 or not char.isascii() or char in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected {', '.join(SEPARATORS)} or one ASCII character, not {text!r}")
    return char


def _decimal(text: str) -> str:
    if DECIMALS.get(text, text) not in DECIMALS.values():
        raise argparse.ArgumentTypeError(f"expected point or comma, not {text!r}")
    return DECIMALS.get(text, text)
