# Proposals for the swap search. Each merges up to `max_swaps` pairs of clusters, and finds a use for the freed centres.
#
# They write the clusters' means to `centers` with the swaps made, and return how many those are.
# With none, they leave `centers` alone.

from libc.stdint cimport int64_t, uint64_t

from .._engine.seam cimport Source


# Split the clusters with the most scatter, for merges that cost up to `max_cost` times that.
# After `failures` with the first choices, the next ones get their turn.
cdef int64_t propose_splits(
    Source* source, int64_t max_swaps, double max_cost, int64_t failures, uint64_t* random, double* centers
) noexcept nogil
# Put centres on rows far outside their clusters, which samples and splits both miss.
# `farthest_cost` is raised to the squared distance of the row farthest from its centre, over the mean one.
cdef int64_t propose_relocations(
    Source* source, int64_t max_swaps, double* centers, double* farthest_cost
) noexcept nogil
