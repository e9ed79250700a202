"""Every spelling of a number gives that number, and nothing else passes for one."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckmeans._table.numbers import is_missing, is_number, read_numbers


@given(
    cents=st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    marks=st.sampled_from([("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), (" ", ","), ("\u202f", ",")]),
    negative=st.sampled_from(["-{}", "({})", "\N{MINUS SIGN}{}"]),
    unit=st.sampled_from(["{}", "${}", "{} €", "{}%", "{} kg", "{} m²"]),
)
def test_spelled_numbers_read_back(cents, marks, negative, unit):
    def spell(value):
        text = unit.format(f"{abs(value):,.2f}".translate({ord(","): marks[0], ord("."): marks[1]}))
        return negative.format(text) if value < 0 else text

    values = [cent / 100 for cent in cents]
    assert read_numbers(pa.array(map(spell, values)), marks[1]).values.tolist() == values


@given(st.lists(st.text("019.,-+e ($%a\uff15", max_size=6), min_size=1, max_size=5), st.sampled_from(".,"))
def test_a_cell_is_a_number_or_missing_or_a_stray(cells, mark):
    numbers = read_numbers(pa.array(cells), mark)
    for cell, value, stray in zip(cells, numbers.values, numbers.strays, strict=True):
        assert [np.isfinite(value), is_missing(cell), stray].count(True) == 1
        assert is_number(cell) or np.isnan(value)


@pytest.mark.parametrize("cell", ["2024-01-31", "31.01.2024", "10:30", "1-2", "1/2", "1,2,3", "N1A1", "<5", "1_000"])
def test_lookalikes_are_no_numbers(cell):
    assert not is_number(cell)


def test_another_unit_is_a_stray():
    assert read_numbers(pa.array(["5 m", "6m", "7", "8 mm", "9 km"]), ".").strays.tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("cells", "mark", "values"),
    [
        ([" $1,200.00 ", " $-   ", " $(300.50)", "$    52.10", "$ (1,000)"], ".", [1200, 0, -300.5, 52.1, -1000]),
        (["1.200,00 €", " -   € ", "(300,50) €"], ",", [1200, 0, -300.5]),
        (["1.5K", "950", "3.25M", "2k", "7K"], ".", [1500, 950, 3.25e6, 2000, 7000]),
        (["$1.5M", "$900K", "$2m", "$1.5 bn", "($3B)", "$12"], ".", [1.5e6, 9e5, 2e6, 1.5e9, -3e9, 12]),
        (["1,5M €", "20k€", "12 €"], ",", [1.5e6, 2e4, 12]),
        (["300 K", "280 K", "5K"], ".", [300, 280, 5000]),
        (["5", "7", "14B", "3m"], ".", [5, 7, np.nan, np.nan]),
        (["$5/kg", "$6/kg", "$3/lb"], ".", [5, 6, np.nan]),
        (["5%", "0.5%", "50%", "8%", "0.07", "7", "0"], ".", [5, 0.5, 50, 8, np.nan, 7, 0]),
    ],
)
def test_money_and_shares_as_businesses_write_them(cells, mark, values):
    numbers = read_numbers(pa.array(cells), mark)
    np.testing.assert_array_equal(numbers.values, values)
    np.testing.assert_array_equal(numbers.strays, np.isnan(values))
