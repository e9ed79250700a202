"""Each column is taken for what it is: a measurement, a category, a code, vectors or text."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

import ckmeans
from ckmeans._table.association import _contingencies

KINDS = np.repeat([0, 1, 2], [150, 90, 60])


def test_a_year_of_birth_is_a_measurement_and_a_store_number_is_not(customers):
    rng = np.random.default_rng(0)
    table = customers.assign(
        Year_Birth=2020 - customers.age,
        storenum=rng.permutation(900)[:300],
        shuffled=rng.permutation(300),
        Region=KINDS * 7,
    )
    found = ckmeans.segment(table.drop(columns=["age", "plan", "churn"]), 3).answer()
    assert (found["columns"], found["categories"]) == (["income", "visits", "Year_Birth", "Region"], ["Region"])


def test_durations_dates_of_birth_and_qualified_names_are_measurements(customers):
    table = pd.DataFrame(
        {
            "Sales in region": customers.income.round(),
            "Spend to date": (customers.income / 2).clip(11_000, 59_000),
            "tenure": pd.to_timedelta(customers.visits, "D"),
            "Date of birth": pd.to_datetime([f"{2020 - age:.0f}-03-15" for age in customers.age]),
        }
    )
    result = ckmeans.segment(table, 3)
    assert result.columns == list(table) and (result.predict(table) == KINDS).all()
    assert result.answer()["centers"][0][2:] == pytest.approx(
        [customers.visits[:150].mean(), 2020 - customers.age[:150].mean()]
    )


def test_a_period_is_known_in_a_process_that_has_not_met_one(blobs, tmp_path):
    blobs.assign(month=pd.period_range("2024-06", periods=300, freq="M")).to_parquet(tmp_path / "t.parquet")
    program = "import sys, ckmeans; print(ckmeans.segment(sys.argv[1], 3).results().fit.table.cells[2][0])"
    command = [sys.executable, "-c", program, tmp_path / "t.parquet"]
    assert subprocess.check_output(command, cwd=Path(ckmeans.__file__).parents[1], text=True).strip() == "2024-06"


def test_codes_can_be_named(customers):
    table = customers.assign(kind=KINDS * 7 + (customers.coin == "heads"))
    assert "kind" not in ckmeans.segment(table, 3).answer()["categories"]
    assert "kind" in ckmeans.segment(table, 3, codes="kind").answer()["categories"]


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["Yes", "yes ", "YES", "Yes", "No", "n/a", ""], ["Yes", "No"]),
        (["None", "None", "DSL", "NA"], ["None", "DSL"]),
        (["NA", "NA", "EU"], ["NA", "EU"]),
        (["0", "0", "0", "1", "1", "3+"], ["0", "1", "3+"]),
    ],
)
def test_how_levels_are_spelled(cells, levels, save):
    path = save("n,kind\n" + "".join(f"{i * 7 % 13},{cell}\n" for i, cell in enumerate(cells * 10)))
    assert ckmeans.segment(path, 2, columns=["n", "kind"]).preparation.inputs[1].levels == levels


def test_a_flag_is_the_same_however_it_is_saved(customers):
    result = ckmeans.segment(customers, 2, columns=["churn", "coin"])
    for churn in (customers.churn.astype(int), customers.churn.astype(float), customers.churn.astype(str)):
        assert (result.predict(customers.assign(churn=churn)) == result.labels_).all()


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 305, name="shop"), pd.Index(np.arange(300) ** 2, name="shop")])
def test_a_period_and_an_index_are_no_measurements_and_come_back_as_they_were(index, blobs, answer):
    blobs.assign(month=pd.period_range("2024-06", periods=300, freq="M")).set_index(index).to_parquet("t.parquet")
    assert answer("t.parquet", "-k", 3, "-o", "out")["columns"] == ["x", "y"]
    written = pd.read_csv("out/labelled.csv")
    assert written.month[0] == "2024-06" and written.shop.tolist() == index.tolist()


def test_a_rating_of_average_is_no_total_but_a_row_of_means_is(answer, save):
    rows = "".join(f"{rating},{x},{x * x}\n" for x, rating in enumerate(["Good", "Poor"] * 5))
    assert answer(save(f"rating,x,y\n{rows}Average,9,2\n"), "-k", 2)["rows_left_out"] == {}
    assert answer(save(f"rating,x,y\n{rows}Average,4.5,28.5\n"), "-k", 2)["rows_left_out"]["totals"]["rows"] == [12]


@pytest.fixture
def embedded(customers):
    rng = np.random.default_rng(0)
    topics = rng.permutation(KINDS)
    vectors = (3 * rng.normal(size=(3, 24))[topics] + rng.normal(size=(300, 24))).astype(np.float32)
    return customers.assign(vector=list(vectors)), topics


@pytest.mark.parametrize("spell", [None, lambda vector: json.dumps(vector.tolist()), str])
def test_a_column_of_vectors_is_one_embedding(spell, embedded, answer):
    table, topics = embedded
    table.loc[4, "vector"] = None
    if spell:
        table.assign(vector=table.vector.map(spell, na_action="ignore")).to_csv("t", index=False)
    else:
        table.to_parquet("t")
    found = answer("t", "-k", 3, "-o", "out")
    expected = [None if row == 4 else topic for row, topic in enumerate(topics.tolist())]
    assert found["columns"] == ["vector"] and len(found["centers"][0][0]) == 24
    assert answer("predict", "out/model.json", "out/labelled.csv")["labels"] == expected


def test_a_table_may_be_nothing_but_vectors(embedded):
    table, topics = embedded
    assert ckmeans.segment(table[["vector"]]).labels_.tolist() == topics.tolist()


def test_vectors_of_another_length_or_cut_short_are_refused(embedded):
    table, _ = embedded
    with pytest.raises(ValueError, match="'vector' gives vectors of 23 numbers, but the model takes 24"):
        ckmeans.segment(table, 3).predict(table.assign(vector=[vector[1:] for vector in table.vector]))
    with pytest.raises(ValueError, match="cut short"):
        ckmeans.segment(table.assign(vector="[0.1 0.2 ... 0.3]"))


def test_an_embedding_weighs_as_much_as_the_columns_named_beside_it(embedded):
    table, topics = embedded
    labels = ckmeans.segment(table, 9, columns=["vector", "age", "income"]).labels_
    assert len(set(zip(labels, topics, KINDS, strict=True))) == 9


def test_text_is_clustered_by_meaning_and_predicted(tickets, text_model, answer):
    tickets.loc[0, "body"] = " "
    tickets.to_csv("t.csv", index=False)
    found = answer("t.csv", "--text", "body", "--text-model", text_model, "-o", "out")
    assert found["columns"] == ["body"] and len(set(found["names"])) == 3
    expected = [-1, *tickets.topic[1:]]
    assert ckmeans.load("out/model.json").predict(tickets).tolist() == expected
    assert ckmeans.segment(tickets, text="body", text_model=text_model).labels_.tolist() == expected


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(-1, 3)), max_size=60))
def test_the_strength_of_a_tie_is_that_of_its_table_of_counts(pairs):
    first, second = np.array([(0, 0), (1, 1), (2, 3), *pairs]).T
    counts = pd.crosstab(*(codes[(first >= 0) & (second >= 0)] for codes in (first, second))).to_numpy()
    tests = [chi2_contingency(counts, correction=False, lambda_=kind) for kind in ("pearson", "log-likelihood")]
    excess = max(min(test.statistic for test in tests) - tests[0].dof, 0)
    strength = _contingencies([first, second])[1]
    assert strength[0, 1] ** 2 == pytest.approx(excess / counts.sum() / (min(counts.shape) - 1), abs=1e-9)
