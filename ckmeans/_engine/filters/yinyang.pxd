# Assignment for many columns. Each row keeps an upper bound on the distance to its centre, and a lower bound for
# each group of centres (Ding et al. 2015; with one group, Hamerly 2010). Only groups whose bound is crossed are scored.
#
# This file spends the memory budget, shares the batches among threads, and learns from each step how to do the next.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from ..rows.frame cimport Frame
from ..rows.labels cimport LEAF, Labels, keep_leaves, store_leaf
from ..rows.nearest cimport Problem
from ..rows.views cimport Rows, are_adjacent, row_at, row_bytes
from ..runtime.arithmetic cimport ceil_div, round_up
from ..runtime.context cimport Context, failed
from ..runtime.memory cimport Arena, new_arena, new_floats, new_int32s, release
from ..runtime.pool cimport run_tasks
from ..runtime.scratch cimport Layout, measuring_layout, new_scratch, worker_layout
from ..runtime.simd cimport LANES, count_bits
from ..runtime.system cimport os_add
from .batches cimport (
    Batch, WorkDone, carve_batch, encode_batch, label_by_scores, loosen_bounds, no_work, recheck_doubtful, score_wanted,
    want_everything,
)
from .codes cimport bytes_pay, codes_in, encoding_nanoseconds, words_per_point
from .groups cimport MAX_GROUPS, CenterGroups, follow_centers, form_groups, keeps_scores, open_groups, use_codes
from .scores cimport RECHECK_COST, Prefetcher, scoring_nanoseconds


cdef extern from *:
    const double USELESS_BOUNDS_SHARE "0.95"  # of all scores: bounds that leave this many are not worth keeping


cdef enum:
    GROUP_MULTIPLIES = 32  # of vectors, for a row and a group; with fewer, bookkeeping costs more than they do
    UNBOUNDED_GROUP_MULTIPLIES = 512  # without bounds, a group is what stays in the first-level cache
    # Added to a budget that holds the codes, so that few rows afford many groups: a fifth faster in ten columns.
    BYTES_PER_CENTER = 2048
    MAX_BYTES_FOR_CENTERS = 1 << 24
    MAX_BATCH = 512
    BATCH_WORDS = 1 << 18  # of scores or of rows, so that a batch stays in the second-level cache
    ENCODING_WORDS_PER_VALUE = 4  # what a batch that is encoded anew takes of those
    MAX_PREFETCHED_BATCH_BYTES = 1 << 18  # a quarter of that cache
    MIN_PREFETCHED_SHARE = 8  # one row in so many must be active for the next batch to be worth fetching whole
    MIN_YINYANG_TASKS = 64  # where the rows allow, so that threads finish together
    MAX_TASK_ROWS = 4096
    REGROUP_ROWS = 16  # for each centre; with fewer, grouping takes as long as a step
    PROBED_ROWS = 32
    MIN_ROWS_TO_PROBE = 64 * PROBED_ROWS  # so that two probes add 3% at most
    UNTYPICAL_STEPS = 2  # the first centres are mere rows, and leave more in doubt


cdef struct Yinyang:
    Problem* problem
    const Labels* labels
    CenterGroups groups
    bint grouped  # the centres have their slots
    bint layered  # by length first
    int64_t batch_rows
    int64_t batches_per_task
    float* bounds  # for each batch: the upper bounds, then the lower ones; or NULL
    int32_t* codes  # each batch's, or NULL to encode the rows anew in each step
    bint encoded  # `codes` is filled
    double codes_budget  # bytes
    Arena codes_arena  # apart, since a change from bytes to shorts replaces the codes
    int64_t steps
    WorkDone work  # in the last step


cdef inline int64_t count_batches(const Yinyang* yinyang) noexcept nogil:
    return ceil_div(yinyang.problem.rows.n, yinyang.batch_rows)


cdef inline int64_t words_per_batch(const Yinyang* yinyang) noexcept nogil:
    return yinyang.batch_rows * words_per_point(&yinyang.groups.quantizer)


cdef inline double code_bytes_per_row(const Yinyang* yinyang) noexcept nogil:
    return words_per_point(&yinyang.groups.quantizer) * <double>sizeof(int32_t)


