"""The sdist builds a wheel, and in a clean environment that wheel does the main job and can be embedded."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging
ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8", errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    return tmp_path_factory.mktemp("elsewhere")


@pytest.fixture(scope="module")
def wheel(request, elsewhere):
    if given := request.config.getoption("--wheel"):
        return Path(given).resolve()
    run(sys.executable, "-m", "build", "--outdir", "dist", ROOT, cwd=elsewhere)  # the sdist, then a wheel from it
    return next(elsewhere.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def python(wheel, elsewhere):
    """A new environment's Python, with the wheel and NumPy alone."""
    run(sys.executable, "-m", "venv", "venv", cwd=elsewhere)
    python = elsewhere / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    run(python, "-m", "pip", "install", "--no-compile", wheel, cwd=elsewhere)
    return python


def test_the_wheel_is_small_typed_and_holds_no_source_but_the_api(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    assert wheel.stat().st_size < 3e6
    assert "-cp311-abi3-" in wheel.name or sysconfig.get_config_var("Py_GIL_DISABLED")
    assert {"ckmeans/py.typed", "ckmeans/_fit/bindings.pyi", "ckmeans/_engine/runtime/dispatch.pyi"} <= names
    assert [name for name in names if name.endswith((".c", ".h", ".pyx", ".pxi", ".pxd"))] == ["ckmeans/cython_api.pxd"]
    assert all(name.startswith(("ckmeans/", "ckmeans_nd-")) for name in names)  # so no library is bundled


def test_numpy_alone_is_enough_to_fit(python, elsewhere, examples):
    script = """
import json, sys, numpy, ckmeans
assert ckmeans.__file__.startswith(sys.prefix)
model = ckmeans.KMeans(3).fit(numpy.loadtxt(sys.argv[1])[:, -2:])
print(json.dumps([len(model.cluster_centers_), model.inertia_]))
"""
    assert json.loads(run(python, "-c", script, examples / "points.txt", cwd=elsewhere)) == [3, pytest.approx(38.8)]


def test_another_extension_builds_against_it_and_gets_the_labels_of_kmeans(python, elsewhere, examples):
    shutil.copytree(examples / "embedding", elsewhere / "client", ignore=shutil.ignore_patterns("build", "*.egg-info"))
    run(python, "-m", "pip", "install", "--no-compile", "Cython", "setuptools>=77", cwd=elsewhere)
    run(python, "-m", "pip", "install", "--no-build-isolation", "./client", cwd=elsewhere)
    assert run(python, "-m", "product_quantiser", cwd=elsewhere).startswith("256 bytes became 8, and 1.")

    script = """
import numpy as np, product_quantiser as pq
from ckmeans import KMeans

X = np.random.default_rng(0).random((5000, 24), np.float32)
for parts in (1, 6):
    books, codes = pq.train(X, parts, entries=50, seed=4)
    np.testing.assert_array_equal(pq.encode(X, books), codes)
    for part, rows in enumerate(pq.split(X, parts)):
        model = KMeans(50, random_state=4).fit(rows)
        np.testing.assert_array_equal(codes[:, part], model.labels_)
        np.testing.assert_array_equal(books[part], model.cluster_centers_)
X[7, 9] = np.nan
try:
    pq.train(X, 6)
except ValueError as error:
    print(error)
"""
    assert run(python, "-c", script, cwd=elsewhere).startswith("part 2: the rows or the centres contain NaN")
