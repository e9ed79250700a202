"""The words and phrases that tell each group of texts from the rest."""

import re
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy as np

from .._support.arrays import members
from .._support.privacy import LEAST_ROWS
from .._support.types import Doubles, Indices
from .phrases import Phrases, find_phrases
from .tokens import Kind, Tokens, tokenize

SAMPLE_TEXTS = 100_000  # shares are then right to a few tenths of a percent
SAMPLE_CHARACTERS = 8_000_000  # about what so many one-line texts hold, and a second's work
SMALL_GROUP = 100  # a sample keeps so many texts of each group, or all of them
LEAST_SHARE = 0.02  # a term that is rarer in a group does not describe it
LEAST_LIFT = 2  # a term is so many times as common in its group as outside. Filler varies by less, in any language
USUAL = 0.6  # a phrase stands for a word that is found in it in this share of the word's texts, so in most
SMALL_LETTERS = 3  # articles, pronouns and prepositions mostly have no more,
SMALL_USES = 0.05  # and come at least so often in a text
CANDIDATES = 10  # looked at for each term that is asked for: most are forms and phrases of a better one
HEADING = 3  # terms that name a group


class Term(NamedTuple):
    word: str  # or phrase
    share: float  # of the group's texts that have it
    overall: float  # of all texts


class Candidate(NamedTuple):
    term: Term
    tokens: tuple[str, ...]


def telling_words(texts: Sequence[str], labels: Any, k: int, most: int = 6) -> list[list[Term]]:
    """Up to `most` terms for each group, the most telling first. A lone group gets its commonest.

    Texts with the label -1 are in no group, and count among all texts.
    """
    labels = np.asarray(labels, np.int64)
    if labels.shape != (len(texts),):
        raise ValueError(f"there are {len(texts):,} texts, but {labels.size:,} labels")
    if not len(texts):
        return [[] for _ in range(k)]
    groups = np.where(labels < 0, k, labels)
    rows = _sample(texts, groups, k + 1)
    phrases = find_phrases(tokenize([texts[row] for row in rows.tolist()]))
    ranked = _rank(phrases, groups[rows], np.bincount(groups, minlength=k + 1), CANDIDATES * most)
    small_words = _small_words(phrases.tokens, len(rows))
    choices = [_without_repeats(_without_filler(candidates, small_words)) for candidates in ranked]
    _part_headings(choices, min(HEADING, most))
    return [terms[:most] for terms in choices]


def _sample(texts: Sequence[str], groups: Indices, count: int) -> Indices:
    characters = max(sum(map(len, texts)), 1)
    fraction = min(SAMPLE_TEXTS / len(texts), SAMPLE_CHARACTERS / characters)
    if fraction >= 1:
        return np.arange(len(texts))
    random = np.random.default_rng(0)
    shuffled = map(random.permutation, members(groups.astype(np.int32), count))
    return np.concatenate([rows[: max(round(fraction * len(rows)), SMALL_GROUP)] for rows in shuffled])


def _rank(phrases: Phrases, groups: Indices, sizes: Indices, most: int) -> Iterator[list[Candidate]]:
    """Each group's terms, best first. `groups` are the sample's and `sizes` the whole's. The last is of no group."""
    sampled = np.bincount(groups, minlength=len(sizes))
    width = max(len(phrases.starts), 1)
    cells, counts = np.unique(groups[phrases.texts] * width + phrases.terms, return_counts=True)
    cell_groups, cell_terms = np.divmod(cells, width)
    shares = counts / sampled[cell_groups]
    in_sample = np.bincount(cell_terms, counts)
    overall = np.bincount(cell_terms, counts * (sizes[cell_groups] / sampled[cell_groups])) / sizes.sum()
    bounds = np.searchsorted(cell_groups, np.arange(len(sizes)))
    for group in range(len(sizes) - 1):
        own = np.arange(bounds[group], bounds[group + 1])
        own = own[(counts[own] >= LEAST_ROWS) & (shares[own] >= LEAST_SHARE)]
        terms = cell_terms[own]
        scores = _scores(counts[own], sampled[group], in_sample[terms] - counts[own], len(groups) - sampled[group])
        best = np.argsort(-scores, kind="stable")[: min(most, np.count_nonzero(scores))]
        yield [
            Candidate(Term(phrases.spelling(term), share, float(overall[term])), phrases.tokens_of(term))
            for term, share in zip(terms[best].tolist(), shares[own[best]].tolist(), strict=True)
        ]


