"""A BERT that comes as weights alone gives the vectors of the textbook's formulas."""

import numpy as np
import pytest
from safetensors.numpy import save
from scipy.special import ndtr, softmax
from sentence_model import VOCABULARY, WIDTH, write_model

from ckmeans._text.bert import gelu
from ckmeans._text.embed import embed

HEADS = 4
LAYERS = 2
INNER = 24
CONFIG = {"model_type": "bert", "num_attention_heads": HEADS, "num_hidden_layers": LAYERS, "layer_norm_eps": 0.01}
TEXTS = ["lost card", "my refund", "please help reset the password", "card"]


@pytest.fixture(scope="module")
def weights():
    shapes = {
        "embeddings.word_embeddings": (len(VOCABULARY), WIDTH),
        "embeddings.position_embeddings": (12, WIDTH),
        "embeddings.token_type_embeddings": (2, WIDTH),
        "embeddings.LayerNorm": (WIDTH,),
    }
    for layer in range(LAYERS):
        square = ["attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense"]
        parts = dict.fromkeys(square, (WIDTH, WIDTH))
        parts |= dict.fromkeys(["attention.output.LayerNorm", "output.LayerNorm"], (WIDTH,))
        parts |= {"intermediate.dense": (INNER, WIDTH), "output.dense": (WIDTH, INNER)}
        shapes |= {f"encoder.layer.{layer}.{name}": shape for name, shape in parts.items()}
    rng = np.random.default_rng(0)
    matrices = {f"{name}.weight": rng.normal(0, 0.5, shape) for name, shape in shapes.items()}
    biases = {f"{name}.bias": rng.normal(0, 0.2, shape[0]) for name, shape in shapes.items()}
    return {name: array.astype(np.float32) for name, array in (matrices | biases).items()}


def write_bert(folder, weights, files=()):
    plain = {"onnx/model.onnx": None, "config.json": CONFIG, "1_Pooling/config.json": {"pooling_mode": "mean"}}
    return write_model(folder, plain | {"model.safetensors": save(weights)} | dict(files))


def by_the_book(text, weights):
    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normalized(x, name):
        standard = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + CONFIG["layer_norm_eps"])
        return standard * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    ids = [VOCABULARY.index(word) for word in ["[CLS]", *text.split(), "[SEP]"]]
    places = {"word": ids, "position": range(len(ids)), "token_type": 0}
    x = sum(weights[f"embeddings.{kind}_embeddings.weight"][rows].astype(float) for kind, rows in places.items())
    x = normalized(x, "embeddings")
    for layer in range(LAYERS):
        name = f"encoder.layer.{layer}"
        parts = [np.hsplit(linear(x, f"{name}.attention.self.{part}"), HEADS) for part in ("query", "key", "value")]
        heads = [softmax(q @ k.T / np.sqrt(WIDTH / HEADS), axis=1) @ v for q, k, v in zip(*parts, strict=True)]
        x = normalized(x + linear(np.hstack(heads), f"{name}.attention.output.dense"), f"{name}.attention.output")
        inner = linear(x, f"{name}.intermediate.dense")
        x = normalized(x + linear(inner * ndtr(inner), f"{name}.output.dense"), f"{name}.output")
    return x.mean(0) / np.linalg.norm(x.mean(0))


@pytest.mark.parametrize("prefix", ["", "bert."])
def test_the_vectors_are_those_of_the_formulas(prefix, weights, tmp_path):
    model = write_bert(tmp_path, {prefix + name: array for name, array in weights.items()})
    np.testing.assert_allclose(embed(TEXTS, model), [by_the_book(text, weights) for text in TEXTS], atol=1e-4)


def test_gelu_is_close_everywhere():
    values = np.append(np.linspace(-12, 12, 4001), [-1e4, 1e4]).astype(np.float32)
    np.testing.assert_allclose(gelu(values), values * ndtr(values), atol=3e-5, rtol=0)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"1_Pooling/config.json": None}, "is not a sentence model"),
        ({"config.json": CONFIG | {"model_type": "mpnet"}}, "no ONNX file, which its model_type 'mpnet' needs"),
        ({"config.json": CONFIG | {"hidden_act": "relu"}}, "no ONNX file, which its hidden_act 'relu' needs"),
        ({"config.json": CONFIG | {"num_hidden_layers": 3}}, "its weights do not fit its settings"),
        ({"model.safetensors": b"cut short"}, "model.safetensors does not load"),
        ({"modules.json": [{"type": "models.Dense"}]}, "its step Dense"),
    ],
)
def test_weights_that_cannot_be_run_are_refused_in_one_line(files, cause, weights, tmp_path):
    with pytest.raises(ValueError, match=rf"\A.*{cause}.*\Z"):
        embed(TEXTS, write_bert(tmp_path, weights, files))


@pytest.mark.slow
def test_the_default_models_own_weights_give_the_vectors_of_its_onnx_file(tmp_path):
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "model.safetensors"]
    folder = snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=wanted, local_dir=tmp_path)
    texts = [*TEXTS, "A text that is longer than the limit. " * 50]
    np.testing.assert_allclose(embed(texts, folder), embed(texts), atol=1e-4)
