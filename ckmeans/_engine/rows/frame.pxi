# The origin and scale in which the engine looks at a block, taken from a few rows so that outliers cannot spoil them.

cdef enum:
    FRAME_SAMPLE = 45  # their mean is within 15% of a standard deviation, which adds 1% to a row's length
    FILLER_ROUNDS = 64  # of as many rows each, in search of those that are not the filler
    SAFE_EXPONENT = 250  # squares of 2 ** ±250 leave room in float64 for outliers, weights and sums

cdef double OUTLIER = 16  # times the median distance from the pilot


cdef struct Frame:
    # The filters see (x - origin) * scale in float32. A poor choice costs speed, never a label.
    double* origin  # d values, then zeros up to a multiple of 16
    float* origin32  # the same, exactly, if the rows are float32
    double scale  # a power of two
    # Sums hold (x * shrink - c * shrink) * grow, so that squares neither overflow nor vanish.
    double shrink  # powers of two, both 1 unless the values are extreme
    double grow
    int exponent  # undoes both in a sum of squares


cdef inline void medians_of(const real* a, const real* b, const real* c, int64_t d, double* out) noexcept nogil:
    cdef int64_t j
    for j in range(d):
        out[j] = max(min(a[j], b[j]), min(max(a[j], b[j]), c[j]))


cdef double median_reach(const double* reach, int count) noexcept nogil:
    """The median of those above 0, or 0."""
    cdef double ordered[FRAME_SAMPLE]
    cdef int i, at, kept = 0
    for i in range(count):
        if reach[i] > 0:
            at = kept
            while at > 0 and ordered[at - 1] > reach[i]:
                ordered[at] = ordered[at - 1]
                at -= 1
            ordered[at] = reach[i]
            kept += 1
    return min(ordered[(kept - 1) // 2], DBL_MAX) if kept else 0


cdef double find_middle(const real** sample, int count, int64_t d, double* spare, double* origin) noexcept nogil:
    """Set `origin` to the mean of the rows near a pilot, Tukey's ninther. Return their median distance from it."""
    cdef double reach[FRAME_SAMPLE]
    cdef double* pilot = spare + 3 * d
    cdef int64_t i, j, kept = 0
    for i in range(3):
        medians_of(sample[i * count // 9], sample[(i + 3) * count // 9], sample[(i + 6) * count // 9], d, spare + i * d)
    medians_of(<const double*>spare, spare + d, spare + 2 * d, d, pilot)
    for i in range(count):
        reach[i] = distance_to(sample[i], FLOAT32 if real is float else FLOAT64, pilot, d)
    cdef double spread = median_reach(reach, count)
    for i in range(count):
        if reach[i] <= OUTLIER * spread:
            kept += 1
            for j in range(d):
                origin[j] += sample[i][j] - pilot[j]
    cdef double value, share = 1.0 / max(kept, 1)
    for j in range(d):
        value = pilot[j] + origin[j] * share
        origin[j] = <real>value if fabs(value) <= DBL_MAX else 0
    return spread


cdef int look_past_filler(const Rows* rows, const void** sample, int count) noexcept nogil:
    """If one row fills much of the sample, as a mark for missing data does, sample the others. Return the count."""
    cdef const void* others[FRAME_SAMPLE]
    cdef const void* filler = NULL
    cdef int64_t i, at, turn, size = rows.d * itemsize(rows.dtype), share = rows.n // count
    cdef int64_t rounds = min(share, <int64_t>FILLER_ROUNDS)
    cdef int copies = 0, found = 0
    for i in range(count):
        if memcmp(sample[i], sample[(i + 1) % count], size) == 0:
            filler = sample[i]
            copies += 1
    if copies < 2:
        return count
    for turn in range(rounds):
        for i in range(count):
            at = i * rows.n // count + turn * share // rounds
            if found < count and weight_at(rows, at) > 0 and memcmp(row_at(rows, at), filler, size):
                others[found] = row_at(rows, at)
                found += 1
        if 2 * found > count:
            break
    if found < 3:  # too few to tell an outlier
        return count
    memcpy(sample, others, found * sizeof(void*))
    return found


cdef Frame choose_frame(Context* context, Arena* arena, const Rows* rows) noexcept nogil:
    cdef Frame frame = Frame(NULL, NULL, 1, 1, 1, 0)
    cdef const void* sample[FRAME_SAMPLE]
    cdef int exponent, count = <int>min(<int64_t>FRAME_SAMPLE, rows.n // 16 + 9, rows.n)
    cdef int64_t i, j, at, d = rows.d, width = round_up(d, 16)
    frame.origin = <double*>allocate(arena, 12 * width + 32 * d, 1)
    if failed(context):
        return frame
    frame.origin32 = <float*>(frame.origin + width)
    memset(frame.origin, 0, 12 * width)
    for i in range(count):
        at = i * rows.n // count
        while weight_at(rows, at) == 0 and at + 1 < (i + 1) * rows.n // count:
            at += 1
        sample[i] = row_at(rows, at)
    count = look_past_filler(rows, sample, count)

    cdef double* spare = <double*>(frame.origin32 + width)
    cdef double spread
    if rows.dtype == FLOAT32:
        spread = find_middle(<const float**>sample, count, d, spare, frame.origin)
        for j in range(d):
            frame.origin32[j] = <float>frame.origin[j]
    else:
        spread = find_middle(<const double**>sample, count, d, spare, frame.origin)
    if spread == 0:  # the sampled rows are all alike, and only their size hints at the others
        for j in range(d):
            spread = max(spread, fabs(frame.origin[j]))

    frexp(spread, &exponent)
    cdef int limit = 126 if rows.dtype == FLOAT32 else 1000
    frame.scale = ldexp(1, -max(-limit, min(limit, exponent)))
    if exponent > SAFE_EXPONENT:
        frame.shrink, frame.exponent = ldexp(1, SAFE_EXPONENT - exponent), 2 * (exponent - SAFE_EXPONENT)
    elif exponent < -SAFE_EXPONENT:
        for i in range(count):  # the largest rows make the SSE, and must not overflow
            spread = max(spread, min(1.0, distance_to(sample[i], rows.dtype, frame.origin, d)))
        frexp(spread, &exponent)
        exponent = min(0, exponent + SAFE_EXPONENT)
        frame.grow, frame.exponent = ldexp(1, -exponent), 2 * exponent
    return frame
