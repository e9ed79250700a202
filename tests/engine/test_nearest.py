"""The m nearest centres, by every path and on every instruction set, are those of plain NumPy."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import assert_m_nearest, problems
from scipy import sparse

from ckmeans._fit import bindings
from ckmeans._fit.calls import NotFiniteError

some = settings(max_examples=settings().max_examples * 2 // 5)
counts = st.sampled_from([1, 2, 8, 40, 400])
small_problems = problems(heights=[1, 70, 300])


@some
@given(problem=small_problems, m=counts, n=st.sampled_from([1, 3, 13, 100]), threads=st.integers(1, 3))
def test_nearest_orders_the_centers_and_starts_with_the_label(isa, problem, m, n, threads):
    X, k, rng = problem
    centers = X[rng.integers(len(X), size=k)].astype(rng.choice([X.dtype, np.float64]))
    X = X[:n].astype(rng.choice([X.dtype, np.float64]))
    found = bindings.nearest(X, centers, min(m, k), threads)
    assert found[0].dtype == X.dtype
    assert_m_nearest(X, centers, found)
    np.testing.assert_array_equal(found[1][:, 0], bindings.assign(X, centers.astype(float), threads))


@some
@given(problem=small_problems, m=counts)
def test_sparse_rows_get_the_neighbours_of_dense_ones(isa, problem, m):
    X, k, rng = problem
    X[rng.random(X.shape) < rng.choice([0, 0.9])] = 0
    centers = X[rng.integers(len(X), size=k)].astype(float)
    X, m = X[:40], min(m, k)
    found = bindings.sparse_nearest(sparse.csr_array(X), centers, m, 2)
    assert_m_nearest(X, centers, found, rtol=max(1e-9, np.finfo(X.dtype).eps))
    np.testing.assert_array_equal(found[1], bindings.nearest(X, centers, m, 2)[1])


@settings(max_examples=settings().max_examples // 20)
@given(kind=st.sampled_from(reference.KINDS), single=st.booleans(), m=counts, seed=st.integers(0, 1 << 32))
@pytest.mark.parametrize(("n", "d", "k"), [(2, 20, 9000), (40, 2, 9000), (1100, 50, 150)])
def test_many_centers_span_tasks_and_panels_and_many_rows_are_probed(isa, n, d, k, kind, single, m, seed):
    rows = reference.awkward(kind, n + k, d, np.float32 if single else np.float64, np.random.default_rng(seed))
    X, centers = rows[:n], rows[n:]
    lengths, labels = bindings.nearest(X, centers[np.argsort(centers[:, 0])], min(m, k), 3)
    checked = slice(None, None, 1 + n // 10)
    assert_m_nearest(X[checked], centers[np.argsort(centers[:, 0])], (lengths[checked], labels[checked]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [3, 8, 31, 32, 77, 530])
def test_a_distance_has_the_same_bits_whichever_way_it_is_found(isa, d, dtype):
    """Eleven centres are all measured, one row scans them, and one neighbour among a hundred is found through codes."""
    rng = np.random.default_rng(d)
    X, centers = rng.normal(size=(21, d)).astype(dtype), rng.normal(size=(100, d))
    centers[11:] += 100
    lengths, labels = bindings.nearest(X, centers[:11], 11, 1)
    for i in range(len(X)):
        np.testing.assert_array_equal(bindings.nearest(X[i : i + 1], centers[:11], 11, 1), ([lengths[i]], [labels[i]]))
    np.testing.assert_array_equal(bindings.nearest(X, centers, 1, 1), (lengths[:, :1], labels[:, :1]))


def test_centers_that_float32_cannot_tell_apart_are_in_order(isa):
    rng = np.random.default_rng(0)
    for k in [*range(1, 36), 400]:
        centers = rng.integers(1, 4, (k, 1)) + rng.permutation(k)[:, None] * 1e-11
        for m in {1, k // 2 + 1, k}:
            labels = bindings.nearest(np.zeros((17, 1)), centers, m, 1)[1]
            np.testing.assert_array_equal(labels, np.tile(centers[:, 0].argsort()[:m], (17, 1)))


@pytest.mark.parametrize(
    ("d", "marked", "dtypes"),
    [(20, 1, "f4 f4"), (50, 3, "f8 f8"), (20, 4, "f2 f8"), (9, 2, "f8 f4"), (20, 20, "f4 f8")],
)
def test_rows_with_marks_for_missing_cells_get_their_own_neighbours(isa, d, marked, dtypes):
    """Each pattern of marks is searched in a frame of its own. The last centres lie on a pattern that few share."""
    rng = np.random.default_rng(d)
    X = rng.integers(0, 4, (4200, d)).astype(dtypes.split()[0])
    X[:, :marked][rng.random((len(X), marked)) < (0.3 if marked < d else 0.01)] = -9999
    X[-2:, 0] = 60_000
    centers = X[-200:].astype(dtypes.split()[1])
    lengths, labels = bindings.nearest(X, centers, 4, 2)
    assert_m_nearest(X[::-41], centers, (lengths[::-41], labels[::-41]))
    np.testing.assert_array_equal(labels[:, 0], bindings.assign(X, centers.astype(float), 2))


@pytest.mark.parametrize("n", [1, 30])
def test_one_row_may_have_neighbours_whose_squares_vanish_and_overflow(isa, n):
    lengths = 10.0 ** np.arange(-300, 301, 5)
    order = np.random.default_rng(0).permutation(len(lengths))
    centers = lengths[order, None] * [0.6, 0.8]
    for m in (3, 25, len(centers)):
        found = bindings.nearest(np.zeros((n, 2)), centers, m, 1)
        np.testing.assert_allclose(found[0], np.tile(lengths[:m], (n, 1)), rtol=1e-15)
        np.testing.assert_array_equal(found[1][-1], np.argsort(order)[:m])


def test_float32_centers_may_lie_further_apart_than_float32_holds(isa):
    rng = np.random.default_rng(0)
    centers = rng.uniform(1e38, 3.3e38, (160, 1)).astype(np.float32)
    centers[:3] *= -1
    X = rng.uniform(-0.5e38, 0.5e38, (50, 1))
    assert_m_nearest(X, centers, bindings.nearest(X, centers, 4, 1))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(("n", "k"), [(2, 40), (50, 3), (50, 40), (50, 200)])
def test_every_search_notices_a_bad_cell(isa, n, k, value):
    X, centers = np.split(np.random.default_rng(0).random((n + k, 5)), [n])
    X[-1, 2] = value
    with pytest.raises(NotFiniteError):
        bindings.nearest(X, centers, 2, 1)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_scan_notices_any_bad_center(isa, dtype, value):
    centers = np.random.default_rng(0).random((37, 21)).astype(dtype)
    X = centers[:1].copy()
    assert bindings.scan(X, centers, None, 0, 1) == 0
    for c in range(len(centers)):
        spoiled = centers.copy()
        spoiled[c, c % 21] = value
        assert bindings.scan(X, spoiled, None, 0, 1) is None
