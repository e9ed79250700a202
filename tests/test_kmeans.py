"""What KMeans promises about numbers and clusters: the inputs that other libraries get wrong."""

import csv

import numpy as np
import pytest
import reference
from reference import blobs, same_partition

from ckmeans import FewDistinctRowsWarning, KMeans


def column(*values):
    return np.array(values, float)[:, None]


def test_the_tutorial_points_get_their_least_sse(examples):
    model = KMeans(3).fit(np.loadtxt(examples / "points.txt"))
    assert model.inertia_ == pytest.approx(38.8)
    np.testing.assert_allclose(model.cluster_centers_, [[2.4, 2.6], [6.6, 7.6], [3, 12]])
    assert model.labels_.tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 0]


def test_the_penguins_get_their_least_sse(examples):
    with (examples / "penguins-raw.csv").open() as file:
        X = np.array([row[9:13] for row in list(csv.reader(file))[1:] if row[9] != "NA"], float)
    model = KMeans(3, n_init=20).fit((X - X.mean(axis=0)) / X.std(axis=0))
    assert model.inertia_ == pytest.approx(379.39, abs=0.005)
    assert np.bincount(model.labels_).tolist() == [132, 123, 87]


@pytest.mark.parametrize("d", [1, 3, 20, 60])
@pytest.mark.parametrize(("offset", "dtype"), [(1e5, np.float32), (1.7e9, np.float64)])
def test_an_offset_changes_no_partition(offset, dtype, d):
    truth = np.arange(3000) % 5
    X = (2 * truth[:, None] + np.random.default_rng(0).normal(0, 0.1, (3000, d)) + offset).astype(dtype)
    model = KMeans(5).fit(X)
    assert same_partition(model.labels_, truth)
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("d", [1, 20])
def test_tight_groups_far_on_both_sides_are_all_found(d):
    truth = np.arange(2000) % 4
    X = column(1e5, 1e5 + 2, -1e5, -1e5 - 2)[truth] + np.random.default_rng(0).normal(0, 0.1, (2000, d))
    for seed in range(10):
        assert same_partition(KMeans(4, random_state=seed).fit_predict(X.astype(np.float32)), truth)


def test_the_mean_of_millions_of_float32_rows_keeps_its_digits():
    model = KMeans(1).fit(np.full((4_000_000, 1), 0.1, np.float32))
    assert model.cluster_centers_[0, 0] == np.float32(0.1)
    assert model.inertia_ == 0


@pytest.mark.parametrize("d", [2, 30])
@pytest.mark.parametrize(
    ("scale", "dtype"), [(1e160, float), (1e-170, float), (1e306, float), (1e20, "f4"), (1e-25, "f4")]
)
def test_scale_changes_no_label(scale, dtype, d):
    X, _ = blobs(1000, d, 4, seed=1)
    model = KMeans(4).fit((X * scale).astype(dtype))
    np.testing.assert_array_equal(model.labels_, KMeans(4).fit_predict(X.astype(dtype)))
    assert np.isinf(model.inertia_) == (scale > 1e150)


def test_stopping_does_not_depend_on_the_total_variance():
    X, _ = blobs(2000, 2, 4, spread=2)
    start = X[np.argsort(X[:, 0])[:4]]
    near, far = (KMeans(8, init=np.r_[start, start + gap]).fit(np.r_[X, X + gap]) for gap in (1e3, 1e6))
    np.testing.assert_array_equal(far.labels_, near.labels_)
    assert far.n_iter_ == near.n_iter_ > 3


@pytest.mark.parametrize("huge", [1e16, 1e100])
def test_a_huge_value_leaves_no_trace_in_the_cluster_that_it_left(huge):
    seen = []
    model = KMeans(2, init=column(0, 2.5 * huge), callback=lambda it: seen.append(it.labels[3]))
    model.fit(column(0.1, 0.2, 0.6, huge, 1.4 * huge))
    assert (seen[0], seen[-1]) == (0, 1)
    assert model.cluster_centers_[0, 0] == pytest.approx(0.3, rel=1e-14)


@pytest.mark.parametrize("huge", [1e12, 1e30])
def test_a_huge_weight_leaves_no_trace_either(huge):
    seen = []
    model = KMeans(3, init=column(0, -2.5, 2.5), tol=0, callback=lambda it: seen.append(it.labels.tolist()))
    model.fit(column(0.01, 0.02, 0.06, -1, 1, -1.4, 1.4), sample_weight=[0.3, 0.3, 0.3, huge, huge, 1, 1])
    assert (seen[0][:5], seen[-1][:5]) == ([0, 0, 0, 0, 0], [0, 0, 0, 1, 2])
    assert model.cluster_centers_[model.labels_[0], 0] == pytest.approx(0.03, rel=1e-14, abs=0)


