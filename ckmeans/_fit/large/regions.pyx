"""Exact assignment by regions.

A row x that has a centre at distance u cannot be nearest to one that is farther than its *reach*, u + |x - p|, from its
region's pivot p. A region's rows are cut into tiers by their reach, and the engine gets each tier with just the centres
within it. Rows that reach most centres, as all do in many columns, are pooled and meet them all.
"""

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcmp, memcpy, memset

from ..._engine.kernel cimport kernel
from ..._engine.rows.dtypes cimport FLOAT64, DType, computed_type, itemsize, load_value
from ..._engine.rows.exact cimport MIN_SQUARE
from ..._engine.rows.nearest cimport note_tie
from ..._engine.rows.stats cimport no_stats
from ..._engine.rows.views cimport dense_rows, index_of, weight_at
from ..._engine.runtime.arithmetic cimport ceil_div
from ..._engine.runtime.context cimport Context, failed
from ..._engine.runtime.memory cimport (
    allocate, allocate_zeros, copy_doubles, new_arena, new_doubles, new_flags, new_int32s, new_int64s, release,
)
from ..._engine.runtime.pool cimport run_tasks
from ..._engine.runtime.sorting cimport SortItem, sort_item, sort_items
from ..._engine.runtime.system cimport os_add
from ..buckets cimport rows_in_bucket
from ..options cimport LABELLING, default_budget, note_progress
from ..samples cimport listed_rows
from .hierarchy cimport no_regions
from .nested cimport Nested, close_nested, open_nested

cdef double SLACK = 1e-9  # far above the rounding of a float64 sum of 2 ** 19 squares
cdef double TIER_OVERHEAD = 300  # a centre takes as long to copy and encode as to score against so many rows
cdef double POOLED_COST = 0.8  # of a score, since such rows need not be measured and listed
cdef double MAX_REACH = 1e150  # a distance whose square has overflowed is truly longer
cdef int64_t CENTERS_PER_MOVED = 8  # if no more than one in so many has moved, most rows need not meet the others
cdef int64_t POOLED_ROWS = 1 << 15  # at a time, which bounds their lists and shows progress, for 1% more time
cdef int64_t TASK_ROWS = 1024


cdef enum:
    QUANTILES = 32  # of a region's reaches, at which a tier may end


cdef struct Step:
    RegionalRows* block
    Context* context
    const double* centers
    int32_t* by_rank  # the centres, in the order in which they win ties
    char* pending  # for each row: it is still to be labelled
    int32_t* rivals  # for each row: the nearest of the centres that have moved
    char* unsettled  # for each cluster: all its rows are pending
    int32_t* shortlists  # to fill, or NULL
    int64_t labelled  # rows, so far


cdef void prepare_regional(RegionalRows* out, Arena* arena, Rows rows, const Options* options) noexcept nogil:
    out.source = Source(
        state=out, context=arena.context, k=options.k, d=rows.d, dtype=computed_type(rows.dtype), stats=no_stats(),
        step=step, farthest=farthest, labels=labels, restart=restart, dispose=dispose,
    )
    kernel().prepare(arena.context, rows, options.k, 0, &out.sums)
    out.source.stats = out.sums.stats
    out.options = options
    out.rows = rows
    out.regions = no_regions(arena.context)
    out.labels = new_int32s(arena, rows.n)
    out.shortlists = NULL
    out.listed = 0
    out.centers = new_doubles(arena, options.k * rows.d)
    out.settled = False
    out.tied = new_int64s(arena, options.k)


cdef void farthest(Source* source, double* rows, double* distances) noexcept nogil:
    cdef Source* sums = &(<RegionalRows*>source.state).sums
    sums.farthest(sums, rows, distances)


cdef void labels(Source* source, const int32_t* rank, int32_t* out) noexcept nogil:
    cdef Source* sums = &(<RegionalRows*>source.state).sums
    sums.labels(sums, rank, out)


cdef void restart(Source* source) noexcept nogil:
    (<RegionalRows*>source.state).settled = False


cdef void dispose(Source* source) noexcept nogil:
    cdef RegionalRows* block = <RegionalRows*>source.state
    block.sums.dispose(&block.sums)
    release(&block.regions.arena)


