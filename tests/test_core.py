"""The core is textbook k-means: its parts, and the loop over them, held to plain NumPy."""

from itertools import pairwise

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

from ckmeans import KMeans, _core

seeds = st.integers(0, 1 << 32)
sizes = st.integers(1, 20)


def read_only(*arrays):
    for array in arrays:
        array.flags.writeable = False
    return arrays


@given(seed=seeds, k=sizes, d=sizes, sum_scale=st.sampled_from([1, 2.0**-40, 2.0**40]))
def test_update_means_gives_the_weighted_means_about_any_origins(seed, k, d, sum_scale):
    rng = np.random.default_rng(seed)
    X, sample_weight, labels = rng.normal(size=(5 * k, d)), 0.1 + rng.random(5 * k), rng.permutation(5 * k) % k
    origins, sums, means = rng.normal(size=(k, d)), np.zeros((k, d)), np.empty((k, d))
    np.add.at(sums, labels, sample_weight[:, None] * (X - origins[labels]) / sum_scale)
    origins, sums, weights = read_only(origins, sums, np.bincount(labels, sample_weight))
    _core.update_means(origins, sums, sum_scale, weights, means)
    np.testing.assert_allclose(means, reference.means(X, labels, k, sample_weight), rtol=0, atol=1e-14)


def test_update_means_divides_exactly_and_leaves_an_empty_cluster_at_its_origin():
    means = np.empty((2, 2))
    _core.update_means(np.array([[0.0, 0], [7, 8]]), np.array([[5.0, 49], [1, 1]]), 1, np.array([49.0, 0]), means)
    assert means.tolist() == [[5 / 49, 1], [7, 8]]


def test_update_means_reads_no_sums_where_the_origins_are_the_means():
    means = np.empty((1, 2))
    _core.update_means(np.array([[7.0, 8]]), np.full((1, 2), np.nan), 0, np.array([3.0]), means)
    assert means.tolist() == [[7, 8]]


@given(seed=seeds, k=sizes, d=sizes)
def test_normalize_gives_each_mean_length_1_and_keeps_the_centre_of_one_that_cancels(seed, k, d):
    means = np.random.default_rng(seed).normal(size=(k, d))
    means[0] = 0
    centers = np.full((k, d), 0.5)
    _core.normalize(*read_only(means), centers)
    assert (centers[0] == 0.5).all()
    np.testing.assert_allclose(centers[1:], means[1:] / np.linalg.norm(means[1:], axis=1, keepdims=True), rtol=1e-14)


@pytest.mark.parametrize(
    ("previous_sse", "sse", "tol", "abs_tol", "expected"),
    [
        (100, 80, 0.25, 0, False),
        (99, 80, 0.25, 0, True),
        (100, 80, 0, 20, False),
        (100, 80, 0, 21, True),
        (100, 80, 0.01, 21, True),
        (100, 80, 0.3, 1, True),
        (80, 80, 0, 0, False),
        (80, 81, 0, 0, False),  # rounding can raise the SSE, and then only the labels may stop a run
        (np.inf, 80, 0.25, 1, False),
        (np.inf, np.inf, 0.25, 1, False),
    ],
)
def test_a_run_has_converged_when_its_sse_falls_by_less_than_either_tolerance(
    previous_sse, sse, tol, abs_tol, expected
):
    assert _core.has_converged(previous_sse, sse, tol, abs_tol) == expected


@given(seed=seeds, k=st.integers(1, 6), d=st.integers(2, 12), spherical=st.booleans(), tol=st.sampled_from([0, 0.01]))
def test_each_iteration_assigns_then_takes_means_until_it_has_converged(seed, k, d, spherical, tol):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(200, d)), 0.1 + rng.random(200)
    if spherical:
        X /= np.linalg.norm(X, axis=1, keepdims=True)
    steps = []
    model = KMeans(k, init=X[:k], tol=tol, metric="cosine" if spherical else "euclidean", callback=steps.append)
    model.fit(X, sample_weight=weights)

    assert [step.iteration for step in steps] == list(range(model.n_iter_ + 1))
    assert [step.sse for step in steps] == model.sse_history_.tolist()
    for step in steps:
        np.testing.assert_array_equal(step.labels, reference.distances(X, step.centers).argmin(axis=1))
        assert step.sse == pytest.approx(reference.sse(X, step.centers, step.labels, weights), rel=1e-11)
    for before, after in pairwise(steps):
        means = reference.means(X, before.labels, k, weights)
        if spherical:
            means /= np.linalg.norm(means, axis=1, keepdims=True)
        np.testing.assert_allclose(after.centers, means, rtol=0, atol=1e-12)
        converged = (before.labels == after.labels).all() or before.sse - after.sse < tol * after.sse
        assert converged == (after is steps[-1])


def test_empty_clusters_get_the_farthest_rows_of_the_clusters_with_most_scatter():
    X = np.array([0.0, 1, 3, 100, 110, 130, 200, 204, 212])[:, None]
    steps = []
    KMeans(5, init=np.array([1.0, 1e3, 110, 2e3, 204])[:, None], callback=steps.append).fit(X)
    assert steps[0].centers.ravel().tolist() == [1, 130, 110, 212, 204]


def test_a_long_run_keeps_its_whole_history():
    X = np.linspace(0, 1, 5000)[:, None]
    seen = []
    model = KMeans(20, init=X[:20], tol=0, max_iter=1 << 60, callback=lambda step: seen.append(step.sse)).fit(X)
    assert model.n_iter_ > 256
    assert model.sse_history_.tolist() == seen
