# A prepared block of dense rows: it joins a filter to the labels and the running sums, behind the seam's Source.

from libc.stdint cimport int32_t, int64_t, uint64_t

from .archipelago cimport Archipelago, assign_by_islands, close_archipelago, open_archipelago, restart_archipelago
from .filters.boxes cimport Boxes, assign_by_boxes, open_boxes
from .filters.direct cimport Direct, assign_directly, open_direct
from .filters.yinyang cimport Yinyang, assign_by_yinyang, close_yinyang, open_yinyang, restart_yinyang
from .paths cimport ACROSS, BOXES, DIRECT, ISLANDS, YINYANG, Path, can_gather, can_keep_panels, choose_path
from .rows.curve cimport curve_order
from .rows.dtypes cimport computed_type
from .rows.farthest cimport find_farthest
from .rows.frame cimport Frame, choose_frame
from .rows.gather cimport gather_rows
from .rows.labels cimport Labels, labels_into, new_labels
from .rows.nearest cimport Problem, new_center_list, new_problem
from .rows.stats cimport no_stats
from .rows.sums cimport Sums, open_sums, update_sums
from .rows.views cimport Rows
from .runtime.arithmetic cimport ceil_div
from .runtime.context cimport Context, failed
from .runtime.memory cimport Arena, allocate, new_arena, release
from .runtime.pool cimport run_tasks
from .seam cimport Source


cdef enum:
    EXPORT_TASK_ROWS = 1 << 14


cdef struct Block:
    Arena arena
    Path path
    Problem problem
    Frame frame
    Labels labels
    Direct direct  # `path` says which of these four is in use
    Boxes boxes
    Yinyang yinyang
    Archipelago archipelago
    Sums sums


cdef struct Export:
    const Labels* labels
    int64_t n
    const int32_t* rank
    int32_t* out


cdef inline void sort_along_curve(Block* block, double budget, bint once) noexcept nogil:
    cdef Rows* rows = &block.problem.rows
    cdef uint64_t* spare = <uint64_t*>block.labels.current  # new memory is slow to touch
    if once:
        spare = <uint64_t*>allocate(&block.arena, rows.n, sizeof(uint64_t))
    rows.index = curve_order(&block.arena, rows, spare)
    block.labels.index = rows.index
    if not once and can_gather(rows, budget):
        rows[0] = gather_rows(&block.arena, rows[0])


cdef inline void open_filter(Block* block, Rows rows, int64_t k, double budget, int32_t* out) noexcept nogil:
    cdef Arena* arena = &block.arena
    cdef bint once = out != NULL
    if once:
        block.labels = labels_into(out, &rows)
    else:
        block.labels = new_labels(arena, &rows)
        budget -= rows.n * 2.0 * sizeof(int32_t)
    cdef Path path = choose_path(&rows, k, budget, once)
    block.problem = new_problem(arena.context, rows, k, new_center_list(arena, k))
    block.path = DIRECT  # which has nothing to close
    if path not in (DIRECT, ACROSS) or not once:
        block.frame = choose_frame(arena, &rows)
    if failed(arena.context):
        return

    cdef double kept_budget = 0 if once else budget
    block.path = path
    if path in (DIRECT, ACROSS):
        open_direct(&block.direct, arena, &block.problem, &block.labels, across=path == ACROSS)
    elif open_archipelago(&block.archipelago, arena, &block.problem, &block.labels, path, budget, once):
        block.path = ISLANDS
    elif path == YINYANG:
        open_yinyang(&block.yinyang, arena, &block.problem, &block.labels, &block.frame, kept_budget)
    else:
        if path == BOXES:
            sort_along_curve(block, budget, once)
        open_boxes(
            &block.boxes, arena, &block.problem, &block.labels, &block.frame,
            prune=path == BOXES, keep_panels=can_keep_panels(&rows, kept_budget),
        )


ctypedef void (*FilterOpener)(Block* block, Rows rows, int64_t k, double budget, int32_t* out) noexcept nogil


cdef inline void open_block(Block* block, Rows rows, int64_t k, double budget, int32_t* out) noexcept nogil:
    """With `out`, for one assignment into it. `close_block` follows, even if this fails."""
    cdef volatile FilterOpener opener = open_filter  # so that it is compiled once, not into each caller
    opener(block, rows, k, budget, out)


