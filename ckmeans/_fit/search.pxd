# Lloyd's iteration with a swap search on the way. Both take a run that has been started, and leave it converged.

from libc.stdint cimport int64_t, uint64_t

from .._core cimport Run


# A swap that is kept counts as one iteration, whatever its trial took.
# It returns the squared distance of the farthest row from its centre, over the mean one; or 0 if it never looked.
cdef double lloyd_with_swaps(Run* run, double tol, int64_t max_iter, uint64_t* random) noexcept nogil
# For a sample, which lacks the far rows, makes swaps cheap, and need not converge closely.
cdef void lloyd_with_swaps_on_sample(Run* run, int64_t max_iter, uint64_t* random) noexcept nogil
