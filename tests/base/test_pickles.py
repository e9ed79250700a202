"""Estimators that earlier releases pickled still open whole, and answer as they did.

Each file holds a model of examples/points.txt, with that release's answers for PROBES. Never rewrite these files.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SAVED = Path(__file__).parent / "saved"
PROBES = np.indices((15, 15)).reshape(2, -1).T.astype(float)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["array", "named"])
def unpickle(request):
    def load(name):
        record = pickle.loads((SAVED / f"{name}-{request.param}-0.1.0.pickle").read_bytes())
        return record, PROBES if request.param == "array" else pd.DataFrame(PROBES, columns=["x", "y"])

    return load


@pytest.mark.parametrize("name", ["KMeans", "MiniBatchKMeans", "AutoKMeans"])
def test_a_pickle_predicts_as_before_and_can_be_saved_or_fitted_again(unpickle, name, tmp_path):
    record, probes = unpickle(name)
    model = record["model"]
    assert type(model).__name__ == name
    assert len(model.labels_) == 13
    np.testing.assert_array_equal(model.predict(probes), record["predicted"])
    model.save(tmp_path / "model.json")
    assert len(model.fit(probes).labels_) == len(probes)


def test_a_pickled_stream_goes_on_where_it_stopped(unpickle):
    record, probes = unpickle("MiniBatchKMeans")
    np.testing.assert_allclose(
        record["model"].partial_fit(probes).cluster_centers_, record["centers_after_probes"], 1e-12
    )


def test_a_pickled_search_for_k_still_cuts_and_explains(unpickle):
    record, _ = unpickle("AutoKMeans")
    np.testing.assert_array_equal(record["model"].cut(2), record["cut_in_two"])
    assert record["model"].summary() == record["summary"]