cdef inline void close_block(Block* block) noexcept nogil:
    cdef Arena arena = block.arena  # which may hold the block itself
    if block.path == YINYANG:
        close_yinyang(&block.yinyang)
    elif block.path == ISLANDS:
        close_archipelago(&block.archipelago)
    release(&arena)


cdef inline void assign_block(Block* block, const double* centers, const int32_t* rank) noexcept nogil:
    block.problem.centers = centers
    block.problem.rank = rank
    block.problem.tied = False
    if block.path in (DIRECT, ACROSS):
        assign_directly(&block.direct)
    elif block.path == YINYANG:
        assign_by_yinyang(&block.yinyang)
    elif block.path == ISLANDS:
        assign_by_islands(&block.archipelago)
    else:
        assign_by_boxes(&block.boxes)


cdef inline void assign_once(
    Context* context, Rows rows, const double* centers, int64_t k, double budget, int32_t* out, int64_t* won_ties
) noexcept nogil:
    cdef Block block
    block.arena = new_arena(context)
    open_block(&block, rows, k, budget, out)
    block.problem.won_ties = won_ties
    if not failed(context):
        assign_block(&block, centers, block.problem.all_centers)
    close_block(&block)


# The block as a Source

cdef inline void step_block(Source* source, const double* centers, const int32_t* rank) noexcept nogil:
    cdef Block* block = <Block*>source.state
    if failed(source.context):
        return
    block.labels.first_step = not block.sums.started
    assign_block(block, centers, rank)
    if not failed(source.context):
        update_sums(&block.sums)
        source.stats.tied = block.problem.tied


cdef inline void step_with_labels(Source* source, const double* centers, const int32_t* labels) noexcept nogil:
    cdef Block* block = <Block*>source.state
    cdef int64_t i
    if failed(source.context):
        return
    for i in range(block.problem.rows.n):
        block.labels.current[i] = labels[i if block.labels.index == NULL else block.labels.index[i]]
    block.problem.centers = centers
    restart_block(source)
    update_sums(&block.sums)


cdef inline void restart_block(Source* source) noexcept nogil:
    cdef Block* block = <Block*>source.state
    if failed(source.context):
        return
    block.sums.started = False
    if block.path == YINYANG:
        restart_yinyang(&block.yinyang)
    elif block.path == ISLANDS:
        restart_archipelago(&block.archipelago)


cdef inline void farthest_in_block(Source* source, double* rows, double* distances) noexcept nogil:
    cdef const Block* block = <Block*>source.state
    if not failed(source.context):
        find_farthest(&block.problem, block.labels.current, rows, distances)


cdef inline void export_task(void* shared, int64_t task, int worker) noexcept nogil:
    cdef Export job = (<Export*>shared)[0]
    cdef const int64_t* index = job.labels.index
    cdef const int32_t* labels = job.labels.current
    cdef int64_t i
    for i in range(task * EXPORT_TASK_ROWS, min(job.n, (task + 1) * EXPORT_TASK_ROWS)):
        job.out[i if index == NULL else index[i]] = job.rank[labels[i]]


cdef inline void labels_of_block(Source* source, const int32_t* rank, int32_t* out) noexcept nogil:
    cdef const Block* block = <Block*>source.state
    if failed(source.context):
        return
    cdef Export job = Export(labels=&block.labels, n=block.problem.rows.n, rank=rank, out=out)
    run_tasks(source.context, export_task, &job, ceil_div(job.n, EXPORT_TASK_ROWS), job.n)


cdef inline void dispose_block(Source* source) noexcept nogil:
    if source.state != NULL:
        close_block(<Block*>source.state)
    source.state = NULL


cdef inline void prepare_block(Context* context, Rows rows, int64_t k, double budget, Source* source) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef Block* block = <Block*>allocate(&arena, 1, sizeof(Block))
    source[0] = Source(
        state=block, context=context, k=k, d=rows.d, dtype=computed_type(rows.dtype), stats=no_stats(),
        step=step_block, farthest=farthest_in_block, labels=labels_of_block, restart=restart_block,
        dispose=dispose_block,
    )
    if block == NULL:
        return
    block.arena = arena
    open_block(block, rows, k, budget, NULL)
    if not failed(context):
        open_sums(&block.sums, &block.arena, &block.problem, &block.labels, &block.frame, &source.stats)
