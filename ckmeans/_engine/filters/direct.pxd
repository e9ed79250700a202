# Assignment with no frame and no codes. Each distance is taken across the columns, and exactly for rows in doubt.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from ..rows.labels cimport LEAF, Labels, rows_in_leaf, store_leaf
from ..rows.nearest cimport CELLS_BETWEEN_POLLS, Problem
from ..rows.views cimport Rows
from ..runtime.arithmetic cimport ceil_div
from ..runtime.memory cimport Arena, allocate, new_floats
from ..runtime.pool cimport run_tasks, should_stop
from ..runtime.scratch cimport Layout, Scratch, carve_doubles, measuring_layout, new_scratch, worker_layout
from ..runtime.simd cimport LANES, f_bits, f_le, f_of_bits, f_set, i_set, i_store, vf, vi
from ..runtime.vectors cimport all_lanes, pop_lowest_bit
from .across cimport Point, across_nanoseconds, point_of, squares_across
from .error_bounds cimport MAX_SCORE, across_threshold, norm_slack, tag_slack
from .tags cimport keep_best_two, tag_mask_for, tag_of, tagged


cdef enum:
    MAX_ACROSS_CENTERS = 6  # more repay encoding the rows


cdef struct Direct:
    Problem* problem
    const Labels* labels
    Point* centers  # or NULL, to take every distance exactly
    float* floats  # k x d, for those
    Scratch squares  # k


cdef inline void open_direct(
    Direct* direct, Arena* arena, Problem* problem, const Labels* labels, bint across
) noexcept nogil:
    cdef Layout layout = measuring_layout()
    carve_doubles(&layout, problem.k)
    direct.problem = problem
    direct.labels = labels
    direct.centers = NULL
    if across:
        direct.centers = <Point*>allocate(arena, problem.k, sizeof(Point))
        direct.floats = new_floats(arena, problem.k * problem.rows.d)
    direct.squares = new_scratch(arena, layout)


cdef inline uint64_t label_across(const Direct* direct, int64_t start, int32_t* fresh) noexcept nogil:
    """Label a leaf's rows by float32 squares. Return a bit for each row that stays in doubt."""
    cdef Rows rows = direct.problem.rows
    cdef int32_t tag_mask = tag_mask_for(direct.problem.k)
    cdef float slack = norm_slack(rows.d) + tag_slack(tag_mask)
    cdef vi first, second
    cdef vf squares[MAX_ACROSS_CENTERS]
    cdef unsigned close, in_range
    cdef uint64_t doubtful = 0
    cdef int64_t at, c
    for at from 0 <= at < min(<int64_t>LEAF, rows.n - start) by LANES:
        first = f_bits(f_set(INFINITY))
        second = first
        squares_across(&rows, start + at, direct.centers, direct.problem.k, squares)
        for c in range(direct.problem.k):
            keep_best_two(&first, &second, tagged(squares[c], i_set(~tag_mask), i_set(<int32_t>c)))
        close = f_le(f_of_bits(second), across_threshold(f_of_bits(first), slack))
        in_range = f_le(f_of_bits(first), f_set(MAX_SCORE))
        doubtful |= <uint64_t>((close | ~in_range) & all_lanes()) << at
        i_store(fresh + at, tag_of(first, tag_mask))
    return doubtful


cdef inline void direct_task(void* job, int64_t leaf, int worker) noexcept nogil:
    cdef const Direct* direct = <Direct*>job
    cdef Problem* problem = direct.problem
    cdef Layout layout = worker_layout(direct.squares, worker)
    cdef double* squares = carve_doubles(&layout, problem.k)
    cdef bint slow = LEAF * problem.k * problem.rows.d > CELLS_BETWEEN_POLLS
    cdef int32_t fresh[LEAF]
    cdef int64_t i
    cdef int64_t start = leaf * LEAF
    cdef uint64_t doubtful = rows_in_leaf(problem.rows.n, start)
    memset(fresh, 0, sizeof(fresh))
    if direct.centers != NULL:
        doubtful &= label_across(direct, start, fresh)
    while doubtful:
        i = pop_lowest_bit(&doubtful)
        if slow and should_stop(problem.context, worker):
            return
        fresh[i] = <int32_t>problem.nearest(problem, start + i, problem.all_centers, problem.k, squares).place
    store_leaf(direct.labels, problem.rows.n, start, fresh)


cdef inline void assign_directly(Direct* direct) noexcept nogil:
    cdef const Problem* problem = direct.problem
    cdef int64_t c
    cdef int64_t d = problem.rows.d
    cdef double nanoseconds = 5 + 0.06 * d  # for a row and a centre
    if direct.centers != NULL:
        nanoseconds = across_nanoseconds(&problem.rows)
        for c in range(problem.k):
            direct.centers[c] = point_of(problem.centers + c * d, d, direct.floats + c * d)
    nanoseconds *= problem.rows.n * problem.k
    run_tasks(problem.context, direct_task, direct, ceil_div(problem.rows.n, LEAF), nanoseconds)
