# The dot-product filter: scores of listed rows against a run of centres, which lie across the lanes.
# A tile of TILE_ROWS rows by two vectors of centres stays in registers.

cdef struct Stream:
    # Memory that is needed next. It is fetched a little for each LANES rows, so that loading overlaps with scoring.
    const char* at
    const char* stop
    int64_t per_turn  # bytes


cdef inline void fetch_some(Stream* stream) noexcept nogil:
    cdef const char* at = stream.at
    if at == NULL:
        return
    cdef const char* stop = at + min(stream.per_turn, <int64_t>(stream.stop - at))
    while at < stop:
        prefetch_far(at)
        at += 64
    stream.at = at


cdef struct Scoring:
    # Some rows against the slots from `start` to `stop`.
    Stream* ahead
    Coding coding
    Codes rows
    Codes centers
    int64_t start
    int64_t stop
    int32_t tags  # the tag mask
    bint true_scores  # then each `norm` must be the `true_norm`
    float* scores  # out: stop - start of them for each listed row in turn
    int64_t pitch  # from one row's to the next. With 0, they overwrite each other


# A tile's rows are written out one by one: in an array, compilers keep their sums in memory.

cdef struct Pair:
    vi left
    vi right


cdef struct TileRow:
    const int32_t* words
    Pair sums


cdef struct Quad:
    TileRow a, b, c, d


cdef struct Slab:
    # What a tile needs to know about its one or two vectors of centres, once it has their dot products.
    vf steps[2]
    vf norms[2]
    vf lengths[2]  # this and the next are times -2 for true scores, else 0
    vf errors[2]
    vi tags[2]
    vi keep
    bint as_bytes
    bint two
    bint opens  # it is the first of its run


cdef inline TileRow begin_row(const Scoring* job, int64_t place, bint as_bytes) noexcept nogil:
    cdef TileRow row
    row.words = job.rows.words + place * job.coding.stride
    row.sums.left = row.sums.right = i_set(job.rows.bias[place] if as_bytes and BYTE_BIAS else 0)
    return row


cdef inline void begin_quad(Quad* quad, const Scoring* job, const int32_t* places, bint as_bytes) noexcept nogil:
    quad.a, quad.b = begin_row(job, places[0], as_bytes), begin_row(job, places[1], as_bytes)
    quad.c, quad.d = begin_row(job, places[2], as_bytes), begin_row(job, places[3], as_bytes)


cdef inline void multiply_row(TileRow* row, int64_t j, const Pair* column, bint two, bint as_bytes) noexcept nogil:
    cdef vi word = i_set(row.words[j])
    row.sums.left = i_dot(row.sums.left, column.left, word, as_bytes)
    if two:
        row.sums.right = i_dot(row.sums.right, column.right, word, as_bytes)


cdef inline vi i_dot(vi total, vi column, vi word, bint as_bytes) noexcept nogil:
    return i_dot_bytes(total, column, word) if as_bytes else i_dot_shorts(total, column, word)


cdef inline void multiply_quad(Quad* quad, int64_t j, const Pair* column, bint two, bint as_bytes) noexcept nogil:
    multiply_row(&quad.a, j, column, two, as_bytes)
    multiply_row(&quad.b, j, column, two, as_bytes)
    multiply_row(&quad.c, j, column, two, as_bytes)
    multiply_row(&quad.d, j, column, two, as_bytes)


cdef inline void load_slab(Slab* slab, int v, const Scoring* job, int64_t slot, bint as_bytes) noexcept nogil:
    slab.steps[v], slab.norms[v] = f_load(job.centers.step + slot), f_load(job.centers.norm + slot)
    slab.tags[v] = i_add(lane_numbers(), i_set(<int32_t>(slot - job.start)))
    cdef vf factor = f_set(-2 * job.true_scores)
    slab.lengths[v] = f_mul(f_load(job.centers.length + slot), factor) if as_bytes else f_set(0)
    slab.errors[v] = f_mul(f_load(job.centers.error + slot), factor) if as_bytes else f_set(0)


cdef inline vi finish_vector(
    const Scoring* job, const Slab* slab, int v, vi dots, int64_t place, float* out
) noexcept nogil:
    cdef vf score = f_add(slab.norms[v], f_set(job.rows.norm[place]))
    if slab.as_bytes:
        score = f_fma(slab.lengths[v], f_set(job.rows.error[place]), score)
        score = f_fma(slab.errors[v], f_set(job.rows.length[place]), score)
    score = f_fma(f_mul(f_of_ints(dots), slab.steps[v]), f_set(job.rows.step[place]), score)
    f_store(out + v * LANES, score)
    return tagged(score, slab.keep, slab.tags[v])


cdef inline void finish_row(
    const Scoring* job, const Slab* slab, const TileRow* row, int64_t place, float* out, vi* first, vi* second
) noexcept nogil:
    cdef vi best = finish_vector(job, slab, 0, row.sums.left, place, out), other = f_bits(f_set(ABSENT_NORM)), right
    if slab.two:
        right = finish_vector(job, slab, 1, row.sums.right, place, out)
        best, other = i_min(best, right), i_max(best, right)
    if not slab.opens:
        best, other = i_min(best, first[0]), i_min(i_min(other, second[0]), i_max(best, first[0]))
    first[0], second[0] = best, other


cdef inline void finish_quad(
    const Quad* quad, const Scoring* job, const Slab* slab, const int32_t* places, float* out, vi* first, vi* second
) noexcept nogil:
    cdef int64_t pitch = job.pitch
    finish_row(job, slab, &quad.a, places[0], out, first, second)
    finish_row(job, slab, &quad.b, places[1], out + pitch, first + 1, second + 1)
    finish_row(job, slab, &quad.c, places[2], out + 2 * pitch, first + 2, second + 2)
    finish_row(job, slab, &quad.d, places[3], out + 3 * pitch, first + 3, second + 3)


