"""Models come from the hub once, through its own client, and then need no network."""

import hashlib
import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
from sentence_model import write_model

from ckmeans import segment
from ckmeans._text.embed import embed, model_identity
from ckmeans._text.layout import files_in

NAME = "acme/tiny"
OLD = "a" * 40
NEW = "b" * 40
TEXTS = ["lost card", "my secret refund"]


class Handler(BaseHTTPRequestHandler):
    """A hub with one model, which has a folder for each commit."""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        hub = self.server.hub
        path = unquote(urlsplit(self.path).path)
        hub.requests.append(path)
        if path.startswith(f"/api/models/{NAME}"):
            revision = path.partition("/revision/")[2] or "main"
            name = None
        elif path.startswith(f"/{NAME}/resolve/"):
            revision, name = path.split("/", 5)[4:]
        else:
            return self.answer(401)
        commit = hub.main if revision == "main" else revision
        names = files_in(hub.root / commit)
        if names and name is None:
            listing = {"id": NAME, "sha": commit, "siblings": [{"rfilename": name} for name in names]}
            return self.answer(200, json.dumps(listing).encode())
        return self.answer(200, (hub.root / commit / name).read_bytes(), commit) if name in names else self.answer(404)

    def answer(self, status, body=b"", commit=""):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", commit)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The real client, with an empty cache, pointed at a server of our own."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    cache = tmp_path / "cache"
    for name, function in {
        "model_info": huggingface_hub.HfApi(endpoint, token=False).model_info,
        "hf_hub_download": partial(huggingface_hub.hf_hub_download, endpoint=endpoint, cache_dir=cache, token=False),
        "try_to_load_from_cache": partial(huggingface_hub.try_to_load_from_cache, cache_dir=cache),
        "cached_assets_path": partial(huggingface_hub.cached_assets_path, assets_dir=tmp_path / "assets"),
    }.items():
        monkeypatch.setattr(huggingface_hub, name, function)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def stop():
        server.shutdown()
        server.server_close()

    server.hub = SimpleNamespace(root=tmp_path / "hub", main=OLD, requests=[], stop=stop)
    others = {"1_Pooling/config.json": {"pooling_mode": "max"}, "modeling.py": b"1 / 0", "pytorch_model.bin": b"?"}
    write_model(server.hub.root / OLD, others)
    write_model(server.hub.root / NEW)
    yield server.hub
    stop()


def test_a_model_is_downloaded_once_with_its_settings_and_without_its_code(hub):
    lines = []
    first = embed(TEXTS, NAME, lines.append)
    np.testing.assert_array_equal(first, embed(TEXTS, str(hub.root / OLD)))
    assert lines[0] == "Downloading the text model acme/tiny"
    fetched = {path.split("/", 5)[5] for path in hub.requests if "/resolve/" in path}
    assert fetched == {"tokenizer.json", "1_Pooling/config.json", "onnx/model.onnx"}

    hub.requests.clear()
    np.testing.assert_array_equal(embed(TEXTS, NAME), first)
    np.testing.assert_array_equal(embed(TEXTS, model_identity(NAME)), first)
    assert hub.requests == []


def test_a_table_tells_of_the_first_download(hub):
    lines = []
    segment(pd.DataFrame({"body": TEXTS}), 1, text="body", text_model=NAME, progress=lines.append)
    assert lines[0] == "Downloading the text model acme/tiny"


def test_an_identity_names_a_commit_and_outlasts_a_new_one(hub):
    identity = model_identity(NAME)
    assert identity == f"{NAME}@{OLD}"
    hub.main = NEW
    huggingface_hub.hf_hub_download(NAME, "tokenizer.json")  # as another program would
    assert model_identity(NAME) == f"{NAME}@{NEW}"
    np.testing.assert_array_equal(embed(TEXTS, identity), embed(TEXTS, str(hub.root / OLD)))


def test_settings_that_another_program_left_out_of_the_cache_are_fetched(hub):
    for name in ("tokenizer.json", "onnx/model.onnx"):
        huggingface_hub.hf_hub_download(NAME, name)
    np.testing.assert_array_equal(embed(TEXTS, NAME), embed(TEXTS, str(hub.root / OLD)))


def test_a_model_that_another_program_cached_works_with_no_network(hub):
    for name in files_in(hub.root / OLD):
        huggingface_hub.hf_hub_download(NAME, name)
    hub.stop()
    np.testing.assert_array_equal(embed(TEXTS, NAME), embed(TEXTS, str(hub.root / OLD)))


def test_no_network_is_told_in_one_line(hub):
    hub.stop()
    with pytest.raises(ValueError, match=r"\Acannot download the text model acme/tiny: .*with a network.*folder.*\Z"):
        embed(TEXTS, NAME)


@pytest.mark.parametrize("model", ["acme/missing", f"{NAME}@v9"])
def test_no_such_model_is_told_in_one_line(model, hub):
    with pytest.raises(
        ValueError, match=rf"\Athere is no folder {model}, and .* no such text model.*check the name.*\Z"
    ):
        embed(TEXTS, model)


@pytest.mark.parametrize("files", [{}, {"model.safetensors": b"?", "config.json": {"model_type": "mpnet"}}])
def test_the_weights_of_a_model_that_cannot_be_run_are_not_downloaded(files, hub):
    write_model(hub.root / OLD, files)
    (hub.root / OLD / "onnx/model.onnx").unlink()
    with pytest.raises(ValueError, match="acme/tiny has no ONNX file"):
        embed(TEXTS, NAME)
    assert not [path for path in hub.requests if path.endswith((".bin", ".safetensors"))]
