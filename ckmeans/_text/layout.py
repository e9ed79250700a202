"""Which files of a repository or a folder make up a sentence model."""

import json
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

TOKENIZER = "tokenizer.json"
CONFIG = "config.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
MODULES = "modules.json"
SENTENCE_CONFIG = "sentence_bert_config.json"
PROMPTS = "config_sentence_transformers.json"
POOLING = "1_Pooling/config.json"
SETTINGS = CONFIG, TOKENIZER_CONFIG, MODULES, SENTENCE_CONFIG, PROMPTS, POOLING
WEIGHTS = "model.safetensors"
NETWORKS = "onnx/model.onnx", "model.onnx", "onnx/model_quantized.onnx", "model_quantized.onnx"  # the best first
PLAIN_BERT = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
EXPORT = "name a copy that has one, or export it to a folder with `optimum-cli export onnx`"


class Layout(NamedTuple):
    network: str
    others: list[str]

    @property
    def names(self) -> list[str]:
        return [*self.others, self.network]


def choose_files(present: Collection[str], model: str) -> Layout:
    """Of the files that are present, those that are needed. None of them is code."""
    network = next((name for name in NETWORKS if name in present), None)
    if network is None:
        if WEIGHTS not in present:
            raise ValueError(f"the text model {model} has no ONNX file, and no {WEIGHTS}; {EXPORT}")
        if POOLING not in present or CONFIG not in present:
            raise ValueError(
                f"{model} is not a sentence model, since it has no ONNX file and is not saved as Sentence Transformers "
                f"saves one, with {POOLING}; name a sentence model"
            )
        network = WEIGHTS
    if TOKENIZER not in present:
        raise ValueError(f"the text model {model} has no {TOKENIZER}; name a sentence model that has one")
    weights = sorted(name for name in present if fnmatchcase(name, f"{network}[._]data*"))  # of a large network
    return Layout(network, [TOKENIZER, *(name for name in SETTINGS if name in present), *weights])


def bert_config(folder: Path, model: str) -> dict[str, Any]:
    """The settings of a model that comes as weights alone, which can be run only if it is a plain BERT."""
    try:
        config = dict(json.loads((folder / CONFIG).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(f"cannot read {CONFIG} of the text model {model} ({first_line(error)}); replace it") from error
    for key, usual in PLAIN_BERT.items():
        if config.get(key, usual) != usual:
            raise ValueError(
                f"the text model {model} has no ONNX file, which its {key} {config[key]!r} needs; {EXPORT}"
            )
    return config


def files_in(folder: Path) -> list[str]:
    """As deep as a model's files lie."""
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    return [path.relative_to(folder).as_posix() for path in paths if path.is_file()]


def first_line(error: Exception) -> str:
    """Of a library's error, for a message of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
