"""Propose new centres: merge the clusters that are cheapest to merge, and split those with the most error.

The idea is that of Fritzke's breathing k-means and Fränti's random swap, decided from a step's summary alone.
"""

from libc.math cimport isfinite, ldexp, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from .chance cimport uniform
from .dispatch cimport kernel
from .order cimport Keyed, keyed, sort_keyed
from .pool cimport failed, release, take
from .seam cimport Summary

cdef double SPLIT_STEP = 0.3  # of a cluster's radius: both halves start inside it, and differ even in float32


cdef void swap(
    const Source* source, int64_t spare, int64_t kept, int64_t crowded, uint64_t* random, double* centers
) noexcept nogil:
    """Merge `spare` into `kept`, and use its centre to split `crowded` in a random direction."""
    cdef const Summary* summary = &source.summary
    cdef int64_t j, d = source.d
    cdef double step, share = summary.weights[spare] / (summary.weights[spare] + summary.weights[kept])
    cdef double radius = ldexp(sqrt(summary.scatter[crowded] / summary.weights[crowded]), summary.exponent // 2)
    for j in range(d):
        # Written so that a constant column stays exact, however large it is.
        centers[kept * d + j] += share * summary.means[spare * d + j] - share * summary.means[kept * d + j]
        step = SPLIT_STEP * radius * sqrt(3.0 / d) * (2 * uniform(random) - 1)
        centers[spare * d + j] = centers[crowded * d + j] + step
        centers[crowded * d + j] -= step


cdef int64_t propose_swaps(
    Source* source, int64_t most, double price, uint64_t* random, double* centers
) noexcept nogil:
    """Write the means to `centers` with up to `most` swaps, and count them. With none, leave `centers` alone.

    A swap is made only if the merge costs less than `price` times the scatter of the cluster that is split.
    """
    cdef void* arena = NULL
    cdef const Summary* summary = &source.summary
    cdef int64_t c, spare, kept, crowded, swaps = 0, next_crowded = 0, k = source.k
    cdef int32_t* partner = <int32_t*>take(source.team, &arena, 4 * k)
    cdef double* cost = <double*>take(source.team, &arena, 8 * k)
    cdef Keyed* by_cost = <Keyed*>take(source.team, &arena, 2 * k * sizeof(Keyed))
    cdef Keyed* by_scatter = by_cost + k
    cdef char* used = <char*>take(source.team, &arena, k)
    kernel().partners(source, partner, cost)
    if failed(source.team):
        release(&arena)
        return 0
    for c in range(k):
        by_cost[c], by_scatter[c] = keyed(cost[c], c), keyed(-summary.scatter[c], c)
        used[c] = False
    sort_keyed(by_cost, k)
    sort_keyed(by_scatter, k)
    for c in range(k):
        spare = by_cost[c].cluster
        kept = partner[spare]
        if used[spare] or used[kept] or spare == kept:
            continue
        used[spare] = used[kept] = True
        while next_crowded < k and used[by_scatter[next_crowded].cluster]:
            next_crowded += 1
        if swaps == most or (swaps and next_crowded == k):
            break
        crowded = by_scatter[next_crowded].cluster if next_crowded < k else kept  # two clusters are cut anew
        if not (cost[spare] < price * summary.scatter[crowded] and isfinite(summary.scatter[crowded])):
            break
        if swaps == 0:
            memcpy(centers, summary.means, 8 * k * source.d)
        used[crowded] = True
        swap(source, spare, kept, crowded, random, centers)
        swaps += 1
    release(&arena)
    return swaps
