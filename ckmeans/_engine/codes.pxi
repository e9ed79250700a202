# Rows and centres as the dot-product filter sees them: in the frame, as float32 or as bytes with a step size.
#
# A score is |x|² + |c|² - 2 x·c between two coded points. Norms are stored `slack` too small, which covers all
# rounding, so a score never exceeds their squared distance. Each coded point lies within `error` of the true one.

cdef float TAME_NORM = 1e28
cdef float WILD_NORM = 5e29  # below the squared distance from a tame row to anything past WILDEST_NORM
cdef float WILDEST_NORM = 1e30
cdef float ABSENT_NORM = 1e36  # of the slots that pad the last vector of centres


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
    float* step  # this and the rest are used with bytes alone
    float* error
    int32_t* bias  # what makes up for BYTE_BIAS in a dot product


cdef Coding coding_of(const Frame* frame, int64_t d, bint as_bytes) noexcept nogil:
    cdef Coding coding
    coding.frame, coding.d, coding.as_bytes = frame, d, as_bytes
    coding.depth = parts(d, 4) if as_bytes else d
    coding.stride = padded(d, LANES) // (4 if as_bytes else 1)
    coding.slack = <float>((1.25 * d + 32) * ROUNDOFF)  # d roundings in a dot product, d / LANES in a norm, and a few
    return coding


cdef inline int64_t codes_size(int64_t stride, int64_t count) noexcept nogil:
    return 4 * count * (stride + 4)


cdef inline Codes codes_in(void* memory, int64_t stride, int64_t count) noexcept nogil:
    cdef float* rest = <float*>memory + count * stride
    return Codes(<int32_t*>memory, rest, rest + count, rest + 2 * count, <int32_t*>(rest + 3 * count))


cdef inline vf framed(const real* x, const Frame* frame, int64_t j, int64_t left) noexcept nogil:
    """The next vector of a point, from column j."""
    cdef vd halves[2]
    cdef int64_t half
    if real is float:
        return f_mul(
            f_sub(f_load(x + j) if left >= LANES else f_load_some(x + j, <int>left), f_load(frame.origin32 + j)),
            f_set(<float>frame.scale),
        )
    else:
        for half in range(parts(LANES, 8)):
            halves[half] = d_set(0)
            if left > 8 * half:
                halves[half] = d_mul(
                    d_sub(load8(x + j + 8 * half, min(left - 8 * half, <int64_t>LANES)), d_load(frame.origin + j + 8 * half)),
                    d_set(frame.scale),
                )
        return f_of_doubles(halves)


cdef inline float code_floats(const Coding* coding, const real* x, float* out, vf* largest) noexcept nogil:
    """Return the squared norm."""
    cdef Frame frame = coding.frame[0]
    cdef vf values, norm = f_set(0)
    cdef int64_t j = 0, d = coding.d
    largest[0] = norm
    while j < d:
        values = framed(x, &frame, j, LANES) if j + LANES <= d else framed(x, &frame, j, d - j)
        f_store(out + j, values)
        norm, largest[0] = f_fma(values, values, norm), f_max(largest[0], f_abs(values))
        j += LANES
    return f_sum(norm)


cdef inline void code_bytes(const Coding* coding, const float* values, float largest, Codes* codes, int64_t at) noexcept nogil:
    cdef float step = max(largest, <float>1e-15) / 127
    cdef vf steps = f_set(-step), inverse = f_set(1 / step), value, whole, miss
    cdef vf norm = f_set(0), error = norm, total = norm
    cdef vi rounded
    cdef int8_t* out = <int8_t*>(codes.words + at * coding.stride)
    cdef int64_t j
    for j from 0 <= j < coding.d by LANES:
        value = f_load(values + j)
        rounded = f_round(f_mul(value, inverse))
        i_store_bytes(out + j, rounded)
        whole = f_of_ints(rounded)
        miss = f_fma(whole, steps, value)
        norm, error, total = f_fma(whole, whole, norm), f_fma(miss, miss, error), f_add(total, whole)
    cdef float square = f_sum(norm) * step * step
    codes.step[at] = step
    codes.norm[at] = square * (1 - coding.slack)
    codes.error[at] = sqrtf(f_sum(error)) * (1 + coding.slack) + 8 * ROUNDOFF * sqrtf(square) + <float>1e-15
    codes.bias[at] = -BYTE_BIAS * <int32_t>f_sum(total)  # exact: MOST_BYTE_COLUMNS * 127 is below 2 ** 24


