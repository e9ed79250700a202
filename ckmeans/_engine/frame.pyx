"""Choose a Frame from a few rows, in a way that outliers and sentinel values cannot spoil."""

from libc.math cimport fabs, frexp, isfinite, ldexp
from libc.stdint cimport int64_t

from .pool cimport failed, take
from .seam cimport cell_of, padded, row_at, weight_at


cdef enum:
    SAMPLE = 45  # their mean is within 15% of a standard deviation, which adds 1% to a row's length
    SAFE_EXPONENT = 300  # squares of 2 ** ±300 leave room in float64 for outliers, weights and sums

cdef double OUTLIER = 16  # times the median reach


cdef inline double median_of(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef void find_pilot(const Rows* rows, const void** sample, int count, double* pilot) noexcept nogil:
    """Tukey's ninther of each column."""
    cdef const void* nine[9]
    cdef double thirds[3]
    cdef int64_t i, j
    for i in range(9):
        nine[i] = sample[i * count // 9]
    for j in range(rows.d):
        for i in range(3):
            thirds[i] = median_of(cell_of(rows, nine[i], j), cell_of(rows, nine[i + 3], j), cell_of(rows, nine[i + 6], j))
        pilot[j] = median_of(thirds[0], thirds[1], thirds[2])


cdef double median_reach(const double* reach, int count) noexcept nogil:
    """The median of those above 0, or 0."""
    cdef double ordered[SAMPLE]
    cdef int i, at, kept = 0
    for i in range(count):
        if reach[i] > 0 and isfinite(reach[i]):
            at = kept
            while at > 0 and ordered[at - 1] > reach[i]:
                ordered[at] = ordered[at - 1]
                at -= 1
            ordered[at] = reach[i]
            kept += 1
    return ordered[(kept - 1) // 2] if kept else 0


cdef Frame choose_frame(Team* team, void** arena, const Rows* rows) noexcept nogil:
    cdef Frame frame
    cdef const void* sample[SAMPLE]
    cdef double reach[SAMPLE]  # half the largest difference from the pilot: halves cannot overflow
    cdef int count = <int>min(<int64_t>SAMPLE, rows.n // 16 + 9, rows.n), kept = 0, exponent
    cdef int64_t i, j, at, d = rows.d, width = padded(d, 16)
    cdef double* pilot = <double*>take(team, arena, 20 * width)
    frame.origin, frame.origin32 = NULL, NULL
    frame.scale = frame.shrink = frame.grow = 1
    frame.exponent = 0
    if failed(team):
        return frame
    frame.origin = pilot + width
    frame.origin32 = <float*>(pilot + 2 * width)

    for i in range(count):
        at = i * rows.n // count
        while weight_at(rows, at) == 0 and at + 1 < (i + 1) * rows.n // count:
            at += 1
        sample[i] = row_at(rows, at)
    find_pilot(rows, sample, count, pilot)
    for i in range(count):
        reach[i] = 0
        for j in range(d):
            reach[i] = max(reach[i], fabs(0.5 * cell_of(rows, sample[i], j) - 0.5 * pilot[j]))
    cdef double spread = median_reach(reach, count)

    for j in range(width):
        frame.origin[j] = 0
    for i in range(count):
        if reach[i] <= OUTLIER * spread:
            kept += 1
            for j in range(d):
                frame.origin[j] += cell_of(rows, sample[i], j) - pilot[j]
    for j in range(d):
        frame.origin[j] = pilot[j] + frame.origin[j] / max(kept, 1)
        if not isfinite(frame.origin[j]):
            frame.origin[j] = 0
    for j in range(width):
        frame.origin32[j] = 0
        if rows.single:
            frame.origin32[j] = <float>frame.origin[j]
            frame.origin[j] = frame.origin32[j]

    if spread == 0:  # the sampled rows are all alike, and only their size hints at the others
        for j in range(d):
            spread = max(spread, fabs(frame.origin[j]))
    frexp(spread, &exponent)
    cdef int limit = 126 if rows.single else 1000
    frame.scale = ldexp(1, -max(-limit, min(limit, exponent)))
    if exponent > SAFE_EXPONENT:
        frame.shrink = ldexp(1, SAFE_EXPONENT - exponent)
        frame.exponent = 2 * (exponent - SAFE_EXPONENT)
    elif exponent < -SAFE_EXPONENT:
        frame.grow = ldexp(1, -SAFE_EXPONENT - exponent)
        frame.exponent = 2 * (exponent + SAFE_EXPONENT)
    return frame
