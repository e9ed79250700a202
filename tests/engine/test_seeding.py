"""Greedy k-means++ finds every row that a seed wins, on every instruction set and thread count."""

import numpy as np
import pytest

from ckmeans._engine.runtime import dispatch
from ckmeans._fit import bindings


@pytest.mark.parametrize(("d", "dtype"), [(6, np.float64), (50, np.float32)])
def test_seeds_among_rows_with_marks_are_every_distinct_row_in_one_order(isa, d, dtype):
    """A row that a seed had won unnoticed would be drawn again."""
    rng = np.random.default_rng(0)
    distinct = rng.normal(size=(120, d)).astype(dtype)
    distinct[:, :2][rng.random((120, 2)) < 0.4] = -9999
    X = distinct[rng.permutation(1200) % 120]
    seeds = bindings.seed(X, None, 120, 1, 1)
    np.testing.assert_array_equal(np.unique(seeds, axis=0), np.unique(distinct, axis=0))
    dispatch.use("plain")
    np.testing.assert_array_equal(bindings.seed(X, None, 120, 1, 3), seeds)
