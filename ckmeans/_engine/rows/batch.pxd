# What the mini-batch update works on: the clusters of one batch, and the running means that they are folded into.

from libc.stdint cimport int32_t, int64_t

from .dtypes cimport DType


cdef struct Mean:
    const double* values
    const int32_t* columns  # of the values, each once; it is 0 in all others. NULL if there is a value for each column
    int64_t size
    double* spare  # with `columns`, room for as many values


cdef struct BatchClusters:
    int64_t count
    const int32_t* numbers  # of their running clusters, rising
    const double* weights  # a cluster of weight 0 has no mean
    Mean* means
    double sse  # to the centres
    int exponent  # `sse` is to be multiplied by 2 ** exponent. Squares in that unit neither overflow nor vanish


cdef struct RunningMeans:
    # What the batches so far have left. The caller owns the memory.
    int64_t k
    int64_t d
    double* means  # k x d
    double* counts  # k: the weight behind each mean
    void* centers  # k x d of `dtype`: the means, at length 1 if spherical. It is `means` where they would be equal
    DType dtype
    bint spherical
