"""Price merges within groups of near clusters, so that many clusters need no pass over all their pairs."""

from libc.math cimport sqrt

from .._engine.kernel cimport kernel
from .._engine.rows.dtypes cimport FLOAT64
from .._engine.rows.views cimport Rows, dense_rows
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport Arena, new_arena, new_doubles, new_int32s, release
from .buckets cimport Buckets, new_buckets
from .options cimport MANY_CLUSTERS

cdef int64_t MIN_MEAN_GROUP = 128  # clusters. In smaller groups, many have their nearest beyond a border
cdef int64_t MAX_GROUP = 1024  # in many columns, a few pivots are the nearest of most means


cdef struct Merges:
    Rows means
    const double* weights
    int exponent
    int32_t* partner
    double* cost


cdef void find_merges(
    Context* context, const double* means, const double* weights, int64_t k, int64_t d, int exponent,
    int32_t* partner, double* cost,
) noexcept nogil:
    if k < MANY_CLUSTERS:
        kernel().cheapest_merges(context, means, weights, k, d, exponent, partner, cost)
        return
    cdef Arena arena = new_arena(context)
    cdef Merges merges = Merges(
        means=dense_rows(means, FLOAT64, k, d, NULL), weights=weights, exponent=exponent, partner=partner, cost=cost
    )
    cdef Buckets groups = group_means(&arena, &merges.means)
    cdef int64_t group, start, stop
    for group in range(groups.count):
        if failed(context):
            break
        stop = groups.starts[group + 1]
        for start from groups.starts[group] <= start < stop by MAX_GROUP:
            merge_within(context, &merges, groups.members + start, min(MAX_GROUP, stop - start))
    release(&arena)


cdef Buckets group_means(Arena* arena, const Rows* means) noexcept nogil:
    """By the nearest of a few of them."""
    cdef int64_t k = means.n, d = means.d
    cdef int64_t i, count = min(k // MIN_MEAN_GROUP, <int64_t>sqrt(<double>k))
    cdef double* pivots = new_doubles(arena, count * d)
    cdef int32_t* labels = new_int32s(arena, k)
    if not failed(arena.context):
        for i in range(count):
            kernel().widen_row(means, i * k // count, pivots + i * d)
        kernel().assign(arena.context, means[0], pivots, count, 0, labels, NULL)
    return new_buckets(arena, means, labels, count)


cdef void merge_within(Context* context, const Merges* merges, const int64_t* clusters, int64_t count) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef int64_t i, d = merges.means.d
    cdef double* means = new_doubles(&arena, count * d)
    cdef double* weights = new_doubles(&arena, count)
    cdef double* cost = new_doubles(&arena, count)
    cdef int32_t* partner = new_int32s(&arena, count)
    if not failed(context):
        for i in range(count):
            kernel().widen_row(&merges.means, clusters[i], means + i * d)
            weights[i] = merges.weights[clusters[i]]
        kernel().cheapest_merges(context, means, weights, count, d, merges.exponent, partner, cost)
    if not failed(context):
        for i in range(count):
            merges.partner[clusters[i]] = <int32_t>clusters[partner[i]]
            merges.cost[clusters[i]] = cost[i]
    release(&arena)
