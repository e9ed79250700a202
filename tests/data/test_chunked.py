"""A memory-mapped array of any type and order is clustered exactly, and never copied whole."""

import numpy as np
import pytest
import reference
from hypothesis import given

from ckmeans import AutoKMeans, FewDistinctRowsWarning, KMeans, MiniBatchKMeans
from ckmeans._data import chunked, dense
from ckmeans._fit.blocks import Block

FORMS = [("<f4", "C"), ("<f8", "F"), (">f4", "C"), ("<i2", "C"), ("<f2", "F")]


@pytest.fixture
def mapped(tmp_path, monkeypatch):
    """Save an array and map it. The limits are lowered so that a small one counts as large."""
    monkeypatch.setattr("ckmeans._data.checks.MAPPED_BUDGET", 1 << 20)
    monkeypatch.setattr("ckmeans._data.checks.MOST_COPIED_CELLS", 10)
    monkeypatch.setattr(dense, "PART_BYTES", 1 << 16)

    def save(X):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, X)
        return np.load(path, mmap_mode="r")

    return save


@given(reference.problems())
def test_the_steps_of_parts_merge_into_the_step_of_the_whole(problem):
    X, k, rng = problem
    weights, centers = rng.integers(0, 3, len(X)).astype(float), X[rng.integers(len(X), size=k)].astype(float)
    want = Block(X, weights, k, 1).step(centers)
    got, *rest = (
        Block(X[rows], weights[rows], k, 1).step(centers)
        for rows in np.split(np.arange(len(X)), np.sort(rng.integers(len(X), size=3)))
        if len(rows)
    )
    for step in rest:
        got = chunked.merge_steps(got, step)
    got, filled = chunked._rescaled(got, want.exponent), want.weights > 0
    np.testing.assert_array_equal(got.weights, want.weights)
    np.testing.assert_allclose(got.means[filled], want.means[filled], 1e-12, 1e-14 * float(abs(X).max()))
    np.testing.assert_allclose(got.scatter, want.scatter, 1e-2, 1e-9 * want.sse)  # means of 1e12 keep 4 digits
    assert got.sse == pytest.approx(want.sse)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("dtype", "order"), FORMS)
def test_from_the_same_start_a_fit_is_the_in_memory_fit(mapped, dtype, order, metric):
    X = np.array(reference.blobs(9000, 11, 9, spread=1)[0] * 100, dtype, order=order)
    weights = np.random.default_rng(0).integers(3, size=9000)
    weights[:3000] = 0
    got, want = (KMeans(7, init=X[:7], metric=metric, tol=0).fit(rows, None, weights) for rows in (mapped(X), X))
    np.testing.assert_array_equal(got.labels_, want.labels_)
    assert got.cluster_centers_.dtype == want.cluster_centers_.dtype
    np.testing.assert_allclose(got.cluster_centers_, want.cluster_centers_, 1e-6 if "f" in dtype else 1e-10)
    np.testing.assert_allclose(got.sse_history_, want.sse_history_)
    np.testing.assert_array_equal(got.predict(mapped(X)), got.labels_)
    np.testing.assert_array_equal(got.transform(mapped(X)), got.transform(X))
    assert got.score(mapped(X), sample_weight=weights) == pytest.approx(-got.inertia_)


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("dtype", "order"), FORMS)
def test_a_default_fit_finds_the_groups_without_a_copy(mapped, heap, estimator, metric, dtype, order):
    X, truth = reference.blobs(30_000, 64, 4)
    X, narrow = mapped(np.array(X, dtype, order=order)), X[:99]
    with heap() as used:
        model = estimator(4, metric=metric, n_threads=2).fit(X)
        model.predict(X), model.score(X), estimator(4, metric=metric, n_threads=2).fit(narrow).transform(X)
    assert reference.same_partition(model.labels_, truth)
    assert used.peak < 3 * X.size


@pytest.mark.parametrize(("dtype", "order", "metric"), [("<f4", "C", "cosine"), ("<i2", "F", "euclidean")])
def test_finding_k_gives_the_in_memory_result(mapped, dtype, order, metric):
    X, truth = reference.blobs(20_000, 6, 5)
    X = np.array(X * 100, dtype, order=order)
    got, want = (AutoKMeans(metric=metric).fit(rows) for rows in (mapped(X), X))
    assert reference.same_partition(got.labels_, truth)
    np.testing.assert_array_equal(got.labels_, want.labels_)
    np.testing.assert_array_equal(got.predict(mapped(X)), want.labels_)


@pytest.mark.parametrize("scale", [1e160, 1e-170])
def test_magnitude_changes_no_label(mapped, scale):
    X, truth = reference.blobs(9000, 4, 5, spread=50)
    X[:2500], truth[:2500] = 0, -1
    assert reference.same_partition(KMeans(6).fit(mapped(np.asfortranarray(X * scale))).labels_, truth)


@pytest.mark.parametrize("init", ["k-means++", "random", np.zeros((3, 2))])
def test_rare_rows_refill_empty_clusters(mapped, init):
    X = np.ones((40_000, 2), np.int8)
    X[9000], X[39_999] = 5, 9
    assert KMeans(3, init=init).fit(mapped(X)).inertia_ == 0
    with pytest.warns(FewDistinctRowsWarning, match="3 distinct"):
        KMeans(4).fit(mapped(X))


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize(("metric", "cell", "message"), [("euclidean", np.nan, "NaN"), ("cosine", 0, "all zeros")])
def test_a_bad_row_is_named_by_its_place_in_the_file(mapped, estimator, metric, cell, message):
    X = reference.blobs(20_000, 4, 3, dtype=np.float16)[0]
    fitted = estimator(3, metric=metric).fit(X)
    X[15_000:] = cell
    for call in (estimator(3, metric=metric).fit, fitted.predict, fitted.transform, fitted.score):
        with pytest.raises(ValueError, match=f"{message} at row 15000"):
            call(mapped(X))
