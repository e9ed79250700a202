# A prepared block of rows: picks the path from the shape, and owns the labels, bounds and running sums.

cdef enum Path:
    DIRECT  # exact distances to every centre
    BOXES
    GROUPS

cdef enum:
    LEAST_FILTERED_ROWS = 6  # fewer do not repay coding the centres
    MOST_FILTERED_COLUMNS = 1 << 19  # beyond this, float32 rounding can prove nothing
    MOST_CURVE_COLUMNS = 8
    CACHED_CELLS = 1 << 19  # as float32, in two cores' second-level caches
    ROWS_PER_TASK = 1 << 14  # for passes that do little with each row


cdef struct Block:
    Arena arena
    Path path
    Judge judge
    Frame frame
    Labels labels
    Boxes boxes
    Groups groups
    Sums sums
    double* squares  # k for each worker
    const int32_t* out_rank  # this and the rest are the arguments and results of the pass under way
    int32_t* out
    int64_t* farthest_at
    Rows copy


# These three are where the paths' times cross, on uniform and on clustered rows.

cdef bint direct_pays(int64_t n, int64_t d, int64_t k, bint once) noexcept nogil:
    """Whether exact distances to every centre are quicker than coding the rows and the centres."""
    if n < LEAST_FILTERED_ROWS or d > MOST_FILTERED_COLUMNS:
        return True
    return once and d > MOST_BOX_COLUMNS and k * (d + 100) <= 8 * d


cdef bint curve_pays(int64_t n, int64_t d, int64_t k, bint once) noexcept nogil:
    """Whether boxes drop enough centres to repay the sort. With each column, it takes more rows to make them small."""
    if d > MOST_CURVE_COLUMNS or not <int64_t>256 << d <= n < <int64_t>1 << 32:
        return False
    return k >= (512 if once else 32)


cdef bint plain_leaves_pay(int64_t n, int64_t d, int64_t k, bint once) noexcept nogil:
    """Whether it is quicker to measure every distance, rows across the lanes, than to code rows and keep bounds."""
    if d > MOST_BOX_COLUMNS or (d > 8 and n * d > CACHED_CELLS and not once):
        return False
    return d <= 4 or k * (d + 2) <= (1500 if once else 400)


cdef inline void copy_rows(const Rows* rows, const real* data, real* out, int64_t start, int64_t stop) noexcept nogil:
    cdef const int64_t* index = rows.index
    cdef int64_t i, j, d = rows.d
    for i in range(start, stop):
        prefetch(data + index[min(i + 32, stop - 1)] * d)
        for j in range(MOST_CURVE_COLUMNS):  # a plain loop to d becomes a slow call of memcpy
            if j < d:
                out[i * d + j] = data[index[i] * d + j]


cdef void copy_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef const Rows* rows = &(<Block*>job).judge.rows
    cdef Rows copy = (<Block*>job).copy
    cdef int64_t i, start = task * ROWS_PER_TASK, stop = min(rows.n, start + ROWS_PER_TASK)
    if rows.dtype == FLOAT32:
        copy_rows(rows, <const float*>rows.data, <float*>copy.data, start, stop)
    else:
        copy_rows(rows, <const double*>rows.data, <double*>copy.data, start, stop)
    for i in range(start, stop if rows.sample_weight != NULL else start):
        (<double*>copy.sample_weight)[i] = weight_at(rows, i)


cdef void copy_in_order(Block* block) noexcept nogil:
    """Go on with a copy of the rows in curve order: every later look at one would otherwise miss the cache."""
    cdef Context* context = block.judge.context
    cdef Rows rows = block.judge.rows
    block.copy = rows
    block.copy.index = NULL
    block.copy.data = allocate(&block.arena, rows.n * rows.d * itemsize(rows.dtype), 1)
    if rows.sample_weight != NULL:
        block.copy.sample_weight = new_doubles(&block.arena, rows.n)
    run_tasks(context, copy_task, block, ceil_div(rows.n, ROWS_PER_TASK), 3.0 * rows.n)
    block.judge.rows = block.copy


