# Lloyd's iteration with a swap search on the way. Each takes a run that has been started, and leaves it converged.

from libc.stdint cimport int64_t, uint64_t

from .._core cimport Run
from .._engine.rows.views cimport Rows


# A swap that is kept counts as one iteration, whatever its trial took.
# It returns the squared distance of the farthest row from its centre, over the mean one; or 0 if it never looked.
cdef double lloyd_with_swaps(Run* run, double tol, int64_t max_iter, uint64_t* random) noexcept nogil
# The same with momentum, for a large table. Given its `rows`, it skips splits that a look at them shows to be futile.
cdef double lloyd_with_momentum_and_swaps(
    Run* run, const Rows* rows, double tol, int64_t max_iter, uint64_t* random
) noexcept nogil
# For a sample, which lacks the far rows, makes swaps cheap, and need not converge closely.
cdef void lloyd_with_swaps_on_sample(Run* run, const Rows* rows, int64_t max_iter, uint64_t* random) noexcept nogil
