"""The functions that other extensions cimport, called here through the pointers that Cython would hand them."""

import ctypes
import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import problems

from ckmeans import KMeans, cython_api

pytestmark = pytest.mark.filterwarnings("ignore::ckmeans.FewDistinctRowsWarning")
some = settings(max_examples=settings().max_examples * 2 // 5)

# Compiled clients hold these. Add to them, but never change or remove one.
CONSTANTS = {
    "DEFAULT": -1,
    "OK": 0,
    "NO_MEMORY": 1,
    "NOT_FINITE": 2,
    "TOO_WIDE": 3,
    "BAD_SIZE": 4,
    "BAD_POINTER": 5,
    "BAD_WEIGHT": 6,
    "BAD_LABEL": 7,
    "BAD_OPTION": 8,
}
ROWS = {"X": "real const *", "n": "int64_t", "d": "int64_t"}
WEIGHTED = {**ROWS, "weights": "double const *"}
PARAMETERS = {
    "assign": {**ROWS, "centers": "real const *", "k": "int64_t", "threads": "int", "labels": "int32_t *"},
    "update": WEIGHTED
    | {"labels": "int32_t const *", "k": "int64_t", "threads": "int", "centers": "real *", "totals": "double *"},
    "sse": WEIGHTED
    | {"centers": "real const *", "k": "int64_t", "labels": "int32_t const *", "threads": "int", "sse": "double *"},
    "seed": WEIGHTED | {"k": "int64_t", "seed": "uint64_t", "threads": "int", "centers": "real *"},
    "fit": WEIGHTED
    | {"k": "int64_t", "start": "real const *", "runs": "int64_t", "max_iter": "int64_t", "tol": "double"}
    | {"seed": "uint64_t", "threads": "int", "centers": "real *", "labels": "int32_t *", "sse": "double *"}
    | {"iterations": "int64_t *", "found": "int64_t *"},
    "fit_fast": WEIGHTED
    | {"k": "int64_t", "seed": "uint64_t", "threads": "int", "centers": "real *", "labels": "int32_t *"}
    | {"sse": "double *", "found": "int64_t *"},
}
SCALARS = {"int": ctypes.c_int, "int64_t": ctypes.c_int64, "uint64_t": ctypes.c_uint64, "double": ctypes.c_double}

capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def exported(name, *types):
    """A function that releases the GIL while it runs."""
    capsule = cython_api.__pyx_capi__[name]
    return ctypes.CFUNCTYPE(*types)(capsule_pointer(capsule, capsule_name(capsule)))


def bound(name, rows, k, **given):
    """Return the call, ready to be made, and every argument: those not given are defaults or fresh outputs."""
    n, d = rows.shape
    values = {"X": rows, "n": n, "d": d, "k": k, "weights": None, "start": None, "runs": 1, "seed": 0}
    values |= {"threads": -1, "max_iter": -1, "tol": -1, "sse": np.zeros(1), "labels": np.zeros(n, np.int32)}
    values |= {"centers": np.full((k, d), np.nan, rows.dtype), "totals": np.zeros(k)}
    values |= {"iterations": np.zeros(1, np.int64), "found": np.zeros(1, np.int64)}
    values |= {key.removesuffix("_"): value for key, value in given.items()}
    types = [SCALARS.get(kind, ctypes.c_void_p) for kind in PARAMETERS[name].values()]
    arguments = [
        values[key].ctypes.data if type(values[key]) is np.ndarray else values[key] for key in PARAMETERS[name]
    ]
    return partial(exported(f"{name}_f{8 * rows.itemsize}", ctypes.c_int, *types), *arguments), values


def call(name, rows, k, **given):
    """Return the status's name, and every argument."""
    function, values = bound(name, rows, k, **given)
    return {number: word for word, number in CONSTANTS.items()}[function()], values


def result(name, rows, k, **given):
    status, values = call(name, rows, k, **given)
    assert status == "OK"
    return values


def test_signatures_and_constants_never_change():
    expected = {"message": "char const *(int)"}
    for name, parameters in PARAMETERS.items():
        for suffix, real in (("f32", "float"), ("f64", "double")):
            expected[f"{name}_{suffix}"] = f"int ({', '.join(parameters.values()).replace('real', real)})"
    assert {name: capsule_name(capsule).decode() for name, capsule in cython_api.__pyx_capi__.items()} == expected

    declarations = Path(cython_api.__file__).with_name("cython_api.pxd").read_text()
    assert {name: int(value) for name, value in re.findall(r"(?m)^    (\w+) = (-?\d+)", declarations)} == CONSTANTS
    for name, parameters in re.findall(r"(?s)cdef int (\w+)_f\d\d\((.*?)\) noexcept nogil", declarations):
        assert re.findall(r"(\w+),", parameters) == list(PARAMETERS[name])


def test_each_status_has_its_own_message():
    message = exported("message", ctypes.c_char_p, ctypes.c_int)
    assert len({message(status) for status in CONSTANTS.values()}) == len(CONSTANTS)


@some
@given(problem=problems(), weighted=st.booleans(), started=st.booleans(), runs=st.integers(1, 2))
def test_a_fit_is_that_of_kmeans_bit_for_bit(problem, weighted, started, runs):
    X, k, rng = problem
    weights = rng.choice([0.5, 1, 30], len(X)) if weighted else None
    start = X[rng.choice(len(X), k, replace=False)] if started else None
    settings = {"init": start} if started else {"n_init": runs}
    model = KMeans(k, random_state=7, **settings).fit(X, sample_weight=weights)
    fit = result("fit", X, k, weights=weights, start=start, runs=runs, seed=7)
    np.testing.assert_array_equal(fit["labels"], model.labels_)
    np.testing.assert_array_equal(fit["centers"][: fit["found"][0]], model.cluster_centers_)
    assert (fit["sse"][0], fit["iterations"][0]) == (model.inertia_, model.n_iter_)
    np.testing.assert_array_equal(result("assign", X, k, centers=fit["centers"])["labels"], model.labels_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_fast_fit_is_that_of_kmeans_bit_for_bit(dtype):
    X = reference.blobs(3000, 9, 40, dtype=dtype)[0]
    weights = 1.0 + np.arange(3000) % 4
    model = KMeans(300, effort="fast", random_state=7).fit(X, sample_weight=weights)
    fit = result("fit_fast", X, 300, weights=weights, seed=7)
    np.testing.assert_array_equal(fit["labels"], model.labels_)
    np.testing.assert_array_equal(fit["centers"], model.cluster_centers_)
    assert (fit["sse"][0], fit["found"][0]) == (model.inertia_, 300)
    assert call("fit_fast", X, 3001)[0] == "BAD_SIZE"


def test_a_fit_heeds_its_limits_needs_only_centers_and_may_work_in_place():
    X = np.random.default_rng(0).random((500, 3))
    unwanted = dict.fromkeys(["labels", "sse", "iterations", "found"])
    for limits in ({"max_iter": 2}, {"tol": 0.05}, {"tol": 0}):
        centers = X[:9].copy()
        result("fit", X, 9, start=centers, centers=centers, **limits, **unwanted)
        np.testing.assert_array_equal(centers, KMeans(9, init=X[:9], **limits).fit(X).cluster_centers_)


@some
@given(problem=problems(), weighted=st.booleans())
def test_update_and_sse_follow_any_labels(isa, problem, weighted):
    X, k, rng = problem
    weights = rng.choice([0, 0.5, 30], len(X)) if weighted else np.ones(len(X))
    weights[0] = 1
    labels = rng.integers(k, size=len(X), dtype=np.int32)
    update = result("update", X, k, weights=weights if weighted else None, labels=labels)
    np.testing.assert_allclose(update["totals"], np.bincount(labels, weights, k))
    assert np.isnan(update["centers"][update["totals"] == 0]).all()
    for c in np.flatnonzero(update["totals"])[:20]:
        mine = (labels == c) & (weights > 0)
        error = update["centers"][c] - np.average(X[mine].astype(float), 0, weights[mine])
        assert abs(error).max() <= max(1e-12, np.finfo(X.dtype).eps) * abs(X[mine]).max()

    centers = X[rng.choice(len(X), k)]
    for chosen in (labels, None):
        owners = result("assign", X, k, centers=centers)["labels"] if chosen is None else chosen
        with np.errstate(over="ignore"):
            expected = reference.sse(X[weights > 0], centers, owners[weights > 0], weights[weights > 0])
        sse = result("sse", X, k, weights=weights, centers=centers, labels=chosen)["sse"][0]
        assert sse == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_seeds_are_weighty_rows_one_from_each_clear_group(dtype):
    X, truth = reference.blobs(900, 6, 9, 100, dtype=dtype)
    seeds = result("seed", X, 8, weights=(truth != 8) * 1.0, seed=3)["centers"]
    assert sorted(truth[(seed == X).all(axis=1)][0] for seed in seeds) == list(range(8))


def test_threads_of_the_client_get_the_same_fit():
    X = reference.blobs(20_000, 12, 30, 2)[0]
    with ThreadPoolExecutor(4) as threads:
        fits = list(threads.map(lambda count: result("fit", X, 30, threads=count), [1, 2, 3, -1] * 2))
    assert len({fit["labels"].tobytes() + fit["centers"].tobytes() for fit in fits}) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [8, 40])  # with swaps, and with empty clusters to refill
def test_a_fit_runs_to_its_end_while_another_thread_holds_the_gil(dtype, k):
    X = np.random.default_rng(0).integers(30, size=(200_000, 1)).astype(dtype)
    fit, values = bound("fit", X, k, runs=5)
    client, interval = threading.Thread(target=fit), sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so the GIL comes back here only as the call begins, and then stays
    try:
        client.start()
        deadline = time.monotonic() + 30
        while not values["found"][0] and time.monotonic() < deadline:
            pass
        found = values["found"][0]
    finally:
        sys.setswitchinterval(interval)
        client.join()
    assert found == min(k, 30)


SMALL = np.arange(40.0).reshape(20, 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("status", "names", "fault"),
    [
        *(("BAD_SIZE", PARAMETERS, {size: value}) for size in ("n", "d", "k_") for value in (0, -1, 1 << 62)),
        ("BAD_SIZE", ["seed", "fit"], {"n": 2}),
        *(("BAD_POINTER", PARAMETERS, {name: None}) for name in ("X", "centers")),
        ("BAD_POINTER", PARAMETERS, {"X": SMALL.ctypes.data + 1}),
        ("BAD_POINTER", ["assign", "update"], {"labels": None}),
        ("BAD_POINTER", ["sse"], {"sse": None}),
        *(("BAD_WEIGHT", list(PARAMETERS)[1:], {"weights": np.r_[[1] * 19, w]}) for w in (-1.0, np.nan, np.inf, 1e200)),
        ("BAD_WEIGHT", list(PARAMETERS)[1:], {"weights": np.zeros(20)}),
        *(("BAD_LABEL", ["update", "sse"], {"labels": np.int32([0] * 19 + [label])}) for label in (-1, 3)),
        ("BAD_OPTION", PARAMETERS, {"threads": 0}),
        *(("BAD_OPTION", ["fit"], fault) for fault in ({"runs": 0}, {"max_iter": 0}, {"tol": -0.5}, {"tol": np.nan})),
    ],
)
def test_a_bad_argument_gets_its_status(dtype, status, names, fault):
    X = SMALL.astype(dtype)
    for name in names:
        assert call(name, X, 3, **{"centers": X[:3].copy(), **fault})[0] == status, name


@some
@given(problem=problems(), value=st.sampled_from([np.nan, np.inf, -np.inf]))
def test_a_bad_cell_gets_its_status(problem, value):
    X, k, rng = problem
    centers = X[:k].copy()
    centers[tuple(rng.integers(centers.shape))] = value
    assert call("assign", X, k, centers=centers)[0] == call("sse", X, k, centers=centers)[0] == "NOT_FINITE"
    assert call("fit", X, k, start=centers)[0] == "NOT_FINITE"
    centers = X[:k].copy()
    X[tuple(rng.integers(X.shape))] = value
    for name in PARAMETERS:
        assert call(name, X, k, centers=centers.copy())[0] == "NOT_FINITE", name
