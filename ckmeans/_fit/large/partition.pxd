# A partition that rows leave and join one at a time, with each cluster's mean and scatter kept up to date.
#
# Nothing here is exact: its means are only a proposal, which an exact step then checks. Squares are in the units of
# the stats that it started from.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from ..._engine.kernel cimport kernel
from ..._engine.rows.loaders cimport MAX_PREFETCHED_BYTES
from ..._engine.rows.views cimport Rows, row_at, row_bytes
from ..._engine.runtime.context cimport Context
from ..._engine.runtime.memory cimport CACHE_LINE
from ..._engine.runtime.simd cimport prefetch


cdef extern from *:
    const double MIN_WEIGHT_LEFT "1e-6"  # as a share of a cluster's: the mean of less would have lost its digits


cdef struct Partition:
    Context* context
    Rows rows  # with no index
    const int64_t* order  # the rows that have weight, with near ones together
    int64_t count  # of those
    int64_t k
    int exponent
    bint spherical
    int32_t* labels
    int32_t* shortlists  # n x `listed`: the clusters that each row may move to, and perhaps its own
    int64_t listed
    double* means
    double* weights
    double* scatter


cdef struct Choice:
    int32_t cluster
    double rise  # in the SSE


cdef inline void read_row(const Partition* partition, int64_t i, int64_t upcoming, double* row) noexcept nogil:
    """Widen row i, and start to fetch one that is needed soon, unless that is negative.

    Outside the kernels, GCC drops a call of `prefetch_row` as one that has no effect.
    """
    cdef const Rows* rows = &partition.rows
    cdef int64_t at, size = min(row_bytes(rows), <int64_t>MAX_PREFETCHED_BYTES)
    if upcoming >= 0:
        for at from 0 <= at < size by CACHE_LINE:
            prefetch(<const char*>row_at(rows, upcoming) + at)
        prefetch(<const char*>row_at(rows, upcoming) + size - 1)
    kernel().widen_row(rows, i, row)


cdef inline double* mean_of(const Partition* partition, int64_t c) noexcept nogil:
    return partition.means + c * partition.rows.d


cdef inline double square_between(const Partition* partition, const double* a, const double* b) noexcept nogil:
    return kernel().squared_distance(a, b, partition.rows.d, partition.exponent)


cdef inline double sse_of(const Partition* partition, double weight, double scatter) noexcept nogil:
    """A cluster's. For rows of length 1, the mean's squared length is 1 - scatter / weight."""
    if partition.spherical and weight > 0:
        return 2 * scatter / (1 + sqrt(max(0.0, 1 - scatter / weight)))
    return scatter


cdef inline double added_scatter(double weight, double added_weight, double square) noexcept nogil:
    """Ward's cost. For a row that leaves, `added_weight` is negative."""
    return added_weight * (weight / (weight + added_weight)) * square


cdef inline double rise_in_sse(const Partition* partition, int64_t c, const double* row, double weight) noexcept nogil:
    """If a row joined a cluster or, with a negative weight, left it."""
    cdef double before = partition.weights[c], scatter = partition.scatter[c]
    cdef double added = added_scatter(before, weight, square_between(partition, row, mean_of(partition, c)))
    if not partition.spherical:
        return added
    return sse_of(partition, before + weight, scatter + added) - sse_of(partition, before, scatter)


cdef inline bint can_leave(const Partition* partition, int64_t c, double weight) noexcept nogil:
    return partition.weights[c] - weight > MIN_WEIGHT_LEFT * partition.weights[c]


cdef inline void add_row(Partition* partition, int64_t c, const double* row, double weight) noexcept nogil:
    """Or with a negative weight, take it away. The caller changes its label."""
    cdef double* mean = mean_of(partition, c)
    cdef double added = added_scatter(partition.weights[c], weight, square_between(partition, row, mean))
    partition.scatter[c] = max(0.0, partition.scatter[c] + added)
    partition.weights[c] += weight
    cdef double share = weight / partition.weights[c]
    cdef int64_t j
    for j in range(partition.rows.d):
        mean[j] += share * (row[j] - mean[j])


cdef inline Choice best_other(const Partition* partition, int64_t i, const double* row, double weight) noexcept nogil:
    """The cluster on row i's shortlist, but for its own, that it is cheapest to join."""
    cdef const int32_t* shortlist = partition.shortlists + i * partition.listed
    cdef Choice best = Choice(cluster=partition.labels[i], rise=INFINITY)
    cdef double rise
    cdef int64_t place
    for place in range(partition.listed):
        if shortlist[place] != partition.labels[i]:
            rise = rise_in_sse(partition, shortlist[place], row, weight)
            best.cluster = shortlist[place] if rise < best.rise else best.cluster  # a branch would be mispredicted
            best.rise = min(best.rise, rise)
    return best
