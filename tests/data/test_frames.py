"""A pandas DataFrame costs one copy whatever its columns' types, and a sparse one is never made dense."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import reference
from scipy import sparse

from ckmeans import AutoKMeans, KMeans, MiniBatchKMeans
from ckmeans._data.checks import check_matrix

X = reference.blobs(400_000, 6, 3)[0].round()
X[:, 0] = X[:, 0] > 0


def peak_of(call):
    """Of NumPy's arrays and Python's objects, which are all that a conversion makes."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("types", "dtype"),
    [
        ("Float64", np.float64),
        ("Float32", np.float32),
        ("Int16", np.float64),
        ("double[pyarrow]", np.float64),
        ({0: bool}, np.float64),
        ({0: "boolean", 1: "Int64", 2: "float32"}, np.float64),
        ({1: int}, np.float64),
        ({0: pd.SparseDtype(float, 0)}, np.float64),
    ],
    ids=str,
)
def test_columns_of_any_type_are_copied_once(types, dtype):
    frame = pd.DataFrame(X).astype(types)
    rows, peak = peak_of(lambda: check_matrix(frame))
    np.testing.assert_array_equal(rows, X.astype(dtype), strict=True)
    np.testing.assert_array_equal(check_matrix(frame[:9]), rows[:9], strict=True)
    assert peak < 1.3 * rows.nbytes


def test_a_frame_over_a_plain_array_is_not_copied():
    assert np.shares_memory(check_matrix(pd.DataFrame(X, copy=False)), X)


@pytest.mark.parametrize("rows", [9, len(X)])
@pytest.mark.parametrize("dtype", ["Int64", "Float64", "double[pyarrow]", pd.SparseDtype(float, np.nan)], ids=str)
def test_a_missing_cell_is_named(rows, dtype):
    cells = X[:rows].copy()
    cells[7, 2] = np.nan
    with pytest.raises(ValueError, match="at row 7, column 2"):
        KMeans(2).fit(pd.DataFrame(cells).astype(dtype))


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("beside_a_number", [False, True])
def test_a_sparse_frame_gives_what_its_matrix_gives(estimator, beside_a_number):
    n, d = 20_000, 1000
    codes = np.random.default_rng(0).permutation(n) % d
    frame = pd.get_dummies(codes, prefix="word", sparse=True)
    matrix = sparse.csr_array((np.ones(n), codes, np.arange(n + 1)))
    if beside_a_number:
        frame["size"] = codes % 3 * 5.0
        matrix = sparse.hstack([matrix, frame[["size"]].to_numpy()], "csr")
    start = matrix[:3]
    model, peak = peak_of(lambda: estimator(3, init=start).fit(frame))
    assert peak < n * d / 2  # bytes, so a sixteenth of the dense rows
    np.testing.assert_array_equal(model.cluster_centers_, estimator(3, init=start).fit(matrix).cluster_centers_)
    np.testing.assert_array_equal(model.predict(frame), model.labels_)
    assert list(model.feature_names_in_) == list(frame.columns)


def test_k_is_found_in_a_sparse_frame():
    rows, truth = reference.blobs(50_000, 6, 3)
    frame = pd.DataFrame(rows).astype(pd.SparseDtype(float, 0))
    model = AutoKMeans().fit(frame)
    assert reference.same_partition(model.labels_, truth)
    np.testing.assert_array_equal(model.predict(frame), model.labels_)
