"""A long fit says how far it has got, and is the same fit whether or not anyone is watching."""

import numpy as np
import pytest

from ckmeans import KMeans, MiniBatchKMeans, _kmeans
from ckmeans._support.watching import watching

X = np.random.default_rng(0).normal(size=(3000, 6))


def test_a_watcher_sees_each_stage_and_changes_nothing():
    seen = []
    with watching(seen.append, seconds=0):
        watched = KMeans(1024, n_threads=1).fit(X)
    count = len(seen)
    np.testing.assert_array_equal(watched.cluster_centers_, KMeans(1024).fit(X).cluster_centers_)
    assert len(seen) == count
    assert {"splitting: 100%", "labelling: 100%", "moving rows: 17%", "iteration 1"} <= set(map(str, seen))


def test_a_watcher_sees_each_batch():
    seen = []
    with watching(seen.append, seconds=0):
        model = MiniBatchKMeans(3).fit(X)
    batches = [f"batch {step + 1}" for step in range(model.n_steps_)]
    assert list(map(str, seen)) == [*batches, "iteration 0"]  # the last pass labels all the rows


def test_a_short_fit_shows_nothing():
    with watching(pytest.fail, seconds=3600):
        KMeans(3).fit(X)


def test_what_a_watcher_raises_stops_the_fit():
    def stop(progress):
        raise KeyboardInterrupt

    with watching(stop, seconds=0), pytest.raises(KeyboardInterrupt):
        KMeans(300, effort="fast").fit(X)


def test_verbose_prints_the_stages_beside_the_iterations(capsys, monkeypatch):
    monkeypatch.setattr(_kmeans, "VERBOSE_SECONDS", 0)
    KMeans(300, effort="fast", verbose=1).fit(X)
    lines = capsys.readouterr().out.splitlines()
    assert "labelling: 100%" in lines
    assert [line[:23] for line in lines if "iteration" in line] == ["run 0, iteration 0: SSE"]
