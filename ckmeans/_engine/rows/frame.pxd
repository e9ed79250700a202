# The origin and scale in which the engine looks at a block, taken from a few rows so that outliers cannot spoil them.

from libc.float cimport DBL_MAX
from libc.math cimport fabs, ldexp
from libc.stdint cimport int64_t
from libc.string cimport memcmp

from ..runtime.arithmetic cimport ceil_div, exponent_of
from ..runtime.context cimport failed
from ..runtime.memory cimport Arena, new_doubles, new_floats, zero_doubles
from ..runtime.simd cimport LANES, d_load, d_mul, d_set, d_sub, f_load, f_mul, f_of_doubles, f_set, f_sub, vd, vf
from ..runtime.vectors cimport DOUBLE_LANES, MAX_LANES
from .dtypes cimport FLOAT32, FLOAT64, DType, load_value
from .exact cimport Scaling, exact_distance, scaling_for, unscaled
from .loaders cimport load_doubles, load_floats
from .views cimport Rows, row_at, row_bytes, weight_at


cdef enum:
    FRAME_SAMPLE = 45  # their mean is within 15% of a standard deviation, which adds 1% to a row's length
    NINTHER = 9  # rows in Tukey's median of medians, and so the fewest to sample
    ROWS_PER_SAMPLED = 16  # in a small block, where a full sample would cost as much as a step
    OUTLIER_DISTANCE = 16  # times the median distance from the ninther
    FILLER_ROUNDS = 64  # of as many rows each, in search of those that are not the filler
    SAFE_EXPONENT = 250  # squares of 2 ** ±250 leave room in float64 for outliers, weights and sums
    FLOAT32_SCALE_EXPONENT = 126  # keeps the scale a normal float32
    FLOAT64_SCALE_EXPONENT = 970  # a centre whose difference from the origin overflows is then truly out of range


cdef struct Frame:
    # The filters see (x - origin) * scale in float32. A poor choice costs speed, never a label.
    double* origin  # d values, then zeros, so that a vector may be loaded from any of them
    float* origin32  # the same, exactly, unless the rows are float64
    double scale  # a power of two
    Scaling scaling  # for sums of squares
    int exponent  # undoes `scaling` in such a sum


cdef struct Sample:
    const void* rows[FRAME_SAMPLE]
    int count


cdef inline vf load_in_frame(const void* row, DType dtype, const Frame* frame, int64_t j, int64_t left) noexcept nogil:
    """A vector of a row as the filters see it, from column j. If fewer values are `left`, those and then zeros."""
    cdef vd halves[2]  # of the widest vf
    cdef vd values
    cdef int64_t half, at
    if dtype != FLOAT64:
        return f_mul(f_sub(load_floats(row, dtype, j, left), f_load(frame.origin32 + j)), f_set(<float>frame.scale))
    for half in range(ceil_div(LANES, DOUBLE_LANES)):
        at = half * DOUBLE_LANES
        halves[half] = d_set(0)
        if left > at:
            values = load_doubles(row, FLOAT64, j + at, left - at)
            halves[half] = d_mul(d_sub(values, d_load(frame.origin + j + at)), d_set(frame.scale))
    return f_of_doubles(halves)


