# One batch of rows through a step by groups: loosen the bounds, score what they no longer rule out, choose by the
# scores, and settle exactly what stays in doubt.

cdef struct Batch:
    # One worker's view of the rows from `start`.
    int64_t start
    int64_t rows
    int64_t last_wild  # the last row that was settled among all centres, or -1
    int64_t unpolled  # cells of exact distances since Ctrl-C was last looked for
    Codes codes
    float* upper
    float* lower  # batch / LANES x count x LANES
    uint32_t* wanted  # count x batch / LANES: masks of the rows that need the group scored
    uint32_t* active  # batch / LANES: masks of those that need any
    int32_t* first  # as `lower`: the two least scores
    int32_t* second
    int32_t* line  # as `wanted`: where each mask's rows start in the group's scores
    float* scores  # count x batch x size
    uint32_t* suspects  # 2 x batch: for each row, a bit for each group that may hold its nearest centre
    int32_t* places
    int32_t* listed_first
    int32_t* listed_second
    int32_t* fresh  # labels
    int32_t* candidates
    double* squares
    float* spare
    void* spare_codes
    float* spare_bounds
    Tally tally


cdef inline void* carve(char** cursor, int64_t size) noexcept nogil:
    cursor[0] += round_up(size, 64)
    return cursor[0] - round_up(size, 64)


