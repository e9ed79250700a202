# The exact distance, which every filter defers to: direct differences in float64, rounded alike on every CPU.

from libc.math cimport ldexp, sqrt
from libc.stdint cimport int64_t

from ..runtime.simd cimport d_add, d_mul, d_set, d_sub, d_sum, prefetch_far, vd
from ..runtime.vectors cimport DOUBLE_LANES
from .dtypes cimport FLOAT32, FLOAT64, DType, is_narrow, itemsize
from .loaders cimport load_doubles


cdef extern from *:  # a .pxd file has no other way to name a real number
    # A squared distance outside this range may have lost digits, and is taken again at another scale.
    const double MIN_SQUARE "1e-280"
    const double MAX_SQUARE "1e300"
    const double RESCALE "0x1p600"
    # A difference of sums that keeps less than this share of them has lost 4 of its 16 digits.
    const double MIN_KEPT_SHARE "0x1p-14"


cdef enum:
    ACCUMULATORS = 4  # vectors: enough to hide the latency of an addition
    SUM_WIDTH = ACCUMULATORS * DOUBLE_LANES


cdef struct Scaling:
    # A difference is taken as (x * shrink - c * shrink) * grow, so that its square neither overflows nor vanishes.
    # Both are powers of two, and 1 unless the values are extreme.
    double shrink
    double grow


cdef inline Scaling unscaled() noexcept nogil:
    return Scaling(shrink=1, grow=1)


cdef inline Scaling scaling_by(double factor) noexcept nogil:
    return Scaling(shrink=min(1.0, factor), grow=max(1.0, factor))


cdef inline Scaling scaling_for(int exponent) noexcept nogil:
    """The one that divides squares by 2 ** exponent, which is even."""
    return unscaled() if exponent == 0 else scaling_by(ldexp(1, -exponent // 2))


cdef inline bint is_unscaled(Scaling scaling) noexcept nogil:
    return scaling.shrink == 1 and scaling.grow == 1


cdef inline bint is_accurate(double square) noexcept nogil:
    return MIN_SQUARE <= square <= MAX_SQUARE


cdef inline double unit_for(double square) noexcept nogil:
    """The unit of length in which to take again a square that is not accurate."""
    return 1 / RESCALE if square < MIN_SQUARE else RESCALE


cdef inline vd difference(
    const void* row, DType dtype, const double* point, int64_t j, int64_t left, Scaling scaling
) noexcept nogil:
    """A vector of `row - point`, from column j."""
    cdef vd x = load_doubles(row, dtype, j, left)
    cdef vd c = load_doubles(point, FLOAT64, j, left)
    if is_unscaled(scaling):
        return d_sub(x, c)
    cdef vd shrink = d_set(scaling.shrink)
    return d_mul(d_sub(d_mul(x, shrink), d_mul(c, shrink)), d_set(scaling.grow))


cdef inline vd sum_of_accumulators(const vd* totals) noexcept nogil:
    return d_add(d_add(totals[0], totals[1]), d_add(totals[2], totals[3]))


cdef inline double sum_of_squares(
    const void* row, DType dtype, const double* point, int64_t d, Scaling scaling
) noexcept nogil:
    """In an order that depends on d alone.

    In the whole runs of SUM_WIDTH columns, column j is added to lane `j % SUM_WIDTH`. The other columns follow.
    exact_tile.pxd keeps the same order.
    """
    cdef vd totals[ACCUMULATORS]
    cdef vd gap
    cdef vd total = d_set(0)
    cdef int64_t j = 0
    cdef int v
    if d >= SUM_WIDTH:
        for v in range(ACCUMULATORS):
            totals[v] = total
        while j + SUM_WIDTH <= d:
            for v in range(ACCUMULATORS):
                gap = difference(row, dtype, point, j + v * DOUBLE_LANES, DOUBLE_LANES, scaling)
                totals[v] = d_add(totals[v], d_mul(gap, gap))
            j += SUM_WIDTH
        total = sum_of_accumulators(totals)
    while j < d:
        gap = difference(row, dtype, point, j, d - j, scaling)
        total = d_add(total, d_mul(gap, gap))
        j += DOUBLE_LANES
    return d_sum(total)


ctypedef double (*Squarer)(const void* row, DType dtype, const double* point, int64_t d, Scaling scaling) noexcept nogil


cdef inline double any_square(
    const void* row, DType dtype, const double* point, int64_t d, Scaling scaling
) noexcept nogil:
    if is_unscaled(scaling):
        return sum_of_squares(row, dtype, point, d, unscaled())
    return sum_of_squares(row, dtype, point, d, scaling)


cdef inline double uncommon_square(
    const void* row, DType dtype, const double* point, int64_t d, Scaling scaling
) noexcept nogil:
    """For narrow types and extreme values. The call through a volatile pointer is not inlined."""
    cdef volatile Squarer square = any_square
    return square(row, dtype, point, d, scaling)


cdef inline double squared_distance(
    const void* row, DType dtype, const double* point, int64_t d, Scaling scaling
) noexcept nogil:
    if is_narrow(dtype) or not is_unscaled(scaling):
        return uncommon_square(row, dtype, point, d, scaling)
    if dtype == FLOAT32:
        return sum_of_squares(row, FLOAT32, point, d, unscaled())
    return sum_of_squares(row, FLOAT64, point, d, unscaled())


cdef inline double squared_length(const void* row, DType dtype, int64_t d, double scale, int64_t ahead) noexcept nogil:
    """Of the row times `scale`, in the order of `sum_of_squares`. It fetches what lies `ahead` columns on, if not 0."""
    cdef vd totals[ACCUMULATORS]
    cdef vd value
    cdef int64_t whole = d - d % SUM_WIDTH
    cdef int64_t j
    cdef int v
    for v in range(ACCUMULATORS):
        totals[v] = d_set(0)
    for j from 0 <= j < whole by SUM_WIDTH:
        for v in range(ACCUMULATORS):
            if ahead > 0:
                prefetch_far(<const char*>row + (j + v * DOUBLE_LANES + ahead) * itemsize(dtype))
            value = d_mul(load_doubles(row, dtype, j + v * DOUBLE_LANES, DOUBLE_LANES), d_set(scale))
            totals[v] = d_add(totals[v], d_mul(value, value))
    cdef vd total = d_add(d_add(totals[0], totals[1]), d_add(totals[2], totals[3]))
    for j from whole <= j < d by DOUBLE_LANES:
        value = d_mul(load_doubles(row, dtype, j, d - j), d_set(scale))
        total = d_add(total, d_mul(value, value))
    return d_sum(total)


cdef inline double squared_between(const double* a, const double* b, int64_t d, int exponent) noexcept nogil:
    return squared_distance(a, FLOAT64, b, d, scaling_for(exponent))


cdef inline double exact_distance(const void* row, DType dtype, const double* point, int64_t d) noexcept nogil:
    """The Euclidean distance at any magnitude. It is 0 only between equal points."""
    cdef double square = squared_distance(row, dtype, point, d, unscaled())
    if is_accurate(square):
        return sqrt(square)
    cdef double unit = unit_for(square)
    return sqrt(uncommon_square(row, dtype, point, d, scaling_by(1 / unit))) * unit
