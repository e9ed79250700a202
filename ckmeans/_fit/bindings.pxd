# What a compiled module needs to call the engine from Python.

from .._engine.rows.views cimport Rows
from .._engine.runtime.context cimport Context


cdef class Call:
    cdef Context context
    cdef object error
    cdef void stop(self, error) noexcept
    cdef int finish(self) except -1


cdef Rows rows_of(X, weights) except *
