# What a compiled module needs to call the engine from Python.

from libc.stdint cimport int32_t, int64_t

from .._engine.rows.views cimport Rows, SparseRows
from .._engine.runtime.context cimport Context


cdef class Call:
    cdef Context context
    cdef object error
    cdef void stop(self, error) noexcept
    cdef int finish(self) except -1


cdef class SparseView:
    cdef object X, weights
    cdef const int32_t[::1] columns
    cdef const int64_t[::1] starts
    cdef SparseRows rows


cdef Rows rows_of(X, weights) except *
