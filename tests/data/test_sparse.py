"""Sparse rows give what the same rows give when dense, and are never made dense."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from ckmeans import FewDistinctRowsWarning, KMeans, MiniBatchKMeans
from ckmeans._fit import bindings
from ckmeans._fit.blocks import Block


def documents(n, d, topics, words=12, seed=0, dtype=float):
    """Rows of length 1 whose words come from their topic's own columns, and each row's topic."""
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % topics
    columns = rng.permutation(d)[truth[:, None] * 40 + rng.integers(40, size=(n, words))]
    X = sparse.csr_array((rng.random(n * words) + 0.5, columns.ravel(), np.arange(n + 1) * words), (n, d))
    X.sum_duplicates()
    return sparse.csr_array(X / np.sqrt((X * X).sum(axis=1))[:, None]).astype(dtype), truth


def shuffled(X, rng):
    """The same matrix, with each row's columns stored in any order."""
    order = np.lexsort((rng.random(X.nnz), np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))))
    return sparse.csr_array((X.data[order], X.indices[order], X.indptr), X.shape)


@st.composite
def sparse_problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1 << 32)))
    n, d = draw(st.sampled_from([1, 7, 130, 400])), draw(st.sampled_from([1, 5, 33, 70, 500, 1003]))
    dtype, kind = draw(st.sampled_from([np.float32, np.float64])), draw(st.sampled_from([*reference.KINDS, "unit"]))
    kept = rng.random((n, d)) < draw(st.sampled_from([3, 10, 1000])) / d
    X = reference.awkward("uniform" if kind == "unit" else kind, n, d, dtype, rng) * kept
    if kind == "unit":  # rows that share no column with any centre are all but tied with every one
        X /= np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-9)
    return X, min(n, draw(st.sampled_from([1, 2, 9, 20, 45]))), rng


