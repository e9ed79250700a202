# The dot-product filter: scores of listed rows against a run of centres, which lie across the lanes.
# A tile of TILE_ROWS rows by two vectors of centres stays in registers.

cdef inline void score_tile(
    const Coding* coding, const Codes* rows, const int32_t* places, const Codes* centers, int64_t slot,
    vf* out, int vectors, bint as_bytes,
) noexcept nogil:
    """Set out[2 * r + v] to the scores of the r-th listed row against the v-th vector from `slot`."""
    cdef const int32_t* row[8]
    cdef vi totals[8][2]
    cdef vi column[2]
    cdef vi word
    cdef vf dot
    cdef int64_t j, depth = coding.depth
    cdef const int32_t* panel = centers.words + slot * depth
    cdef int r, v
    for r in range(TILE_ROWS):
        row[r] = rows.words + places[r] * coding.stride
        for v in range(vectors):
            totals[r][v] = i_set(rows.bias[places[r]] if as_bytes and BYTE_BIAS else 0)
    for j in range(depth):
        for v in range(vectors):
            column[v] = i_load(panel + (v * depth + j) * LANES)
        for r in range(TILE_ROWS):
            word = i_set(row[r][j])
            for v in range(vectors):
                if as_bytes:
                    totals[r][v] = i_dot_bytes(totals[r][v], column[v], word)
                else:
                    totals[r][v] = i_dot_shorts(totals[r][v], column[v], word)
    for r in range(TILE_ROWS):
        for v in range(vectors):
            dot = f_mul(f_of_ints(totals[r][v]), f_load(centers.step + slot + v * LANES))
            out[2 * r + v] = f_fma(
                dot, f_set(rows.step[places[r]]),
                f_add(f_load(centers.norm + slot + v * LANES), f_set(rows.norm[places[r]])),
            )


cdef struct Stream:
    # Memory that is needed next. It is fetched a little with each tile, so that loading overlaps with scoring.
    const char* at
    const char* stop
    int64_t per_tile  # bytes


cdef inline void fetch_some(Stream* stream) noexcept nogil:
    cdef const char* at = stream.at
    cdef const char* stop = at + min(stream.per_tile, <int64_t>(stream.stop - at))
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
    float* scores  # out: for each listed row in turn, stop - start of them


cdef inline void score_and_rank(
    const Scoring* job, const int32_t* places, int64_t slot, float* scores, vi* first, vi* second, int vectors, bint as_bytes
) noexcept nogil:
    cdef vf tile[16]
    cdef vi keep = i_set(~job.tags), score
    cdef int64_t offset = slot - job.start
    cdef int r, v
    fetch_some(job.ahead)
    score_tile(&job.coding, &job.rows, places, &job.centers, slot, tile, vectors, as_bytes)
    for r in range(TILE_ROWS):
        for v in range(vectors):
            f_store(scores + r * (job.stop - job.start) + offset + v * LANES, tile[2 * r + v])
            score = tagged(tile[2 * r + v], keep, i_add(lane_numbers(), i_set(<int32_t>(offset + v * LANES))))
            keep_best_two(&first[r], &second[r], score)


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
    cdef float* scores
    for at from 0 <= at < count by LANES:
        for r in range(LANES):
            first[r] = second[r] = f_bits(f_set(ABSENT_NORM))
        for r from 0 <= r < min(<int64_t>LANES, count - at) by TILE_ROWS:
            slot, scores = job.start, job.scores + (at + r) * width
            while slot + LANES < job.stop:
                score_and_rank(job, places + at + r, slot, scores, first + r, second + r, 2, as_bytes)
                slot += 2 * LANES
            if slot < job.stop:
                score_and_rank(job, places + at + r, slot, scores, first + r, second + r, 1, as_bytes)
        fold(first, second)
        i_store(firsts + at, first[0])
        i_store(seconds + at, second[0])


cdef void score_rows(Scoring job, int32_t* places, int64_t count, int32_t* firsts, int32_t* seconds) noexcept nogil:
    """Score the listed rows, and give each one's two least scores, tagged with their slots less `job.start`.

    All the arrays need room for `count` padded to LANES. Among negative scores the order is arbitrary.
    """
    cdef int64_t i
    for i in range(count, padded(count, TILE_ROWS)):
        places[i] = places[0]
    if HAS_BYTES and job.coding.as_bytes:
        score_list(&job, places, count, firsts, seconds, True)
    else:
        score_list(&job, places, count, firsts, seconds, False)


cdef inline int64_t slots_within(
    const float* scores, const float* errors, int64_t start, int64_t stop, float reach, int32_t* out, float* rest
) noexcept nogil:
    """List the slots whose centres may lie within `reach` of a coded row. `rest` gets the others' least score."""
    cdef vf score, bar, least = f_set(ABSENT_NORM)
    cdef unsigned near
    cdef int64_t slot, count = 0
    for slot from start <= slot < stop by LANES:
        score = f_load(scores + slot - start)
        bar = f_add(f_set(reach), f_load(errors + slot))
        near = f_le(score, f_fma(f_mul(bar, bar), f_set(1 + 16 * ROUNDOFF), f_set(UNDERFLOW_SLACK)))
        count += i_store_masked(out + count, near, i_add(lane_numbers(), i_set(<int32_t>slot)))
        least = f_min(least, f_where(near, least, score))
    rest[0] = f_least(least)
    return count
