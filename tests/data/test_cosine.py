"""metric="cosine" clusters directions, around centres of length 1."""

import numpy as np
import pytest
import reference
from scipy import sparse

from ckmeans import KMeans, MiniBatchKMeans
from ckmeans._data.checks import unit_rows


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def test_it_is_spherical_k_means():
    X, _ = reference.blobs(700, 19, 9, spread=0.7)
    centers = unit(X[:6])
    for _ in range(5):
        centers = unit(reference.means(unit(X), (X @ centers.T).argmax(axis=1), 6))
    model = KMeans(6, init=X[:6], metric="cosine", max_iter=5, tol=0).fit(X)
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-12)
    cosines = unit(X) @ centers.T
    np.testing.assert_array_equal(model.labels_, cosines.argmax(axis=1))
    np.testing.assert_allclose(model.transform(X), np.sqrt(2 - 2 * cosines))
    assert model.inertia_ == pytest.approx((2 - 2 * cosines.max(axis=1)).sum())


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize(("dtype", "decades"), [(np.float32, 30), (np.float64, 300)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_lengths_do_not_matter(estimator, dtype, decades, form):
    X, truth = reference.blobs(2000, 12, 5)
    X = form((X * 10.0 ** np.random.default_rng(0).uniform(-decades, decades, (2000, 1))).astype(dtype))
    model = estimator(5, metric="cosine").fit(X)
    assert reference.same_partition(model.labels_, truth)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1, 1e-6)


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("seed", range(5))
def test_centres_have_length_one_wherever_a_fit_stops(init, seed):
    X, _ = reference.blobs(30_000, 3, 30, spread=20, seed=seed)
    for max_iter in (1, 2, 3, 300):
        centers = KMeans(20, init=init, n_init=1, metric="cosine", max_iter=max_iter).fit(X).cluster_centers_
        np.testing.assert_allclose(np.linalg.norm(centers, axis=1), 1)


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_that_cancel_still_get_a_direction(estimator, form):
    model = estimator(1, metric="cosine").fit(form([[1.0, 0], [-1, 0]]))
    assert np.linalg.norm(model.cluster_centers_) == 1
    assert model.inertia_ == pytest.approx(4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_has_one_direction_whether_dense_or_sparse(dtype):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(300, 77)) * (rng.random((300, 77)) < 0.4)).astype(dtype)
    np.testing.assert_array_equal(unit_rows(sparse.csr_array(X)).toarray(), unit_rows(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("cell", "message"), [(0, "all zeros at row 2 "), (np.inf, "infinity at row 2, column 0")])
def test_a_row_with_no_direction_is_named(form, cell, message):
    X = np.ones((4, 3)) + np.eye(4, 3)
    fitted = KMeans(2, metric="cosine").fit(X)
    X[2] = cell
    for call in (KMeans(2, metric="cosine").fit, MiniBatchKMeans(2, metric="cosine").partial_fit, fitted.predict):
        with pytest.raises(ValueError, match=message):
            call(form(X))


def test_an_unknown_metric_is_refused():
    with pytest.raises(ValueError, match="metric must be one of 'euclidean', 'cosine'"):
        KMeans(1, metric="manhattan").fit([[1.0]])
