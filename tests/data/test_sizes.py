"""Limits on size are kept, at the least cost."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ckmeans
from ckmeans import KMeans
from ckmeans._data.sizes.rounding import round_shares

optimize = pytest.importorskip("scipy.optimize")
sparse = pytest.importorskip("scipy.sparse")
some = settings(max_examples=120, deadline=None, derandomize=True)


def towns(n, seed=0, d=2):
    random = np.random.default_rng(seed)
    places = random.normal(0, 10, (12, d))
    return places[random.choice(12, n, p=random.dirichlet(np.ones(12)))] + random.normal(size=(n, d))


def squares(X, centers):
    return ((X[:, None].astype(float) - centers) ** 2).sum(axis=2)


def cheapest_assignment(costs, least, most):
    """Each cluster has `most` seats, and rows that stand for empty seats may take none of the first `least`."""
    n, k = costs.shape
    empty = np.where(np.tile(np.arange(most) < least, k), np.inf, 0)
    seats = np.vstack([np.repeat(costs, most, axis=1), np.tile(empty, (k * most - n, 1))])
    return seats[optimize.linear_sum_assignment(seats)].sum()


def cheapest_shares(costs, weights, least, most):
    """The linear programme in which rows may be shared."""
    n, k = costs.shape
    sizes = sparse.kron(np.ones((1, n)), sparse.eye(k))
    rows = sparse.kron(sparse.eye(n), np.ones((1, k)))
    return optimize.linprog(costs.ravel(), sparse.vstack([sizes, -sizes]), [most] * k + [-least] * k, rows, weights).fun


@st.composite
def problems(draw):
    n = draw(st.integers(1, 70))
    X = towns(n, draw(st.integers(0, 999)), draw(st.sampled_from([1, 2, 3, 9])))
    X = np.round(X / draw(st.sampled_from([1e-6, 1, 10])))  # the coarser, the more ties and repeats
    return X.astype(draw(st.sampled_from(["float32", "float64"]))), draw(st.integers(1, min(n, 30)))


@some
@given(problems(), st.sampled_from(["k-means++", "random", "array"]), st.sampled_from([1, 300]), st.data())
def test_the_labels_are_the_cheapest_that_keep_the_limits(problem, init, max_iter, data):
    X, k = problem
    n = len(X)
    least = data.draw(st.none() | st.integers(0, n // k))
    most = data.draw(st.integers(-(-n // k), 2 * n // k + 1) | (st.none() if least and k < 8 else st.nothing()))
    init = X[:k] + 3 if init == "array" else init
    model = KMeans(k, min_size=least, max_size=most, init=init, n_init=1, max_iter=max_iter).fit(X)
    least, most = max(least or 0, 1), most or n
    sizes = np.bincount(model.labels_, minlength=k)
    assert least <= sizes.min() <= sizes.max() <= most
    costs = squares(X, model.cluster_centers_)
    assert model.inertia_ == pytest.approx(costs[np.arange(n), model.labels_].sum(), rel=1e-12, abs=1e-12)
    assert model.inertia_ == pytest.approx(cheapest_assignment(costs, least, most), rel=1e-10, abs=1e-12)


@pytest.mark.parametrize(("d", "least", "most"), [(2, 50, 50), (3, 40, 55), (20, 0, 52), (2, 45, 70)])
def test_they_are_so_with_more_clusters_than_each_one_watches(d, least, most):
    X = towns(1500, d=d)
    model = KMeans(30, min_size=least, max_size=most, max_iter=4).fit(X)
    assert model.inertia_ == pytest.approx(cheapest_assignment(squares(X, model.cluster_centers_), least or 1, most))


@some
@given(problems(), st.sampled_from([0, 1, 3]), st.sampled_from([0, 0.3]), st.integers(0, 99))
def test_weights_miss_a_limit_by_no_more_than_the_heaviest_row(problem, spread, slack, seed):
    X, k = problem
    weights = np.random.default_rng(seed).lognormal(0, spread, len(X))
    least, most = weights.sum() / k * (1 - slack), weights.sum() / k * (1 + slack)
    model = KMeans(k, min_size=least, max_size=most).fit(X, sample_weight=weights)
    sizes = np.bincount(model.labels_, weights, k)
    assert max(least - weights.max(), 0) < sizes.min() <= sizes.max() <= most + weights.max()
    assert (np.diff(sizes) <= 1e-9).all()
    costs = squares(X, model.cluster_centers_)[np.arange(len(X)), model.labels_]
    assert model.inertia_ == pytest.approx(weights @ costs, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("slack", [0, 0.1])
def test_weighted_labels_are_near_the_cheapest(slack):
    X, weights = towns(1200), np.random.default_rng(1).lognormal(size=1200)
    least, most = weights.sum() / 15 * (1 - slack), weights.sum() / 15 * (1 + slack)
    model = KMeans(15, min_size=least, max_size=most).fit(X, sample_weight=weights)
    assert model.inertia_ < 1.01 * cheapest_shares(squares(X, model.cluster_centers_), weights, least, most)


@some
@given(st.lists(st.dictionaries(st.integers(0, 6), st.integers(1, 9), min_size=2), max_size=12))
def test_rounding_changes_no_size_by_a_whole_row(rows):
    labels = round_shares({row: dict(amounts) for row, amounts in enumerate(rows)})
    change = np.zeros(7)
    for row, amounts in enumerate(rows):
        assert labels[row] in amounts
        change[labels[row]] += sum(amounts.values())
        change[list(amounts)] -= list(amounts.values())
    assert np.abs(change).max() < max((sum(amounts.values()) for amounts in rows), default=1)


def test_rows_without_weight_get_their_nearest_centre_and_change_nothing():
    X, far = towns(600), np.array([[900.0, 0], [0, -900]])
    model = KMeans(4, max_size=150).fit(np.vstack([X, far]), sample_weight=[1] * 600 + [0, 0])
    np.testing.assert_array_equal(model.labels_[:600], KMeans(4, max_size=150).fit_predict(X, None, np.ones(600)))
    np.testing.assert_array_equal(model.labels_[600:], model.predict(far))


def test_equal_rows_are_dealt_out():
    model = KMeans(40, max_size=100).fit(np.ones((4000, 2)))
    assert (set(np.bincount(model.labels_)), model.inertia_) == ({100}, 0)


def test_limits_that_do_not_bind_change_nothing():
    X = towns(800)
    np.testing.assert_array_equal(KMeans(6, min_size=1, max_size=800).fit(X).labels_, KMeans(6).fit(X).labels_)


def test_far_rows_keep_their_own_cluster_under_an_upper_limit():
    X = np.vstack([np.random.default_rng(0).normal(size=(5000, 2)), [[1e3, 0], [0, 1e3]]])
    assert np.bincount(KMeans(7, max_size=1020).fit(X).labels_).tolist()[-2:] == [1, 1]


def test_the_sse_never_rises_and_the_callback_sees_the_limits_kept():
    seen = []
    model = KMeans(10, min_size=200, callback=seen.append).fit(towns(2000))
    assert all(set(np.bincount(iteration.labels)) == {200} for iteration in seen)
    assert [iteration.sse for iteration in seen] == pytest.approx(model.sse_history_)
    assert (np.diff(model.sse_history_) <= 1e-9).all()


def test_an_array_of_starts_keeps_its_order_and_predict_ignores_the_limits():
    X = np.array([[0.0], [1], [2], [10]])
    model = KMeans(2, max_size=2, init=[[10], [0]]).fit(X)
    assert model.labels_.tolist() == [1, 1, 0, 0]
    assert model.predict(X).tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(("scale", "offset"), [(2.0**530, 0), (2.0**-560, 0), (1, 2.0**30)])
def test_scales_and_offsets_change_no_label(scale, offset):
    X = np.round(towns(300) * 1024) / 1024
    moved = X * scale + offset
    expected = KMeans(6, max_size=50, init=X[:6]).fit(X).labels_
    np.testing.assert_array_equal(KMeans(6, max_size=50, init=moved[:6]).fit(moved).labels_, expected)


def test_cosine_centres_have_length_one():
    model = KMeans(5, max_size=100, metric="cosine").fit(towns(500, d=8))
    assert set(np.bincount(model.labels_)) == {100}
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)


def test_neither_threads_nor_instruction_sets_change_a_bit(isa):
    X = np.round(towns(6000, d=5))
    first, second = (KMeans(20, max_size=310, n_threads=threads, max_iter=5).fit(X) for threads in (1, 3))
    np.testing.assert_array_equal(first.labels_, second.labels_)
    np.testing.assert_array_equal(first.cluster_centers_, second.cluster_centers_)


def test_a_model_keeps_its_limits(tmp_path):
    model = KMeans(3, min_size=30, max_size=40).fit(towns(100))
    model.save(tmp_path / "model.json")
    for copy in (ckmeans.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (copy.min_size, copy.max_size) == (30, 40)
        np.testing.assert_array_equal(copy.labels_, model.labels_)


@pytest.mark.parametrize(
    ("limits", "weights", "message"),
    [
        ({"min_size": 34}, None, "3 clusters of at least 34 need 102 rows, but the total is 100"),
        ({"max_size": 33.9}, None, "3 clusters of at most 33 hold 99 rows, but the total is 100"),
        ({"max_size": 60}, [2] * 100, "3 clusters of at most 60 hold 180 of weight, but the total is 200"),
        ({"max_size": 60}, [1, 1] + [0] * 98, "only 2 have weight"),
        ({"min_size": 30, "max_size": 20}, None, "min_size=30 is above max_size=20"),
        ({"min_size": -1}, None, "min_size must be a number from 0 up"),
        ({"max_size": "equal"}, None, "max_size must be a number from 0 up"),
    ],
)
def test_limits_that_cannot_be_met_are_refused_with_the_numbers(limits, weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(3, **limits).fit(towns(100), sample_weight=weights)


def test_other_storage_and_bad_cells_are_refused():
    X = towns(100)
    with pytest.raises(TypeError, match="need dense rows in one array"):
        KMeans(3, max_size=40).fit(sparse.csr_array(X))
    X[7, 1] = np.nan
    with pytest.raises(ValueError, match="row 7, column 1"):
        KMeans(3, max_size=40).fit(X)
