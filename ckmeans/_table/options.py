"""What a user may say about how a file is to be read, and which of its columns to use."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._data.checks import check_choice, check_count

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
DECIMALS = {"point": ".", "comma": ","}
CHOICES = {  # the first of each is the default
    "categories": ("related", "all", "none"),
    "blanks": ("fill", "skip"),
    "wild": ("tame", "keep"),
    "scale": ("auto", "standard", "log", "none"),
    "effort": ("full", "fast"),
    "groups": ("useful", "all"),
}


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is None is guessed."""

    encoding: str | None = None
    separator: str | None = None  # one character; a space stands for any run of spaces and tabs
    header: int | None = None  # the row that names the columns, from 1; 0 for none
    sheet: str | None = None

    @classmethod
    def checked(cls, encoding: str | None, separator: str | None, header: int | None, sheet: str | None) -> ReadOptions:
        return cls(
            None if encoding is None else check_encoding(encoding),
            None if separator is None else check_separator(separator),
            None if header is None else check_count(header, "header", 0),
            sheet,
        )


@dataclass(frozen=True)
class ColumnOptions:
    """Columns go by name, or by position from 1. Without `columns`, `geo` or `text`, they are chosen for the user."""

    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    describe: Sequence[str] = ()  # out of the fit, but in the profiles
    codes: Sequence[str] = ()  # numbers that stand for categories
    geo: Sequence[str] = ()  # latitude and longitude
    text: Sequence[str] = ()  # the column of sentences to embed
    text_model: str | None = None
    weight: Sequence[str] = ()  # the column of the rows' weights. It is clustered only if `columns` names it too
    decimal: str | None = None  # "." or ","; None to go by the numbers themselves
    categories: str = "related"
    blanks: str = "fill"

    def checked(self) -> ColumnOptions:
        check_choice(self.categories, "categories", CHOICES["categories"])
        check_choice(self.blanks, "blanks", CHOICES["blanks"])
        if self.geo and (self.columns or self.text):
            raise ValueError("--geo names the two columns to cluster, so it takes no --columns or --text")
        if self.text_model and not self.text:
            raise ValueError("--text-model needs --text")
        return replace(self, decimal=None if self.decimal is None else check_decimal(self.decimal))


def check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"unknown encoding {name!r}") from None
    return codecs.lookup(name).name


def check_separator(text: str) -> str:
    char = SEPARATORS.get(text, text.replace("\\t", "\t"))
    if len(char) != 1 or not char.isascii() or char in '"\r\n':
        raise ValueError(f"expected {', '.join(SEPARATORS)} or one ASCII character, not {text!r}")
    return char


def check_decimal(text: str) -> str:
    if DECIMALS.get(text, text) not in DECIMALS.values():
        raise ValueError(f"expected point or comma, not {text!r}")
    return DECIMALS.get(text, text)
