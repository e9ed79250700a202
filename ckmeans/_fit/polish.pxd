# A few more milliseconds for a small table or for heavy tails, where they buy a better partition.

from libc.stdint cimport int64_t, uint64_t

from .._core cimport Run
from .._engine.rows.views cimport Rows


# The run has converged, and does so again. A better partition counts as one iteration.
# Most large tables are left alone.
# `farthest_cost` is what `lloyd_with_swaps` returned. The rows have no `index`.
cdef void polish(
    Run* run, const Rows* rows, double farthest_cost, double tol, int64_t max_iter, uint64_t* random
) noexcept nogil
