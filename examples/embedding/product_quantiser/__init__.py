"""Compress vectors to one byte for each part (Jégou, Douze and Schmid 2011)."""

import numpy as np

from . import _codebooks


def split(vectors: np.ndarray, parts: int) -> np.ndarray:
    """As parts x n x width float32: ckmeans takes each part's rows as one block in C order."""
    n, d = vectors.shape
    if d % parts:
        raise ValueError(f"{d} columns do not split into {parts} equal parts")
    return np.ascontiguousarray(vectors.reshape(n, parts, d // parts).swapaxes(0, 1), np.float32)


def train(vectors: np.ndarray, parts: int, entries: int = 256, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the codebooks, and the n x parts codes of these vectors."""
    if not 1 <= entries <= 256:
        raise ValueError(f"a byte can number 1 to 256 entries, not {entries}")
    books, labels = _codebooks.train(split(vectors, parts), entries, seed)
    return books, labels.T.astype(np.uint8)


def encode(vectors: np.ndarray, books: np.ndarray) -> np.ndarray:
    return _codebooks.encode(split(vectors, len(books)), books).T.astype(np.uint8)


def decode(codes: np.ndarray, books: np.ndarray) -> np.ndarray:
    return books[np.arange(len(books)), codes].reshape(len(codes), -1)
