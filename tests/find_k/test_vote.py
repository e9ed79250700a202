"""Groups in many dimensions: communities, paths, and the level that wins the vote."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import same_partition
from scipy import sparse
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from ckmeans import AutoKMeans
from ckmeans._find_k.communities import Graph, community_levels
from ckmeans._find_k.neighbours import find_neighbours
from ckmeans._find_k.passes.graph import shorten_paths
from ckmeans._find_k.vote import Voter

GRAPHS = given(st.integers(2, 120), st.integers(1, 6), st.integers(1, 10), st.integers(0, 1000))


def graph_of(n, d, rank, seed):
    return Graph(find_neighbours(np.random.default_rng(seed).normal(size=(n, d)), 16, 1), rank)


@settings(max_examples=40)
@GRAPHS
def test_paths_are_the_shortest(n, d, rank, seed):
    graph = graph_of(n, d, rank, seed)
    table = np.zeros((n, n))
    table[graph.origins, graph.ends] = graph.lengths
    paths = np.where(np.eye(n), 0, np.inf).astype(np.float32)
    shorten_paths(graph.starts, graph.ends, graph.lengths, paths)
    np.testing.assert_allclose(paths, sparse.csgraph.shortest_path(sparse.csr_array(table)), rtol=1e-5)


@settings(max_examples=40)
@GRAPHS
def test_communities_merge_until_they_are_the_connected_parts(n, d, rank, seed):
    graph = graph_of(n, d, rank, seed)
    ties = sparse.coo_array((graph.ties, (graph.origins, graph.ends)), (n, n)).toarray()
    np.testing.assert_allclose(ties, ties.T)
    levels = list(community_levels(graph, np.random.default_rng(seed)))
    assert (np.diff([labels.max() for labels in levels]) <= 0).all()
    assert same_partition(levels[-1], sparse.csgraph.connected_components(ties)[1])
    for labels in levels:
        assert graph.uncut_share(labels) == pytest.approx(ties[labels[:, None] == labels].sum() / ties.sum())


def test_agreement_is_the_adjusted_rand_index():
    rng = np.random.default_rng(0)
    first = rng.integers(5, size=20_000, dtype=np.int32)
    second = np.where(rng.random(20_000) < 0.3, rng.integers(7, size=20_000, dtype=np.int32), first)
    assert Voter(first).agreement(Voter(second)) == pytest.approx(adjusted_rand_score(first, second), abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_the_penguins_are_three_species(examples, seed):
    pd = pytest.importorskip("pandas")
    X = scale(pd.read_csv(examples / "penguins-raw.csv").filter(regex=r"\(mm\)|Mass").dropna())
    assert AutoKMeans(random_state=seed).fit(X).n_clusters_ == 3


@pytest.mark.parametrize(
    ("load", "prepare", "least"),
    [
        (datasets.load_digits, np.asarray, 0.8),
        (datasets.load_wine, scale, 0.8),
        (datasets.load_breast_cancer, scale, 0.6),
    ],
)
def test_real_classes_are_found(load, prepare, least):
    X, truth = load(return_X_y=True)
    assert adjusted_rand_score(AutoKMeans().fit_predict(prepare(X)), truth) > least


@pytest.mark.parametrize("sizes", [(2000, 7), (2000, 60, 60, 60), (1000, 300, 100, 30)])
@pytest.mark.parametrize("d", [5, 20])
def test_a_large_group_is_not_cut_up_to_match_small_ones(sizes, d):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(12 * np.eye(d)[truth])
    assert same_partition(AutoKMeans().fit_predict(X), truth)


@pytest.mark.parametrize("draw", ["standard_t", "lognormal"])
def test_long_tails_along_many_axes_are_one_group(draw):
    rng = np.random.default_rng(0)
    X = rng.standard_t(3, (3000, 20)) if draw == "standard_t" else rng.lognormal(0, 0.7, (3000, 20))
    assert AutoKMeans().fit(X).n_clusters_ == 1


def test_resolution_picks_a_finer_or_a_coarser_level():
    rng = np.random.default_rng(0)
    truth = np.arange(1200) % 12
    X = rng.normal(rng.normal(0, 3, (3, 30))[truth % 3] + 4.5 * np.eye(30)[truth])
    assert [AutoKMeans(resolution=value).fit(X).n_clusters_ for value in (0.25, 4)] == [3, 12]


def test_very_wide_rows_are_grouped_in_their_own_columns():
    rng = np.random.default_rng(0)
    truth = np.arange(400) % 4
    X = rng.normal(rng.normal(0, 0.4, (4, 3000))[truth])
    fit = AutoKMeans().fit(X)
    assert same_partition(fit.labels_, truth)
    assert fit.piece_centers_.shape[1] == 3000


@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_chance_valleys_do_not_add_up_in_a_large_cloud(draw):
    cloud = getattr(np.random.default_rng(0), draw)(size=(8000, 4))
    assert AutoKMeans().fit(cloud).n_clusters_ == 1
    assert same_partition(AutoKMeans().fit_predict(np.vstack([cloud, cloud[:50] + 30])), np.arange(8050) < 8000)


def test_more_groups_than_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr("ckmeans._find_k.vote.MAX_GROUPS", 20)
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="at least 30 groups, and AutoKMeans finds at most 20"):
        AutoKMeans().fit(rng.normal(rng.normal(0, 3, (30, 16)).repeat(20, axis=0)))
