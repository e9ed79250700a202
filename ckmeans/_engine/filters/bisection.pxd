# Ordering centres so that near ones share a group, by repeated bisection along their main direction.
# Only speed depends on how well.

from libc.math cimport fabs, isfinite
from libc.stdint cimport int32_t, int64_t

from ..rows.dtypes cimport FLOAT64
from ..rows.exact cimport difference, exact_distance, unscaled
from ..rows.loaders cimport load_doubles
from ..rows.nearest cimport Problem
from ..runtime.arithmetic cimport ceil_div
from ..runtime.context cimport Context, failed
from ..runtime.memory cimport Arena, allocate, new_arena, new_doubles, release, zero_doubles
from ..runtime.pool cimport should_stop
from ..runtime.simd cimport d_fma, d_set, d_sum, vd
from ..runtime.sorting cimport SortItem, sort_item, sort_items
from ..runtime.vectors cimport DOUBLE_LANES


cdef enum:
    LENGTH_LAYERS = 4
    POWER_ITERATIONS = 2
    MAX_BISECTIONS = 64  # deep: each halves a count


cdef struct Bisection:
    const double* centers
    int64_t d
    double* mean  # these three have d values
    double* axis
    double* next_axis


cdef inline void project_on_axis(const Bisection* work, SortItem* items, int64_t count) noexcept nogil:
    """Key the centres by their places along the axis, and turn it by a step of power iteration."""
    cdef const double* mean = work.mean
    cdef double* axis = work.axis
    cdef double* next_axis = work.next_axis
    cdef const double* center
    cdef double place
    cdef double largest = 0
    cdef vd gap, total
    cdef int64_t i, j
    cdef int64_t d = work.d
    zero_doubles(next_axis, d)
    for i in range(count):
        center = work.centers + items[i].cluster * d
        total = d_set(0)
        for j from 0 <= j < d by DOUBLE_LANES:
            gap = difference(center, FLOAT64, mean, j, d - j, unscaled())
            total = d_fma(gap, load_doubles(axis, FLOAT64, j, d - j), total)
        place = d_sum(total)
        if not isfinite(place):
            place = 0
        items[i].key = place
        for j in range(d):
            next_axis[j] += place * (center[j] - mean[j])
    for j in range(d):
        largest = max(largest, fabs(next_axis[j]))
    for j in range(d):
        axis[j] = next_axis[j] / largest


cdef inline void sort_along_main_direction(const Bisection* work, SortItem* items, int64_t count) noexcept nogil:
    cdef double* mean = work.mean
    cdef const double* center
    cdef int64_t i, j, _iteration
    cdef int64_t d = work.d
    zero_doubles(mean, d)
    for i in range(count):
        center = work.centers + items[i].cluster * d
        for j in range(d):
            mean[j] += center[j] * (1.0 / count)
    for j in range(d):
        work.axis[j] = work.centers[items[0].cluster * d + j] - mean[j]
    for _iteration in range(POWER_ITERATIONS):
        project_on_axis(work, items, count)
    sort_items(items, count)


cdef inline void bisect(
    Context* context, const Bisection* work, SortItem* items, int64_t count, int64_t group_size
) noexcept nogil:
    """Halve the first run that is longer than a group, until none is."""
    cdef int64_t stops[MAX_BISECTIONS]  # a stack: where each run ends that is still to do
    cdef int64_t start = 0
    cdef int64_t length
    cdef int top = 0
    stops[0] = count
    while top >= 0:
        length = stops[top] - start
        if length <= group_size or should_stop(context, 0):
            start = stops[top]
            top -= 1
        else:
            sort_along_main_direction(work, items + start, length)
            top += 1
            stops[top] = start + ceil_div(length, group_size) // 2 * group_size


cdef inline void order_centers(
    const Problem* problem, int64_t group_size, const double* origin, int32_t* order
) noexcept nogil:
    """Write an order of the centres in which each run of `group_size` is compact.

    With an `origin`, first cut them into layers by their distance from it. In many columns, that parts the centres of
    tiny clusters, which lie far from all rows and stay still, from the others: a quarter fewer scores on embeddings.
    """
    cdef int64_t c
    cdef int64_t k = problem.k
    cdef int64_t d = problem.rows.d
    cdef int64_t layer_size = k
    if k <= group_size:
        return
    cdef Arena arena = new_arena(problem.context)
    cdef SortItem* items = <SortItem*>allocate(&arena, k, sizeof(SortItem))
    cdef Bisection work = Bisection(
        centers=problem.centers, d=d,
        mean=new_doubles(&arena, d), axis=new_doubles(&arena, d), next_axis=new_doubles(&arena, d),
    )
    if not failed(problem.context):
        for c in range(k):
            items[c] = sort_item(0, c)
        if origin != NULL:
            for c in range(k):
                items[c] = sort_item(exact_distance(problem.centers + c * d, FLOAT64, origin, d), c)
            sort_items(items, k)
            layer_size = ceil_div(k, LENGTH_LAYERS * group_size) * group_size
        for c from 0 <= c < k by layer_size:
            bisect(problem.context, &work, items + c, min(layer_size, k - c), group_size)
        for c in range(k):
            order[c] = items[c].cluster
    release(&arena)