cdef inline void score_tile(
    const Scoring* job, const int32_t* places, int64_t slot, float* out, vi* first, vi* second,
    bint opens, bint two, bint as_bytes,
) noexcept nogil:
    """Score TILE_ROWS rows against one or two vectors from `slot`, and keep each row's best two in every lane."""
    cdef Quad upper, lower
    cdef Pair column
    cdef Slab slab
    cdef int64_t j = 0, depth = job.coding.depth, offset = slot - job.start
    cdef const int32_t* panel = job.centers.words + slot * depth
    begin_quad(&upper, job, places, as_bytes)
    begin_quad(&lower, job, places + TILE_ROWS - 4, as_bytes)
    while True:
        column.left, column.right = i_load(panel + j * LANES), i_load(panel + (two * depth + j) * LANES)
        multiply_quad(&upper, j, &column, two, as_bytes)
        if TILE_ROWS == 8:
            multiply_quad(&lower, j, &column, two, as_bytes)
        j += 1
        if j == depth:
            break
    slab.keep, slab.two, slab.opens, slab.as_bytes = i_set(~job.tags), two, opens, as_bytes
    load_slab(&slab, 0, job, slot, as_bytes)
    load_slab(&slab, 1, job, slot + two * LANES, as_bytes)
    finish_quad(&upper, job, &slab, places, out + offset, first, second)
    if TILE_ROWS == 8:
        finish_quad(&lower, job, &slab, places + 4, out + offset + 4 * job.pitch, first + 4, second + 4)


cdef inline void fold_pairs(vi* first, vi* second, int pairs) noexcept nogil:
    cdef vi even, odd, rest
    cdef int i
    for i in range(pairs):
        even, odd = i_evens(first[2 * i], first[2 * i + 1]), i_odds(first[2 * i], first[2 * i + 1])
        rest = i_min(i_evens(second[2 * i], second[2 * i + 1]), i_odds(second[2 * i], second[2 * i + 1]))
        first[i], second[i] = i_min(even, odd), i_min(i_max(even, odd), rest)


cdef inline void fold(vi* first, vi* second) noexcept nogil:
    """From a vector for each of LANES rows to a lane for each, in first[0] and second[0]."""
    fold_pairs(first, second, LANES // 2)  # written out, so that the compiler unrolls each
    fold_pairs(first, second, LANES // 4)
    fold_pairs(first, second, LANES // 8)
    fold_pairs(first, second, LANES // 16)


cdef inline void score_list(
    const Scoring* job, const int32_t* places, int64_t count, int32_t* firsts, int32_t* seconds, bint as_bytes
) noexcept nogil:
    cdef vi first[16]
    cdef vi second[16]
    cdef int64_t at, r, slot, width = job.stop - job.start
    cdef const int32_t* rows
    cdef float* out
    for r in range(LANES):
        first[r] = second[r] = i_set(INT32_MAX)
    for at from 0 <= at < count by LANES:
        fetch_some(job.ahead)
        for r from 0 <= r < min(<int64_t>LANES, count - at) by TILE_ROWS:
            rows, out = places + at + r, job.scores + (at + r) * job.pitch
            if width == LANES:
                score_tile(job, rows, job.start, out, first + r, second + r, True, False, as_bytes)
                continue
            score_tile(job, rows, job.start, out, first + r, second + r, True, True, as_bytes)
            for slot from job.start + 2 * LANES <= slot < job.stop - LANES by 2 * LANES:
                score_tile(job, rows, slot, out, first + r, second + r, False, True, as_bytes)
            if width % (2 * LANES):
                score_tile(job, rows, job.stop - LANES, out, first + r, second + r, False, False, as_bytes)
        fold(first, second)
        i_store(firsts + at, first[0])
        i_store(seconds + at, second[0])


cdef void score_rows(Scoring job, int32_t* places, int64_t count, int32_t* firsts, int32_t* seconds) noexcept nogil:
    """Score the listed rows, and give each one's two least scores, tagged with their slots less `job.start`.

    All the arrays need room for `count` padded to LANES. Among negative scores the order is arbitrary.
    """
    cdef int64_t i
    for i in range(count, round_up(count, TILE_ROWS)):
        places[i] = places[0]
    if HAS_BYTES and job.coding.as_bytes:
        score_list(&job, places, count, firsts, seconds, True)
    else:
        score_list(&job, places, count, firsts, seconds, False)


cdef inline double scoring_time(const Coding* coding, int64_t centers) noexcept nogil:
    """Roughly, in nanoseconds for a row."""
    return 0.15 * (coding.depth + 8) * ceil_div(centers, LANES)


cdef inline int64_t slots_within(
    const float* scores, const float* errors, int64_t start, int64_t stop, float reach, int32_t* out, float* rest
) noexcept nogil:
    """List the slots whose centres may lie within `reach` of a coded row. `rest` gets the others' least score."""
    cdef vf score, bar, least = f_set(ABSENT_NORM)
    cdef unsigned near
    cdef int64_t slot, count = 0
    for slot from start <= slot < stop by LANES:
        score = f_load(scores + slot - start)
        bar = f_set(reach) if errors == NULL else f_add(f_set(reach), f_load(errors + slot))
        near = f_le(score, f_fma(f_mul(bar, bar), f_set(1 + 16 * ROUNDOFF), f_set(UNDERFLOW_SLACK)))
        count += i_store_masked(out + count, near, i_add(lane_numbers(), i_set(<int32_t>slot)))
        least = f_min(least, f_where(near, least, score))
    rest[0] = f_least(least)
    return count
