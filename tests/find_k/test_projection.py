"""Sparse rows, which go through a projection."""

import numpy as np
import pytest
from reference import blobs, means, sse
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score

import ckmeans
from ckmeans import AutoKMeans
from ckmeans._find_k.projection import main_axes


@pytest.fixture(scope="module")
def documents():
    """Five topics, whose documents have 40 words of 3,000."""
    rng = np.random.default_rng(0)
    truth = np.arange(600) % 5
    topics = 0.6 * rng.dirichlet(np.full(3000, 0.02), 5) + 0.4 * rng.dirichlet(np.full(3000, 0.3))
    return sparse.csr_array(rng.multinomial(40, topics[truth])), truth


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_topics_are_found_and_new_documents_follow_them(documents, metric, tmp_path):
    X, truth = TfidfTransformer().fit_transform(documents[0]), documents[1]
    fit = AutoKMeans(metric=metric).fit(X[:500])
    assert adjusted_rand_score(fit.predict(X), truth) > 0.97
    fit.save(tmp_path / "model.json")
    for labels in (fit.predict(X), fit.predict(X.toarray()), ckmeans.load(tmp_path / "model.json").predict(X.tocoo())):
        np.testing.assert_array_equal(labels[:500], fit.labels_)
    np.testing.assert_array_equal(fit.memberships(X).argmax(axis=1), fit.predict(X))


def test_centres_and_the_sse_are_in_the_columns_of_x(documents):
    X, weights = documents[0], np.linspace(1, 2, 600)
    fit = AutoKMeans().fit(X, sample_weight=weights)
    centers = means(X.toarray().astype(float), fit.labels_, fit.n_clusters_, weights)
    np.testing.assert_allclose(fit.cluster_centers_, centers, atol=1e-12)
    assert fit.inertia_ == pytest.approx(sse(X.toarray(), centers, fit.labels_, weights))


@pytest.mark.parametrize("rule", ["valley", "paper"])
def test_narrow_sparse_rows_get_the_groups_of_dense_ones(rule):
    X = blobs(300, 6, 3, spread=20)[0].clip(min=0)
    fit = AutoKMeans(rule=rule).fit(sparse.csr_array(X))
    np.testing.assert_array_equal(fit.labels_, AutoKMeans(rule=rule).fit_predict(X))
    np.testing.assert_array_equal(fit.predict(sparse.csr_array(X)), fit.labels_)


def test_rows_with_nothing_stored_are_one_group():
    assert AutoKMeans().fit(sparse.csr_array((20, 500))).n_clusters_ == 1


def test_a_bad_cell_is_named(documents):
    X = documents[0].astype(float).tolil()
    X[7, 11] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 11"):
        AutoKMeans().fit(X)


def test_the_axes_are_orthonormal_and_keep_rows_of_low_rank_whole():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 20)) @ rng.normal(size=(20, 1000))
    axes = main_axes(rows, rng)
    np.testing.assert_allclose(axes.T @ axes, np.eye(20), atol=1e-9)
    np.testing.assert_allclose(rows @ axes @ axes.T, rows, atol=1e-9)


def test_a_model_of_few_rows_does_not_span_them(documents):
    X = documents[0][:60].astype(float)
    fit = AutoKMeans().fit(X)
    rows = X[:, fit._projected_columns].toarray()
    residuals = rows - rows @ fit._projection_axes @ fit._projection_axes.T
    assert (np.linalg.norm(residuals, axis=1) > 0.01 * np.linalg.norm(rows, axis=1)).all()


def test_columns_that_store_nothing_change_nothing(documents):
    X = documents[0]
    wide = sparse.csr_array((X.data, 300 * X.indices, X.indptr), (600, 1 << 20))
    fit, narrow = AutoKMeans().fit(wide), AutoKMeans().fit(X)
    np.testing.assert_array_equal(fit.labels_, narrow.labels_)
    np.testing.assert_array_equal(fit.cluster_centers_[:, :900_000:300], narrow.cluster_centers_)
