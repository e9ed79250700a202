"""Copies, strays, flags and clipping, which real rows carry, do not change the groups that the default rule finds."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from reference import same_partition
from sklearn.metrics import adjusted_rand_score

import ckmeans
from ckmeans import AutoKMeans

SEEDS = pytest.mark.parametrize("seed", range(4))


def three_blobs(rng, each=100):
    truth = np.arange(3 * each) % 3
    return rng.normal(np.array([(0, 0), (10, 0), (0, 10)])[truth]), truth


def groups(X, sample_weight=None, **arguments):
    return AutoKMeans(**arguments).fit_predict(X, sample_weight=sample_weight)


@SEEDS
@pytest.mark.parametrize(("copies", "noise"), [(5, 1e-9), (2, 1e-4), (5, 1e-3), (20, 1e-7)])
def test_near_copies_of_every_row_count_once(seed, copies, noise):
    rng = np.random.default_rng(seed)
    X, truth = three_blobs(rng)
    assert same_partition(groups(rng.normal(np.tile(X, (copies, 1)), noise)), np.tile(truth, copies))


@SEEDS
@pytest.mark.parametrize("copies", [5, 100])
def test_rounded_rows_count_once_however_often_they_come(seed, copies):
    X, truth = three_blobs(np.random.default_rng(seed), 50)
    X = X.round(1)
    assert same_partition(groups(X, np.full(len(X), copies)), truth)
    assert same_partition(groups(np.tile(X, (copies, 1))), np.tile(truth, copies))


@pytest.mark.parametrize("copies", [2, 10, 100])
def test_the_worked_example_stacked_on_itself_has_three_groups(examples, copies):
    assert AutoKMeans().fit(np.tile(np.loadtxt(examples / "points.txt"), (copies, 1))).n_clusters_ == 3


@SEEDS
@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize("noise", [0, 1e-9])
def test_popular_rows_make_no_groups(seed, decimals, noise):
    rng = np.random.default_rng(seed)
    X, truth = three_blobs(rng)
    again = np.r_[:300, np.repeat(np.arange(5), 20)]
    assert same_partition(groups(rng.normal(X.round(decimals)[again], noise)), truth[again])


def test_copies_count_fully_in_centres_and_sizes():
    X, truth = three_blobs(np.random.default_rng(0))
    again = np.r_[:300, [2] * 50]
    fit = AutoKMeans().fit(X[again])
    assert np.bincount(fit.labels_).tolist() == [150, 100, 100]
    np.testing.assert_allclose(fit.cluster_centers_[0], X[again][truth[again] == 2].mean(axis=0))


@SEEDS
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_direction_at_several_lengths_counts_once(seed, dtype):
    rng = np.random.default_rng(seed)
    truth = np.arange(300) % 3
    directions = rng.normal(rng.normal(0, 2, (3, 20))[truth])
    X = np.concatenate([directions * length for length in (0.3, 1, 1.7, 5, 11, 40)]).astype(dtype)
    assert same_partition(groups(X, metric="cosine"), np.tile(truth, 6))


@pytest.mark.parametrize(("k", "each"), [(3, 5), (10, 5), (100, 10), (20, 40)])
def test_tight_groups_are_not_taken_for_copies(k, each):
    truth = np.arange(k * each) % k
    centers = 10 * np.column_stack(np.divmod(np.arange(k), 10))
    assert same_partition(groups(np.random.default_rng(0).normal(centers[truth], 0.1)), truth)


@pytest.mark.parametrize("seed", range(12))
def test_strays_merge_no_groups_and_are_noise_on_request(seed):
    rng = np.random.default_rng(seed)
    truth = np.arange(900) % 3
    X = rng.normal(5 / 2**0.5 * np.eye(5)[truth])
    X = np.vstack([X, rng.uniform(-50, 50, (9, 5)) * np.ptp(X, axis=0)])
    plain, marked = groups(X), groups(X, noise=True)
    assert set(plain) == {0, 1, 2}
    assert adjusted_rand_score(plain[:900], truth) > 0.9
    assert (marked[900:] == -1).all()
    assert (marked[:900] == -1).mean() < 0.02


@SEEDS
@pytest.mark.parametrize("flags", [1, 2, 5])
def test_coin_flips_make_no_groups(seed, flags):
    rng = np.random.default_rng(seed)
    X, truth = three_blobs(rng)
    assert same_partition(groups(np.c_[X, rng.integers(2, size=(300, flags))]), truth)


def test_a_flag_that_dwarfs_the_other_columns_parts_the_rows():
    rng = np.random.default_rng(0)
    flag = rng.integers(2, size=400)
    assert same_partition(groups(np.c_[rng.normal(size=(400, 2)), 50 * flag]), flag)


@pytest.mark.parametrize(("n", "d", "limit"), [(5000, 3, 1), (2000, 2, 1), (1000, 1, 1.5), (2000, 6, 1)])
def test_a_clipped_cloud_is_one_group(n, d, limit):
    assert not groups(np.random.default_rng(0).normal(size=(n, d)).clip(-limit, limit)).any()


@pytest.mark.parametrize(("k", "n"), [(400, 12_000), pytest.param(2000, 200_000, marks=pytest.mark.slow)])
def test_more_groups_than_a_sample_can_show_are_all_found(k, n):
    rng = np.random.default_rng(0)
    truth = rng.integers(k, size=n)
    X = rng.normal(rng.normal(0, 12, (k, 16))[truth]).astype(np.float32)
    assert same_partition(groups(X), truth)


@pytest.mark.parametrize("noise", [False, True])
@pytest.mark.parametrize("width", [1, 3, 8])
def test_a_model_holds_none_of_its_rows(width, noise):
    rng = np.random.default_rng(0)
    X = rng.lognormal(11, 0.6, (3000, width))
    X[0] *= 30
    X = np.vstack([X, X[:300]])  # the mean of a row and its copy is that row
    fit = AutoKMeans(noise=noise).fit(X)
    for centers in (fit.anchor_centers_, fit.piece_centers_):
        assert abs(centers[:, None] / X - 1).max(axis=2).min() > 1e-11
    pieces = fit.cut(len(fit.piece_centers_))
    assert not np.isclose(fit.piece_centers_, X[0], rtol=0.01).all(axis=1).any()
    assert np.median(np.bincount(pieces + 1)) >= 3


@pytest.mark.parametrize("d", [1, 2, 10])
@pytest.mark.parametrize(("count", "spread"), [(500, 0), (50, 0), (50, 0.01)])
def test_a_lump_of_equal_rows_that_lies_apart_is_a_group(d, count, spread):
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(20, 1, (500, d)), rng.normal(0, spread, (count, d))])
    assert same_partition(groups(X), np.arange(len(X)) < 500)


@pytest.mark.parametrize(("k", "each", "apart"), [(100, 5, 100), (30, 5, 20), (12, 3, 10)])
def test_replicates_are_the_groups_where_nothing_coarser_is(k, each, apart):
    rng = np.random.default_rng(2)
    truth = np.arange(k * each) % k
    assert same_partition(groups(rng.normal(rng.normal(0, apart, (k, 16))[truth])), truth)


def test_one_cloud_with_copies_that_differ_by_rounding_is_one_group():
    rng = np.random.default_rng(0)
    assert not groups(rng.normal(np.tile(rng.normal(size=(300, 2)), (5, 1)), 1e-9)).any()


def test_a_thin_group_that_lies_far_off_is_not_taken_for_strays():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(1000, 50)), rng.normal(100, 3, (40, 50))])
    assert same_partition(groups(X), np.arange(1040) < 1000)


def test_large_weights_make_no_groups_and_hide_none():
    rng = np.random.default_rng(0)
    assert not groups(rng.normal(size=(50, 2)), rng.uniform(1e5, 1e7, 50)).any()
    X, truth = three_blobs(rng)
    assert same_partition(groups(X.round(), np.r_[1e6, np.ones(299)]), truth)


def test_one_thread_starts_no_other():
    program = (
        "import os, numpy as np, ckmeans; before = os.listdir('/proc/self/task'); rng = np.random.default_rng(0);"
        "[ckmeans.AutoKMeans(n_threads=1).fit(rng.normal(size=(4000, d))) for d in (2, 30)];"
        "assert os.listdir('/proc/self/task') == before"
    )
    if not Path("/proc/self/task").is_dir():
        pytest.skip("threads are counted in Linux's /proc")
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(ckmeans.__file__).parents[1])
