"""The command's limits on size, its weights, and its classes of one column."""

import numpy as np
import pandas as pd
import pytest

import ckmeans


@pytest.fixture
def stores(save):
    random = np.random.default_rng(0)
    places = {"lat": random.normal(40, 4, 302), "lon": random.normal(179, 9, 302)}
    table = pd.DataFrame(places | {"sales": random.lognormal(3, 0.5, 302)}).round(3)
    return table, save(table.to_csv(index=False))


def test_equal_territories(stores, answer, run):
    found = answer(stores[1], "--geo", "lat,lon", "-k", 4, "--equal", "-o", "out")
    assert (found["sizes"], found["min_size"], found["max_size"]) == ([76, 76, 75, 75], 75, 76)
    assert np.bincount(pd.read_csv("out/labelled.csv")["cluster"]).tolist() == found["sizes"]
    assert ckmeans.load("out/model.json").estimator.max_size == 76
    assert "Each cluster has at most 80 rows." in run(stores[1], "-k", 4, "--max-size", 80).out
    assert "Each cluster has 151 rows." in run(stores[1], "-k", 2, "--equal").out


def test_equal_workloads(stores, answer):
    table, path = stores
    found = answer(path, "-k", 4, "--equal", "--weight", "sales", "-o", "out")
    labels = pd.read_csv("out/labelled.csv")["cluster"]
    assert (found["columns"], found["columns_left_out"]) == (["lat", "lon"], {"sales": "the weights"})
    np.testing.assert_allclose(found["weights"], np.bincount(labels, table.sales))
    np.testing.assert_allclose(found["weights"], table.sales.sum() / 4, atol=table.sales.max())
    assert found["centers"][0][0] == pytest.approx(np.average(table.lat, weights=table.sales * (labels == 0)))


def test_bad_limits_and_weights_are_refused(stores, run, refusal, save):
    assert "need 400 rows, but the total is 302" in refusal(stores[1], "-k", 4, "--min-size", 100)
    for options in (["--equal"], ["-k", 2, "--equal", "--max-size", 9], ["-k", 2, "--min-size", "nan"]):
        assert run(stores[1], *options).code == 2
    path = save("x,y,w\n1.5,2,1\n2.5,7,\n9.1,3,-2\n4.2,4,1\n")
    assert "column 'w' has no weight from 0 up in row 3, 4" in refusal(path, "-k", 2, "--weight", "w")


def test_one_column_gets_boundaries_and_classes_by_value(save, answer, run):
    path = save("price\n19.5\n-8\n10\n11\n20.5\n21\n19\n")
    found = answer(path, "-k", 3, "-o", "out")
    assert (found["edges"], found["sizes"]) == ([-8, 1.25, 15.25, 21], [1, 2, 4])
    assert ckmeans.load("out/model.json").predict([[-5], [12], [30]]).tolist() == [0, 1, 2]
    assert "Class boundaries: -8, 1.25, 15.25, 21." in run(path, "-k", 3).out


@pytest.mark.parametrize("options", [[], ["-k", 3, "--scale", "log"], ["-k", 3, "--equal"]])
def test_the_boundaries_give_the_labels_back(options, save, answer):
    random = np.random.default_rng(0)
    values = (random.choice([20, 50, 90], 300, p=[0.2, 0.5, 0.3]) + random.normal(size=300)).round(6)
    found = answer(save(pd.DataFrame({"value": values}).to_csv(index=False)), *options, "-o", "out")
    assert found["k"] == 3
    np.testing.assert_array_equal(
        pd.read_csv("out/labelled.csv").cluster, np.searchsorted(found["edges"][1:-1], values)
    )
