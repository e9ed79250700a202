"""What programs written for scikit-learn's k-means do, beyond its common checks, works here too."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.cluster
from reference import blobs, distances
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import ckmeans
from ckmeans import AutoKMeans, FewDistinctRowsWarning, KMeans, MiniBatchKMeans

X = blobs(300, 3, 4)[0]
WEIGHTS = np.random.default_rng(0).random(300) ** 4
both = pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def weighing_scaler():
    return StandardScaler().set_fit_request(sample_weight=True)


@pytest.mark.parametrize("model", [KMeans(4), MiniBatchKMeans(4), AutoKMeans()], ids=repr)
@pytest.mark.parametrize("method", ["fit", "fit_predict"])
def test_a_pipeline_routes_weights_as_it_is_told_and_never_guesses(routing, model, method):
    with pytest.raises(UnsetMetadataPassedError):
        getattr(make_pipeline(weighing_scaler(), clone(model)), method)(X, sample_weight=WEIGHTS)
    for wanted, weights in ((True, WEIGHTS), (False, None)):
        pipeline = clone(make_pipeline(weighing_scaler(), clone(model).set_fit_request(sample_weight=wanted)))
        getattr(pipeline, method)(X, sample_weight=WEIGHTS)
        assert pipeline[-1].inertia_ == clone(model).fit(pipeline[0].transform(X), sample_weight=weights).inertia_


def test_a_grid_search_scores_with_routed_weights_as_it_does_scikit_learns(routing):
    start = KMeans(4).fit(StandardScaler().fit_transform(X)).cluster_centers_
    scores = []
    for kind in (KMeans, sklearn.cluster.KMeans):
        model = kind(4, init=start, tol=0).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(weighing_scaler(), model)
        if hasattr(pipeline, "set_score_request"):  # scikit-learn 1.6 wants it, for its own KMeans too
            pipeline.set_score_request(sample_weight=True)
        search = GridSearchCV(pipeline, {"kmeans__max_iter": [50]}, cv=2)
        scores.append(search.fit(X, sample_weight=WEIGHTS).best_score_)
    assert scores[0] == pytest.approx(scores[1])


def test_a_search_with_no_metadata_scores_too(routing):
    assert GridSearchCV(make_pipeline(StandardScaler(), KMeans()), {"kmeans__n_clusters": [4]}).fit(X).best_score_ < 0


def test_requests_are_checked_and_survive_a_pickle(routing):
    model = pickle.loads(pickle.dumps(MiniBatchKMeans().set_partial_fit_request(sample_weight="w")))
    assert model.get_metadata_routing().consumes("partial_fit", ["w", "sample_weight"]) == {"w"}
    with pytest.raises(TypeError, match="Unexpected args: groups"):
        model.set_fit_request(groups=True)
    with sklearn.config_context(enable_metadata_routing=False), pytest.raises(RuntimeError, match="is enabled"):
        model.set_fit_request(sample_weight=True)


class Scaled(KMeans):
    def __init__(self, n_clusters=2, scaler=None, **kwargs):
        super().__init__(n_clusters, **kwargs)
        self.scaler = scaler


def test_a_subclass_may_take_further_keywords_and_estimators():
    model = clone(Scaled(4, StandardScaler(), max_iter=9)).set_params(scaler__with_mean=False)
    assert model.get_params()["scaler__with_mean"] is False
    assert repr(model) == "Scaled(n_clusters=4, scaler=StandardScaler(with_mean=False))"
    assert model.fit(X).inertia_ == KMeans(4).fit(X).inertia_


@both
@pytest.mark.parametrize(
    "init",
    [
        lambda X, k, *, random_state: X[random_state.permutation(k)],
        lambda X, k, generator: X[generator.permutation(k)],
        lambda X, k, **more: X[more["random_state"].permutation(k)],
        lambda X, k, *more: X[more[0].permutation(k)],
    ],
)
def test_a_start_function_gets_its_generator_however_it_asks(estimator, init):
    assert len(estimator(4, init=init).fit(X).cluster_centers_) == 4


@both
def test_settings_that_come_to_nothing_give_a_warning_at_the_callers_line(estimator):
    with pytest.warns(RuntimeWarning, match="only one init instead of n_init=10") as caught:
        estimator(4, init=X[:4], n_init=10).fit(X)
    assert caught[0].filename == __file__
    with pytest.warns(RuntimeWarning, match="init_size=3 should be larger than n_clusters=4"):
        MiniBatchKMeans(4, init_size=3).fit(X)


@pytest.mark.parametrize("category", [ConvergenceWarning, FewDistinctRowsWarning])
def test_either_filter_catches_the_warning_of_few_rows(category):
    with warnings.catch_warnings():
        warnings.simplefilter("error", category)
        with pytest.raises(category) as raised:
            KMeans(2).fit(np.ones((3, 1)))
    assert "1 distinct" in str(pickle.loads(pickle.dumps(raised.value)))  # as from a worker process


@threadpool_limits.wrap(limits=1)  # on a busy machine, OpenMP makes each of their small batches wait
def test_tol_stops_a_mini_batch_fit_about_when_it_stops_scikit_learns():
    rows = blobs(20_000, 4, 5)[0]
    settings = {
        "init": KMeans(5).fit(rows).cluster_centers_,
        "batch_size": 100,
        "tol": 2e-6,
        "max_no_improvement": None,
    }
    ours, theirs = (
        np.mean([kind(5, random_state=seed, **settings).fit(rows).n_steps_ for seed in range(8)])
        for kind in (MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans)
    )
    assert 0.7 * theirs < ours < 1.3 * theirs


def test_max_iter_bounds_a_mini_batch_fits_start_too():
    rows = np.random.default_rng(0).normal(size=(200, 10))
    assert MiniBatchKMeans(max_iter=1).fit(rows).inertia_ > MiniBatchKMeans(max_iter=10).fit(rows).inertia_


@both
@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, np.ndarray.tolist, pd.DataFrame, sparse.csr_array])
def test_centres_may_be_set_by_hand(estimator, fitted, form):
    model = estimator(4).fit(X) if fitted else estimator(4)
    centers = X[:5].round().astype(int)
    model.cluster_centers_ = form(centers)
    table = distances(X, centers)
    np.testing.assert_array_equal(model.predict(X), table.argmin(axis=1))
    np.testing.assert_array_equal(model.predict(sparse.csr_array(X)), table.argmin(axis=1))
    np.testing.assert_allclose(model.transform(X), table)
    assert model.score(X) == pytest.approx(-(table.min(axis=1) ** 2).sum())


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize(
    ("centers", "cause"),
    [
        (np.array([[0, 0, 0], [1, np.nan, 1]]), "NaN at row 1, column 1"),
        (np.full((2, 3), np.inf, np.float32), "infinity"),
        (np.empty((0, 3)), "0 sample"),
        (np.ones((2, 2)), r"shape \(2, 2\)"),
        (np.ones(3), "1 dimension"),
        (None, "0 dimension"),
        ([["a", "b", "c"]], "not a number"),
    ],
)
def test_unusable_centres_are_refused(fitted, centers, cause):
    model = MiniBatchKMeans(4).fit(X) if fitted else MiniBatchKMeans(4)
    model.cluster_centers_ = centers
    for call in (model.predict, model.transform, model.score, model.partial_fit):
        with pytest.raises(ValueError, match=f"cluster_centers_.*{cause}"):
            call(X)


def test_a_centre_that_is_edited_in_place_is_checked_too():
    model = KMeans(4).fit(X)
    model.cluster_centers_[2, 0] = np.nan
    with pytest.raises(ValueError, match="cluster_centers_ contains NaN"):
        model.predict(X)


def test_many_centres_are_checked_again_in_every_call():
    model = KMeans()
    centers = model.cluster_centers_ = np.tile(X, (2, 1))
    assert model.predict(X[5:6]) == model.predict(X[5:6]) == 5
    with pytest.raises(ValueError, match="cluster_centers_ has shape"):
        model.predict(X[5:6, :2])
    centers[0, 0] = np.nan
    for call, rows in ((model.predict, X), (model.predict, X[5:6]), (model.transform, X[5:6])):
        with pytest.raises(ValueError, match="cluster_centers_ contains NaN"):
            call(rows)
    model.cluster_centers_ = centers.copy()
    with pytest.raises(ValueError, match="cluster_centers_ contains NaN"):
        model.predict(X[5:6])


def test_only_the_direction_of_a_cosine_centre_counts():
    model = KMeans(metric="cosine")
    model.cluster_centers_ = np.array([[100.0, 0], [0, 1]])
    assert model.predict([[2, 1], [1, 2]]).tolist() == [0, 1]


@pytest.mark.parametrize(("fitted", "want"), [(False, [[103], [203]]), (True, [[101], [201]])])
def test_a_stream_goes_on_from_centres_set_by_hand(fitted, want):
    model = MiniBatchKMeans(2, reassignment_ratio=0)
    if fitted:
        model.partial_fit([[0], [0], [9], [9]])
    model.cluster_centers_ = [[100], [200]]
    np.testing.assert_allclose(model.partial_fit([[103], [203]]).cluster_centers_, want)


def test_a_model_is_saved_only_if_it_will_load(tmp_path):
    model = KMeans(4).fit(X)
    model.cluster_centers_ = model.cluster_centers_[:2]
    model.save(tmp_path / "m.json")
    np.testing.assert_array_equal(ckmeans.load(tmp_path / "m.json").predict(X), model.predict(X))
    model.cluster_centers_[0, 0] = np.nan
    with pytest.raises(ValueError, match="changed by hand: cluster_centers_ holds nan"):
        model.save(tmp_path / "m.json")
    assert len(ckmeans.load(tmp_path / "m.json").cluster_centers_) == 2
