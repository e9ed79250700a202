"""A model tells which rows are unusual, and when new rows are not of the kind that it was fitted on."""

from itertools import product

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import ckmeans


def test_unusual_rows_come_in_order_with_their_columns(customers, answer):
    customers.loc[10, "age"] = 2
    customers.loc[200, "income"] = 666_666
    customers.loc[280, "visits"] = 62
    customers.to_csv("t.csv", index=False)
    expected = [(202, "income"), (282, "visits"), (12, "age")]
    for found in (answer("t.csv", "-k", 3, "-o", "out"), answer("predict", "out/model.json", "t.csv")):
        assert [(each["row"], each["column"]) for each in found["unusual"]] == expected
    assert found["far_rows"] == [202] and found["drift"] == []


def test_at_most_1000_unusual_rows_are_listed():
    X = np.random.default_rng(0).normal(size=(12_000, 3))
    X[:1100, 0] = -9999
    found = ckmeans.segment(X, 2).answer()
    assert len(found["unusual"]) == 1000 < 1100 <= found["n_unusual"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda table: table.assign(income=table.income / 1000), "'income' is lower"),
        (lambda table: table.assign(income=table.income * 1000), "'income' is out of range"),
        (lambda table: table.assign(plan="new"), "'plan' is blank or unknown"),
        (lambda table: table.assign(age=table.age.mean() + table.age / 100), "'age' varies less"),
    ],
)
def test_predict_warns_of_drift(change, words, customers):
    with pytest.warns(UserWarning, match=f"drifted from those of the fit: {words}$"):
        ckmeans.segment(customers, 3).predict(change(customers))


@pytest.mark.filterwarnings("error")
def test_rows_like_the_fits_give_no_warning(customers):
    result = ckmeans.segment(customers[::2], 3)
    for seed, size in enumerate([1, 5, 20, 50, 150] * 4):
        assert result.predict(customers[1::2].sample(size, random_state=seed)).min() >= 0


@pytest.mark.parametrize(("name", "unit"), [("weight", " kg"), ("weight (kg)", "")])
def test_another_unit_is_refused(name, unit, run, refusal, answer, save):
    run(
        save(f"{name},height\n" + "".join(f"{w}{unit},{h}\n" for w, h in [(50, 150), (52, 155), (90, 190), (95, 185)])),
        "-k",
        2,
        "-o",
        "out",
    )
    line = refusal("predict", "out/model.json", save(f"{name},height\n100 lb,150\n"))
    assert f"column {name!r} is in lb" in line
    assert answer("predict", "out/model.json", save(f"{name},height\n51 kg,150\n"))["far_rows"] == []


@pytest.mark.parametrize(
    ("kind", "weight"),
    [*product([ckmeans.KMeans, ckmeans.AutoKMeans], [1 / 300, 1000, "dask"]), (ckmeans.MiniBatchKMeans, 1000)],
)
def test_far_rows_do_not_depend_on_the_weights_or_the_storage(kind, weight, blobs, answer):
    X = blobs.to_numpy()
    model = kind() if kind is ckmeans.AutoKMeans else kind(3)
    if weight == "dask":
        model.fit(da.from_array(X, 100), sample_weight=np.full(300, 2.0))
    else:
        model.fit(X, sample_weight=np.full(300, weight))
    model.save("m.json")
    pd.concat([blobs, pd.DataFrame({"x": [-42], "y": [0]})]).to_csv("t.csv", index=False)
    assert answer("predict", "m.json", "t.csv")["far_rows"] == [302]
