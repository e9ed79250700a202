"""The engine as Python calls it: arrays in through typed memoryviews, the GIL released, statuses raised.

Arguments are trusted to have passed `checks`. Cells are the exception: the engine finds NaN and infinity on its way.
"""

import numpy as np

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from .._core cimport write_means
from .._engine.kernel cimport kernel
from .._engine.rows.dtypes cimport FLOAT32, FLOAT64
from .._engine.rows.stats cimport ClusterStats
from .._engine.rows.views cimport Rows, SparseRows, dense_rows
from .._engine.runtime.context cimport NO_MEMORY, NOT_FINITE, STOPPED, TOO_WIDE, fail, failed
from .._engine.runtime.memory cimport copy_doubles, release
from .._engine.runtime.pool cimport new_context
from .._engine.seam cimport Source
from .minibatch cimport RunningMeans, update_running_means
from .options cimport GIVEN, KMEANS_PLUS_PLUS, RANDOM_ROWS, Options, Start, default_budget, default_options
from .restarts cimport Result, fit_rows, fit_source
from .samples cimport count_weighted_rows
from .starts cimport choose_start_from_sample, copied_sample_size

cdef object empty = np.empty, float32 = np.dtype(np.float32), float64 = np.dtype(np.float64), int32 = np.dtype(np.int32)

DEFAULT_TOL = default_options(1).tol
DEFAULT_MAX_ITER = default_options(1).max_iter


class NotFiniteError(ValueError):
    """A row holds NaN or infinity. `Dataset.raise_bad_cell` says where."""


cdef class Call:
    """One call's context, and the exception that stopped it."""

    def __cinit__(self, int threads):
        self.context = new_context(threads)
        self.context.interrupted, self.context.owner = interrupted, <void*>self

    cdef void stop(self, error) noexcept:
        self.error = error
        fail(&self.context, STOPPED)

    cdef int finish(self) except -1:
        """Raise what went wrong, if anything did."""
        if self.context.status == STOPPED:
            raise self.error
        if self.context.status == NO_MEMORY:
            raise MemoryError("not enough memory to cluster these rows; a memory-mapped array needs least")
        if self.context.status == NOT_FINITE:
            raise NotFiniteError("X contains NaN or infinity")
        if self.context.status == TOO_WIDE:
            raise ValueError("X has values so far apart that their sum overflows float64; scale it down")
        return 0


cdef bint interrupted(void* owner) noexcept nogil:
    with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            (<Call>owner).stop(error)
            return True
    return False


cdef Rows rows_of(X, weights) except *:
    """View a C-ordered float32 or float64 matrix. The caller keeps both arrays alive."""
    cdef const float[:, ::1] singles
    cdef const double[:, ::1] doubles
    cdef const double[::1] weight_view
    cdef Rows rows
    if X.itemsize == 4:
        singles = X
        rows = dense_rows(&singles[0, 0], FLOAT32, singles.shape[0], singles.shape[1], NULL)
    else:
        doubles = X
        rows = dense_rows(&doubles[0, 0], FLOAT64, doubles.shape[0], doubles.shape[1], NULL)
    if weights is not None:
        weight_view = weights
        rows.sample_weight = &weight_view[0]
    return rows


cdef void* memory_of(array) except NULL:
    """The data of an array made here. A memoryview, with its checks, would take a tenth of a tiny call."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


def assign(X, const double[:, ::1] centers, int threads, double budget=INFINITY):
    """Each row's nearest centre."""
    cdef Call call = Call(threads)
    cdef Rows rows = rows_of(X, None)
    labels = empty(rows.n, int32)
    cdef int32_t* out = <int32_t*>memory_of(labels)
    with nogil:
        kernel().assign(&call.context, rows, &centers[0, 0], centers.shape[0], min(budget, default_budget(&rows)), out)
    call.finish()
    return labels


def distances(X, const double[:, ::1] centers, int threads):
    """The distance from each row to each centre. For float32 rows, the centres must be float32 values too."""
    cdef Call call = Call(threads)
    cdef Rows rows = rows_of(X, None)
    result = empty((rows.n, centers.shape[0]), X.dtype)
    cdef void* out = memory_of(result)
    with nogil:
        kernel().distances(&call.context, rows, &centers[0, 0], centers.shape[0], out)
    call.finish()
    return result


def seed(X, weights, int64_t k, uint64_t random, int threads):
    """k starting centres by greedy k-means++ over all the rows."""
    cdef Call call = Call(threads)
    cdef Rows rows = rows_of(X, weights)
    centers = empty((k, rows.d))
    cdef double[:, ::1] out = centers
    with nogil:
        kernel().seed(&call.context, rows, k, &random, &out[0, 0])
    call.finish()
    return centers


