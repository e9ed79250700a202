"""The paper's measures and rule: the worked example, and real merging."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import distances, means, same_partition
from scipy.sparse.csgraph import minimum_spanning_tree

from ckmeans import AutoKMeans, gaps, scores

NAMES = np.array(list("AAAABBBBBCCCA"))
A, B, C = range(3)


def close(expected):
    return pytest.approx(np.array(expected), abs=5e-5)


@pytest.fixture(scope="module")
def points(examples):
    return np.loadtxt(examples / "points.txt")


def test_the_worked_examples_clusters(points):
    assert gaps(points, NAMES).labels.tolist() == ["A", "B", "C"]
    assert gaps(points, NAMES).centers == close([[2.4, 2.6], [6.6, 7.6], [3, 12]])
    assert gaps(points, NAMES, aver="tree").aver == close([1.5161, 1.8585, 2])
    assert gaps(points, NAMES, aver="volume").aver == close([1.3416, 1.7889, 4 / 3])  # C's flat axis is left out
    assert scores(points, NAMES).sse == pytest.approx(38.8)
    assert scores(points, NAMES).silhouette == pytest.approx(0.56845, abs=5e-6)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (A, B, [6.5299, 5.2839, 5.6851, 4.4391]),
        (A, C, [9.4191, 8.0623, 9.4191, 8.0623]),
        (B, C, [5.6851, 4.2426, 4.6819, 3.2395]),
    ],
)
def test_the_worked_examples_pairs(points, a, b, expected):
    found = gaps(points, NAMES)
    assert [found.cd[a, b], found.md[a, b], found.md[b, a], found.intval[a, b]] == close(expected)


def test_the_rule_finds_the_worked_examples_groups_from_every_seed(points):
    for seed in range(100):
        fit = AutoKMeans(rule="paper", random_state=seed).fit(points)
        assert same_partition(fit.labels_, NAMES)
        assert fit.inertia_ == pytest.approx(38.8)
    assert sorted(fit.links_["intval"]) == close([3.2395, 4.4391])
    assert not fit.links_["merged"].any()


def test_max_gap_is_the_ratio_of_intval_to_aver(points):
    ratio = 3.2395 / ((1.8585 + 2) / 2)  # of B and C
    found = [AutoKMeans(rule="paper", max_gap=ratio + step).fit(points).n_clusters_ for step in (-0.01, 0.01)]
    assert found == [3, 2]


@pytest.mark.parametrize(("n_pieces", "count"), [(None, 20), ("sqrt", 20), ("log", 11), (33, 33), (1000, 400)])
def test_the_number_of_pieces(n_pieces, count):
    X = np.random.default_rng(0).random((400, 2))
    assert len(AutoKMeans(rule="paper", n_pieces=n_pieces).fit(X).piece_centers_) == count


def filled(rng, n, inner, outer, center):
    angles, radii = rng.uniform(0, 2 * np.pi, n), np.sqrt(rng.uniform(inner**2, outer**2, (n, 1)))
    return radii * np.c_[np.cos(angles), np.sin(angles)] + center


SHAPES = {
    "discs": lambda rng: [filled(rng, 800, 0, 1, (x, y)) for x in (0, 3) for y in (0, 3)],
    "bars": lambda rng: [rng.uniform((0, y), (8, y + 2), (1000, 2)) for y in (0, 3.2, 6.4)],
    "thin bars": lambda rng: [rng.uniform((0, y), (8, y + 1), (1000, 2)) for y in (0, 2.2, 4.4)],
    "rings": lambda rng: [filled(rng, 2400, 3.5, 4.7, 0), filled(rng, 1100, 1.2, 2.4, 0)],
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("shape", "rule"),  # where pieces lie in single file, the paper's test cuts the file from one seed in four
    [(shape, rule) for shape in SHAPES for rule in ("paper", "valley") if (shape, rule) != ("thin bars", "paper")],
)
def test_evenly_filled_shapes_merge_into_their_true_number(shape, seed, rule):
    parts = SHAPES[shape](np.random.default_rng(seed))
    fit = AutoKMeans(rule=rule).fit(np.concatenate(parts))
    assert len(fit.piece_centers_) > 50
    assert same_partition(fit.labels_, np.repeat(np.arange(len(parts)), [len(part) for part in parts]))


def test_a_cluster_of_one_row_borrows_the_nearest_aver():
    X = np.array([[0], [1], [2], [10], [100], [104]])
    assert gaps(X, [0, 0, 0, 1, 2, 2]).aver == close([1, 1, 4])


@given(st.integers(0, 1000), st.integers(1, 5), st.integers(1, 6), st.sampled_from([1, 1e160, 1e-170]))
def test_gaps_agree_with_their_definitions(seed, d, k, unit):
    X, labels = np.random.default_rng(seed).normal(size=(60, d)), np.arange(60) % k
    found, centers = gaps(X * unit, labels, aver="tree"), means(X, labels, k)
    clusters = [X[labels == c] for c in range(k)]
    np.testing.assert_allclose(found.cd / unit, distances(centers, centers), atol=1e-12)
    np.testing.assert_allclose(found.md / unit, [distances(rows, centers).min(axis=0) for rows in clusters], atol=1e-12)
    trees = [minimum_spanning_tree(distances(rows, rows)).sum() / (len(rows) - 1) for rows in clusters]
    np.testing.assert_allclose(found.aver / unit, trees)
    volumes = [(np.ptp(rows, axis=0).prod() / len(rows)) ** (1 / d) for rows in clusters]
    np.testing.assert_allclose(gaps(X * unit, labels, aver="volume").aver / unit, volumes)


@pytest.mark.parametrize("measure", [gaps, scores])
@pytest.mark.parametrize(
    ("labels", "message"), [([0, 1], "3 rows"), ([0, np.nan, 1], "NaN at row 1"), (["a", None, "b"], "missing")]
)
def test_bad_labels_are_named(measure, labels, message):
    with pytest.raises(ValueError, match=message):
        measure(np.eye(3), labels)
