"""Compiled passes for the input checks: rows scaled to length 1, and the soundness of a CSR matrix or of centres."""

import numpy as np

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t

from .._engine.rows.dtypes cimport FLOAT32
from .._engine.rows.views cimport Rows
from .._engine.runtime.arithmetic cimport ceil_div
from .._engine.runtime.pool cimport run_tasks
from .._fit.calls cimport Call, floats_of

from .._engine.limits import MAX_CLUSTERS

cdef object ndarray = np.ndarray
cdef int64_t max_clusters = MAX_CLUSTERS

ctypedef fused real:
    float
    double

ctypedef fused index:
    int32_t
    int64_t

cdef enum:
    VALUES_PER_TASK = 1 << 15


cdef struct Scaling:
    const void* values
    void* out
    bint single
    int64_t n
    int64_t d
    const int64_t* starts  # this and the next are NULL for dense rows
    const int32_t* columns
    int64_t span  # rows in a task
    unsigned char* failures


cdef inline double squared_length(const real* x, const int32_t* columns, int64_t count, double scale) noexcept nogil:
    """A column always adds to the same lane, so a row has one length whether it is stored dense or sparse."""
    cdef double lanes[8]
    cdef int64_t j, lane, whole = count - count % 8 if columns == NULL else 0
    for lane in range(8):
        lanes[lane] = 0
    for j in range(0, whole, 8):
        for lane in range(8):
            lanes[lane] += (x[j + lane] * scale) * (x[j + lane] * scale)
    for j in range(whole, count):
        lanes[(j if columns == NULL else columns[j]) & 7] += (x[j] * scale) * (x[j] * scale)
    return ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3])) + ((lanes[4] + lanes[5]) + (lanes[6] + lanes[7]))


cdef inline bint scale_row(const real* x, const int32_t* columns, int64_t count, real* out) noexcept nogil:
    """Return False for a row that is all zeros or not finite."""
    cdef double largest = 0, scale = 1, square = squared_length(x, columns, count, 1)
    cdef int64_t j
    cdef int power
    if not 1e-280 < square < 1e300:
        for j in range(count):
            largest = max(largest, fabs(x[j]))
        frexp(largest, &power)
        scale = ldexp(1, -max(-1000, min(1000, power)))
        square = squared_length(x, columns, count, scale)
    cdef double length = sqrt(square), inverse = scale / length
    for j in range(count):
        if real is float:
            out[j] = <float>(x[j] * inverse)
        else:
            out[j] = x[j] * scale / length
    return 0 < square < INFINITY


cdef void scaling_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Scaling* rows = <Scaling*>job
    cdef int64_t i, at, count = rows.d
    cdef const int32_t* columns = NULL
    for i in range(task * rows.span, min(rows.n, (task + 1) * rows.span)):
        at = i * rows.d
        if rows.starts != NULL:
            at, count, columns = rows.starts[i], rows.starts[i + 1] - rows.starts[i], rows.columns + rows.starts[i]
        if rows.single:
            rows.failures[i] = not scale_row(<const float*>rows.values + at, columns, count, <float*>rows.out + at)
        else:
            rows.failures[i] = not scale_row(<const double*>rows.values + at, columns, count, <double*>rows.out + at)


def unit_values(const real[::1] values, real[::1] out, int64_t n, int threads, starts=None, columns=None):
    """Scale n rows to length 1, and return which of them have no length. CSR rows come with their ordered columns."""
    cdef Call call = Call(threads)
    cdef const int64_t[::1] start_view
    cdef const int32_t[::1] column_view
    cdef int64_t size = values.shape[0], span = 1 + VALUES_PER_TASK * n // (size + 1)
    failures = np.empty(n, np.uint8)
    cdef unsigned char[::1] failure_view = failures
    cdef Scaling job = Scaling(&values[0], &out[0], real is float, n, size // n, NULL, NULL, span, &failure_view[0])
    if starts is not None:
        start_view, column_view = np.ascontiguousarray(starts, np.int64), np.ascontiguousarray(columns, np.int32)
        job.starts, job.columns = &start_view[0], &column_view[0]
    with nogil:
        run_tasks(&call.context, scaling_task, &job, ceil_div(n, span), 0.5 * size)
    call.finish()
    return failures


def csr_flaw(const index[::1] starts, const index[::1] columns, int64_t d):
    """"bounds" if an index points outside the matrix, else "repeats" if a cell is stored twice, else None."""
    cdef int64_t[::1] last_row = np.full(d, -1, np.int64)
    cdef int64_t i, at
    cdef bint repeats = False
    for i in range(starts.shape[0] - 1):
        if not 0 <= starts[i] <= starts[i + 1] <= columns.shape[0]:
            return "bounds"
        for at in range(starts[i], starts[i + 1]):
            if not 0 <= columns[at] < d:
                return "bounds"
            repeats |= last_row[columns[at]] == i
            last_row[columns[at]] = i
    return "repeats" if repeats else None


def are_usable_centers(centers, int64_t d, double limit):
    """Whether the engine can read these as they are: a matrix with some rows and d columns, all within ±`limit`.

    NumPy would take half of a tiny call to say so.
    """
    cdef Rows rows
    if type(centers) is not ndarray:
        return False
    try:
        rows = floats_of(centers)
    except (ValueError, BufferError):
        return False
    if rows.d != d or not 0 < rows.n <= max_clusters:
        return False
    cdef float single_limit = <float>min(limit, FLT_MAX)
    if rows.dtype == FLOAT32:
        return all_within(<const int32_t*>rows.data, rows.n * d, (<const int32_t*>&single_limit)[0])
    return all_within(<const int64_t*>rows.data, rows.n * d, (<const int64_t*>&limit)[0])


cdef bint all_within(const index* values, int64_t count, index limit) noexcept nogil:
    """Floats by their bits, which order as their sizes do, with NaN last. Unlike a comparison, this uses vectors."""
    cdef index magnitude_bits
    cdef index signs = 0
    cdef int64_t at
    if index is int32_t:
        magnitude_bits = INT32_MAX
    else:
        magnitude_bits = INT64_MAX
    for at in range(count):
        signs |= limit - (values[at] & magnitude_bits)
    return signs >= 0
