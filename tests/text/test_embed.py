"""Texts become unit vectors, in the way that their model asks for."""

import os
import shutil
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sentence_model import VOCABULARY, WIDTH, token_vectors, write_model

from ckmeans import AutoKMeans, segment
from ckmeans._text import embed as embedding
from ckmeans._text.embed import embed, model_identity
from ckmeans._text.runtime import OnnxNetwork

POOLING = "1_Pooling/config.json"
TEXTS = st.lists(st.lists(st.sampled_from([*VOCABULARY[3:], "zebra"]), min_size=1, max_size=9).map(" ".join))


def by_hand(text, pool=lambda tokens: tokens.mean(axis=0)):
    ids = [VOCABULARY.index(word) if word in VOCABULARY else 0 for word in ["[CLS]", *text.split(), "[SEP]"]]
    vector = pool(token_vectors()[ids].astype(np.float64))
    return vector / np.linalg.norm(vector)


def refusal(model):
    with pytest.raises(ValueError) as caught:
        embed(["lost card"], model)
    (line,) = str(caught.value).splitlines()
    return line


@settings(max_examples=25)
@given(texts=TEXTS, threads=st.integers(1, 3))
def test_each_row_is_the_mean_of_its_own_tokens_at_length_one(text_model, texts, threads):
    vectors = embed(texts, text_model, n_threads=threads)
    assert (vectors.dtype, vectors.shape) == (np.float32, (len(texts), WIDTH))
    np.testing.assert_allclose(vectors, np.reshape([by_hand(text) for text in texts], (-1, WIDTH)), atol=1e-6)


def test_rows_keep_their_order_over_several_rounds(text_model, tickets, monkeypatch):
    whole = embed(tickets.body.tolist(), text_model)
    monkeypatch.setattr(embedding, "ROUND_TEXTS", 7)
    np.testing.assert_array_equal(embed(tickets.body.tolist(), text_model), whole)


def test_the_topics_are_found(text_model, tickets):
    labels = AutoKMeans().fit_predict(embed(tickets.body.tolist(), text_model))
    assert labels.tolist() == tickets.topic.tolist()


def test_each_distinct_text_is_embedded_once_and_progress_is_told(text_model):
    lines = []
    embed([f"card {number}" for number in range(1200)] * 2, text_model, lines.append)
    assert lines[0] == "Embedding 128 of 1,200 texts"
    assert lines[-1] == "Embedding 1,200 of 1,200 texts"


def test_with_a_quantised_model_too_a_row_depends_on_no_other(tmp_path):
    model = write_model(tmp_path, quantised=True)
    texts = ["please help", "lost card", "my refund"]
    np.testing.assert_array_equal(embed(texts, model), [embed([text], model)[0] for text in texts])


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda tokens: tokens[0]),
        ({"pooling_mode_max_tokens": True}, lambda tokens: tokens.max(axis=0)),
        ({"pooling_mode_lasttoken": True}, lambda tokens: tokens[-1]),
        ({"pooling_mode_weightedmean_tokens": True}, lambda tokens: [1, 2, 3, 4] @ tokens),
        ({"pooling_mode": "cls"}, lambda tokens: tokens[0]),
        ({"pooling_mode": ["cls", "mean_sqrt_len_tokens"]}, lambda tokens: np.append(tokens[0], sum(tokens) / 2)),
    ],
)
def test_a_models_own_pooling_is_used(config, pool, tmp_path):
    (vector,) = embed(["lost card"], write_model(tmp_path, {POOLING: config}))
    np.testing.assert_allclose(vector, by_hand("lost card", pool), atol=1e-6)


def test_a_network_that_pools_by_itself_may_have_further_steps(tmp_path):
    model = write_model(tmp_path, {"modules.json": [{"type": "models.Dense"}]}, output="sentence_embedding")
    expected = by_hand("lost card", lambda tokens: tokens.max(axis=0))
    np.testing.assert_allclose(embed(["lost card"], model)[0], expected, atol=1e-6)


def test_a_models_default_prompt_goes_before_each_text(tmp_path):
    prompts = {"prompts": {"query": "help ", "document": "the "}, "default_prompt_name": "query"}
    model = write_model(tmp_path, {"config_sentence_transformers.json": prompts})
    np.testing.assert_allclose(embed(["lost card"], model)[0], by_hand("help lost card"), atol=1e-6)


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        ({}, 256),
        ({"tokenizer_config.json": {"model_max_length": 512}}, 256),
        ({"tokenizer_config.json": {"model_max_length": 64}}, 64),
        ({"tokenizer_config.json": {"model_max_length": 384}, "modules.json": []}, 384),
        ({"tokenizer_config.json": {"model_max_length": 10**30}, "modules.json": []}, 256),
        ({"config.json": {"max_position_embeddings": 40}}, 40),
        ({"sentence_bert_config.json": {"max_seq_length": 300}}, 300),
        ({"sentence_bert_config.json": {"max_seq_length": 32768}}, 2048),
    ],
)
def test_a_long_text_is_cut_at_the_models_limit(files, limit, tmp_path):
    kept = "card " * (limit - 3) + "refund"
    (vector,) = embed([kept + " password" * 100_000], write_model(tmp_path, files))
    np.testing.assert_allclose(vector, by_hand(kept), atol=1e-5)