cdef inline void make_room_for_codes(Yinyang* yinyang) noexcept nogil:
    """Keep the rows' codes from step to step, if the budget allows."""
    release(&yinyang.codes_arena)
    yinyang.codes = NULL
    yinyang.encoded = False
    if yinyang.problem.rows.n * code_bytes_per_row(yinyang) <= yinyang.codes_budget:
        yinyang.codes = new_int32s(&yinyang.codes_arena, count_batches(yinyang) * words_per_batch(yinyang))


cdef inline void choose_batch_size(Yinyang* yinyang, bint keep_codes) noexcept nogil:
    cdef const Problem* problem = yinyang.problem
    cdef int64_t n = problem.rows.n
    cdef int64_t words_per_row = problem.rows.d
    if keeps_scores(&yinyang.groups):
        words_per_row = max(words_per_row, problem.k)
    if not keep_codes:
        words_per_row += ENCODING_WORDS_PER_VALUE * problem.rows.d
    cdef int64_t cached_rows = BATCH_WORDS // words_per_row // LEAF * LEAF
    cdef int64_t share = round_up(ceil_div(n, problem.context.threads), LEAF)
    cdef int64_t rows = max(<int64_t>LEAF, min(<int64_t>MAX_BATCH, cached_rows, share))
    yinyang.batch_rows = rows
    yinyang.batches_per_task = max(1, min(n // (MIN_YINYANG_TASKS * rows), MAX_TASK_ROWS // rows))


cdef inline void open_yinyang(
    Yinyang* yinyang, Arena* arena, Problem* problem, const Labels* labels, const Frame* frame, double budget
) noexcept nogil:
    """`budget` is the bytes that may be kept from step to step: first for two bounds a row, then codes, then groups."""
    cdef CenterGroups* groups = &yinyang.groups
    cdef int64_t n = problem.rows.n
    cdef double bound_bytes = sizeof(float)
    yinyang.problem = problem
    yinyang.labels = labels
    yinyang.grouped = False
    yinyang.layered = False
    yinyang.steps = 0
    yinyang.codes_arena = new_arena(problem.context)
    groups.problem = problem
    use_codes(groups, frame, bytes_pay(problem.rows.d, problem.k))

    if budget / n >= 2 * bound_bytes + code_bytes_per_row(yinyang):
        budget += min(problem.k * BYTES_PER_CENTER, <int64_t>MAX_BYTES_FOR_CENTERS)
    cdef double spare_per_row = budget / n - 2 * bound_bytes
    cdef bint keep_bounds = spare_per_row >= 0
    cdef bint keep_codes = spare_per_row >= code_bytes_per_row(yinyang)
    if keep_codes:
        spare_per_row -= code_bytes_per_row(yinyang)
    cdef int64_t multiplies = UNBOUNDED_GROUP_MULTIPLIES
    cdef int64_t affordable_groups = MAX_GROUPS
    if keep_bounds:
        multiplies = GROUP_MULTIPLIES
        affordable_groups = <int64_t>min(1 + spare_per_row / bound_bytes, <double>MAX_GROUPS)
    cdef int64_t min_group_size = ceil_div(multiplies, groups.quantizer.depth) * LANES
    open_groups(groups, arena, min(affordable_groups, ceil_div(problem.k, min_group_size)), keep_previous=keep_bounds)
    choose_batch_size(yinyang, keep_codes)

    yinyang.codes_budget = budget - bound_bytes * n * (groups.count + 1)
    make_room_for_codes(yinyang)
    yinyang.bounds = NULL
    if keep_bounds:
        yinyang.bounds = new_floats(arena, round_up(n, yinyang.batch_rows) * (groups.count + 1))
    cdef Layout layout = measuring_layout()
    cdef Batch batch
    carve_batch(&batch, &layout, groups, yinyang.batch_rows)
    groups.scratch = new_scratch(arena, layout)


cdef inline void close_yinyang(Yinyang* yinyang) noexcept nogil:
    release(&yinyang.codes_arena)


cdef inline void restart_yinyang(Yinyang* yinyang) noexcept nogil:
    """Forget the groups and the bounds."""
    yinyang.grouped = False
    yinyang.groups.tracking = False


cdef inline Prefetcher next_batch(const Yinyang* yinyang, const Batch* batch) noexcept nogil:
    """The next batch's codes, or else its rows, unless this one suggests that few of them will be wanted."""
    cdef const Rows* rows = &yinyang.problem.rows
    cdef Prefetcher ahead = Prefetcher(at=NULL, stop=NULL, bytes_per_turn=0)
    cdef int64_t start = batch.start + batch.count
    cdef int64_t v, g, size
    cdef int64_t active = 0
    cdef int64_t wanted = 0
    for v in range(ceil_div(batch.count, LANES)):
        active += count_bits(batch.active[v])
    if start == rows.n or MIN_PREFETCHED_SHARE * active < batch.count:
        return ahead
    if yinyang.encoded:
        ahead.at = <const char*>(yinyang.codes + start // batch.capacity * words_per_batch(yinyang))
        size = words_per_batch(yinyang) * sizeof(int32_t)
    elif are_adjacent(rows):
        ahead.at = <const char*>row_at(rows, start)
        size = min(batch.capacity, rows.n - start) * row_bytes(rows)
    else:
        return ahead
    for g in range(yinyang.groups.count):  # judged from the first vector of rows
        wanted += count_bits(batch.wanted[g * batch.vectors]) * batch.vectors
    cdef int64_t turns = max(active, wanted) // LANES
    ahead.stop = ahead.at + min(size, <int64_t>MAX_PREFETCHED_BATCH_BYTES)
    ahead.bytes_per_turn = size // (turns + 1) + 1
    return ahead


cdef inline void place_batch(const Yinyang* yinyang, Batch* batch, int64_t number, int64_t max_rows) noexcept nogil:
    """Point a batch at its rows, and at their bounds and codes."""
    cdef int32_t* words = batch.spare_codes
    batch.start = number * batch.capacity
    batch.count = min(max_rows, yinyang.problem.rows.n - batch.start)
    batch.keeps_bounds = yinyang.bounds != NULL
    batch.upper = batch.spare_bounds
    if batch.keeps_bounds:
        batch.upper = yinyang.bounds + batch.start * (yinyang.groups.count + 1)
    batch.lower = batch.upper + batch.capacity
    if yinyang.codes != NULL:
        words = yinyang.codes + number * words_per_batch(yinyang)
    batch.codes = codes_in(words, yinyang.groups.quantizer.stride, batch.capacity)


cdef inline bint label_batch(const Yinyang* yinyang, Batch* batch, int worker) noexcept nogil:
    """Fill `batch.labels`, or return False if the bounds show that no label changes."""
    cdef const CenterGroups* groups = &yinyang.groups
    cdef const int32_t* labels
    if groups.tracking:
        labels = yinyang.labels.current + batch.start
        if not loosen_bounds(groups, batch, labels):
            return False
        memcpy(batch.labels, labels, round_up(batch.count, LEAF) * sizeof(int32_t))
    else:
        want_everything(groups, batch)
    if not yinyang.encoded:
        encode_batch(groups, batch)
    cdef Prefetcher ahead = next_batch(yinyang, batch)
    score_wanted(groups, batch, &ahead)
    label_by_scores(groups, batch)
    recheck_doubtful(groups, batch, worker)
    return True


cdef inline void yinyang_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Yinyang* yinyang = <Yinyang*>job
    cdef Layout layout = worker_layout(yinyang.groups.scratch, worker)
    cdef Batch batch
    cdef int64_t at, number
    cdef int64_t first = task * yinyang.batches_per_task
    carve_batch(&batch, &layout, &yinyang.groups, yinyang.batch_rows)
    for number in range(first, min(first + yinyang.batches_per_task, count_batches(yinyang))):
        place_batch(yinyang, &batch, number, batch.capacity)
        if label_batch(yinyang, &batch, worker):
            for at from 0 <= at < batch.count by LEAF:
                store_leaf(yinyang.labels, yinyang.problem.rows.n, batch.start + at, batch.labels + at)
        else:
            keep_leaves(yinyang.labels, batch.start, batch.count)
    os_add(&yinyang.work.scores, batch.work.scores)
    if yinyang.groups.quantizer.as_bytes:
        os_add(&yinyang.work.rechecks, batch.work.rechecks)
        os_add(&yinyang.work.true_score_votes, batch.work.true_score_votes)


cdef inline void adapt_codes(Yinyang* yinyang, int64_t rows, bint may_drop_bytes) noexcept nogil:
    """Pick the better kind of score. Give up bytes if rechecks cost more than shorts would, as with tiny clusters."""
    cdef CenterGroups* groups = &yinyang.groups
    cdef WorkDone work = yinyang.work
    if not groups.quantizer.as_bytes:
        return
    cdef int64_t expected_scores = (work.scores + rows * yinyang.problem.k) // 2  # new codes start without bounds
    if work.true_score_votes != 0 and groups.true_scores != (work.true_score_votes > 0):
        groups.true_scores = not groups.true_scores
    elif may_drop_bytes and work.rechecks * RECHECK_COST > expected_scores:
        use_codes(groups, groups.quantizer.frame, as_bytes=False)
        make_room_for_codes(yinyang)


cdef inline void probe_task(void* job, int64_t task, int worker) noexcept nogil:
    """Label the first few rows, only to see what that takes."""
    cdef Yinyang* yinyang = <Yinyang*>job
    cdef Layout layout = worker_layout(yinyang.groups.scratch, worker)
    cdef Batch batch
    carve_batch(&batch, &layout, &yinyang.groups, yinyang.batch_rows)
    place_batch(yinyang, &batch, 0, PROBED_ROWS)
    label_batch(yinyang, &batch, worker)
    yinyang.work = batch.work


cdef inline void probe_bytes(Yinyang* yinyang) noexcept nogil:
    """Learn before the first step, which may be the only one: once for each kind of score."""
    cdef Context* context = yinyang.problem.context
    cdef int _probe
    for _probe in range(2):
        run_tasks(context, probe_task, yinyang, 1, 0)
        if failed(context):
            return
        adapt_codes(yinyang, PROBED_ROWS, may_drop_bytes=yinyang.bounds == NULL)
        if not yinyang.groups.quantizer.as_bytes:
            follow_centers(&yinyang.groups)
            return


cdef inline void plan_next_step(Yinyang* yinyang) noexcept nogil:
    cdef CenterGroups* groups = &yinyang.groups
    cdef int64_t n = yinyang.problem.rows.n
    cdef int64_t k = yinyang.problem.k
    cdef bint may_regroup = groups.tracking and groups.count > 2 and n >= REGROUP_ROWS * k
    if may_regroup and yinyang.work.scores >= USELESS_BOUNDS_SHARE * n * k:  # nothing is lost in dropping such bounds
        yinyang.grouped = False
        yinyang.layered = True
    groups.tracking = yinyang.bounds != NULL and yinyang.grouped
    yinyang.encoded = yinyang.codes != NULL
    adapt_codes(yinyang, n, may_drop_bytes=yinyang.steps > UNTYPICAL_STEPS)


cdef inline void step_yinyang(Yinyang* yinyang) noexcept nogil:
    cdef const Problem* problem = yinyang.problem
    cdef CenterGroups* groups = &yinyang.groups
    cdef int64_t n = problem.rows.n
    if not yinyang.grouped:
        form_groups(groups, yinyang.layered)
        yinyang.grouped = True
    follow_centers(groups)
    if yinyang.steps == 0 and groups.quantizer.as_bytes and n >= MIN_ROWS_TO_PROBE:
        probe_bytes(yinyang)
    cdef int64_t tasks = ceil_div(count_batches(yinyang), yinyang.batches_per_task)
    cdef double nanoseconds = n * (3 + scoring_nanoseconds(&groups.quantizer, problem.k))
    if not yinyang.encoded:
        nanoseconds += n * encoding_nanoseconds(&groups.quantizer)
    yinyang.work = no_work()
    run_tasks(problem.context, yinyang_task, yinyang, tasks, nanoseconds)
    yinyang.steps += 1
    plan_next_step(yinyang)


ctypedef void (*YinyangStepper)(Yinyang* yinyang) noexcept nogil


cdef inline void assign_by_yinyang(Yinyang* yinyang) noexcept nogil:
    cdef volatile YinyangStepper step = step_yinyang  # so that it is compiled once, not into each caller
    step(yinyang)
