"""A sentence model's three steps: texts to tokens, tokens through the network, and those to one unit vector."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._support.extras import require
from .._support.types import Floats, Indices
from .bert import BertNetwork
from .layout import TOKENIZER, WEIGHTS, first_line
from .runtime import OnnxNetwork
from .settings import POOLINGS, read_settings
from .source import Source

TOKEN_CHARACTERS = 32  # far more than tokens average, so a huge text can be cut before the tokenizer reads it


class Encoder:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.settings = read_settings(source)
        self.network = BertNetwork(source) if source.layout.network == WEIGHTS else OnnxNetwork(source)
        if self.settings.further_steps and not self.network.pools:
            raise source.unusable(f"its step {self.settings.further_steps[0]} is not in {source.layout.network}")
        self.tokenizer = _load_tokenizer(source, self.settings.max_tokens)

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        prepared = [self._prepare(text) for text in texts]
        try:
            encodings = self.tokenizer.encode_batch(prepared)
        except Exception as error:  # the library raises Exception itself
            raise self.source.unusable(f"its tokenizer fails ({first_line(error)})") from error
        return [encoding.ids or [0] for encoding in encodings]  # a tokenizer may drop every character of a text

    def encode(self, ids: Indices) -> Floats:
        """Unit vectors for texts of equally many tokens."""
        vectors = self.network(ids)
        if not self.network.pools:
            vectors = np.hstack([POOLINGS[mode](vectors) for mode in self.settings.poolings])
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths) & (lengths > 0)).all():
            raise self.source.unusable("it gives a vector that is zero or not finite")
        unit: Floats = vectors / lengths
        return unit

    def _prepare(self, text: str) -> str:
        start = self.settings.prompt + text.strip()[: TOKEN_CHARACTERS * self.settings.max_tokens]
        start = start.encode(errors="replace").decode()  # Python allows lone surrogates, and UTF-8 does not
        return start.lower() if self.settings.lower_case else start


def _load_tokenizer(source: Source, max_tokens: int) -> Any:
    tokenizers = require("tokenizers", "text")
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(source.folder / TOKENIZER))
        if hasattr(tokenizer, "compile"):  # from version 1. Other packages may hold users to an older one
            tokenizer.padding = None
            tokenizer.truncation = tokenizers.Truncation(max_tokens)
            return tokenizer.compile()
        tokenizer.no_padding()
        tokenizer.enable_truncation(max_tokens)
    except Exception as error:
        raise source.unusable(f"{TOKENIZER} does not load ({first_line(error)})") from error
    return tokenizer