cdef inline void sample_evenly(const Rows* rows, Sample* sample) noexcept nogil:
    """The first row that has weight from each of some equal runs of rows."""
    cdef int64_t i, at, last
    sample.count = <int>min(<int64_t>FRAME_SAMPLE, rows.n // ROWS_PER_SAMPLED + NINTHER, rows.n)
    for i in range(sample.count):
        at = i * rows.n // sample.count
        while weight_at(rows, at) == 0:
            last = (i + 1) * rows.n // sample.count - 1
            if at >= last:
                break
            at += 1
        sample.rows[i] = row_at(rows, at)


cdef inline const void* find_filler(const Rows* rows, const Sample* sample) noexcept nogil:
    """A row that fills much of the sample, as a mark for missing data does; or NULL."""
    cdef const void* filler = NULL
    cdef int i
    cdef int repeats = 0
    for i in range(sample.count):
        if memcmp(sample.rows[i], sample.rows[(i + 1) % sample.count], row_bytes(rows)) == 0:
            filler = sample.rows[i]
            repeats += 1
    return filler if repeats >= 2 else NULL


cdef inline void sample_past_filler(const Rows* rows, const void* filler, Sample* sample) noexcept nogil:
    cdef Sample others
    cdef int64_t i, at, turn
    cdef int64_t run_length = rows.n // sample.count
    cdef int64_t rounds = min(run_length, <int64_t>FILLER_ROUNDS)
    others.count = 0
    for turn in range(rounds):
        for i in range(sample.count):
            at = i * rows.n // sample.count + turn * run_length // rounds
            if others.count == sample.count or not weight_at(rows, at) > 0:
                continue
            if memcmp(row_at(rows, at), filler, row_bytes(rows)) != 0:
                others.rows[others.count] = row_at(rows, at)
                others.count += 1
        if 2 * others.count > sample.count:
            break
    if others.count >= 3:  # fewer cannot tell an outlier
        sample[0] = others


cdef inline void column_medians(
    const void* first, const void* second, const void* third, DType dtype, int64_t d, double* out
) noexcept nogil:
    cdef int64_t j
    cdef double a, b
    for j in range(d):
        a = load_value(first, dtype, j)
        b = load_value(second, dtype, j)
        out[j] = max(min(a, b), min(max(a, b), load_value(third, dtype, j)))


cdef inline void find_ninther(const Sample* sample, DType dtype, int64_t d, double* spare, double* out) noexcept nogil:
    """`spare` has room for three rows."""
    cdef int64_t i
    for i in range(3):
        column_medians(
            sample.rows[i * sample.count // NINTHER],
            sample.rows[(i + 3) * sample.count // NINTHER],
            sample.rows[(i + 6) * sample.count // NINTHER],
            dtype, d, spare + i * d,
        )
    column_medians(spare, spare + d, spare + 2 * d, FLOAT64, d, out)


cdef inline int sort_positive(const double* values, int count, double* ordered) noexcept nogil:
    """List the values above 0 in rising order, and count them."""
    cdef int i, at
    cdef int kept = 0
    for i in range(count):
        if values[i] > 0:
            at = kept
            while at > 0 and ordered[at - 1] > values[i]:
                ordered[at] = ordered[at - 1]
                at -= 1
            ordered[at] = values[i]
            kept += 1
    return kept


cdef inline double positive_median(const double* values, int count) noexcept nogil:
    """The median of the values above 0, or 0."""
    cdef double ordered[FRAME_SAMPLE]
    cdef int kept = sort_positive(values, count, ordered)
    return min(ordered[(kept - 1) // 2], DBL_MAX) if kept else 0


cdef inline double find_origin(
    const Sample* sample, DType dtype, int64_t d, double* spare, double* origin
) noexcept nogil:
    """Set `origin`, from zeros, to the mean of the rows near their ninther. Return their median distance from that."""
    cdef double distances[FRAME_SAMPLE]
    cdef double* ninther = spare
    cdef double value
    cdef int64_t i, j
    cdef int64_t kept = 0
    find_ninther(sample, dtype, d, spare + d, ninther)
    for i in range(sample.count):
        distances[i] = exact_distance(sample.rows[i], dtype, ninther, d)
    cdef double spread = positive_median(distances, sample.count)
    for i in range(sample.count):
        if distances[i] <= <double>OUTLIER_DISTANCE * spread:
            kept += 1
            for j in range(d):
                origin[j] += load_value(sample.rows[i], dtype, j) - ninther[j]
    cdef double share = 1.0 / max(kept, 1)
    for j in range(d):
        value = ninther[j] + origin[j] * share
        if not fabs(value) <= DBL_MAX:
            value = 0
        origin[j] = value if dtype == FLOAT64 else <float>value
    return spread


cdef inline void choose_scales(Frame* frame, const Rows* rows, const Sample* sample, double spread) noexcept nogil:
    cdef int i
    cdef int exponent = exponent_of(spread)
    cdef int limit = FLOAT64_SCALE_EXPONENT if rows.dtype == FLOAT64 else FLOAT32_SCALE_EXPONENT
    frame.scale = ldexp(1, -max(-limit, min(limit, exponent)))
    if exponent > SAFE_EXPONENT:
        exponent -= SAFE_EXPONENT
    elif exponent < -SAFE_EXPONENT:
        for i in range(sample.count):  # the largest rows make the SSE, and must not overflow
            spread = max(spread, min(1.0, exact_distance(sample.rows[i], rows.dtype, frame.origin, rows.d)))
        exponent = min(0, exponent_of(spread) + SAFE_EXPONENT)
    else:
        return
    frame.exponent = 2 * exponent
    frame.scaling = scaling_for(frame.exponent)


cdef inline Frame frame_of(Arena* arena, const Rows* rows) noexcept nogil:
    cdef Sample sample
    cdef double spread
    cdef int64_t j
    cdef int64_t d = rows.d
    cdef int64_t width = d + MAX_LANES
    cdef double* origin = new_doubles(arena, width)
    cdef float* origin32 = new_floats(arena, width)
    cdef double* spare = new_doubles(arena, 4 * d)  # the ninther, and the three medians that it is the median of
    cdef Frame frame
    frame.origin = origin
    frame.origin32 = origin32
    frame.scale = 1
    frame.scaling = unscaled()
    frame.exponent = 0
    if failed(arena.context):
        return frame

    sample_evenly(rows, &sample)
    cdef const void* filler = find_filler(rows, &sample)
    if filler != NULL:
        sample_past_filler(rows, filler, &sample)
    zero_doubles(origin, width)
    if rows.dtype == FLOAT32:
        spread = find_origin(&sample, FLOAT32, d, spare, origin)
    elif rows.dtype == FLOAT64:
        spread = find_origin(&sample, FLOAT64, d, spare, origin)
    else:
        spread = find_origin(&sample, rows.dtype, d, spare, origin)
    if rows.dtype != FLOAT64:
        for j in range(width):
            origin32[j] = <float>origin[j]
    if spread == 0:  # the sampled rows are all alike, and only their size hints at the others
        for j in range(d):
            spread = max(spread, fabs(origin[j]))
    choose_scales(&frame, rows, &sample, spread)
    return frame


ctypedef Frame (*FrameChooser)(Arena* arena, const Rows* rows) noexcept nogil


cdef inline Frame choose_frame(Arena* arena, const Rows* rows) noexcept nogil:
    cdef volatile FrameChooser choose = frame_of  # so that it is compiled once, not into each caller
    return choose(arena, rows)