def test_weights_count_in_centers_inertia_and_score():
    X, weights = column(0, 1, 10, 11), [2, 3, 1, 4]
    model = KMeans(2).fit(X, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_, column(0.6, 10.8))
    assert model.inertia_ == pytest.approx(2)
    assert model.score(X, sample_weight=weights) == pytest.approx(-2)
    np.testing.assert_allclose(model.transform(X), abs(X - [0.6, 10.8]))


@pytest.mark.parametrize("n", [200, 30_000])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_rows_of_weight_zero_get_labels_and_move_nothing(init, n):
    X, _ = blobs(n, 3, 4, spread=3)
    places = [0, 7, 7, n]
    padded, weights = np.insert(X, places, 1e9, axis=0), np.insert(np.ones(n), places, 0)
    model = KMeans(4, init=init, n_init=1).fit(padded, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_, KMeans(4, init=init, n_init=1).fit(X).cluster_centers_)
    np.testing.assert_array_equal(model.labels_, model.predict(padded))


def test_empty_clusters_are_refilled():
    model = KMeans(3, init=column(-2, 19, 14)).fit(column(10, 5, 5, 9))
    assert sorted(model.cluster_centers_[:, 0]) == [5, 9, 10]
    assert model.inertia_ == 0


@pytest.mark.parametrize("copies", [98, 20_000])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_rare_rows_among_copies_get_their_own_clusters(init, copies):
    X = column(*[0.1] * copies, 0.2, 0.7)
    assert all(KMeans(3, init=init, n_init=1, random_state=seed).fit(X).inertia_ == 0 for seed in range(30))


