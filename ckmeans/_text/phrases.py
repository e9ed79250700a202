"""The words and phrases that several texts share, and the texts that have each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._support.privacy import LEAST_ROWS
from .._support.types import Indices
from .tokens import Kind, Tokens

LONGEST_RUN = 4  # of Chinese characters in a term. Most words have two, so this is a phrase of two words
FIRST_UNSPACED = "\u3000"  # from here to the next are Chinese and Japanese, which put no space between words
LAST_UNSPACED = "\u9fff"


class Phrases(NamedTuple):
    """A term is a run of tokens. `texts` and `terms` hold a pair for each text that has a term."""

    texts: Indices
    terms: Indices
    starts: Indices  # for each term, a place among the tokens where it occurs
    lengths: Indices
    tokens: Tokens

    def tokens_of(self, term: int) -> tuple[str, ...]:
        ids = self.tokens.ids[self.starts[term] :][: self.lengths[term]]
        return tuple(self.tokens.vocabulary[entry].as_py() for entry in ids.tolist())

    def spelling(self, term: int) -> str:
        tokens = self.tokens_of(term)
        unspaced = any(FIRST_UNSPACED <= token[0] <= LAST_UNSPACED for token in tokens)
        return "".join(tokens) if unspaced else " ".join(tokens)


def find_phrases(tokens: Tokens) -> Phrases:
    originals = _originals(tokens)
    texts, terms, starts, lengths = [], [], [], []
    count = 0
    for length, places, ids in _runs(tokens):
        width = int(ids.max(initial=0)) + 1
        pairs = np.sort(tokens.texts[places] * width + ids)
        pair_texts, pair_ids = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], width)
        shared = np.bincount(pair_ids, originals[pair_texts], width) >= LEAST_ROWS
        kept = shared[pair_ids]
        somewhere = np.zeros(width, np.int64)
        somewhere[ids] = places
        texts.append(pair_texts[kept])
        terms.append(count + np.cumsum(shared)[pair_ids[kept]] - 1)
        starts.append(somewhere[shared])
        lengths.append(np.full(np.count_nonzero(shared), length))
        count += len(starts[-1])
    return Phrases(
        np.concatenate(texts), np.concatenate(terms), np.concatenate(starts), np.concatenate(lengths), tokens
    )


def _runs(tokens: Tokens) -> Iterator[tuple[int, Indices, Indices]]:
    """For each length: the places where a term starts, and a number for each that equal terms share."""
    kinds = tokens.kinds.astype(np.int8)[tokens.ids]
    word = kinds == Kind.WORD
    han = kinds == Kind.HAN
    places = np.flatnonzero(word | (kinds == Kind.EMOJI))
    yield 1, places, tokens.ids[places]

    goes_on = np.diff(tokens.texts, append=-1) == 0
    in_run = goes_on & han & np.roll(han, -1)
    lone_han = han & ~in_run & ~np.roll(in_run, 1)  # the end of a longer run would be a piece of a word
    leads = word | lone_han
    joins = leads | (kinds == Kind.PARTICLE)
    pairs = (leads & np.roll(joins, -1)) | (joins & np.roll(word, -1))
    places = np.flatnonzero(in_run | (goes_on & pairs & (tokens.ids != np.roll(tokens.ids, -1))))
    ids = tokens.ids[places]
    for length in range(2, LONGEST_RUN + 1):
        last = places + length - 1
        ids = _numbered(ids * len(tokens.vocabulary) + tokens.ids[last])
        yield length, places, ids
        longer = in_run[places] & in_run[last]
        places = places[longer]
        ids = ids[longer]


def _numbered(keys: Indices) -> Indices:
    return np.asarray(pc.dictionary_encode(pa.array(keys)).indices, np.int64)


def _originals(tokens: Tokens) -> Any:
    """Whether each text is the first with its words: case, punctuation, addresses and numbers make no new text."""
    random = np.random.default_rng(0)
    marks = random.integers(1 << 64, size=len(tokens.vocabulary), dtype=np.uint64)
    marks[tokens.kinds == Kind.BREAK] = 0
    digests = np.zeros(tokens.texts.max(initial=0) + 1, np.uint64)
    np.add.at(digests, tokens.texts, marks[tokens.ids])
    first = np.zeros(len(digests), bool)
    first[np.unique(digests, return_index=True)[1]] = True
    return first
