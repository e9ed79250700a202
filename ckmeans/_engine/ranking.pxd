# The m nearest centres of each of many rows, where a filter would spare too few: every centre is measured exactly.
#
# A band of rows lies across the lanes, and a network sorts its *keys*: the squares in float32, tagged with their
# centres. Rounding and tagging never reverse two squares, so only centres whose keys tie need a closer look.

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t

from .filters.error_bounds cimport MAX_SCORE, UNDERFLOW_SLACK
from .filters.tags cimport tag_mask_for, tagged
from .rows.dtypes cimport FLOAT32, FLOAT64, DType
from .rows.exact_tile cimport MAX_TILE_POINTS, ExactTile, measure_tile
from .rows.loaders cimport widen_row
from .rows.nearest cimport CELLS_BETWEEN_POLLS
from .rows.neighbours cimport Neighbour, NeighbourTable, distance_of, neighbour_at, sort_neighbours, store_neighbour
from .rows.views cimport Rows, row_at
from .runtime.arithmetic cimport ceil_div, round_up
from .runtime.context cimport Context, failed
from .runtime.memory cimport Arena, new_arena, new_doubles, release
from .runtime.pool cimport run_tasks, should_stop
from .runtime.scratch cimport (
    Layout, Scratch, carve, carve_doubles, carve_int32s, measuring_layout, new_scratch, worker_layout,
)
from .runtime.simd cimport (
    LANES, d_load, d_store, f_le, f_of_bits, f_of_doubles, f_set, i_and, i_eq, i_load, i_max, i_min, i_set, i_store, vd,
    vi,
)
from .runtime.vectors cimport DOUBLE_LANES, MAX_LANES, all_lanes, pop_lowest_bit


cdef enum:
    BAND = MAX_LANES  # rows, in whole vectors of both precisions
    MIN_UNWIDENED_COLUMNS = 512  # of float32: a widened tile would no longer stay in the first-level cache
    RANKING_TASK_NANOSECONDS = 4000  # so that claiming a task costs little, and threads finish together


cdef struct Ranking:
    Context* context
    Rows rows
    Rows centers
    double* wide_centers  # the same in float64
    int64_t pitch  # of those and of a band's rows: an odd number of cache lines, so that they share no sets
    NeighbourTable out
    int32_t tag_mask
    int64_t task_rows
    Scratch scratch


cdef struct Band:
    # One worker's view of the `count` rows from `start`.
    int64_t start
    int64_t count
    double* rows  # those of a tile
    double* squares  # k x BAND
    int32_t* keys  # the same
    double* picked  # count x m: the squares of each row's neighbours
    Neighbour* items  # for a row with ties


cdef inline void carve_band(Band* band, Layout* layout, const Ranking* ranking) noexcept nogil:
    cdef int64_t k = ranking.centers.n
    band.rows = carve_doubles(layout, DOUBLE_LANES * ranking.pitch)
    band.squares = carve_doubles(layout, k * BAND + DOUBLE_LANES)  # the last keys are made from a whole vd
    band.keys = carve_int32s(layout, k * BAND)
    band.picked = carve_doubles(layout, BAND * ranking.out.m)
    band.items = <Neighbour*>carve(layout, k, sizeof(Neighbour))


cdef inline void measure_some(
    const Ranking* ranking, ExactTile* tile, int64_t c, int count, double* squares
) noexcept nogil:
    """The `count` centres from c."""
    cdef vd found[MAX_TILE_POINTS]
    cdef int p
    tile.count = count
    for p in range(count):
        tile.points[p] = ranking.wide_centers + (c + p) * ranking.pitch
    measure_tile(tile, found)
    for p in range(count):
        d_store(squares + (c + p) * BAND, found[p])


