"""Run a model's ONNX file on texts that have equally many tokens."""

import mmap
import os
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numpy as np

from .._support.extras import require
from .._support.types import Floats, Indices
from .layout import first_line
from .source import Source

INPUTS: dict[str, Callable[[Indices], Indices]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.indices(ids.shape)[1],
}
INPUT_TYPES = {"tensor(int32)": np.int32, "tensor(float)": np.float32}  # or else int64
POOLED = "sentence_embedding"
OUTPUTS = POOLED, "last_hidden_state", "token_embeddings"  # the best first
FATAL_ONLY = 4  # a log level. Errors are raised, and need not be printed too


class OnnxNetwork:
    """Each call takes one thread, and several threads may call at once."""

    def __init__(self, source: Source) -> None:
        runtime = _quiet_runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = FATAL_ONLY
        path = source.folder / source.layout.network
        try:
            self.session = runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors have no common base
            raise source.unusable(f"{source.layout.network} does not load ({first_line(error)})") from error
        self.source = source
        self.inputs = self.session.get_inputs()
        if unknown := [feed.name for feed in self.inputs if feed.name not in INPUTS]:
            raise source.unusable(f"it is not a sentence model, since it wants the input {unknown[0]}")
        outputs = [output.name for output in self.session.get_outputs()]
        self.output = next((name for name in OUTPUTS if name in outputs), None)
        if self.output is None:
            raise source.unusable(f"it is not a sentence model, since it gives {outputs[0]} and no embeddings")
        self.pools = self.output == POOLED
        self.takes_batches = not _quantises_whole_batches(path) and all(feed.shape[:1] != [1] for feed in self.inputs)

    def __call__(self, ids: Indices) -> Floats:
        """A vector for each token, or for each text if it `pools`."""
        feeds = {feed.name: INPUTS[feed.name](ids).astype(INPUT_TYPES.get(feed.type, np.int64)) for feed in self.inputs}
        try:
            (vectors,) = self.session.run([self.output], feeds)
        except Exception as error:
            raise self.source.unusable(f"it fails on a text of {ids.shape[1]} tokens ({first_line(error)})") from error
        if vectors.shape[:-1] != (ids.shape[:1] if self.pools else ids.shape):
            raise self.source.unusable(f"it is not a sentence model, since {self.output} has the wrong shape")
        return np.asarray(vectors, np.float32)


def _quiet_runtime() -> ModuleType:
    """ONNX Runtime reports its use to Microsoft, unless it is told not to before it loads."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = require("onnxruntime", "text")
    runtime.disable_telemetry_events()  # for older versions on Windows, and if it was loaded already
    return runtime


def _quantises_whole_batches(path: Path) -> bool:
    """Dynamic quantisation takes one scale from all of a batch, so each text would change the others' vectors."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b"DynamicQuantize") >= 0
