"""Each row's nearest rows, exactly. Rows come sorted into small cells, and a cell that is too far away is skipped."""

import numpy as np

from cython cimport floating
from libc.stdint cimport int32_t, int64_t

from ..._engine.rows.dtypes cimport FLOAT32
from ..._engine.rows.views cimport Rows
from ..._engine.runtime.context cimport Context
from ..._engine.runtime.memory cimport release
from ..._engine.runtime.pool cimport run_tasks
from ..._fit.calls cimport Call, rows_of
from ..._metrics.tiles cimport TILE_HEIGHT, Tile, fill_tile, open_tile


cdef struct Search:
    Context* context
    Rows rows
    int64_t cells
    const int64_t* starts  # cells + 1
    const double* slack  # cells x cells: a bound below the distance from a cell's centre to another cell's rows
    const int32_t* visits  # cells x cells: the order of rising slack
    const double* offsets  # from each row to its cell's centre
    int64_t count
    int32_t* found  # n x count; like `reach`, a heap with the farthest on top until the row is done
    double* reach


cdef inline void replace_top(double* reach, int32_t* found, int64_t size, double distance, int32_t row) noexcept nogil:
    cdef int64_t at = 0, child = 1
    while child < size:
        child += child + 1 < size and reach[child + 1] > reach[child]
        if reach[child] <= distance:
            break
        reach[at], found[at] = reach[child], found[child]
        at, child = child, 2 * child + 1
    reach[at], found[at] = distance, row


cdef void keep_nearer(
    const Search* job, const floating* table, int64_t first, int64_t width, int64_t start, int64_t height,
) noexcept nogil:
    cdef int64_t i, j
    cdef double* reach
    cdef double top
    cdef floating least[TILE_HEIGHT]
    for i in range(width):
        least[i] = table[i]
    for j in range(1, height):  # in vectors, so that the many columns with nothing near are never walked
        for i in range(width):
            least[i] = min(least[i], table[j * width + i])
    for i in range(width):
        reach = job.reach + (first + i) * job.count
        top = reach[0]
        for j in range(height if least[i] < top else 0):
            if table[j * width + i] < top and start + j != first + i:
                replace_top(
                    reach, job.found + (first + i) * job.count, job.count, table[j * width + i], <int32_t>(start + j)
                )
                top = reach[0]


cdef void search_cell(void* search, int64_t cell, int worker) noexcept nogil:
    cdef const Search* job = <Search*>search
    cdef int64_t i, size, visit, other, height, first = job.starts[cell], width = job.starts[cell + 1] - first
    cdef Tile tile = open_tile(job.context, job.rows, first, width)
    cdef double needed, distance
    cdef double* reach
    cdef int32_t* found
    cdef int32_t row
    for visit in range(job.cells):
        other, needed = job.visits[cell * job.cells + visit], 0
        for i in range(first, first + width):
            needed = max(needed, job.reach[i * job.count] + job.offsets[i])
        height = job.starts[other + 1] - job.starts[other]
        if job.slack[cell * job.cells + other] > needed or not fill_tile(&tile, job.starts[other], height):
            break
        if job.rows.dtype == FLOAT32:
            keep_nearer(job, <const float*>tile.table, first, width, job.starts[other], height)
        else:
            keep_nearer(job, <const double*>tile.table, first, width, job.starts[other], height)
    release(&tile.arena)
    for i in range(first, first + width):
        reach, found = job.reach + i * job.count, job.found + i * job.count
        for size in range(job.count - 1, 0, -1):
            distance, row = reach[size], found[size]
            reach[size], found[size] = reach[0], found[0]
            replace_top(reach, found, size, distance, row)


MAX_CELL = TILE_HEIGHT


def nearest_rows(
    X, const int64_t[::1] starts, const double[:, ::1] slack, const int32_t[:, ::1] visits, const double[::1] offsets,
    int64_t count, int threads,
):
    """The numbers of each row's `count` nearest other rows, nearest first, and their distances. See `Search`."""
    cdef Call call = Call(threads)
    cdef Rows rows = rows_of(X, None)
    found, reach = np.zeros((rows.n, count), np.int32), np.full((rows.n, count), np.inf)
    cdef int32_t[:, ::1] found_view = found
    cdef double[:, ::1] reach_view = reach
    cdef Search job = Search(
        &call.context, rows, slack.shape[0], &starts[0], &slack[0, 0], &visits[0, 0], &offsets[0], count,
        &found_view[0, 0], &reach_view[0, 0],
    )
    with nogil:
        run_tasks(&call.context, search_cell, &job, job.cells, 60.0 * rows.n * count)
    call.finish()
    return found, reach
