# A row as float64, by vectors. It is for modules outside the kernels, where `copy_row` takes a value at a time.

from libc.stdint cimport int64_t

from ..runtime.simd cimport d_store, d_store_some
from ..runtime.vectors cimport DOUBLE_LANES
from .loaders cimport load_doubles
from .views cimport Rows, row_at


cdef inline void widen_row(const Rows* rows, int64_t i, double* out) noexcept nogil:
    cdef Rows local = rows[0]  # so that the compiler knows that no store changes it
    cdef const void* row = row_at(rows, i)
    cdef int64_t j = 0
    while j + DOUBLE_LANES <= local.d:
        d_store(out + j, load_doubles(row, local.dtype, j, DOUBLE_LANES))
        j += DOUBLE_LANES
    if j < local.d:
        d_store_some(out + j, load_doubles(row, local.dtype, j, local.d - j), <int>(local.d - j))
