"""The compiled pass that turns each row's distances into its shares, in place."""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.stdint cimport int32_t, int64_t

from .._engine.runtime.arithmetic cimport ceil_div
from .._engine.runtime.pool cimport run_tasks
from .._fit.calls cimport Call

ctypedef fused real:
    float
    double

cdef enum:
    TASK_CELLS = 1 << 12  # so that they stay in the first-level cache from pass to pass
    POWER_CELLS = 256  # that are raised together, so that the compiler uses vectors
    LEAD_ROUNDINGS = 4  # a share that leads by so many still leads once the row is scaled


cdef struct Sharing:
    void* table
    bint single
    int64_t n
    int64_t k
    int power
    const int32_t* labels  # or NULL
    int64_t task_rows


cdef inline void divide_least_by_each(real* row, int64_t k) noexcept nogil:
    cdef real least = row[0]
    cdef real ratio
    cdef int64_t c
    for c in range(1, k):
        least = min(row[c], least)
    for c in range(k):
        ratio = least / row[c]
        row[c] = ratio if ratio < <real>1 else <real>1  # NaN too, where both are 0 or infinite


cdef inline void raise_cells(real* cells, int64_t count, int power) noexcept nogil:
    """To a power of 1 or more. Repeated squaring, unlike `pow`, has the same bits everywhere."""
    cdef real squares[POWER_CELLS]
    cdef const real* last = cells
    cdef int64_t i
    while power % 2 == 0:
        for i in range(count):
            cells[i] *= cells[i]
        power //= 2
    while power > 1:
        power //= 2
        for i in range(count):
            squares[i] = last[i] * last[i]
        last = squares
        if power % 2 == 1:
            for i in range(count):
                cells[i] *= squares[i]


cdef inline void favour_label(real* row, int64_t k, int64_t label) noexcept nogil:
    """Make the label's the first of the largest values, which are 1."""
    cdef real lead = LEAD_ROUNDINGS * (FLT_EPSILON if real is float else DBL_EPSILON)
    cdef real close = 1 - lead
    cdef int32_t earlier_rivals = 0
    cdef int32_t c
    for c in range(<int32_t>k):  # all of them: a loop that ended at the label would be mispredicted
        earlier_rivals += (row[c] > close) & (c < <int32_t>label)
    if earlier_rivals > 0 or row[label] < 1:
        row[label] = 1 + lead


cdef inline void scale_to_one(real* row, int64_t k) noexcept nogil:
    cdef double total = 0
    cdef int64_t c
    for c in range(k):
        total += row[c]
    cdef real factor = <real>(1 / total)
    for c in range(k):
        row[c] *= factor


cdef inline void share_rows(const Sharing* job, real* table, int64_t start, int64_t stop) noexcept nogil:
    cdef int64_t k = job.k
    cdef int64_t i, at
    for i in range(start, stop):
        divide_least_by_each(table + i * k, k)
    for at from start * k <= at < stop * k by POWER_CELLS:
        raise_cells(table + at, min(<int64_t>POWER_CELLS, stop * k - at), job.power)
    for i in range(start, stop):
        if job.labels != NULL and 0 <= job.labels[i] < k:  # a model's groups may have been edited by hand
            favour_label(table + i * k, k, job.labels[i])
        scale_to_one(table + i * k, k)


cdef void sharing_task(void* shared, int64_t task, int worker) noexcept nogil:
    cdef const Sharing* job = <Sharing*>shared
    cdef int64_t start = task * job.task_rows
    cdef int64_t stop = min(job.n, start + job.task_rows)
    if job.single:
        share_rows(job, <float*>job.table, start, stop)
    else:
        share_rows(job, <double*>job.table, start, stop)


def to_shares(real[:, ::1] table, int power, const int32_t[::1] labels, int threads):
    """In proportion to 1 / distance ** power. Clusters at distance 0 share a row among themselves.

    Unless `labels` is None, a row's largest share is that of its label, also where rounding makes two distances equal.
    """
    cdef Call call = Call(threads)
    cdef Sharing job = Sharing(
        table=&table[0, 0], single=real is float, n=table.shape[0], k=table.shape[1], power=power, labels=NULL,
        task_rows=ceil_div(TASK_CELLS, table.shape[1]),
    )
    if labels is not None:
        job.labels = &labels[0]
    with nogil:
        run_tasks(&call.context, sharing_task, &job, ceil_div(job.n, job.task_rows), 2.0 * job.n * job.k)
    call.finish()
