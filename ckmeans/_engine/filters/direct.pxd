# Assignment with no filter: exact distances to every centre.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..rows.labels cimport LEAF, Labels, store_leaf
from ..rows.nearest cimport CELLS_BETWEEN_POLLS, Problem
from ..runtime.arithmetic cimport ceil_div
from ..runtime.memory cimport Arena
from ..runtime.pool cimport run_tasks, should_stop
from ..runtime.scratch cimport Layout, Scratch, carve_doubles, measuring_layout, new_scratch, worker_layout


cdef struct Direct:
    Problem* problem
    const Labels* labels
    Scratch squares  # k


cdef inline void open_direct(Direct* direct, Arena* arena, Problem* problem, const Labels* labels) noexcept nogil:
    cdef Layout layout = measuring_layout()
    carve_doubles(&layout, problem.k)
    direct.problem = problem
    direct.labels = labels
    direct.squares = new_scratch(arena, layout)


cdef inline void direct_task(void* job, int64_t leaf, int worker) noexcept nogil:
    cdef const Direct* direct = <Direct*>job
    cdef Problem* problem = direct.problem
    cdef Layout layout = worker_layout(direct.squares, worker)
    cdef double* squares = carve_doubles(&layout, problem.k)
    cdef bint slow = LEAF * problem.k * problem.rows.d > CELLS_BETWEEN_POLLS
    cdef int32_t fresh[LEAF]
    cdef int64_t i
    cdef int64_t start = leaf * LEAF
    memset(fresh, 0, sizeof(fresh))
    for i in range(min(<int64_t>LEAF, problem.rows.n - start)):
        if slow and should_stop(problem.context, worker):
            return
        fresh[i] = <int32_t>problem.nearest(problem, start + i, problem.all_centers, problem.k, squares).place
    store_leaf(direct.labels, problem.rows.n, start, fresh)


cdef inline void assign_directly(Direct* direct) noexcept nogil:
    cdef const Problem* problem = direct.problem
    cdef double nanoseconds = problem.rows.n * problem.k * (5 + 0.06 * problem.rows.d)
    run_tasks(problem.context, direct_task, direct, ceil_div(problem.rows.n, LEAF), nanoseconds)
