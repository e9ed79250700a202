# Rows and centres as the dot-product filter sees them: in the frame, as 16-bit or 8-bit multiples of their own step.
#
# Each coded point lies within `error` of the true one. A score is |x|² + |c|² - 2 x·c between two coded points. Norms
# are stored `slack` too small, which covers all rounding, so a score never exceeds their squared distance.
#
# Where centres are short beside the rows, as means of noisy wide rows are, the errors of bytes are bounded much
# more tightly in the product alone: |x·c - coded x·c| <= error(x) length(c) + length(x) error(c). A *true score* takes
# the true norms and subtracts twice that, so it never exceeds the squared distance between the true points.

cdef float TAME_NORM = 1e28
cdef float WILD_NORM = 5e29  # below the squared distance from a tame row to anything past WILDEST_NORM
cdef float WILDEST_NORM = 1e30
cdef float ABSENT_NORM = 1e36  # of the slots that pad the last vector of centres
cdef float SHORT_LENGTH = 32000  # of a point in steps, so that each value fits 16 bits and a dot product 32
cdef float LEAST_LENGTH = 1e-12  # so that products of steps do not underflow


cdef struct Coding:
    const Frame* frame
    int64_t d
    bint as_bytes
    int64_t depth  # 32-bit words in a coded point
    int64_t stride  # the same, padded
    float slack


cdef struct Codes:
    # Coded points. All but `words` have one value for each.
    int32_t* words
    float* norm
    float* step
    float* error
    # The rest are for bytes alone.
    float* length  # at least that of the coded point and of the true one
    float* true_norm
    int32_t* bias  # what makes up for BYTE_BIAS in a dot product


