"""Cut texts into words, and leave out what points to a person: addresses and long numbers."""

import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._support.types import Indices


class Kind(IntEnum):
    """What a token may be part of."""

    BREAK = 0  # nothing: punctuation, and what stands for an address or a number
    FILLER = 1  # nothing either, though it is a word
    PARTICLE = 2  # a phrase with a word: "top up", "not working"
    WORD = 3  # a term by itself, or a phrase
    HAN = 4  # a run of Chinese characters, in which no space marks the words
    EMOJI = 5  # a term by itself only


# The patterns are RE2's.
KANA = r"\p{Hiragana}\p{Katakana}ー"
LETTER = rf"(?:[^\PL\p{{Han}}{KANA}]|[\pM\pN])"
PICTURE = r"[\x{2600}-\x{27BF}\x{2B50}\x{1F300}-\x{1FAFF}][\x{FE0F}\x{1F3FB}-\x{1F3FF}]*"
EMOJI = rf"[\x{{1F1E6}}-\x{{1F1FF}}]{{2}}|{PICTURE}(?:\x{{200D}}{PICTURE})*"  # a flag, or pictures joined into one
TOKEN = rf"{EMOJI}|{LETTER}+(?:['-]{LETTER}+)*|[\p{{Katakana}}ー]+|\p{{Hiragana}}+|."
ADDRESS = r"@|://|www\.|\w\.[a-z]{2,}[/?:]\w"
LONG_NUMBER = r"[\w-]*\p{Nd}(?:[\s().,/\p{Pd}]{0,3}\p{Nd}){4,}[\w-]*"  # five digits, also in blocks as a phone's
CODE = r"(?:\pN\PN*){5}|^.{41}"  # five digits among letters, or more characters than a word has

FILLER = """
    a about after again all also am an and any anything are as at be because been before being but by can could did do
    does doing for from get gets getting got had has have having he he's hello her here hers hi him his how i i'd i'll
    i'm i've if im into is it it's its just let like may me might mine much must my need of on one or our ours please
    shall she she's should so some something than thank that that's the their theirs them then there there's these they
    they're this those to us very want was we we're we've were what what's when where which while who whom why will with
    would you you're your yours
""".split()  # noqa: SIM905
PARTICLES = """
    aren't can't cannot cant couldn't didn't doesn't don't dont down hasn't haven't in isn't no not off out too up
    wasn't won't wouldn't
""".split()  # noqa: SIM905


class Tokens(NamedTuple):
    """The tokens of all texts, one after another."""

    ids: Indices  # each one's place in the vocabulary
    texts: Indices  # the text that each is in
    vocabulary: Any  # an Arrow array of strings
    kinds: Indices  # a `Kind` for each entry of the vocabulary


def tokenize(texts: Sequence[str]) -> Tokens:
    cells = pc.utf8_lower(pa.array([_normal_form(text) for text in texts], pa.large_string()))
    chunks = pc.utf8_split_whitespace(pc.replace_substring_regex(cells, LONG_NUMBER, " . "))
    # The slow patterns see each distinct run between spaces only once.
    encoded = pc.dictionary_encode(chunks.flatten())
    distinct = pc.if_else(pc.match_substring_regex(encoded.dictionary, ADDRESS), ".", encoded.dictionary)
    spaced = pc.replace_substring_regex(distinct, TOKEN, r" \0")
    parts = pc.split_pattern(pc.ascii_ltrim(spaced, " "), " ")
    words = pc.dictionary_encode(parts.flatten())
    ids = pa.ListArray.from_arrays(parts.offsets, words.indices).take(encoded.indices)
    return Tokens(
        ids=ids.flatten().to_numpy().astype(np.int64),
        texts=pc.list_parent_indices(chunks).take(pc.list_parent_indices(ids)).to_numpy(),
        vocabulary=words.dictionary,
        kinds=_kinds(words.dictionary),
    )


def _normal_form(text: str) -> str:
    if text.isascii():
        return text
    plain = unicodedata.normalize("NFKC", text.encode(errors="replace").decode())  # Arrow refuses lone surrogates
    return plain.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def _kinds(vocabulary: Any) -> Indices:
    def matches(pattern: str) -> Any:
        return pc.match_substring_regex(vocabulary, pattern).to_numpy(zero_copy_only=False)

    def among(words: list[str]) -> Any:
        return pc.is_in(vocabulary, pa.array(words, vocabulary.type)).to_numpy(zero_copy_only=False)

    rules = [  # the first that fits decides
        (matches(rf"^(?:{EMOJI})$"), Kind.EMOJI),
        (matches(r"^\p{Han}$"), Kind.HAN),
        (matches(CODE), Kind.BREAK),
        (among(FILLER) | matches(r"^\p{Hiragana}{1,2}$"), Kind.FILLER),
        (among(PARTICLES) | matches(r"^(?:\p{Nd}{1,2}|\p{Hiragana}+)$"), Kind.PARTICLE),
        (matches(r"^[\pL\pN].|^\p{Hangul}"), Kind.WORD),
    ]
    return np.select([fits for fits, _ in rules], [int(kind) for _, kind in rules], int(Kind.BREAK))
