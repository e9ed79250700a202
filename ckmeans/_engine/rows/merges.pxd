# The cost of merging two clusters, by Ward's criterion.

from libc.math cimport INFINITY, frexp, ldexp
from libc.stdint cimport int32_t, int64_t

from ..runtime.arithmetic cimport ceil_div
from ..runtime.context cimport Context
from ..runtime.pool cimport run_tasks
from .dtypes cimport FLOAT64
from .exact cimport Scaling, scaling_for, squared_distance


cdef enum:
    MERGES_PER_TASK = 8  # clusters whose means stay in the cache while all others pass by


cdef struct Merges:
    const double* means
    const double* weights
    int64_t k
    int64_t d
    int exponent
    int32_t* partner
    double* cost


cdef inline void merge_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Merges merges = (<Merges*>job)[0]
    cdef const double* weights = merges.weights
    cdef int64_t a, b
    cdef int64_t d = merges.d
    cdef int64_t first = task * MERGES_PER_TASK
    cdef int64_t stop = min(merges.k, first + MERGES_PER_TASK)
    cdef Scaling scaling = scaling_for(merges.exponent)
    cdef double cost, total
    # A square times two weights can leave float64, so the first weight's power of two is set aside until the end.
    cdef double mantissas[MERGES_PER_TASK]
    cdef int powers[MERGES_PER_TASK]
    for a in range(first, stop):
        merges.cost[a] = INFINITY
        merges.partner[a] = <int32_t>a
        mantissas[a - first] = frexp(weights[a], &powers[a - first])
    for b in range(merges.k):
        for a in range(first, stop):
            cost = squared_distance(merges.means + a * d, FLOAT64, merges.means + b * d, d, scaling)
            cost *= mantissas[a - first] * weights[b]
            total = weights[a] + weights[b]
            if cost < merges.cost[a] * total and a != b:
                merges.cost[a] = cost / total
                merges.partner[a] = <int32_t>b
    for a in range(first, stop):
        merges.cost[a] = ldexp(merges.cost[a], powers[a - first])


cdef inline void cheapest_merges(
    Context* context, const double* means, const double* weights, int64_t k, int64_t d, int exponent,
    int32_t* partner, double* cost,
) noexcept nogil:
    cdef Merges job = Merges(means=means, weights=weights, k=k, d=d, exponent=exponent, partner=partner, cost=cost)
    run_tasks(context, merge_task, &job, ceil_div(k, MERGES_PER_TASK), k * k * (2 + 0.05 * d))