cdef void open_block(Block* block, Context* context, Rows rows, int64_t k, double budget, int32_t* out) noexcept nogil:
    """With `out`, for one assignment into it."""
    cdef Arena* arena = &block.arena
    cdef void* spare
    cdef int64_t c, n = rows.n, d = rows.d
    cdef int32_t* everyone = new_int32s(arena, (k + LANES))
    block.groups.codes_arena = new_arena(context)
    block.path = DIRECT if direct_pays(n, d, k, out != NULL) else GROUPS
    if block.path != DIRECT or out == NULL:
        block.frame = choose_frame(context, arena, &rows)
    block.squares = new_doubles(arena, round_up(k, 8) * context.threads)
    block.labels.out, block.labels.index = out, rows.index
    if out == NULL:
        block.labels.now = <int32_t*>allocate(arena, 8 * round_up(n, LEAF), 1)
        block.labels.moved = <uint64_t*>allocate(arena, ceil_div(n, LEAF), sizeof(uint64_t))
        budget -= 8.0 * n
    if failed(context):
        return
    for c in range(k + LANES):
        everyone[c] = <int32_t>c
    block.labels.before = block.labels.now + round_up(n, LEAF) if out == NULL else NULL
    block.judge = Judge(context, rows, k, NULL, everyone, everyone, 0)

    cdef bint prune = curve_pays(n, d, k, out != NULL) and budget >= n * (16.0 + 4 * d)
    if block.path == DIRECT:
        return
    if prune or plain_leaves_pay(n, d, k, out != NULL):
        block.path = BOXES
        if prune:
            spare = <void*>block.labels.now if out == NULL else allocate(arena, 8 * n, 1)  # new memory is slow
            block.labels.index = block.judge.rows.index = curve_order(context, arena, &rows, spare)
        if prune and out == NULL and budget >= n * (
            8.0 + d * (8 if rows.dtype == FLOAT32 else 12) + 8 * (rows.sample_weight != NULL)
        ):
            copy_in_order(block)
        block.boxes.judge, block.boxes.labels, block.boxes.frame = &block.judge, &block.labels, &block.frame
        open_boxes(&block.boxes, arena, prune, out == NULL and budget >= 4.0 * n * d)
    else:
        block.groups.judge, block.groups.labels = &block.judge, &block.labels
        open_groups(&block.groups, arena, &block.frame, budget if out == NULL else 0)


cdef void close_block(Block* block) noexcept nogil:
    cdef Arena arena = block.arena  # which may hold the block itself
    release(&block.groups.codes_arena)
    release(&arena)


cdef void direct_task(void* job, int64_t leaf, int worker) noexcept nogil:
    cdef Block* block = <Block*>job
    cdef Judge* judge = &block.judge
    cdef double* squares = block.squares + worker * round_up(judge.k, 8)
    cdef int32_t fresh[LEAF]
    cdef int64_t i
    cdef double unit
    memset(fresh, 0, sizeof(fresh))
    for i in range(min(<int64_t>LEAF, judge.rows.n - leaf * LEAF)):
        if LEAF * judge.k * judge.rows.d > CELLS_BETWEEN_POLLS and should_stop(judge.context, worker):
            return
        fresh[i] = <int32_t>settle(judge, leaf * LEAF + i, judge.everyone, judge.k, squares, &unit)
    commit(&block.labels, &judge.rows, leaf * LEAF, fresh)


cdef void assign_block(Block* block, const double* centers, const int32_t* rank) noexcept nogil:
    cdef Judge* judge = &block.judge
    cdef int64_t n = judge.rows.n
    if failed(judge.context):
        return
    judge.centers, judge.rank, judge.tied = centers, rank, 0
    if block.path == BOXES:
        assign_by_boxes(&block.boxes)
    elif block.path == GROUPS:
        assign_by_groups(&block.groups)
    else:
        run_tasks(judge.context, direct_task, block, ceil_div(n, LEAF), n * judge.k * (5 + 0.06 * judge.rows.d))


cdef void assign_once(
    Context* context, Rows rows, const double* centers, int64_t k, double budget, int32_t* out
) noexcept nogil:
    cdef Block block
    block.arena = new_arena(context)
    open_block(&block, context, rows, k, budget, out)
    if not failed(context):
        assign_block(&block, centers, block.judge.everyone)
    close_block(&block)


