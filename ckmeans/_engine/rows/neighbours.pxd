# A row's m nearest centres among those that have been measured exactly. They are ordered by the squares that decide
# labels, and a tie goes to the lower number. So the order in which they were measured does not matter.

from libc.math cimport INFINITY, isfinite, sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy

from ..runtime.arithmetic cimport round_up
from ..runtime.context cimport NOT_FINITE, Context, fail
from ..runtime.simd cimport count_bits, d_le, d_load, d_set, d_store
from ..runtime.vectors cimport DOUBLE_LANES
from .dtypes cimport DType, store_value
from .exact cimport MIN_SQUARE, RESCALE, is_accurate, scaling_by, squared_distance, uncommon_square, unit_for, unscaled
from .loaders cimport prefetch_row
from .views cimport Rows, row_at, row_bytes


cdef enum:
    MAX_INSERTED = 2  # new neighbours that are sorted in one by one: each mispredicts a branch
    MAX_RANKED = 320  # neighbours that are sorted by comparing all pairs in vectors; more are left to qsort
    SPARE_NEIGHBOURS = 32  # a list has room for so many beyond 2m, so that it is seldom sorted
    MAX_CACHED_CENTER_BYTES = 1 << 18  # of all the centres: so few stay in the second-level cache
    CENTERS_AHEAD = 4  # that are fetched while an earlier one is measured


cdef struct Neighbour:
    double square  # of the distance, in the unit RESCALE ** magnitude
    int32_t magnitude  # 0, or -1 where the plain square vanishes, or 1 where it overflows
    int32_t center


cdef struct Neighbours:
    Neighbour* items  # with room for `neighbour_room(m)`
    int64_t m
    int64_t count
    int64_t ordered  # so many of the first are in order
    Neighbour last  # the m-th at the last `settle`, or one that is beyond all


cdef struct NeighbourTable:
    # The result: m for each row, nearest first.
    int64_t m
    int32_t* labels
    void* distances  # or NULL
    DType dtype  # of `distances`


cdef inline int64_t neighbour_room(int64_t m) noexcept nogil:
    return 2 * m + SPARE_NEIGHBOURS


cdef inline Neighbours no_neighbours(Neighbour* items, int64_t m) noexcept nogil:
    cdef Neighbours nearest
    nearest.items = items
    nearest.m = m
    nearest.count = 0
    nearest.ordered = 0
    nearest.last = Neighbour(square=INFINITY, magnitude=1, center=INT32_MAX)
    return nearest


cdef inline bint is_nearer(Neighbour a, Neighbour b) noexcept nogil:
    if a.magnitude != b.magnitude:
        return a.magnitude < b.magnitude
    return (a.square < b.square) | ((a.square == b.square) & (a.center < b.center))


cdef inline double distance_of(Neighbour neighbour) noexcept nogil:
    if neighbour.magnitude == 0:
        return sqrt(neighbour.square)
    return sqrt(neighbour.square) * (RESCALE if neighbour.magnitude > 0 else 1 / RESCALE)


cdef inline int compare_neighbours(const void* left, const void* right) noexcept nogil:
    cdef Neighbour a = (<const Neighbour*>left)[0]
    cdef Neighbour b = (<const Neighbour*>right)[0]
    if is_nearer(a, b):
        return -1
    return is_nearer(b, a)


cdef inline bint sort_by_ranks(Neighbour* items, int64_t count) noexcept nogil:
    """Move each to the place that the number of lesser squares gives. With a tie or an extreme, return False."""
    cdef double squares[MAX_RANKED + DOUBLE_LANES]
    cdef Neighbour ranked[MAX_RANKED]
    cdef int64_t i, j, rank
    cdef int64_t all_ranks = 0
    cdef int32_t extreme = 0
    for i in range(count):
        squares[i] = items[i].square
        extreme |= items[i].magnitude
    d_store(squares + count, d_set(INFINITY))
    for i in range(count):
        rank = round_up(count, DOUBLE_LANES)
        for j from 0 <= j < count by DOUBLE_LANES:
            rank -= count_bits(d_le(d_set(items[i].square), d_load(squares + j)))
        ranked[min(rank, count - 1)] = items[i]
        all_ranks += rank
    if extreme or 2 * all_ranks != count * (count - 1):
        return False
    memcpy(items, ranked, count * sizeof(Neighbour))
    return True


