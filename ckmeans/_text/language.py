"""Tell whether texts are English, by how many of their words an English model knows whole."""

import re
from collections.abc import Sequence

from .encoder import Encoder

SAMPLE_TEXTS = 200
SAMPLE_CHARACTERS = 200  # of each
LEAST_WORDS = 20  # fewer may be names or jargon by chance
WHOLE_IN_ENGLISH = 0.65  # English has 0.89 to 0.98. The same program messages in 15 other languages have 0.06 to 0.51


def may_be_english(texts: Sequence[str], encoder: Encoder) -> bool:
    sample = texts[:: len(texts) // SAMPLE_TEXTS + 1]
    words = [word for text in sample for word in re.findall(r"[^\W\d_]+", text[:SAMPLE_CHARACTERS])]
    if len(words) < LEAST_WORDS:
        return True
    (whole,) = map(len, encoder.tokenize(["the"]))
    pairs = zip(words, encoder.tokenize(words), strict=True)
    known = sum(word.isascii() and len(ids) == whole for word, ids in pairs)
    return known >= WHOLE_IN_ENGLISH * len(words)
