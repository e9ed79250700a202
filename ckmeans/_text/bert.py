"""Run a BERT encoder from its weights, in NumPy: Sentence Transformers saves no ONNX file unless it is asked to."""

import numpy as np

from .._support.extras import require
from .._support.types import Floats, Indices
from .layout import bert_config, first_line
from .source import Source

# NumPy has no erf. With this odd polynomial p, (1 + tanh(p(x))) / 2 times x is within 3e-5 of GELU.
GELU_POLYNOMIAL = 0.7975078843, 0.0370056460, -0.0003515168  # for x, x³ and x⁵: a minimax fit
GELU_REACH = 6  # beyond this, tanh has reached 1 and the polynomial would turn back


class BertNetwork:
    """Takes texts that have equally many tokens, so there is no attention mask. Several threads may call at once."""

    pools = False
    takes_batches = True

    def __init__(self, source: Source) -> None:
        self.source = source
        self.config = bert_config(source.folder, source.name)
        load = require("safetensors.numpy", "text").load_file
        try:
            stored = load(source.folder / source.layout.network)
        except Exception as error:  # its own error has no other base
            raise source.unusable(f"{source.layout.network} does not load ({first_line(error)})") from error
        self.weights = {name.removeprefix("bert."): np.asarray(array, np.float32) for name, array in stored.items()}

    def __call__(self, ids: Indices) -> Floats:
        """A vector for each token."""
        try:
            states = self._embed(ids)
            for layer in range(self.config["num_hidden_layers"]):
                states = self._layer(states, f"encoder.layer.{layer}", len(ids))
        except (LookupError, TypeError, ValueError) as error:
            raise self.source.unusable(f"its weights do not fit its settings ({first_line(error)})") from error
        return states.reshape(*ids.shape, -1)

    def _embed(self, ids: Indices) -> Floats:
        states = self.weights["embeddings.word_embeddings.weight"][ids]
        states += self.weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
        states += self.weights["embeddings.token_type_embeddings.weight"][0]
        return self._normalize(states.reshape(ids.size, -1), "embeddings")

    def _layer(self, states: Floats, name: str, texts: int) -> Floats:
        attended = self._attend(states, f"{name}.attention.self", texts)
        states = self._add_to(states, attended, f"{name}.attention.output")
        inner = gelu(self._linear(states, f"{name}.intermediate.dense"))
        return self._add_to(states, inner, f"{name}.output")

    def _attend(self, states: Floats, name: str, texts: int) -> Floats:
        shape = texts, len(states) // texts, self.config["num_attention_heads"], -1
        query, key, value = (
            self._linear(states, f"{name}.{part}").reshape(shape).swapaxes(1, 2) for part in ("query", "key", "value")
        )
        scores = key @ query.swapaxes(2, 3)  # keys down the rows, since NumPy reduces a short last axis slowly
        scores *= query.shape[-1] ** -0.5
        scores -= scores.max(axis=2, keepdims=True)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=2, keepdims=True)
        mixed: Floats = scores.swapaxes(2, 3) @ value
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def _add_to(self, states: Floats, update: Floats, name: str) -> Floats:
        total = self._linear(update, f"{name}.dense")
        total += states
        return self._normalize(total, name)

    def _linear(self, states: Floats, name: str) -> Floats:
        result: Floats = states @ self.weights[f"{name}.weight"].T
        result += self.weights[f"{name}.bias"]
        return result

    def _normalize(self, states: Floats, name: str) -> Floats:
        """Layer normalisation, in place."""
        states -= states.mean(axis=1, keepdims=True)
        variances = np.einsum("ij,ij->i", states, states) / states.shape[1]
        states /= np.sqrt(variances + self.config.get("layer_norm_eps", 1e-12))[:, None]
        states *= self.weights[f"{name}.LayerNorm.weight"]
        states += self.weights[f"{name}.LayerNorm.bias"]
        return states


def gelu(values: Floats) -> Floats:
    linear, cubic, quintic = GELU_POLYNOMIAL
    squares = values * values
    np.minimum(squares, GELU_REACH**2, out=squares)
    result: Floats = squares * quintic
    result += cubic
    result *= squares
    result += linear
    result *= values
    np.tanh(result, out=result)
    result += 1
    result *= values
    result *= 0.5
    return result
