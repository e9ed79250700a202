"""Propose swaps: merge the clusters that are cheapest to merge, and put the freed centres where the error is.

The idea is that of Fritzke's breathing k-means and Fränti's random swap, decided from what a Source reports.
"""

from libc.math cimport isfinite, ldexp, sqrt
from libc.stdint cimport int32_t

from .._core cimport means_of
from .._engine.rows.stats cimport ClusterStats
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport (
    Arena, allocate, copy_doubles, new_arena, new_doubles, new_flags, new_int32s, release,
)
from .._engine.runtime.random cimport uniform
from .._engine.runtime.sorting cimport SortItem, sort_item, sort_items
from .merges cimport find_merges

cdef double SPLIT_STEP = 0.3  # of a cluster's radius: both halves start inside it, and differ even in float32
cdef double FAR_RADII = 8  # no row of a Gaussian cluster lies so far out
cdef int64_t FEW_CLUSTERS = 64  # pricing their merges takes less than a pass over the rows, and may spare one


cdef struct Merges:
    # Pairs of clusters that share none, handed out from the cheapest to merge.
    int64_t k
    int64_t d
    const double* means
    const double* weights
    int32_t* partner
    double* cost  # Ward's: the rise in SSE
    SortItem* by_cost
    int64_t next  # in `by_cost`
    char* used  # whether a cluster already has a part in some swap


cdef int64_t propose_splits(
    Source* source, int64_t max_swaps, double max_cost, int64_t failures, uint64_t* random, double* centers
) noexcept nogil:
    cdef Arena arena = new_arena(source.context)
    cdef const ClusterStats* stats = &source.stats
    cdef int64_t c, freed, widest, n_swaps = 0, next_widest = 0, k = source.k
    cdef SortItem* by_scatter = <SortItem*>allocate(&arena, k, sizeof(SortItem))
    cdef Merges merges = list_merges(source, &arena)
    if failed(source.context):
        release(&arena)
        return 0
    for c in range(k):
        by_scatter[c] = sort_item(-stats.scatter[c], c)
    sort_items(by_scatter, k)
    if k > 4:  # the two cheapest merges take turns, with one cluster to split after another
        merges.next = 2 * (failures % 2)  # a merge is listed under both of its clusters
        next_widest = failures // 2 % (k - 3)

    while n_swaps < max_swaps:
        freed = next_merge(&merges)
        if freed < 0:
            break
        while next_widest < k and merges.used[by_scatter[next_widest].cluster]:
            next_widest += 1
        if next_widest < k:
            widest = by_scatter[next_widest].cluster
        elif n_swaps == 0:  # there is no third cluster, so the two are cut anew
            widest = merges.partner[freed]
        else:
            break
        if not (merges.cost[freed] < max_cost * stats.scatter[widest] and isfinite(stats.scatter[widest])):
            break
        merges.used[widest] = True
        if n_swaps == 0:
            copy_doubles(centers, merges.means, k * source.d)
        merge(&merges, freed, centers)
        split(source, widest, freed, random, centers)
        n_swaps += 1
    release(&arena)
    return n_swaps


cdef int64_t propose_relocations(
    Source* source, int64_t max_swaps, double* centers, double* farthest_cost
) noexcept nogil:
    cdef Arena arena = new_arena(source.context)
    cdef int64_t i, donor, freed, n_swaps = 0, k = source.k, d = source.d
    if k <= FEW_CLUSTERS and not any_merge_pays(source):
        return 0
    cdef double* farthest = new_doubles(&arena, k * d)
    cdef SortItem* donors = <SortItem*>allocate(&arena, k, sizeof(SortItem))
    cdef int64_t n_donors = find_far_rows(source, &arena, farthest, donors, farthest_cost)
    cdef Merges merges
    if n_donors > 0:
        merges = list_merges(source, &arena)
    if n_donors == 0 or failed(source.context):
        release(&arena)
        return 0

    freed = next_merge(&merges)
    for i in range(n_donors):
        if freed < 0 or n_swaps == max_swaps:
            break
        donor = donors[i].cluster
        if merges.cost[freed] < source.stats.scatter[donor]:
            if n_swaps == 0:
                copy_doubles(centers, merges.means, k * source.d)
            merge(&merges, freed, centers)
            copy_doubles(centers + freed * d, farthest + donor * d, d)
            freed = next_merge(&merges)
            n_swaps += 1
    release(&arena)
    return n_swaps


