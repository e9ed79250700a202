# Ordering rows along a space-filling curve.

from libc.stdint cimport int64_t

from .views cimport Rows
from ..runtime.context cimport Context
from ..runtime.memory cimport Arena


cdef int64_t* curve_order(Context* context, Arena* arena, const Rows* rows, void* spare) noexcept nogil
