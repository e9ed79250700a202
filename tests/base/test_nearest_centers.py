"""`nearest`, and `predict` on a few rows, go by the centres as they are at the time of the call."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from reference import assert_m_nearest, blobs, distances
from scipy import sparse

from ckmeans import KMeans, MiniBatchKMeans

X = blobs(300, 20, 30, dtype=np.float32)[0]


def unit(rows):
    return rows / np.linalg.norm(np.asarray(rows, float), axis=1, keepdims=True)


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, sparse.csr_array, np.ndarray.tolist])
@pytest.mark.parametrize("n", [1, 300])
def test_nearest_gives_the_least_distances_of_transform_and_starts_with_predict(estimator, metric, stored, n):
    model = estimator(30, metric=metric).fit(X)
    rows = stored(X[:n])
    lengths, labels = model.nearest(rows, 4)
    table = model.transform(rows)
    assert (lengths.dtype, labels.dtype) == (table.dtype, np.int32)
    np.testing.assert_array_equal(labels, np.argsort(table)[:, :4])
    np.testing.assert_allclose(lengths, np.sort(table)[:, :4], rtol=1e-5)
    np.testing.assert_array_equal(labels[:, 0], model.predict(rows))


def test_a_dask_frame_gets_two_lazy_frames_with_its_index():
    model = KMeans(30).fit(X)
    frame = pd.DataFrame(X, index=np.arange(300) * 2)
    found = dask.compute(*model.nearest(dd.from_pandas(frame, 3), 2))
    for table, expected in zip(found, model.nearest(X, 2), strict=True):
        pd.testing.assert_frame_equal(table, pd.DataFrame(expected, frame.index), check_column_type=False)


@pytest.mark.parametrize("n", [1, 300])
@pytest.mark.parametrize(
    ("m", "message"), [(0, "at least 1"), (5, "at most the number of centres, 4"), (2.0, "a whole"), (None, "a whole")]
)
def test_an_impossible_m_is_refused(n, m, message):
    with pytest.raises(ValueError, match=f"m must be {message}"):
        KMeans(4).fit(X).nearest(X[:n], m)


@pytest.mark.parametrize("n", [1, 300])
def test_nearest_names_a_bad_cell(n):
    rows = X[:n].copy()
    rows[-1, 3] = np.nan
    with pytest.raises(ValueError, match=f"X contains NaN at row {n - 1}, column 3"):
        KMeans(30).fit(X).nearest(rows, 2)


def test_nearest_makes_no_table_of_all_distances(heap):
    model = KMeans(n_threads=2)
    rows = model.cluster_centers_ = np.random.default_rng(0).random((5000, 4), np.float32)
    with heap() as used:
        model.nearest(rows, 8)
    assert used.peak < 5000 * 5000 * 4 / 20


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n", [1, 5, 19, 300])
def test_an_edit_in_place_counts_at_once_and_in_no_copy(metric, n):
    model = KMeans(metric=metric)
    centers = model.cluster_centers_ = unit(np.random.default_rng(0).normal(size=(4000, 20))).astype(np.float32)
    rows = X[:n]
    before = model.predict(rows)
    scaled = unit if metric == "cosine" else np.asarray
    np.testing.assert_array_equal(before[:20], distances(scaled(rows[:20]), centers).argmin(axis=1))
    copies = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    centers[3210] = rows[0]  # which is not of length 1
    assert model.predict(rows)[0] == model.nearest(rows, 2)[1][0, 0] == 3210
    for other in copies:
        np.testing.assert_array_equal(other.predict(rows), before)


def test_threads_may_share_a_model():
    model = KMeans()
    centers = model.cluster_centers_ = blobs(3000, 20, 30, seed=1, dtype=np.float32)[0]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda row: model.nearest(row, 3), X[:100, None]))
    assert_m_nearest(X[:100], centers, [np.vstack(tables) for tables in zip(*found, strict=True)])


@pytest.mark.parametrize(
    ("dtype", "scale", "weight"), [("f2", 1, 1), ("f4", 1, 1), ("f8", 1e160, 1e-50), ("f8", 1e-170, 1e50)]
)
def test_a_few_rows_get_the_score_that_they_add_to_many(dtype, scale, weight):
    model = KMeans()
    rows = X.astype(dtype) * scale
    model.cluster_centers_ = rows[100:150].copy()
    weights = np.zeros(300)
    weights[:5] = np.array([1, 0, 2, 3, 4]) * weight
    expected = model.score(rows, sample_weight=weights)
    assert -np.inf < expected < 0
    assert model.score(rows[:5], sample_weight=weights[:5]) == pytest.approx(expected, rel=1e-12, abs=0)
