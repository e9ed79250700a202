# What a compiled module needs to call the engine from Python.

from libc.stdint cimport int32_t, int64_t

from .._engine.rows.dtypes cimport DType
from .._engine.rows.views cimport Rows, SparseRows
from .._engine.runtime.context cimport Context


cdef class Call:
    cdef Context context
    cdef object error
    cdef void stop(self, error) noexcept
    cdef int finish(self) except -1


cdef class SparseView:
    cdef readonly object X
    cdef object weights, columns, starts  # the arrays that `rows` points into
    cdef SparseRows rows


cdef Rows floats_of(X) except *
cdef Rows float_centers_of(centers, int64_t d) except *
cdef Rows rows_of(X, weights) except *
cdef void* memory_of(array) except NULL
cdef object array_of_doubles(const double* values, tuple shape)
cdef object new_labels(int64_t n)
cdef object new_distances(tuple shape, DType dtype)
cdef tuple new_neighbours(int64_t n, int64_t m, DType dtype)
