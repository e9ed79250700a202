# Squared distances by direct differences, with the columns across the lanes. This filter needs no frame and no codes,
# so it suits a few rows or a few centres, where coding the others would cost more than measuring them.

from libc.stdint cimport int64_t

from ..rows.dtypes cimport FLOAT32, FLOAT64, DType
from ..rows.loaders cimport load_doubles, load_floats
from ..rows.views cimport Rows, row_at
from ..runtime.simd cimport LANES, d_fma, d_set, d_sub, f_fma, f_set, f_sub, vd, vf
from ..runtime.vectors cimport DOUBLE_LANES, MAX_LANES, f_folded, sum_of_each


cdef enum:
    STREAMS = 4  # rows that are read side by side: enough to hide the latency of a multiply-add
    POINTS_AT_ONCE = 2  # that share each load of a row, which mostly straddles two cache lines


cdef struct Point:
    const double* doubles
    const float* floats  # the same values, or NULL where float32 cannot hold them


cdef struct AcrossTile:
    # The last three are constants at each call, so that each kind of tile is compiled on its own.
    const void* rows[STREAMS]
    const Point* points
    int count  # of points
    DType dtype  # of the rows
    bint single  # the differences are taken in float32


cdef struct AcrossSums:
    # Whichever suits the tile.
    vf floats[POINTS_AT_ONCE][STREAMS]
    vd doubles[POINTS_AT_ONCE][STREAMS]


cdef inline void add_squares(AcrossSums* sums, const AcrossTile* tile, int64_t j, int64_t left) noexcept nogil:
    cdef vf floats, float_gap
    cdef vd doubles, double_gap
    cdef int r, p
    for r in range(STREAMS):
        if tile.single:
            floats = load_floats(tile.rows[r], FLOAT32, j, left)
            for p in range(tile.count):
                float_gap = f_sub(floats, load_floats(tile.points[p].floats, FLOAT32, j, left))
                sums.floats[p][r] = f_fma(float_gap, float_gap, sums.floats[p][r])
        else:
            doubles = load_doubles(tile.rows[r], tile.dtype, j, left)
            for p in range(tile.count):
                double_gap = d_sub(doubles, load_doubles(tile.points[p].doubles, FLOAT64, j, left))
                sums.doubles[p][r] = d_fma(double_gap, double_gap, sums.doubles[p][r])


cdef inline void sum_tile(const AcrossTile* tile, int64_t d, vf* out) noexcept nogil:
    """`out` gets a vector for each row, whose lanes add up to its square. Each point's are MAX_LANES on."""
    cdef AcrossSums sums
    cdef int64_t lanes = <int64_t>LANES if tile.single else <int64_t>DOUBLE_LANES
    cdef int64_t j = 0
    cdef int r, p
    for p in range(tile.count):
        for r in range(STREAMS):
            sums.floats[p][r] = f_set(0)
            sums.doubles[p][r] = d_set(0)
    while j + lanes <= d:
        add_squares(&sums, tile, j, lanes)
        j += lanes
    if j < d:
        add_squares(&sums, tile, j, d - j)
    for p in range(tile.count):
        for r in range(STREAMS):
            out[p * MAX_LANES + r] = sums.floats[p][r] if tile.single else f_folded(sums.doubles[p][r])


cdef inline void sum_tiles(
    const Rows* rows, int64_t start, const Point* points, int count, DType dtype, bint single, vf* out
) noexcept nogil:
    cdef vf totals[POINTS_AT_ONCE * MAX_LANES]
    cdef AcrossTile tile
    cdef int first, r, p
    tile.points = points
    tile.count = count
    tile.dtype = dtype
    tile.single = single
    for first from 0 <= first < LANES by STREAMS:
        for r in range(STREAMS):
            tile.rows[r] = row_at(rows, min(start + first + r, rows.n - 1))
        sum_tile(&tile, rows.d, totals + first)
    for p in range(count):
        out[p] = sum_of_each(totals + p * MAX_LANES)


cdef inline void squares_to(const Rows* rows, int64_t start, const Point* points, int count, vf* out) noexcept nogil:
    if rows.dtype == FLOAT32 and points[0].floats != NULL and points[count - 1].floats != NULL:
        sum_tiles(rows, start, points, count, FLOAT32, True, out)
    elif rows.dtype == FLOAT64:
        sum_tiles(rows, start, points, count, FLOAT64, False, out)
    elif rows.dtype == FLOAT32:
        sum_tiles(rows, start, points, count, FLOAT32, False, out)
    else:
        sum_tiles(rows, start, points, count, rows.dtype, False, out)


cdef inline void squares_to_all(
    const Rows* shared, int64_t start, const Point* points, int64_t count, vf* out
) noexcept nogil:
    cdef Rows rows = shared[0]  # a copy, so that the compiler knows that no store changes it
    cdef int64_t p
    for p from 0 <= p < count - 1 by POINTS_AT_ONCE:
        squares_to(&rows, start, points + p, POINTS_AT_ONCE, out + p)
    if count % POINTS_AT_ONCE:
        squares_to(&rows, start, points + count - 1, 1, out + count - 1)


ctypedef void (*AcrossSquarer)(
    const Rows* rows, int64_t start, const Point* points, int64_t count, vf* out
) noexcept nogil


cdef inline void squares_across(
    const Rows* rows, int64_t start, const Point* points, int64_t count, vf* out
) noexcept nogil:
    """For each of `count` points, a vector of its squares to the LANES rows from `start`. The last row repeats."""
    cdef volatile AcrossSquarer squares = squares_to_all  # so that it is compiled once, not into each caller
    squares(rows, start, points, count, out)


cdef inline Point point_of(const double* values, int64_t d, float* spare) noexcept nogil:
    """`spare` has room for d values."""
    cdef int64_t j
    cdef int held = True
    for j in range(d):
        spare[j] = <float>values[j]
        held &= spare[j] == values[j]
    if held:
        return Point(doubles=values, floats=spare)
    return Point(doubles=values, floats=NULL)


cdef inline double across_nanoseconds(const Rows* rows) noexcept nogil:
    """Roughly, for one of the rows and a point."""
    return 1 + rows.d * (0.03 if rows.dtype == FLOAT32 else 0.06)
