"""`breaks` gives the best classes of one column, in rising order."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ckmeans import FewDistinctRowsWarning, KMeans, breaks


def test_edges_labels_centres_and_sse():
    edges, labels, centers, sse = breaks([19, 3, 10, 11], 2)
    assert edges.tolist() == [3, 13.5, 19]
    assert labels.tolist() == [1, 0, 0, 0]
    assert centers.tolist() == [8, 19]
    assert sse == 38


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.integers(-40, 40), min_size=1, max_size=40), st.sampled_from([0, 2.0**52]), st.data())
def test_the_edges_give_the_labels_back(numbers, offset, data):
    values = np.array(numbers) + offset
    k = data.draw(st.integers(1, len(set(numbers))))
    found = breaks(values, k)
    assert len(found.edges) == k + 1
    assert (np.diff(found.centers) > 0).all()
    np.testing.assert_array_equal(np.searchsorted(found.edges[1:-1], values), found.labels)


def test_weights_count_as_repeats():
    random = np.random.default_rng(0)
    values, counts = random.lognormal(size=200), random.integers(4, size=200)
    weighted = breaks(values, 6, sample_weight=counts)
    np.testing.assert_allclose(weighted.centers, breaks(np.repeat(values, counts), 6).centers)
    assert weighted.sse == KMeans(6).fit(values[:, None], sample_weight=counts).inertia_


def test_it_finds_k():
    random = np.random.default_rng(0)
    groups = random.integers(4, size=600)
    np.testing.assert_array_equal(breaks(20 * groups + random.normal(size=600)).labels, groups)
    assert len(breaks(random.normal(size=600)).centers) == 1


def test_it_takes_any_one_column():
    pandas = pytest.importorskip("pandas")
    series = pandas.Series([19, 3, 10, 11], index=[7, 5, 3, 1])
    for values in (series, series.astype("Int64"), series.to_frame(), tuple(series), series.to_numpy(np.float32)):
        assert breaks(values, 2).labels.tolist() == [1, 0, 0, 0]


def test_too_few_values_give_fewer_classes():
    with pytest.warns(FewDistinctRowsWarning, match="only 2 distinct"):
        assert breaks([4, 1, 4], 3).edges.tolist() == [1, 2.5, 4]


@pytest.mark.parametrize(
    ("values", "k", "message"),
    [
        ([[1, 2], [3, 4]], 2, r"one column of numbers, but has shape \(2, 2\)"),
        (5, 1, "one column of numbers"),
        ([1, np.nan, 3], 2, "values .*row 1"),
        ([1, 2], 3, "k=3 is more than the 2 values"),
        ([1, 2], 0, "k must be"),
        ([], 1, "values"),
    ],
)
def test_bad_input_is_named(values, k, message):
    with pytest.raises(ValueError, match=message):
        breaks(values, k)