cdef void step(Source* source, const double* centers, const int32_t* rank) noexcept nogil:
    cdef RegionalRows* block = <RegionalRows*>source.state
    cdef Arena arena = new_arena(source.context)
    cdef int64_t c, k = source.k, n = block.rows.n
    cdef int32_t* previous = new_int32s(&arena, n)
    cdef Step job = Step(
        block=block, context=source.context, centers=centers, by_rank=new_int32s(&arena, k),
        pending=new_flags(&arena, n), rivals=NULL, unsettled=new_flags(&arena, k), shortlists=NULL, labelled=0,
    )
    if failed(source.context):
        release(&arena)
        return
    memcpy(previous, block.labels, n * sizeof(int32_t))
    for c in range(k):
        job.by_rank[rank[c]] = <int32_t>c
    if not (block.settled and mark_unsettled_rows(&job, &arena)):
        job.shortlists = block.shortlists
        memset(job.pending, True, n)
        memset(block.tied, 0, k * sizeof(int64_t))
        run_tasks(source.context, region_task, &job, block.regions.rows.count, n * (100.0 + source.d))
    label_pooled_rows(&job, &arena)

    copy_doubles(block.centers, centers, k * source.d)
    block.settled = True
    kernel().step_with_labels(&block.sums, block.centers, block.labels)
    source.stats = block.sums.stats
    source.stats.tied = False
    for c in range(k):
        if block.tied[c]:
            source.stats.tied = True
    source.stats.moved = count_moves(block, previous)
    release(&arena)


cdef int64_t count_moves(const RegionalRows* block, const int32_t* previous) noexcept nogil:
    cdef int64_t i, count = 0
    for i in range(block.rows.n):
        if block.labels[i] != previous[i] and weight_at(&block.rows, i) > 0:
            count += 1
    return count


cdef void label_among(
    Context* context, const Step* job, Rows rows, const int32_t* candidates, int64_t count, int32_t* out
) noexcept nogil:
    """Give each row the nearest of the candidates, or of equally near ones the first."""
    cdef RegionalRows* block = job.block
    cdef Arena arena = new_arena(context)
    cdef int64_t i, row, d = rows.d
    cdef double* centers = new_doubles(&arena, count * d)
    cdef int64_t* won_ties = <int64_t*>allocate_zeros(&arena, count, sizeof(int64_t))
    if failed(context):
        release(&arena)
        return
    for i in range(count):
        copy_doubles(centers + i * d, job.centers + candidates[i] * d, d)
    if job.shortlists == NULL:
        kernel().assign(context, rows, centers, count, default_budget(&rows), out, won_ties)
    else:
        list_nearest(context, job, rows, dense_rows(centers, FLOAT64, count, d, NULL), candidates, won_ties)
    if not failed(context):
        for i in range(rows.n):
            row = index_of(&rows, i)
            out[row] = candidates[out[row]]
        for i in range(count):
            if won_ties[i]:
                note_tie(&block.tied[candidates[i]])
    release(&arena)


cdef void list_nearest(
    Context* context, const Step* job, Rows rows, Rows centers, const int32_t* candidates, int64_t* won_ties
) noexcept nogil:
    """Fill the rows' shortlists, and label each by its nearest's place among the candidates."""
    cdef Arena arena = new_arena(context)
    cdef int64_t i, place, row, m = job.block.listed
    cdef int32_t* nearest = new_int32s(&arena, rows.n * m)
    cdef DType dtype = computed_type(rows.dtype)
    cdef void* distances = allocate(&arena, rows.n * m, itemsize(dtype))
    if not failed(context):
        kernel().nearest(context, rows, centers, m, nearest, distances)
    if not failed(context):
        for i in range(rows.n):
            row = index_of(&rows, i)
            job.block.labels[row] = nearest[i * m]
            if load_value(distances, dtype, i * m) == load_value(distances, dtype, i * m + 1):
                won_ties[nearest[i * m]] = True
            for place in range(m):
                job.shortlists[row * m + place] = candidates[nearest[i * m + place]]
    release(&arena)


