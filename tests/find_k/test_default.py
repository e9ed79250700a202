"""The groups that the default rule finds."""

import numpy as np
import pytest
from reference import blobs, same_partition
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from ckmeans import AutoKMeans

CLOUDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.random(shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 0.7, shape),
    "rounded": lambda rng, shape: rng.normal(0, 2, shape).round(),
}


def groups(X, **arguments):
    return AutoKMeans(**arguments).fit_predict(X)


def stacked(*parts):
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def ring(rng, n, radius, noise):
    angles = rng.uniform(0, 2 * np.pi, n)
    return radius * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, noise, (n, 2))


@pytest.mark.parametrize("seed", range(10))
def test_the_worked_example_has_three_groups(examples, seed):
    fit = AutoKMeans(random_state=seed).fit(np.loadtxt(examples / "points.txt"))
    assert (fit.n_clusters_, fit.inertia_) == (3, pytest.approx(38.8))


@pytest.mark.parametrize("shape", [(80, 2), (700, 1), (1500, 2), (1000, 12)])
@pytest.mark.parametrize("cloud", CLOUDS)
def test_one_cloud_is_one_group(cloud, shape):
    assert not groups(CLOUDS[cloud](np.random.default_rng(5), shape)).any()


@pytest.mark.parametrize("cloud", ["heavy-tailed", "skewed", "rounded"])
def test_one_cloud_is_one_group_when_it_is_sampled(cloud):
    assert not groups(CLOUDS[cloud](np.random.default_rng(5), (200_000, 2))).any()


@pytest.mark.parametrize("X", [[[3.0, 4.0]], [[3.0, 4.0]] * 50, [[0.0]] * 20_000])
def test_one_row_however_often_is_one_group(X):
    fit = AutoKMeans().fit(X)
    assert (fit.n_clusters_, fit.inertia_, len(fit.next_k_)) == (1, 0, 0)
    np.testing.assert_array_equal(fit.cluster_centers_, X[:1])


@pytest.mark.parametrize(
    "X",
    [
        np.random.default_rng(0).integers(1, 6, (2000, 3)),
        np.random.default_rng(0).integers(0, 2, (2000, 20)),
        np.log1p(np.random.default_rng(0).poisson(4, (2000, 2))),
        np.random.default_rng(0).normal(size=(2000, 2)).round(1) * 2.54,
        np.c_[np.random.default_rng(0).integers(20, 30, 2000), np.random.default_rng(1).random(2000)],
        np.tile(np.random.default_rng(0).normal(size=(150, 2)), (20, 1)),
        np.random.default_rng(0).normal(size=(500, 2))[np.random.default_rng(1).integers(0, 500, 1000)],
    ],
    ids=["ratings", "flags", "logs of counts", "converted", "one rounded column", "stacked on itself", "resampled"],
)
def test_ties_make_no_groups(X):
    assert not groups(X).any()


def test_ties_hide_no_groups():
    rng = np.random.default_rng(0)
    X, truth = stacked(rng.normal(0, 1, (500, 1)).round(), rng.normal(12, 1, (300, 1)).round())
    assert same_partition(groups(X), truth)
    truth = np.arange(1200) % 4
    assert adjusted_rand_score(groups(rng.random((1200, 60)) < rng.choice([0.15, 0.85], (4, 60))[truth]), truth) > 0.99
    for count in (2, 3, 6):
        truth = np.arange(60 * count) % count
        assert same_partition(groups(rng.normal(size=(count, 3))[truth]), truth)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * 2.54,
        lambda X: X * 1e160,
        lambda X: X * 1e-170,
        lambda X: (X * 1e20).astype(np.float32),
        lambda X: (X * 1e-25).astype(np.float32),
        lambda X: X + 1.7e9,
        lambda X: np.c_[X, np.full(len(X), 1e12)],
    ],
)
def test_units_shifts_and_constant_columns_do_not_matter(change):
    for X in (datasets.make_moons(400, noise=0.06, random_state=0)[0], blobs(600, 4, 6, spread=2.5)[0]):
        np.testing.assert_array_equal(groups(change(X)), groups(X))


