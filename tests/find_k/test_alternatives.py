"""The other levels that a fit offers, and what its firmness promises."""

import numpy as np
import pytest
from reference import same_partition
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from ckmeans import AutoKMeans


def nested(d):
    """Four groups, each of three."""
    rng = np.random.default_rng(0)
    truth = np.arange(1200) % 12
    corners = np.pad([(0, 0), (1, 0), (0, 1), (1, 1)], ((0, 0), (0, d - 2)))
    return rng.normal(40 * corners[truth % 4] + 7 * corners[truth // 4]), truth


@pytest.mark.parametrize("d", [2, 10])
def test_groups_within_groups_are_offered_from_either_level(d):
    X, truth = nested(d)
    fine, coarse = AutoKMeans(min_clusters=12).fit(X), AutoKMeans(max_clusters=4).fit(X)
    assert fine.next_k_[0] == 4
    assert same_partition(fine.cut(4), truth % 4)
    assert 12 in coarse.next_k_[:2]
    assert adjusted_rand_score(coarse.cut(12), truth) > 0.98


def test_the_choices_are_coarser_and_finer_and_unlike_each_other():
    fit = AutoKMeans().fit(datasets.load_digits().data)
    assert fit.next_k_.min() < fit.n_clusters_ < fit.next_k_.max()
    cuts = [fit.labels_, *map(fit.cut, fit.next_k_)]
    assert max(adjusted_rand_score(a, b) for i, a in enumerate(cuts) for b in cuts[:i]) < 0.91


@pytest.mark.parametrize("d", [2, 6])
def test_one_cloud_offers_a_split_that_people_can_use(d):
    fit = AutoKMeans().fit(np.random.default_rng(0).normal(size=(800, d)))
    assert fit.n_clusters_ == 1
    assert 3 <= fit.next_k_[0] <= 8


@pytest.mark.parametrize(
    "X",
    [
        scale(datasets.load_wine().data),
        datasets.load_iris().data,
        datasets.load_digits().data[:700],
        datasets.make_blobs(500, centers=7, random_state=3)[0],
    ],
    ids=["wine", "iris", "digits", "blobs"],
)
def test_a_firm_group_is_found_again_from_other_seeds_and_samples(X):
    fit = AutoKMeans().fit(X)
    firm = np.flatnonzero(fit.firmness_ >= 3)
    assert len(firm)
    for seed in range(1, 6):
        some = np.random.default_rng(seed).permutation(len(X))[: len(X) * 9 // 10]
        again = AutoKMeans(random_state=seed).fit(X[some]).predict(X)
        for group in (fit.labels_ == label for label in firm):
            match = again == np.bincount(again[group]).argmax()
            assert (group & match).sum() / (group | match).sum() > 0.75
