"""With no k, the segments are the groups if people can use them, and else a few that are stable and distinct."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import ckmeans


def test_penguins_with_their_species_only_described(examples):
    table = pd.read_csv(examples / "penguins-raw.csv")
    for seed in range(3):
        counts = pd.crosstab(ckmeans.segment(table, describe="Species", seed=seed).labels_, table.Species)
        assert 3 <= len(counts) <= 6 and (counts.max(axis=1) >= 0.95 * counts.sum(axis=1)).all()


def test_one_cloud_gets_three_to_eight_sizable_segments():
    rng = np.random.default_rng(0)
    result = ckmeans.segment(pd.DataFrame(rng.normal(size=(12_000, 1)) + rng.normal(size=(12_000, 4))))
    found = result.answer()
    assert (found["k_found"], found["k_from"], found["confidence"]) == (1, "split", None) and 3 <= found["k"] <= 8
    assert (
        found["sizes"] == sorted(found["sizes"], reverse=True)
        and 240 < min(found["sizes"]) < max(found["sizes"]) < 8400
    )
    assert "No separated groups" in result.summary()


def test_a_gap_that_only_restates_a_flag_is_no_group():
    rng = np.random.default_rng(0)
    size = rng.normal(size=500)
    table = pd.DataFrame({name: size + rng.normal(0, 0.7, 500) for name in "abcd"}).assign(large=size > 0.4)
    result = ckmeans.segment(table)
    assert result.n_clusters_ >= 3 and adjusted_rand_score(table.large, result.labels_) < 0.7


def test_many_or_uneven_groups_stand_if_they_are_plain_to_see():
    rng = np.random.default_rng(0)
    many = 12 * rng.normal(size=(15, 6)).repeat(40, axis=0) + rng.normal(size=(600, 6))
    assert ckmeans.segment(many).n_clusters_ == 15
    uneven = rng.normal(size=(1000, 4)) + 12 * (np.arange(1000) < 15)[:, None]
    assert ckmeans.segment(uneven).answer()["sizes"] == [985, 15]


def test_slivers_of_a_lattice_of_flags_give_way_unless_all_are_asked_for():
    rng = np.random.default_rng(0)
    flags = {
        f"{name}{copy}": base ^ (rng.random(1500) < 0.03)
        for name in "abcd"
        for base in [rng.random(1500) < 0.5]
        for copy in "xyz"
    }
    assert (
        ckmeans.segment(pd.DataFrame(flags), groups="all").n_clusters_
        > 10
        >= ckmeans.segment(pd.DataFrame(flags)).n_clusters_
    )


def test_a_long_table_with_categories_gets_its_groups_or_a_split(customers):
    rng = np.random.default_rng(0)
    table = pd.concat([customers[["age", "income", "visits", "plan"]]] * 17, ignore_index=True)
    noise = rng.normal(size=(len(table), 3))
    grouped = ckmeans.segment(table.assign(**table.iloc[:, :3] + noise * [3, 4000, 2])).answer()
    assert (grouped["k_from"], len(grouped["sizes"])) == ("found", 3) and sum(grouped["sizes"]) == len(table)
    cloud = ckmeans.segment(pd.DataFrame(np.exp(noise + rng.normal(size=(len(table), 1))))).answer()
    assert cloud["k_from"] == "split" and sum(cloud["sizes"]) == len(table)


def test_no_segment_is_one_person():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"salary": rng.normal(50_000, 8000, 18), "bonus": rng.normal(3000, 900, 18)})
    table.loc[0] = 987_654, 123_456
    assert np.bincount(ckmeans.segment(table).labels_).min() >= 3


def test_the_many_who_never_claimed_are_not_one_segment():
    rng = np.random.default_rng(0)
    claims = rng.poisson(0.1, 1500)
    table = pd.DataFrame({"age": rng.uniform(18, 80, 1500), "premium": rng.normal(700, 90, 1500), "claims": claims})
    sizes = np.bincount(ckmeans.segment(table.assign(cost=claims * rng.lognormal(7, 0.3, 1500))).labels_)
    assert 30 <= sizes.min() <= sizes.max() <= 1050


def test_a_range_of_k_is_compared(blobs, answer):
    blobs.to_csv("t.csv", index=False)
    found = answer("t.csv", "-k", "2-5")
    assert (found["k"], found["k_asked"], [level["k"] for level in found["other_k"]]) == (3, [2, 3, 4, 5], [2, 3, 4, 5])
    for coarse, fine in zip(found["other_k"], found["other_k"][1:], strict=False):
        flows = np.array(fine["from_previous"])
        assert (flows.sum(axis=1).tolist(), flows.sum(axis=0).tolist()) == (coarse["sizes"], fine["sizes"])
        labels = ckmeans.segment(blobs, fine["k"]).labels_
        assert fine["sizes"] == np.bincount(labels).tolist()
        assert fine["silhouette"] == pytest.approx(ckmeans.scores(blobs, labels).silhouette)


def test_the_command_takes_the_resolution(answer):
    centers = np.array([[0, 0], [4.5, 0], [40, 0], [44.5, 0]]).repeat(150, axis=0)
    np.savetxt("t.txt", centers + np.random.default_rng(0).normal(size=(600, 2)))
    assert [answer("t.txt", "--scale", "none", "--resolution", r)["k"] for r in (0.3, 1.5)] == [2, 4]


@pytest.mark.parametrize("options", [{}, {"k": 3}, {"k": 3, "max_size": 130}])
def test_clear_groups_are_stable(options, blobs):
    assert min(ckmeans.segment(blobs, **options).answer()["stability"]) > 0.95


@pytest.mark.parametrize("n", [300, 3000])
def test_the_parts_of_a_round_cloud_are_not_stable(n):
    assert np.mean(ckmeans.segment(np.random.default_rng(0).normal(size=(n, 5)), 5).answer()["stability"]) < 0.65


def test_rings_are_stable_although_k_means_would_cut_them():
    rng = np.random.default_rng(0)
    angle, radius = rng.uniform(0, 2 * np.pi, 800), np.repeat([1, 3], 400) + rng.normal(0, 0.05, 800)
    found = ckmeans.segment(np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])).answer()
    assert found["sizes"] == [400, 400] and min(found["stability"]) > 0.9