cdef Start start_named(name) except *:
    return RANDOM_ROWS if name == "random" else KMEANS_PLUS_PLUS


def start_sample_size(*, int64_t k, start, int64_t n, int64_t d):
    """How many of n rows to sample for `start_from_sample`, if each takes d cells there. It may be more than n."""
    return copied_sample_size(start_named(start), k, n, d)


def start_from_sample(
    sample, *, int64_t k, start, int64_t n, uint64_t seed, weights=None, bint spherical=False, int threads=0
):
    """k starting centres, by "k-means++" or "random", from a dense sample that stands for n rows.

    They repeat where the sample has too few distinct rows.
    """
    cdef Call call = Call(threads)
    cdef Rows rows = rows_of(sample, weights)
    cdef Options options = default_options(k)
    options.start = start_named(start)
    options.spherical = spherical
    if count_weighted_rows(&rows) == 0:
        raise ValueError("the sample has no row with a weight above zero")
    centers = empty((k, rows.d))
    cdef double* out = <double*>memory_of(centers)
    with nogil:
        choose_start_from_sample(&call.context, rows, n, &options, &seed, out)
    call.finish()
    return centers


cdef class Fit(Call):
    """A call that fits, with what its callbacks need."""

    cdef object observer, source, labels
    cdef int64_t n
    cdef Options options
    cdef Result result

    cdef tuple outcome(self, centers):
        try:
            self.finish()
            history = doubles_of(self.result.history, (self.result.iterations + 1,))
        finally:
            release(&self.result.arena)
        return centers[:self.result.k] if self.result.k < self.options.k else centers, self.labels, history


cdef object doubles_of(const double* values, tuple shape):
    array = empty(shape)
    memcpy(memory_of(array), values, array.nbytes)
    return array


cdef object ranks_of(const int32_t* rank, int64_t k):
    array = empty(k, int32)
    memcpy(memory_of(array), rank, k * sizeof(int32_t))
    return array


cdef int copy_from(array, double* out, int64_t size) except -1:
    cdef const double[::1] flat = np.ascontiguousarray(array, float64).reshape(size)
    copy_doubles(out, &flat[0], size)
    return 0


cdef void observe(Source* source, int64_t run, int64_t iteration, const double* centers, double sse) noexcept nogil:
    with gil:
        try:
            report(<Fit>source.context.owner, source, run, iteration, centers, sse)
        except BaseException as error:
            (<Call>source.context.owner).stop(error)


cdef int report(Fit call, Source* source, int64_t run, int64_t iteration, const double* centers, double sse) except -1:
    cdef int32_t[::1] rank = np.arange(source.k, dtype=int32), out
    if call.source is not None:
        labels = call.source.labels(np.asarray(rank))
    else:
        out = labels = empty(call.n, int32)
        with nogil:
            source.labels(source, &rank[0], &out[0])
    if not failed(source.context):
        call.observer(run, iteration, doubles_of(centers, (source.k, source.d)), labels, sse)
    return 0


def fit(
    source, int64_t k, start, *, weights=None, int64_t runs=1, bint search=False, bint renumber=False,
    bint spherical=False, int64_t max_iter=DEFAULT_MAX_ITER, double tol=DEFAULT_TOL, double abs_tol=0, uint64_t seed=0,
    int threads=0, double budget=INFINITY, observer=None,
):
    """Return the best run's centres, labels and SSE history.

    `source` is an array, with its `weights`; or a SparseView; or any object with Block's four methods, a `shape` and a
    `dtype`. `start` is float64 centres as runs x k x d or, for an array, "k-means++" or "random".
    """
    cdef Fit call = Fit(threads)
    cdef bint is_array = isinstance(source, ndarray)
    cdef Rows rows
    if is_array:
        rows = rows_of(source, weights)
    else:
        n, d = source.shape
        rows = dense_rows(NULL, FLOAT32 if source.dtype == float32 else FLOAT64, n, d, NULL)
    cdef const double[:, :, ::1] given
    call.options = Options(
        k, runs, GIVEN, NULL, search, renumber, spherical, max_iter, tol, abs_tol, seed, budget, NULL
    )
    if isinstance(start, str):
        call.options.start = start_named(start)
    else:
        given = start
        call.options.given = &given[0, 0, 0]
    if observer is not None:
        call.observer, call.options.observe, call.n = observer, observe, rows.n
    centers = empty((k, rows.d))
    call.result.centers = <double*>memory_of(centers)
    if not is_array:
        fit_python_source(call, source, &rows)
    else:
        call.labels = empty(rows.n, int32)
        call.result.labels = <int32_t*>memory_of(call.labels)
        with nogil:
            fit_rows(&call.context, rows, &call.options, &call.result)
    return call.outcome(centers)


include "_sparse.pxi"
include "_sources.pxi"
include "_batches.pxi"
