"""How a model wants its texts cut and its tokens pooled, from the files that Sentence Transformers writes."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._support.types import Floats
from . import layout
from .source import Source

USUAL_TOKENS = 256  # where a model states only what its network can hold. Few were trained on longer texts
MAX_TOKENS = 2048  # attention takes memory as the square of this, on each thread
PLAIN_MODULES = {"Transformer", "Pooling", "Normalize"}

# Each takes texts × tokens × columns, with no padding.
POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "cls": lambda tokens: tokens[:, 0],
    "max": lambda tokens: tokens.max(axis=1),
    "mean": lambda tokens: tokens.mean(axis=1),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=1) / tokens.shape[1] ** 0.5,
    "weightedmean": lambda tokens: _mean_by_position(tokens),
    "lasttoken": lambda tokens: tokens[:, -1],
}
POOLING_FLAGS = {"cls": "cls_token", "max": "max_tokens", "mean": "mean_tokens", "weightedmean": "weightedmean_tokens"}


class Settings(NamedTuple):
    max_tokens: int
    lower_case: bool
    prompt: str  # goes before each text
    poolings: list[str]  # their results lie side by side
    further_steps: list[str]  # after pooling, such as Dense. Only a network that pools by itself can take them


def read_settings(source: Source) -> Settings:
    try:
        sentence = _read(source, layout.SENTENCE_CONFIG)
        prompts = _read(source, layout.PROMPTS)
        steps = [module["type"].rpartition(".")[2] for module in _read(source, layout.MODULES)]
        return Settings(
            max_tokens=_max_tokens(source, sentence.get("max_seq_length")),
            lower_case=bool(sentence.get("do_lower_case")),
            prompt=str((prompts.get("prompts") or {}).get(prompts.get("default_prompt_name")) or ""),
            poolings=_poolings(_read(source, layout.POOLING)),
            further_steps=[step for step in steps if step not in PLAIN_MODULES],
        )
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise source.unusable(f"its settings cannot be read ({layout.first_line(error)})") from error


def _read(source: Source, name: str) -> Any:
    return json.loads((source.folder / name).read_bytes()) if name in source.layout.others else {}


def _max_tokens(source: Source, stated: int | None) -> int:
    by_tokenizer = _read(source, layout.TOKENIZER_CONFIG).get("model_max_length")
    if not stated and layout.MODULES in source.layout.others and by_tokenizer and by_tokenizer <= 1 << 20:
        stated = by_tokenizer  # where newer versions keep it. A huge number means none
    positions = _read(source, layout.CONFIG).get("max_position_embeddings")
    wanted = stated or min(USUAL_TOKENS, by_tokenizer or USUAL_TOKENS)
    return int(min(wanted, positions or MAX_TOKENS, MAX_TOKENS))


def _poolings(config: dict[str, Any]) -> list[str]:
    named = config.get("pooling_mode") or [
        mode for mode in POOLINGS if config.get(f"pooling_mode_{POOLING_FLAGS.get(mode, mode)}")
    ]
    modes = [named] if isinstance(named, str) else list(named)
    if unknown := [mode for mode in modes if mode not in POOLINGS]:
        raise ValueError(f"the pooling {unknown[0]!r} is unknown")
    return modes or ["mean"]


def _mean_by_position(tokens: Floats) -> Floats:
    weights = np.arange(1, tokens.shape[1] + 1, dtype=tokens.dtype)
    mean: Floats = np.average(tokens, axis=1, weights=weights)
    return mean
