# What a compiled module needs to call the engine from Python.

from .._engine.pool cimport Team
from .._engine.seam cimport Rows


cdef class Call:
    cdef Team team
    cdef object error
    cdef void stop(self, error) noexcept
    cdef int finish(self) except -1


cdef Rows rows_of(X, weights) except *