cdef inline void measure_band(const Ranking* ranking, const Band* band, DType dtype, int worker) noexcept nogil:
    """Fill the squares, in which the last row repeats. With FLOAT64, rows of any type are widened to that."""
    cdef int64_t k = ranking.centers.n
    cdef int at_once = MAX_TILE_POINTS if LANES == MAX_LANES else 1  # a vd takes several of the narrower registers
    cdef bint slow = BAND * k * ranking.rows.d > CELLS_BETWEEN_POLLS
    cdef ExactTile tile
    cdef int64_t first, r, c, at
    tile.d = ranking.rows.d
    tile.dtype = dtype
    for first from 0 <= first < BAND by DOUBLE_LANES:
        for r in range(DOUBLE_LANES):
            at = band.start + min(first + r, band.count - 1)
            if dtype == FLOAT32:
                tile.rows[r] = row_at(&ranking.rows, at)
            else:
                widen_row(&ranking.rows, at, band.rows + r * ranking.pitch)
                tile.rows[r] = band.rows + r * ranking.pitch
        for c from 0 <= c <= k - at_once by at_once:
            measure_some(ranking, &tile, c, at_once, band.squares + first)
            if slow and c % BAND == 0 and should_stop(ranking.context, worker):
                return
        if k % at_once:
            measure_some(ranking, &tile, k - 1, 1, band.squares + first)


cdef inline void make_keys(const Ranking* ranking, const Band* band) noexcept nogil:
    cdef vd halves[2]  # of the widest vf
    cdef int64_t c, at, half
    for c in range(ranking.centers.n):
        for at from c * BAND <= at < (c + 1) * BAND by LANES:
            for half in range(ceil_div(LANES, DOUBLE_LANES)):
                halves[half] = d_load(band.squares + at + half * DOUBLE_LANES)
            i_store(band.keys + at, tagged(f_of_doubles(halves), i_set(~ranking.tag_mask), i_set(<int32_t>c)))


cdef inline void exchange_keys(int32_t* keys, int64_t k, int64_t span, int64_t bit, int64_t wanted) noexcept nogil:
    """Order the keys of each place whose `bit` is as `wanted`, and those `span` places on."""
    cdef vi lower, upper
    cdef int64_t at
    cdef int64_t place = wanted
    while place + span < k:
        for at from 0 <= at < BAND by LANES:
            lower = i_load(keys + place * BAND + at)
            upper = i_load(keys + (place + span) * BAND + at)
            i_store(keys + place * BAND + at, i_min(lower, upper))
            i_store(keys + (place + span) * BAND + at, i_max(lower, upper))
        place = ((place | bit) + 1) & ~bit | wanted


cdef inline void sort_keys(int32_t* keys, int64_t k) noexcept nogil:
    """By Batcher's merge exchange, which takes any k."""
    cdef int64_t reach
    cdef int64_t top = 1
    while 2 * top < k:
        top *= 2
    cdef int64_t bit = top
    while bit > 0:
        exchange_keys(keys, k, bit, bit, 0)
        reach = top
        while reach > bit:
            exchange_keys(keys, k, reach - bit, bit, bit)
            reach //= 2
        bit //= 2


cdef inline uint64_t find_doubts(const Ranking* ranking, const Band* band) noexcept nogil:
    """A bit for each row with a neighbour whose key ties with the next, or whose square may not be accurate."""
    cdef vi score_bits = i_set(~ranking.tag_mask)
    cdef const int32_t* keys
    cdef unsigned in_range, tied
    cdef uint64_t doubtful = 0
    cdef int64_t m = ranking.out.m
    cdef int64_t at, _place
    for at from 0 <= at < BAND by LANES:
        keys = band.keys + at
        in_range = f_le(f_set(UNDERFLOW_SLACK), f_of_bits(i_load(keys)))
        in_range &= f_le(f_of_bits(i_load(keys + (m - 1) * BAND)), f_set(MAX_SCORE))
        tied = 0
        for _place in range(min(m, ranking.centers.n - 1)):
            tied |= i_eq(i_and(i_load(keys), score_bits), i_and(i_load(keys + BAND), score_bits))
            keys += <int>BAND
        doubtful |= <uint64_t>((tied | ~in_range) & all_lanes()) << at
    return doubtful & ((<uint64_t>1 << band.count) - 1)


