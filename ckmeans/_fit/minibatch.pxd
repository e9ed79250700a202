# The mini-batch update, without the GIL.

from libc.stdint cimport int64_t

from .._engine.seam cimport Source


cdef struct RunningMeans:
    # What the batches so far have left. The caller owns the memory.
    double* means  # k x d
    double* counts  # k: the weight behind each mean
    double* centers  # k x d: the means, at length 1 if spherical, and rounded to float32 if single; or else `means`
    bint spherical
    bint single
    # The cost of the cheapest merge of two clusters when it was last sought: 0 if unknown, infinity to never merge.
    # Most batches stay below it, and are spared the search.
    double merge_cost


# Fold in the clusters of a batch that has just been stepped with `running.centers`.
cdef void update_running_means(RunningMeans* running, Source* batch) noexcept nogil
