# Proposals for the search that moves useless centres to where the error is.

from libc.stdint cimport int64_t, uint64_t

from .._engine.seam cimport Source


cdef int64_t propose_swaps(
    Source* source, int64_t most, double price, int64_t failures, uint64_t* random, double* centers
) noexcept nogil
cdef int64_t propose_outposts(Source* source, int64_t most, double* centers) noexcept nogil