cdef void label_pooled_rows(Step* job, Arena* arena) noexcept nogil:
    """Those that are still pending meet all centres."""
    cdef RegionalRows* block = job.block
    cdef int64_t* index = new_int64s(arena, POOLED_ROWS)
    cdef int64_t row, count = 0, n = block.rows.n
    cdef Rows pooled
    for row in range(n):
        if failed(job.context):
            return
        if job.pending[row]:
            index[count] = row
            count += 1
        if count == POOLED_ROWS or (count > 0 and row == n - 1):
            pooled = listed_rows(block.rows, index, count)
            label_among(job.context, job, pooled, job.by_rank, block.source.k, block.labels)
            count_labelled(job, count, 0)
            count = 0


cdef void count_labelled(Step* job, int64_t rows, int worker) noexcept nogil:
    cdef int64_t labelled = os_add(&job.labelled, rows) + rows
    if worker == 0:
        note_progress(job.block.options, job.context, LABELLING, labelled / <double>job.block.rows.n)


cdef inline double distance_between(const Step* job, const double* a, const double* b) noexcept nogil:
    """In the units of the block's stats."""
    return sqrt(kernel().squared_distance(a, b, job.block.rows.d, job.block.sums.stats.exponent))


cdef inline double padded(double distance) noexcept nogil:
    """A centre that is measured farther than this is truly farther than `distance`, despite rounding and underflow."""
    return distance * (1 + SLACK) + sqrt(MIN_SQUARE)


# Tiers

cdef struct Tiers:
    int count
    double reaches[QUANTILES]  # rising: the longest in each


cdef void region_task(void* shared, int64_t region, int worker) noexcept nogil:
    cdef Step* job = <Step*>shared
    cdef Rows rows = rows_in_bucket(job.block.rows, &job.block.regions.rows, region)
    cdef Nested nested
    open_nested(&nested, job.context, worker)
    cdef Arena arena = new_arena(&nested.context)
    if rows.n > 0:
        count_labelled(job, label_region(job, &arena, rows, job.block.regions.pivots + region * rows.d), worker)
    release(&arena)
    close_nested(&nested)


cdef int64_t label_region(const Step* job, Arena* arena, Rows rows, const double* pivot) noexcept nogil:
    """Label the rows for which a tier pays, and count them. The others stay pending."""
    cdef int64_t i, n_listed, n_candidates, labelled = 0, k = job.block.source.k
    cdef double* row = new_doubles(arena, rows.d)
    cdef double* spans = new_doubles(arena, k)  # from the pivot to each centre, by rank
    cdef double* reaches = new_doubles(arena, rows.n)
    cdef int64_t* index = new_int64s(arena, rows.n)
    cdef int32_t* candidates = new_int32s(arena, k)
    if failed(arena.context):
        return 0
    for i in range(k):
        spans[i] = distance_between(job, pivot, job.centers + job.by_rank[i] * rows.d)
    cdef Tiers tiers = plan_tiers(job, &rows, pivot, spans, row)
    if tiers.count == 0:
        return 0
    for i in range(rows.n):
        reaches[i] = reach_of(job, &rows, i, pivot, row)

    cdef int tier
    cdef Rows listed
    for tier in range(tiers.count):
        n_listed = 0
        for i in range(rows.n):
            if reaches[i] <= tiers.reaches[tier] and job.pending[rows.index[i]]:
                job.pending[rows.index[i]] = False
                index[n_listed] = rows.index[i]
                n_listed += 1
        n_candidates = 0
        for i in range(k):
            if spans[i] <= tiers.reaches[tier]:
                candidates[n_candidates] = job.by_rank[i]
                n_candidates += 1
        if n_listed > 0:
            listed = listed_rows(rows, index, n_listed)
            label_among(arena.context, job, listed, candidates, n_candidates, job.block.labels)
            labelled += n_listed
    return labelled


cdef double reach_of(const Step* job, const Rows* rows, int64_t i, const double* pivot, double* row) noexcept nogil:
    """Infinite for a row that is too far out to measure. `row` is room for its values."""
    cdef const double* center = job.centers + job.block.labels[index_of(rows, i)] * rows.d
    kernel().widen_row(rows, i, row)
    cdef double reach = padded(distance_between(job, row, pivot) + distance_between(job, row, center))
    return reach if reach < MAX_REACH else INFINITY


