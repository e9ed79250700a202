"""Profiles, words and rules say what is so, by pandas' account, and give no row away."""

import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ckmeans._explain import explain, profile_frame
from ckmeans._explain.places import describe_places
from ckmeans._explain.rules import roundest
from ckmeans._table.columns import Category, Measure, Text


def as_column(name, series, unit=""):
    if series.dtype.kind in "fi":
        return Measure(name, series.to_numpy(series.dtype if series.dtype.kind == "f" else float), unit)
    levels = series.value_counts().index.tolist()
    return Category(name, pd.Categorical(series, levels).codes.astype(np.int32), levels)


def explained(table, labels, used=None, weights=None, texts=(), units=None, k=None):
    frame = pd.DataFrame(table)
    columns = [
        Text(name, pa.array(frame[name].tolist()))
        if name in texts
        else as_column(name, frame[name], (units or {}).get(name, ""))
        for name in frame
    ]
    labels = np.asarray(labels, np.int32)
    used = [name for name in frame if name not in texts] if used is None else used
    result = explain(columns, used, labels, k or int(labels.max()) + 1, weights)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert len(set(result["names"])) == len(set(result["sets_apart"])) == len(result["rules"])
    return result


def by_column(result):
    return {profile["column"]: profile for profile in result["profiles"]}


def customers(n, seed=0, k=4):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(n) % k
    contracts = np.array(["month-to-month", "One year", "Two year"], object)
    frame = pd.DataFrame(
        {
            "tenure": np.round(rng.gamma(3 + 6 * labels, 2)),
            "spend": rng.lognormal(5 + labels % 2, 0.5).astype(np.float32),
            "contract": contracts[np.where(rng.random(n) < 0.8, labels % 3, rng.integers(3, size=n))],
            "coin": rng.choice(["heads", "tails"], n),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.05), labels


def picked_by(rule, frame):
    picked = pd.Series(True, frame.index)
    tests = {"at_least": pd.Series.ge, "below": pd.Series.lt, "is": pd.Series.eq, "is_not": pd.Series.ne}
    for condition in rule["conditions"]:
        cells = frame[condition["column"]]
        cells = cells.astype(float) if cells.dtype.kind == "f" else cells
        for relation in condition.keys() - {"column"}:
            picked &= cells.notna() & tests[relation](cells, condition[relation])
    return picked.to_numpy()


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from([80, 500, 12_000]), st.integers(0, 1000), st.integers(2, 6))
def test_every_figure_equals_pandas(n, seed, k):
    frame, labels = customers(n, seed, k)
    result = explained(frame, labels)
    for name, profile in by_column(result).items():
        parts = [*(frame[name][labels == i] for i in range(k)), frame[name]]
        for figures, cells in zip([*profile["segments"], profile["all"]], parts, strict=True):
            assert figures["blank"] == pytest.approx(cells.isna().mean())
            if profile["kind"] == "measure":
                cells = cells.astype(float)
                expected = [cells.median(), *cells.quantile([0.25, 0.75]), cells.mean()]
                assert [figures[key] for key in ("median", "q1", "q3", "mean")] == pytest.approx(expected, rel=1e-12)
            else:
                present = {level: share for level, share in figures["shares"].items() if share}
                assert present == pytest.approx(cells.value_counts(normalize=True).to_dict())
    for i, rule in enumerate(result["rules"]):
        picked = picked_by(rule, frame)
        assert 1 <= len(rule["conditions"]) <= 3
        assert rule["precision"] == pytest.approx((labels[picked] == i).mean())
        assert rule["recall"] == pytest.approx(picked[labels == i].mean())


def test_the_figures_in_the_words_equal_pandas():
    frame, labels = customers(3000)
    words = explained(frame, labels, units={"tenure": "months"})["sets_apart"][0]
    own = frame[labels == 0]
    assert f"tenure {own.tenure.median():g} months (all: {frame.tenure.median():g} months)" in words
    shares = [rows.contract.value_counts(normalize=True)["month-to-month"] for rows in (own, frame)]
    assert f"month-to-month {shares[0]:.0%} (all: {shares[1]:.0%})" in words
    assert "coin" not in words


