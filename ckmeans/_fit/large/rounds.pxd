# A run with many clusters.

from libc.stdint cimport uint64_t

from ..._core cimport Run
from ..options cimport Options


# About the most memory that it takes for each row, with its source.
cdef double bytes_per_row(const Options* options) noexcept nogil
# From a new hierarchical start, on a run whose source is a RegionalRows. Each round counts as one iteration.
cdef void run_by_regions(Run* run, double tol, uint64_t* random) noexcept nogil
