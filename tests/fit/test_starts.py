"""The compiled starts, as a dataset that is not one dense array asks for them."""

import numpy as np
import pytest
import reference

from ckmeans._fit import bindings
from ckmeans._fit.calls import NotFiniteError

STARTS = ["k-means++", "random"]


def start_from(sample, k, start, **options):
    return bindings.start_from_sample(sample, **{"k": k, "start": start, "n": len(sample), "seed": 0, **options})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [1000, 10**9])
def test_a_kmeans_plus_plus_start_is_the_means_of_clear_groups(dtype, n):
    X, truth = reference.blobs(1000, 5, 12, 30, dtype=dtype)
    weights = np.random.default_rng(0).random(1000)
    centers = start_from(X, 12, "k-means++", weights=weights, n=n)
    assert reference.distances(reference.means(X, truth, 12, weights), centers).min(axis=1).max() < 1e-4


def test_a_random_start_is_distinct_rows_that_have_weight():
    X = np.repeat(np.arange(20.0), 5)[:, None]
    centers = start_from(X, 10, "random", weights=(X[:, 0] >= 10) * 1.0)
    assert sorted(centers.ravel()) == list(range(10, 20))


@pytest.mark.parametrize("start", STARTS)
def test_centres_repeat_where_the_sample_has_too_few_rows(start):
    centers = start_from(np.array([[1.0], [5.0], [5.0]]), 7, start)
    assert centers.shape == (7, 1)
    assert set(centers.ravel()) == {1, 5}


@pytest.mark.parametrize("start", STARTS)
def test_a_start_depends_on_the_seed_and_not_on_the_threads(start):
    X = np.random.default_rng(0).random((5000, 4))
    first = start_from(X, 9, start, seed=1, threads=1)
    np.testing.assert_array_equal(first, start_from(X, 9, start, seed=1, threads=3))
    assert (first != start_from(X, 9, start, seed=2)).any()


@pytest.mark.parametrize("start", STARTS)
def test_a_spherical_start_has_length_1(start):
    X = np.random.default_rng(0).normal(size=(500, 3))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    np.testing.assert_allclose(np.linalg.norm(start_from(X, 6, start, spherical=True), axis=1), 1)


@pytest.mark.parametrize("start", STARTS)
def test_a_sample_that_gives_no_start_is_refused(start):
    with pytest.raises(NotFiniteError):
        start_from(np.array([[1.0], [np.nan]]), 2, start)
    with pytest.raises(ValueError, match="no row"):
        start_from(np.ones((3, 1)), 2, start, weights=np.zeros(3))


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("k", [1, 100, 10_000])
@pytest.mark.parametrize("d", [1, 128, 10**6])
def test_a_sample_has_many_rows_for_each_cluster_and_stays_small_in_memory(start, k, d):
    least = bindings.start_sample_size(k=k, start="random", n=10**12, d=d)
    assert 16 * k <= least <= bindings.start_sample_size(k=k, start=start, n=10**12, d=d) <= max(least, 2**23 // d)