@pytest.mark.parametrize("init", ["k-means++", "random", column(0, 1, 2, 3, 4)])
def test_too_few_distinct_rows_give_a_cluster_each_and_a_warning(init):
    X = column(*[0.1, 0.7, 0.7] * 30)
    with pytest.warns(FewDistinctRowsWarning, match="only 2 distinct rows, fewer than n_clusters=5"):
        model = KMeans(5, init=init).fit(X)
    np.testing.assert_array_equal(model.cluster_centers_[model.labels_], X)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert (len(model.cluster_centers_), model.inertia_, model.n_iter_) == (2, 0, 1)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_ties_agree_with_predict(init):
    X = column(0, 2, 3, 3, 3)
    for seed in range(50):
        model = KMeans(2, init=init, n_init=1, random_state=seed).fit(X)
        np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_a_default_fit_finds_every_group_of_a_grid():
    truth = np.arange(49 * 40) % 49
    X = 10 * np.c_[truth // 7, truth % 7] + np.random.default_rng(0).normal(size=(len(truth), 2))
    assert all(same_partition(KMeans(49, random_state=seed).fit_predict(X), truth) for seed in range(20))


def test_a_default_fit_finds_a_small_far_group_that_its_samples_miss():
    X, truth = blobs(200_000, 3, 4, spread=20)
    X[:5], truth[:5] = X[:5] + 3000, 4
    assert all(same_partition(KMeans(5, random_state=seed).fit_predict(X), truth) for seed in range(5))


def test_given_centers_keep_their_order():
    model = KMeans(2, init=column(11, 0)).fit(column(0, 1, 2, 10))
    assert model.labels_.tolist() == [1, 1, 1, 0]


def test_a_callable_gives_each_runs_start():
    X, _ = blobs(300, 2, 5)
    given, seen = [], []

    def init(X, k, random_state):
        given.append(X[random_state.choice(len(X), k, replace=False)])
        return given[-1]

    KMeans(5, init=init, n_init=3, callback=lambda it: it.iteration or seen.append(it.centers)).fit(X)
    np.testing.assert_array_equal(seen, given)
    assert not np.array_equal(given[0], given[1])


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_the_callback_sees_every_iteration_and_the_best_run_is_kept(init):
    X, _ = blobs(600, 2, 12, spread=4)
    seen = []
    model = KMeans(9, init=init, n_init=4, callback=seen.append).fit(X)
    for it in seen:
        reference.assert_nearest(X, it.centers, it.labels)
        assert it.sse == pytest.approx(reference.sse(X, it.centers, it.labels))
    runs = [[it for it in seen if it.run == run] for run in range(4)]
    assert all([it.iteration for it in run] == list(range(len(run))) for run in runs)
    np.testing.assert_allclose(model.sse_history_, [it.sse for it in min(runs, key=lambda run: run[-1].sse)])
    assert (np.diff(model.sse_history_) <= 0).all()
    assert model.n_iter_ == len(model.sse_history_) - 1


def test_an_error_in_the_callback_ends_the_fit():
    with pytest.raises(ZeroDivisionError):
        KMeans(2, callback=lambda it: 1 / 0).fit(column(0, 1, 2))


def test_a_run_stops_at_the_first_small_fall():
    X = np.random.default_rng(0).random((5000, 2))
    history = KMeans(20, init=X[:20], tol=0).fit(X).sse_history_
    falls = -np.diff(history)
    assert KMeans(20, init=X[:20], tol=1e-2).fit(X).n_iter_ == 1 + np.argmax(falls < 1e-2 * history[1:])
    assert KMeans(20, init=X[:20], tol=0, abs_tol=0.05).fit(X).n_iter_ == 1 + np.argmax(falls < 0.05)
    assert KMeans(20, max_iter=2).fit(X).n_iter_ == 2


def test_seeds_repeat_and_differ():
    X = np.random.default_rng(0).random((500, 5))
    fit = lambda state: KMeans(20, random_state=state).fit(X).inertia_  # noqa: E731
    assert fit(0) == KMeans(20).fit(X).inertia_ != fit(1)
    assert fit(np.random.RandomState(3)) == fit(np.random.RandomState(3))
    assert fit(np.random.default_rng(3)) == fit(np.random.default_rng(3))
    assert fit(None) != fit(None)


@pytest.mark.parametrize("d", [3, 20])
@pytest.mark.parametrize("copies", [500, 15_000, 200_000])
@pytest.mark.parametrize("mark", [-9999, 1e30, np.finfo(float).min])
def test_rows_marked_as_missing_make_one_cluster_and_spoil_no_other(mark, copies, d):
    clean, _ = blobs(5000, d, 10)
    X = np.random.default_rng(0).permutation(np.r_[clean, np.full((copies, d), mark)])
    model = KMeans(11).fit(X)
    assert model.inertia_ == pytest.approx(KMeans(10).fit(clean).inertia_)
    assert model.score(X) == pytest.approx(-model.inertia_)
    assert (model.cluster_centers_ == mark).all(axis=1).sum() == 1


@pytest.mark.parametrize("d", [3, 20])
@pytest.mark.parametrize("weight", [1, 1.1])
@pytest.mark.parametrize("value", [1.7000000000123456e18, 9.96921e36, float(np.float32(1e30))])
def test_a_huge_constant_column_changes_nothing(value, weight, d):
    X, weights = np.c_[np.zeros(5000), blobs(5000, d, 10)[0]], np.full(5000, weight)
    model = KMeans(10).fit(np.c_[X, np.full(5000, value)], sample_weight=weights)
    assert (model.cluster_centers_[:, -1] == value).all()
    assert model.inertia_ == pytest.approx(KMeans(10).fit(X, sample_weight=weights).inertia_)


def test_a_cluster_of_subnormal_weight_leaves_the_sse_finite():
    X, weights = column(0, 2, 100, 104), [1, 1, 1e-320, 1e-320]
    model = KMeans(2, init=column(0, 100)).fit(X, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_, column(1, 102))
    assert model.inertia_ == -model.score(X, sample_weight=weights) == 2


def test_the_sse_is_finite_when_most_values_are_minute_and_some_are_not():
    rng = np.random.default_rng(0)
    X = column(*10 ** rng.uniform(-308, -280, 3000), *rng.random(500))
    model = KMeans(5).fit(X)
    assert model.inertia_ == pytest.approx(reference.sse(X, model.cluster_centers_, model.labels_))


@pytest.mark.parametrize("power", [-500, 300, 500])
def test_a_power_of_two_changes_no_seed(power):
    X, _ = blobs(4000, 5, 60, spread=30)
    plain, scaled = (KMeans(60).fit(X * scale).sse_history_ / scale**2 for scale in (1, 2.0**power))
    np.testing.assert_allclose(scaled, plain)


@pytest.mark.parametrize("d", [2, 10])
@pytest.mark.parametrize("size", [1, 5])
def test_a_default_fit_gives_centers_to_many_far_rows_that_its_samples_miss(size, d):
    rng = np.random.default_rng(0)
    truth = np.r_[np.repeat(np.arange(1, 7), size), np.zeros(40_000, int)]
    angles = np.arange(7) * np.pi / 3
    X = rng.normal(size=(len(truth), d))
    X[:, :2] += 260 / np.sqrt(size) * np.c_[np.cos(angles), np.sin(angles)][truth] * (truth > 0)[:, None]
    for seed in range(3):
        labels = KMeans(7, random_state=seed).fit_predict(X)
        assert set(labels[truth > 0]).isdisjoint(labels[truth == 0])
