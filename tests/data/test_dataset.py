"""Every storage answers the Dataset protocol as plain NumPy does on the same numbers."""

import dask.array as da
import numpy as np
import pytest
import reference
from scipy import sparse

from ckmeans._data import dense as _dense
from ckmeans._data import sparse as _sparse
from ckmeans._data.chunked import SlicedDataset
from ckmeans._data.opening import open_dataset

K = 4
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(700, 6)) * (RANDOM.random((700, 6)) < 0.5)
X[:, 5] = 1.7e9 + RANDOM.normal(size=700)
WEIGHTS = RANDOM.random(700) * (RANDOM.random(700) < 0.8)
CENTERS = X[:K].copy()
LABELS = reference.distances(X, CENTERS).argmin(axis=1).astype(np.int32)


@pytest.fixture(params=["dense", "sparse", "sliced", "dask"])
def opened(request, monkeypatch):
    """Open rows in one storage, in several parts."""
    monkeypatch.setattr(_dense, "MOST_PART_ROWS", 150)
    monkeypatch.setattr(_sparse, "PART_ROWS", 150)

    def open_(rows, weights=None):
        if request.param == "sliced":
            return SlicedDataset(np.asfortranarray(rows), weights)
        stored = {"dense": np.asarray, "sparse": sparse.csr_array, "dask": lambda X: da.from_array(X, (150, -1))}
        return open_dataset(stored[request.param](rows), weights, many_passes=True)

    return open_


def test_rows_are_assigned_measured_and_scored(opened):
    dataset = opened(X, WEIGHTS)
    np.testing.assert_array_equal(dataset.assign(CENTERS), LABELS)
    np.testing.assert_allclose(dataset.distances(CENTERS), reference.distances(X, CENTERS), 1e-9)
    reference.assert_m_nearest(X, CENTERS, [np.asarray(table) for table in dataset.nearest(CENTERS, 3)], 1e-9)
    assert dataset.sse(CENTERS) == pytest.approx(reference.sse(X, CENTERS, LABELS, WEIGHTS), 1e-8)
    step = dataset.prepare(K).step(CENTERS, None)
    np.testing.assert_allclose(step.means, reference.means(X, LABELS, K, WEIGHTS), 1e-12)


def test_given_rows_are_taken(opened):
    index = np.array([0, 149, 150, 151, 699])
    np.testing.assert_array_equal(opened(X).take(index).dense_rows(), X[index])


def test_a_sample_stands_for_all_the_weight(opened):
    sample = opened(X, WEIGHTS).sample(100, 0)
    assert 50 < sample.shape[0] <= 110
    assert sample.weights.sum() == pytest.approx(WEIGHTS.sum())
    assert set(sample.dense_rows()[:, 5]) <= set(X[WEIGHTS > 0, 5])


def test_tasks_meet_every_row_once_and_in_order(opened):
    dataset = opened(X, WEIGHTS)
    parts = dataset.reduce(lambda part: [(part.span, part.dense_rows(), part.weights)], list.__add__)
    assert [span.start for span, _, _ in parts] == [0, 150, 300, 450, 600]
    for span, rows, weights in parts:
        np.testing.assert_array_equal(rows, X[span])
        np.testing.assert_array_equal(weights, WEIGHTS[span])
    np.testing.assert_array_equal(dataset.per_row(lambda part: part.dense_rows()[:, :2], float, (2,)), X[:, :2])


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_cluster_statistics_lose_no_digits_to_an_offset(opened, weights):
    dataset = opened(X, weights)
    labels, statistics = dataset.label(lambda part: part.assign(CENTERS), CENTERS)
    offset = np.array([0, 0, 0, 0, 0, 1.7e9])
    means = reference.means(X - offset, LABELS, K, weights)
    np.testing.assert_array_equal(labels, LABELS)
    np.testing.assert_allclose(statistics.weights, np.bincount(LABELS, weights))
    np.testing.assert_allclose(statistics.means(), means + offset, 3e-16, 1e-14)
    assert statistics.sse(statistics.means()) == pytest.approx(reference.sse(X - offset, means, LABELS, weights), 1e-12)
    np.testing.assert_allclose(dataset.cluster_means(LABELS, K + 1), [*(means + offset), np.zeros(6)], 3e-16, 1e-14)


@pytest.mark.parametrize("scale", [1e290, 1e-290])
def test_means_neither_overflow_nor_vanish(opened, scale):
    means = opened(X * scale).cluster_means(LABELS, K)
    np.testing.assert_allclose(means / scale, reference.means(X, LABELS, K), 1e-12, 1e-14)


def test_a_sample_names_a_bad_cell_by_its_place_in_the_whole(opened):
    rows = X.copy()
    rows[400, 5] = np.nan
    with pytest.raises(ValueError, match="NaN at row 400, column 5"):
        opened(rows).take(np.array([3, 400])).assign(CENTERS)
