"""Find the columns that a user or a model names."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence

from .numbers import tidy
from .text import some


def find_columns(wanted: Sequence[str], names: list[str]) -> list[int]:
    """Match names loosely (case, spaces, full-width forms), or else as positions from 1, or as lists with commas."""
    exact = {name: i for i, name in enumerate(names)}
    loose = [_loose(name) for name in names]
    found = []
    for name in wanted:
        if name in exact:
            found.append(exact[name])
        elif loose.count(_loose(name)) == 1:
            found.append(loose.index(_loose(name)))
        elif name.isdecimal() and 1 <= int(name) <= len(names):
            found.append(int(name) - 1)
        elif "," in name:
            found += find_columns([part.strip() for part in name.split(",") if part.strip()], names)
        else:
            raise _unknown(name, names)
    return list(dict.fromkeys(found))


def match_columns(wanted: Sequence[str], names: list[str]) -> list[int]:
    """Match a model's columns, by name alone."""
    known = {_loose(name) for name in names}
    for name in wanted:
        if _loose(name) not in known:
            raise _unknown(name, names)
    return find_columns(wanted, names)


def _unknown(name: str, names: list[str]) -> ValueError:
    close = difflib.get_close_matches(name, names, n=1)
    return ValueError(
        f"no column is named {name!r}; " + (f"did you mean {close[0]!r}?" if close else f"there are {some(names, 20)}")
    )


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", "", tidy(name)).casefold()
