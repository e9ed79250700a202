"""The mini-batch update: fold each of a batch's clusters into its running mean, or reassign a centre to it.

Folding raises the SSE by Ward's cost. Where merging two running clusters would cost clearly less, they are merged, and
the batch's cluster gets the centre that this frees. Only such a search reads the clusters that got no rows.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int64_t

from .._engine.kernel cimport kernel
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport Arena, allocate, new_arena, new_doubles, release
from .._engine.runtime.pool cimport new_context, run_tasks
from .._engine.runtime.sorting cimport SortItem, sort_item, sort_items
from .cheapest cimport Merge, cheapest_merge, running_mean, ward_cost

# A fold must cost so many times the cheapest merge.
cdef double CLEAR_GAIN = 2  # at 1, wide rows took 1.7 times as long for an SSE 0.4% lower
cdef double FURTHER_GAIN = 50  # for a second search in one batch: ordinary noise stays below it
cdef int64_t MAX_SEARCHES = 8  # in one batch, since each measures many pairs of centres


cdef struct Update:
    # Costs are in the units of the batch's `sse`, where they neither overflow nor vanish.
    const RunningMeans* running
    const BatchClusters* batch
    double merge_cost
    double* waiting  # for each of the batch's clusters: the cost of a fold that was put off, or 0


cdef void update_running_means(
    Context* context, const RunningMeans* running, const BatchClusters* batch, double* merge_cost
) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef SortItem* costly = <SortItem*>allocate(&arena, batch.count, sizeof(SortItem))
    cdef Update update = Update(
        running=running, batch=batch, merge_cost=ldexp(merge_cost[0], -batch.exponent),
        waiting=new_doubles(&arena, batch.count),
    )
    run_tasks(context, fold_unless_costly, &update, batch.count, 0.5 * batch.count * running.d)
    if failed(context):
        release(&arena)
        return
    cdef int64_t i, n_costly = 0
    for i in range(batch.count):
        if update.waiting[i] > 0:
            costly[n_costly] = sort_item(-update.waiting[i], i)
            n_costly += 1

    # A new group may be shared among several centres, and would drag each away.
    cdef int64_t turn, target
    cdef Merge merge
    cdef double cost
    sort_items(costly, n_costly)
    for turn in range(n_costly):
        i = costly[turn].cluster
        target = batch.numbers[i]
        cost = folding_cost(&update, i) if 0 < turn < MAX_SEARCHES else update.waiting[i]
        if turn == 0 or (turn < MAX_SEARCHES and cost > FURTHER_GAIN * update.merge_cost):
            merge = cheapest_merge(new_context(context.threads), running, batch.exponent)
            if merge.cost < INFINITY:
                update.merge_cost = merge.cost
                merge_cost[0] = min(ldexp(merge.cost, batch.exponent), DBL_MAX)
            if CLEAR_GAIN * merge.cost < cost:
                target = merge.emptied
                kernel().fold(running, merge.kept, running_mean(running, target), running.counts[target])
                running.counts[target] = 0
        kernel().fold(running, target, batch.means[i], batch.weights[i])
    release(&arena)


cdef void fold_unless_costly(void* job, int64_t i, int worker) noexcept nogil:
    """One task does it all, so that a wide mean comes from memory once."""
    cdef const Update* update = <Update*>job
    cdef const BatchClusters* batch = update.batch
    update.waiting[i] = 0
    if batch.weights[i] == 0:
        return
    kernel().follow_center(update.running, batch.numbers[i])
    cdef double cost = folding_cost(update, i) if update.merge_cost < INFINITY else 0
    if cost > CLEAR_GAIN * update.merge_cost:
        update.waiting[i] = cost
    else:
        kernel().fold(update.running, batch.numbers[i], batch.means[i], batch.weights[i])


cdef double folding_cost(const Update* update, int64_t i) noexcept nogil:
    cdef const BatchClusters* batch = update.batch
    return ward_cost(update.running, batch.numbers[i], batch.means[i], batch.weights[i], batch.exponent)
