# The k centres of one column that have the least SSE of all.

from libc.stdint cimport int64_t

from .._engine.rows.views cimport Rows
from .._engine.runtime.context cimport Context


# In rising order. Where distinct values are too few, the last repeats.
cdef void optimal_centers(Context* context, const Rows* rows, int64_t k, double* centers) noexcept nogil


cdef inline bint column_fits(int64_t n, double budget) noexcept nogil:
    """Whether `budget` bytes are enough: each row may take a value, a weight, a cost, a cut and a Side."""
    return 56.0 * n <= budget
