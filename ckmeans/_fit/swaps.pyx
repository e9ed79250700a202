"""Propose new centres: merge the clusters that are cheapest to merge, and use the spare centres where the error is.

The idea is that of Fritzke's breathing k-means and Fränti's random swap, decided from what a Source reports.
"""

from libc.math cimport isfinite, ldexp, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from .._engine.chance cimport uniform
from .._engine.dispatch cimport kernel
from .._engine.order cimport Keyed, keyed, sort_keyed
from .._engine.pool cimport failed, release, take
from .._engine.seam cimport Summary

cdef double SPLIT_STEP = 0.3  # of a cluster's radius: both halves start inside it, and differ even in float32
cdef double FAR_RADII = 8  # no row of a Gaussian cluster lies so far out
cdef int64_t FEW_CLUSTERS = 64  # pricing their merges takes less than a pass over the rows, and may spare one


cdef struct Merges:
    # Pairs of clusters that share none, handed out from the cheapest to merge.
    int64_t k
    int64_t turn
    int32_t* partner
    double* cost
    Keyed* by_cost
    char* used


cdef Merges list_merges(Source* source, void** arena) noexcept nogil:
    cdef int64_t c, k = source.k
    cdef Merges merges
    merges.k, merges.turn = k, 0
    merges.partner = <int32_t*>take(source.team, arena, 4 * k)
    merges.cost = <double*>take(source.team, arena, 8 * k)
    merges.by_cost = <Keyed*>take(source.team, arena, k * sizeof(Keyed))
    merges.used = <char*>take(source.team, arena, k)
    kernel().partners(source, merges.partner, merges.cost)
    if not failed(source.team):
        for c in range(k):
            merges.by_cost[c], merges.used[c] = keyed(merges.cost[c], c), False
        sort_keyed(merges.by_cost, k)
    return merges


cdef int64_t next_spare(Merges* merges) noexcept nogil:
    """The next cluster to merge into its partner, or -1."""
    cdef int64_t spare, kept
    while merges.turn < merges.k:
        spare = merges.by_cost[merges.turn].cluster
        kept = merges.partner[spare]
        merges.turn += 1
        if not (merges.used[spare] or merges.used[kept] or spare == kept):
            merges.used[spare] = merges.used[kept] = True
            return spare
    return -1


cdef void merge(const Source* source, int64_t spare, int64_t kept, bint first, double* centers) noexcept nogil:
    """Move the centre `kept` to the mean of both. Before the `first` merge, move every centre to its own."""
    cdef const Summary* summary = &source.summary
    cdef int64_t j, d = source.d
    cdef double share = summary.weights[spare] / (summary.weights[spare] + summary.weights[kept])
    if first:
        memcpy(centers, summary.means, 8 * source.k * d)
    for j in range(d):  # written so that a constant column stays exact, however large it is
        centers[kept * d + j] += share * summary.means[spare * d + j] - share * summary.means[kept * d + j]


cdef inline double radius_of(const Summary* summary, int64_t c) noexcept nogil:
    return ldexp(sqrt(summary.scatter[c] / summary.weights[c]), summary.exponent // 2)


cdef void split(const Source* source, int64_t crowded, int64_t spare, uint64_t* random, double* centers) noexcept nogil:
    """Use the centre `spare` to split `crowded` in a random direction."""
    cdef int64_t j, d = source.d
    cdef double step, radius = radius_of(&source.summary, crowded)
    for j in range(d):
        step = SPLIT_STEP * radius * sqrt(3.0 / d) * (2 * uniform(random) - 1)
        centers[spare * d + j] = centers[crowded * d + j] + step
        centers[crowded * d + j] -= step


cdef int64_t propose_swaps(
    Source* source, int64_t most, double price, int64_t failures, uint64_t* random, double* centers
) noexcept nogil:
    """Write the means to `centers` with up to `most` swaps, and count them. With none, leave `centers` alone.

    A swap is made only if the merge costs less than `price` times the scatter of the cluster that is split.
    After `failures` with the first choices, the next ones get their turn.
    """
    cdef void* arena = NULL
    cdef const Summary* summary = &source.summary
    cdef int64_t c, spare, kept, crowded, swaps = 0, next_crowded = 0, k = source.k
    cdef Keyed* by_scatter = <Keyed*>take(source.team, &arena, k * sizeof(Keyed))
    cdef Merges merges = list_merges(source, &arena)
    if not failed(source.team):
        for c in range(k):
            by_scatter[c] = keyed(-summary.scatter[c], c)
        sort_keyed(by_scatter, k)
    if k > 4:  # a merge is listed under both of its clusters
        merges.turn, next_crowded = 2 * (failures % 2), failures // 2 % (k - 3)
    while swaps < most and not failed(source.team):
        spare = next_spare(&merges)
        while next_crowded < k and merges.used[by_scatter[next_crowded].cluster]:
            next_crowded += 1
        if spare < 0 or (swaps and next_crowded == k):
            break
        kept = merges.partner[spare]
        crowded = by_scatter[next_crowded].cluster if next_crowded < k else kept  # two clusters are cut anew
        if not (merges.cost[spare] < price * summary.scatter[crowded] and isfinite(summary.scatter[crowded])):
            break
        merges.used[crowded] = True
        merge(source, spare, kept, swaps == 0, centers)
        split(source, crowded, spare, random, centers)
        swaps += 1
    release(&arena)
    return swaps


cdef bint any_merge_pays(Source* source) noexcept nogil:
    """Whether one costs less than some cluster's whole scatter."""
    cdef void* arena = NULL
    cdef Merges merges = list_merges(source, &arena)
    cdef bint pays = False
    cdef int64_t c
    for c in range(0 if failed(source.team) else source.k):
        pays |= merges.by_cost[0].key < source.summary.scatter[c]
    release(&arena)
    return pays


cdef int64_t propose_outposts(Source* source, int64_t most, double* centers) noexcept nogil:
    """The same, but spare centres go to rows far outside their clusters, which samples and splits both miss."""
    cdef void* arena = NULL
    cdef const Summary* summary = &source.summary
    cdef int64_t c, spare, far = 0, swaps = 0, k = source.k, d = source.d
    if k <= FEW_CLUSTERS and not any_merge_pays(source):
        return 0
    cdef double* rows = <double*>take(source.team, &arena, 8 * k * (d + 1))
    cdef double* distances = rows + k * d
    cdef Keyed* by_distance = <Keyed*>take(source.team, &arena, k * sizeof(Keyed))
    cdef Merges merges
    if not failed(source.team):
        source.farthest(source, rows, distances)
    for c in range(0 if failed(source.team) else k):
        if distances[c] > FAR_RADII * radius_of(summary, c) or not isfinite(summary.scatter[c]):
            by_distance[far] = keyed(-distances[c], c)
            far += distances[c] > 0
    if far:
        sort_keyed(by_distance, far)
        merges = list_merges(source, &arena)
    spare = next_spare(&merges) if far and not failed(source.team) else -1
    for c in range(far):
        if spare < 0 or swaps == most:
            break
        if merges.cost[spare] < summary.scatter[by_distance[c].cluster]:
            merge(source, spare, merges.partner[spare], swaps == 0, centers)
            memcpy(centers + spare * d, rows + by_distance[c].cluster * d, 8 * d)
            spare = next_spare(&merges)
            swaps += 1
    release(&arena)
    return swaps
