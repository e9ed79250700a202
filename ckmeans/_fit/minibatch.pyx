"""The mini-batch update: fold each of a batch's clusters into its running mean, or reassign a centre to it.

Folding raises the SSE by Ward's cost. Where merging two running clusters would cost clearly less, they are merged, and
the batch's cluster gets the centre that this frees.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int32_t

from .._core cimport center_on_mean, means_of
from .._engine.kernel cimport kernel
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport Arena, allocate, copy_doubles, new_arena, new_doubles, new_int32s, release
from .._engine.runtime.sorting cimport SortItem, sort_item, sort_items
from .merges cimport find_merges

# A fold must cost so many times the cheapest merge.
cdef double CLEAR_GAIN = 2  # at 1, wide rows took 1.7 times as long for an SSE 0.4% lower
cdef double FURTHER_GAIN = 50  # for a second search in one batch: ordinary noise stays below it
cdef int64_t MAX_SEARCHES = 8  # in one batch, since each measures many pairs of centres


cdef void update_running_means(RunningMeans* running, Source* batch) noexcept nogil:
    cdef Arena arena = new_arena(batch.context)
    cdef const double* batch_means = means_of(batch, &arena)
    cdef SortItem* costly = <SortItem*>allocate(&arena, batch.k, sizeof(SortItem))
    if failed(batch.context):
        release(&arena)
        return
    cdef int64_t c, n_costly = 0
    cdef const double* mean
    cdef double cost
    for c in range(batch.k):
        if batch.stats.weights[c] == 0:
            continue
        mean = batch_means + c * batch.d
        cost = folding_cost(running, batch, c, mean) if running.merge_cost < INFINITY else 0
        if cost > CLEAR_GAIN * last_merge_cost(running, batch):
            costly[n_costly] = sort_item(-cost, c)
            n_costly += 1
        else:
            fold(running, c, mean, batch.stats.weights[c], batch.d)

    # A new group may be shared among several centres, and would drag each away.
    cdef int64_t i, target
    sort_items(costly, n_costly)
    for i in range(n_costly):
        c = costly[i].cluster
        mean = batch_means + c * batch.d
        cost = folding_cost(running, batch, c, mean)
        target = c
        if i == 0 or (i < MAX_SEARCHES and cost > FURTHER_GAIN * last_merge_cost(running, batch)):
            target = free_a_center(running, batch, cost, c)
        fold(running, target, mean, batch.stats.weights[c], batch.d)
    release(&arena)


# Costs are in the units of the batch's `stats`, where they neither overflow nor vanish.

cdef double last_merge_cost(const RunningMeans* running, const Source* batch) noexcept nogil:
    if batch.stats.exponent == 0:  # nearly always, and ldexp is a call for each cluster
        return running.merge_cost
    return ldexp(running.merge_cost, -batch.stats.exponent)


cdef double folding_cost(
    const RunningMeans* running, const Source* batch, int64_t c, const double* batch_mean
) noexcept nogil:
    cdef double weight = batch.stats.weights[c]
    cdef double count = running.counts[c]
    cdef const double* mean = running.means + c * batch.d
    cdef double square = kernel().squared_distance(mean, batch_mean, batch.d, batch.stats.exponent)
    return square * (weight * count / (weight + count))


cdef int64_t free_a_center(RunningMeans* running, const Source* batch, double cost, int64_t otherwise) noexcept nogil:
    """Return the cluster that a merge for clearly less than `cost` has emptied, or else `otherwise`."""
    cdef Arena arena = new_arena(batch.context)
    cdef int32_t* partner = new_int32s(&arena, batch.k)
    cdef double* costs = new_doubles(&arena, batch.k)
    find_merges(
        batch.context, running.means, running.counts, batch.k, batch.d, batch.stats.exponent, partner, costs
    )
    if failed(batch.context):
        release(&arena)
        return otherwise

    cdef int64_t c, cheapest = 0, target = otherwise
    for c in range(batch.k):
        if costs[c] < costs[cheapest] or (costs[c] == costs[cheapest] and running.counts[c] < running.counts[cheapest]):
            cheapest = c
    if costs[cheapest] < INFINITY:
        running.merge_cost = min(ldexp(costs[cheapest], batch.stats.exponent), DBL_MAX)
    if CLEAR_GAIN * costs[cheapest] < cost:
        fold(running, partner[cheapest], running.means + cheapest * batch.d, running.counts[cheapest], batch.d)
        running.counts[cheapest] = 0
        target = cheapest
    release(&arena)
    return target


cdef void fold(RunningMeans* running, int64_t c, const double* other, double weight, int64_t d) noexcept nogil:
    """Add rows with the mean `other` to a running cluster."""
    if weight == 0:
        return
    cdef double* mean = running.means + c * d
    if running.counts[c] == 0:
        copy_doubles(mean, other, d)
    running.counts[c] += weight
    cdef double share = weight / running.counts[c]
    cdef int64_t j
    for j in range(d):
        mean[j] += share * (other[j] - mean[j])
    if running.centers != running.means:
        center_on_mean(mean, d, running.spherical, running.single, running.centers + c * d)
