# For each cluster, another that it is cheap to merge with.

from libc.stdint cimport int32_t, int64_t

from .._engine.runtime.context cimport Context


# As the kernel's `cheapest_merges`. Among many clusters it looks only at near ones, and may miss the very cheapest.
cdef void find_merges(
    Context* context, const double* means, const double* weights, int64_t k, int64_t d, int exponent,
    int32_t* partner, double* cost,
) noexcept nogil
