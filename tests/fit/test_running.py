"""`partial_fit` keeps exact running means, for any shape of batch, and writes into no array that another holds."""

import copy
import pickle

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from ckmeans import MiniBatchKMeans

forms = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
kinds = pytest.mark.parametrize(("dtype", "metric"), [("f4", "euclidean"), ("f8", "euclidean"), ("f8", "cosine")])


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def started(form, dtype="f8", metric="euclidean"):
    X = reference.blobs(60, 5, 6, dtype=dtype)[0]
    return MiniBatchKMeans(6, metric=metric, reassignment_ratio=0).partial_fit(form(X)), X


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    k=st.sampled_from([1, 3, 20]),
    d=st.sampled_from([2, 37, 3300]),
    dtype=st.sampled_from(["f4", "f8"]),
    form=st.sampled_from([np.asarray, sparse.csr_array]),
    metric=st.sampled_from(["euclidean", "cosine"]),
    offset=st.sampled_from([1, 1e4]),
)
def test_a_stream_is_the_plain_running_means_with_exact_labels_and_sse(seed, k, d, dtype, form, metric, offset):
    random = np.random.default_rng(seed)
    X = random.normal(size=(90, d)) * (random.random((90, d)) < 0.2)
    X[:, -1] = random.normal(offset if metric == "euclidean" else 0, size=90)
    X = X.astype(dtype)
    exact = unit(X.astype("f8")) if metric == "cosine" else X.astype("f8")
    weights = random.random(90) * (np.arange(90) % 7 != 6)
    rounding = 1e-5 if dtype == "f4" else 1e-10
    init = (exact[:k] + random.normal(0, 0.01, (k, d))).astype(dtype)
    model = MiniBatchKMeans(k, init=init, metric=metric, reassignment_ratio=0)
    model.cluster_centers_ = init
    sums = np.zeros((k, d))
    counts = np.zeros(k)
    for batch in np.split(np.arange(90), [30, 31, 35, 44]):
        rows = form(X[batch])
        labels = model.predict(rows)
        np.add.at(sums, labels, weights[batch, None] * exact[batch])
        np.add.at(counts, labels, weights[batch])
        centers = model.partial_fit(rows, sample_weight=weights[batch]).cluster_centers_
        means = sums[counts > 0] / counts[counts > 0, None]
        np.testing.assert_allclose(
            centers[counts > 0], unit(means) if metric == "cosine" else means, rounding, rounding
        )
        np.testing.assert_allclose(model.counts_, counts)
        np.testing.assert_array_equal(model.labels_, model.predict(X[batch]))
        sse = weights[batch] @ np.square(exact[batch] - centers[model.labels_]).sum(axis=1)
        assert model.inertia_ == pytest.approx(sse, rounding, rounding)


@forms
@kinds
def test_whoever_holds_the_centres_or_a_copy_of_the_model_keeps_them_as_they_were(form, dtype, metric):
    model, X = started(form, dtype, metric)
    for take in (lambda m: m.cluster_centers_, lambda m: m.cluster_centers_[1:], lambda m: m.counts_, copy.copy):
        held = take(model.partial_fit(form(X)))
        before = pickle.dumps(held)
        model.partial_fit(form(X + 1))
        assert pickle.dumps(held) == before


@forms
@kinds
def test_centres_that_nobody_holds_are_not_copied(form, dtype, metric):
    model, X = started(form, dtype, metric)
    places = model.cluster_centers_.ctypes.data, model._means.ctypes.data
    model.partial_fit(form(X[:2]))
    assert (model.cluster_centers_.ctypes.data, model._means.ctypes.data) == places


@forms
@kinds
def test_an_edit_in_place_is_obeyed_however_late_its_cluster_gets_a_row(form, dtype, metric):
    X = np.eye(3, dtype=dtype)
    model = MiniBatchKMeans(3, init=X, metric=metric, reassignment_ratio=0).partial_fit(form(X))
    model.cluster_centers_[0] = -1, 0, 0
    model.partial_fit(form(X[1:]))
    np.testing.assert_array_equal(model.partial_fit(form(-X[:1])).cluster_centers_[0], [-1, 0, 0])


@forms
def test_centres_that_are_read_only_or_a_view_are_not_written(form):
    model, X = started(form)
    table = X[:7].copy()
    model.cluster_centers_ = table[1:]
    model.partial_fit(form(X)).cluster_centers_.flags.writeable = False
    assert model.partial_fit(form(X)).counts_.sum() == 3 * len(X)
    np.testing.assert_array_equal(table, X[:7])


@forms
def test_a_bad_centre_or_cell_is_named_and_changes_nothing(form):
    model, X = started(form)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="NaN at row 0, column 2"):
        model.partial_fit(form(np.array([[1, 1, np.nan, 1, 1]])))
    assert pickle.dumps(model) == before
    model.cluster_centers_[4, 3] = np.inf
    with pytest.raises(ValueError, match=r"cluster_centers_ .*infinity at row 4, column 3"):
        model.partial_fit(form(X[:1]))
    assert model.counts_.sum() == len(X)


@forms
@pytest.mark.parametrize("scale", [1, 1e160, 1e-170])
def test_wide_groups_that_come_one_by_one_each_get_a_centre(form, scale):
    X, truth = reference.blobs(1200, 300, 20, spread=5)
    model = MiniBatchKMeans(20)
    for batch in np.split(X[np.argsort(truth)] * scale, 40):
        model.partial_fit(form(batch))
    assert reference.same_partition(model.predict(X * scale), truth)
