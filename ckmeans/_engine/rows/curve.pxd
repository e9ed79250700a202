# Ordering rows along a space-filling curve.

from libc.stdint cimport int64_t, uint64_t

from ..runtime.memory cimport Arena
from .views cimport Rows


cdef int64_t* curve_order(Arena* arena, const Rows* rows, uint64_t* spare) noexcept nogil