cdef int64_t lay_out_batch(const Groups* groups, char* memory, Batch* batch) noexcept nogil:
    """Point a batch into a worker's scratch memory, and return the bytes used."""
    cdef char* cursor = memory
    cdef int64_t rows = groups.batch, cells = groups.count * rows, slots = groups.count * groups.size
    batch.spare = <float*>carve(&cursor, coding_scratch(groups.coding.d))
    batch.spare_codes = carve(&cursor, room_for_codes(groups.coding.d, rows))
    batch.spare_bounds = <float*>carve(&cursor, 4 * (cells + rows))
    batch.wanted = <uint32_t*>carve(&cursor, 4 * cells // LANES)
    batch.active = <uint32_t*>carve(&cursor, 4 * rows // LANES)
    batch.first = <int32_t*>carve(&cursor, 4 * cells)
    batch.second = <int32_t*>carve(&cursor, 4 * cells)
    batch.line = <int32_t*>carve(&cursor, 4 * cells // LANES)
    batch.suspects = <uint32_t*>carve(&cursor, 8 * rows)
    batch.places = <int32_t*>carve(&cursor, 4 * (rows + LANES))
    batch.listed_first = <int32_t*>carve(&cursor, 4 * (rows + LANES))
    batch.listed_second = <int32_t*>carve(&cursor, 4 * (rows + LANES))
    batch.fresh = <int32_t*>carve(&cursor, 4 * rows)
    batch.candidates = <int32_t*>carve(&cursor, 4 * (slots + LANES))
    batch.squares = <double*>carve(&cursor, 8 * slots)
    batch.scores = <float*>carve(&cursor, 4 * slots * (rows if keeps_scores(groups) else 1))
    batch.tally, batch.unpolled = Tally(0, 0, 0), 0
    return cursor - memory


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
    cdef int64_t v, g, at, rows = groups.batch, vectors = rows // LANES, k = groups.judge.k, count = groups.count
    cdef const int32_t* labels = groups.labels.now + batch.start
    cdef const float* group_drift = groups.group_drift
    cdef float* lowers = batch.lower
    cdef uint32_t* wanted = batch.wanted
    cdef vf upper, lower, least
    cdef vi label, own
    cdef unsigned active, anyone = 0
    for v in range(ceil_div(batch.rows, LANES)):
        at = v * LANES
        label = i_load(labels + at)
        upper = f_mul(f_add(f_load(batch.upper + at), f_lookup(groups.drift, k, label)), f_set(1 + 4 * ROUNDOFF))
        f_store(batch.upper + at, upper)
        own = i_lookup(groups.group, k, label)  # is scored with any other group, to compare like with like
        least = f_set(INFINITY)
        for g in range(count):
            lower = f_fma(f_load(lowers + at * count + g * LANES), f_set(1 - 4 * ROUNDOFF), f_set(-group_drift[g]))
            f_store(lowers + at * count + g * LANES, lower)
            least = f_min(least, lower)
            wanted[g * vectors + v] = f_le(lower, upper) | i_eq(own, i_set(<int32_t>g))
        active = f_le(least, upper) & all_lanes() >> max(0, at + LANES - batch.rows)
        batch.active[v] = active
        anyone |= active
    for g in range(count):
        for v in range(ceil_div(batch.rows, LANES)):
            wanted[g * vectors + v] &= batch.active[v]
    return anyone != 0


cdef inline int64_t list_rows(const uint32_t* masks, int64_t rows, int32_t* places) noexcept nogil:
    cdef int64_t v, count = 0
    cdef vi numbers = lane_numbers()
    for v in range(ceil_div(rows, LANES)):
        count += i_store_masked(places + count, masks[v], numbers)
        numbers = i_add(numbers, i_set(LANES))
    return count


cdef Stream next_batch(const Groups* groups, const Batch* batch) noexcept nogil:
    """The next batch's codes, or else its rows, unless this one suggests that few of them will be wanted."""
    cdef const Rows* rows = &groups.judge.rows
    cdef int64_t i, size, active = 0, wanted = 0, start = batch.start + batch.rows, vectors = groups.batch // LANES
    cdef const char* at
    for i in range(ceil_div(batch.rows, LANES)):
        active += count_bits(batch.active[i])
    if start == rows.n or 8 * active < batch.rows:
        return Stream(NULL, NULL, 0)
    if groups.coded:
        size = codes_size(&groups.coding, groups.batch)
        at = groups.codes + start // groups.batch * size
    elif rows.index == NULL:
        size = min(groups.batch, rows.n - start) * rows.d * itemsize(rows.dtype)
        at = <const char*>row_at(rows, start)
    else:
        return Stream(NULL, NULL, 0)
    for i in range(groups.count):
        wanted += count_bits(batch.wanted[i * vectors])
    cdef int64_t turns = max(active, wanted * vectors) // LANES
    return Stream(at, at + min(size, <int64_t>MOST_AHEAD), size // (turns + 1) + 1)


cdef inline bint keeps_scores(const Groups* groups) noexcept nogil:
    """Shorts leave so few rows in doubt that it is quicker to score those again than to overflow the cache."""
    return groups.coding.as_bytes or groups.judge.k < MANY_SCORES


cdef inline Scoring scoring_of(const Groups* groups, const Batch* batch, int64_t g, Stream* ahead) noexcept nogil:
    cdef Scoring job
    job.coding, job.rows, job.centers, job.tags = groups.coding, batch.codes, groups.book.codes, groups.tags
    job.ahead, job.true_scores = ahead, groups.true_scores
    if groups.true_scores:
        job.rows.norm, job.centers.norm = job.rows.true_norm, job.centers.true_norm
    job.start, job.stop = g * groups.size, group_stop(groups, g)
    job.scores, job.pitch = batch.scores, 0
    if keeps_scores(groups):
        job.scores, job.pitch = batch.scores + job.start * groups.batch, job.stop - job.start
    return job


cdef inline const float* scores_of(const Groups* groups, Batch* batch, int64_t row, int64_t g) noexcept nogil:
    """A row's scores for a group that it wanted."""
    cdef int64_t line, at = g * (groups.batch // LANES) + row // LANES, start = g * groups.size
    if keeps_scores(groups):
        line = batch.line[at] + count_bits(batch.wanted[at] & ((1u << row % LANES) - 1))
        return batch.scores + start * groups.batch + line * (group_stop(groups, g) - start)
    cdef Stream nothing = Stream(NULL, NULL, 0)
    cdef int32_t places[16]
    places[0] = <int32_t>row
    score_rows(scoring_of(groups, batch, g, &nothing), places, 1, batch.listed_first, batch.listed_second)
    return batch.scores


cdef void score_groups(const Groups* groups, Batch* batch) noexcept nogil:
    """Score each group for the rows that want it."""
    cdef int64_t g, v, at, count, listed, rows = groups.batch
    cdef const uint32_t* wanted
    cdef Stream ahead = next_batch(groups, batch)
    for g in range(groups.count):
        wanted = batch.wanted + g * (rows // LANES)
        count = list_rows(wanted, batch.rows, batch.places)
        batch.tally.scores += count * groups.size
        score_rows(scoring_of(groups, batch, g, &ahead), batch.places, count, batch.listed_first, batch.listed_second)
        listed = 0
        for v in range(ceil_div(batch.rows, LANES)):  # from the order of the list back to that of the rows
            at = (v * groups.count + g) * LANES
            i_store(batch.first + at, i_load_masked(batch.listed_first + listed, wanted[v], i_set(INT32_MAX)))
            i_store(batch.second + at, i_load_masked(batch.listed_second + listed, wanted[v], i_set(INT32_MAX)))
            batch.line[g * (rows // LANES) + v] = <int32_t>listed
            listed += count_bits(wanted[v])


cdef inline vf at_least(const Groups* groups, int64_t g, vf score, vf row_length, vf row_error) noexcept nogil:
    """A lower bound on the true distance to any centre of a group, from their least score."""
    cdef float share = 1 - 4 * ROUNDOFF * (groups.tags + 5)
    cdef vf coded = f_sqrt(f_max(f_fma(score, f_set(share), f_set(-UNDERFLOW_SLACK)), f_set(0)))
    if groups.true_scores:
        return coded
    # A centre is no longer than the row and their distance together, so a far-off centre's error need not count.
    cdef vf error = f_fma(f_add(row_length, coded), f_set(groups.relative_error), f_set(LEAST_LENGTH))
    return f_sub(coded, f_add(row_error, f_min(error, f_set(groups.group_error[g]))))


cdef inline unsigned choose(const Groups* groups, Batch* batch, int64_t v) noexcept nogil:
    """Label a vector of rows by their least scores and renew their bounds. Return those that remain in doubt."""
    cdef int64_t g, at = v * LANES, rows = groups.batch, vectors = rows // LANES, k = groups.judge.k
    cdef int64_t cell = at * groups.count
    cdef unsigned wanted, own, near, active = batch.active[v]
    cdef vi score, best = i_load(batch.first + cell), leader = i_set(0), start = i_set(0)
    for g in range(1, groups.count):
        score = i_load(batch.first + cell + g * LANES)
        near = i_lt(score, best)
        best, leader = i_min(score, best), i_where(near, i_set(<int32_t>g), leader)
        start = i_where(near, i_set(<int32_t>(g * groups.size)), start)
    best = i_where(active, best, i_set(0))
    cdef vi slot = i_add(start, i_and(best, i_set(groups.tags)))

    # A score is short of the squared distance s by under 2 * slack * (|x|² + |c|²), and |c|² <= 2 |x|² + 2 s.
    cdef float slack = groups.coding.slack
    cdef vf norm = f_where(active, f_load(batch.codes.norm + at), f_set(0))
    cdef vf error = f_where(active, f_load(batch.codes.error + at), f_set(0))
    cdef vf length = f_mul(f_sqrt(norm), f_set(1 + 2 * slack))
    cdef vf upper = f_fma(norm, f_set(9 * slack), f_add(f_max(f_of_bits(best), f_set(0)), f_set(UNDERFLOW_SLACK)))
    cdef vf center_error = f_lookup(groups.book.codes.error, k, slot), margin
    if groups.true_scores:
        margin = f_mul(center_error, f_where(active, f_load(batch.codes.length + at), f_set(0)))
        upper = f_fma(f_fma(error, f_lookup(groups.book.codes.length, k, slot), margin), f_set(4), upper)
        error = center_error = f_set(0)
    cdef unsigned wild = f_le(f_set(TAME_SCORE), upper), doubtful = wild
    upper = f_sqrt(f_mul(upper, f_set(1 + 8 * slack + 4 * ROUNDOFF * (groups.tags + 5))))
    upper = f_add(upper, f_add(error, center_error))
    upper = f_where(wild, f_set(FARTHEST), upper)

    cdef vf lower
    cdef vi suspects = i_set(0)
    for g in range(groups.count):
        wanted = batch.wanted[g * vectors + v]
        own = i_eq(leader, i_set(<int32_t>g))
        score = i_where(own, i_load(batch.second + cell + g * LANES), i_load(batch.first + cell + g * LANES))
        lower = at_least(groups, g, f_of_bits(i_where(wanted, score, i_set(0))), length, error)
        near = f_le(lower, upper) & wanted
        doubtful |= near
        f_store(batch.lower + cell + g * LANES, f_where(wanted, lower, f_load(batch.lower + cell + g * LANES)))
        suspects = i_where(near | own, i_or(suspects, i_set(<int32_t>(1u << g % 32))), suspects)
        if g % 32 == 31 or g == groups.count - 1:
            i_store(<int32_t*>batch.suspects + g // 32 * rows + at, suspects)
            suspects = i_set(0)
    f_store(batch.upper + at, f_where(active, upper, f_load(batch.upper + at)))
    i_store(batch.fresh + at, i_where(active, i_lookup(groups.book.center, k, slot), i_load(batch.fresh + at)))
    return doubtful & active


cdef inline int vote(
    const Groups* groups, const Batch* batch, int64_t row, int64_t slot, float distance
) noexcept nogil:
    cdef float row_error = batch.codes.error[row], center_error = groups.book.codes.error[slot]
    cdef float in_product = row_error * groups.book.codes.length[slot] + batch.codes.length[row] * center_error
    return 1 if in_product < distance * (row_error + center_error) else -1


cdef inline float* lower_bounds(const Groups* groups, const Batch* batch, int64_t row) noexcept nogil:
    """A row's bound for each group, LANES apart."""
    return batch.lower + (row - row % LANES) * groups.count + row % LANES


cdef inline void tighten(
    const Groups* groups, Batch* batch, int64_t row, float* lower, const int32_t* candidates, int64_t count, double unit
) noexcept nogil:
    """Renew a row's bounds from the exact distances that settled it."""
    cdef int64_t g, i
    cdef float distance
    unit *= groups.coding.frame.scale
    for i in range(count if groups.bounds != NULL else 0):
        distance = <float>min(sqrt(min(batch.squares[i], MOST_SQUARE)) * unit, <double>FARTHEST)
        if candidates[i] == batch.fresh[row]:
            batch.upper[row] = distance * (1 + 4 * ROUNDOFF) + <float>1e-15
        else:
            g = groups.group[candidates[i]]
            lower[g * LANES] = min(lower[g * LANES], distance * (1 - 4 * ROUNDOFF) - <float>1e-15)


cdef void settle_wild(Groups* groups, Batch* batch, int64_t row, float* lower) noexcept nogil:
    """Settle a row that has no scores, among all centres. Such rows are often copies of one mark for missing data."""
    cdef Judge* judge = groups.judge
    cdef int64_t g, twin = batch.last_wild
    cdef double unit
    if twin >= 0 and same_rows(&judge.rows, batch.start + row, batch.start + twin):
        batch.fresh[row], batch.upper[row] = batch.fresh[twin], batch.upper[twin]
        for g in range(groups.count):
            lower[g * LANES] = lower_bounds(groups, batch, twin)[g * LANES]
        return
    batch.fresh[row] = <int32_t>settle(judge, batch.start + row, judge.everyone, judge.k, batch.squares, &unit)
    batch.last_wild = row
    batch.unpolled += judge.k * judge.rows.d
    for g in range(groups.count):
        lower[g * LANES] = FARTHEST
    tighten(groups, batch, row, lower, judge.everyone, judge.k, unit)


cdef void recheck(Groups* groups, Batch* batch, int64_t row) noexcept nogil:
    """Settle a doubtful row among the centres that its scores leave, and tighten its bounds."""
    cdef Judge* judge = groups.judge
    cdef int64_t g, i, best, count = 0, rows = groups.batch
    cdef float* lower = lower_bounds(groups, batch, row)
    cdef float upper = batch.upper[row], error = 0 if groups.true_scores else batch.codes.error[row], rest
    cdef const float* errors = NULL if groups.true_scores else groups.book.codes.error
    cdef double unit
    if upper >= FARTHEST:
        settle_wild(groups, batch, row, lower)
        return

    cdef vf length = f_set(sqrtf(batch.codes.norm[row]) * (1 + 2 * groups.coding.slack))
    cdef float bound[16]
    cdef int32_t* candidates = batch.candidates
    cdef uint64_t suspects = batch.suspects[row]
    if groups.count > 32:
        suspects |= <uint64_t>batch.suspects[rows + row] << 32
    while suspects:
        g = lowest_bit(suspects)
        suspects &= suspects - 1
        count += slots_within(
            scores_of(groups, batch, row, g), errors, g * groups.size, group_stop(groups, g), upper + error,
            candidates + count, &rest,
        )
        if groups.bounds != NULL:
            f_store(bound, at_least(groups, g, f_set(rest), length, f_set(error)))
            lower[g * LANES] = bound[0]
    cdef int64_t leader = candidates[0]
    for i in range(count):
        candidates[i] = groups.book.center[candidates[i]]
    best = settle(judge, batch.start + row, candidates, count, batch.squares, &unit)
    batch.fresh[row] = candidates[best]
    batch.tally.rechecks += count
    batch.unpolled += count * judge.rows.d
    if groups.coding.as_bytes:
        batch.tally.votes += vote(groups, batch, row, leader, upper)
    tighten(groups, batch, row, lower, candidates, count, unit)


cdef bint label_batch(Groups* groups, Batch* batch, int64_t number, int64_t most_rows, int worker) noexcept nogil:
    """Fill `batch.fresh`, or return False if the bounds show that no label changes."""
    cdef const Rows* rows = &groups.judge.rows
    cdef int64_t i, count, size = groups.batch
    batch.start, batch.last_wild = number * size, -1
    batch.rows = min(most_rows, rows.n - batch.start)
    batch.upper = batch.spare_bounds if groups.bounds == NULL else groups.bounds + batch.start * (groups.count + 1)
    batch.lower = batch.upper + size
    if not groups.bounded:
        want_everything(groups, batch)
    elif move_bounds(groups, batch):
        memcpy(batch.fresh, groups.labels.now + batch.start, 4 * round_up(batch.rows, LEAF))
    else:
        return False

    cdef void* memory = batch.spare_codes
    if groups.codes != NULL:
        memory = groups.codes + number * codes_size(&groups.coding, size)
    batch.codes = codes_in(memory, groups.coding.stride, size)
    if not groups.coded:
        count = list_rows(batch.active, batch.rows, batch.places)
        code_rows(groups.coding, rows[0], batch.start, batch.places, count, batch.codes, batch.spare, TAME_NORM)
    score_groups(groups, batch)
    for i in range(ceil_div(batch.rows, LANES)):
        if batch.active[i]:
            batch.active[i] = choose(groups, batch, i)
    count = list_rows(batch.active, batch.rows, batch.places)
    for i in range(count + 4):  # the rows are fetched a few turns ahead
        if i < count:
            fetch_row(rows, batch.start + batch.places[i])
        if i >= 4:
            recheck(groups, batch, batch.places[i - 4])
        if batch.unpolled > CELLS_BETWEEN_POLLS:
            if should_stop(groups.judge.context, worker):
                break
            batch.unpolled = 0
    return True