cdef Coding coding_of(const Frame* frame, int64_t d, bint as_bytes) noexcept nogil:
    cdef int64_t per_word = 4 if as_bytes else 2
    cdef float slack = <float>((ceil_div(d, LANES) + 32) * ROUNDOFF)  # the roundings in a norm, and a few in a score
    return Coding(frame, d, as_bytes, ceil_div(d, per_word), round_up(d, LANES) // per_word, slack)


cdef inline int64_t codes_size(const Coding* coding, int64_t count) noexcept nogil:
    return 4 * count * (coding.stride + (6 if coding.as_bytes else 3))


cdef inline int64_t room_for_codes(int64_t d, int64_t count) noexcept nogil:
    """Enough for either coding."""
    return 4 * count * (round_up(d, LANES) // 2 + 6)


cdef inline Codes codes_in(void* memory, int64_t stride, int64_t count) noexcept nogil:
    cdef float* rest = <float*>memory + count * stride
    return Codes(
        <int32_t*>memory, rest, rest + count, rest + 2 * count, rest + 3 * count, rest + 4 * count,
        <int32_t*>(rest + 5 * count),
    )


cdef inline int64_t coding_scratch(int64_t d) noexcept nogil:
    """The bytes that `code_rows` and `code_centers` need to spare."""
    return round_up(4 * LANES * round_up(d, LANES) + room_for_codes(d, LANES), 64)


cdef inline vf framed(const real* x, const Frame* frame, int64_t j, int64_t left) noexcept nogil:
    """The next vector of a point, from column j."""
    cdef vd halves[2]
    cdef vd values
    cdef int64_t half
    if real is float:
        return f_mul(
            f_sub(f_load(x + j) if left >= LANES else f_load_some(x + j, <int>left), f_load(frame.origin32 + j)),
            f_set(<float>frame.scale),
        )
    else:
        for half in range(ceil_div(LANES, 8)):
            halves[half] = d_set(0)
            if left > 8 * half:
                values = load8(x + j + 8 * half, left - 8 * half)
                halves[half] = d_mul(d_sub(values, d_load(frame.origin + j + 8 * half)), d_set(frame.scale))
        return f_of_doubles(halves)


cdef inline void across_pairs(vf* vectors, bint largest, int pairs) noexcept nogil:
    cdef vf even, odd
    cdef int i
    for i in range(pairs):
        even = f_of_bits(i_evens(f_bits(vectors[2 * i]), f_bits(vectors[2 * i + 1])))
        odd = f_of_bits(i_odds(f_bits(vectors[2 * i]), f_bits(vectors[2 * i + 1])))
        vectors[i] = f_max(even, odd) if largest else f_add(even, odd)


cdef inline vf across(vf* vectors, bint largest) noexcept nogil:
    """The sum, or the largest, of each of LANES vectors, in a lane for each. Spoils them."""
    across_pairs(vectors, largest, LANES // 2)  # written out, so that the compiler unrolls each
    across_pairs(vectors, largest, LANES // 4)
    across_pairs(vectors, largest, LANES // 8)
    across_pairs(vectors, largest, LANES // 16)
    return vectors[0]


cdef inline void code_vector_of_rows(
    const Coding* coding, const real** points, const int32_t* places, Codes* codes, float* spare, float tame,
    bint as_bytes,
) noexcept nogil:
    """Code LANES points into `places`, which rise by 1 or else end in repeats."""
    cdef Frame frame = coding.frame[0]
    cdef int64_t j, d = coding.d, width = round_up(d, LANES)
    cdef vf norms[16]
    cdef vf others[16]
    cdef vf totals[16]
    cdef vf value, whole, norm, other, total
    cdef int r
    for r in range(LANES):
        norm = other = f_set(0)
        for j from 0 <= j < d by LANES:
            value = framed(points[r], &frame, j, LANES) if j + LANES <= d else framed(points[r], &frame, j, d - j)
            f_store(spare + r * width + j, value)
            norm, other = f_fma(value, value, norm), f_max(other, f_abs(value))
        norms[r], others[r] = norm, other
    norm = across(norms, False)
    cdef unsigned tame_lanes = f_le(norm, f_set(tame))
    cdef vf step = f_mul(f_max(across(others, True) if as_bytes else f_sqrt(norm), f_set(LEAST_LENGTH)),
                         f_set(1 / <float>127 if as_bytes else 1 / SHORT_LENGTH))
    cdef vf true_norm = f_where(tame_lanes, norm, f_set(0))
    cdef float inverses[16]
    f_store(inverses, f_where(tame_lanes, f_div(f_set(1), step), f_set(0)))
    step = f_where(tame_lanes, step, f_set(0))
    if tame_lanes != all_lanes():
        for r in range(LANES):
            if not tame_lanes >> r & 1:
                memset(spare + r * width, 0, 4 * width)

    cdef vi rounded
    cdef int32_t* words
    for r in range(LANES):
        norm = other = total = f_set(0)
        words = codes.words + places[r] * coding.stride
        for j from 0 <= j < d by LANES:
            value = f_mul(f_load(spare + r * width + j), f_set(inverses[r]))
            rounded = f_round(value)
            whole = f_of_ints(rounded)
            norm = f_fma(whole, whole, norm)
            if as_bytes:
                i_store_bytes(<int8_t*>words + j, rounded)
                value = f_sub(value, whole)
                other, total = f_fma(value, value, other), f_add(total, whole)
            else:
                i_store_shorts(<int16_t*>words + j, rounded)
        norms[r], others[r], totals[r] = norm, other, total
    norm = across(norms, False)
    cdef vf error = f_set(0.5 * sqrtf(<float>d) + 8 * ROUNDOFF * SHORT_LENGTH)  # in steps, with the frame's rounding
    cdef vi bias = i_set(0)
    if as_bytes:
        error = f_fma(f_sqrt(norm), f_set(8 * ROUNDOFF), f_add(f_sqrt(across(others, False)), f_set(1e-6)))
        bias = f_round(f_mul(across(totals, False), f_set(-BYTE_BIAS)))  # exact up to MOST_BYTE_COLUMNS
    error = f_mul(error, f_mul(step, f_set(1 + coding.slack)))
    norm = f_where(tame_lanes, f_mul(f_mul(norm, step), f_mul(step, f_set(1 - coding.slack))), f_set(WILD_NORM))
    scatter(<int32_t*>codes.norm, places, f_bits(norm))
    scatter(<int32_t*>codes.step, places, f_bits(step))
    scatter(<int32_t*>codes.error, places, f_bits(error))
    if as_bytes:
        scatter(codes.bias, places, bias)
        scatter(<int32_t*>codes.length, places, f_bits(f_fma(f_sqrt(true_norm), f_set(1 + coding.slack), error)))
        true_norm = f_where(tame_lanes, f_mul(true_norm, f_set(1 - coding.slack)), norm)
        scatter(<int32_t*>codes.true_norm, places, f_bits(true_norm))


cdef inline void scatter(int32_t* out, const int32_t* places, vi values) noexcept nogil:
    cdef int32_t lanes[16]
    cdef int r
    if i_eq(i_load(places), i_add(lane_numbers(), i_set(places[0]))) == all_lanes():
        i_store(out + places[0], values)
        return
    i_store(lanes, values)
    for r in range(LANES):
        out[places[r]] = lanes[r]


cdef void code_rows(
    Coding coding, Rows rows, int64_t start, int32_t* places, int64_t count, Codes codes, float* spare, float tame
) noexcept nogil:
    """Code the rows at `start + places` into `places`, which needs room for `count` padded to LANES."""
    cdef const void* points[16]
    cdef int64_t at, r
    cdef bint gaps = count and (rows.index != NULL or places[count - 1] >= count)  # defeat the CPU's own prefetching
    for at in range(count, round_up(count, LANES)):
        places[at] = places[count - 1]
    for at from 0 <= at < count by LANES:
        for r in range(LANES):
            points[r] = row_at(&rows, start + places[at + r])
        for r in range(at + LANES if at else 0, min(count, at + 2 * LANES) if gaps else 0):
            fetch_row(&rows, start + places[r])
        if HAS_BYTES and coding.as_bytes:
            if rows.dtype == FLOAT32:
                code_vector_of_rows(&coding, <const float**>points, places + at, &codes, spare, tame, True)
            else:
                code_vector_of_rows(&coding, <const double**>points, places + at, &codes, spare, tame, True)
        elif rows.dtype == FLOAT32:
            code_vector_of_rows(&coding, <const float**>points, places + at, &codes, spare, tame, False)
        else:
            code_vector_of_rows(&coding, <const double**>points, places + at, &codes, spare, tame, False)


cdef struct Codebook:
    # Coded centres, one in each slot. `codes.words` is vectors x depth x LANES, so a load gets a word of each.
    # `codes.step` holds a score's factor of -2 as well.
    Codes codes
    int32_t* center  # in each slot


cdef void open_codebook(Codebook* book, Context* context, Arena* arena, int64_t d, int64_t k) noexcept nogil:
    """With each centre in the slot of its own number."""
    cdef int64_t slot, slots = round_up(k, LANES)
    cdef void* memory = allocate(arena, room_for_codes(d, slots), 1)
    book.center = new_int32s(arena, slots)
    if not failed(context):
        book.codes = codes_in(memory, ceil_div(d, 2), slots)
        for slot in range(slots):
            book.center[slot] = <int32_t>min(slot, k - 1)


cdef void code_centers(
    Codebook* book, const Coding* coding, const double* centers, int64_t k, int64_t slot, float* spare
) noexcept nogil:
    """Fill the vector of slots from `slot`. Those from k on are absent."""
    cdef int64_t index[16]
    cdef int32_t places[16]
    cdef int64_t j, r, count = min(<int64_t>LANES, k - slot)
    cdef Codes coded = codes_in(spare + LANES * round_up(coding.d, LANES), coding.stride, LANES)
    cdef int32_t* out = book.codes.words + slot * coding.depth
    cdef int32_t flip = <int32_t>(<uint32_t>BYTE_BIAS * 0x01010101u) if coding.as_bytes else 0
    for r in range(LANES):
        index[r], places[r] = book.center[slot + min(r, count - 1)], <int32_t>r
    cdef Rows rows = Rows(centers, FLOAT64, LANES, coding.d, NULL, &index[0])
    code_rows(coding[0], rows, 0, places, LANES, coded, spare, WILDEST_NORM)
    for j in range(coding.depth):
        for r in range(LANES):
            out[j * LANES + r] = coded.words[r * coding.stride + j] ^ flip
    cdef unsigned present = all_lanes() >> (LANES - count)
    f_store(book.codes.norm + slot, f_where(present, f_load(coded.norm), f_set(ABSENT_NORM)))
    f_store(book.codes.step + slot, f_mul(f_load(coded.step), f_set(-2)))
    f_store(book.codes.error + slot, f_load(coded.error))
    if coding.as_bytes:
        f_store(book.codes.length + slot, f_load(coded.length))
        f_store(book.codes.true_norm + slot, f_where(present, f_load(coded.true_norm), f_set(ABSENT_NORM)))
