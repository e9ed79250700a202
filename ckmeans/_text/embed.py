"""Texts to unit vectors, by a sentence model from the Hugging Face hub or from a folder."""

import os
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from .._engine.runtime.threads import default_threads
from .._support.extras import require
from .._support.progress import Progress
from .._support.types import Floats, Indices
from .encoder import Encoder
from .language import may_be_english
from .source import Source, find_model

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"  # the ONNX export of sentence-transformers/all-MiniLM-L6-v2
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
BATCH_TOKENS = 512  # with the default model, 128 took 18% longer and 2,048 took 11% longer
ROUND_TEXTS = 8192  # are tokenized at a time, which bounds the memory
PROGRESS_SECONDS = 1.0

Warn = Callable[[str], None]


def _silent(_: str) -> None:
    pass


def embed(
    texts: Sequence[str],
    model: str = DEFAULT_MODEL,
    progress: Progress = _silent,
    n_threads: int | None = None,
    warn: Warn = warnings.warn,
) -> Floats:
    """A float32 row of length 1 for each text, which depends on no other text.

    `model` is owner/name on the hub, with or without @revision; a folder; or what `model_identity` gave.
    """
    encoder = Encoder(_find(model, progress))
    distinct = sorted(dict.fromkeys(texts), key=len)
    if encoder.source.name == DEFAULT_MODEL and not may_be_english(distinct, encoder):
        warn(
            "the texts do not look like English, which is all that the default text model reads; "
            f"name the text model {MULTILINGUAL_MODEL}, which reads about 50 languages"
        )
    width = encoder.encode(np.array(encoder.tokenize(["."]))).shape[1]  # which also tries the model at once
    vectors = np.empty((len(distinct), width), np.float32)
    done = 0
    last_said = -np.inf
    with _workers(n_threads or default_threads()) as pool:
        for rows, batch in _encode_all(encoder, distinct, pool):
            vectors[rows] = batch
            done += len(rows)
            if done == len(distinct) or time.monotonic() - last_said >= PROGRESS_SECONDS:
                progress(f"Embedding {done:,} of {len(distinct):,} texts")
                last_said = time.monotonic()
    places = {text: place for place, text in enumerate(distinct)}
    return vectors[[places[text] for text in texts]]


def model_identity(model: str = DEFAULT_MODEL, progress: Progress = _silent) -> str:
    """A `model` that always embeds as this one does now: a name and its commit, or a folder and its digest."""
    return _find(model, progress).identity()


def _find(model: str, progress: Progress) -> Source:
    require("tokenizers", "text")  # the hub's client may be there without the extra, and would download in vain
    return find_model(os.fspath(model), progress)


@contextmanager
def _workers(threads: int) -> Iterator[Executor]:
    """Each takes whole batches on one thread, so their number changes no result. An interrupt drops the rest."""
    with require("threadpoolctl", "text").threadpool_limits(1, "blas"):
        pool = ThreadPoolExecutor(threads)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _encode_all(encoder: Encoder, texts: list[str], pool: Executor) -> Iterator[tuple[list[int], Floats]]:
    for start in range(0, len(texts), ROUND_TEXTS):
        tokens = encoder.tokenize(texts[start : start + ROUND_TEXTS])
        batches = list(_batches(tokens, BATCH_TOKENS if encoder.network.takes_batches else 1))
        ids: list[Indices] = [np.array([tokens[row] for row in rows]) for rows in batches]
        for rows, vectors in zip(batches, pool.map(encoder.encode, ids), strict=True):
            yield [start + row for row in rows], vectors


def _batches(tokens: list[list[int]], batch_tokens: int) -> Iterator[list[int]]:
    """Texts of equally many tokens, so that there is no padding to compute or to mask."""
    by_length = defaultdict(list)
    for row, ids in enumerate(tokens):
        by_length[len(ids)].append(row)
    for length, rows in by_length.items():
        size = max(batch_tokens // length, 1)
        for start in range(0, len(rows), size):
            yield rows[start : start + size]