@pytest.mark.parametrize("unit", [1, 1e-7, 1e200])
def test_a_row_counts_as_often_as_its_weight(unit):
    frame, labels = customers(400)
    counts = np.random.default_rng(0).integers(0, 5, len(frame))
    result = explained(frame, labels, weights=counts * float(unit))
    repeated = frame.loc[frame.index.repeat(counts)]
    repeated_labels = labels.repeat(counts)
    for i, rule in enumerate(result["rules"]):
        rows = repeated[repeated_labels == i]
        tenure = by_column(result)["tenure"]["segments"][i]
        assert tenure["median"] == rows.tenure.median()
        assert tenure["q1"] == np.quantile(rows.tenure.dropna(), 0.25, method="averaged_inverted_cdf")
        assert [tenure["mean"], tenure["blank"]] == pytest.approx([rows.tenure.mean(), rows.tenure.isna().mean()])
        shares = by_column(result)["coin"]["segments"][i]["shares"]
        assert shares == pytest.approx(rows.coin.value_counts(normalize=True).to_dict())
        assert rule["precision"] == pytest.approx((repeated_labels[picked_by(rule, repeated)] == i).mean())


def test_columns_are_ranked_on_one_scale_that_no_wild_cell_or_long_tail_moves():
    rng = np.random.default_rng(0)
    labels = np.arange(1200) % 3
    signal = labels + rng.normal(0, 0.5, 1200)
    wild = np.where(np.arange(1200) == 7, 1e12, signal)
    table = {"codes": rng.integers(90, size=1200).astype(str), "signal": signal, "tail": np.exp(9 * signal)}
    table |= {"wild": wild, "exact": labels.astype(str), "noise": rng.normal(size=1200)}
    result = explained(table, labels, used=["signal"])
    separation = {name: profile["separation"] for name, profile in by_column(result).items()}
    assert list(separation.values()) == sorted(separation.values(), reverse=True)
    assert separation["exact"] == 1 and max(separation["codes"], separation["noise"]) < 0.02
    assert 0.4 < separation["signal"] == separation["tail"] == pytest.approx(separation["wild"], abs=0.01)
    assert [name for name, profile in by_column(result).items() if profile["used"]] == ["signal"]
    assert "exact" not in " ".join(result["sets_apart"])


