# Lloyd's iteration with momentum, for a run that has been started.

from libc.stdint cimport int64_t

from .._core cimport Run


# Iterate until the SSE falls by less than `tol` times itself. Only steps that reach a new low count as iterations.
cdef void lloyd_with_momentum(Run* run, double tol, int64_t max_iter) noexcept nogil
