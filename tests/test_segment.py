"""`segment` takes any table, gives the command's answer, and returns a model that is whole."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ckmeans

KINDS = np.repeat([0, 1, 2], [150, 90, 60])


def test_every_library_a_path_and_the_command_agree(customers, answer):
    customers.loc[[3, 200], "income"] = np.nan
    customers.loc[7, "plan"] = None
    customers.to_csv("t.csv", index=False)
    customers.to_parquet("t.parquet")
    printed = answer("t.csv", "--describe", "churn", "-o", "out")
    assert pd.read_csv("out/labelled.csv").cluster.tolist() == KINDS.tolist()
    lazy = pl.from_pandas(customers).lazy()
    for table in (customers, lazy, lazy.collect(), pa.table(customers), "t.csv", Path("t.parquet")):
        result = ckmeans.segment(table, describe="churn")
        assert (result.n_clusters_, result.labels_.tolist()) == (3, KINDS.tolist())
        assert result.columns == printed["columns"] == ["age", "income", "visits", "plan"]
        assert ckmeans.load("out/model.json").predict(table).tolist() == KINDS.tolist()
    del printed["files"]
    assert json.loads(json.dumps(ckmeans.segment("t.csv", describe="churn").answer())) == printed


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
def test_profiles_come_back_in_the_callers_library(library, customers):
    table = library(customers)
    profiles = ckmeans.segment(table, 3, describe="churn").profiles()
    assert type(profiles) is type(table)
    rows = (profiles if library is pd.DataFrame else profiles.to_pandas()).set_index(["column", "figure"]).sort_index()
    assert rows.loc[("income", "median"), "1"].item() == customers.income[KINDS == 1].median()
    assert {"churn", "coin"} < set(rows.index.get_level_values(0))


def test_labels_line_up_whatever_the_index_and_the_types(customers):
    order = np.random.default_rng(0).permutation(300)
    table = customers.iloc[order].astype({"age": "Int64", "plan": "category", "visits": object}).drop(columns="churn")
    table.iloc[5, 1:5] = None
    table.iloc[6, 3] = "unknown"
    table["joined"] = pd.period_range("2001-01", periods=300, freq="M")
    table[7] = pd.cut(np.random.default_rng(1).random(300), 2)
    with pytest.warns(UserWarning, match="'visits': not a number, so taken as blank: row 8"):
        result = ckmeans.segment(table.set_index("name"))
    assert result.labels_.tolist() == np.where(np.arange(300) == 5, -1, KINDS[order]).tolist()
    assert result.columns == ["age", "income", "visits", "plan"]


def test_an_array_and_a_series(blobs):
    X = blobs.to_numpy().copy()
    X[120, 1] = np.nan
    result = ckmeans.segment(X)
    assert np.bincount(result.labels_).tolist() == [100] * 3 and (result.predict(X) == result.labels_).all()
    assert np.bincount(ckmeans.segment(blobs.x).labels_).tolist() == [200, 100]


def test_repeated_names_are_told_apart_as_in_a_file(blobs, save):
    twice = blobs.rename(columns={"y": "x"})
    arrow = pa.table([blobs.x, blobs.y], ["x", "x"])
    from_file = ckmeans.segment(save(twice.to_csv(index=False)))
    for table in (twice, arrow, arrow.to_batches()[0]):
        result = ckmeans.segment(table)
        assert result.columns == from_file.columns == ["x", "x (2)"]
        assert result.labels_.tolist() == from_file.predict(table).tolist() == from_file.labels_.tolist()
    first = ckmeans.segment(twice, 2, drop="x (2)")
    assert first.predict(twice[99:101]).tolist() == first.labels_[99:101].tolist() == [0, 1]
    assert list(twice) == ["x", "x"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 0}, "k must be"),
        ({"k": range(2, 10**9)}, "from 1 to 30"),
        ({"k": 301}, "only 300 rows"),
        ({"describe": "chrun"}, "did you mean 'churn'"),
        ({"columns": ["age", "income"], "describe": "age"}, "both clustered and kept out"),
        ({"columns": "name"}, "--text clusters sentences"),
        ({"blanks": "zero"}, "blanks must be"),
        ({"scale": "robust"}, "scale must be"),
        ({"equal": True}, "need -k"),
        ({"k": 3, "resolution": 2}, "take no -k"),
        ({"text_model": "x"}, "needs --text"),
        ({"encoding": "x"}, "unknown encoding"),
    ],
)
def test_a_wrong_option_is_named(options, cause, customers):
    with pytest.raises(ValueError, match=cause):
        ckmeans.segment(customers, **options)


def test_what_is_no_table_is_refused(customers):
    with pytest.raises(TypeError, match="not a dict"):
        ckmeans.segment({"x": [1, 2]})
    with pytest.raises(ValueError, match="no rows"):
        ckmeans.segment(customers[:0])


def test_a_saved_model_is_whole_and_holds_no_row(customers, tmp_path):
    customers.loc[0, "plan"] = "Ada's own plan"
    customers.loc[1, "income"] = 7_654_321
    customers.loc[2, ["age", "income", "visits", "plan"]] = None
    result = ckmeans.segment(customers, drop="churn")
    result.save(tmp_path / "m.json")
    saved = (tmp_path / "m.json").read_text()
    assert "Ada" not in saved and "Customer" not in saved and "7654321" not in saved
    assert not any(repr(income) in saved for income in customers.income.dropna() if income % 1)
    assert b"Customer" not in pickle.dumps(result)
    new = customers.mask(np.random.default_rng(0).random(customers.shape) < 0.1)
    for model in (ckmeans.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(result))):
        assert (model.labels_ == result.labels_).all() and result.labels_[2] == -1
        for theirs, ours in zip(model.locate(new), result.locate(new), strict=True):
            np.testing.assert_array_equal(theirs, ours)
        with pytest.raises(ValueError, match="does not hold the table"):
            model.profiles()


def test_people_with_many_rows_are_no_levels(customers, tmp_path):
    people = np.arange(300) // 10
    result = ckmeans.segment(
        customers.assign(to=[f"u{i}@corp.example" for i in people], client=[f"Ann {i}" for i in people])
    )
    result.save(tmp_path / "m.json")
    result.report(tmp_path / "r.html")
    written = (tmp_path / "m.json").read_text() + (tmp_path / "r.html").read_text("utf-8")
    assert "corp.example" not in written and "Ann " not in written


def test_predict_reads_as_the_fit_did(blobs, tmp_path):
    german = blobs.assign(x=[f"{(x + 20) * 1000:,.0f}".replace(",", ".") for x in blobs.x], y=(blobs.y * 1000).round())
    result = ckmeans.segment(german, decimal="comma")
    assert (result.predict(german) == result.labels_).all() and result.predict(german[150:151]) == result.labels_[150]
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        blobs.to_excel(book, sheet_name="all", index=False)
        blobs[::2].to_excel(book, sheet_name="mine", index=False)
    result = ckmeans.segment(tmp_path / "t.xlsx", sheet="mine")
    assert (result.predict(tmp_path / "t.xlsx") == result.labels_).all()
    assert len(result.predict(tmp_path / "t.xlsx", sheet="all")) == 300


def test_predict_takes_what_the_fit_took(blobs):
    X = np.column_stack([blobs, np.arange(300) % 7])
    for table, options in ((X, {"describe": 3}), (pd.concat([blobs + 20, (blobs + 20).sum().to_frame().T]), {})):
        result = ckmeans.segment(table, **options)
        assert (result.predict(table) == result.labels_).all()
    assert (ckmeans.segment(blobs.to_numpy()).predict(blobs) == ckmeans.segment(blobs).labels_).all()


def test_a_notebook_shows_the_report(customers, tmp_path):
    result = ckmeans.segment(customers.rename(columns={"age": "<b>age"}), 3)
    result.report(tmp_path / "r.html")
    shown = result._repr_html_()
    assert shown.startswith("<iframe sandbox ") and shown.count("<") == 2 and "Made by ckmeans" in shown
    assert "Made by ckmeans" in (tmp_path / "r.html").read_text("utf-8") and "k = 3" in result.summary()


def test_a_model_of_numbers_predicts_with_numpy_alone(blobs, tmp_path):
    ckmeans.segment(blobs).save(tmp_path / "m.json")
    program = (
        "import sys; sys.modules['pyarrow'] = sys.modules['pandas'] = None; import ckmeans\n"
        "print(len(set(ckmeans.load(sys.argv[1]).predict([[0, 0], [10, float('nan')], [0, 10]]))))\n"
        "ckmeans.segment('t.csv')"
    )
    folder = Path(ckmeans.__file__).parents[1]
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "m.json"], capture_output=True, text=True, cwd=folder
    )
    assert done.stdout == "3\n" and "'cli' extra" in done.stderr.splitlines()[-1]


CELLS = {
    "number": st.floats(-1e6, 1e6) | st.sampled_from([0.0, 1.0, -9999.0, 1e200, np.nan]),
    "count": st.integers(0, 3),
    "word": st.sampled_from(["a", "b", "B ", "c", None]),
}


@st.composite
def tables(draw):
    n = draw(st.integers(1, 45))
    kinds = draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4))
    return pd.DataFrame(
        {f"{kind} {i}": draw(st.lists(CELLS[kind], min_size=n, max_size=n)) for i, kind in enumerate(kinds)}
    )


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@settings(max_examples=40)
@given(tables())
def test_any_table_gets_a_whole_answer_or_a_reason(tmp_path_factory, table):
    try:
        result = ckmeans.segment(table)
    except ValueError as error:
        assert str(error).startswith("no column holds measurements")
        return
    labelled = table[result.columns].notna().any(axis=1).to_numpy()
    assert ((result.labels_ >= 0) <= labelled).all()
    assert result.answer()["sizes"] == np.bincount(result.labels_[result.labels_ >= 0]).tolist()
    result.save(path := tmp_path_factory.getbasetemp() / "any.json")
    assert (ckmeans.load(path).predict(table) == result.labels_).all()


@pytest.mark.parametrize("options", [{}, {"k": 7, "trace": True}, {"k": range(4, 6)}])
def test_the_order_of_the_columns_changes_nothing(options, customers):
    rng = np.random.default_rng(0)
    table = customers.drop(columns=["name", "churn"]).assign(age=customers.age + rng.normal(0, 9, 300))
    table["tier"] = table.plan.map({"basic": 1, "family": 2, "senior": 5})  # the same again, as a number
    table["label"] = table.plan.str.upper() + "!"
    table = table.mask(rng.random(table.shape) < 0.1)
    results = [ckmeans.segment(table[names], **options) for names in (table.columns, table.columns[::-1])]
    first, second = (result.answer() for result in results)
    assert results[0].labels_.tolist() == results[1].labels_.tolist() == results[1].predict(table).tolist()
    assert first["columns"] == second["columns"][::-1] and first["columns_left_out"] == second["columns_left_out"]
    for key in ("sse", "stability"):
        assert first[key] == pytest.approx(second[key], rel=1e-9)
    np.testing.assert_allclose(results[0].cluster_centers_, results[1].cluster_centers_[:, ::-1], rtol=1e-9)
    for one, other in zip(first.get("trace", []), second.get("trace", []), strict=True):
        np.testing.assert_allclose(one["centers"], np.fliplr(other["centers"]), rtol=1e-9)


def test_principal_components_are_known_in_any_order():
    X = np.random.default_rng(0).normal(size=(200, 12)) * 0.7 ** np.arange(12)
    table = pd.DataFrame(X).add_prefix("PC").assign(size=X[:, 0] + 9).iloc[:, ::-1]
    result = ckmeans.segment(table, 2)
    assert (result.columns, result.scaling.kind) == (list(table)[1:], "none")


def test_a_code_for_unknown_is_a_blank_in_the_profiles(customers):
    known = customers.age.mask(np.arange(300) % 25 == 0)
    table = customers.assign(age=known.fillna(-9999))
    for source, name in ((table, "age"), (table[["age", "income", "visits"]].to_numpy(), "column 1")):
        (age,) = (each["all"] for each in ckmeans.segment(source, 3).answer()["profiles"] if each["column"] == name)
        assert [age["mean"], age["blank"]] == pytest.approx([known.mean(), 0.04])


def test_spreads_may_be_any_distance_apart(blobs):
    assert "over 1,000,000,000,000 times" in ckmeans.segment(blobs * [1e290, 1e-290], 3).answer()["scale_reason"]


def test_a_full_stop_makes_no_other_level(customers):
    plain = ckmeans.segment(customers, 3).answer()
    customers.loc[[4, 200], "plan"] += "."
    assert ckmeans.segment(customers, 3).answer()["profiles"] == plain["profiles"]
