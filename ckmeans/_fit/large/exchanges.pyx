"""Swaps that look at no pair of centres: a cluster's rows go down their shortlists, and its centre splits another."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memmove

from ..._engine.kernel cimport kernel
from ..._engine.rows.views cimport weight_at
from ..._engine.runtime.context cimport failed
from ..._engine.runtime.memory cimport (
    Arena, allocate, copy_doubles, new_arena, new_doubles, new_flags, new_int32s, new_int64s, release, zero_doubles,
)
from ..._engine.runtime.pool cimport run_tasks, should_stop
from ..._engine.runtime.scratch cimport Layout, Scratch, carve_doubles, measuring_layout, new_scratch, worker_layout
from ..._engine.runtime.sorting cimport SortItem, sort_item, sort_items
from .partition cimport (
    MIN_WEIGHT_LEFT, add_row, best_other, can_leave, mean_of, read_row, rise_in_sse, square_between, sse_of,
)

cdef double SPLIT_SHARE = 0.4  # of the clusters, the widest, are tried. Half as many end a round 0.2% higher
cdef int SPLIT_ITERATIONS = 3
cdef double OPTIMISM = 1.3  # a removal may cost so many times a split's gain, since later moves mend both; 3 does harm
cdef double CLEAR_GAIN = 4  # times the cost. Without groups, that is not seen after the first few exchanges


cdef enum:
    NONE = -1


cdef struct Exchange:
    Partition* partition
    int64_t* firsts  # each cluster's first row, or NONE
    int64_t* nexts  # each row's next in its cluster
    char* leaving  # for each row: it would go to the new half of its cluster
    SortItem* splits  # keyed by the rise in SSE, which is negative. Until the tasks have run, by minus the scatter
    int32_t* twins  # for each cluster: the new half that it has given off, or NONE
    char* used  # for each cluster: it has been split or dissolved
    Scratch scratch


cdef struct Halves:
    # One worker's room to split a cluster.
    double* row
    double* new  # the mean of the rows that leave
    double* old  # and of those that stay
    double* offset  # the sum of the leaving rows' offsets from the cluster's mean, each times its share of the weight


cdef Halves carve_halves(Layout* layout, int64_t d) noexcept nogil:
    cdef Halves halves
    halves.row = carve_doubles(layout, d)
    halves.new = carve_doubles(layout, d)
    halves.old = carve_doubles(layout, d)
    halves.offset = carve_doubles(layout, d)
    return halves


cdef bint exchange_clusters(Partition* partition, const double* removal_costs) noexcept nogil:
    cdef Arena arena = new_arena(partition.context)
    cdef Layout layout = measuring_layout()
    cdef int64_t c, place, k = partition.k, n = partition.rows.n
    cdef int64_t n_splits = <int64_t>(SPLIT_SHARE * k)
    carve_halves(&layout, partition.rows.d)
    cdef Exchange job
    job.partition = partition
    job.firsts = new_int64s(&arena, k)
    job.nexts = new_int64s(&arena, n)
    job.leaving = new_flags(&arena, n)
    job.splits = <SortItem*>allocate(&arena, k, sizeof(SortItem))
    job.twins = new_int32s(&arena, k)
    job.used = new_flags(&arena, k)
    job.scratch = new_scratch(&arena, layout)
    cdef SortItem* removals = <SortItem*>allocate(&arena, k, sizeof(SortItem))
    cdef double* row = new_doubles(&arena, partition.rows.d)
    if failed(partition.context):
        release(&arena)
        return False
    for c in range(k):
        job.firsts[c] = NONE
        job.twins[c] = NONE
        job.used[c] = False
        job.splits[c] = sort_item(-partition.scatter[c], c)
        removals[c] = sort_item(removal_costs[c], c)
    for place in range(partition.count):
        link_row(&job, partition.order[place])
    sort_items(job.splits, k)
    sort_items(removals, k)
    run_tasks(partition.context, split_task, &job, n_splits, partition.count * (20.0 + partition.rows.d))
    cdef bint paid_clearly = False
    if not failed(partition.context):
        sort_items(job.splits, n_splits)
        paid_clearly = make_exchanges(&job, removals, n_splits, row)
        list_twins(&job)
    release(&arena)
    return paid_clearly


cdef inline void link_row(Exchange* job, int64_t i) noexcept nogil:
    cdef int32_t c = job.partition.labels[i]
    job.nexts[i] = job.firsts[c]
    job.firsts[c] = i
    job.leaving[i] = False


# What a split would gain

cdef void split_task(void* shared, int64_t task, int worker) noexcept nogil:
    """Choose the better of two splits: the farthest row alone, or 2-means across the line from it to the mean."""
    cdef Exchange* job = <Exchange*>shared
    cdef const Partition* partition = job.partition
    cdef Layout layout = worker_layout(job.scratch, worker)
    cdef Halves halves = carve_halves(&layout, partition.rows.d)
    cdef int32_t c = job.splits[task].cluster
    cdef int64_t i, farthest = farthest_row(job, c, halves.row)
    cdef double alone = 0, halved = 0
    job.splits[task].key = 0
    if farthest == NONE:
        return
    kernel().widen_row(&partition.rows, farthest, halves.new)
    copy_doubles(halves.old, mean_of(partition, c), partition.rows.d)
    if can_leave(partition, c, weight_at(&partition.rows, farthest)):
        alone = rise_in_sse(partition, c, halves.new, -weight_at(&partition.rows, farthest))
    cdef double threshold = square_between(partition, halves.new, halves.old)  # puts the first cut through the mean
    for _ in range(SPLIT_ITERATIONS):
        halved = halve(job, c, &halves, threshold)
        threshold = 0
        if not halved < 0:
            break
    if halved < alone:
        job.splits[task].key = halved
    elif alone < 0:
        job.splits[task].key = alone
        i = job.firsts[c]
        while i != NONE:
            job.leaving[i] = i == farthest
            i = job.nexts[i]


cdef int64_t farthest_row(const Exchange* job, int32_t c, double* row) noexcept nogil:
    """NONE if all lie on the mean."""
    cdef int64_t farthest = NONE, i = job.firsts[c]
    cdef double square, largest = 0
    while i != NONE:
        read_row(job.partition, i, job.nexts[i], row)
        square = square_between(job.partition, row, mean_of(job.partition, c))
        if square > largest:
            largest = square
            farthest = i
        i = job.nexts[i]
    return farthest


cdef double halve(Exchange* job, int32_t c, Halves* halves, double threshold) noexcept nogil:
    """An iteration of 2-means. Return the rise in SSE, or 0 if a half is empty.

    A row leaves unless its squared distance from the new half exceeds that from the old one by `threshold`.
    """
    cdef const Partition* partition = job.partition
    cdef const double* mean = mean_of(partition, c)
    cdef int64_t j, i = job.firsts[c], d = partition.rows.d
    cdef double share, new_share = 0, square  # shares of the cluster's weight
    zero_doubles(halves.offset, d)
    while i != NONE:
        kernel().widen_row(&partition.rows, i, halves.row)
        square = square_between(partition, halves.row, halves.new)
        job.leaving[i] = square - square_between(partition, halves.row, halves.old) < threshold
        if job.leaving[i]:
            share = weight_at(&partition.rows, i) / partition.weights[c]
            new_share += share
            for j in range(d):
                halves.offset[j] += share * (halves.row[j] - mean[j])
        i = job.nexts[i]
    if not MIN_WEIGHT_LEFT < new_share < 1 - MIN_WEIGHT_LEFT:
        return 0
    for j in range(d):
        halves.new[j] = mean[j] + halves.offset[j] / new_share
        halves.old[j] = mean[j] - halves.offset[j] / (1 - new_share)
    cdef double weight = partition.weights[c]
    cdef double between = weight * new_share * (1 - new_share) * square_between(partition, halves.new, halves.old)
    return sse_of(partition, weight, partition.scatter[c] - between) - sse_of(partition, weight, partition.scatter[c])


# Pairing removals with splits

cdef bint make_exchanges(Exchange* job, const SortItem* removals, int64_t n_splits, double* row) noexcept nogil:
    """The cheapest removal goes with the best split, and so on while that pays."""
    cdef int64_t place, next_split = 0
    cdef int32_t freed, parent
    cdef double cost, gain
    cdef bint paid_clearly = False
    for place in range(job.partition.k):
        while next_split < n_splits and job.used[job.splits[next_split].cluster]:
            next_split += 1
        if next_split == n_splits or should_stop(job.partition.context, 0):
            break
        freed = removals[place].cluster
        parent = job.splits[next_split].cluster
        gain = -job.splits[next_split].key
        if not removals[place].key < OPTIMISM * gain:
            break
        if job.used[freed] or freed == parent or not gain > 0:
            continue
        cost = removal_cost(job, freed, row)  # earlier exchanges may have taken its neighbours
        if cost < OPTIMISM * gain:
            dissolve(job, freed, row)
            split(job, parent, freed, row)
            if CLEAR_GAIN * cost < gain:
                paid_clearly = True
    return paid_clearly


cdef double removal_cost(const Exchange* job, int32_t c, double* row) noexcept nogil:
    cdef const Partition* partition = job.partition
    cdef double cost = -sse_of(partition, partition.weights[c], partition.scatter[c])
    cdef int64_t i = job.firsts[c]
    while i != NONE:
        read_row(partition, i, job.nexts[i], row)
        cost += best_other(partition, i, row, weight_at(&partition.rows, i)).rise
        i = job.nexts[i]
    return cost


cdef void dissolve(Exchange* job, int32_t c, double* row) noexcept nogil:
    cdef Partition* partition = job.partition
    cdef int64_t following, i = job.firsts[c]
    cdef double weight
    while i != NONE:
        following = job.nexts[i]
        weight = weight_at(&partition.rows, i)
        kernel().widen_row(&partition.rows, i, row)
        partition.labels[i] = best_other(partition, i, row, weight).cluster
        add_row(partition, partition.labels[i], row, weight)
        link_row(job, i)
        i = following
    partition.weights[c] = 0
    partition.scatter[c] = 0
    job.used[c] = True


cdef void split(Exchange* job, int32_t c, int32_t twin, double* row) noexcept nogil:
    """Neither's list of rows is kept up, since neither is used again."""
    cdef Partition* partition = job.partition
    cdef int64_t i = job.firsts[c]
    cdef double weight
    copy_doubles(mean_of(partition, twin), mean_of(partition, c), partition.rows.d)  # from afar, it would lose digits
    while i != NONE:
        weight = weight_at(&partition.rows, i)
        if job.leaving[i] and can_leave(partition, c, weight):
            kernel().widen_row(&partition.rows, i, row)
            add_row(partition, c, row, -weight)
            add_row(partition, twin, row, weight)
            partition.labels[i] = twin
        i = job.nexts[i]
    job.twins[c] = twin
    job.used[c] = True


cdef void list_twins(const Exchange* job) noexcept nogil:
    """On each shortlist, put a new half behind the cluster that it came from. The last entry makes room."""
    cdef const Partition* partition = job.partition
    cdef int64_t i, place, listed = partition.listed
    cdef int32_t* shortlist
    for i in range(partition.count):
        shortlist = partition.shortlists + partition.order[i] * listed
        for place in range(listed - 1):
            if job.twins[shortlist[place]] != NONE:
                memmove(shortlist + place + 2, shortlist + place + 1, (listed - place - 2) * sizeof(int32_t))
                shortlist[place + 1] = job.twins[shortlist[place]]
