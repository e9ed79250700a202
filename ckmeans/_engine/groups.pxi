# Assignment for many columns. Each row keeps an upper bound on the distance to its centre, and a lower bound for
# each group of centres (Ding et al. 2015; with one group, Hamerly 2010). Only groups whose bound is crossed are scored.

cdef enum:
    MOST_BYTE_COLUMNS = 65536
    GROUP_STEPS = 64  # vector multiplies for one row and group: with fewer, the bookkeeping costs as much as they do
    BATCH_SCORES = 1 << 17  # so that a batch's scores stay in the second-level cache
    RECHECK_COST = 20  # an exact distance, in float32 scores

cdef float FARTHEST = 1e18  # bounds are clamped to this, so that their squares are finite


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
    bint grouped  # the centres have their slots
    bint bounded  # `bounds` hold for `previous`
    int64_t coded_batches  # in `codes`
    char* codes  # each batch's rows as bytes, or NULL to code them anew in each step
    float* bounds  # for each batch: the upper bounds, then each group's lower ones; or NULL
    double* previous  # the centres of the last step
    int32_t* slot  # of each centre
    float* drift  # of each centre since then
    float* group_drift  # the largest in each group
    float* group_error  # the same for coding errors
    float relative_error  # the largest coding error of a centre, over its length
    int64_t rechecks
    int64_t scored
    char* scratch
    int64_t scratch_size


cdef struct Batch:
    # One worker's view of the rows from `start`. Arrays of count x batch have a run for each group.
    int64_t start
    int64_t rows
    Codes codes
    float* upper
    float* lower  # count x batch
    uint32_t* wanted  # count x batch / LANES: masks of the rows that need the group scored
    uint32_t* active  # batch / LANES: masks of those that need any
    int32_t* first  # count x batch: the two least scores
    int32_t* second
    int32_t* line  # count x batch: the row's place in the group's scores
    float* scores  # count x batch x size
    int32_t* places
    int32_t* listed_first
    int32_t* listed_second
    int32_t* fresh  # labels
    int32_t* candidates
    double* squares
    float* spare
    void* spare_codes
    float* spare_bounds


cdef inline void* carve(char** cursor, int64_t size) noexcept nogil:
    cursor[0] += padded(size, 64)
    return cursor[0] - padded(size, 64)