cdef void step_block(Source* source, const double* centers, const int32_t* rank) noexcept nogil:
    cdef Block* block = <Block*>source.state
    if failed(source.context):
        return
    block.labels.blank = not block.sums.started
    assign_block(block, centers, rank)
    if not failed(source.context):
        update_sums(&block.sums)
        source.stats.tied = block.judge.tied


cdef void restart_block(Source* source) noexcept nogil:
    cdef Block* block = <Block*>source.state
    block.groups.grouped = block.groups.bounded = block.sums.started = False


cdef inline int64_t farthest_span(int64_t d) noexcept nogil:
    return max(1, ROWS_PER_TASK * 16 // (d + 15))


cdef void farthest_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Block* block = <Block*>job
    cdef const Rows* rows = &block.judge.rows
    cdef double* distances = block.squares + worker * round_up(block.judge.k, 8)
    cdef int64_t* places = block.farthest_at + worker * block.judge.k
    cdef int64_t i, c, span = farthest_span(rows.d)
    cdef double distance
    for i in range(task * span, min(rows.n, (task + 1) * span)):
        if i + 8 < rows.n and rows.index != NULL:
            fetch_row(rows, i + 8)
        c = block.labels.now[i]
        distance = distance_to(row_at(rows, i), rows.dtype, block.judge.centers + c * rows.d, rows.d)
        if (distance > distances[c] or (distance == distances[c] > 0 and i < places[c])) and weight_at(rows, i) > 0:
            distances[c], places[c] = distance, i


cdef void farthest_in_block(Source* source, double* out, double* distances) noexcept nogil:
    cdef Block* block = <Block*>source.state
    cdef const Rows* rows = &block.judge.rows
    cdef Context* context = source.context
    cdef Arena arena = new_arena(context)
    cdef int64_t c, worker, at, k = source.k
    cdef double distance
    block.farthest_at = new_int64s(&arena, k * context.threads)
    memset(block.squares, 0, 8 * round_up(k, 8) * context.threads)
    run_tasks(context, farthest_task, block, ceil_div(rows.n, farthest_span(rows.d)), rows.n * (4 + 0.3 * rows.d))
    for c in range(0 if failed(context) else k):
        distances[c], at = 0, -1
        for worker in range(context.threads):
            distance = block.squares[worker * round_up(k, 8) + c]
            if distance > distances[c] or (distance == distances[c] > 0 and block.farthest_at[worker * k + c] < at):
                distances[c], at = distance, block.farthest_at[worker * k + c]
        if at >= 0:
            copy_row(rows, at, out + c * rows.d)
    release(&arena)


cdef void export_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Block* block = <Block*>job
    cdef const int64_t* index = block.labels.index
    cdef const int32_t* labels = block.labels.now
    cdef const int32_t* rank = block.out_rank
    cdef int32_t* out = block.out
    cdef int64_t i
    for i in range(task * ROWS_PER_TASK, min(block.judge.rows.n, (task + 1) * ROWS_PER_TASK)):
        out[i if index == NULL else index[i]] = rank[labels[i]]


cdef void labels_of_block(Source* source, const int32_t* rank, int32_t* out) noexcept nogil:
    cdef Block* block = <Block*>source.state
    block.out_rank, block.out = rank, out
    run_tasks(source.context, export_task, block, ceil_div(block.judge.rows.n, ROWS_PER_TASK), block.judge.rows.n)


cdef void prepare_block(Context* context, Rows rows, int64_t k, double budget, Source* source) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef Block* block = <Block*>allocate(&arena, 1, sizeof(Block))
    source.state, source.context, source.k, source.d, source.dtype = block, context, k, rows.d, rows.dtype
    source.step, source.farthest = step_block, farthest_in_block
    source.labels, source.restart = labels_of_block, restart_block
    source.dispose = dispose_block
    if block == NULL:
        return
    block.arena = arena
    open_block(block, context, rows, k, budget, NULL)
    if not failed(context):
        block.sums.judge, block.sums.labels, block.sums.frame = &block.judge, &block.labels, &block.frame
        block.sums.stats = &source.stats
        open_sums(&block.sums, &block.arena)


cdef void dispose_block(Source* source) noexcept nogil:
    if source.state != NULL:
        close_block(<Block*>source.state)
    source.state = NULL