cdef inline void store_by_keys(const Ranking* ranking, const Band* band) noexcept nogil:
    cdef int64_t m = ranking.out.m
    cdef int32_t* labels = ranking.out.labels + band.start * m
    cdef int64_t r, place, at
    cdef int32_t c
    for r in range(band.count):
        for place in range(m):
            c = band.keys[place * BAND + r] & ranking.tag_mask
            labels[r * m + place] = c
            band.picked[r * m + place] = band.squares[c * BAND + r]
    if ranking.out.distances == NULL:
        return
    if ranking.out.dtype == FLOAT32:  # apart, so that the compiler takes the roots in vectors
        for at in range(band.count * m):
            (<float*>ranking.out.distances)[band.start * m + at] = <float>sqrt(band.picked[at])
    else:
        for at in range(band.count * m):
            (<double*>ranking.out.distances)[band.start * m + at] = sqrt(band.picked[at])


cdef inline void mend_row(const Ranking* ranking, const Band* band, int64_t r) noexcept nogil:
    """Store a row's neighbours again, with each run of tied keys in its exact order."""
    cdef const int32_t* keys = band.keys + r
    cdef Neighbour* items = band.items
    cdef int64_t c, place
    cdef int64_t run_start = 0
    widen_row(&ranking.rows, band.start + r, band.rows)
    for place in range(ranking.centers.n):
        c = keys[place * BAND] & ranking.tag_mask
        items[place] = neighbour_at(ranking.context, &ranking.centers, c, band.rows, band.squares[c * BAND + r])
        if place + 1 < ranking.centers.n and (keys[place * BAND] ^ keys[(place + 1) * BAND]) & ~ranking.tag_mask == 0:
            continue
        if place > run_start:
            sort_neighbours(items + run_start, 1, place + 1 - run_start)
        run_start = place + 1
        if run_start >= ranking.out.m:
            break
    for place in range(ranking.out.m):
        store_neighbour(&ranking.out, band.start + r, place, items[place].center, distance_of(items[place]))


cdef inline void ranking_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Ranking ranking = (<Ranking*>job)[0]  # a copy, so that the compiler knows that no store changes it
    cdef Layout layout = worker_layout(ranking.scratch, worker)
    cdef Band band
    cdef uint64_t doubtful
    cdef int64_t start
    carve_band(&band, &layout, &ranking)
    for start from task * ranking.task_rows <= start < min(ranking.rows.n, (task + 1) * ranking.task_rows) by BAND:
        band.start = start
        band.count = min(<int64_t>BAND, ranking.rows.n - start)
        if ranking.rows.dtype == FLOAT32 and ranking.rows.d >= MIN_UNWIDENED_COLUMNS:
            measure_band(&ranking, &band, FLOAT32, worker)
        else:
            measure_band(&ranking, &band, FLOAT64, worker)
        if failed(ranking.context):
            return
        make_keys(&ranking, &band)
        sort_keys(band.keys, ranking.centers.n)
        store_by_keys(&ranking, &band)
        doubtful = find_doubts(&ranking, &band)
        while doubtful:
            mend_row(&ranking, &band, pop_lowest_bit(&doubtful))


cdef inline double ranking_nanoseconds(int64_t d, int64_t k) noexcept nogil:
    """Roughly, for a row."""
    return 2 + k * (1 + 0.035 * d)


cdef inline void rank_centers(Context* context, Rows rows, Rows centers, NeighbourTable out) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef Layout layout = measuring_layout()
    cdef double nanoseconds = ranking_nanoseconds(rows.d, centers.n)
    cdef Ranking ranking
    cdef Band band
    cdef int64_t c
    ranking.context = context
    ranking.rows = rows
    ranking.centers = centers
    ranking.pitch = round_up(rows.d, DOUBLE_LANES) | DOUBLE_LANES
    ranking.wide_centers = new_doubles(&arena, centers.n * ranking.pitch)
    ranking.out = out
    ranking.tag_mask = tag_mask_for(centers.n)
    ranking.task_rows = round_up(1 + <int64_t>(<double>RANKING_TASK_NANOSECONDS / nanoseconds), BAND)
    carve_band(&band, &layout, &ranking)
    ranking.scratch = new_scratch(&arena, layout)
    if not failed(context):
        for c in range(centers.n):
            widen_row(&centers, c, ranking.wide_centers + c * ranking.pitch)
    run_tasks(context, ranking_task, &ranking, ceil_div(rows.n, ranking.task_rows), rows.n * nanoseconds)
    release(&arena)
