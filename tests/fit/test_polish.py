"""A default fit spends a few more milliseconds on small tables and heavy tails, and ends lower for it."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ckmeans import KMeans
from ckmeans._data.dense import DenseDataset


def unpolished(X, k, seed=0, weights=None):
    return DenseDataset(X, weights).fit(k, "k-means++", search=True, renumber=True, seed=seed)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 12), st.sampled_from(["float32", "float64"]), st.sampled_from([0, 1, 12]))
def test_it_never_ends_higher_and_its_labels_are_exact(seed, k, dtype, spread):
    random = np.random.default_rng(seed)
    X = (random.standard_t(3, (random.integers(20, 200), 3)) + 1e4 * random.integers(2)).astype(dtype)
    weights = random.lognormal(0, spread, len(X))
    model = KMeans(k, random_state=seed).fit(X, sample_weight=weights)
    assert model.inertia_ <= unpolished(X, k, seed, weights)[2][-1] * (1 + 1e-9)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert model.inertia_ == pytest.approx(-model.score(X, sample_weight=weights), rel=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_a_tiny_table_gets_its_optimum(seed):
    X = np.random.default_rng(seed).normal(size=(9, 2))
    members = np.eye(3)[list(product(range(3), repeat=len(X)))]  # every labelling, as rows x clusters
    between = ((members.transpose(0, 2, 1) @ X) ** 2).sum(axis=2) / members.sum(axis=1).clip(1)
    assert KMeans(3).fit(X).inertia_ == pytest.approx((X**2).sum() - between.sum(axis=1).max())


def test_small_tables_gain():
    X = np.random.default_rng(0).normal(size=(600, 4))
    assert all(
        KMeans(30, random_state=seed).fit(X).inertia_ < 0.99 * unpolished(X, 30, seed)[2][-1] for seed in range(5)
    )


def test_one_more_cluster_lowers_the_sse_among_rare_flags():
    random = np.random.default_rng(0)
    X = np.hstack([random.normal(size=(1500, 6)), random.random((1500, 6)) < np.geomspace(0.01, 0.1, 6)])
    X /= X.std(axis=0)
    assert (np.diff([KMeans(k).fit(X).inertia_ for k in range(2, 13)]) < 0).all()


@pytest.mark.parametrize("seed", range(4))
def test_heavy_tails_get_the_better_of_two_far_groups(seed):
    X = np.random.default_rng(2).lognormal(0, 2, (40_000, 2))
    assert sorted(np.bincount(KMeans(3, random_state=seed).fit_predict(X))) == [1, 27, 39_972]  # the other is 7% higher


def test_a_large_table_is_left_alone():
    X = np.random.default_rng(0).normal(size=(30_000, 4))
    np.testing.assert_array_equal(KMeans(5).fit(X).sse_history_, unpolished(X, 5)[2])
