"""In one column, a default fit has the least SSE of any partition."""

from fractions import Fraction
from functools import cache
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ckmeans import FewDistinctRowsWarning, KMeans
from ckmeans._data import checks


def column(values):
    return np.asarray(values, float)[:, None]


def exact_sse(values, weights):
    pairs = [(Fraction(value), Fraction(weight)) for value, weight in zip(values, weights, strict=True)]
    mean = sum(value * weight for value, weight in pairs) / sum(weight for _, weight in pairs)
    return sum(weight * (value - mean) ** 2 for value, weight in pairs)


def brute_force(values, weights, k):
    """The least SSE over all ways to cut the sorted values, in rational numbers."""
    order = np.argsort(values)
    between = cache(lambda start, stop: exact_sse(values[order[start:stop]], weights[order[start:stop]]))
    ways = combinations(range(1, len(values)), k - 1)
    return min(sum(between(*span) for span in pairwise((0, *cuts, len(values)))) for cuts in ways)


def textbook(values, weights, k):
    """The least SSE for 1 to k clusters, by the quadratic dynamic programme."""
    order = np.argsort(values)
    x, w, n = values[order], weights[order], len(values)
    cost = np.full((n + 1, n + 1), np.inf)
    for start in range(n):
        gaps, mass = x[start:] - x[start], w[start:]
        cost[start, start + 1 :] = np.cumsum(mass * gaps**2) - np.cumsum(mass * gaps) ** 2 / np.cumsum(mass)
    rows = [cost[0]]
    for _ in range(k - 1):
        rows.append((rows[-1][:, None] + cost).min(axis=0))
    return [row[-1] for row in rows]


NEAR = st.integers(-6, 6).map(float) | st.integers(-(10**6), 10**6).map(lambda value: value / 1024)
PLACES = st.sampled_from([0.0, 0.0, 1.7e9, -1e5, 1e12])
WEIGHTS = st.sampled_from([1.0, 1.0, 2.0, 0.3, 1e-9, 1e9])


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.tuples(NEAR, PLACES, WEIGHTS), min_size=1, max_size=10), st.booleans(), st.data())
def test_no_partition_is_better(rows, weighted, data):
    near, places, weights = np.array(rows).T
    values = near + places
    if not weighted:
        weights[:] = 1
    k = data.draw(st.integers(1, len(set(values))))
    labels = KMeans(k).fit(column(values), sample_weight=weights if weighted else None).labels_
    found = sum(exact_sse(values[labels == c], weights[labels == c]) for c in range(k))
    assert found <= brute_force(values, weights, k) * (1 + Fraction(1, 10**12))


SHAPES = {
    "normal": lambda random: random.normal(size=400),
    "heavy tails": lambda random: random.standard_cauchy(400),
    "evenly spaced, where many partitions tie": lambda random: np.arange(240.0),
    "few values": lambda random: random.integers(70, size=400).astype(float),
    "doubling": lambda random: 2.0 ** np.arange(90),
    "tight groups far apart": lambda random: random.normal(size=400) + 1e9 * random.integers(-2, 3, 400),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_k_matches_the_textbook_programme(shape, weighted):
    random = np.random.default_rng(1)
    values = SHAPES[shape](random)
    weights = random.lognormal(0, 2, len(values)) if weighted else np.ones(len(values))
    found = [KMeans(k).fit(column(values), sample_weight=weights).inertia_ for k in range(1, 61)]
    np.testing.assert_allclose(found, textbook(values, weights, 60), rtol=1e-9)


@pytest.mark.parametrize("tail", [0.3, 1.5, 4])
def test_a_column_long_enough_to_be_priced_by_a_histogram(tail):
    random = np.random.default_rng(2)
    values, weights = random.lognormal(0, tail, 1800), random.random(1800)
    found = [KMeans(k).fit(column(values), sample_weight=weights).inertia_ for k in range(1, 8)]
    np.testing.assert_allclose(found, textbook(values, weights, 7), rtol=1e-9)


def test_a_case_that_lloyds_iteration_misses():
    assert KMeans(2).fit(column([3, 10, 11, 19])).inertia_ == 38
    assert KMeans(2, init=column([6.5, 15])).fit(column([3, 10, 11, 19])).inertia_ == 56.5


@pytest.mark.parametrize(("scale", "weight"), [(1e160, 1), (1e-170, 1), (1e60, 1e100), (1e-300, 1e-100)])
def test_scales_change_no_label(scale, weight):
    X = np.random.default_rng(0).lognormal(size=(500, 1))
    scaled = KMeans(9).fit(X * scale, sample_weight=np.full(500, weight))
    np.testing.assert_array_equal(scaled.labels_, KMeans(9).fit(X).labels_)


@pytest.mark.parametrize("far", [1e16, -1e300])
def test_a_far_value_costs_the_others_no_digits(far):
    X = np.random.default_rng(0).normal(size=(500, 1))
    np.testing.assert_array_equal(KMeans(8).fit(np.vstack([X, [[far]]])).labels_[:-1], KMeans(7).fit(X).labels_)


def test_rows_without_weight_change_nothing():
    model = KMeans(2).fit(column([3, 10, 11, 19, 500, -90]), sample_weight=[1, 1, 1, 1, 0, 0])
    assert model.cluster_centers_.tolist() == [[8], [19]]
    assert model.labels_.tolist() == [0, 0, 0, 1, 1, 0]


def test_too_few_values_each_get_a_cluster():
    with pytest.warns(FewDistinctRowsWarning):
        model = KMeans(4).fit(column([0.0, -0.0, 5, 5, 5]))
    assert model.cluster_centers_.tolist() == [[5], [0]]


def stored_as(kind, X, folder):
    if kind == "dask":
        return pytest.importorskip("dask.array").from_array(X, (700, 1))
    if kind == "sparse":
        return pytest.importorskip("scipy.sparse").csr_array(X)
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.parametrize("kind", ["dask", "sparse", "map"])
def test_every_storage_gets_the_optimum(kind, tmp_path):
    random = np.random.default_rng(0)
    X, weights = random.lognormal(size=(2000, 1)), random.random(2000)
    model = KMeans(30).fit(stored_as(kind, X, tmp_path), sample_weight=weights)
    np.testing.assert_array_equal(model.labels_, KMeans(30).fit(X, sample_weight=weights).labels_)


@pytest.mark.parametrize("kind", ["dask", "map"])
def test_a_column_beyond_the_memory_bound_gets_the_search(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "MAPPED_BUDGET", 50_000)
    X = np.random.default_rng(0).normal(size=(2000, 1))
    optimum = KMeans(60).fit(X).inertia_
    assert optimum * (1 + 1e-9) < KMeans(60).fit(stored_as(kind, X, tmp_path)).inertia_ < optimum * 1.3
