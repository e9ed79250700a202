# Assignment for many columns. Each row keeps an upper bound on the distance to its centre, and a lower bound for
# each group of centres (Ding et al. 2015; with one group, Hamerly 2010). Only groups whose bound is crossed are scored.

cdef enum:
    LEAST_BYTE_COLUMNS = 48  # below either of these, the rechecks that bytes need cost more than they save
    LEAST_BYTE_CLUSTERS = 48
    MOST_BYTE_COLUMNS = 65536  # so that sums of bytes are exact in float32
    MOST_GROUPS = 64  # a bit for each in `suspects`
    GROUP_STEPS = 32  # vector multiplies for a row and a group; with fewer, bookkeeping costs more than they do
    UNBOUNDED_GROUP_STEPS = 512  # without bounds, a group is what stays in the first-level cache
    MOST_BATCH = 512
    BATCH_WORDS = 1 << 18  # of scores or of rows, so that a batch stays in the second-level cache
    MANY_SCORES = 512
    MOST_AHEAD = 1 << 18  # bytes fetched for the next batch: a quarter of that cache
    REGROUP_ROWS = 16  # for each centre; with fewer, grouping takes as long as a step
    PROBED_ROWS = 32
    RECHECK_COST = 30  # of an exact distance, in scores of bytes

cdef float FARTHEST = 1e18  # bounds are clamped to this, so that their squares are finite


cdef struct Tally:
    # How a step went, from which the next learns.
    int64_t scores
    int64_t rechecks  # exact distances
    int64_t votes  # doubtful rows for which true scores have the smaller error, less the others


cdef struct Groups:
    Judge* judge
    Labels* labels
    Coding coding
    Codebook book
    int64_t count
    int64_t size  # slots in a group
    int32_t tags  # the mask that numbers them
    int64_t batch  # rows that are scored together
    int64_t batches_per_task
    bint true_scores
    double budget  # left for `codes`
    Arena codes_arena
    bint grouped  # the centres have their slots
    bint layered  # by length first
    bint bounded  # `bounds` hold for `previous`
    bint coded  # `codes` is filled
    int64_t steps
    Tally tally
    char* codes  # each batch's coded rows, or NULL to code them anew in each step
    float* bounds  # for each batch: the upper bounds, then the lower ones; or NULL
    double* previous  # the centres of the last step
    int32_t* group  # of each centre
    float* drift  # of each centre since then
    float* group_drift  # the largest in each group
    float* group_error  # the same for coding errors
    float relative_error  # the largest coding error of a centre, over its length
    char* scratch
    int64_t scratch_size


cdef inline bint bytes_pay(int64_t d, int64_t k) noexcept nogil:
    """Whether the quicker products make up for coding the rows and for more exact rechecks."""
    return HAS_BYTES and LEAST_BYTE_COLUMNS <= d <= MOST_BYTE_COLUMNS and k >= LEAST_BYTE_CLUSTERS


cdef void set_coding(Groups* groups, const Frame* frame, bint as_bytes) noexcept nogil:
    """Keep the coded rows from step to step, if the budget allows."""
    groups.coding = coding_of(frame, groups.judge.rows.d, as_bytes)
    groups.bounded, groups.coded, groups.codes, groups.true_scores = False, False, NULL, False
    cdef int64_t size = ceil_div(groups.judge.rows.n, groups.batch) * codes_size(&groups.coding, groups.batch)
    release(&groups.codes_arena)
    if groups.judge.rows.n * codes_size(&groups.coding, 1) <= groups.budget:
        groups.codes = <char*>allocate(&groups.codes_arena, size, 1)


