"""Blanks, wild cells, long tails and categories change no answer that they should not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import ckmeans
from ckmeans._prepare.scaling import signed_exp, signed_log

BLOBS = np.repeat([0, 1, 2], 100)
KINDS = np.repeat([0, 1, 2], [150, 90, 60])


@pytest.mark.parametrize("k", [None, 3])
@pytest.mark.parametrize("value", [-9999, 9999, 1012.5])
def test_a_wild_cell_is_named_and_sets_no_scale(value, k, blobs):
    blobs.loc[250, "x"] = value
    result = ckmeans.segment(blobs, k)
    found = result.answer()
    assert adjusted_rand_score(BLOBS, result.labels_) == 1 and found["scale"] == "none"
    assert found["wild"] == [{"row": 252, "column": "x", "value": value, "blanked": True}]
    assert (found["unusual"][0]["row"], found["unusual"][0]["column"]) == (252, "x")
    assert "x in row 252" in result.summary()
    assert np.flatnonzero(result.locate(blobs)[2]).tolist() == [250]


def test_a_wild_cell_can_be_kept(blobs):
    blobs.loc[250, "x"] = -9999
    assert np.bincount(ckmeans.segment(blobs, 3, wild="keep").labels_).min() == 1


def test_a_code_for_unknown_is_wild_however_often_it_comes(customers):
    customers.loc[::10, "income"] = -999
    customers.loc[5::10, "age"] = 999
    result = ckmeans.segment(customers)
    assert result.answer()["n_wild"] == 60 and adjusted_rand_score(KINDS, result.labels_) > 0.97


@pytest.mark.parametrize("code", [9, -1, -9, 88, 99])
def test_a_code_beside_a_surveys_scale_is_a_blank(code):
    rng = np.random.default_rng(0)
    answers = (rng.uniform(1.5, 4.5, (3, 12))[BLOBS] + rng.normal(0, 0.6, (300, 12))).round().clip(1, 5)
    coded = rng.random(answers.shape) < 0.03
    result = ckmeans.segment(pd.DataFrame(np.where(coded, code, answers)).add_prefix("Q"))
    used = [int(name[1:]) for name in result.columns]
    assert adjusted_rand_score(BLOBS, result.labels_) > 0.9 and result.answer()["n_wild"] == coded[:, used].sum()


def test_the_biggest_customers_stay_with_the_big_ones():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": rng.integers(20, 70, 1000), "spend": rng.normal(300, 50, 1000) + 300 * (np.arange(1000) < 300)}
    )
    table.loc[:7, "spend"] = np.geomspace(5000, 50_000, 8)
    labels = ckmeans.segment(table, 2).labels_
    assert (labels[:300] == 1).all() and labels[300:].mean() < 0.01


def test_many_columns_of_sales_are_no_embedding():
    rng = np.random.default_rng(0)
    sales = pd.DataFrame((rng.random((400, 50)) < 0.1) * rng.lognormal(3, 1.3, (400, 50))).add_prefix("week")
    found = ckmeans.segment(sales.assign(age=rng.integers(20, 70, 400))).answer()
    assert "age" in found["columns"] and len(found["logged"]) > 40 and min(found["sizes"]) >= 8


def test_a_price_of_99_or_a_small_far_group_is_not_wild(blobs):
    assert not ckmeans.segment(blobs.assign(price=np.array([9, 19, 999])[BLOBS])).answer()["wild"]
    blobs.loc[:4, "x"] += 500
    assert ckmeans.segment(blobs, 4, scale="none").answer()["sizes"] == [100, 100, 95, 5]


@pytest.mark.parametrize("k", [None, 3])
def test_a_row_that_is_far_in_every_column_gets_a_segment_but_not_its_own(k, blobs):
    blobs.loc[120] = 5000, -300
    assert np.bincount(ckmeans.segment(blobs, k).labels_).tolist() == [100] * 3


def test_a_column_that_differs_only_by_rounding_is_constant(blobs):
    found = ckmeans.segment(blobs.assign(share=np.random.default_rng(1).choice([0.3, 0.1 + 0.2], 300))).answer()
    assert (found["k"], found["columns_left_out"]) == (3, {"share": "constant"})


def test_blanks_are_filled_in_the_fit_and_in_predict(customers):
    blanked = customers.mask(np.random.default_rng(0).random(customers.shape) < 0.1)
    for labels in (ckmeans.segment(blanked).labels_, ckmeans.segment(customers).predict(blanked)):
        assert labels.min() == 0 and (labels == KINDS).mean() > 0.98
    skipped = ckmeans.segment(blanked, blanks="skip", columns=["age", "income"]).labels_
    assert ((skipped < 0) == blanked[["age", "income"]].isna().any(axis=1)).all()


def test_one_new_row_may_have_a_blank_or_an_unseen_level(customers):
    result = ckmeans.segment(customers, drop="churn")
    row = {"age": 70, "income": 50_000, "visits": 32, "plan": "senior"}
    for change in ({}, {"income": None}, {"plan": "gold"}, {"plan": None}, {"plan": " SENIOR"}):
        assert result.predict(pd.DataFrame([row | change])).tolist() == [2]
    assert result.predict(pd.DataFrame([dict.fromkeys(row)])).tolist() == [-1]


def test_long_tails_are_logged_and_make_no_tiny_segments():
    rng = np.random.default_rng(0)
    wealth = rng.normal(size=400)
    table = pd.DataFrame({name: np.exp(8 + wealth + rng.normal(size=400)) for name in ("spend", "balance", "debt")})
    table["debt"] *= rng.random(400) < 0.7
    table["age"] = rng.uniform(18, 80, 400)
    found = ckmeans.segment(table).answer()
    assert found["logged"] == ["spend", "balance", "debt"] and min(found["sizes"]) > 20 and not found["wild"]
    assert ckmeans.segment(table, 3, scale="standard").answer()["logged"] == []


def test_groups_far_apart_are_no_long_tail(shops):
    assert ckmeans.segment(shops).answer()["logged"] == []


def test_the_log_takes_any_range():
    result = ckmeans.segment(pd.DataFrame({"x": [1e-300, 2e-300, 1, 2, 4e200, 5e200]}), 3, scale="log")
    assert result.labels_.tolist() == [0, 0, 1, 1, 2, 2] and 4e200 < result.cluster_centers_[2, 0] < 5e200


@given(st.floats(-1e300, 1e300).filter(lambda x: abs(x) > 1e-5), st.sampled_from([0, 1e-300, 0.5, 1e5]))
def test_the_log_is_undone(value, unit):
    assert signed_exp(signed_log(np.array([value]), unit), unit)[0] == pytest.approx(value, rel=1e-11)


def test_columns_that_are_unrelated_to_the_rest_change_nothing(customers):
    rng = np.random.default_rng(1)
    junk = {"flag": rng.integers(2, size=300), "tier": rng.integers(1, 4, 300), "clerk": rng.choice(list("abcde"), 300)}
    table = customers.assign(**junk, coin_again=customers.coin.str.upper().str[0])
    result = ckmeans.segment(table)
    assert (result.labels_ == ckmeans.segment(customers).labels_).all()
    assert {*junk, "coin", "coin_again"} < set(result.answer()["columns_left_out"])
    assert {*junk, "coin"} < set(ckmeans.segment(table, 3, categories="all").columns)
    assert ckmeans.segment(customers, 3, categories="none").columns == ["age", "income", "visits"]


def test_a_survey_of_categories_alone_has_segments():
    rng = np.random.default_rng(0)
    habits = np.array([rng.permutation(["agree", "disagree", "unsure"]) for _ in range(8)])
    answers = {
        f"q{i}": np.where(rng.random(300) < 0.9, habit[KINDS], rng.choice(habit, 300)) for i, habit in enumerate(habits)
    }
    assert adjusted_rand_score(KINDS, ckmeans.segment(pd.DataFrame(answers)).labels_) > 0.9


def test_flags_that_go_only_with_each_other_cut_no_groups():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(6 * np.eye(5)[BLOBS] + rng.normal(size=(300, 5)))
    first = rng.random(300) < 0.5
    for name in ("app", "email", "sms"):
        table[name] = first ^ (rng.random(300) < 0.05)
    assert adjusted_rand_score(BLOBS, ckmeans.segment(table).labels_) > 0.97


def test_principal_components_stay_as_they_are_with_their_rare_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 40))
    X[:200, 0] += 30
    X[:20, 1] += 40
    X -= X.mean(axis=0)
    table = pd.DataFrame(X @ np.linalg.svd(X, full_matrices=False)[2][:10].T).add_prefix("PC")
    found = ckmeans.segment(table.assign(batch=np.repeat(["a", "b"], 200), genes=rng.poisson(900, 400))).answer()
    assert (found["scale"], found["wild"], found["sizes"]) == ("none", [], [200, 180, 20])
    assert found["columns"] == list(table) and {"batch", "genes"} < {each["column"] for each in found["profiles"]}
