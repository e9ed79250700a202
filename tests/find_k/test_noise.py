"""Rows that belong nowhere."""

import numpy as np
import pytest
from reference import blobs, means, sse

import ckmeans
from ckmeans import AutoKMeans


@pytest.fixture(scope="module")
def strewn():
    X = blobs(900, 3, 3, spread=30, seed=1)[0]
    return np.vstack([X, np.random.default_rng(0).uniform(-3000, 3000, (9, 3))])


def test_by_default_every_row_gets_a_group(strewn):
    fit = AutoKMeans().fit(strewn)
    assert set(fit.labels_) == {0, 1, 2}
    assert fit.predict([[1e6, 1e6, 1e6]])[0] >= 0


def test_noise_is_marked_alike_by_every_call_and_counts_in_nothing(strewn, tmp_path):
    fit = AutoKMeans(noise=True).fit(strewn)
    kept = fit.labels_ >= 0
    assert not kept[900:].any()
    assert kept[:900].mean() > 0.98
    np.testing.assert_allclose(fit.cluster_centers_, means(strewn[kept], fit.labels_[kept], 3))
    assert fit.inertia_ == pytest.approx(sse(strewn[kept], fit.cluster_centers_, fit.labels_[kept]))
    assert fit.piece_weights_.sum() == kept.sum()
    fit.save(tmp_path / "model.json")
    for labels in (fit.predict(strewn), fit.cut(3), ckmeans.load(tmp_path / "model.json").predict(strewn)):
        np.testing.assert_array_equal(labels, fit.labels_)
    np.testing.assert_array_equal(fit.cut(5, strewn) >= 0, kept)


@pytest.mark.parametrize("rule", ["valley", "paper"])
@pytest.mark.parametrize("d", [1, 2, 10, 100])
def test_new_rows_of_the_same_kind_are_seldom_noise(d, rule):
    X = blobs(2000, d, 3, spread=30, seed=1)[0]
    fit = AutoKMeans(noise=True, rule=rule).fit(X[:1000])
    assert (fit.predict(X[1000:]) == -1).mean() < 0.05
    assert (fit.predict(X[1000:] + 1000) == -1).all()


def test_the_hole_of_a_ring_is_noise():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 600)
    fit = AutoKMeans(noise=True).fit(rng.normal(np.c_[np.cos(angles), np.sin(angles)], 0.03))
    assert fit.predict([[0, 0], [0, 1]]).tolist() == [-1, 0]
