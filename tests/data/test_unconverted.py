"""uint8, int8 and float16 rows, and slices of columns, are read where they lie, with the results of a plain array."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from reference import blobs

from ckmeans import AutoKMeans, KMeans, MiniBatchKMeans

pytestmark = pytest.mark.filterwarnings("ignore::ckmeans.FewDistinctRowsWarning")
PLAIN = {"uint8": float, "int8": float, "float16": np.float32, "float32": np.float32, "float64": float}
LAYOUTS = {
    "C": lambda X: X,
    "F": np.asfortranarray,
    "columns": lambda X: np.pad(X, ((0, 0), (3, 2)), constant_values=99)[:, 3:-2],
    "backwards": lambda X: X[::-1].copy()[::-1],
}


def rows(n, d, dtype, seed=0):
    """They reach both ends of an integer type."""
    X = blobs(n, d, 7, 4, seed)[0] * 15
    if dtype.endswith("int8"):
        limits = np.iinfo(dtype)
        X = np.clip(X + (limits.min + limits.max) / 2, limits.min, limits.max)
    return X.astype(dtype)


def assert_same_model(got, want, X, plain):
    assert got.cluster_centers_.dtype == plain.dtype
    assert_array_equal(got.cluster_centers_, want.cluster_centers_)
    assert_array_equal(got.labels_, want.labels_)
    assert got.inertia_ == want.inertia_
    assert_array_equal(got.predict(X), want.predict(plain))
    assert_array_equal(got.memberships(X[:20]), want.memberships(plain[:20]), strict=True)


@settings(max_examples=settings().max_examples * 2 // 5)
@given(
    dtype=st.sampled_from(sorted(PLAIN)),
    layout=st.sampled_from(sorted(LAYOUTS)),
    shape=st.sampled_from([(5, 3), (600, 1), (2500, 2), (2500, 3), (300, 7), (300, 13), (300, 21), (300, 70)]),
    k=st.sampled_from([2, 5, 50]),
    weighted=st.booleans(),
)
def test_every_result_has_the_bits_of_a_plain_array(isa, dtype, layout, shape, k, weighted):
    X = LAYOUTS[layout](rows(*shape, dtype))
    plain = np.array(X, PLAIN[dtype], order="C")
    weights = np.arange(len(X)) % 3 if weighted else None
    got, want = (KMeans(min(k, len(X)), max_iter=5).fit(some, sample_weight=weights) for some in (X, plain))
    assert_same_model(got, want, X, plain)
    assert got.score(X) == pytest.approx(want.score(plain), rel=1e-12)
    for n in (1, len(X)):
        assert_array_equal(got.transform(X[:n]), want.transform(plain[:n]), strict=True)
        for found, expected in zip(got.nearest(X[:n], 2), want.nearest(plain[:n], 2), strict=True):
            assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("d", [1, 19])
@pytest.mark.parametrize(("dtype", "bits"), [("uint8", "uint8"), ("int8", "uint8"), ("float16", "uint16")])
def test_every_value_is_read_exactly(isa, dtype, bits, d):
    values = np.arange(np.iinfo(bits).max + 1, dtype=bits).view(dtype)
    values = values[np.isfinite(values)]
    X = np.resize(values, (len(values) // d + 1, d))
    model = KMeans()
    model.cluster_centers_ = np.full((1, d), 1e-9)
    assert_array_equal(model.nearest(X, 1)[0], model.nearest(X.astype(PLAIN[dtype]), 1)[0])


@pytest.mark.parametrize(("dtype", "layout"), [("uint8", "C"), ("float16", "columns"), ("float64", "columns")])
@pytest.mark.parametrize(
    "model",
    [
        lambda: MiniBatchKMeans(5, batch_size=100),
        lambda: KMeans(5, max_size=90),
        lambda: KMeans(5, init=lambda X, k, random_state: X[:k] - X[k : 2 * k], n_init=1),
        lambda: KMeans(5, metric="cosine"),
        AutoKMeans,
    ],
)
def test_every_estimator_gives_the_result_of_a_plain_array(model, dtype, layout):
    X = LAYOUTS[layout](rows(400, 40, dtype))
    plain = np.array(X, PLAIN[dtype], order="C")
    assert_same_model(model().fit(X), model().fit(plain), X, plain)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(("d", "k"), [(2, 40), (21, 3), (21, 50)])
def test_a_bad_float16_is_named(isa, d, k, value):
    X = rows(1100, d, "float16")
    model = KMeans(k, init="random", n_init=1, max_iter=1).fit(X)
    X[700, 1] = value
    for call in (model.predict, model.transform, model.score, model.fit, lambda X: model.nearest(X, 2)):
        with pytest.raises(ValueError, match=r"X contains .* at row 700, column 1 "):
            call(X)


@pytest.mark.parametrize("stored", ["array", "map", "columns"])
def test_a_fit_of_bytes_takes_little_more_memory_than_they_do(heap, tmp_path, stored):
    X = np.tile(rows(5000, 128, "uint8"), (16, 1))
    if stored == "map":
        np.save(tmp_path / "rows.npy", X)
        X = np.load(tmp_path / "rows.npy", mmap_mode="r")
    elif stored == "columns":
        X = LAYOUTS["columns"](X)
    with heap() as used:
        KMeans(64, max_iter=2, n_threads=2).fit(X).predict(X)
    assert used.peak < (2.3 if stored == "columns" else 1.3) * X.nbytes  # so thin a slice is copied, as bytes
