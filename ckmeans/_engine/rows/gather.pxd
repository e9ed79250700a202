# A copy of narrow, indexed rows in the order of their index: every later look at one would otherwise miss the cache.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..runtime.arithmetic cimport ceil_div
from ..runtime.memory cimport Arena, allocate, new_doubles
from ..runtime.pool cimport run_tasks
from ..runtime.simd cimport prefetch
from .dtypes cimport itemsize
from .views cimport Rows, dense_rows, row_bytes, weight_at


cdef enum:
    MAX_GATHERED_COLUMNS = 8
    GATHER_TASK_ROWS = 1 << 14
    GATHER_ROWS_AHEAD = 32


cdef struct Gather:
    Rows rows
    char* data
    double* sample_weight


cdef inline void gather_values(const Gather* job, int64_t size, int64_t start, int64_t stop) noexcept nogil:
    """`size` is that of a value."""
    cdef const char* data = <const char*>job.rows.data
    cdef const int64_t* index = job.rows.index
    cdef char* out = job.data
    cdef const char* row
    cdef int64_t i, j
    cdef int64_t d = job.rows.d
    cdef int64_t pitch = job.rows.pitch
    for i in range(start, stop):
        prefetch(data + index[min(i + GATHER_ROWS_AHEAD, stop - 1)] * pitch)
        row = data + index[i] * pitch
        for j in range(MAX_GATHERED_COLUMNS):  # a plain loop to d becomes a slow call of memcpy
            if j < d:
                memcpy(out + (i * d + j) * size, row + j * size, size)


cdef inline void gather_task(void* shared, int64_t task, int worker) noexcept nogil:
    cdef const Gather* job = <Gather*>shared
    cdef int64_t i
    cdef int64_t start = task * GATHER_TASK_ROWS
    cdef int64_t stop = min(job.rows.n, start + GATHER_TASK_ROWS)
    cdef int64_t size = itemsize(job.rows.dtype)
    if size == 1:  # each size is compiled on its own
        gather_values(job, 1, start, stop)
    elif size == 2:
        gather_values(job, 2, start, stop)
    elif size == 4:
        gather_values(job, 4, start, stop)
    else:
        gather_values(job, 8, start, stop)
    if job.sample_weight != NULL:
        for i in range(start, stop):
            job.sample_weight[i] = weight_at(&job.rows, i)


cdef inline double gathered_bytes_per_row(const Rows* rows) noexcept nogil:
    if rows.sample_weight == NULL:
        return row_bytes(rows)
    return row_bytes(rows) + <double>sizeof(double)


cdef inline Rows gather_rows(Arena* arena, Rows rows) noexcept nogil:
    cdef Gather job = Gather(rows=rows, data=<char*>allocate(arena, rows.n, row_bytes(&rows)), sample_weight=NULL)
    if rows.sample_weight != NULL:
        job.sample_weight = new_doubles(arena, rows.n)
    run_tasks(arena.context, gather_task, &job, ceil_div(rows.n, GATHER_TASK_ROWS), 3.0 * rows.n)
    return dense_rows(job.data, rows.dtype, rows.n, rows.d, job.sample_weight)