def test_any_text_gets_a_vector(text_model):
    vectors = embed(["\ud83d card", "\0", "\u200b", "卡丢了", "😡", " " * 100_000 + "card"], text_model)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(vectors[-1], by_hand("card"), atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_the_default_model_warns_of_texts_that_are_not_english(text_model, tickets, monkeypatch):
    russian = [f"Я потерял карту номер {number}" for number in range(9)]
    embed(russian, text_model)
    monkeypatch.setattr(embedding, "DEFAULT_MODEL", text_model)
    embed(tickets.body.tolist(), text_model)
    with pytest.warns(UserWarning, match="do not look like English.*multilingual"):
        embed(russian, text_model)


def test_the_answer_and_the_report_keep_that_warning(text_model, monkeypatch):
    monkeypatch.setattr(embedding, "DEFAULT_MODEL", text_model)
    table = pd.DataFrame({"body": [f"Я потерял карту номер {number}" for number in range(9)]})
    with pytest.warns(UserWarning, match="do not look like English"):
        result = segment(table, 1, text="body", text_model=text_model)
    assert "do not look like English" in result.answer()["warnings"][0]
    assert "do not look like English" in result.results().page(examples=False)


def test_an_interrupt_leaves_the_other_batches_undone(text_model, monkeypatch):
    calls = []
    run = OnnxNetwork.__call__

    def interrupted(network, ids):
        calls.append(ids)
        if len(calls) == 2:
            raise KeyboardInterrupt
        threading.Event().wait(0.01)  # as a real network does, it lets the caller run
        return run(network, ids)

    monkeypatch.setattr(OnnxNetwork, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        embed([f"{number} " + "card " * 300 for number in range(400)], text_model, n_threads=1)
    assert len(calls) < 100


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"files": {"onnx/model.onnx": None}}, "has no ONNX file"),
        ({"files": {"onnx/model.onnx": b"version https://git-lfs"}}, "onnx/model.onnx does not load"),
        ({"files": {"onnx/model.onnx": b""}}, "onnx/model.onnx does not load"),
        ({"files": {"tokenizer.json": None}}, "has no tokenizer.json"),
        ({"files": {"tokenizer.json": b"{"}}, "tokenizer.json does not load"),
        ({"files": {"config.json": b"{"}}, "settings cannot be read"),
        ({"files": {"sentence_bert_config.json": [1]}}, "settings cannot be read"),
        ({"files": {POOLING: {"pooling_mode": "median"}}}, "pooling 'median' is unknown"),
        ({"files": {"modules.json": [{"type": "models.Dense"}]}}, "its step Dense"),
        ({"output": "logits"}, "not a sentence model, since it gives logits"),
        ({"inputs": ["input_ids", "pixel_values"]}, "not a sentence model, since it wants the input pixel_values"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_in_one_line(options, cause, tmp_path, capfd):
    assert cause in refusal(write_model(tmp_path, **options))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("model", ["", "all-MiniLM-L6-v2", "./missing", "/no/such/folder", "a/b/c", "https://a.b/c"])
def test_what_is_neither_a_folder_nor_a_name_is_refused(model):
    assert "neither a folder nor a name" in refusal(model)


def test_a_folders_identity_holds_from_anywhere_until_its_files_change(tmp_path, monkeypatch):
    write_model(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    identity = model_identity("model")
    monkeypatch.chdir(tmp_path.parent)
    assert model_identity(identity) == identity
    np.testing.assert_allclose(embed(["lost card"], identity)[0], by_hand("lost card"), atol=1e-6)

    write_model(tmp_path / "model", {POOLING: {"pooling_mode": "cls"}})
    assert "has changed since the fit" in refusal(identity)
    shutil.rmtree(tmp_path / "model")
    assert "is gone" in refusal(identity)


def test_a_missing_library_names_the_extra(text_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"onnxruntime is not installed.*'text' extra"):
        embed(["lost card"], text_model)


def test_the_libraries_load_only_on_use_and_with_telemetry_off(text_model):
    script = """
import os, sys
from ckmeans._text import embed, terms
assert not {"huggingface_hub", "onnxruntime", "tokenizers"} & set(sys.modules)

class Stop:
    def find_spec(name, *_):
        if name == "onnxruntime":
            sys.exit(f"telemetry off: {os.environ.get('ORT_DISABLE_TELEMETRY')}")

sys.meta_path.insert(0, Stop)
embed.embed(["lost card"], sys.argv[1])
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run([sys.executable, "-c", script, text_model], env=environment, capture_output=True, text=True)
    assert done.stderr.strip() == "telemetry off: 1"


@pytest.mark.slow
def test_the_default_model_pairs_sentences_that_mean_the_same():
    texts = ["I lost my card", "Someone stole my Visa", "What does a euro cost?", "Show me today's exchange rates"]
    vectors = embed(texts)
    assert (vectors @ vectors.T - np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]
    np.testing.assert_allclose(embed(texts[:1], model_identity()), vectors[:1], atol=1e-6)
    with pytest.warns(UserWarning, match="do not look like English"):
        embed(["Ich habe meine Karte verloren und möchte wissen, wie lange eine neue braucht. " * 2])
