# The m nearest centres of a few rows, in one pass over the centres where they lie.
#
# Nothing is kept between calls. The caller may edit its centres at any time, so kept codes could be trusted only after
# a pass over the centres, and this is one pass. It checks them on its way, for the same reason.

from libc.stdint cimport int32_t, int64_t

from .filters.across cimport Point, across_nanoseconds, point_of, squares_across
from .filters.error_bounds cimport MAX_SCORE, across_threshold, norm_slack
from .rows.dtypes cimport computed_type
from .rows.neighbours cimport (
    Neighbour, Neighbours, NeighbourTable, measure_centers, neighbour_room, no_neighbours, offer, settle,
    store_neighbours,
)
from .rows.views cimport Rows, copy_row
from .runtime.arithmetic cimport ceil_div, round_up
from .runtime.context cimport NOT_FINITE, Context, fail, failed
from .runtime.memory cimport Arena, allocate, new_arena, release, zero_doubles
from .runtime.pool cimport run_tasks
from .runtime.scratch cimport Layout, carve, carve_doubles, carve_floats, measuring_layout
from .runtime.simd cimport LANES, f_abs, f_le, f_set, f_sub, i_store_masked, vf
from .runtime.vectors cimport MAX_LANES, first_lanes, numbers_from
from .seam cimport MAX_SCANNED_ROWS


cdef enum:
    SCAN_TASK_CELLS = 1 << 15  # of centres: a few microseconds, so that threads finish together
    UNSORTED_SHARE = 2  # a list is sorted, which lowers the threshold, once it has grown by one in so many


cdef struct Scan:
    Context* context
    const Rows* centers
    int64_t n
    int64_t m
    int64_t task_centers
    float slack
    float unit_tolerance
    Point* points  # the rows, and then the origin
    Neighbours** lists  # for each worker, one for each row


cdef inline void carve_scan(Scan* scan, Layout* layout, const Rows* rows, int workers) noexcept nogil:
    """Once there is memory, fill it too."""
    cdef bint filling = layout.start != NULL
    cdef double* doubles
    cdef float* floats
    cdef Neighbours* lists
    cdef Neighbour* items
    cdef int64_t i
    cdef int worker
    scan.points = <Point*>carve(layout, rows.n + 1, sizeof(Point))
    scan.lists = <Neighbours**>carve(layout, workers, sizeof(Neighbours*))
    for i in range(rows.n + 1):
        doubles = carve_doubles(layout, rows.d)
        floats = carve_floats(layout, rows.d)
        if filling:
            if i < rows.n:
                copy_row(rows, i, doubles)
            else:
                zero_doubles(doubles, rows.d)
            scan.points[i] = point_of(doubles, rows.d, floats)
    for worker in range(workers):
        lists = <Neighbours*>carve(layout, rows.n, sizeof(Neighbours))
        items = <Neighbour*>carve(layout, rows.n * neighbour_room(scan.m), sizeof(Neighbour))
        if filling:
            scan.lists[worker] = lists
            for i in range(rows.n):
                lists[i] = no_neighbours(items + i * neighbour_room(scan.m), scan.m)


cdef inline void scan_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef const Scan* scan = <Scan*>job
    cdef Rows centers = scan.centers[0]
    cdef int64_t points = scan.n + 1 if scan.unit_tolerance > 0 else scan.n
    cdef int32_t candidates[MAX_LANES]
    cdef Neighbours* nearest
    cdef vf squares[MAX_SCANNED_ROWS + 1]
    cdef vf threshold
    cdef unsigned present, near
    cdef int64_t c, i, count
    for c from task * scan.task_centers <= c < min(centers.n, (task + 1) * scan.task_centers) by LANES:
        present = first_lanes(centers.n - c)
        squares_across(&centers, c, scan.points, points, squares)
        if points > scan.n and present & ~f_le(f_abs(f_sub(squares[scan.n], f_set(1))), f_set(scan.unit_tolerance)):
            fail(scan.context, NOT_FINITE)
        for i in range(scan.n):
            nearest = &scan.lists[worker][i]
            threshold = across_threshold(f_set(rough_square(nearest.last)), scan.slack)
            near = present & (f_le(squares[i], threshold) | ~f_le(squares[i], f_set(MAX_SCORE)))
            if near:
                count = i_store_masked(candidates, near, numbers_from(c))
                measure_centers(scan.context, &centers, scan.points[i].doubles, candidates, count, nearest)
                if nearest.count >= scan.m + scan.m // UNSORTED_SHARE:
                    settle(nearest)


cdef inline float rough_square(Neighbour neighbour) noexcept nogil:
    """Its plain square in float32, but no more than MAX_SCORE."""
    if neighbour.magnitude == 0:
        return <float>min(neighbour.square, <double>MAX_SCORE)
    return MAX_SCORE if neighbour.magnitude > 0 else 0


cdef inline void scan_centers(
    Context* context, Rows rows, Rows centers, float unit_tolerance, int64_t m, int32_t* labels, void* distances
) noexcept nogil:
    cdef NeighbourTable out = NeighbourTable(m=m, labels=labels, distances=distances, dtype=computed_type(rows.dtype))
    cdef Arena arena = new_arena(context)
    cdef Layout layout = measuring_layout()
    cdef Scan scan = Scan(
        context=context, centers=&centers, n=rows.n, m=m, slack=norm_slack(rows.d), unit_tolerance=unit_tolerance,
        task_centers=round_up(ceil_div(SCAN_TASK_CELLS, rows.d), LANES), points=NULL, lists=NULL,
    )
    cdef int64_t tasks = ceil_div(centers.n, scan.task_centers)
    cdef int workers = <int>min(<int64_t>context.threads, tasks)
    cdef int64_t i, at
    cdef int worker
    carve_scan(&scan, &layout, &rows, workers)
    layout = Layout(start=<char*>allocate(&arena, layout.used, sizeof(char)), used=0)
    carve_scan(&scan, &layout, &rows, workers)
    run_tasks(context, scan_task, &scan, tasks, rows.n * centers.n * across_nanoseconds(&centers))
    if not failed(context):
        for i in range(rows.n):
            for worker in range(1, workers):
                for at in range(scan.lists[worker][i].count):
                    offer(&scan.lists[0][i], scan.lists[worker][i].items[at])
            store_neighbours(&out, i, &scan.lists[0][i])
    release(&arena)
