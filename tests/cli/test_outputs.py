"""-o replaces the command's own files and no others, and leaves one run's files in the folder."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ckmeans

FILES = ["labelled.csv", "model.json", "report.html"]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def points(examples):
    return examples / "points.txt"


@pytest.mark.parametrize("name", [*FILES, "before.png", "after.png"])
@pytest.mark.parametrize("text", ["", "a,cluster\n1,0\n", '{"format": "layers-model"}'])
def test_the_files_of_others_stop_it_before_the_fit(name, text, points, refusal, save, monkeypatch):
    monkeypatch.setattr("ckmeans.cli._cluster.segment", pytest.fail)
    save(text, name=name)
    assert f"{name} was not written by this command" in refusal(points, "-k", 2, "--trace", "-o", ".")
    assert contents(".") == {name: text.encode()}


def test_a_model_saved_from_python_is_kept(points, refusal):
    ckmeans.KMeans(2).fit(np.loadtxt(points)).save("model.json")
    assert "not written by this command" in refusal(points, "-o", ".")


def test_predict_and_image_keep_the_files_of_others(points, answer, refusal, save):
    answer(points, "-k", 2, "-o", "out")
    save("a,b\n1,2\n", name="labelled.csv")
    assert "not written by this command" in refusal("predict", "out/model.json", points, "-o", ".")
    for name in ("in.png", "mine.png"):
        Image.new("RGB", (2, 2)).save(name)
    assert "not written by this command" in refusal("image", "in.png", "-k", 1, "-o", "mine.png")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_each_command_replaces_its_own_files(encoding, answer, save):
    path = save("é;cluster\r\n1,5;a\r\n2,5;b\r\n9,5;c\r\n", encoding)
    Image.new("RGB", (2, 2)).save("in.png")
    for k in (1, 2):
        answer(path, "-k", k, "-o", "out")
        answer("predict", "out/model.json", path, "-o", "new")
        answer("image", "in.png", "-k", k, "-o", "small.png")
    assert ckmeans.load("out/model.json").n_clusters_ == 2


@pytest.mark.parametrize("deleted", [[], ["report.html"], ["model.json"], ["model.json", "report.html"]])
def test_predict_keeps_the_rows_of_a_fit(deleted, points, answer, refusal):
    answer(points, "-k", 2, "-o", "out")
    Path("m.json").write_bytes(Path("out/model.json").read_bytes())
    for name in deleted:
        Path("out", name).unlink()
    before = contents("out")
    assert "labelled.csv" in refusal("predict", "m.json", points, "-o", "out")
    assert contents("out") == before


def test_a_second_run_leaves_only_its_own_files(points, answer):
    answer(points, "-k", 2, "--trace", "-o", "out")
    Path("out/.ckmeans-killed").mkdir()
    Path("out/.ckmeans-killed/labelled.csv").write_text("1,2")
    answer(points, "-k", 3, "-o", "out")
    assert sorted(contents("out")) == FILES


def test_clearing_spares_pictures_of_others_and_a_run_still_at_work(points, answer):
    Path(".ckmeans-busy").mkdir()
    for name in ("after.png", ".ckmeans-busy/photo.png"):
        Image.new("RGB", (2, 2)).save(name)
    answer(points, "-k", 3, "-o", ".")
    assert Path("after.png").exists() and Path(".ckmeans-busy/photo.png").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(mode, points, answer):
    model = ckmeans.KMeans(2).fit(np.loadtxt(points))
    paths = [Path("m.json"), *(Path("out", name) for name in FILES)]
    model.save("m.json")
    answer(points, "-k", 2, "-o", "out")
    for path in paths:
        path.chmod(mode)
    model.save("m.json")
    answer(points, "-k", 3, "-o", "out")
    assert {path.stat().st_mode & 0o777 for path in paths} == {mode}


def test_on_windows_files_are_not_staged_in_a_private_folder(points, monkeypatch, tmp_path):
    """There, mode 0o700 gives a folder an owner-only access list, which its files inherit and take along."""
    model = ckmeans.KMeans(2).fit(np.loadtxt(points))
    modes = []
    mkdir = os.mkdir
    with monkeypatch.context() as patch:
        patch.setattr(os, "mkdir", lambda path, mode: modes.append(mode) or mkdir(path, mode))
        patch.setattr(sys, "platform", "win32")
        model.save(tmp_path / "m.json")
    assert modes == [0o777]


def test_more_clusters_than_gaps_can_be_measured_for(answer):
    np.save("t.npy", np.random.default_rng(0).normal(size=(10_500, 2)))
    assert answer("t.npy", "-k", 10_001, "--init", "random", "-o", "out")["k"] == 10_001
    assert "up to 1,000 clusters" in Path("out/report.html").read_text(encoding="utf-8")
