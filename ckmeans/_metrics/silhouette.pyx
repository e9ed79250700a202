"""Each row's mean distance to its own cluster and to the nearest other, in O(n) memory."""

import numpy as np

from cython cimport floating
from libc.stdint cimport int32_t, int64_t

from .._engine.rows.dtypes cimport FLOAT32
from .._engine.rows.views cimport Rows
from .._engine.runtime.arithmetic cimport ceil_div
from .._engine.runtime.context cimport Context
from .._engine.runtime.memory cimport release
from .._engine.runtime.pool cimport run_tasks
from .._fit.calls cimport Call, rows_of
from .tiles cimport TILE_HEIGHT, TILE_WIDTH, Tile, fill_tile, open_tile


cdef struct Silhouette:
    Context* context
    Rows rows
    const int32_t* labels  # rising
    const int64_t* sizes
    double* own
    double* other


cdef inline void add_line(const floating* line, double* sums, int64_t width) noexcept nogil:
    cdef int64_t i
    for i in range(width):
        sums[i] += line[i]


cdef void close_cluster(
    const Silhouette* job, int32_t cluster, double* sums, int64_t first, int64_t width,
) noexcept nogil:
    cdef int64_t i
    for i in range(width):
        if job.labels[first + i] == cluster:
            job.own[first + i] = sums[i] / max(job.sizes[cluster] - 1, 1)
        else:
            job.other[first + i] = min(job.other[first + i], sums[i] / job.sizes[cluster])
        sums[i] = 0


cdef void silhouette_task(void* silhouette, int64_t task, int worker) noexcept nogil:
    cdef const Silhouette* job = <Silhouette*>silhouette
    cdef int64_t j, start, n = job.rows.n, first = task * TILE_WIDTH, width = min(TILE_WIDTH, n - first)
    cdef Tile tile = open_tile(job.context, job.rows, first, width)
    cdef double sums[TILE_WIDTH]
    for j in range(width):
        sums[j] = 0
    for j in range(n):
        start = j % TILE_HEIGHT
        if start == 0 and not fill_tile(&tile, j, min(TILE_HEIGHT, n - j)):
            break
        if job.rows.dtype == FLOAT32:
            add_line(<const float*>tile.table + start * width, sums, width)
        else:
            add_line(<const double*>tile.table + start * width, sums, width)
        if j + 1 == n or job.labels[j + 1] != job.labels[j]:
            close_cluster(job, job.labels[j], sums, first, width)
    release(&tile.arena)


def mean_distances(X, const int32_t[::1] labels, const int64_t[::1] sizes, int threads):
    """The silhouette's a and b for each row. The rows are sorted by label."""
    cdef Call call = Call(threads)
    cdef Rows rows = rows_of(X, None)
    own = np.zeros(rows.n)
    other = np.full(rows.n, np.inf)
    cdef double[::1] own_view = own, other_view = other
    cdef Silhouette job = Silhouette(&call.context, rows, &labels[0], &sizes[0], &own_view[0], &other_view[0])
    cdef double work = 0.05 * rows.n * rows.n * (rows.d + 8)
    with nogil:
        run_tasks(&call.context, silhouette_task, &job, ceil_div(rows.n, TILE_WIDTH), work)
    call.finish()
    return own, other
