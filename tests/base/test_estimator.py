"""KMeans stands in for scikit-learn's."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from reference import blobs, same_partition
from sklearn.base import clone, is_clusterer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks as checks

from ckmeans import KMeans

X, TRUTH = blobs(300, 3, 4)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# scikit-learn's own KMeans fails these too: repeating a row changes the random draws.
EXPECTED = {f"check_sample_weight_equivalence_on_{kind}_data": "as in scikit-learn" for kind in ("dense", "sparse")}


def test_scikit_learns_checks_pass():
    results = checks.check_estimator(KMeans(3), expected_failed_checks=EXPECTED, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize(
    "check",
    [
        checks.check_clustering,
        checks.check_clusterer_compute_labels_predict,
        checks.check_non_transformer_estimators_n_iter,
        checks.check_dataframe_column_names_consistency,
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
    ],
)
def test_so_do_those_that_it_runs_only_on_its_own_classes(check):
    check("KMeans", KMeans(3))


def test_it_takes_every_argument_of_scikit_learns():
    assert set(inspect.signature(sklearn.cluster.KMeans).parameters) <= set(KMeans().get_params())


def test_it_agrees_with_scikit_learn_from_the_same_start():
    ours, theirs = (kind(6, init=X[:6], n_init=1, tol=0).fit(X) for kind in (KMeans, sklearn.cluster.KMeans))
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X))
    assert ours.score(X) == pytest.approx(theirs.score(X))


def test_it_works_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), KMeans()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [2, 4]}, cv=2).fit(pd.DataFrame(X, columns=list("abc")))
    assert same_partition(search.best_estimator_[-1].labels_, TRUTH)
    assert list(search.transform(X)) == ["kmeans0", "kmeans1", "kmeans2", "kmeans3"]
    assert is_clusterer(pipeline)


def test_it_pickles_clones_and_prints():
    model = KMeans(4, n_init=2).fit(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.labels_)
    assert not hasattr(clone(model), "labels_")
    assert repr(clone(model)) == "KMeans(n_clusters=4, n_init=2)"


def test_it_needs_numpy_alone():
    script = """
import sys
before = set(sys.modules)
import ckmeans
ckmeans.KMeans(2).fit_transform([[0], [1], [5]])
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {name for name in loaded if "cython" not in name and not name.startswith("_")} == {"ckmeans", "numpy"}
