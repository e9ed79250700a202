# Scalar quantisation: rows and centres in the frame, as 16-bit or 8-bit multiples of their own step.
#
# Each code lies within `error` of its true point. A score is |x|² + |c|² - 2 x·c between two codes. Norms are stored
# `slack` too small, which covers all rounding, so a score never exceeds the squared distance between the codes.
#
# Where centres are short beside the rows, as means of noisy wide rows are, the errors of bytes are bounded much
# more tightly in the product alone: |x·c - coded x·c| <= error(x) length(c) + length(x) error(c). A *true score* takes
# the true norms and subtracts twice that, so it never exceeds the squared distance between the true points.
# docs/error-bounds.md derives both.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from ..rows.dtypes cimport FLOAT32, FLOAT64, DType
from ..rows.frame cimport Frame, load_in_frame
from ..rows.loaders cimport prefetch_row
from ..rows.views cimport Rows, are_adjacent, dense_rows, index_of, row_at
from ..runtime.arithmetic cimport ceil_div, round_up
from ..runtime.context cimport failed
from ..runtime.memory cimport Arena, new_int32s
from ..runtime.scratch cimport Layout, carve_floats, carve_int32s
from ..runtime.simd cimport (
    BYTE_BIAS, HAS_BYTES, HAS_PAIRS, LANES, f_abs, f_add, f_div, f_fma, f_le, f_load, f_max, f_mul, f_of_ints, f_round,
    f_set, f_sqrt, f_store, f_sub, i_store_bytes, i_store_shorts, vf, vi,
)
from ..runtime.vectors cimport (
    MAX_LANES, all_lanes, f_scatter, f_where, first_lanes, i_scatter, max_of_each, sum_of_each,
)
from .error_bounds cimport (
    MAX_BYTE, MAX_CENTER_NORM, MIN_LENGTH, OUT_OF_RANGE_NORM, PADDING_NORM, SHORT_LENGTH, byte_error_in_steps,
    code_error_above, code_norm_below, norm_slack, short_error_in_steps, true_length_above, true_norm_below,
)


cdef enum:
    SHORTS_PER_WORD = 2
    BYTES_PER_WORD = 4
    SHORT_FIELDS = 3  # of Codes, beside `words`
    BYTE_FIELDS = 6
    MIN_BYTE_COLUMNS = 48  # below either of these, the rechecks that bytes need cost more than they save
    MIN_BYTE_CLUSTERS = 48
    MIN_PAIRED_COLUMNS = 20  # below this, adding up the pairs takes the time that they save
    MAX_BYTE_COLUMNS = 65536  # so that sums of bytes are exact in float32


cdef struct Codes:
    # Quantised points. All but `words` have one value for each.
    int32_t* words
    float* norm
    float* step
    float* error
    # The rest are for bytes alone.
    float* length  # at least that of the code and of the true point
    float* true_norm
    int32_t* bias  # what makes up for BYTE_BIAS in a dot product


cdef struct Encoding:
    # A request: encode the rows at `start + places` into those places of `out`.
    Rows rows
    int64_t start
    int32_t* places  # rising, with room for `count` rounded up to LANES
    int64_t count
    float max_norm  # of a point that is in range
    float* spare  # for LANES rows in whole vectors
    Codes out


cdef struct Quantizer:
    const Frame* frame
    int64_t d
    bint as_bytes
    bint paired  # for shorts, and centres that fill half a vector at most: a load gets two words of each
    int64_t depth  # 32-bit words in a code
    int64_t stride  # the same, padded
    float slack
    void (*encode)(const Quantizer* quantizer, const Encoding* request) noexcept nogil


cdef struct Codebook:
    # Quantised centres, one in each slot. `codes.words` is vectors x depth x LANES, so a load gets a word of each.
    # `codes.step` holds a score's factor of -2 as well.
    Codes codes
    int32_t* center  # in each slot


cdef struct EncoderScratch:
    float* values  # for `Encoding.spare`
    int32_t* words  # the codes of a vector of centres, before they are interleaved


cdef inline bint bytes_pay(int64_t d, int64_t k) noexcept nogil:
    """Whether the quicker products make up for more exact rechecks."""
    return HAS_BYTES and MIN_BYTE_COLUMNS <= d <= MAX_BYTE_COLUMNS and k >= MIN_BYTE_CLUSTERS