def _scores(inside: Indices, size: int, outside: Any, rest: int) -> Doubles:
    """A term's share times the log of its lift, as in class-based TF-IDF. 0 where chance could explain it."""
    share: Doubles = inside / size
    if not rest or not len(inside):
        return share
    lift = share / ((outside + 0.5) / (rest + 0.5))
    having = inside + outside
    g_statistic = 2 * (
        _log_likelihood(inside, size) + _log_likelihood(outside, rest) - _log_likelihood(having, size + rest)
    )
    by_chance = 2 * np.log(len(inside))  # about the largest among so many terms that have nothing to do with the group
    return np.where((lift >= LEAST_LIFT) & (g_statistic > by_chance), share * np.log(lift), 0)


def _log_likelihood(hits: Any, trials: int) -> Any:
    return sum(count * np.log(np.maximum(count, 1) / trials) for count in (hits, trials - hits))


def _small_words(tokens: Tokens, texts: int) -> set[str]:
    """Words so short and frequent that they are likely filler, in a language that we have no list for."""
    frequent = np.bincount(tokens.ids, minlength=len(tokens.kinds)) >= SMALL_USES * texts
    words = tokens.vocabulary.take(np.flatnonzero(frequent & (tokens.kinds == Kind.WORD))).to_pylist()
    return {word for word in words if len(word) <= SMALL_LETTERS and word.islower()}


def _without_filler(candidates: list[Candidate], small_words: set[str]) -> list[Candidate]:
    """A small word stays in a phrase only if it is telling by itself: "top up", but not "die Karte"."""
    filler = small_words - {candidate.term.word for candidate in candidates}
    return [candidate for candidate in candidates if filler.isdisjoint(candidate.tokens)]


def _without_repeats(candidates: list[Candidate]) -> list[Term]:
    """Each in its usual phrase, and none that repeats a word of a better one."""
    terms: list[Term] = []
    used: set[str] = set()
    for candidate in candidates:
        if _repeats(candidate, used):
            continue
        longer = (other for other in candidates if _is_usual_phrase(other, candidate) and not _repeats(other, used))
        chosen = max(longer, key=lambda other: len(other.tokens), default=candidate)
        terms.append(chosen.term)
        used.update(_words(chosen))
    return terms


def _is_usual_phrase(phrase: Candidate, part: Candidate) -> bool:
    return phrase.term.share >= USUAL * part.term.share and set(part.tokens) < set(phrase.tokens)


def _words(candidate: Candidate) -> list[str]:
    return [word for token in candidate.tokens for word in re.split("['-]", token)]


def _repeats(candidate: Candidate, used: set[str]) -> bool:
    return any(_same_stem(word, other) for word in _words(candidate) for other in used if word[0] == other[0])


def _same_stem(word: str, other: str) -> bool:
    """A guess that suits most languages which inflect at the end: fee and fees, charge and charging."""
    stem = len(commonprefix([word, other]))  # noqa: RUF071
    shorter, longer = sorted((len(word), len(other)))
    if stem == shorter:
        return stem == longer or stem >= 5 or (stem >= 3 and longer - stem <= 4)
    return stem >= max(4, shorter - 2) and (stem >= 5 or longer - stem <= 3)


def _part_headings(choices: list[list[Term]], length: int) -> None:
    """Where a group's first terms are another's too, move up a later one. Groups with the fewest to spare go first."""
    taken: set[frozenset[str]] = set()
    for terms in sorted(choices, key=len):
        for place in range(length - 1, len(terms)):
            heading = frozenset(term.word for term in (*terms[: length - 1], terms[place]))
            if heading not in taken:
                taken.add(heading)
                terms.insert(length - 1, terms.pop(place))
                break
