"""What the manual promises of distances on another instruction set: the same to rounding, if not the same bits."""

import numpy as np
import pytest
import reference

from ckmeans import AutoKMeans, KMeans


@pytest.mark.parametrize(("dtype", "rounding"), [(np.float32, 1e-6), (np.float64, 1e-14)])
@pytest.mark.parametrize("d", [2, 7, 40, 300])
def test_transform_is_exact_to_rounding(isa, dtype, rounding, d):
    X = reference.blobs(500, d, 9, dtype=dtype)[0] + dtype(1000)
    model = KMeans(9).fit(X)
    np.testing.assert_allclose(model.transform(X), reference.distances(X, model.cluster_centers_), rounding)


def test_so_are_the_distances_in_links(isa):
    model = AutoKMeans().fit(reference.blobs(500, 20, 4)[0])
    between = reference.distances(model.piece_centers_, model.piece_centers_)
    np.testing.assert_allclose(model.links_["cd"], between[model.links_["a"], model.links_["b"]], 1e-14)
