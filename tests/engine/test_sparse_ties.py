"""A sparse row's near-ties go the way that the dense row's do, since both get the same bits for their squares."""

import numpy as np
import pytest

from ckmeans import KMeans

sparse = pytest.importorskip("scipy.sparse")


@pytest.mark.parametrize("step", [1, 37, 32], ids=["adjacent columns", "scattered", "all in one lane"])
def test_centres_that_differ_only_by_rounding_win_the_same_rows(step):
    generator = np.random.default_rng(0)
    d, k, n = 20_011, 8, 60
    columns = (d - 1 - step * np.arange(400))[::-1]
    values = generator.random(300)
    centers = np.zeros((k, d))
    for center in centers:  # equally far from any row in exact arithmetic
        center[columns[100:]] = generator.permutation(values)
    X = np.zeros((n, d))
    X[:, columns[:100]] = generator.random((n, 100))
    model = KMeans(k, init=centers, n_init=1).fit(centers)

    labels = model.predict(X)
    assert len(set(labels)) > 1
    np.testing.assert_array_equal(model.predict(sparse.csr_array(X)), labels)
