"""Each row's share in each cluster."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import KINDS, awkward, blobs

from ckmeans import AutoKMeans, KMeans, MiniBatchKMeans

MODELS = {
    "k-means": lambda: KMeans(3),
    "mini-batch": lambda: MiniBatchKMeans(3),
    "default rule": AutoKMeans,
    "bounded": lambda: AutoKMeans(min_clusters=2),
    "paper": lambda: AutoKMeans(rule="paper"),
}


@settings(max_examples=60)
@given(
    st.sampled_from(sorted(MODELS)),
    st.sampled_from(KINDS),
    st.sampled_from([1, 2, 40]),
    st.sampled_from([np.float32, np.float64]),
    st.integers(0, 1000),
)
@pytest.mark.filterwarnings("ignore::ckmeans.FewDistinctRowsWarning")
def test_shares_add_up_to_one_and_the_largest_is_the_label(model, kind, d, dtype, seed):
    X = awkward(kind, 60, d, dtype, np.random.default_rng(seed))
    X[0] = X[1] / 2 + (X[1] == 0)
    fit = MODELS[model]().fit(X)
    shares = fit.memberships(X)
    assert shares.shape == (60, len(fit.cluster_centers_))
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(shares.argmax(axis=1), fit.predict(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [1, 3, 6, 13, 31, 50])
def test_shares_fall_as_the_distance_to_the_power_of_the_width(d, dtype):
    X = blobs(700, d, 4, spread=0.5)[0].astype(dtype)
    fit = KMeans(11, init=X[:11] + 0.1, max_iter=1, n_threads=2).fit(X)
    X += 0.01  # off the centre of a cluster of one row
    weights = fit.transform(X).astype(float) ** -min(max(d, 2), 32)
    shares = fit.memberships(X)
    assert shares.dtype == dtype
    np.testing.assert_allclose(
        shares, weights / weights.sum(axis=1, keepdims=True), rtol=200 * np.finfo(dtype).eps, atol=1e-30
    )


def test_centers_that_a_row_lies_on_share_it_equally():
    fit = KMeans(3)
    fit.cluster_centers_ = np.array([[5.0, 5], [1, 2], [1, 2]])
    np.testing.assert_array_equal(fit.memberships([[1, 2]]), [[0, 0.5, 0.5]])


def test_in_the_plane_the_shares_are_those_of_fuzzy_c_means():
    fit = KMeans(2, init=[[0, 0], [4, 0]]).fit([[0, 0], [4, 0]])
    np.testing.assert_allclose(fit.memberships([[0, 0], [1, 0], [2, 5]]), [[1, 0], [0.9, 0.1], [0.5, 0.5]])


@pytest.mark.parametrize("model", ["k-means", "default rule"])
def test_wide_rows_of_clear_groups_belong_clearly(model):
    X = blobs(300, 200, 3, spread=0.6)[0]
    assert np.median(MODELS[model]().fit(X).memberships(X).max(axis=1)) > 0.99


def test_shares_follow_a_shape():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 800)
    X = rng.normal(np.c_[np.cos(angles), np.sin(angles)] * np.repeat([[3], [1]], [500, 300], axis=0), 0.05)
    shares = AutoKMeans().fit(X).memberships([[0, 3], [2, 0], [-1, 0]])
    np.testing.assert_allclose(shares[:, 0], [1, 0.5, 0], atol=0.1)
