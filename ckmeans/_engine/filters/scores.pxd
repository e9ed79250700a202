# The dot-product filter: scores of listed rows against a run of centres, which lie across the lanes.
# A tile of TILE_ROWS rows by two vectors of centres stays in registers. codes.pxd says what a score bounds.

from libc.stdint cimport INT32_MAX, int32_t, int64_t

from ..runtime.arithmetic cimport ceil_div, round_up
from ..runtime.memory cimport CACHE_LINE
from ..runtime.simd cimport (
    BYTE_BIAS, HAS_BYTES, HAS_PAIRS, LANES, TILE_ROWS, f_add, f_bits, f_fma, f_le, f_least, f_load, f_min, f_mul,
    f_of_ints, f_set, f_store, i_add, i_dot_bytes, i_dot_shorts, i_evens, i_load, i_max, i_min, i_odds, i_set,
    i_set_pair, i_store, i_store_masked, prefetch_far, vf, vi,
)
from ..runtime.vectors cimport MAX_LANES, f_where, numbers_from
from .codes cimport Codes, Quantizer
from .error_bounds cimport PADDING_NORM, score_threshold
from .tags cimport tagged


cdef enum:
    RECHECK_COST = 30  # of an exact distance, in scores of bytes


cdef struct Prefetcher:
    # Memory that is needed next. A share is fetched in each turn of LANES rows, so that loading overlaps with scoring.
    const char* at  # or NULL
    const char* stop
    int64_t bytes_per_turn


cdef struct Trickle:
    # A turn's share of that memory, fetched a step for each word of a tile. In a burst, the fetches would stall.
    const char* at
    int64_t step  # bytes


cdef struct Scoring:
    # A request: score the rows at `places` against the slots from `start` to `stop`.
    # `places`, `firsts` and `seconds` need room for `count` rounded up to LANES.
    Codes rows
    Codes centers
    int64_t depth  # these two are the quantizer's
    int64_t stride
    bint true_scores  # then each `norm` must be the `true_norm`
    int32_t* places
    int64_t count
    int64_t start
    int64_t stop
    int32_t tag_mask
    Prefetcher* ahead  # or NULL
    float* scores  # out: stop - start of them for each listed row in turn
    int64_t pitch  # from one row's scores to the next. With 0, only the least two are wanted
    int32_t* firsts  # out: each listed row's least score, tagged with its slot less `start`
    int32_t* seconds  # out: its next least. Among negative scores the order is arbitrary


ctypedef void (*Scorer)(const Scoring* request) noexcept nogil


# A tile's rows are written out one by one: in an array, compilers keep their sums in memory.

cdef struct VectorPair:
    vi left
    vi right


cdef struct TileRow:
    const int32_t* words
    VectorPair dots


cdef struct FourRows:
    TileRow a, b, c, d


cdef enum Variant:
    BYTES
    SHORTS
    UNSTORED_SHORTS  # whose scores are not wanted
    PAIRED_SHORTS  # as in `Quantizer.paired`


cdef struct TileKind:
    # Constants at each call, so that each kind of tile is compiled on its own.
    Variant variant
    bint wide  # two vectors of centres, not one
    bint opens_run  # no scores come before it


cdef struct TileCenters:
    # What a tile needs to know about its one or two vectors of centres, once it has their dot products.
    vf steps[2]
    vf norms[2]
    vf lengths[2]  # this and the next are times -2 for true scores, else 0
    vf errors[2]
    vi tags[2]
    vi score_bits


