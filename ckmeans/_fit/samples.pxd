# Samples of rows, drawn by weight. Rows of weight 0 change no draw, and weights of 1 draw as no weights do.

from libc.stdint cimport int64_t, uint64_t

from .._engine.rows.views cimport Rows
from .._engine.runtime.memory cimport Arena


# How many rows have a weight above 0.
cdef int64_t count_weighted_rows(const Rows* rows) noexcept nogil
# `size` rows that stand for all with equal weights; or, if no more have weight, those with their own. It copies no row.
cdef Rows sample_of(Arena* arena, Rows rows, int64_t size, uint64_t* random) noexcept nogil
