# Drawing rows by their weights.

from libc.stdint cimport int64_t, uint64_t

from .._engine.rows.views cimport Rows
from .._engine.runtime.context cimport Context
from .._engine.runtime.memory cimport Arena


cdef int64_t count_weighty(const Rows* rows) noexcept nogil
cdef Rows sample_of(Context* context, Arena* arena, Rows rows, int64_t size, uint64_t* random) noexcept nogil
cdef void distinct_rows(Context* context, Rows rows, int64_t k, uint64_t* random, double* out) noexcept nogil