cdef inline bint pairs_pay(int64_t d, int64_t k) noexcept nogil:
    return HAS_PAIRS and 2 * k <= LANES and d >= MIN_PAIRED_COLUMNS


cdef inline Quantizer new_quantizer(const Frame* frame, int64_t d, bint as_bytes) noexcept nogil:
    cdef Quantizer quantizer
    cdef int64_t per_word = SHORTS_PER_WORD
    quantizer.encode = encode_as_shorts
    if HAS_BYTES and as_bytes:
        per_word = BYTES_PER_WORD
        quantizer.encode = encode_as_bytes
    quantizer.frame = frame
    quantizer.d = d
    quantizer.as_bytes = as_bytes
    quantizer.paired = False
    quantizer.depth = ceil_div(d, per_word)
    quantizer.stride = round_up(d, LANES) // per_word
    quantizer.slack = norm_slack(d)
    return quantizer


cdef inline double encoding_nanoseconds(const Quantizer* quantizer) noexcept nogil:
    """Roughly, for a point."""
    return 0.2 * quantizer.d


cdef inline int64_t words_per_point(const Quantizer* quantizer) noexcept nogil:
    return quantizer.stride + (BYTE_FIELDS if quantizer.as_bytes else SHORT_FIELDS)


cdef inline int64_t max_words_per_point(int64_t d) noexcept nogil:
    """Enough for either kind of code."""
    return round_up(d, LANES) // SHORTS_PER_WORD + BYTE_FIELDS


cdef inline Codes codes_in(int32_t* words, int64_t stride, int64_t count) noexcept nogil:
    cdef float* fields = <float*>(words + count * stride)
    return Codes(
        words=words, norm=fields, step=fields + count, error=fields + 2 * count,
        length=fields + 3 * count, true_norm=fields + 4 * count, bias=<int32_t*>(fields + 5 * count),
    )


cdef inline EncoderScratch carve_encoder_scratch(Layout* layout, int64_t d) noexcept nogil:
    cdef EncoderScratch scratch
    scratch.values = carve_floats(layout, LANES * round_up(d, LANES))
    scratch.words = carve_int32s(layout, LANES * max_words_per_point(d))
    return scratch


# A vector of points at a time, so that each one's norm, step and error are worked out in a lane of its own

cdef struct Measures:
    vf norm
    vf largest  # value, by magnitude; for bytes alone


cdef struct Rounded:
    # In steps.
    vf norm
    vf residual_norm  # this and the next are for bytes alone
    vf total


cdef inline Measures load_points(
    const void** points, DType dtype, const Quantizer* quantizer, float* out, bint as_bytes
) noexcept nogil:
    """Put LANES points into the frame."""
    cdef Frame frame = quantizer.frame[0]
    cdef int64_t j
    cdef int64_t d = quantizer.d
    cdef vf norms[MAX_LANES]
    cdef vf magnitudes[MAX_LANES]
    cdef vf value, norm, largest
    cdef Measures measures
    cdef int r
    for r in range(LANES):
        norm = f_set(0)
        largest = f_set(0)
        for j from 0 <= j < d by LANES:
            if j + LANES <= d:
                value = load_in_frame(points[r], dtype, &frame, j, LANES)
            else:
                value = load_in_frame(points[r], dtype, &frame, j, d - j)
            f_store(out + r * round_up(d, LANES) + j, value)
            norm = f_fma(value, value, norm)
            largest = f_max(largest, f_abs(value))
        norms[r] = norm
        magnitudes[r] = largest
    measures.norm = sum_of_each(norms)
    measures.largest = max_of_each(magnitudes) if as_bytes else f_set(0)
    return measures


