# What a step reports about the clusters.

from libc.stdint cimport int64_t


cdef struct ClusterStats:
    # Rows of weight 0 count for nothing. A cluster's mean is `origin + sum / weight * sum_scale`, in that order.
    # An empty cluster has a finite origin, which stands in for its mean.
    double* weights  # k: the sum of the rows' sample weights; 0 marks an empty cluster
    double* origins  # k x d: chosen so that an offset of the rows costs the mean no digits
    double* sums  # k x d: of sample_weight * (row - origin) / sum_scale
    double sum_scale  # a power of two, 1 unless the values are extreme; or 0: the origins are the means, and no sums
    double* scatter  # k: squared distances to the mean, summed with weights
    double sse  # the same to the centres, over all clusters
    int exponent  # `scatter` and `sse` are to be multiplied by 2 ** exponent
    int64_t moved  # rows whose label changed
    bint tied  # some label may depend on `rank`


cdef inline ClusterStats no_stats() noexcept nogil:
    return ClusterStats(
        weights=NULL, origins=NULL, sums=NULL, sum_scale=1, scatter=NULL, sse=0, exponent=0, moved=0, tied=False
    )