def test_the_order_of_rows_does_not_matter():
    X = blobs(600, 4, 6, spread=2.5)[0]
    assert same_partition(groups(X[::-1])[::-1], groups(X))


@pytest.mark.parametrize("cap", [6, 7, 50, 10**6])
def test_a_cap_above_the_answer_changes_nothing(cap):
    X, truth = blobs(600, 4, 6, spread=20)
    assert same_partition(groups(X), truth)
    np.testing.assert_array_equal(groups(X, max_clusters=cap), groups(X))


@pytest.mark.parametrize("d", [2, 10])
def test_a_hundred_groups_of_ten_are_all_found(d):
    rng, truth = np.random.default_rng(0), np.arange(1000) % 100
    centers = 20 * np.mgrid[:10, :10].reshape(2, -1).T if d == 2 else rng.normal(0, 20, (100, d))
    assert same_partition(groups(centers[truth] + rng.normal(size=(1000, d))), truth)


@pytest.mark.parametrize(("n", "few", "d"), [(10_000, 50, 2), (10_000, 50, 20), (2000, 7, 2), (1_000_000, 30, 2)])
def test_a_small_group_beside_a_large_one_is_found(n, few, d):
    rng = np.random.default_rng(0)
    X, truth = stacked(rng.normal(size=(n, d)), rng.normal(size=(few, d)) + 30 * np.eye(d)[0])
    assert same_partition(groups(X), truth)


@pytest.mark.parametrize("seed", range(20))
def test_a_few_rows_on_a_line_are_parted_where_they_lie_far_apart(seed):
    truth = np.arange(24) % 3
    assert same_partition(groups(np.random.default_rng(seed).normal(12 * truth)[:, None]), truth)


def test_a_wild_value_does_not_hide_the_groups():
    X, truth = blobs(600, 2, 3, spread=30)
    assert same_partition(groups(np.vstack([X, [[1e30, 0]]]))[:-1], truth)


def test_shapes_are_found_and_new_rows_follow_them():
    def draw(seed):
        rng = np.random.default_rng(seed)
        turns = np.sqrt(rng.uniform(0.05, 1, (2, 600))) * 9
        arms = [sign * t[:, None] * np.c_[np.cos(t), np.sin(t)] for sign, t in zip((1, -1), turns, strict=True)]
        spirals = [rng.normal(arm, 0.15) + np.array([40, 0]) for arm in arms]
        return stacked(ring(rng, 500, 10, 0.3), ring(rng, 300, 5, 0.3), rng.normal(0, 0.6, (100, 2)), *spirals)

    (X, truth), (new, new_truth) = draw(0), draw(1)
    fit = AutoKMeans().fit(X)
    assert same_partition(fit.labels_, truth)
    assert same_partition(fit.predict(new), new_truth)


def test_stray_rows_do_not_bridge_a_gap():
    X, truth = datasets.make_moons(1000, noise=0.05, random_state=0)
    noise = np.random.default_rng(0).uniform((-1.5, -1), (2.5, 1.5), (150, 2))
    assert adjusted_rand_score(groups(np.vstack([X, noise]))[:1000], truth) > 0.99


@pytest.mark.parametrize("d", [2, 10, 100])
def test_overlapping_round_groups_get_the_borders_of_their_centres(d):
    rng, truth = np.random.default_rng(0), np.arange(1200) % 3
    centers = 5 * np.pad([[0, 0], [1, 0], [0.5, 0.87]], ((0, 0), (0, d - 2)))
    X = centers[truth] + rng.normal(size=(1200, d))
    best = np.linalg.norm(X[:, None] - centers, axis=2).argmin(axis=1)
    assert adjusted_rand_score(groups(X), truth) > adjusted_rand_score(best, truth) - 0.02


def test_a_cut_follows_shapes_that_were_not_parted():
    X, truth = datasets.make_moons(600, noise=0.07, random_state=0)
    fit = AutoKMeans(resolution=0.05).fit(X)
    assert fit.n_clusters_ == 1
    assert same_partition(fit.cut(2), truth)
