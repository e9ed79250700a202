"""MiniBatchKMeans stands in for scikit-learn's, and keeps exact running means."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
import sklearn.cluster
from scipy import sparse
from sklearn.utils import estimator_checks

import ckmeans
from ckmeans import FewDistinctRowsWarning, KMeans, MiniBatchKMeans, _minibatch
from ckmeans._data.opening import open_dataset

AS_IN_SCIKIT_LEARN = {
    f"check_sample_weight_equivalence_on_{kind}_data": "a weight is drawn as one row, and copies as many"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks_pass():
    model = MiniBatchKMeans(2)
    estimator_checks.check_estimator(model, expected_failed_checks=AS_IN_SCIKIT_LEARN)
    for name in (  # those that it keeps for its own classes
        "check_clustering",
        "check_clusterer_compute_labels_predict",
        "check_estimators_partial_fit_n_features",
        "check_dataframe_column_names_consistency",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
    ):
        getattr(estimator_checks, name)("MiniBatchKMeans", model)


def test_it_takes_scikit_learns_arguments():
    theirs = sklearn.cluster.MiniBatchKMeans().get_params()
    assert theirs.items() - MiniBatchKMeans().get_params().items() == {("random_state", None)}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_from_the_same_start_partial_fit_is_scikit_learns(form):
    X, _ = reference.blobs(2000, 7, 9, spread=2)
    weights = np.random.default_rng(0).random(2000)
    ours, theirs = (
        kind(6, init=X[:6], n_init=1, reassignment_ratio=0)
        for kind in (MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans)
    )
    for batch in np.split(np.arange(2000), [300, 303, 1000]):
        for model in (ours, theirs):
            model.partial_fit(form(X[batch]), sample_weight=weights[batch])
        np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
        np.testing.assert_array_equal(ours.labels_, theirs.labels_)
        assert (ours.inertia_, ours.n_steps_) == pytest.approx((theirs.inertia_, theirs.n_steps_))
    assert ours.counts_.sum() == pytest.approx(weights.sum())


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_comes_close_to_the_exact_one(seed):
    X, _ = reference.blobs(40_000, 10, 25, spread=2, seed=seed, dtype=np.float32)
    models = [MiniBatchKMeans(25, random_state=start).fit(X) for start in range(40)]  # one alone varies by over 1%
    assert np.mean([model.inertia_ for model in models]) < 1.01 * KMeans(25).fit(X).inertia_
    model = models[0]
    assert model.cluster_centers_.dtype == np.float32
    reference.assert_nearest(X, model.cluster_centers_, model.labels_)
    assert model.inertia_ == pytest.approx(reference.sse(X, model.cluster_centers_, model.labels_))


@pytest.mark.parametrize("seed", range(10))
def test_a_stream_that_brings_its_groups_one_by_one_finds_them_all(seed):
    X, truth = reference.blobs(12_000, 5, 12, spread=30, seed=seed)
    model = MiniBatchKMeans(12)
    for batch in np.split(X[np.argsort(truth)], 48):
        model.partial_fit(batch)
    assert reference.same_partition(model.predict(X), truth)


def test_a_small_group_keeps_its_centre():
    X = np.random.default_rng(0).normal(size=(50_000, 2))
    X[:3] += 1000
    model = MiniBatchKMeans(2)
    for batch in np.split(X, 100):
        model.partial_fit(batch)
    assert sorted(model.counts_) == [3, 49_997]


def test_a_first_batch_of_copies_loses_no_centre():
    X, truth = reference.blobs(900, 2, 3, spread=50)
    model = MiniBatchKMeans(3).partial_fit(np.tile(X[0], (5, 1)))
    for batch in np.split(X, 30):
        model.partial_fit(batch)
    assert reference.same_partition(model.predict(X), truth)


def test_small_updates_to_a_float32_centre_add_up():
    model = MiniBatchKMeans(1).partial_fit(np.float32([[1e5]]), sample_weight=[1000])
    for _ in range(1000):  # each moves the mean by less than float32 can tell
        model.partial_fit(np.float32([[1e5 + 1]]))
    assert model.cluster_centers_[0, 0] == 1e5 + 0.5


def test_weights_count_in_a_fit():
    X = np.repeat([[0.0], [1], [10], [11], [1e6]], 3000, axis=0)
    model = MiniBatchKMeans(2).fit(X, sample_weight=np.repeat([2, 3, 1, 4, 0], 3000))
    assert sorted(model.cluster_centers_.ravel()) == pytest.approx([0.6, 10.8], abs=0.03)


def test_a_fit_leaves_no_cluster_empty():
    model = MiniBatchKMeans(3, init=[[-2], [19], [14]], reassignment_ratio=0).fit([[10], [5], [5], [9]])
    assert len(set(model.labels_)) == 3
    with pytest.warns(FewDistinctRowsWarning, match="2 distinct"):
        model = MiniBatchKMeans(3).fit([[1], [1], [4], [4]])
    assert model.inertia_ == 0
    assert sorted(model.partial_fit([[1]]).cluster_centers_.ravel()) == [1, 4]


def test_threads_change_no_bit():
    X, _ = reference.blobs(20_000, 40, 30, spread=1)
    one, seven = (MiniBatchKMeans(50, n_threads=threads).fit(X) for threads in (1, 7))
    np.testing.assert_array_equal(one.cluster_centers_, seven.cluster_centers_)


def test_each_way_to_stop():
    X, _ = reference.blobs(5000, 3, 4)
    endless = MiniBatchKMeans(4, max_iter=3, batch_size=100, max_no_improvement=None)
    assert (endless.fit(X).n_steps_, endless.n_iter_) == (150, 3)
    assert endless.set_params(tol=1e-2).fit(X).n_steps_ < 10
    assert 3 < endless.set_params(tol=0, max_no_improvement=3).fit(X).n_steps_ < 100


def test_without_labels_the_inertia_is_an_estimate():
    X, _ = reference.blobs(20_000, 3, 4)
    model = MiniBatchKMeans(4).fit(X).set_params(compute_labels=False).fit(X)
    assert not hasattr(model, "labels_")
    assert model.inertia_ == pytest.approx(-model.score(X), 0.05)
    np.testing.assert_array_equal(model.fit_predict(X), model.predict(X))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_a_saved_model_goes_on_as_if_it_had_never_stopped(tmp_path, metric, first):
    X, truth = reference.blobs(3000, 4, 8, dtype=np.float32)
    batches = np.split(X[np.argsort(truth)], 10)
    model = getattr(MiniBatchKMeans(8, metric=metric), first)(batches[0]).partial_fit(batches[1])
    model.save(tmp_path / "model.json")
    copies = ckmeans.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))
    for batch in batches[2:]:
        model.partial_fit(batch)
        for copy in copies:
            np.testing.assert_array_equal(copy.partial_fit(batch).cluster_centers_, model.cluster_centers_)


def test_a_refused_batch_changes_nothing():
    X, _ = reference.blobs(100, 2, 3)
    model = MiniBatchKMeans(3).partial_fit(X)
    before = pickle.dumps(model)
    X[40, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 40, column 1"):
        model.partial_fit(X)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("compute_labels", [True, False])
def test_a_bad_cell_is_named_even_if_no_batch_meets_it(compute_labels):
    X, _ = reference.blobs(300_000, 2, 3)
    X[212_345, 1] = np.inf
    with pytest.raises(ValueError, match="infinity at row 212345, column 1"):
        MiniBatchKMeans(3, compute_labels=compute_labels).fit(X)


@pytest.mark.parametrize(
    "name", ["batch_size", "max_iter", "tol", "max_no_improvement", "init_size", "n_init", "reassignment_ratio", "init"]
)
def test_a_bad_argument_is_named(name):
    with pytest.raises(ValueError, match=name):
        MiniBatchKMeans(2, **{name: -1}).fit(np.eye(3))


def test_batches_from_several_threads_all_count():
    X = reference.blobs(2000, 8, 5)[0]
    model = MiniBatchKMeans(5)
    with ThreadPoolExecutor(4) as pool:
        copies = list(pool.map(lambda _: pickle.loads(pickle.dumps(model.partial_fit(X))), range(200)))
    assert model.n_steps_ == 200
    for seen in (model, *copies):
        assert seen.counts_.sum() == seen.n_steps_ * len(X)


def test_many_clusters_of_few_rows_are_fitted_exactly_and_the_stream_can_go_on():
    X = np.random.default_rng(0).normal(size=(5000, 6))
    weights = 1.0 + np.arange(5000) % 3
    model = MiniBatchKMeans(1024).fit(X, sample_weight=weights)
    assert model.inertia_ == KMeans(1024).fit(X, sample_weight=weights).inertia_
    np.testing.assert_array_equal(model.labels_, model.predict(X))
    assert model.partial_fit(X[:10]).counts_.sum() == pytest.approx(weights.sum() + 10)


def test_many_clusters_of_many_rows_take_large_draws_and_come_close_to_the_exact_fit():
    X = np.random.default_rng(0).normal(size=(70_000, 6)).astype(np.float32)
    model = MiniBatchKMeans(1024).fit(X)
    assert model.n_steps_ < 30
    assert model.inertia_ < 1.06 * KMeans(1024).fit(X).inertia_


def test_a_pass_of_batches_meets_every_row_once():
    X = np.arange(1000.0)[:, None]
    batches = _minibatch._batches(open_dataset(X), 100, np.random.default_rng(0))
    np.testing.assert_array_equal(np.sort(np.vstack([next(batches).rows for _ in range(10)]), axis=0), X)


def test_every_row_is_drawn_as_often_as_any_other():
    X = np.tile([[0.0], [1], [1]], (512, 1))
    assert MiniBatchKMeans(1).fit(X).cluster_centers_[0, 0] == pytest.approx(2 / 3, abs=0.01)


@pytest.mark.parametrize(("dtype", "metric"), [("f4", "euclidean"), ("f8", "euclidean"), ("f8", "cosine")])
def test_partial_fit_goes_on_from_a_centre_that_was_edited_in_place(dtype, metric):
    X = np.array([[1, 0], [1, 0.1], [0, 1], [0.1, 1]] * 25, dtype)
    model = MiniBatchKMeans(2, init=X[[0, 2]], reassignment_ratio=0, metric=metric).partial_fit(X)
    model.cluster_centers_[0] = -1, 0
    np.testing.assert_allclose(model.partial_fit(np.array([[-1, 0]], dtype)).cluster_centers_[0], [-1, 0], atol=1e-6)