cdef inline Rounded round_points(
    const float* values, vf inverse_steps, const Quantizer* quantizer, const int32_t* places, int32_t* out,
    bint as_bytes,
) noexcept nogil:
    """Write the words of LANES points."""
    cdef int64_t j
    cdef int64_t d = quantizer.d
    cdef float inverses[MAX_LANES]
    cdef vf norms[MAX_LANES]
    cdef vf residual_norms[MAX_LANES]
    cdef vf totals[MAX_LANES]
    cdef vf value, whole, residual, norm, residual_norm, total
    cdef vi code
    cdef int32_t* words
    cdef Rounded rounded
    cdef int r
    f_store(inverses, inverse_steps)
    for r in range(LANES):
        norm = f_set(0)
        residual_norm = f_set(0)
        total = f_set(0)
        words = out + places[r] * quantizer.stride
        for j from 0 <= j < d by LANES:
            value = f_mul(f_load(values + r * round_up(d, LANES) + j), f_set(inverses[r]))
            code = f_round(value)
            whole = f_of_ints(code)
            norm = f_fma(whole, whole, norm)
            if as_bytes:
                i_store_bytes(<int8_t*>words + j, code)
                residual = f_sub(value, whole)
                residual_norm = f_fma(residual, residual, residual_norm)
                total = f_add(total, whole)
            else:
                i_store_shorts(<int16_t*>words + j, code)
        norms[r] = norm
        residual_norms[r] = residual_norm
        totals[r] = total
    rounded.norm = sum_of_each(norms)
    rounded.residual_norm = sum_of_each(residual_norms) if as_bytes else f_set(0)
    rounded.total = sum_of_each(totals) if as_bytes else f_set(0)
    return rounded


cdef inline void encode_vector(
    const Quantizer* quantizer, const Encoding* request, const void** points, const int32_t* places, bint as_bytes
) noexcept nogil:
    """Encode LANES points. One that is out of range gets a code of zeros, and OUT_OF_RANGE_NORM."""
    cdef const Codes* out = &request.out
    cdef int64_t width = round_up(quantizer.d, LANES)
    cdef float slack = quantizer.slack
    cdef Measures measures
    cdef vf step, error
    cdef int r
    if request.rows.dtype == FLOAT32:
        measures = load_points(points, FLOAT32, quantizer, request.spare, as_bytes)
    elif request.rows.dtype == FLOAT64:
        measures = load_points(points, FLOAT64, quantizer, request.spare, as_bytes)
    else:
        measures = load_points(points, request.rows.dtype, quantizer, request.spare, as_bytes)
    cdef unsigned in_range = f_le(measures.norm, f_set(request.max_norm))
    if in_range != all_lanes():
        for r in range(LANES):
            if not in_range >> r & 1:
                memset(request.spare + r * width, 0, width * sizeof(float))

    if as_bytes:
        step = f_mul(f_max(measures.largest, f_set(MIN_LENGTH)), f_set(1 / MAX_BYTE))
    else:
        step = f_mul(f_max(f_sqrt(measures.norm), f_set(MIN_LENGTH)), f_set(1 / SHORT_LENGTH))
    cdef vf inverse_steps = f_where(in_range, f_div(f_set(1), step), f_set(0))
    step = f_where(in_range, step, f_set(0))
    cdef Rounded rounded = round_points(request.spare, inverse_steps, quantizer, places, out.words, as_bytes)

    if as_bytes:
        error = code_error_above(byte_error_in_steps(rounded.norm, rounded.residual_norm), step, slack)
    else:
        error = code_error_above(f_set(short_error_in_steps(quantizer.d)), step, slack)
    cdef vf stand_in = f_set(OUT_OF_RANGE_NORM)
    f_scatter(out.norm, places, f_where(in_range, code_norm_below(rounded.norm, step, slack), stand_in))
    f_scatter(out.step, places, step)
    f_scatter(out.error, places, error)
    if as_bytes:
        i_scatter(out.bias, places, f_round(f_mul(rounded.total, f_set(-BYTE_BIAS))))
        f_scatter(out.length, places, true_length_above(f_where(in_range, measures.norm, f_set(0)), error, slack))
        f_scatter(out.true_norm, places, f_where(in_range, true_norm_below(measures.norm, slack), stand_in))


