# The exact squares of eight rows from a point or two at once, with the bits that exact.pxd gives each.

from libc.stdint cimport int64_t

from ..runtime.simd cimport TILE_ROWS, d_add, d_mul, d_pair_sums, d_set, d_sub, vd
from ..runtime.vectors cimport DOUBLE_LANES
from .dtypes cimport FLOAT64, DType
from .exact cimport ACCUMULATORS, SUM_WIDTH, sum_of_accumulators
from .loaders cimport load_doubles


cdef enum:
    MAX_TILE_POINTS = 2  # that share each load of a row. Wide rows come from the second-level cache, at half the pace


cdef struct ExactTile:
    # The last two are constants at each call, so that each kind of tile is compiled on its own.
    const void* rows[DOUBLE_LANES]
    const double* points[MAX_TILE_POINTS]
    int64_t d
    DType dtype  # of the rows
    int count  # of points


cdef struct TileSums:
    vd lanes[MAX_TILE_POINTS][DOUBLE_LANES]  # for each point and row


cdef inline void clear_sums(TileSums* sums, const ExactTile* tile, int first) noexcept nogil:
    """This and the next two are for the TILE_ROWS rows from `first`."""
    cdef int p, r
    for p in range(tile.count):
        for r in range(TILE_ROWS):
            sums.lanes[p][first + r] = d_set(0)


cdef inline void add_columns(TileSums* sums, const ExactTile* tile, int first, int64_t j, int64_t left) noexcept nogil:
    cdef vd values, gap
    cdef int p, r
    for r in range(TILE_ROWS):
        values = load_doubles(tile.rows[first + r], tile.dtype, j, left)
        for p in range(tile.count):
            gap = d_sub(values, load_doubles(tile.points[p], FLOAT64, j, left))
            sums.lanes[p][first + r] = d_add(sums.lanes[p][first + r], d_mul(gap, gap))


cdef inline void sum_lanes(TileSums* sums, const ExactTile* tile, int first) noexcept nogil:
    """What `sum_of_squares` has before it adds up the lanes. Its accumulators take turns, so that these fit."""
    cdef vd parts[MAX_TILE_POINTS][DOUBLE_LANES][ACCUMULATORS]
    cdef int64_t whole = tile.d - tile.d % SUM_WIDTH
    cdef int64_t rest = tile.d % DOUBLE_LANES
    cdef int64_t j
    cdef int p, r, v
    clear_sums(sums, tile, first)
    if whole > 0:
        for v in range(ACCUMULATORS):
            for j from v * DOUBLE_LANES <= j < whole by SUM_WIDTH:
                add_columns(sums, tile, first, j, DOUBLE_LANES)
            for p in range(tile.count):
                for r in range(TILE_ROWS):
                    parts[p][r][v] = sums.lanes[p][first + r]
            clear_sums(sums, tile, first)
        for p in range(tile.count):
            for r in range(TILE_ROWS):
                sums.lanes[p][first + r] = sum_of_accumulators(parts[p][r])
    for j from whole <= j < tile.d - rest by DOUBLE_LANES:
        add_columns(sums, tile, first, j, DOUBLE_LANES)
    if rest > 0:
        add_columns(sums, tile, first, tile.d - rest, rest)


cdef inline vd sums_of_four(const vd* lanes) noexcept nogil:
    """Two lanes for each vector: the sums of its halves."""
    return d_pair_sums(d_pair_sums(lanes[0], lanes[1]), d_pair_sums(lanes[2], lanes[3]))


cdef inline void measure_tile(const ExactTile* tile, vd* out) noexcept nogil:
    """For each point, a lane for each row. The sums of pairs follow the order of `d_sum`."""
    cdef TileSums sums
    cdef int p
    sum_lanes(&sums, tile, 0)
    if TILE_ROWS < DOUBLE_LANES:
        sum_lanes(&sums, tile, TILE_ROWS)
    for p in range(tile.count):
        out[p] = d_pair_sums(sums_of_four(&sums.lanes[p][0]), sums_of_four(&sums.lanes[p][4]))
