"""Move single rows wherever that lowers the SSE (Hartigan 1975).

A row pulls its own centre towards it, which in many columns is enough to hold it there under Lloyd's iteration. Threads
propose moves for a batch of rows, and one checks and makes them in order, so their number changes no result.
"""

from libc.stdint cimport int64_t

from ..._engine.kernel cimport kernel
from ..._engine.rows.views cimport weight_at
from ..._engine.runtime.arithmetic cimport ceil_div
from ..._engine.runtime.context cimport failed
from ..._engine.runtime.memory cimport Arena, allocate, new_arena, new_doubles, release
from ..._engine.runtime.pool cimport run_tasks, should_stop
from ..._engine.runtime.scratch cimport Layout, Scratch, carve_doubles, measuring_layout, new_scratch, worker_layout
from .partition cimport Choice, add_row, best_other, can_leave, read_row, rise_in_sse, sse_of

cdef int64_t BATCHES = 2  # later ones meet fresher means, but beyond two that gains less than the cache loses
cdef int64_t TASK_ROWS = 256
cdef int64_t ROWS_AHEAD = 2


cdef struct Proposal:
    Choice choice
    bint pays


cdef struct Batch:
    # One row in every BATCHES of the partition's order, from `first`.
    const Partition* partition
    int64_t first
    int64_t count
    Proposal* proposals
    Scratch scratch


cdef void move_rows(Partition* partition, double* removal_costs) noexcept nogil:
    cdef Arena arena = new_arena(partition.context)
    cdef Layout layout = measuring_layout()
    cdef int64_t c, d = partition.rows.d
    carve_doubles(&layout, d)
    cdef Batch batch
    batch.partition = partition
    batch.first = 0
    batch.proposals = <Proposal*>allocate(&arena, ceil_div(partition.count, BATCHES), sizeof(Proposal))
    batch.scratch = new_scratch(&arena, layout)
    cdef double* row = new_doubles(&arena, d)
    for c in range(partition.k):
        removal_costs[c] = 0
    while batch.first < BATCHES:
        batch.count = ceil_div(partition.count - batch.first, BATCHES)
        run_tasks(
            partition.context, propose_task, &batch, ceil_div(batch.count, TASK_ROWS),
            batch.count * partition.listed * (5 + 0.1 * d),
        )
        if failed(partition.context):
            break
        make_moves(partition, &batch, row, removal_costs)
        batch.first += 1
    for c in range(partition.k):
        removal_costs[c] -= sse_of(partition, partition.weights[c], partition.scatter[c])
    release(&arena)


cdef inline int64_t row_in(const Batch* batch, int64_t place) noexcept nogil:
    return batch.partition.order[batch.first + place * BATCHES]


cdef void propose_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef const Batch* batch = <Batch*>job
    cdef const Partition* partition = batch.partition
    cdef Layout layout = worker_layout(batch.scratch, worker)
    cdef double* row = carve_doubles(&layout, partition.rows.d)
    cdef Choice choice
    cdef double weight
    cdef int64_t place, i
    for place in range(task * TASK_ROWS, min(batch.count, (task + 1) * TASK_ROWS)):
        i = row_in(batch, place)
        weight = weight_at(&partition.rows, i)
        read_row(partition, i, row_in(batch, min(place + ROWS_AHEAD, batch.count - 1)), row)
        choice = best_other(partition, i, row, weight)
        batch.proposals[place].choice = choice
        batch.proposals[place].pays = choice.rise < fall_on_leaving(partition, i, row, weight)


cdef inline double fall_on_leaving(
    const Partition* partition, int64_t i, const double* row, double weight
) noexcept nogil:
    if not can_leave(partition, partition.labels[i], weight):
        return 0
    return -rise_in_sse(partition, partition.labels[i], row, -weight)


cdef void make_moves(Partition* partition, const Batch* batch, double* row, double* removal_costs) noexcept nogil:
    """Those that still pay after the ones before them."""
    cdef Proposal proposal
    cdef double weight, leaving, joining
    cdef int64_t place, i
    for place in range(batch.count):
        if place % TASK_ROWS == 0 and should_stop(partition.context, 0):
            return
        i = row_in(batch, place)
        proposal = batch.proposals[place]
        if proposal.pays:
            weight = weight_at(&partition.rows, i)
            kernel().widen_row(&partition.rows, i, row)
            leaving = fall_on_leaving(partition, i, row, weight)
            joining = rise_in_sse(partition, proposal.choice.cluster, row, weight)
            if joining < leaving:
                add_row(partition, partition.labels[i], row, -weight)
                add_row(partition, proposal.choice.cluster, row, weight)
                partition.labels[i] = proposal.choice.cluster
                proposal.choice.rise = leaving  # it would go back
        removal_costs[partition.labels[i]] += proposal.choice.rise