cdef inline void encode_rows(Quantizer quantizer, Encoding request, bint as_bytes) noexcept nogil:
    """Both structs are copies, so that the compiler knows that no store changes them."""
    cdef const void* points[MAX_LANES]
    cdef int32_t* places = request.places
    cdef int64_t count = request.count
    cdef int64_t at, r
    cdef int64_t fetched = 0
    if count == 0:
        return
    cdef bint scattered = not are_adjacent(&request.rows) or places[count - 1] >= count
    for at in range(count, round_up(count, LANES)):
        places[at] = places[count - 1]
    for at from 0 <= at < count by LANES:
        for r in range(LANES):
            points[r] = row_at(&request.rows, request.start + places[at + r])
        if scattered:  # the CPU fetches adjacent rows by itself
            while fetched < min(count, at + 2 * LANES):
                prefetch_row(&request.rows, request.start + places[fetched])
                fetched += 1
        encode_vector(&quantizer, &request, points, places + at, as_bytes)


cdef inline void encode_as_shorts(const Quantizer* quantizer, const Encoding* request) noexcept nogil:
    encode_rows(quantizer[0], request[0], as_bytes=False)


cdef inline void encode_as_bytes(const Quantizer* quantizer, const Encoding* request) noexcept nogil:
    encode_rows(quantizer[0], request[0], as_bytes=True)


# Centres

cdef inline void open_codebook(Codebook* book, Arena* arena, int64_t d, int64_t k) noexcept nogil:
    """With each centre in the slot of its own number."""
    cdef int64_t slot
    cdef int64_t slots = round_up(k, LANES)
    cdef int32_t* words = new_int32s(arena, slots * max_words_per_point(d))
    book.center = new_int32s(arena, slots)
    if failed(arena.context):
        return
    book.codes = codes_in(words, ceil_div(d, SHORTS_PER_WORD), slots)
    for slot in range(slots):
        book.center[slot] = <int32_t>min(slot, k - 1)


cdef inline void encode_centers(
    const Codebook* book, const Quantizer* quantizer, const double* centers, int64_t k, int64_t slot,
    EncoderScratch scratch,
) noexcept nogil:
    encode_center_rows(book, quantizer, dense_rows(centers, FLOAT64, k, quantizer.d, NULL), slot, scratch)


cdef inline void encode_center_rows(
    const Codebook* book, const Quantizer* quantizer, Rows centers, int64_t slot, EncoderScratch scratch
) noexcept nogil:
    """Fill the vector of slots from `slot`. Those past the last centre are padding."""
    cdef int64_t index[MAX_LANES]
    cdef int32_t places[MAX_LANES]
    cdef int64_t j, r
    cdef int64_t count = min(<int64_t>LANES, centers.n - slot)
    for r in range(LANES):
        index[r] = index_of(&centers, book.center[slot + min(r, count - 1)])
        places[r] = <int32_t>r
    cdef Rows rows = centers
    rows.n = LANES
    rows.index = index
    cdef Codes codes = codes_in(scratch.words, quantizer.stride, LANES)
    cdef Encoding request = Encoding(
        rows=rows, start=0, places=&places[0], count=LANES, max_norm=MAX_CENTER_NORM, spare=scratch.values, out=codes
    )
    quantizer.encode(quantizer, &request)

    cdef int32_t* words = book.codes.words + slot * quantizer.depth
    cdef int32_t bias_bits = <int32_t>(<uint32_t>BYTE_BIAS * 0x01010101u) if quantizer.as_bytes else 0
    if quantizer.paired:
        for j in range(ceil_div(quantizer.depth, 2)):
            for r in range(LANES // 2):
                memcpy(words + j * LANES + 2 * r, codes.words + r * quantizer.stride + 2 * j, 2 * sizeof(int32_t))
    else:
        for j in range(quantizer.depth):
            for r in range(LANES):
                words[j * LANES + r] = codes.words[r * quantizer.stride + j] ^ bias_bits
    cdef unsigned present = first_lanes(count)
    f_store(book.codes.norm + slot, f_where(present, f_load(codes.norm), f_set(PADDING_NORM)))
    f_store(book.codes.step + slot, f_mul(f_load(codes.step), f_set(-2)))
    f_store(book.codes.error + slot, f_load(codes.error))
    if quantizer.as_bytes:
        f_store(book.codes.length + slot, f_load(codes.length))
        f_store(book.codes.true_norm + slot, f_where(present, f_load(codes.true_norm), f_set(PADDING_NORM)))
