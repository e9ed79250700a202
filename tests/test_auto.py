"""AutoKMeans as an estimator: its protocols, its controls and its reasons."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import KINDS, awkward, blobs, means, same_partition, sse
from sklearn.utils import estimator_checks

from ckmeans import AutoKMeans

RULES = pytest.mark.parametrize("rule", ["valley", "paper"])


@pytest.fixture(scope="module")
def four():
    return blobs(800, 3, 4, spread=20, seed=1)


@pytest.fixture(scope="module")
def model(four):
    return AutoKMeans().fit(four[0])


def excused(estimator):
    reason = "its pieces come from k-means, which scikit-learn excuses too"
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks, reason) if estimator.rule == "paper" else {}


@pytest.mark.filterwarnings("ignore:Estimator AutoKMeans does not inherit")
@RULES
def test_scikit_learns_estimator_checks_pass(rule):
    estimator = AutoKMeans(rule=rule)
    estimator_checks.check_estimator(estimator, expected_failed_checks=excused(estimator), on_skip=None)


@RULES
def test_scikit_learns_clustering_and_feature_name_checks_pass(rule):
    estimator = AutoKMeans(rule=rule)
    estimator_checks.check_clustering("AutoKMeans", estimator)
    estimator_checks.check_clustering("AutoKMeans", estimator, readonly_memmap=True)
    estimator_checks.check_clusterer_compute_labels_predict("AutoKMeans", estimator)
    estimator_checks.check_dataframe_column_names_consistency("AutoKMeans", estimator)


@settings(max_examples=120)
@given(
    st.sampled_from(KINDS),
    st.sampled_from([1, 2, 3, 7, 15, 40, 300]),
    st.sampled_from([1, 2, 3, 9, 40]),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from(["valley", "paper"]),
    st.sampled_from([None, "whole", "fractions"]),
    st.integers(0, 1000),
)
@pytest.mark.filterwarnings("error")
def test_any_fit_is_consistent_with_itself(kind, n, d, dtype, rule, weighting, seed):
    rng = np.random.default_rng(seed)
    X = awkward(kind, n, d, dtype, rng)
    weights = {None: None, "whole": rng.integers(0, 4, n) + (np.arange(n) == 0), "fractions": rng.random(n)}[weighting]
    fit = AutoKMeans(rule=rule).fit(X, sample_weight=weights)
    k, sizes = fit.n_clusters_, np.bincount(fit.labels_, weights)
    np.testing.assert_array_equal(fit.predict(X), fit.labels_)
    np.testing.assert_array_equal(fit.cut(k), fit.labels_)
    assert len(sizes) == k == len(fit.firmness_)
    assert sizes.min() > 0
    assert (np.diff(sizes) <= 1e-9).all()
    np.testing.assert_allclose(fit.cluster_centers_, means(X, fit.labels_, k, weights), atol=1e-6 * abs(X).max())
    links = fit.links_
    np.testing.assert_array_equal(links["merged"], fit.piece_groups_[links["a"]] == fit.piece_groups_[links["b"]])
    assert (links["evidence"][~links["merged"]] > 1).all()
    assert all(np.isfinite(links[name]).all() for name in ("cd", "md_ab", "md_ba", "intval", "aver", "evidence"))
    for other in fit.next_k_:
        assert len(set(fit.cut(other))) == other != k


def test_inertia_is_the_sse_to_the_groups_means(four):
    X, weights = four[0], np.linspace(0.5, 2, 800)
    fit = AutoKMeans().fit(X, sample_weight=weights)
    assert fit.inertia_ == pytest.approx(sse(X, means(X, fit.labels_, 4, weights), fit.labels_, weights))


def test_threads_change_nothing():
    X = blobs(3000, 8, 12, spread=3)[0]
    first, *others = (AutoKMeans(n_threads=threads).fit(X) for threads in (1, 2, 7))
    for other in others:
        for name in ("labels_", "links_", "cluster_centers_"):
            np.testing.assert_array_equal(getattr(first, name), getattr(other, name))


@pytest.fixture(scope="module", params=[("valley", 3), ("valley", 24), ("paper", 3)], ids=str)
def overlapping(request):
    """Rows whose groups touch, and their model from the default instruction set."""
    rule, d = request.param
    X = blobs(1500, d, 6, spread=6 / d**0.5)[0]
    return X, AutoKMeans(rule=rule).fit(X)


def test_the_instruction_set_does_not_change_the_groups(overlapping, isa):
    X, want = overlapping
    got = AutoKMeans(rule=want.rule).fit(X)
    for name in vars(want).keys() - {"links_", "firmness_"}:
        np.testing.assert_array_equal(getattr(got, name), getattr(want, name), name)
    for name in want.links_.dtype.names:
        if want.links_[name].dtype == float:  # the evidence is measured in float32
            np.testing.assert_allclose(got.links_[name], want.links_[name], 1e-4 if name == "evidence" else 1e-12)
        else:
            np.testing.assert_array_equal(got.links_[name], want.links_[name])
    np.testing.assert_allclose(got.firmness_, want.firmness_, 1e-4)


def test_a_pickled_model_can_still_cut(model):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).cut(6), model.cut(6))


def test_cuts_nest_and_label_new_rows_alike(four, model):
    for k in range(1, 12):
        coarse, fine = model.cut(k), model.cut(k + 1)
        assert len(set(coarse)) == k
        assert len(set(zip(coarse, fine, strict=True))) == k + 1
        assert (np.diff(np.bincount(fine)) <= 0).all()
        np.testing.assert_array_equal(model.cut(k, four[0]), coarse)


def test_a_cut_beyond_the_pieces_says_what_to_do(model):
    with pytest.raises(ValueError, match="min_clusters=700"):
        model.cut(700)


@pytest.mark.parametrize(("bound", "k"), [("max_clusters", 2), ("max_clusters", 1), ("min_clusters", 7)])
def test_a_bound_gives_the_cut_at_that_k_and_owns_up(four, model, bound, k):
    bounded = AutoKMeans(**{bound: k}).fit(four[0])
    np.testing.assert_array_equal(bounded.labels_, model.cut(k))
    np.testing.assert_array_equal(bounded.predict(four[0]), bounded.labels_)
    assert bound in bounded.links_["reason"]


@RULES
def test_min_clusters_can_reach_one_for_each_row(rule):
    X = np.random.default_rng(0).normal(size=(30, 2))
    assert AutoKMeans(rule=rule, min_clusters=30).fit(X).n_clusters_ == 30
    with pytest.raises(ValueError, match="min_clusters=31"):
        AutoKMeans(rule=rule, min_clusters=31).fit(X)


def test_resolution_gives_finer_or_coarser_groups():
    rng = np.random.default_rng(0)
    X = np.concatenate([rng.normal(size=(150, 2)) + center for center in ((0, 0), (4.5, 0), (40, 0), (44.5, 0))])
    coarse, usual, fine = (AutoKMeans(resolution=value).fit(X).n_clusters_ for value in (0.25, 1, 4))
    assert (coarse, usual) == (2, 4)
    assert fine > 4


def test_the_weakest_border_shows_in_firmness_and_in_the_next_k():
    rng = np.random.default_rng(0)
    sizes, centers = (300, 200, 100), ((0, 0), (4, 0), (0, 40))
    fit = AutoKMeans().fit(np.concatenate([rng.normal(size=(n, 2)) + at for n, at in zip(sizes, centers, strict=True)]))
    assert fit.firmness_[0] == fit.firmness_[1] < fit.firmness_[2]
    assert fit.next_k_[0] == 2
    assert set(fit.links_["reason"][~fit.links_["merged"]]) <= {"gap", "valley"}
    assert "3 groups" in fit.summary()


def test_one_group_is_said_so_and_still_offers_the_best_split():
    X = np.random.default_rng(0).uniform(size=(600, 2)) * [4, 1]
    fit = AutoKMeans().fit(X)
    assert fit.summary().startswith("One group")
    assert fit.links_["merged"].all()
    halves = fit.cut(2)
    assert sse(X, means(X, halves, 2), halves) < 0.45 * fit.inertia_  # an even cut leaves 0.29
    assert 3 <= fit.next_k_[0] <= 8


def test_whole_weights_are_repeats(four):
    weights = np.random.default_rng(0).integers(0, 4, 800)
    weighted, repeated = AutoKMeans().fit(four[0], sample_weight=weights), AutoKMeans().fit(four[0].repeat(weights, 0))
    np.testing.assert_array_equal(weighted.labels_.repeat(weights), repeated.labels_)


def test_weights_on_a_grid_draw_the_groups():
    grid = np.mgrid[:30, :20].reshape(2, -1).T.astype(float)
    density = sum(np.exp(-((grid - center) ** 2).sum(axis=1) / 18) for center in ((7, 10), (22, 10)))
    assert AutoKMeans().fit(grid).n_clusters_ == 1
    for weights in (density, (20 * density).round()):
        labels = AutoKMeans().fit_predict(grid, sample_weight=weights)
        assert same_partition(labels[density > 0.3], grid[density > 0.3, 0] > 15)


@RULES
def test_rows_of_weight_zero_change_nothing_and_get_labels(rule, four):
    X, weights = np.vstack([four[0], four[0][:50] + 1e4]), np.r_[np.ones(800), np.zeros(50)]
    fit, without = AutoKMeans(rule=rule).fit(X, sample_weight=weights), AutoKMeans(rule=rule).fit(four[0])
    assert same_partition(fit.labels_[:800], without.labels_)
    assert fit.labels_.shape == (850,)


def test_cosine_groups_directions_whatever_the_lengths():
    X, truth = blobs(900, 24, 5, spread=3)
    X *= np.random.default_rng(0).lognormal(0, 2, (900, 1))
    fit = AutoKMeans(metric="cosine").fit(X)
    assert same_partition(fit.labels_, truth)
    np.testing.assert_array_equal(fit.predict(7 * X), fit.labels_)
    np.testing.assert_allclose(np.linalg.norm(fit.cluster_centers_, axis=1), 1)
    X[17] = 0
    with pytest.raises(ValueError, match="all zeros at row 17"):
        AutoKMeans(metric="cosine").fit(X)


def test_a_bad_cell_is_named_even_if_the_sample_leaves_it_out():
    X = np.random.default_rng(0).random((100_000, 2))
    X[77_777, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 77777, column 1"):
        AutoKMeans().fit(X)


@pytest.mark.parametrize(
    "arguments",
    [
        {"rule": "best"},
        {"n_pieces": "many"},
        {"n_pieces": 0},
        {"n_pieces": 10**6},
        {"aver": "area"},
        {"max_gap": -1},
        {"resolution": 0},
        {"noise": "yes"},
        {"min_clusters": 0},
        {"max_clusters": 2, "min_clusters": 3},
        {"metric": "manhattan"},
        {"random_state": "x"},
        {"n_threads": 0},
    ],
)
def test_a_bad_argument_is_named(four, arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        AutoKMeans(**arguments).fit(four[0])
