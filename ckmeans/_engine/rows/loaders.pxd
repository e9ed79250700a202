# Reading a row of any element type into vectors, and fetching it into the cache ahead of that.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from ..runtime.memory cimport CACHE_LINE
from ..runtime.simd cimport (
    LANES, d_load, d_load_some, d_store, d_store_some, d_widen, d_widen_some, f_load, f_load_halves, f_load_some,
    f_of_ints, f_set, f_store, i_add, i_and, i_load_bytes, i_set, prefetch, vd, vf, vi,
)
from ..runtime.vectors cimport DOUBLE_LANES, MAX_LANES
from .dtypes cimport FLOAT16, FLOAT32, FLOAT64, INT8, DType
from .views cimport Rows, row_at, row_bytes


cdef enum:
    MAX_PREFETCHED_BYTES = 4096  # of a row: the CPU follows on by itself along a longer one


cdef inline vf load_narrow(const void* row, DType dtype, int64_t j, int count) noexcept nogil:
    if dtype == FLOAT16:
        return f_load_halves(<const uint16_t*>row + j, count)
    cdef int32_t bias = 128 if dtype == INT8 else 0  # which turns a signed byte into an unsigned one, and back
    cdef vi biased = i_and(i_add(i_load_bytes(<const uint8_t*>row + j, count), i_set(bias)), i_set(255))
    return f_of_ints(i_add(biased, i_set(-bias)))


cdef inline vf load_floats(const void* row, DType dtype, int64_t j, int64_t left) noexcept nogil:
    """The vector of values from column j, for any type but float64. If fewer are `left`, those and then zeros."""
    if dtype == FLOAT32:
        if left >= LANES:
            return f_load(<const float*>row + j)
        return f_load_some(<const float*>row + j, <int>left)
    if left >= LANES:
        return load_narrow(row, dtype, j, LANES)
    return load_narrow(row, dtype, j, <int>left)


cdef inline vd load_doubles(const void* row, DType dtype, int64_t j, int64_t left) noexcept nogil:
    """The same in float64, for any type."""
    cdef float lanes[MAX_LANES]
    if dtype == FLOAT32:
        if left >= DOUBLE_LANES:
            return d_widen(<const float*>row + j)
        return d_widen_some(<const float*>row + j, <int>left)
    if dtype == FLOAT64:
        if left >= DOUBLE_LANES:
            return d_load(<const double*>row + j)
        return d_load_some(<const double*>row + j, <int>left)
    f_store(lanes, load_floats(row, dtype, j, min(left, <int64_t>DOUBLE_LANES)))
    if LANES < DOUBLE_LANES:
        f_store(lanes + LANES, load_floats(row, dtype, j + LANES, left - LANES) if left > LANES else f_set(0))
    return d_widen(lanes)


cdef inline void widen_values(const void* row, DType dtype, int64_t d, double* out) noexcept nogil:
    cdef int64_t j = 0
    while j + DOUBLE_LANES <= d:
        d_store(out + j, load_doubles(row, dtype, j, DOUBLE_LANES))
        j += DOUBLE_LANES
    if j < d:
        d_store_some(out + j, load_doubles(row, dtype, j, d - j), <int>(d - j))


cdef inline void widen_row(const Rows* rows, int64_t i, double* out) noexcept nogil:
    """`copy_row`, in vectors."""
    widen_values(row_at(rows, i), rows.dtype, rows.d, out)


cdef inline void prefetch_bytes(const void* start, int64_t size) noexcept nogil:
    cdef int64_t at
    for at from 0 <= at < size by CACHE_LINE:
        prefetch(<const char*>start + at)


cdef inline void prefetch_row(const Rows* rows, int64_t i) noexcept nogil:
    cdef const char* row = <const char*>row_at(rows, i)
    cdef int64_t at
    cdef int64_t size = min(row_bytes(rows), <int64_t>MAX_PREFETCHED_BYTES)
    prefetch(row)
    if size > CACHE_LINE // 2:  # a shorter row seldom reaches into another line
        for at from CACHE_LINE <= at < size by CACHE_LINE:
            prefetch(row + at)
        prefetch(row + size - 1)
