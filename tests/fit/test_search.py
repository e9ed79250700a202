"""Merging clusters to free centres, in the swap search and in mini-batches, does not depend on the units."""

import numpy as np
import pytest
import reference

from ckmeans import KMeans, MiniBatchKMeans

K = 20
RNG = np.random.default_rng(0)
X = RNG.standard_t(3, size=(900, 3))  # with heavy tails, no start is good enough, and swaps change the answer
WEIGHTS = 0.5 + RNG.random(900)

# Powers of two, which change no digit. 2 ** 330 is near 1e100, the limit for weights, and 2 ** 200 is near 1e60.
POWERS = [(330, 200), (330, 240), (330, 400), (-330, -240), (-330, -400), (330, -400), (-330, 400)]
POWERS += [(330, 900), (-330, -900)]  # where even a weight times a value leaves float64


def labels_of_a_stream(rows, weights):
    by_first_column = np.argsort(rows[:, 0])
    model = MiniBatchKMeans(K, init=rows[by_first_column[:K]])
    for batch in np.array_split(by_first_column, 7):
        model.partial_fit(rows[batch], sample_weight=weights[batch])
    return model.predict(rows)


@pytest.mark.parametrize(("weight_power", "value_power"), POWERS)
def test_extreme_weights_on_extreme_values_change_no_swap(weight_power, value_power):
    plain = KMeans(K).fit(X, sample_weight=WEIGHTS)
    scaled = KMeans(K).fit(np.ldexp(X, value_power), sample_weight=np.ldexp(WEIGHTS, weight_power))
    np.testing.assert_array_equal(scaled.labels_, plain.labels_)
    np.testing.assert_allclose(np.ldexp(scaled.cluster_centers_, -value_power), plain.cluster_centers_, atol=1e-12)


@pytest.mark.parametrize(("weight_power", "value_power"), POWERS)
def test_extreme_weights_on_extreme_sparse_values_change_no_swap(weight_power, value_power):
    csr = pytest.importorskip("scipy.sparse").csr_matrix
    scaled = KMeans(K).fit(csr(np.ldexp(X, value_power)), sample_weight=np.ldexp(WEIGHTS, weight_power))
    np.testing.assert_array_equal(scaled.labels_, KMeans(K).fit(csr(X), sample_weight=WEIGHTS).labels_)


@pytest.mark.parametrize(("weight_power", "value_power"), [(330, 200), (330, 300), (-330, -240), (-330, 530)])
def test_extreme_weights_on_extreme_values_change_no_merge_in_a_stream(weight_power, value_power):
    scaled = labels_of_a_stream(np.ldexp(X, value_power), np.ldexp(WEIGHTS, weight_power))
    np.testing.assert_array_equal(scaled, labels_of_a_stream(X, WEIGHTS))


@pytest.mark.parametrize("scale", [1e160, 1e-170])
def test_a_stream_finds_late_groups_even_where_float64_cannot_hold_the_sse(scale):
    rows, truth = reference.blobs(1200, 4, 6, 100)
    model = MiniBatchKMeans(6)
    for group in range(6):
        model.partial_fit(scale * rows[truth == group])
    assert reference.same_partition(model.predict(scale * rows), truth)
