"""Fits with many clusters, at both efforts, keep every promise of a fit with few."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

import ckmeans
from ckmeans import FewDistinctRowsWarning, KMeans
from ckmeans._data import checks
from ckmeans._engine.runtime import dispatch

MANY = 1024  # where the default search changes
both_efforts = pytest.mark.parametrize("effort", ["fast", "full"])
NOISE = np.random.default_rng(0).normal(size=(6000, 12)).astype(np.float32)


def assert_exact(model, X, weights=None):
    labels = np.asarray(model.labels_)
    np.testing.assert_array_equal(labels, model.predict(X))
    reference.assert_nearest(X[:: len(X) // 50], model.cluster_centers_, labels[:: len(X) // 50])
    counted = slice(None) if weights is None else weights > 0
    assert np.bincount(labels[counted], minlength=len(model.cluster_centers_)).all()
    with np.errstate(over="ignore"):
        sse = reference.sse(
            X[counted], model.cluster_centers_, labels[counted], None if weights is None else weights[counted]
        )
    assert model.inertia_ == pytest.approx(sse, rel=1e-9, abs=0)


@pytest.mark.filterwarnings("ignore::ckmeans.FewDistinctRowsWarning")
@settings(max_examples=settings().max_examples // 2)
@given(
    kind=st.sampled_from(reference.KINDS),
    d=st.sampled_from([1, 2, 5, 7, 20, 50]),
    dtype=st.sampled_from([np.float32, np.float64]),
    fit=st.sampled_from([("fast", 1), ("fast", 40), ("fast", 256), ("fast", 1500), ("full", MANY)]),
    n=st.sampled_from([1500, 4000]),
    weighted=st.booleans(),
    seed=st.integers(0, 1 << 32),
)
def test_labels_and_the_sse_are_exact_and_no_cluster_is_empty(kind, d, dtype, fit, n, weighted, seed):
    rng = np.random.default_rng(seed)
    X = reference.awkward(kind, n, d, dtype, rng)
    weights = rng.choice([0, 0.5, 1, 3000], n) if weighted else None
    effort, k = fit
    model = KMeans(k, effort=effort, random_state=seed).fit(X, sample_weight=weights)
    assert_exact(model, X, weights)
    distinct = len(np.unique(X if weights is None else X[weights > 0], axis=0))
    assert len(model.cluster_centers_) == min(k, distinct)
    assert (model.sse_history_[1:] <= model.sse_history_[:-1] * (1 + 1e-6)).all()


@pytest.mark.parametrize("d", [2, 6])
def test_rows_that_meet_only_some_centres_get_the_lowest_of_tied_ones(d):
    X = np.random.default_rng(0).integers(0, 150, (60_000, d)).astype(np.uint8)
    X[:, 2:] = 0
    model = KMeans(8000, effort="fast").fit(X)
    assert_exact(model, X)
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


def test_a_region_with_most_of_the_weight_is_divided_again():
    weights = np.where(np.arange(len(NOISE)) < 3000, 1e6, 1)
    X = NOISE * np.where(weights > 1, 1e-3, 1)[:, None]
    X[::500] += 1000 * NOISE[:12]
    weights[::500] = 1e9 / 12
    assert_exact(KMeans(2500, effort="fast").fit(X, sample_weight=weights), X, weights)


@both_efforts
def test_threads_and_instruction_sets_change_no_bit(effort):
    X = NOISE[:3000].copy()
    X[:20] *= 30
    expected = KMeans(MANY, effort=effort, n_threads=1).fit(X)
    before = dispatch.in_use()
    try:
        for name in dispatch.available():
            dispatch.use(name)
            model = KMeans(MANY, effort=effort, n_threads=3).fit(X)
            np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
            np.testing.assert_array_equal(model.labels_, expected.labels_)
    finally:
        dispatch.use(before)


@both_efforts
def test_rows_of_weight_zero_and_the_units_change_nothing(effort):
    X = NOISE[:3000].astype(float)
    plain = KMeans(MANY, effort=effort).fit(X)
    padded = KMeans(MANY, effort=effort).fit(np.vstack([X, 1e6 + X[:99]]), sample_weight=[1] * 3000 + [0] * 99)
    np.testing.assert_array_equal(padded.labels_[:3000], plain.labels_)
    for weight, power in (2.0**330, 400), (2.0**-330, -600):
        scaled = KMeans(MANY, effort=effort).fit(np.ldexp(X, power), sample_weight=np.full(3000, weight))
        assert reference.sse(X, np.ldexp(scaled.cluster_centers_, -power), scaled.labels_) < 1.01 * plain.inertia_


@both_efforts
def test_a_bad_cell_is_named(effort):
    X = NOISE.copy()
    X[4321, 7] = np.nan
    with pytest.raises(ValueError, match=r"row 4321, column 7"):
        KMeans(MANY, effort=effort).fit(X)


@both_efforts
def test_few_distinct_rows_each_get_a_cluster(effort):
    X = np.vstack([np.zeros((3000, 12)), NOISE[:300]])
    with pytest.warns(FewDistinctRowsWarning, match="301 distinct"):
        assert KMeans(MANY, effort=effort).fit(X).inertia_ == 0


@pytest.mark.parametrize("d", [3, 16])
def test_the_default_finds_all_of_many_groups(d):
    X, truth = reference.blobs(15_000, d, 1500, 3000)
    assert reference.same_partition(KMeans(1500).fit(X).labels_, truth)


@pytest.mark.parametrize(("distance", "count"), [(1e4, 5), (1e30, 5), (1e200, 1)])
def test_the_default_gives_rare_far_rows_their_own_clusters(distance, count):
    X = np.random.default_rng(0).normal(size=(30_000, 6))
    X[:count] *= distance
    labels = KMeans(MANY, max_iter=4).fit_predict(X)
    assert (np.bincount(labels)[labels[:count]] == 1).all()


@pytest.mark.parametrize(
    ("k", "count", "distance", "dtype"),
    [(8, 3, 1e4, "f8"), (64, 20, 1e3, "f4"), (300, 60, 1e4, "f4"), (MANY, 120, 1e30, "f4"), (MANY, 5, 1e200, "f8")],
)
def test_a_fast_fit_gives_outliers_their_own_centres_and_keeps_the_other_sizes_even(k, count, distance, dtype):
    X = np.random.default_rng(0).normal(size=(20_000, 24)).astype(dtype)
    plain = KMeans(k - count, effort="fast").fit(X[count:])
    X[:count] *= distance
    model = KMeans(k, effort="fast").fit(X)
    assert_exact(model, X)
    assert model.inertia_ < 1.03 * plain.inertia_
    sizes = np.bincount(model.labels_)
    assert sizes[model.labels_].mean() < 1.3 * len(X) / (k - count)


def test_a_fast_fit_spends_one_centre_on_outliers_that_lie_together_and_none_on_rows_of_weight_zero():
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    X[:6] += [[1e5, 0]] * 3 + [[0, 1e5]] * 2 + [[-1e9, 0]]
    weights = np.ones(len(X))
    weights[5] = 0
    model = KMeans(16, effort="fast").fit(X, sample_weight=weights)
    assert np.bincount(model.labels_, weights)[model.labels_[:5]].tolist() == [3, 3, 3, 2, 2]
    assert model.cluster_centers_.min() > -10


def test_a_fast_cosine_fit_gives_outlying_directions_their_own_centres():
    X = 1 + 1e-4 * NOISE
    X[:10] = NOISE[:10]
    model = KMeans(64, effort="fast", metric="cosine").fit(X)
    assert (np.bincount(model.labels_)[model.labels_[:10]] == 1).all()
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_default_ends_below_plain_iteration_and_below_the_fast_fit(metric):
    full = KMeans(MANY, metric=metric).fit(NOISE)
    assert full.inertia_ < 0.95 * KMeans(MANY, init="random", n_init=1, metric=metric).fit(NOISE).inertia_
    assert full.inertia_ < KMeans(MANY, effort="fast", metric=metric).fit(NOISE).inertia_


def test_with_no_tolerance_the_default_ends_on_the_means():
    X = NOISE[:3000].astype(float)
    model = KMeans(MANY, tol=0).fit(X)
    np.testing.assert_allclose(model.cluster_centers_, reference.means(X, model.labels_, MANY), atol=1e-12)
    assert KMeans(MANY, tol=0, max_iter=1).fit(X).n_iter_ == 1 < model.n_iter_


def test_a_fast_fit_gives_dense_places_their_share_of_the_centres():
    X = np.vstack([NOISE, 50 + 0.01 * NOISE])
    sizes = np.bincount(KMeans(300, effort="fast").fit(X).labels_)
    assert sizes.max() < 2.5 * sizes.mean()


def test_several_runs_start_apart_and_the_best_is_kept():
    seen = []
    model = KMeans(300, effort="fast", n_init=3, callback=lambda it: seen.append(it.sse)).fit(NOISE)
    assert len(set(seen)) == 3
    assert model.inertia_ == min(seen)


def stored_as(storage, X, path, monkeypatch):
    if storage == "dask":
        return pytest.importorskip("dask.array").from_array(X, chunks=(2500, -1))
    if storage == "sparse":
        return pytest.importorskip("scipy.sparse").csr_array(X)
    monkeypatch.setattr(checks, "MAPPED_BUDGET", 50_000)
    monkeypatch.setattr(checks, "MOST_COPIED_CELLS", 1000)
    np.save(path / "rows.npy", X)
    return np.load(path / "rows.npy", mmap_mode="r")


@both_efforts
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("storage", ["map", "dask", "sparse"])
def test_every_storage_ends_about_as_low_as_an_array(storage, metric, effort, tmp_path, monkeypatch):
    weights = 1.0 + np.arange(len(NOISE)) % 3
    model = KMeans(MANY, effort=effort, metric=metric)
    in_memory = model.fit(NOISE, sample_weight=weights).inertia_
    model.fit(stored_as(storage, NOISE, tmp_path, monkeypatch), sample_weight=weights)
    np.testing.assert_array_equal(np.asarray(model.labels_), model.predict(NOISE))
    assert model.inertia_ == pytest.approx(-model.score(NOISE, sample_weight=weights), rel=1e-6)
    assert model.inertia_ < 1.03 * in_memory
    if metric == "cosine":
        np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize("others", [{"init": "random"}, {"init": NOISE[:3]}, {"min_size": 5}, {"max_size": 5000}])
def test_a_fast_fit_refuses_what_it_would_ignore(others):
    with pytest.raises(ValueError, match="leave out init, min_size and max_size"):
        KMeans(3, effort="fast", **others).fit(NOISE)


def test_an_unknown_effort_is_refused():
    with pytest.raises(ValueError, match=r"effort.*'full'.*'fast'"):
        KMeans(3, effort="quick").fit(NOISE)


def test_a_fast_model_is_saved_with_its_effort(tmp_path):
    model = KMeans(5, effort="fast").fit(NOISE)
    model.save(tmp_path / "model.json")
    loaded = ckmeans.load(tmp_path / "model.json")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict(NOISE), model.labels_)


def test_values_that_span_more_than_float64_are_named_as_the_cause():
    X = np.random.default_rng(0).uniform(-1, 1, (4000, 2)) * 1.7e308
    with pytest.raises(ValueError, match="so far apart"):
        KMeans(1100).fit(X)
