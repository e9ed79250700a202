# Samples of rows, drawn by weight. Rows of weight 0 change no draw, and weights of 1 draw as no weights do.

from libc.stdint cimport int32_t, int64_t, uint64_t

from .._core cimport Run
from .._engine.rows.views cimport Rows
from .._engine.runtime.memory cimport Arena


# How many rows have a weight above 0.
cdef int64_t count_weighted_rows(const Rows* rows) noexcept nogil
# `size` rows that stand for all with equal weights; or, if no more have weight, those with their own. It copies no row.
cdef Rows sample_of(Arena* arena, Rows rows, int64_t size, uint64_t* random) noexcept nogil
# New weights, above 0 for at most about `size` rows, with which those stand for all. Half are drawn by their part in
# the run's SSE, so that far rows are all there, and half by their part in their cluster. `labels` are the run's.
cdef const double* importance_weights(
    Arena* arena, const Rows* rows, const Run* run, const int32_t* labels, int64_t size, uint64_t* random
) noexcept nogil


cdef inline Rows listed_rows(Rows rows, const int64_t* index, int64_t count) noexcept nogil:
    """Other rows of the same data."""
    rows.index = index
    rows.n = count
    return rows
