# Drawing rows by their weights.

from libc.stdint cimport int64_t, uint64_t

from .._engine.pool cimport Team
from .._engine.seam cimport Rows


cdef int64_t count_weighty(const Rows* rows) noexcept nogil
cdef Rows sample_of(Team* team, void** arena, Rows rows, int64_t size, uint64_t* random) noexcept nogil
cdef void distinct_rows(Team* team, Rows rows, int64_t k, uint64_t* random, double* out) noexcept nogil
