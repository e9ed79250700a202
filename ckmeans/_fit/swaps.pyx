"""Propose new centres: merge the clusters that are cheapest to merge, and use the spare centres where the error is.

The idea is that of Fritzke's breathing k-means and Fränti's random swap, decided from what a Source reports.
"""

from libc.math cimport isfinite, ldexp, sqrt
from libc.stdint cimport int32_t

from .._engine.kernel cimport kernel
from .._engine.rows.stats cimport ClusterStats
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport (
    Arena, allocate, copy_doubles, new_arena, new_doubles, new_flags, new_int32s, release,
)
from .._engine.runtime.random cimport uniform
from .._engine.runtime.sorting cimport SortItem, sort_item, sort_items
from .._engine.seam cimport Source

cdef double SPLIT_STEP = 0.3  # of a cluster's radius: both halves start inside it, and differ even in float32
cdef double FAR_RADII = 8  # no row of a Gaussian cluster lies so far out
cdef int64_t FEW_CLUSTERS = 64  # pricing their merges takes less than a pass over the rows, and may spare one


cdef struct Merges:
    # Pairs of clusters that share none, handed out from the cheapest to merge.
    int64_t k
    int64_t turn
    int32_t* partner
    double* cost
    SortItem* by_cost
    char* used


cdef Merges list_merges(Source* source, const double* means, Arena* arena) noexcept nogil:
    cdef int64_t c, k = source.k
    cdef Merges merges
    merges.k, merges.turn = k, 0
    merges.partner = new_int32s(arena, k)
    merges.cost = new_doubles(arena, k)
    merges.by_cost = <SortItem*>allocate(arena, k, sizeof(SortItem))
    merges.used = new_flags(arena, k)
    kernel().cheapest_merges(
        source.context, means, source.stats.weights, k, source.d, source.stats.exponent, merges.partner, merges.cost
    )
    if not failed(source.context):
        for c in range(k):
            merges.by_cost[c], merges.used[c] = sort_item(merges.cost[c], c), False
        sort_items(merges.by_cost, k)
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


cdef void merge(const Source* source, int64_t spare, int64_t kept, double* centers) noexcept nogil:
    """Move the centre `kept` to the mean of both."""
    cdef const ClusterStats* stats = &source.stats
    cdef int64_t j, d = source.d
    cdef double share = stats.weights[spare] / (stats.weights[spare] + stats.weights[kept])
    for j in range(d):  # written so that a constant column stays exact, however large it is
        centers[kept * d + j] += share * centers[spare * d + j] - share * centers[kept * d + j]


cdef inline double radius_of(const ClusterStats* stats, int64_t c) noexcept nogil:
    return ldexp(sqrt(stats.scatter[c] / stats.weights[c]), stats.exponent // 2)


cdef void split(const Source* source, int64_t crowded, int64_t spare, uint64_t* random, double* centers) noexcept nogil:
    """Use the centre `spare` to split `crowded` in a random direction."""
    cdef int64_t j, d = source.d
    cdef double step, radius = radius_of(&source.stats, crowded)
    for j in range(d):
        step = SPLIT_STEP * radius * sqrt(3.0 / d) * (2 * uniform(random) - 1)
        centers[spare * d + j] = centers[crowded * d + j] + step
        centers[crowded * d + j] -= step


cdef int64_t propose_swaps(
    Source* source, int64_t most, double price, int64_t failures, uint64_t* random, double* centers
) noexcept nogil:
    """Make up to `most` swaps in `centers`, which must be the clusters' means, and count them.

    A swap is made only if the merge costs less than `price` times the scatter of the cluster that is split.
    After `failures` with the first choices, the next ones get their turn.
    """
    cdef Arena arena = new_arena(source.context)
    cdef const ClusterStats* stats = &source.stats
    cdef int64_t c, spare, kept, crowded, swaps = 0, next_crowded = 0, k = source.k
    cdef SortItem* by_scatter = <SortItem*>allocate(&arena, k, sizeof(SortItem))
    cdef Merges merges = list_merges(source, centers, &arena)
    if not failed(source.context):
        for c in range(k):
            by_scatter[c] = sort_item(-stats.scatter[c], c)
        sort_items(by_scatter, k)
    if k > 4:  # a merge is listed under both of its clusters
        merges.turn, next_crowded = 2 * (failures % 2), failures // 2 % (k - 3)
    while swaps < most and not failed(source.context):
        spare = next_spare(&merges)
        while next_crowded < k and merges.used[by_scatter[next_crowded].cluster]:
            next_crowded += 1
        if spare < 0 or (swaps and next_crowded == k):
            break
        kept = merges.partner[spare]
        crowded = by_scatter[next_crowded].cluster if next_crowded < k else kept  # two clusters are cut anew
        if not (merges.cost[spare] < price * stats.scatter[crowded] and isfinite(stats.scatter[crowded])):
            break
        merges.used[crowded] = True
        merge(source, spare, kept, centers)
        split(source, crowded, spare, random, centers)
        swaps += 1
    release(&arena)
    return swaps


cdef bint any_merge_pays(Source* source, const double* means) noexcept nogil:
    """Whether one costs less than some cluster's whole scatter."""
    cdef Arena arena = new_arena(source.context)
    cdef Merges merges = list_merges(source, means, &arena)
    cdef bint pays = False
    cdef int64_t c
    for c in range(0 if failed(source.context) else source.k):
        pays |= merges.by_cost[0].key < source.stats.scatter[c]
    release(&arena)
    return pays


cdef int64_t propose_outposts(Source* source, int64_t most, double* centers) noexcept nogil:
    """The same, but spare centres go to rows far outside their clusters, which samples and splits both miss."""
    cdef Arena arena = new_arena(source.context)
    cdef const ClusterStats* stats = &source.stats
    cdef int64_t c, spare, far = 0, swaps = 0, k = source.k, d = source.d
    if k <= FEW_CLUSTERS and not any_merge_pays(source, centers):
        return 0
    cdef double* rows = new_doubles(&arena, k * (d + 1))
    cdef double* distances = rows + k * d
    cdef SortItem* by_distance = <SortItem*>allocate(&arena, k, sizeof(SortItem))
    cdef Merges merges
    if not failed(source.context):
        source.farthest(source, rows, distances)
    for c in range(0 if failed(source.context) else k):
        if distances[c] > FAR_RADII * radius_of(stats, c) or not isfinite(stats.scatter[c]):
            by_distance[far] = sort_item(-distances[c], c)
            far += distances[c] > 0
    if far:
        sort_items(by_distance, far)
        merges = list_merges(source, centers, &arena)
    spare = next_spare(&merges) if far and not failed(source.context) else -1
    for c in range(far):
        if spare < 0 or swaps == most:
            break
        if merges.cost[spare] < stats.scatter[by_distance[c].cluster]:
            merge(source, spare, merges.partner[spare], centers)
            copy_doubles(centers + spare * d, rows + by_distance[c].cluster * d, d)
            spare = next_spare(&merges)
            swaps += 1
    release(&arena)
    return swaps