cdef inline Trickle prefetch_some(const Scoring* job) noexcept nogil:
    """Take a turn's share. What its first tiles have too few multiplies to hide is fetched at once."""
    cdef Prefetcher* ahead = job.ahead
    if ahead == NULL or ahead.at == NULL or ahead.at == ahead.stop:
        return Trickle(at=<const char*>job.rows.words, step=0)
    cdef int64_t size = min(ahead.bytes_per_turn, <int64_t>(ahead.stop - ahead.at))
    cdef int64_t words = LANES // TILE_ROWS * job.depth
    cdef Trickle trickle = Trickle(at=ahead.at, step=min(size // words, <int64_t>CACHE_LINE))
    cdef int64_t at
    for at from words * trickle.step <= at < size by CACHE_LINE:
        prefetch_far(ahead.at + at)
    ahead.at += size
    return trickle


cdef inline TileRow begin_row(const Scoring* job, int64_t place, TileKind kind) noexcept nogil:
    cdef TileRow row
    row.words = job.rows.words + place * job.stride
    row.dots.left = i_set(job.rows.bias[place] if kind.variant == BYTES and BYTE_BIAS else 0)
    row.dots.right = row.dots.left
    return row


cdef inline void begin_four(FourRows* rows, const Scoring* job, const int32_t* places, TileKind kind) noexcept nogil:
    rows.a = begin_row(job, places[0], kind)
    rows.b = begin_row(job, places[1], kind)
    rows.c = begin_row(job, places[2], kind)
    rows.d = begin_row(job, places[3], kind)


cdef inline vi add_dot(vi total, vi column, vi word, TileKind kind) noexcept nogil:
    return i_dot_bytes(total, column, word) if kind.variant == BYTES else i_dot_shorts(total, column, word)


cdef inline void multiply_row(TileRow* row, int64_t j, const VectorPair* column, TileKind kind) noexcept nogil:
    cdef vi word = i_set_pair(row.words + 2 * j) if kind.variant == PAIRED_SHORTS else i_set(row.words[j])
    row.dots.left = add_dot(row.dots.left, column.left, word, kind)
    if kind.wide:
        row.dots.right = add_dot(row.dots.right, column.right, word, kind)


cdef inline void multiply_four(FourRows* rows, int64_t j, const VectorPair* column, TileKind kind) noexcept nogil:
    multiply_row(&rows.a, j, column, kind)
    multiply_row(&rows.b, j, column, kind)
    multiply_row(&rows.c, j, column, kind)
    multiply_row(&rows.d, j, column, kind)


cdef inline void load_centers(TileCenters* out, int v, const Scoring* job, int64_t slot, TileKind kind) noexcept nogil:
    cdef vf factor = f_set(-2 if job.true_scores else 0)
    out.steps[v] = f_load(job.centers.step + slot)
    out.norms[v] = f_load(job.centers.norm + slot)
    out.tags[v] = numbers_from(slot - job.start)
    out.lengths[v] = f_mul(f_load(job.centers.length + slot), factor) if kind.variant == BYTES else f_set(0)
    out.errors[v] = f_mul(f_load(job.centers.error + slot), factor) if kind.variant == BYTES else f_set(0)


cdef inline vi finish_vector(
    const Scoring* job, const TileCenters* centers, int v, vi dots, int64_t place, float* out, TileKind kind
) noexcept nogil:
    """Turn a row's dot products with vector v into scores. Store those, and return them tagged."""
    cdef vf score = f_add(centers.norms[v], f_set(job.rows.norm[place]))
    if kind.variant == BYTES:
        score = f_fma(centers.lengths[v], f_set(job.rows.error[place]), score)
        score = f_fma(centers.errors[v], f_set(job.rows.length[place]), score)
    score = f_fma(f_mul(f_of_ints(dots), centers.steps[v]), f_set(job.rows.step[place]), score)
    if kind.variant != UNSTORED_SHORTS:
        f_store(out + v * LANES, score)
    return tagged(score, centers.score_bits, centers.tags[v])


cdef inline void finish_row(
    const Scoring* job, const TileCenters* centers, const TileRow* row, int64_t place, float* out,
    vi* first, vi* second, TileKind kind,
) noexcept nogil:
    cdef vi right
    cdef vi left = row.dots.left
    if kind.variant == PAIRED_SHORTS:
        left = i_add(i_evens(left, left), i_odds(left, left))
    cdef vi best = finish_vector(job, centers, 0, left, place, out, kind)
    cdef vi runner_up = f_bits(f_set(PADDING_NORM))
    if kind.wide:
        right = finish_vector(job, centers, 1, row.dots.right, place, out, kind)
        runner_up = i_max(best, right)
        best = i_min(best, right)
    if not kind.opens_run:
        runner_up = i_min(i_min(runner_up, second[0]), i_max(best, first[0]))
        best = i_min(best, first[0])
    first[0] = best
    second[0] = runner_up


cdef inline void finish_four(
    const Scoring* job, const TileCenters* centers, const FourRows* rows, const int32_t* places, float* out,
    vi* first, vi* second, TileKind kind,
) noexcept nogil:
    cdef int64_t pitch = job.pitch
    finish_row(job, centers, &rows.a, places[0], out, first, second, kind)
    finish_row(job, centers, &rows.b, places[1], out + pitch, first + 1, second + 1, kind)
    finish_row(job, centers, &rows.c, places[2], out + 2 * pitch, first + 2, second + 2, kind)
    finish_row(job, centers, &rows.d, places[3], out + 3 * pitch, first + 3, second + 3, kind)


cdef inline void score_tile(
    const Scoring* job, int64_t at, int64_t slot, vi* first, vi* second, Trickle* trickle, TileKind kind
) noexcept nogil:
    """Score the TILE_ROWS rows listed from `at` against the centres from `slot`. Keep each row's best two by lane."""
    cdef FourRows upper, lower  # the same four, if TILE_ROWS is 4
    cdef VectorPair column
    cdef TileCenters centers
    cdef const int32_t* places = job.places + at
    cdef int64_t depth = job.depth
    cdef int64_t right_slot = slot + LANES if kind.wide else slot
    cdef const int32_t* left_words = job.centers.words + slot * depth
    cdef const int32_t* right_words = job.centers.words + right_slot * depth
    cdef int64_t j = 0
    begin_four(&upper, job, places, kind)
    begin_four(&lower, job, places + TILE_ROWS - 4, kind)
    while True:  # with no way round the loop, the sums need no copies
        column.left = i_load(left_words + j * LANES)
        column.right = i_load(right_words + j * LANES)
        multiply_four(&upper, j, &column, kind)
        if TILE_ROWS == 8:
            multiply_four(&lower, j, &column, kind)
        if kind.opens_run:
            prefetch_far(trickle.at)
            trickle.at += trickle.step
        j += 1
        if j == depth:
            break

    cdef float* out = job.scores + at * job.pitch + (slot - job.start)
    centers.score_bits = i_set(~job.tag_mask)
    load_centers(&centers, 0, job, slot, kind)
    load_centers(&centers, 1, job, right_slot, kind)
    finish_four(job, &centers, &upper, places, out, first, second, kind)
    if TILE_ROWS == 8:
        finish_four(job, &centers, &lower, places + 4, out + 4 * job.pitch, first + 4, second + 4, kind)


cdef inline void score_tiles(
    const Scoring* job, int64_t at, int64_t slot, vi* first, vi* second, Trickle* trickle, TileKind kind
) noexcept nogil:
    """The same for up to LANES rows."""
    cdef int64_t r
    for r from 0 <= r < min(<int64_t>LANES, job.count - at) by TILE_ROWS:
        score_tile(job, at + r, slot, first + r, second + r, trickle, kind)


cdef inline void score_run(const Scoring* job, int64_t at, vi* first, vi* second, Variant variant) noexcept nogil:
    """The same against all the centres of the run."""
    cdef Trickle trickle = prefetch_some(job)
    cdef int64_t slot
    cdef int64_t width = job.stop - job.start
    if variant == PAIRED_SHORTS or width == LANES:
        score_tiles(job, at, job.start, first, second, &trickle, TileKind(variant, wide=False, opens_run=True))
        return
    score_tiles(job, at, job.start, first, second, &trickle, TileKind(variant, wide=True, opens_run=True))
    for slot from job.start + 2 * LANES <= slot < job.stop - LANES by 2 * LANES:
        score_tiles(job, at, slot, first, second, NULL, TileKind(variant, wide=True, opens_run=False))
    if width % (2 * LANES):
        slot = job.stop - LANES
        score_tiles(job, at, slot, first, second, NULL, TileKind(variant, wide=False, opens_run=False))


cdef inline void merge_lane_pairs(vi* first, vi* second, int pairs) noexcept nogil:
    cdef vi even, odd, rest
    cdef int i
    for i in range(pairs):
        even = i_evens(first[2 * i], first[2 * i + 1])
        odd = i_odds(first[2 * i], first[2 * i + 1])
        rest = i_min(i_evens(second[2 * i], second[2 * i + 1]), i_odds(second[2 * i], second[2 * i + 1]))
        first[i] = i_min(even, odd)
        second[i] = i_min(i_max(even, odd), rest)


cdef inline void best_two_of_each(vi* first, vi* second) noexcept nogil:
    """From a vector for each of LANES rows to a lane for each, in first[0] and second[0]."""
    merge_lane_pairs(first, second, LANES // 2)  # written out, so that the compiler unrolls each
    merge_lane_pairs(first, second, LANES // 4)
    merge_lane_pairs(first, second, LANES // 8)
    merge_lane_pairs(first, second, LANES // 16)


cdef inline void score_rows(Scoring job, Variant variant) noexcept nogil:
    """`job` is a copy, so that the compiler knows that no store changes it."""
    cdef vi first[MAX_LANES]
    cdef vi second[MAX_LANES]
    cdef int64_t at, r
    for at in range(job.count, round_up(job.count, TILE_ROWS)):
        job.places[at] = job.places[0]
    for r in range(LANES):
        first[r] = i_set(INT32_MAX)
        second[r] = i_set(INT32_MAX)
    for at from 0 <= at < job.count by LANES:
        score_run(&job, at, first, second, variant)
        best_two_of_each(first, second)
        i_store(job.firsts + at, first[0])
        i_store(job.seconds + at, second[0])


cdef inline void score_shorts(const Scoring* request) noexcept nogil:
    if request.pitch == 0:
        score_rows(request[0], UNSTORED_SHORTS)
    else:
        score_rows(request[0], SHORTS)


cdef inline void score_pairs(const Scoring* request) noexcept nogil:
    cdef Scoring job = request[0]
    job.depth = ceil_div(job.depth, 2)
    score_rows(job, PAIRED_SHORTS)


cdef inline void score_bytes(const Scoring* request) noexcept nogil:
    score_rows(request[0], BYTES)


cdef inline Scorer scorer_for(const Quantizer* quantizer) noexcept nogil:
    if HAS_BYTES and quantizer.as_bytes:
        return score_bytes
    if HAS_PAIRS and quantizer.paired:
        return score_pairs
    return score_shorts


cdef inline double scoring_nanoseconds(const Quantizer* quantizer, int64_t centers) noexcept nogil:
    """Roughly, for a row."""
    return 0.15 * (quantizer.depth + 8) * ceil_div(centers, LANES)


cdef inline unsigned may_lie_within(vf score, const float* errors, int64_t slot, float radius) noexcept nogil:
    """For a vector of centres from `slot`, as in `slots_within`."""
    cdef vf distance = f_set(radius)
    if errors != NULL:
        distance = f_add(distance, f_load(errors + slot))
    return f_le(score, score_threshold(distance))


cdef inline int64_t slots_within(
    const float* scores, const float* errors, int64_t start, int64_t stop, float radius, int32_t* out, float* rest
) noexcept nogil:
    """List the slots whose centres may lie within `radius` of a row's code. `rest` gets the others' least score.

    For true scores `errors` is NULL, and the radius is about the true row.
    """
    cdef vf score
    cdef vf least = f_set(PADDING_NORM)
    cdef unsigned near
    cdef int64_t slot
    cdef int64_t count = 0
    for slot from start <= slot < stop by LANES:
        score = f_load(scores + slot - start)
        near = may_lie_within(score, errors, slot, radius)
        count += i_store_masked(out + count, near, numbers_from(slot))
        least = f_min(least, f_where(near, least, score))
    rest[0] = f_least(least)
    return count
