"""Every path of the engine, on every instruction set and thread count, agrees with plain NumPy."""

import numpy as np
import pytest
import reference
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import assert_nearest, problems

from ckmeans import KMeans
from ckmeans._engine.runtime import dispatch
from ckmeans._fit import bindings
from ckmeans._fit.blocks import Block

pytestmark = pytest.mark.filterwarnings("ignore::ckmeans.FewDistinctRowsWarning")
some = settings(max_examples=settings().max_examples * 3 // 5)
budgets = st.sampled_from([np.inf, np.inf, 40_000, 0])


def rows_as_centers(X, k, rng):
    return X[rng.choice(len(X), k, replace=False)].astype(float)


@some
@given(problem=problems(), threads=st.integers(1, 3))
def test_assign_finds_the_nearest_center(isa, problem, threads):
    X, k, rng = problem
    centers = rows_as_centers(X, k, rng)
    assert_nearest(X, centers, bindings.assign(X, centers, threads))


def follow_centers(X, k, rng, budget, threads, checked=slice(None)):
    """Step a block while its centres creep, jump and rest. Check each summary, and the labels of `checked` rows."""
    weights = rng.choice([0, 0.5, 1, 30], len(X)) if rng.random() < 0.4 else None
    block = Block(X, weights, k, threads, budget)
    centers = rows_as_centers(X, k, rng)
    for move in ("mean", "mean", "rest", "jump", "mean", "end"):
        step, labels = block.step(centers), block.labels()
        assert_nearest(X[checked], centers, labels[checked])
        np.testing.assert_allclose(step.weights, np.bincount(labels, weights, k))
        for c in rng.permutation(np.flatnonzero(step.weights))[:20]:
            mine = (labels == c) & (weights is None or weights > 0)
            members = X[mine].astype(float)
            mean = np.average(members, 0, None if weights is None else weights[mine])
            assert abs(step.means[c] - mean).max() <= 1e-12 * abs(members).max()
        assert step.sse == pytest.approx(reference.sse(X, centers, labels, weights, step.exponent), rel=1e-9, abs=0)
        if move == "mean":
            centers = step.means
        elif move == "jump":
            centers[rng.integers(k)] = X[rng.integers(len(X))]


@some
@given(problem=problems(), budget=budgets, threads=st.integers(1, 3))
def test_a_block_follows_centers_that_creep_jump_and_rest(isa, problem, budget, threads):
    follow_centers(*problem, budget, threads)


@settings(max_examples=settings().max_examples // 12)
@given(kind=st.sampled_from(reference.KINDS), single=st.booleans(), budget=budgets, seed=st.integers(0, 1 << 32))
@pytest.mark.parametrize(("d", "k"), [(2, 4200), (12, 4200), (67, 2040)])
def test_a_block_follows_thousands_of_centers(isa, d, k, kind, single, budget, seed):
    """They fill up to all 64 groups, and their tags take up to 13 bits of a score."""
    rng = np.random.default_rng(seed)
    X = reference.awkward(kind, 3 * k // 2, d, np.float32 if single else np.float64, rng)
    follow_centers(X, k, rng, budget, 2, checked=slice(None, None, k // 20))


@pytest.mark.parametrize("d", [2, 20])
def test_labels_go_beyond_16_bits(isa, d):
    rng = np.random.default_rng(0)
    centers = rng.random((70_000, d))
    nearest = rng.integers(len(centers), size=1100)
    X = centers[nearest] + 1e-9
    np.testing.assert_array_equal(bindings.assign(X, centers, 2), nearest)
    block = Block(X, None, len(centers), 2)
    np.testing.assert_array_equal(block.step(centers).weights, np.bincount(nearest, minlength=len(centers)))


@some
@given(problem=problems(["blobs", "uniform"]), iterations=st.integers(1, 6), weighted=st.booleans())
def test_a_fit_from_given_centers_is_plain_lloyd(isa, problem, iterations, weighted):
    X, k, rng = problem
    X, start = X.astype(float), rows_as_centers(X, k, rng)
    weights = rng.random(len(X)) if weighted else None
    expected = reference.lloyd(X, start, iterations, weights)
    assume(expected is not None)
    model = KMeans(k, init=start, max_iter=iterations, tol=0).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(model.labels_, expected[1])
    np.testing.assert_allclose(model.cluster_centers_, expected[0], atol=1e-11)


@given(problem=problems(), init=st.sampled_from(["k-means++", "random"]), max_iter=st.sampled_from([1, 3, 300]))
def test_any_fit_is_consistent_and_the_same_on_every_cpu_and_thread_count(problem, init, max_iter):
    X, k, _ = problem
    before, models = dispatch.in_use(), []
    try:
        for name, threads in zip(dispatch.available() * 3, (1, 2, 7, 2), strict=False):
            dispatch.use(name)
            models.append(KMeans(k, init=init, n_init=1, max_iter=max_iter, n_threads=threads).fit(X))
    finally:
        dispatch.use(before)
    model = models[0]
    for other in models[1:]:
        np.testing.assert_array_equal(other.labels_, model.labels_)
        np.testing.assert_array_equal(other.cluster_centers_, model.cluster_centers_)

    sizes = np.bincount(model.labels_)
    assert len(sizes) == len(model.cluster_centers_) == min(k, len(np.unique(X, axis=0)))
    assert sizes.min() > 0
    assert (np.diff(sizes) <= 0).all()
    assert model.cluster_centers_.dtype == X.dtype
    assert_nearest(X, model.cluster_centers_, model.labels_)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    with np.errstate(over="ignore"):
        assert model.inertia_ == pytest.approx(reference.sse(X, model.cluster_centers_, model.labels_), rel=1e-9, abs=0)


@some
@given(problem=problems())
def test_distances_keep_their_digits_at_any_scale(isa, problem):
    X, k, rng = problem
    centers = rows_as_centers(X, k, rng)
    table = bindings.distances(X, centers, 2)
    assert table.dtype == X.dtype
    np.testing.assert_allclose(table, reference.distances(X, centers), rtol=20 * np.finfo(X.dtype).eps)


@some
@given(
    problem=problems(), value=st.sampled_from([np.nan, np.inf, -np.inf]), init=st.sampled_from(["k-means++", "random"])
)
def test_every_path_notices_a_bad_cell(isa, problem, value, init):
    X, k, rng = problem
    model = KMeans(k, init=rows_as_centers(X, k, rng), max_iter=1).fit(X)
    row, column = rng.integers(X.shape)
    X[row, column] = value
    for call in (model.predict, model.transform, model.score, model.fit, KMeans(k, init=init).fit):
        with pytest.raises(ValueError, match=f"X contains .* at row {row}, column {column} "):
            call(X)


@pytest.mark.parametrize(("d", "k"), [(2, 600), (3, 40), (24, 300), (200, 100)])
def test_long_fits_of_many_rows_stay_exact(isa, d, k):
    X, _ = reference.blobs(70_000 // (1 + d // 8), d, 30, 2)
    model = KMeans(k, init="random", n_init=1, tol=0, max_iter=25).fit(X)
    assert_nearest(X[::7], model.cluster_centers_, model.labels_[::7])
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(("d", "k"), [(1, 40), (3, 100), (6, 20), (24, 300), (70, 100)])
@pytest.mark.parametrize("mark", [0, -9999, 1e16, 1e30])
@pytest.mark.parametrize("columns", [slice(None), slice(1)])
def test_steps_stay_exact_among_marks_for_missing_data(isa, columns, mark, d, k):
    rng = np.random.default_rng(0)
    X, _ = reference.blobs(2500, d, 30, 2)
    X[rng.random(len(X)) < 0.4, columns] = mark
    block, centers = Block(X, None, k, 2), rows_as_centers(X, k, rng)
    for turn in range(4):
        means = block.step(centers).means
        assert_nearest(X[::5], centers, block.labels()[::5])
        np.testing.assert_array_equal(bindings.assign(X, centers, 2), block.labels())
        centers = means
        if turn == 1:
            centers[:3] = X[:3]


ISLANDS = (6001, 24, 96, 1, "f4"), (6001, 24, 96, 2, "f8"), (6001, 24, 96, 3, "f2"), (4097, 6, 30, 1, "f4")


@pytest.mark.parametrize(("n", "d", "k", "marked", "dtype"), ISLANDS)
def test_rows_on_far_islands_keep_their_labels_sums_and_ties(isa, n, d, k, marked, dtype):
    """There are enough of them for each pattern of marks to get a filter of its own."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 4, (n, d)).astype(dtype)
    X[:, :marked][rng.random((len(X), marked)) < 0.4] = -9999
    X[17, 5] = 60_000  # on no island
    follow_centers(X, k, rng, np.inf, 2, checked=slice(None, None, 17))
    centers = rows_as_centers(X, k, rng)
    block = Block(X, None, k, 2)
    assert block.step(centers).tied
    np.testing.assert_array_equal(bindings.assign(X, centers, 2), block.labels())
    np.testing.assert_array_equal(block.labels(), bindings.nearest(X, centers, 1, 2)[1][:, 0])
