"""On a large table, the default search takes longer steps, and keeps its promises."""

import numpy as np
import pytest
import reference

from ckmeans import KMeans

ROWS = 17_000  # enough for momentum
NOISE = np.random.default_rng(0).normal(size=(ROWS, 8))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_it_ends_as_low_as_plain_iteration_in_half_the_iterations(metric):
    model = KMeans(128, metric=metric).fit(NOISE)
    plain = KMeans(128, init="random", n_init=1, metric=metric).fit(NOISE)
    assert model.inertia_ < 1.002 * plain.inertia_
    assert model.n_iter_ < plain.n_iter_ / 2


@pytest.mark.parametrize("max_iter", [1, 2, 5, 300])
def test_each_iteration_is_exact_and_the_sse_never_rises(max_iter):
    def check(it):
        assert it.sse == pytest.approx(reference.sse(NOISE, it.centers, it.labels), rel=1e-12)

    model = KMeans(40, max_iter=max_iter, callback=check).fit(NOISE)
    assert 1 <= model.n_iter_ <= max_iter
    assert (np.diff(model.sse_history_) <= 0).all()
    np.testing.assert_array_equal(model.labels_, model.predict(NOISE))


def test_with_no_tolerance_it_ends_on_the_means():
    model = KMeans(40, tol=0).fit(NOISE)
    np.testing.assert_allclose(model.cluster_centers_, reference.means(NOISE, model.labels_, 40), atol=1e-12)


def test_no_centre_overshoots_the_largest_float():
    X = (np.random.default_rng(0).random((ROWS, 2)) ** 0.05 * np.finfo(np.float32).max).astype(np.float32)
    model = KMeans(60).fit(X)
    reference.assert_nearest(X, model.cluster_centers_, model.labels_)


@pytest.mark.parametrize("d", [2, 8, 60])
@pytest.mark.parametrize("seed", range(3))
def test_the_splits_that_separate_groups_need_are_not_skipped(d, seed):
    X, truth = reference.blobs(ROWS, d, 100, {2: 3000, 8: 10, 60: 1.5}[d], seed)
    assert reference.same_partition(KMeans(100, random_state=seed).fit(X).labels_, truth)