cdef Tiers plan_tiers(
    const Step* job, const Rows* rows, const double* pivot, const double* spans, double* row
) noexcept nogil:
    """The cuts between the quantiles of a sample's reaches that make for the fewest scores."""
    cdef SortItem quantiles[QUANTILES]
    cdef double costs[QUANTILES + 1]  # of the rows below each quantile, by the best tiers for them
    cdef int begins[QUANTILES + 1]  # where the last of those tiers does
    cdef int64_t within[QUANTILES + 1]  # centres that each quantile is the first to reach
    cdef int64_t i, k = job.block.source.k, candidates = 0
    cdef int q, begin, end = 0
    cdef double cost, rows_per_quantile = rows.n / <double>QUANTILES
    for q in range(QUANTILES):
        quantiles[q] = sort_item(reach_of(job, rows, q * rows.n // QUANTILES, pivot, row), q)
    sort_items(quantiles, QUANTILES)
    memset(within, 0, sizeof(within))
    for i in range(k):
        q = QUANTILES
        while q > 0 and spans[i] <= quantiles[q - 1].key:
            q -= 1
        within[q] += 1

    costs[0] = 0
    for q in range(1, QUANTILES + 1):
        candidates += within[q - 1]
        costs[q] = INFINITY
        if candidates < job.block.listed or quantiles[q - 1].key == INFINITY:
            continue
        for begin in range(q):
            cost = costs[begin] + candidates * ((q - begin) * rows_per_quantile + TIER_OVERHEAD)
            if cost < costs[q]:
                costs[q] = cost
                begins[q] = begin
        if costs[q] - costs[end] < (q - end) * rows_per_quantile * k * POOLED_COST:
            end = q

    cdef Tiers tiers
    tiers.count = 0
    q = end
    while q > 0:
        tiers.count += 1
        q = begins[q]
    for q in reversed(range(tiers.count)):
        tiers.reaches[q] = quantiles[end - 1].key
        end = begins[end]
    return tiers


# After a change to a few centres, or to the ranks

cdef bint mark_unsettled_rows(Step* job, Arena* arena) noexcept nogil:
    """Make pending the rows whose labels may change. Return False, with nothing done, if many centres have moved."""
    cdef RegionalRows* block = job.block
    cdef int64_t c, n_moved = 0, k = block.source.k, d = block.rows.d
    cdef int32_t* moved = new_int32s(arena, k)
    if failed(job.context):
        return True
    for c in range(k):
        job.unsettled[c] = block.tied[c]
        if memcmp(job.centers + c * d, block.centers + c * d, d * sizeof(double)) != 0:
            job.unsettled[c] = True
            moved[n_moved] = <int32_t>c
            n_moved += 1
    if n_moved * CENTERS_PER_MOVED > k:
        return False
    if n_moved > 0:
        job.rivals = new_int32s(arena, block.rows.n)
        label_among(job.context, job, block.rows, moved, n_moved, job.rivals)
    memset(block.tied, 0, k * sizeof(int64_t))
    run_tasks(job.context, unsettled_task, job, ceil_div(block.rows.n, TASK_ROWS), block.rows.n * (10.0 + d))
    return True


cdef void unsettled_task(void* shared, int64_t task, int worker) noexcept nogil:
    cdef const Step* job = <Step*>shared
    cdef const Rows* rows = &job.block.rows
    cdef Arena arena = new_arena(job.context)
    cdef double* row = new_doubles(&arena, rows.d)
    cdef double own
    cdef int64_t i
    if row == NULL:
        return
    for i in range(task * TASK_ROWS, min(rows.n, (task + 1) * TASK_ROWS)):
        job.pending[i] = job.unsettled[job.block.labels[i]]
        if job.rivals != NULL and not job.pending[i]:
            kernel().widen_row(rows, i, row)
            own = padded(distance_between(job, row, job.centers + job.block.labels[i] * rows.d))
            job.pending[i] = not own < min(distance_between(job, row, job.centers + job.rivals[i] * rows.d), MAX_REACH)
    release(&arena)