cdef void open_groups(Groups* groups, Arena* arena, const Frame* frame, double budget) noexcept nogil:
    """`budget` is the bytes that may be kept from step to step."""
    cdef Context* context = groups.judge.context
    cdef int64_t n = groups.judge.rows.n, d = groups.judge.rows.d, k = groups.judge.k
    cdef Batch layout
    groups.coding = coding_of(frame, d, bytes_pay(d, k))
    cdef double spare = budget / n - 8
    cdef bint keep_bounds = spare >= 0
    cdef bint keep_codes = spare >= codes_size(&groups.coding, 1)
    spare -= codes_size(&groups.coding, 1) if keep_codes else 0

    cdef int64_t vectors = ceil_div(GROUP_STEPS if keep_bounds else UNBOUNDED_GROUP_STEPS, groups.coding.depth)
    cdef int64_t most = <int64_t>min(1 + spare / 4, <double>MOST_GROUPS) if keep_bounds else MOST_GROUPS
    groups.count = min(most, ceil_div(k, vectors * LANES))
    groups.size = min(round_up(ceil_div(k, groups.count), 2 * LANES), round_up(k, LANES))
    groups.count, groups.tags = ceil_div(k, groups.size), tag_mask(groups.size)
    cdef int64_t words = max(k if keeps_scores(groups) else 0, d) + (0 if keep_codes else 4 * d)
    groups.batch = max(<int64_t>LEAF, min(<int64_t>MOST_BATCH, BATCH_WORDS // words // LEAF * LEAF, round_up(n, LEAF)))
    groups.batches_per_task = max(1, min(n // (64 * groups.batch), 4096 // groups.batch))
    groups.grouped, groups.layered, groups.steps, groups.tally = False, False, 0, Tally(0, 0, 0)
    groups.budget = budget - 4.0 * n * (groups.count + 1)
    set_coding(groups, frame, groups.coding.as_bytes)

    cdef int64_t batches = ceil_div(n, groups.batch), slots = groups.count * groups.size
    groups.bounds, groups.previous = NULL, NULL
    if keep_bounds:
        groups.bounds = new_floats(arena, batches * groups.batch * (groups.count + 1))
        groups.previous = new_doubles(arena, k * d)
    open_codebook(&groups.book, context, arena, d, k)
    groups.group = new_int32s(arena, slots)
    groups.drift = new_floats(arena, slots)
    groups.group_drift = new_floats(arena, groups.count)
    groups.group_error = new_floats(arena, groups.count)
    groups.scratch_size = lay_out_batch(groups, <char*>groups, &layout)
    groups.scratch = <char*>allocate(arena, context.threads * groups.scratch_size, 1)


cdef inline int64_t group_stop(const Groups* groups, int64_t g) noexcept nogil:
    return min((g + 1) * groups.size, round_up(groups.judge.k, LANES))


cdef void follow_vector(void* job, int64_t vector, int worker) noexcept nogil:
    """Measure the drift of a vector of centres, and code them if any moved."""
    cdef Groups* groups = <Groups*>job
    cdef Judge* judge = groups.judge
    cdef int64_t slot, c, d = judge.rows.d
    cdef const double* center
    cdef double drift
    cdef bint moved = False
    for slot in range(vector * LANES, min(judge.k, (vector + 1) * LANES)):
        c = groups.book.center[slot]
        center = judge.centers + c * d
        groups.drift[c] = 0
        if groups.bounded:
            if memcmp(center, groups.previous + c * d, 8 * d) == 0:
                continue
            drift = distance_to(center, FLOAT64, groups.previous + c * d, d) * groups.coding.frame.scale
            groups.drift[c] = <float>min(drift * (1 + 4 * ROUNDOFF) + 1e-15, <double>FARTHEST)
        if groups.previous != NULL:
            memcpy(groups.previous + c * d, center, 8 * d)
        moved = True
    if moved:
        code_centers(
            &groups.book, &groups.coding, judge.centers, judge.k, vector * LANES,
            <float*>(groups.scratch + worker * groups.scratch_size),
        )


cdef void follow_centers(Groups* groups) noexcept nogil:
    cdef Judge* judge = groups.judge
    cdef Codes* codes = &groups.book.codes
    cdef int64_t slot, g, k = judge.k
    if not groups.grouped:
        if groups.bounds != NULL:
            gather_neighbours(
                judge, groups.book.center, groups.size, groups.coding.frame.origin if groups.layered else NULL
            )
        memset(groups.group, 0, 4 * round_up(k, LANES))
        memset(groups.drift, 0, 4 * round_up(k, LANES))
        for slot in range(k):
            groups.group[groups.book.center[slot]] = <int32_t>(slot // groups.size)
        groups.grouped = True
    run_tasks(judge.context, follow_vector, groups, ceil_div(k, LANES), k * (10.0 + judge.rows.d))
    if failed(judge.context):
        return
    groups.relative_error = 0
    for g in range(groups.count):
        groups.group_drift[g] = groups.group_error[g] = 0
        for slot in range(g * groups.size, min(k, (g + 1) * groups.size)):
            groups.group_drift[g] = max(groups.group_drift[g], groups.drift[groups.book.center[slot]])
            groups.group_error[g] = max(groups.group_error[g], codes.error[slot])
            if codes.error[slot] > LEAST_LENGTH:
                groups.relative_error = max(groups.relative_error, codes.error[slot] / sqrtf(codes.norm[slot]))


cdef void group_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Groups* groups = <Groups*>job
    cdef Batch batch
    cdef int64_t i, number, first = task * groups.batches_per_task
    lay_out_batch(groups, groups.scratch + worker * groups.scratch_size, &batch)
    for number in range(first, min(first + groups.batches_per_task, ceil_div(groups.judge.rows.n, groups.batch))):
        if label_batch(groups, &batch, number, groups.batch, worker):
            for i from 0 <= i < batch.rows by LEAF:
                commit(groups.labels, &groups.judge.rows, batch.start + i, batch.fresh + i)
        else:
            memset(groups.labels.moved + batch.start // LEAF, 0, 8 * ceil_div(batch.rows, LEAF))
    os_add(&groups.tally.scores, batch.tally.scores)
    if groups.coding.as_bytes:
        os_add(&groups.tally.rechecks, batch.tally.rechecks)
        os_add(&groups.tally.votes, batch.tally.votes)


cdef void learn(Groups* groups, Tally tally, int64_t rows, bint may_give_up) noexcept nogil:
    """Pick the better kind of score. Give up bytes if rechecks cost more than shorts would, as with tiny clusters."""
    if not groups.coding.as_bytes:
        return
    if tally.votes and groups.true_scores != (tally.votes > 0):
        groups.true_scores = not groups.true_scores
    elif may_give_up and tally.rechecks * RECHECK_COST > (tally.scores + rows * groups.judge.k) // 2:
        set_coding(groups, groups.coding.frame, False)


cdef void probe(Groups* groups) noexcept nogil:
    """Learn from a few rows before the first step, which may be the only one."""
    cdef Batch batch
    for _ in range(2):
        if groups.coding.as_bytes and not failed(groups.judge.context):
            lay_out_batch(groups, groups.scratch, &batch)
            label_batch(groups, &batch, 0, PROBED_ROWS, 0)
            learn(groups, batch.tally, PROBED_ROWS, groups.bounds == NULL)
    if not groups.coding.as_bytes:
        follow_centers(groups)


cdef void assign_by_groups(Groups* groups) noexcept nogil:
    cdef Judge* judge = groups.judge
    cdef int64_t n = judge.rows.n
    follow_centers(groups)
    if groups.steps == 0 and groups.coding.as_bytes and n >= 64 * PROBED_ROWS:
        probe(groups)
    groups.tally = Tally(0, 0, 0)
    run_tasks(
        judge.context, group_task, groups, ceil_div(ceil_div(n, groups.batch), groups.batches_per_task),
        n * (3 + scoring_time(&groups.coding, judge.k)),
    )
    groups.steps += 1
    # Where the bounds spare nothing, nothing is lost in dropping them for new groups.
    if groups.bounded and groups.count > 2 and n >= REGROUP_ROWS * judge.k:
        groups.grouped = groups.tally.scores < 0.95 * n * judge.k
        groups.layered = groups.layered or not groups.grouped
    groups.bounded, groups.coded = groups.bounds != NULL and groups.grouped, groups.codes != NULL
    learn(groups, groups.tally, n, groups.steps > 2)  # the first centres are mere rows, and leave more in doubt
