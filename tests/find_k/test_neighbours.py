"""The search for nearest rows is exact, and tells random rows from evenly spaced ones."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import awkward, distances

from ckmeans._find_k.neighbours import find_neighbours


@settings(max_examples=40)
@given(
    st.sampled_from(["blobs", "uniform", "lattice", "far apart", "uneven"]),
    st.sampled_from([2, 30, 66, 700]),
    st.sampled_from([1, 2, 5, 30]),
    st.integers(0, 1000),
)
def test_the_nearest_rows_are_those_of_a_full_table(kind, n, d, seed):
    X = awkward(kind, n, d, np.float64, np.random.default_rng(seed))
    table = distances(X, X)
    np.fill_diagonal(table, np.inf)
    neighbours = find_neighbours(X, 64, 2)
    rounding = 0.02 * neighbours.radius(4)[:, None] + 1e-6 * neighbours.reach  # of float32, where that is used
    assert (abs(neighbours.reach - np.sort(table)[:, : min(64, n - 1)]) <= rounding).all()
    assert (abs(neighbours.reach - np.take_along_axis(table, neighbours.found, 1)) <= rounding).all()


def test_dispersion_is_one_for_random_rows_and_low_for_a_lattice():
    rng = np.random.default_rng(0)
    lattice = np.mgrid[:40, :40].reshape(2, -1).T + rng.normal(0, 0.1, (1600, 2))
    assert find_neighbours(rng.random((1600, 2)), 8, 1).dispersion > 0.95
    assert find_neighbours(lattice, 8, 1).dispersion < 0.4