cdef inline void sort_neighbours(Neighbour* items, int64_t ordered, int64_t count) noexcept nogil:
    """The first `ordered` are in order already."""
    cdef Neighbour item
    cdef int64_t i, at
    if count - ordered > MAX_INSERTED and count <= MAX_RANKED and sort_by_ranks(items, count):
        return
    if count - ordered > SPARE_NEIGHBOURS:
        qsort(items, count, sizeof(Neighbour), compare_neighbours)
        return
    for i in range(ordered, count):
        item = items[i]
        at = i
        while at > 0 and is_nearer(item, items[at - 1]):
            items[at] = items[at - 1]
            at -= 1
        items[at] = item


ctypedef void (*NeighbourSorter)(Neighbour* items, int64_t ordered, int64_t count) noexcept nogil


cdef inline void settle(Neighbours* nearest) noexcept nogil:
    """Keep the m nearest, in order."""
    cdef volatile NeighbourSorter sort = sort_neighbours  # so that it is compiled once, not into each caller
    if nearest.ordered == nearest.count:
        return
    sort(nearest.items, nearest.ordered, nearest.count)
    if nearest.count >= nearest.m:
        nearest.count = nearest.m
        nearest.last = nearest.items[nearest.m - 1]
    nearest.ordered = nearest.count


cdef inline void offer(Neighbours* nearest, Neighbour neighbour) noexcept nogil:
    """No centre may be offered twice."""
    nearest.items[nearest.count] = neighbour
    nearest.count += is_nearer(neighbour, nearest.last)  # a branch would be mispredicted
    if nearest.count == neighbour_room(nearest.m):
        settle(nearest)


cdef inline Neighbour neighbour_at(
    Context* context, const Rows* centers, int64_t c, const double* row, double square
) noexcept nogil:
    """Centre c, given its exact square from a row. One that is not accurate is taken again."""
    if is_accurate(square):
        return Neighbour(square=square, magnitude=0, center=<int32_t>c)
    cdef int32_t magnitude = -1 if square < MIN_SQUARE else 1
    square = uncommon_square(row_at(centers, c), centers.dtype, row, centers.d, scaling_by(1 / unit_for(square)))
    if not isfinite(square):
        fail(context, NOT_FINITE)
    return Neighbour(square=square, magnitude=magnitude, center=<int32_t>c)


cdef inline void measure_centers(
    Context* context, const Rows* centers, const double* row, const int32_t* candidates, int64_t count,
    Neighbours* nearest,
) noexcept nogil:
    """Offer some centres. The square has the same bits with the centre first, which spares float32 centres a copy."""
    cdef double square
    cdef int64_t i
    cdef bint uncached = centers.n * row_bytes(centers) > MAX_CACHED_CENTER_BYTES
    if uncached:
        for i in range(min(count, <int64_t>CENTERS_AHEAD)):
            prefetch_row(centers, candidates[i])
    for i in range(count):
        if uncached and i + CENTERS_AHEAD < count:
            prefetch_row(centers, candidates[i + CENTERS_AHEAD])
        square = squared_distance(row_at(centers, candidates[i]), centers.dtype, row, centers.d, unscaled())
        offer(nearest, neighbour_at(context, centers, candidates[i], row, square))


cdef inline void store_neighbour(
    const NeighbourTable* table, int64_t i, int64_t place, int32_t center, double distance
) noexcept nogil:
    table.labels[i * table.m + place] = center
    if table.distances != NULL:
        store_value(table.distances, table.dtype, i * table.m + place, distance)


cdef inline void store_neighbours(const NeighbourTable* table, int64_t i, Neighbours* nearest) noexcept nogil:
    """As those of row i."""
    cdef int64_t place
    settle(nearest)
    for place in range(nearest.count):
        store_neighbour(table, i, place, nearest.items[place].center, distance_of(nearest.items[place]))
