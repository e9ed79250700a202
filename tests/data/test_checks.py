"""Any way of holding the same numbers gives the same result, and bad input gets an error that names its cause."""

import numpy as np
import pandas as pd
import pytest
from reference import blobs

from ckmeans import KMeans, MiniBatchKMeans

X = (blobs(200, 3, 4)[0] * 4).round()  # whole numbers that even float16 holds
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])


def read_only(X, _):
    X = X.copy()
    X.flags.writeable = False
    return X


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


FORMS = {
    "read-only": read_only,
    "memory-mapped": mapped,
    "Fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "reversed": lambda X, _: X[::-1].copy()[::-1],
    "big-endian": lambda X, _: X.astype(">f8"),
    "unaligned": lambda X, _: np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
    "integer": lambda X, _: X.astype(np.int16),
    "float16": lambda X, _: X.astype(np.float16),
    "long double": lambda X, _: X.astype(np.longdouble),
    "object": lambda X, _: X.astype(object),
    "list": lambda X, _: X.tolist(),
    "DataFrame": lambda X, _: pd.DataFrame(X),
    "nullable DataFrame": lambda X, _: pd.DataFrame(X).astype("Int64"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_plain_arrays_result(form, tmp_path):
    given, plain = FORMS[form](X, tmp_path), KMeans(4).fit(X)
    model = KMeans(4, copy_x=False).fit(given)
    np.testing.assert_array_equal(model.labels_, plain.labels_)
    np.testing.assert_array_equal(model.predict(given), plain.labels_)
    np.testing.assert_allclose(model.cluster_centers_, plain.cluster_centers_, rtol=1e-7)
    np.testing.assert_array_equal(np.array(given, float), X)


def test_the_input_and_the_start_are_never_written_to():
    rows, start = X.copy(), X[:4].copy()
    KMeans(4, init=start, copy_x=False).fit(rows)
    np.testing.assert_array_equal(rows, X)
    np.testing.assert_array_equal(start, X[:4])


@pytest.mark.parametrize(("fitted", "given"), [(np.float32, np.float64), (np.float64, np.float32)])
def test_precisions_mix(fitted, given):
    model, rows = KMeans(4).fit(X.astype(fitted)), X.astype(given)
    np.testing.assert_array_equal(model.predict(rows), model.labels_)
    assert model.transform(rows).dtype == given
    assert model.score(rows) == pytest.approx(-model.inertia_)


def test_columns_in_another_order_are_named():
    with pytest.raises(ValueError, match=r"same order(.|\n)*c stands where b stood"):
        KMeans(4).fit(FRAME).predict(FRAME[["a", "c", "b"]])


def test_numbered_columns_in_another_order_are_named_too():
    with pytest.raises(ValueError, match="2 stands where 1 stood"):
        KMeans(4).fit(pd.DataFrame(X)).predict(pd.DataFrame(X)[[0, 2, 1]])


def with_cell(value, dtype=float):
    changed = X.astype(dtype)
    changed[17, 2] = value
    return changed


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (with_cell(np.nan), "X contains NaN at row 17, column 2"),
        (with_cell(-np.inf), "X contains infinity at row 17, column 2"),
        (with_cell(None, object), "X contains NaN at row 17, column 2"),
        (with_cell(pd.NA, object), "X has <NA> at row 17, column 2"),
        (with_cell("many", object), "X has 'many' at row 17, column 2"),
        (np.ma.masked_invalid(with_cell(np.nan)), "X has masked cells, the first at row 17, column 2"),
        (X[:0], "X has 0 sample"),
        (X[:, :0], "X has 0 feature"),
        (X[:3], "n_clusters=4 is more than the rows of X"),
        (X[:, 0], "X must be a table.*reshape"),
        ([[1, 2], [3]], "same number of cells in every row"),
        (X * 1j, "Complex"),
        (X.astype("datetime64[s]"), "X holds datetime64"),
    ],
)
def test_bad_rows_are_named(rows, message):
    with pytest.raises(ValueError, match=message):
        KMeans(4).fit(rows)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[1, 1, -1, np.ones(197)], "sample_weight is negative at row 2"),
        (np.r_[1, np.nan, np.ones(198)], "sample_weight contains NaN at row 1"),
        (np.zeros(200), "sample_weight is zero for every row"),
        (np.ones(199), r"sample_weight has shape \(199,\), but X has 200 rows"),
        (np.full(200, 1e200), "largest sample_weight"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(4).fit(X, sample_weight=weights)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n_clusters", value) for value in (0, 2.5, "3", True)],
        *[("init", value) for value in ("kmeans", X[:3], np.full((8, 3), np.nan), lambda *_: X)],
        *[("n_init", value) for value in (0, "many")],
        *[(name, value) for name in ("tol", "abs_tol") for value in (-1, np.nan, "small")],
        *[("max_iter", 0), ("random_state", -1), ("random_state", 0.5), ("n_threads", 0)],
        *[("algorithm", "fast"), ("metric", "manhattan"), ("callback", 3)],
    ],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        KMeans(**{name: value}).fit(X)


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = KMeans(4).fit(FRAME)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(with_cell(np.nan)[:, 1:])
    np.testing.assert_array_equal(model.predict(FRAME), model.labels_)


@pytest.mark.parametrize("X", ["table.csv", None, {"a": [1, 2]}])
def test_what_is_no_table_is_not_told_to_reshape(X):
    with pytest.raises(ValueError, match="must be an array or a DataFrame"):
        KMeans(1).fit(X)


@pytest.mark.parametrize(("kind", "fit"), [(KMeans, "fit"), (MiniBatchKMeans, "fit"), (MiniBatchKMeans, "partial_fit")])
def test_starting_centres_with_their_columns_in_another_order_are_refused(kind, fit):
    X = pd.DataFrame({"a": [0, 1, 9], "b": [5, 6, 70]})
    with pytest.raises(ValueError, match="another order"):
        getattr(kind(2, init=X[["b", "a"]][1:]), fit)(X)
    assert getattr(kind(2, init=X[1:]), fit)(X).labels_.tolist() == [0, 0, 1]