cdef inline void code_point(
    const Coding* coding, const real* x, Codes* codes, int64_t at, float* spare, float tame
) noexcept nogil:
    """Code a row or a centre. `spare` has room for a row of floats."""
    cdef float* values = spare if coding.as_bytes else <float*>codes.words + at * coding.stride
    cdef vf largest
    cdef float norm = code_floats(coding, x, values, &largest)
    if not norm <= tame:
        memset(codes.words + at * coding.stride, 0, 4 * coding.stride)
        codes.norm[at] = WILD_NORM
        codes.step[at] = codes.error[at] = 0
        codes.bias[at] = 0
    elif coding.as_bytes:
        code_bytes(coding, values, f_most(largest), codes, at)
    else:
        codes.norm[at] = norm * (1 - coding.slack)


cdef void code_rows(
    const Coding* how, const Rows* source, int64_t start, const int32_t* places, int64_t count, Codes* into, float* spare
) noexcept nogil:
    """Code the rows at `start + places` into `places`."""
    cdef Coding coding = how[0]
    cdef Rows rows = source[0]
    cdef Codes codes = into[0]
    cdef int64_t i
    if count and (rows.index != NULL or places[count - 1] >= count):  # gaps defeat the CPU's own prefetching
        for i in range(count):
            fetch_row(&rows, start + places[i])
    for i in range(count):
        if rows.single:
            code_point(&coding, <const float*>row_at(&rows, start + places[i]), &codes, places[i], spare, TAME_NORM)
        else:
            code_point(&coding, <const double*>row_at(&rows, start + places[i]), &codes, places[i], spare, TAME_NORM)


cdef struct Codebook:
    # Coded centres, one in each slot. `codes.words` is vectors x depth x LANES, so a load gets a word of each.
    Codes codes
    int32_t* center  # in each slot


cdef void open_codebook(Codebook* book, Team* team, void** arena, int64_t d, int64_t k) noexcept nogil:
    cdef int64_t slots = padded(k, LANES)
    cdef void* memory = take(team, arena, codes_size(d, slots))
    book.center = <int32_t*>take(team, arena, 4 * slots)
    if not failed(team):
        book.codes = codes_in(memory, d, slots)


cdef void code_center(Codebook* book, const Coding* coding, int64_t slot, const double* center, float* spare) noexcept nogil:
    """Fill a slot, or mark it as absent if `center` is NULL. `spare` has room for `center_scratch` bytes."""
    cdef Codes one = codes_in(spare + padded(coding.d, LANES), coding.stride, 1)
    cdef int32_t* out = book.codes.words + slot // LANES * LANES * coding.depth + slot % LANES
    cdef int32_t flip = <int32_t>(<uint32_t>BYTE_BIAS * 0x01010101u) if coding.as_bytes else 0
    cdef int64_t j
    one.step[0] = one.error[0] = 0
    if center == NULL:
        memset(one.words, 0, 4 * coding.depth)
        one.norm[0] = ABSENT_NORM
    else:
        code_point(coding, center, &one, 0, spare, WILDEST_NORM)
    for j in range(coding.depth):
        out[j * LANES] = one.words[j] ^ flip
    book.codes.norm[slot], book.codes.step[slot], book.codes.error[slot] = one.norm[0], one.step[0], one.error[0]


cdef inline int64_t center_scratch(int64_t d) noexcept nogil:
    return padded(8 * padded(d, LANES) + 16, 64)