def assert_sse_is_exact(step, X, weights, centers, labels):
    """To ten digits, besides what it costs to round each cluster's mean to float64: the SSE is taken about that."""
    weights = np.ones(len(X)) if weights is None else weights
    X, weights, labels = X[weights > 0].astype(float), weights[weights > 0], labels[weights > 0]
    gaps = np.ldexp(X - centers[labels], -step.exponent // 2)
    roundings = np.ldexp(np.spacing(abs(step.means[labels])), -step.exponent // 2)
    want = weights @ (gaps**2).sum(axis=1)
    allowed = weights @ (roundings * (2 * abs(gaps) + roundings)).sum(axis=1)
    assert abs(step.sse - want) <= 1e-10 * want + allowed


@settings(max_examples=120)
@given(sparse_problems(), st.booleans())
def test_each_step_is_that_of_the_dense_rows(isa, problem, weighted):
    X, k, rng = problem
    weights = rng.integers(0, 4, len(X)).astype(float) if weighted else None
    dense = Block(X, weights, k, 1)
    block = Block(shuffled(sparse.csr_array(X), rng), weights, k, 3)
    centers, rank = X[rng.integers(len(X), size=k)].astype(float), rng.permutation(k).astype(np.int32)
    for _ in range(3):
        want, got = dense.step(centers, rank), block.step(centers, rank)
        np.testing.assert_array_equal(block.labels(rank), dense.labels(rank))
        np.testing.assert_array_equal(got.weights, want.weights)
        assert got.moved == want.moved
        filled = want.weights > 0
        np.testing.assert_allclose(got.means[filled], want.means[filled], 1e-9, 1e-13 * float(abs(X).max()))
        assert_sse_is_exact(got, X, weights, centers, block.labels())
        np.testing.assert_allclose(block.farthest()[1], dense.farthest()[1], 1e-9)
        centers = np.where(filled[:, None], want.means, centers)


@given(sparse_problems())
def test_distances_are_exact_to_rounding(problem):
    X, k, rng = problem
    centers = X[rng.integers(len(X), size=k)].astype(float)
    got = bindings.sparse_distances(sparse.csr_array(X), centers, 2)
    np.testing.assert_allclose(got, reference.distances(X, centers), 1e-6 if X.itemsize == 4 else 1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_from_the_same_start_a_fit_is_the_dense_fit(dtype, metric):
    X, _ = documents(900, 2000, 12, words=5, dtype=dtype)
    X, dense = shuffled(X, np.random.default_rng(0)), X.toarray()
    got, want = (KMeans(9, init=X[:9], metric=metric, tol=0).fit(rows) for rows in (X, dense))
    np.testing.assert_array_equal(got.labels_, want.labels_)
    np.testing.assert_allclose(got.cluster_centers_, want.cluster_centers_, atol=10 * np.finfo(dtype).eps)
    np.testing.assert_allclose(got.sse_history_, want.sse_history_, 1e-6)
    assert got.cluster_centers_.dtype == dtype
    np.testing.assert_array_equal(got.predict(X), got.labels_)
    np.testing.assert_allclose(got.transform(X), got.transform(dense), 1e-5)
    assert got.score(X) == pytest.approx(-got.inertia_)


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("seed", range(3))
def test_a_default_fit_finds_the_topics(estimator, seed):
    X, truth = documents(3000, 5000, 10, seed=seed)
    assert reference.same_partition(estimator(10, random_state=seed).fit(X).labels_, truth)


def test_threads_change_no_bit():
    X, _ = documents(6000, 3000, 30, words=6)
    one, seven = (KMeans(20, n_threads=threads).fit(X) for threads in (1, 7))
    np.testing.assert_array_equal(one.cluster_centers_, seven.cluster_centers_)
    np.testing.assert_array_equal(one.labels_, seven.labels_)


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
def test_rows_are_never_made_dense(heap, estimator, init):
    X, _ = documents(20_000, 100_000, 4)  # 16 GB if dense
    with heap() as used:
        model = estimator(4, init=init, n_init=1, metric="cosine", n_threads=2).fit(X)
        model.predict(X), model.transform(X), model.score(X)
    assert used.peak < 60e6


@pytest.mark.parametrize("form", ["csr_matrix", "csc_array", "coo_matrix", "lil_array", "dok_array", "bsr_array"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float64])
def test_any_format_and_type_is_taken(form, dtype):
    dense = (np.random.default_rng(0).random((60, 9)) < 0.3).astype(dtype)
    got, want = (KMeans(3, init=dense[:3]).fit(X) for X in (getattr(sparse, form)(dense), dense))
    np.testing.assert_array_equal(got.labels_, want.labels_)


def test_a_cell_that_is_stored_twice_counts_as_its_sum_and_the_input_is_left_alone():
    X = sparse.csr_array(([1.0, 2, 5, 9], np.array([1, 1, 0, 0], np.int64), np.array([0, 2, 3, 4], np.int64)), (3, 2))
    assert KMeans(1).fit(X).inertia_ == pytest.approx(KMeans(1).fit([[0, 3], [5, 0], [9, 0]]).inertia_)
    assert X.data.tolist() == [1, 2, 5, 9]


def test_an_offset_costs_no_digits():
    X, truth = documents(300, 400, 3)
    X = sparse.hstack([X, np.full((300, 1), 1.7e9)], "csr")
    model = KMeans(3, init=X[:3]).fit(X)
    assert model.inertia_ == pytest.approx(reference.sse(X.toarray(), model.cluster_centers_, model.labels_), 1e-9)
    assert reference.same_partition(KMeans(3).fit(X).labels_, truth)


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("distinct", [1, 3])
def test_few_distinct_rows_are_each_a_cluster(init, distinct):
    X = sparse.csr_array(np.repeat(np.eye(3, 300) * [[0], [0.1], [0.7]], 7, axis=0)[: 7 * distinct])
    with pytest.warns(FewDistinctRowsWarning, match=f"{distinct} distinct"):
        model = KMeans(5, init=init).fit(X)
    assert model.inertia_ == 0
    assert len(set(model.labels_)) == distinct


def test_rows_of_weight_zero_move_no_centre():
    X, truth = documents(600, 500, 3)
    model = KMeans(2).fit(X, sample_weight=truth < 2)
    assert reference.same_partition(model.labels_[truth < 2], truth[truth < 2])
    assert not model.cluster_centers_[:, X[truth == 2].indices].any()


def test_a_callback_sees_labels():
    X, seen = documents(200, 500, 3)[0], []
    model = KMeans(3, init=X[:3], callback=seen.append).fit(X)
    np.testing.assert_array_equal(seen[-1].labels, model.labels_)


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize(("cell", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_cell_is_named(estimator, cell, word):
    X = documents(9000, 500, 3)[0]
    fitted = estimator(3).fit(X)
    X.data[X.indptr[8123]] = cell
    for call in (estimator(3).fit, fitted.predict, fitted.transform, fitted.score):
        with pytest.raises(ValueError, match=f"{word} at row 8123, column {X.indices[X.indptr[8123]]} "):
            call(X)


def test_a_damaged_matrix_is_refused():
    X = documents(20, 500, 3)[0]
    X.indices[5] = 500
    with pytest.raises(ValueError, match="not a valid sparse matrix"):
        KMeans(2).fit(X)
