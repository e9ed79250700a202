# The distinct values of one column, in rising order, each with the weight of its rows.

from libc.stdint cimport int64_t

from .._engine.rows.views cimport Rows
from .._engine.runtime.memory cimport Arena


cdef struct Distinct:
    int64_t n
    double* values
    double* weights


# Rows of weight 0 are left out. NaN or infinity in the others fails the context.
cdef Distinct distinct_values(Arena* arena, const Rows* rows) noexcept nogil