cdef int64_t find_far_rows(
    Source* source, Arena* arena, double* farthest, SortItem* donors, double* farthest_cost
) noexcept nogil:
    """Write each cluster's farthest row. List the clusters where that is far, from the farthest, and count them."""
    cdef const ClusterStats* stats = &source.stats
    cdef int64_t c, n_donors = 0
    cdef double* distances = new_doubles(arena, source.k)
    if not failed(source.context):
        source.farthest(source, farthest, distances)
    if failed(source.context):
        return 0
    cdef double longest = 0
    for c in range(source.k):
        longest = max(longest, distances[c])
        if distances[c] > 0 and (distances[c] > FAR_RADII * radius_of(stats, c) or not isfinite(stats.scatter[c])):
            donors[n_donors] = sort_item(-distances[c], c)
            n_donors += 1
    sort_items(donors, n_donors)
    farthest_cost[0] = max(farthest_cost[0], relative_cost(source, longest))
    return n_donors


cdef double relative_cost(const Source* source, double distance) noexcept nogil:
    cdef double weight = 0, scaled = ldexp(distance, -(source.stats.exponent // 2))
    cdef int64_t c
    for c in range(source.k):
        weight += source.stats.weights[c]
    return scaled * scaled / (source.stats.sse / weight)


cdef inline double radius_of(const ClusterStats* stats, int64_t c) noexcept nogil:
    """The root mean square distance of a cluster's rows from its mean."""
    return ldexp(sqrt(stats.scatter[c] / stats.weights[c]), stats.exponent // 2)


# Choosing merges

cdef Merges list_merges(Source* source, Arena* arena) noexcept nogil:
    cdef int64_t c, k = source.k
    cdef Merges merges
    merges.k = k
    merges.d = source.d
    merges.weights = source.stats.weights
    merges.next = 0
    merges.means = means_of(source, arena)
    merges.partner = new_int32s(arena, k)
    merges.cost = new_doubles(arena, k)
    merges.by_cost = <SortItem*>allocate(arena, k, sizeof(SortItem))
    merges.used = new_flags(arena, k)
    if failed(source.context):
        return merges
    find_merges(
        source.context, merges.means, merges.weights, k, source.d, source.stats.exponent, merges.partner, merges.cost
    )
    if not failed(source.context):
        for c in range(k):
            merges.by_cost[c] = sort_item(merges.cost[c], c)
            merges.used[c] = False
        sort_items(merges.by_cost, k)
    return merges


cdef int64_t next_merge(Merges* merges) noexcept nogil:
    """The next cluster to merge into its partner, or -1."""
    cdef int64_t freed, kept
    while merges.next < merges.k:
        freed = merges.by_cost[merges.next].cluster
        kept = merges.partner[freed]
        merges.next += 1
        if not (merges.used[freed] or merges.used[kept] or freed == kept):
            merges.used[freed] = merges.used[kept] = True
            return freed
    return -1


cdef bint any_merge_pays(Source* source) noexcept nogil:
    """Whether one costs less than some cluster's whole scatter."""
    cdef Arena arena = new_arena(source.context)
    cdef Merges merges = list_merges(source, &arena)
    cdef bint pays = False
    cdef int64_t c
    if not failed(source.context):
        for c in range(source.k):
            if merges.by_cost[0].key < source.stats.scatter[c]:
                pays = True
    release(&arena)
    return pays


# Moving centres

cdef void merge(const Merges* merges, int64_t freed, double* centers) noexcept nogil:
    """Move the centre of the freed cluster's partner from its own mean to the mean of both."""
    cdef int64_t j, kept = merges.partner[freed], d = merges.d
    cdef double share = merges.weights[freed] / (merges.weights[freed] + merges.weights[kept])
    for j in range(d):  # written so that a constant column stays exact, however large it is
        centers[kept * d + j] += share * merges.means[freed * d + j] - share * merges.means[kept * d + j]


cdef void split(const Source* source, int64_t widest, int64_t freed, uint64_t* random, double* centers) noexcept nogil:
    """Use the centre `freed` to split `widest` in a random direction."""
    cdef int64_t j, d = source.d
    cdef double step, radius = radius_of(&source.stats, widest)
    for j in range(d):
        step = SPLIT_STEP * radius * sqrt(3.0 / d) * (2 * uniform(random) - 1)
        centers[freed * d + j] = centers[widest * d + j] + step
        centers[widest * d + j] -= step