cdef int64_t lay_out_batch(const Groups* groups, char* memory, Batch* batch) noexcept nogil:
    """Point a batch into a worker's scratch memory, and return the bytes used."""
    cdef char* cursor = memory
    cdef int64_t rows = groups.batch, cells = groups.count * rows, slots = groups.count * groups.size
    batch.spare = <float*>carve(&cursor, center_scratch(groups.coding.d))
    batch.spare_codes = carve(&cursor, codes_size(padded(groups.coding.d, LANES), rows))
    batch.spare_bounds = <float*>carve(&cursor, 4 * (cells + rows))
    batch.wanted = <uint32_t*>carve(&cursor, 4 * cells // LANES)
    batch.active = <uint32_t*>carve(&cursor, 4 * rows // LANES)
    batch.first = <int32_t*>carve(&cursor, 4 * cells)
    batch.second = <int32_t*>carve(&cursor, 4 * cells)
    batch.line = <int32_t*>carve(&cursor, 4 * cells)
    batch.places = <int32_t*>carve(&cursor, 4 * (rows + LANES))
    batch.listed_first = <int32_t*>carve(&cursor, 4 * rows)
    batch.listed_second = <int32_t*>carve(&cursor, 4 * rows)
    batch.fresh = <int32_t*>carve(&cursor, 4 * rows)
    batch.candidates = <int32_t*>carve(&cursor, 4 * (slots + LANES))
    batch.squares = <double*>carve(&cursor, 8 * slots)
    batch.scores = <float*>carve(&cursor, 4 * slots * rows)
    return cursor - memory


cdef inline bint bytes_pay(int64_t d, int64_t k, bint once) noexcept nogil:
    """Whether the quicker products make up for coding the rows and for more exact rechecks."""
    if not BYTE_SPEEDUP or d > MOST_BYTE_COLUMNS:
        return False
    return d * BYTE_SPEEDUP >= 80 and k * BYTE_SPEEDUP >= (400 if once else 160)


cdef void open_groups(Groups* groups, void** arena, const Frame* frame, double budget) noexcept nogil:
    """`budget` is the bytes that may be kept from step to step."""
    cdef Team* team = groups.judge.team
    cdef int64_t n = groups.judge.rows.n, d = groups.judge.rows.d, k = groups.judge.k
    cdef Batch layout
    groups.coding = coding_of(frame, d, bytes_pay(d, k, groups.labels.out != NULL))
    cdef double spare = budget / n - 8
    cdef bint keep_bounds = spare >= 0
    cdef bint keep_codes = groups.coding.as_bytes and spare >= 1.25 * codes_size(groups.coding.stride, 1)
    spare -= codes_size(groups.coding.stride, 1) if keep_codes else 0

    cdef int64_t vectors = 2 * parts(GROUP_STEPS // 2, groups.coding.depth)
    if keep_bounds:
        vectors = max(vectors, padded(parts(parts(k, LANES), <int64_t>min(1 + spare / 4, <double>k)), 2))
    groups.count = parts(k, vectors * LANES)
    groups.size = min(padded(parts(k, groups.count), 2 * LANES), padded(k, LANES))
    groups.count, groups.tags = parts(k, groups.size), tag_mask(groups.size)
    groups.batch = max(<int64_t>LEAF, min(512, BATCH_SCORES // max(k, d) // LEAF * LEAF * 2, padded(n, LEAF)))
    groups.batches_per_task = max(1, min(n // (64 * groups.batch), 4096 // groups.batch))
    groups.grouped = groups.bounded = False
    groups.coded_batches = 0

    cdef int64_t batches = parts(n, groups.batch), slots = groups.count * groups.size
    groups.codes, groups.bounds, groups.previous = NULL, NULL, NULL
    if keep_codes:
        groups.codes = <char*>take(team, arena, batches * codes_size(groups.coding.stride, groups.batch))
    if keep_bounds:
        groups.bounds = <float*>take(team, arena, 4 * batches * groups.batch * (groups.count + 1))
        groups.previous = <double*>take(team, arena, 8 * k * d)
    open_codebook(&groups.book, team, arena, d, slots)
    groups.slot = <int32_t*>take(team, arena, 4 * slots)
    groups.drift = <float*>take(team, arena, 4 * slots)
    groups.group_drift = <float*>take(team, arena, 4 * groups.count)
    groups.group_error = <float*>take(team, arena, 4 * groups.count)
    groups.scratch_size = lay_out_batch(groups, <char*>groups, &layout)
    groups.scratch = <char*>take(team, arena, team.threads * groups.scratch_size)


cdef inline int64_t group_stop(const Groups* groups, int64_t g) noexcept nogil:
    return min((g + 1) * groups.size, padded(groups.judge.k, LANES))


cdef void code_vector(void* job, int64_t vector, int worker) noexcept nogil:
    """Measure the drift of a vector of centres, and code those that moved."""
    cdef Groups* groups = <Groups*>job
    cdef Judge* judge = groups.judge
    cdef float* spare = <float*>(groups.scratch + worker * groups.scratch_size)
    cdef int64_t slot, c, d = judge.rows.d
    cdef const double* center
    cdef double drift
    for slot in range(vector * LANES, (vector + 1) * LANES):
        if slot >= judge.k:
            if not groups.bounded:
                code_center(&groups.book, &groups.coding, slot, NULL, spare)
            continue
        c = groups.book.center[slot]
        center = judge.centers + c * d
        groups.drift[c] = 0
        if groups.bounded:
            if memcmp(center, groups.previous + c * d, 8 * d) == 0:
                continue
            drift = distance_to(center, False, groups.previous + c * d, d) * groups.coding.frame.scale
            groups.drift[c] = <float>min(drift * (1 + 4 * ROUNDOFF) + 1e-15, <double>FARTHEST)
        if groups.previous != NULL:
            memcpy(groups.previous + c * d, center, 8 * d)
        code_center(&groups.book, &groups.coding, slot, center, spare)


cdef void code_centers(Groups* groups) noexcept nogil:
    cdef Judge* judge = groups.judge
    cdef Codes* codes = &groups.book.codes
    cdef int64_t slot, g, k = judge.k
    if not groups.grouped:
        memset(groups.book.center, 0, 4 * padded(k, LANES))
        memcpy(groups.book.center, judge.everyone, 4 * k)
        if groups.bounds != NULL:
            gather_neighbours(judge.team, judge.centers, judge.rows.d, groups.book.center, k, groups.size)
        memset(groups.slot, 0, 4 * padded(k, LANES))
        memset(groups.drift, 0, 4 * padded(k, LANES))
        for slot in range(k):
            groups.slot[groups.book.center[slot]] = <int32_t>slot
        groups.grouped = True
    run(judge.team, code_vector, groups, parts(k, LANES), k * (30.0 + judge.rows.d))
    if failed(judge.team):
        return
    groups.relative_error = 0
    for g in range(groups.count):
        groups.group_drift[g] = groups.group_error[g] = 0
        for slot in range(g * groups.size, min(k, (g + 1) * groups.size)):
            groups.group_drift[g] = max(groups.group_drift[g], groups.drift[groups.book.center[slot]])
            groups.group_error[g] = max(groups.group_error[g], codes.error[slot])
            if codes.error[slot] > 1e-14:
                groups.relative_error = max(groups.relative_error, codes.error[slot] / sqrtf(codes.norm[slot]))


cdef void want_everything(const Groups* groups, Batch* batch) noexcept nogil:
    cdef int64_t v, g, vectors = groups.batch // LANES
    for v in range(vectors):
        batch.active[v] = all_lanes() >> max(0, min(<int64_t>LANES, (v + 1) * LANES - batch.rows))
        for g in range(groups.count):
            batch.wanted[g * vectors + v] = batch.active[v]
    memset(batch.fresh, 0, 4 * groups.batch)
    memset(batch.upper, 0, 4 * groups.batch * (groups.count + 1))


cdef bint move_bounds(const Groups* groups, Batch* batch) noexcept nogil:
    """Loosen the bounds by the centres' drift, and note which are crossed. Return whether any is."""
    cdef int64_t v, g, at, rows = groups.batch, vectors = rows // LANES, k = groups.judge.k
    cdef const int32_t* labels = groups.labels.now + batch.start
    cdef vf upper, lower
    cdef vi label, slot
    cdef unsigned crossed, active, anyone = 0
    cdef int64_t used = parts(batch.rows, LANES)
    for v in range(used):
        at = v * LANES
        label = i_load(labels + at)
        upper = f_mul(f_add(f_load(batch.upper + at), f_lookup(groups.drift, k, label)), f_set(1 + 4 * ROUNDOFF))
        f_store(batch.upper + at, upper)
        active = 0
        for g in range(groups.count):
            lower = f_fma(f_load(batch.lower + g * rows + at), f_set(1 - 4 * ROUNDOFF), f_set(-groups.group_drift[g]))
            f_store(batch.lower + g * rows + at, lower)
            crossed = f_le(lower, upper)
            batch.wanted[g * vectors + v] = crossed
            active |= crossed
        if at + LANES > batch.rows:
            active &= all_lanes() >> (at + LANES - batch.rows)
        batch.active[v] = active
        anyone |= active
        if groups.count == 1:
            batch.wanted[v] = active
        else:  # a row's own group is scored with any other, to compare like with like
            slot = i_gather(groups.slot, label)
            for g in range(groups.count):
                crossed = i_lt(slot, i_set(<int32_t>((g + 1) * groups.size))) & ~i_lt(slot, i_set(<int32_t>(g * groups.size)))
                batch.wanted[g * vectors + v] = (batch.wanted[g * vectors + v] | crossed) & active
    return anyone != 0


cdef inline int64_t list_rows(const uint32_t* masks, int64_t rows, int32_t* places) noexcept nogil:
    cdef int64_t v, count = 0
    for v in range(parts(rows, LANES)):
        count += i_store_masked(places + count, masks[v], i_add(lane_numbers(), i_set(<int32_t>(v * LANES))))
    return count


cdef int64_t score_groups(const Groups* groups, Batch* batch) noexcept nogil:
    """Score each group for the rows that want it. Return the number of scores."""
    cdef int64_t g, i, at, count, total = 0, rows = groups.batch
    cdef Scoring job
    job.coding, job.rows, job.centers, job.tags = groups.coding, batch.codes, groups.book.codes, groups.tags
    for g in range(groups.count):
        count = list_rows(batch.wanted + g * (rows // LANES), batch.rows, batch.places)
        job.start, job.stop = g * groups.size, group_stop(groups, g)
        job.scores = batch.scores + g * rows * groups.size
        total += count * (job.stop - job.start)
        if count == batch.rows:
            score_rows(job, batch.places, count, batch.first + g * rows, batch.second + g * rows)
            memcpy(batch.line + g * rows, batch.places, 4 * count)
        elif count:
            score_rows(job, batch.places, count, batch.listed_first, batch.listed_second)
            for i in range(count):
                at = g * rows + batch.places[i]
                batch.first[at], batch.second[at] = batch.listed_first[i], batch.listed_second[i]
                batch.line[at] = <int32_t>i
    return total


cdef inline vf at_least(const Groups* groups, int64_t g, vf score, vf row_length, vf row_error) noexcept nogil:
    """A lower bound on the true distance to any centre of a group, from their least score."""
    cdef float share = 1 - 4 * ROUNDOFF * (groups.tags + 3)
    cdef vf coded = f_sqrt(f_max(f_fma(score, f_set(share), f_set(-UNDERFLOW_SLACK)), f_set(0)))
    if not groups.coding.as_bytes:
        return coded
    # A centre is no longer than the row and their distance together, so a far-off centre's error need not count.
    cdef vf error = f_fma(f_add(row_length, coded), f_set(groups.relative_error), f_set(1e-14))
    return f_sub(f_mul(coded, f_set(1 - 4 * ROUNDOFF)), f_add(row_error, f_min(error, f_set(groups.group_error[g]))))


cdef inline vf length_of(const Groups* groups, vf norm) noexcept nogil:
    return f_mul(f_sqrt(norm), f_set(1 + 2 * groups.coding.slack))


cdef inline unsigned choose(const Groups* groups, Batch* batch, int64_t v) noexcept nogil:
    """Label a vector of rows by their least scores and renew their bounds. Return those that remain in doubt."""
    cdef int64_t g, at = v * LANES, rows = groups.batch, vectors = rows // LANES, k = groups.judge.k
    cdef unsigned wanted, better, active = batch.active[v]
    cdef int32_t mask = groups.tags
    cdef vi score, best = i_set(INT32_MAX), start = i_set(0)
    for g in range(groups.count):
        score = i_load(batch.first + g * rows + at)
        better = i_lt(score, best) & batch.wanted[g * vectors + v]
        best, start = i_where(better, score, best), i_where(better, i_set(<int32_t>(g * groups.size)), start)
    best = i_where(active, best, i_set(0))
    cdef vi slot = i_add(start, i_and(best, i_set(mask)))

    # A score is short of the squared distance s by under 2 * slack * (|x|² + |c|²), and |c|² <= 2 |x|² + 2 s.
    cdef float slack = groups.coding.slack
    cdef vf norm = f_where(active, f_load(batch.codes.norm + at), f_set(0)), length = norm, error = norm
    cdef vf upper = f_fma(norm, f_set(8 * slack), f_add(f_max(f_of_bits(best), f_set(0)), f_set(UNDERFLOW_SLACK)))
    cdef unsigned wild = f_le(f_set(TAME_SCORE), upper)
    upper = f_sqrt(f_mul(upper, f_set(1 + 8 * slack + 4 * ROUNDOFF * (mask + 3))))
    if groups.coding.as_bytes:
        length, error = length_of(groups, norm), f_where(active, f_load(batch.codes.error + at), f_set(0))
        upper = f_add(upper, f_add(error, f_lookup(groups.book.codes.error, k, slot)))
    upper = f_where(wild, f_set(FARTHEST), upper)

    cdef vf lower
    cdef unsigned doubtful = wild
    for g in range(groups.count):
        wanted = batch.wanted[g * vectors + v]
        if wanted:
            score = i_where(
                i_eq(start, i_set(<int32_t>(g * groups.size))),
                i_load(batch.second + g * rows + at), i_load(batch.first + g * rows + at),
            )
            lower = at_least(groups, g, f_of_bits(i_where(wanted, score, i_set(0))), length, error)
            doubtful |= f_le(lower, upper) & wanted
            f_store(batch.lower + g * rows + at, f_where(wanted, lower, f_load(batch.lower + g * rows + at)))
    f_store(batch.upper + at, f_where(active, upper, f_load(batch.upper + at)))
    i_store(batch.fresh + at, i_where(active, i_lookup(groups.book.center, k, slot), i_load(batch.fresh + at)))
    return doubtful & active


cdef int64_t recheck(Groups* groups, Batch* batch, int64_t row) noexcept nogil:
    """Settle a doubtful row among the centres that its scores leave, and tighten its bounds. Return how many."""
    cdef Judge* judge = groups.judge
    cdef int64_t g, i, best, count = 0, rows = groups.batch
    cdef float* lower = batch.lower + row
    cdef float upper = batch.upper[row], error = 0, rest
    cdef double unit
    if upper >= FARTHEST:
        batch.fresh[row] = <int32_t>settle(judge, batch.start + row, judge.everyone, judge.k, batch.squares, &unit)
        for g in range(groups.count):
            lower[g * rows] = 0
        return 0

    cdef vf length = f_set(0)
    cdef float bound[16]
    cdef int64_t leader = groups.slot[batch.fresh[row]]
    cdef int32_t* candidates = batch.candidates
    if groups.coding.as_bytes:
        length, error = length_of(groups, f_set(batch.codes.norm[row])), batch.codes.error[row]
    for g in range(groups.count):
        if (lower[g * rows] <= upper or g * groups.size <= leader < (g + 1) * groups.size) and (
            batch.wanted[g * (rows // LANES) + row // LANES] >> (row % LANES) & 1
        ):
            count += slots_within(
                batch.scores + g * rows * groups.size + batch.line[g * rows + row] * (group_stop(groups, g) - g * groups.size),
                groups.book.codes.error, g * groups.size, group_stop(groups, g), upper + error, candidates + count, &rest,
            )
            f_store(bound, at_least(groups, g, f_set(rest), length, f_set(error)))
            lower[g * rows] = bound[0]
    for i in range(count):
        candidates[i] = groups.book.center[candidates[i]]
    best = settle(judge, batch.start + row, candidates, count, batch.squares, &unit)
    batch.fresh[row] = candidates[best]
    if groups.bounds == NULL:
        return count

    cdef float distance
    for i in range(count):
        distance = <float>min(sqrt(min(batch.squares[i], MOST_SQUARE)) * unit * groups.coding.frame.scale, <double>FARTHEST)
        if i == best:
            batch.upper[row] = distance * (1 + 4 * ROUNDOFF) + <float>1e-15
        else:
            g = <uint32_t>groups.slot[candidates[i]] // <uint32_t>groups.size
            lower[g * rows] = min(lower[g * rows], distance * (1 - 4 * ROUNDOFF) - <float>1e-15)
    return count


cdef void label_batch(Groups* groups, Batch* batch, int64_t number, int64_t* scored, int64_t* rechecks) noexcept nogil:
    cdef const Rows* rows = &groups.judge.rows
    cdef int64_t i, count, size = groups.batch
    batch.start = number * size
    batch.rows = min(size, rows.n - batch.start)
    batch.upper = batch.spare_bounds if groups.bounds == NULL else groups.bounds + batch.start * (groups.count + 1)
    batch.lower = batch.upper + size
    if not groups.bounded:
        want_everything(groups, batch)
    elif move_bounds(groups, batch):
        memcpy(batch.fresh, groups.labels.now + batch.start, 4 * padded(batch.rows, LEAF))
    else:
        memset(groups.labels.moved + batch.start // LEAF, 0, 8 * parts(batch.rows, LEAF))
        return

    cdef void* memory = batch.spare_codes
    if groups.codes != NULL:
        memory = groups.codes + number * codes_size(groups.coding.stride, size)
    batch.codes = codes_in(memory, groups.coding.stride, size)
    if number >= groups.coded_batches:
        count = list_rows(batch.active, batch.rows, batch.places)
        code_rows(&groups.coding, rows, batch.start, batch.places, count, &batch.codes, batch.spare)
    scored[0] += score_groups(groups, batch)
    for i in range(parts(batch.rows, LANES)):
        if batch.active[i]:
            batch.active[i] = choose(groups, batch, i)
    count = list_rows(batch.active, batch.rows, batch.places)
    for i in range(count + 4):  # the rows are fetched a few turns ahead
        if i < count:
            fetch_row(rows, batch.start + batch.places[i])
        if i >= 4:
            rechecks[0] += recheck(groups, batch, batch.places[i - 4])
    for i from 0 <= i < batch.rows by LEAF:
        commit(groups.labels, rows, batch.start + i, batch.fresh + i)


cdef void group_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Groups* groups = <Groups*>job
    cdef Batch batch
    cdef int64_t number, scored = 0, rechecks = 0, first = task * groups.batches_per_task
    lay_out_batch(groups, groups.scratch + worker * groups.scratch_size, &batch)
    for number in range(first, min(first + groups.batches_per_task, parts(groups.judge.rows.n, groups.batch))):
        label_batch(groups, &batch, number, &scored, &rechecks)
    if groups.coding.as_bytes:
        os_add(&groups.scored, scored)
        os_add(&groups.rechecks, rechecks)


cdef void assign_by_groups(Groups* groups) noexcept nogil:
    cdef Judge* judge = groups.judge
    cdef int64_t n = judge.rows.n, batches = parts(n, groups.batch)
    code_centers(groups)
    groups.scored = groups.rechecks = 0
    run(
        judge.team, group_task, groups, parts(batches, groups.batches_per_task),
        n * (3 + 0.15 * (groups.coding.depth + 8) * parts(judge.k, LANES)),
    )
    groups.bounded = groups.bounds != NULL
    groups.coded_batches = batches if groups.codes != NULL else 0
    if groups.coding.as_bytes and groups.rechecks * RECHECK_COST > groups.scored + n * judge.k // 8:
        # Bytes are too coarse for these rows: their clusters are tiny beside the distances between them.
        groups.coding = coding_of(groups.coding.frame, judge.rows.d, False)
        groups.codes = NULL
        groups.coded_batches = 0
        groups.bounded = False
