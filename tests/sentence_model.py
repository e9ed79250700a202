"""A tiny sentence model in a folder, and texts on three topics that it tells apart. Nothing is downloaded."""

import json
import os
from itertools import permutations

import numpy as np
import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

TOPICS = (
    ("card", "lost", "stolen", "wallet", "freeze", "replace"),
    ("refund", "order", "returned", "money", "seller", "receipt"),
    ("password", "login", "reset", "locked", "code", "account"),
)
VOCABULARY = ["[UNK]", "[CLS]", "[SEP]", "my", "the", "please", "help", *(word for topic in TOPICS for word in topic)]
WIDTH = 16


def token_vectors():
    """The words of a topic lie around an axis of their own, and all other tokens near 0."""
    vectors = np.random.default_rng(0).normal(0, 0.1, (len(VOCABULARY), WIDTH)).astype(np.float32)
    for axis, topic in enumerate(TOPICS):
        vectors[[VOCABULARY.index(word) for word in topic], axis] += 1
    return vectors


def tokenizer_json():
    """Like those on the hub, it comes set to pad and cut in a way of its own."""
    return {
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 5, "strategy": "LongestFirst", "stride": 0},
        "padding": {
            "strategy": {"Fixed": 5},
            "direction": "Right",
            "pad_to_multiple_of": None,
            "pad_id": 0,
            "pad_type_id": 0,
            "pad_token": "[UNK]",
        },
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "decoder": None,
        "model": {"type": "WordLevel", "vocab": {word: i for i, word in enumerate(VOCABULARY)}, "unk_token": "[UNK]"},
    }


def onnx_bytes(output, inputs, quantised):
    """A network that looks each token up. Its output `sentence_embedding` is their maximum."""
    from onnx import TensorProto, helper, numpy_helper  # every run loads this file, also those with NumPy alone

    nodes = [helper.make_node("Gather", ["table", inputs[0]], ["tokens"])]
    if quantised:
        nodes.append(helper.make_node("DynamicQuantizeLinear", ["tokens"], ["codes", "scale", "zero"]))
        nodes.append(helper.make_node("DequantizeLinear", ["codes", "scale", "zero"], [output]))
    elif output == "sentence_embedding":
        nodes.append(helper.make_node("ReduceMax", ["tokens"], [output], axes=[1], keepdims=0))
    else:
        nodes.append(helper.make_node("Identity", ["tokens"], [output]))
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"]) for name in inputs],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
        [numpy_helper.from_array(token_vectors(), "table")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8).SerializeToString()


def write_model(folder, files=(), output="last_hidden_state", inputs=("input_ids", "attention_mask"), quantised=False):
    """`files` adds or replaces files by name: bytes, what JSON can hold, or None to leave one out."""
    contents = {"tokenizer.json": tokenizer_json(), "onnx/model.onnx": onnx_bytes(output, inputs, quantised)}
    for name, content in (contents | dict(files)).items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return str(folder)


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    """The path of the tiny model's folder."""
    return write_model(tmp_path_factory.mktemp("text-model"))


@pytest.fixture
def tickets():
    """A table of 120 distinct texts, `body`, and the number of each one's `topic`. The topics have 50, 40 and 30."""
    import pandas as pd

    rng = np.random.default_rng(0)
    rows = []
    for topic, size in enumerate((50, 40, 30)):
        for words in rng.permutation(list(permutations(TOPICS[topic], 3)))[:size]:
            rows.append(("Please help, my {} {}, the {}".format(*words), topic))
    return pd.DataFrame([rows[row] for row in rng.permutation(len(rows))], columns=["body", "topic"])
