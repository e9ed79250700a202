"""The indices equal their definitions, and a sweep picks by them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import blobs, distances, means, sse
from sklearn.metrics import silhouette_score

from ckmeans import KMeans, scores, sweep


@settings(max_examples=40)
@given(st.sampled_from([9, 65, 600]), st.sampled_from([1, 3, 20]), st.integers(2, 8), st.integers(0, 1000))
def test_the_indices_equal_their_definitions(n, d, k, seed):
    X, labels = blobs(n, d, k, spread=2, seed=seed)
    found, centers, sizes = scores(X, labels), means(X, labels, k), np.bincount(labels)
    cd, variances = distances(centers, centers), np.array([X[labels == c].var(axis=0) for c in range(k)])
    shares = np.maximum(distances(X, centers), 1e-70) ** -2
    pairs, deviations = [(a, b) for a in range(k) for b in range(a)], np.sqrt(variances.sum(axis=1))
    with np.errstate(divide="ignore"):
        apart = [cd[a, b] / (deviations[a] + deviations[b]) for a, b in pairs]
    assert found.sse == pytest.approx(sse(X, centers, labels))
    assert found.partition == pytest.approx(((shares / shares.sum(axis=1, keepdims=True)) ** 2).sum() / n)
    assert found.separation == pytest.approx(np.average(apart, weights=[sizes[a] * sizes[b] for a, b in pairs]))
    assert found.silhouette == pytest.approx(silhouette_score(X, labels), abs=1e-6)
    assert found.intra == pytest.approx(np.linalg.norm(variances, axis=1).mean() / np.linalg.norm(X.var(axis=0)))
    assert found.inter == pytest.approx((cd.max() / cd[cd > 0].min()) ** 2 * (1 / cd.sum(axis=1)).sum())


@pytest.mark.parametrize("change", [np.float32, lambda X: X + 1e8, lambda X: X * 1e160, lambda X: X * 1e-170])
def test_precision_shifts_and_units_leave_the_ratios_alone(isa, change):
    X, labels = blobs(500, 5, 4, spread=2)
    assert scores(change(X), labels)[1:5] == pytest.approx(scores(X, labels)[1:5], abs=1e-6)


def test_any_labels_serve():
    X, labels = blobs(200, 2, 3)
    assert scores(X, np.array(["x", "noise", "b"])[labels]) == pytest.approx(scores(X, labels - 1))


def test_one_cluster_has_no_index_that_needs_two():
    found = scores([[0], [2]], [5, 5])
    assert (found.sse, found.partition, found.intra) == (2, 1, 1)
    assert np.isnan([found.separation, found.silhouette, found.inter]).all()


def test_a_sample_gives_nearly_the_same_silhouette():
    X, labels = blobs(4000, 3, 5, spread=3)
    exact, sampled = scores(X, labels), scores(X, labels, sample_size=1000)
    assert 0 < abs(sampled.silhouette - exact.silhouette) < 0.03
    assert sampled.sse == exact.sse


def test_a_sweep_gives_each_indexs_curve_and_choice():
    X = 12 * np.eye(4)[np.arange(400) % 4] + np.random.default_rng(0).normal(size=(400, 4))
    found = sweep(X, [8, *range(1, 8)])
    assert found.ks.tolist() == list(range(1, 9))
    assert found.choices == {"sse": 4, "partition": 4, "separation": 5, "silhouette": 4, "intra_inter": 4}
    assert found.curves["separation"].argsort()[-2] == 4  # k = 5; the NaN of k = 1 sorts last
    three, eight = (scores(X, KMeans(k).fit_predict(X)) for k in (3, 8))
    assert found.curves["silhouette"][2] == three.silhouette
    assert found.curves["intra_inter"][2] == pytest.approx(three.intra + three.inter / eight.inter)


@pytest.mark.parametrize("ks", [[], [0, 2], [2.5], [2, 99], 5])
def test_bad_ks_are_named(ks):
    with pytest.raises(ValueError, match="ks"):
        sweep(np.eye(10), ks)
