"""The command clusters measurements, and accounts for every other column and row."""

import numpy as np
import pytest


def test_columns_that_are_no_measurements_are_left_out_with_a_reason(shops, answer, save):
    rng = np.random.default_rng(1)
    table = shops.assign(
        CustomerID=rng.permutation(5000)[:36],
        n=np.delete(np.arange(38), [5, 20]),
        opened="2024-01-31",
        year=rng.integers(2007, 2010, 36),
        order_date=rng.integers(44_000, 45_000, 36),
        floor=1,
        notes=None,
        rare=[1.5, 2.5, *[None] * 34],
        cluster=rng.integers(0, 3, 36),
        salary_per_year=20_000 + rng.permutation(30_000)[:36],  # whole and all different, yet a measurement
        number_of_staff=rng.integers(1, 90, 36),
    )
    found = answer(save(table.to_csv(index=False)), "-k", 3)
    assert found["columns"] == ["revenue", "visits", "balance", "salary_per_year", "number_of_staff"]
    assert found["columns_left_out"] == {
        "shop_id": "an ID, by its name",
        "name": "text",
        "area": "a code: it has leading zeros",
        "CustomerID": "an ID, by its name",
        "n": "an ID: it counts up",
        "opened": "dates",
        "year": "dates",
        "order_date": "dates",
        "floor": "constant",
        "notes": "empty",
        "rare": "missing in 34 of 36 rows",
        "cluster": "an earlier result",
    }


def test_two_runs_of_whole_numbers_are_no_id(answer, save):
    assert answer(save("\n".join(map(str, [*range(20), *range(100, 120)]))), "-k", 2)["centers"] in (
        [[9.5], [109.5]],
        [[109.5], [9.5]],
    )


@pytest.mark.parametrize("spelling", ["", "NA", "n/a", "NaN", "null", "#N/A", "-", "?", " None "])
def test_a_missing_cell_is_filled_or_costs_only_its_row(spelling, shops, answer, save):
    table = shops.astype(object)
    table.loc[4, "visits"] = spelling
    found = answer(save(table.to_csv(index=False)), "-k", 3)
    assert (found["sizes"], found["blanks"], found["warnings"]) == ([16, 12, 8], {"visits": 1}, [])
    found = answer("table.csv", "-k", 3, "--blanks", "skip")
    assert found["rows_left_out"] == {"missing cells": {"count": 1, "rows": [6]}}
    assert "visits" in found["columns"] and not found["warnings"]


@pytest.mark.parametrize("row", [0, 7, 35])
@pytest.mark.parametrize("word", ["twelve", "#DIV/0!", "inf", "-1.79e308"])
def test_a_stray_word_is_reported_by_row(row, word, shops, run, save):
    table = shops.astype(object)
    table.loc[row, "visits"] = word
    result = run(save(table.to_csv(index=False)), "-k", 3)
    assert "Used 3 columns: revenue, visits, balance." in result.out
    assert f"row {row + 2} ('{word}')" in result.err and "'visits'" in result.err


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        (["--columns", "balance", "shop_id"], ["balance", "shop_id"]),
        (["--columns", "Revenue, visits"], ["revenue", "visits"]),
        (["--columns", "4,6"], ["revenue", "balance"]),
        (["--drop", "visits"], ["revenue", "balance"]),
    ],
)
def test_choosing_columns(options, columns, shops, answer, save):
    assert answer(save(shops.to_csv(index=False)), "-k", 3, *options)["columns"] == columns


def test_a_wrong_choice_gets_one_line(shops, refusal, save):
    path = save(shops.to_csv(index=False))
    assert refusal(path, "--columns", "revenu") == "ckmeans: no column is named 'revenu'; did you mean 'revenue'?"
    assert "there are shop_id, name" in refusal(path, "--drop", "zzz")
    assert "'name' holds no numbers" in refusal(path, "--columns", "name")
    assert "only 36 rows" in refusal(path, "-k", 37)


def test_numbers_that_name_a_record_are_ids(shops, answer, save):
    rng = np.random.default_rng(2)
    ids = {name: rng.integers(10_000, 99_999, 36) for name in ("Account", "Invoice #", "Postal")}
    counts = {"Invoices #": rng.integers(1, 90, 36), "Order": rng.integers(5, 5000, 36)}
    found = answer(save(shops.assign(**ids, **counts).to_csv(index=False)), "-k", 3)
    assert found["columns"] == ["revenue", "visits", "balance", *counts]


def test_subtotals_get_no_cluster_but_a_name_alone_is_no_total(answer, save):
    rows = [
        *("North,10,1,5%", "North,12,2,7%", "North Total,22,3,6%"),
        *("South,100,9,1%", "South,110,8,3%", "South Total,210,17,2%", "Mainland Total,232,20,4%"),
        *("Isles,7,1,2%", "Total Care Ltd,9,4,3%", "Isles,8,2,9%", "Isles,6,3,1%", "Isles,5,3,4%"),
    ]
    found = answer(save("\n".join(["region,sales,shops,margin", *rows])), "-k", 2)
    assert found["rows_left_out"] == {"totals": {"count": 3, "rows": [4, 7, 8]}}


@pytest.mark.parametrize("option", [["--columns", "revenue", "balance"], ["--drop", "visits"]])
def test_the_file_may_follow_a_list_of_columns(option, shops, answer, save):
    assert answer("-k", 3, *option, save(shops.to_csv(index=False)))["columns"] == ["revenue", "balance"]


def test_a_saved_index_phones_and_months_are_no_measurements(shops, answer, save):
    rng = np.random.default_rng(3)
    phones = [f"+1415555{number}" for number in rng.integers(1000, 9999, 36)]
    table = shops.assign(Mobile=phones, Month=rng.integers(202301, 202313, 36), FY=rng.integers(2021, 2025, 36))
    found = answer(save(table.sort_values("revenue").to_csv()), "-k", 3)
    assert found["columns"] == ["revenue", "visits", "balance"]


def test_compass_points_give_degrees_their_sign(answer, save):
    path = save("lat,lon\n40.7°N,74.0° W\n40.7 N,74W\n33.9 S,151.2 E\n")
    found = answer(path, "--geo", "lat,lon", "-k", 2, "-o", "out")
    np.testing.assert_allclose(found["centers"], [[40.7, -74], [-33.9, 151.2]])
    assert answer("predict", "out/model.json", path)["labels"] == [0, 0, 1]
