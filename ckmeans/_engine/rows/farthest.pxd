# Each cluster's farthest row among those that have weight. Of equally far ones it is the first, on any threads.

from libc.stdint cimport int32_t, int64_t

from ..runtime.arithmetic cimport ceil_div, round_up
from ..runtime.context cimport Context, failed
from ..runtime.memory cimport CACHE_LINE, Arena, allocate_zeros, new_arena, release
from ..runtime.pool cimport run_tasks
from .exact cimport exact_distance
from .loaders cimport prefetch_row
from .nearest cimport Problem
from .views cimport Rows, copy_row, row_at, weight_at


cdef enum:
    FARTHEST_TASK_CELLS = 1 << 18
    CELLS_PER_VISIT = 15  # a row costs as much as so many more columns
    FARTHEST_ROWS_AHEAD = 8


cdef struct FarRow:
    double distance  # 0 for none
    int64_t row


cdef struct Farthest:
    const Problem* problem
    const int32_t* labels
    int64_t task_rows
    int64_t pitch  # from one worker's k results to the next's, which are on other cache lines
    FarRow* found


cdef inline bint is_farther(FarRow a, FarRow b) noexcept nogil:
    return a.distance > b.distance or (a.distance == b.distance and a.distance > 0 and a.row < b.row)


cdef inline void farthest_task(void* shared, int64_t task, int worker) noexcept nogil:
    cdef const Farthest* job = <Farthest*>shared
    cdef const Rows* rows = &job.problem.rows
    cdef FarRow* found = job.found + worker * job.pitch
    cdef FarRow here
    cdef int64_t i, c
    for i in range(task * job.task_rows, min(rows.n, (task + 1) * job.task_rows)):
        if rows.index != NULL and i + FARTHEST_ROWS_AHEAD < rows.n:
            prefetch_row(rows, i + FARTHEST_ROWS_AHEAD)
        c = job.labels[i]
        here.row = i
        here.distance = exact_distance(row_at(rows, i), rows.dtype, job.problem.centers + c * rows.d, rows.d)
        if is_farther(here, found[c]) and weight_at(rows, i) > 0:
            found[c] = here


cdef inline void find_farthest(
    const Problem* problem, const int32_t* labels, double* out, double* distances
) noexcept nogil:
    cdef Context* context = problem.context
    cdef const Rows* rows = &problem.rows
    cdef Arena arena = new_arena(context)
    cdef int64_t c, worker
    cdef FarRow best
    cdef Farthest job
    job.problem = problem
    job.labels = labels
    job.task_rows = max(1, FARTHEST_TASK_CELLS // (rows.d + CELLS_PER_VISIT))
    job.pitch = round_up(problem.k, CACHE_LINE // sizeof(FarRow))
    job.found = <FarRow*>allocate_zeros(&arena, context.threads * job.pitch, sizeof(FarRow))
    run_tasks(context, farthest_task, &job, ceil_div(rows.n, job.task_rows), rows.n * (4 + 0.3 * rows.d))
    if not failed(context):
        for c in range(problem.k):
            best = job.found[c]
            for worker in range(1, context.threads):
                if is_farther(job.found[worker * job.pitch + c], best):
                    best = job.found[worker * job.pitch + c]
            distances[c] = best.distance
            if best.distance > 0:
                copy_row(rows, best.row, out + c * rows.d)
    release(&arena)
