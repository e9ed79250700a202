# A filter for each island of a block's rows (rows/islands.pxd). Rounding grows with the distance from the frame's
# origin, so in one frame a filter could not tell the centres of a far island apart.

from libc.stdint cimport int64_t

from .filters.boxes cimport Boxes, assign_by_boxes, open_boxes
from .filters.yinyang cimport Yinyang, assign_by_yinyang, close_yinyang, open_yinyang, restart_yinyang
from .paths cimport YINYANG, Path, can_keep_panels, island_gap, most_islands
from .rows.frame cimport Frame, choose_frame
from .rows.islands cimport Islands, order_by_island, rows_between
from .rows.labels cimport LEAF, Labels, labels_from
from .rows.nearest cimport Problem
from .rows.views cimport Rows
from .runtime.arithmetic cimport round_up
from .runtime.context cimport failed
from .runtime.memory cimport Arena, allocate


cdef struct Island:
    # Whole leaves of the block, from `start`. The last few rows may be another island's.
    int64_t start
    Problem problem
    Labels labels
    Frame frame
    Boxes boxes  # `Archipelago.path` says which of these two is in use
    Yinyang yinyang


cdef struct Archipelago:
    Path path  # LEAVES or YINYANG
    Problem* problem
    const Labels* labels
    Island* islands
    int count  # of those that are open


cdef inline void open_island(Island* island, Arena* arena, Path path, double budget) noexcept nogil:
    cdef const Rows* rows = &island.problem.rows
    island.frame = choose_frame(arena, rows)
    if path == YINYANG:
        open_yinyang(&island.yinyang, arena, &island.problem, &island.labels, &island.frame, budget)
    else:
        open_boxes(
            &island.boxes, arena, &island.problem, &island.labels, &island.frame,
            prune=False, keep_panels=can_keep_panels(rows, budget),
        )


cdef inline bint open_archipelago(
    Archipelago* archipelago, Arena* arena, Problem* problem, Labels* labels, Path path, double budget, bint once
) noexcept nogil:
    """Return whether there are islands, and so the rows have been put in a new order."""
    cdef Rows* rows = &problem.rows
    cdef int64_t most = most_islands(path, rows.n, problem.k, once)
    cdef double spare_per_row = budget / rows.n - sizeof(int64_t) - sizeof(char)  # for its index and its island
    cdef Island* island
    cdef int64_t stop
    cdef int64_t start = 0
    cdef int i
    if spare_per_row < 0:
        return False
    cdef Islands found = order_by_island(arena, rows, problem.k, most, island_gap(path))
    if found.count == 1:
        return False
    labels.index = rows.index
    archipelago.path = path
    archipelago.problem = problem
    archipelago.labels = labels
    archipelago.islands = <Island*>allocate(arena, found.count, sizeof(Island))
    archipelago.count = 0
    for i in range(found.count):
        stop = min(round_up(found.bounds[i + 1], LEAF), rows.n)
        if stop == start or failed(arena.context):
            continue
        island = &archipelago.islands[archipelago.count]
        island.start = start
        island.problem = problem[0]
        island.problem.rows = rows_between(rows, start, stop)
        open_island(island, arena, path, 0 if once else spare_per_row * (stop - start))
        archipelago.count += 1
        start = stop
    return True


cdef inline void close_archipelago(const Archipelago* archipelago) noexcept nogil:
    cdef int i
    if archipelago.path == YINYANG:
        for i in range(archipelago.count):
            close_yinyang(&archipelago.islands[i].yinyang)


cdef inline void restart_archipelago(const Archipelago* archipelago) noexcept nogil:
    cdef int i
    if archipelago.path == YINYANG:
        for i in range(archipelago.count):
            restart_yinyang(&archipelago.islands[i].yinyang)


cdef inline void assign_by_islands(const Archipelago* archipelago) noexcept nogil:
    cdef Problem* problem = archipelago.problem
    cdef Island* island
    cdef Rows rows
    cdef int i
    for i in range(archipelago.count):
        island = &archipelago.islands[i]
        rows = island.problem.rows
        island.problem = problem[0]
        island.problem.rows = rows
        island.labels = labels_from(archipelago.labels, island.start)
        if archipelago.path == YINYANG:
            assign_by_yinyang(&island.yinyang)
        else:
            assign_by_boxes(&island.boxes)
        problem.tied = island.problem.tied
        if failed(problem.context):
            return
