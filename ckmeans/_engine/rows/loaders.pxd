# Reading a row of any element type into vectors, and fetching it into the cache ahead of that.

from libc.stdint cimport int64_t

from ..runtime.memory cimport CACHE_LINE
from ..runtime.simd cimport LANES, d_load, d_load_some, d_widen, d_widen_some, f_load, f_load_some, prefetch, vd, vf
from ..runtime.vectors cimport DOUBLE_LANES
from .dtypes cimport FLOAT32, DType
from .views cimport Rows, row_at, row_bytes


cdef enum:
    MAX_PREFETCHED_BYTES = 4096  # of a row: the CPU follows on by itself along a longer one


cdef inline vd load_doubles(const void* row, DType dtype, int64_t j, int64_t left) noexcept nogil:
    """The vector of values from column j. If fewer are `left`, those and then zeros."""
    if dtype == FLOAT32:
        if left >= DOUBLE_LANES:
            return d_widen(<const float*>row + j)
        return d_widen_some(<const float*>row + j, <int>left)
    if left >= DOUBLE_LANES:
        return d_load(<const double*>row + j)
    return d_load_some(<const double*>row + j, <int>left)


cdef inline vf load_floats(const float* row, int64_t j, int64_t left) noexcept nogil:
    """The same, for a row that is computed on in float32."""
    if left >= LANES:
        return f_load(row + j)
    return f_load_some(row + j, <int>left)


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