def test_columns_that_say_the_same_take_one_phrase_and_look_alikes_are_told_apart():
    rng = np.random.default_rng(0)
    labels = np.arange(1500) % 5
    table = {"Internet": np.where(labels < 2, "No", "Yes")}
    table |= {f"Extra{i}": np.where(labels < 2, "No internet service", "Bought") for i in range(6)}
    table |= {"age": rng.normal(40 + 8 * (labels == 0) - 8 * (labels == 1), 6), "spend": rng.normal(labels * 1.0 // 2)}
    result = explained(table, labels)
    for words in result["sets_apart"][:2]:
        assert "no Internet 100% (all: 40%)" in words and "age" in words and "Extra" not in words
    assert "high age" in result["names"][0] and "low age" in result["names"][1]


@pytest.mark.parametrize(
    ("low", "high", "unit", "words"),
    [
        ("No", "Yes", "", "x 100% (all: 50%)"),
        ("0", "1", "", "x = 1: 100% (all: 50%)"),
        ("Biscoe", "Dream", "", "x: Dream 100% (all: 50%)"),
        ("One year", "Two year", "", "x: Two year 100% (all: 50%)"),
        ("DSL", "Fiber\x1b optic", "", "x: Fiber optic 100% (all: 50%)"),
        (1951, 1969, "", "x 1969 (all: 1960)"),
        (1951, 1969, "$", "x $1,969 (all: $1,960)"),
        (-9.5, -2.5, "€", "x -€2.50 (all: -€6)"),
        (10, 30, "%", "x 30% (all: 20%)"),
        (1e9 + 0.1, 1e9 + 0.3, "", "x 1,000,000,000.3 (all: 1,000,000,000.2)"),
        (-1e300, 3e300, "", "x 3e+300 (all: 1e+300)"),
        (1e-300, 3e-300, "", "x 3e-300 (all: 2e-300)"),
    ],
)
def test_words_are_in_the_tables_own_units(low, high, unit, words):
    result = explained({"x": [low] * 10 + [high] * 10}, [0] * 10 + [1] * 10, units={"x": unit})
    assert result["sets_apart"][1] == words
    assert [(rule["precision"], rule["recall"]) for rule in result["rules"]] == [(1, 1)] * 2


def test_a_count_that_is_mostly_zero_is_told_by_its_mean_and_blanks_can_set_a_segment_apart():
    table = {"claims": [0] * 20 + [0] * 12 + [1] * 8 + [0] * 20, "income": [5.0] * 40 + [np.nan] * 20}
    words = explained(table, np.arange(60) // 20)["sets_apart"]
    assert words[1].startswith("claims 0.4 on average (all: 0.13)")
    assert words[2].startswith("income blank 100% (all: 33%)")


def test_a_name_leaves_out_a_columns_unit_unless_that_tells_two_columns_apart():
    labels = np.arange(20) // 10
    assert explained({"Mass (kg)": labels}, labels)["names"] == ["no Mass", "high Mass"]
    assert explained({"Sales (2023)": labels * 0, "Sales (2024)": labels}, labels)["names"][1] == "high Sales (2024)"


def test_rules_are_short_and_round():
    rng = np.random.default_rng(0)
    grid = np.arange(1800) % 9
    table = {"x": grid % 3 * 100 + rng.normal(0, 8, 1800), "y": grid // 3 * 10 + rng.normal(0, 0.8, 1800)}
    rules = explained(table | {"z": rng.normal(size=1800)}, grid)["rules"]
    assert all(rule["precision"] == rule["recall"] == 1 for rule in rules)
    assert sorted(rules[0]["text"].split(" and ")) == ["x is under 50", "y is under 5"]
    assert sorted(rules[4]["text"].split(" and ")) == ["x is 50 to under 150", "y is 5 to under 15"]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.floats(-1e300, 1e300), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_round_threshold_still_lies_between_its_rows(ends):
    assert ends[0] < roundest(*ends, ends[0] / 2 + ends[1] / 2) <= ends[1]


def test_no_row_is_given_away():
    rng = np.random.default_rng(0)
    table = {
        "salary": [*rng.integers(1000, 2000, 50), 987_654, 55_551, 55_553, 7771, 7773, 7779],
        "title": [*["clerk"] * 50, "chairwoman", "pilot", "pilot", *["cook"] * 3],
    }
    result = explained(table, [0] * 50 + [1, 2, 2, 3, 3, 3])
    assert not re.search(r"987,?65|55,?55|7,?77[19]|chairwoman|pilot", json.dumps(result))
    assert result["rules"][1:3] == [None, None] and "high salary" in result["sets_apart"][1]
    assert by_column(result)["salary"]["segments"][3] | {"mean": 0} == {
        "median": 7773, "q1": None, "q3": None, "mean": 0, "blank": 0
    }  # fmt: skip
    assert by_column(result)["title"]["all"]["other"] == pytest.approx(3 / 56)


def test_one_segment_an_empty_one_no_columns_and_nothing_to_tell():
    frame, labels = customers(50)
    assert explained(frame, labels * 0)["sets_apart"] == ["all rows"]
    assert explained(frame, labels, k=5)["rules"][4] is None
    assert explained({}, labels)["names"] == [f"segment {i}" for i in range(4)]
    assert explained({"x": np.ones(50), "y": np.full(50, np.nan)}, labels)["rules"] == [None] * 4
    assert explained({"x": [1.0]}, [0])["profiles"][0]["all"]["median"] is None


def test_thousands_of_segments_or_hundreds_of_columns():
    rng = np.random.default_rng(0)
    values = np.sort(rng.random(12_000))
    result = explained({"x": values}, np.arange(12_000) // 4)
    assert sum(rule is not None for rule in result["rules"]) == 100
    labels = np.arange(120) % 3
    X = rng.normal(size=(120, 400))
    X[np.arange(120), 100 + labels] += 10
    result = explained({f"gene {j}x": X[:, j] for j in range(400)}, labels)
    assert [name.split(",")[0] for name in result["names"]] == [f"high gene {j}x" for j in (100, 101, 102)]


def tickets():
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 2
    return labels, {
        "name": [f"Person Number{i}" for i in range(90)],
        "body": [f"{('refund', 'password')[label]} w{i} was asked about today" for i, label in enumerate(labels)],
        "e0": labels - 0.5 + rng.normal(0, 0.1, 90),
        "e1": rng.normal(size=90),
        "Q1": labels + rng.integers(1, 3, 90),
        "Q2": rng.integers(1, 6, 90),
    }


@pytest.mark.parametrize("used", [["body"], ["a column of vectors"], ["e0", "e1"]])
def test_groups_of_texts_or_vectors_are_described_by_their_words(used):
    labels, table = tickets()
    result = explained(table, labels, used, texts=["name", "body"])
    assert result["names"] == ["refund", "password"]
    assert result["sets_apart"][0] == '"refund" 100% (all: 50%)'
    assert result["rules"][1]["text"] == 'body mentions "password"' and result["rules"][1]["precision"] == 1


def test_words_do_not_displace_real_columns_and_names_describe_nothing():
    labels, table = tickets()
    assert explained(table, labels, ["Q1", "Q2"], texts=["name", "body"])["words"] is None
    del table["body"]
    result = explained(table, labels, ["e0", "e1"], texts=["name"])
    assert result["names"][0].startswith("low e0") and "Person" not in json.dumps(result)


def test_places_are_named_by_their_regions_and_a_lone_one_is_not_located():
    table = {"lat": [30.1] * 8 + [40.2] * 8 + [-5.678], "lon": [-97.0] * 8 + [-75.0] * 8 + [105.432]}
    table |= {
        "code": ["48"] * 8 + ["36"] * 5 + ["34"] * 3 + ["9"],
        "state": ["TX"] * 8 + ["NY"] * 5 + ["NJ"] * 3 + ["X"],
    }
    profiles = explained(table, [0] * 8 + [1] * 8 + [2], ["lat", "lon"])["profiles"]
    places = describe_places(profiles, [(30.1, -97), (40.2, -75), (-5.678, 105.432)])
    assert places["names"] == ["TX", "NY, NJ", "around 6 S, 105 E"]
    assert places["sets_apart"][0] == "around 30.1 N, 97.0 W"


def test_profiles_as_a_table():
    frame, labels = customers(300)
    table = profile_frame(explained(frame, labels)["profiles"])
    assert list(table) == ["column", "figure", "level", "0", "1", "2", "3", "all", "separation"]
    figures = table.set_index(["column", "figure", "level"]).drop(columns="separation")
    medians = [*frame.tenure.groupby(labels).median(), frame.tenure.median()]
    assert figures.loc["tenure", "median", ""].tolist() == medians
    assert figures.loc["coin", "share", "heads"]["all"] == pytest.approx((frame.coin.dropna() == "heads").mean())
    assert figures.loc["coin", "share blank", ""]["all"] == pytest.approx(frame.coin.isna().mean())


@pytest.mark.parametrize(
    ("levels", "name"),
    [(["N", "S"], "x: N"), (["NO", "SE"], "x: NO"), (["N", "Y"], "no x"), (["No", "DSL"], "no x")],
)
def test_north_and_norway_are_no_answer(levels, name):
    assert explained({"x": np.repeat(levels, 10)}, np.arange(20) // 10)["names"][0] == name


@pytest.mark.parametrize(
    ("column", "word"), [("Year_Birth", "late"), ("YearBuilt", "late"), ("Yearly spend", "high"), ("Score", "high")]
)
def test_only_a_year_is_late(column, word):
    assert explained({column: [1950] * 10 + [1990] * 10}, np.arange(20) // 10)["names"][1] == f"{word} {column}"


def test_a_segment_at_both_ends_is_not_middling():
    x = np.concatenate([np.linspace(-1, 1, 40), np.linspace(5, 6, 20), np.linspace(-6, -5, 20)])
    assert explained({"x": x}, np.arange(80) // 40)["names"] == ["mid x", "varied x"]


def test_what_nearly_half_of_a_segment_has_is_not_seldom():
    table = {"x": ["gold"] * 18 + ["a1", "b1", "c1", "d1"] * 5 + ["a1"] * 2 + ["gold"] * 40}
    assert explained(table, np.arange(80) // 40)["names"][0] == "less often x: gold"


def test_a_segment_is_not_described_by_the_few_cells_that_it_fills():
    table = {"tier": ["gold"] * 4 + [None] * 36 + ["tin"] * 40, "pay": [9.0] * 4 + [np.nan] * 36 + [1.0] * 40}
    result = explained(table, np.arange(80) // 40)
    assert "blank 90%" in result["sets_apart"][0] and not re.search("gold|high|pay 9", result["sets_apart"][0])


def test_notes_displace_no_columns_that_only_look_like_axes():
    labels, table = tickets()
    assert explained(table, labels, ["e0", "e1", "Q1"], texts=["name", "body"])["words"] is None
    table["body"] = [f"we called them about w{i % 7} today" for i in range(90)]
    assert explained(table, labels, ["e0", "e1"], texts=["name", "body"])["names"][0].startswith("low e0")


def test_sentences_describe_vectors_even_if_most_cells_are_blank():
    labels, table = tickets()
    table["body"] = [text if i < 40 else "" for i, text in enumerate(table["body"])]
    assert explained(table, labels, ["vectors"], texts=["name", "body"])["names"] == ["refund", "password"]
