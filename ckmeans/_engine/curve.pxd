# Ordering rows along a space-filling curve.

from libc.stdint cimport int64_t

from .pool cimport Team
from .seam cimport Rows


cdef int64_t* curve_order(Team* team, void** arena, const Rows* rows, void* spare) noexcept nogil
