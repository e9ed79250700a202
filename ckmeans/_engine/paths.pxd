# Which filter a dense block gets. The constants are where the paths' times cross, on uniform and on clustered rows.
# `once` says that the block is for one assignment, so that nothing which is kept can pay later.

from libc.stdint cimport UINT32_MAX, int64_t, uint64_t

from .filters.boxes cimport MAX_BOX_COLUMNS
from .filters.direct cimport MAX_ACROSS_CENTERS
from .rows.gather cimport MAX_GATHERED_COLUMNS, gathered_bytes_per_row
from .rows.views cimport Rows
from .runtime.simd cimport LANES
from .runtime.vectors cimport MAX_LANES
from .seam cimport MAX_FILTERED_COLUMNS


cdef enum Path:
    DIRECT  # exact distances to every centre
    ACROSS  # float32 distances to every centre, columns across the lanes
    LEAVES  # the same with rows across the lanes
    BOXES  # the same in curve order, less the centres that bounding boxes rule out
    YINYANG  # quantised dot products, less the groups of centres that bounds rule out
    ISLANDS  # LEAVES or YINYANG in a frame for each island of rows, where a look at the rows finds some


cdef enum:
    MIN_FILTERED_ROWS = 6  # fewer do not repay encoding the centres

    # What the search for the m nearest centres costs, in columns of an exact distance among all the centres
    RANKED_CENTER_WORK = 30  # beside its columns
    CODED_ROW_WORK = 1300  # and with codes
    CODED_COLUMN_WORK = 6
    NEIGHBOUR_WORK = 300  # beside its columns, which count nearly twice

    CURVE_ROWS = 256  # doubled for each column, since it takes that many more rows to make a box small
    MIN_CURVE_CLUSTERS = 32
    MIN_CURVE_CLUSTERS_ONCE = 512

    ALWAYS_LEAF_COLUMNS = 4
    UNCACHED_LEAF_COLUMNS = 8  # wider rows must stay in the cache from step to step
    CACHED_CELLS = 1 << 19  # as float32, in two cores' second-level caches
    MAX_LEAF_WORK = 400  # vector operations for a row: d + 2 for each centre
    MAX_LEAF_WORK_ONCE = 1500

    MIN_SURVEYED_ROWS = 4096  # the search for islands then adds little to one assignment
    SEEDS_PER_ISLAND = 12  # with fewer, measuring all of an island's candidates is as quick
    CODES_ISLAND_GAP = 16  # times its width: about where each filter begins to leave its rows in doubt
    LEAVES_ISLAND_GAP = 512


cdef inline bint across_pays(int64_t d, int64_t k, bint once) noexcept nogil:
    """Whether distances to every centre are quicker than encoding the rows."""
    return once and d > MAX_BOX_COLUMNS and k <= MAX_ACROSS_CENTERS


cdef inline bint curve_pays(int64_t n, int64_t d, int64_t k, bint once) noexcept nogil:
    """Whether boxes drop enough centres to repay the sort."""
    if d > MAX_GATHERED_COLUMNS or n < <int64_t>CURVE_ROWS << d or n > <int64_t>UINT32_MAX:
        return False
    return k >= (MIN_CURVE_CLUSTERS_ONCE if once else MIN_CURVE_CLUSTERS)


cdef inline bint leaves_pay(int64_t n, int64_t d, int64_t k, bint once) noexcept nogil:
    """Whether it is quicker to measure every distance than to encode rows and keep bounds."""
    if d > MAX_BOX_COLUMNS or (d > UNCACHED_LEAF_COLUMNS and n * d > CACHED_CELLS and not once):
        return False
    return d <= ALWAYS_LEAF_COLUMNS or k * (d + 2) <= (MAX_LEAF_WORK_ONCE if once else MAX_LEAF_WORK)


cdef inline double panel_bytes_per_row(const Rows* rows) noexcept nogil:
    return rows.d * <double>sizeof(float)


cdef inline Path choose_path(const Rows* rows, int64_t k, double budget, bint once) noexcept nogil:
    cdef double sorting_bytes_per_row = 2 * sizeof(uint64_t)
    if rows.n < MIN_FILTERED_ROWS or rows.d > MAX_FILTERED_COLUMNS:
        return DIRECT
    if across_pays(rows.d, k, once):
        return ACROSS
    if curve_pays(rows.n, rows.d, k, once) and budget >= rows.n * (sorting_bytes_per_row + panel_bytes_per_row(rows)):
        return BOXES
    if leaves_pay(rows.n, rows.d, k, once):
        return LEAVES
    return YINYANG


cdef inline int64_t most_islands(Path path, int64_t n, int64_t k, bint once) noexcept nogil:
    """How many islands would repay a new order of the rows, and a filter for each.

    One with a single centre leaves no row in doubt, so at least half of them must have two.
    """
    if n >= MIN_SURVEYED_ROWS and (path == YINYANG or (path == LEAVES and not once)):
        return 2 * k // 3
    return 0


cdef inline double island_gap(Path path) noexcept nogil:
    return CODES_ISLAND_GAP if path == YINYANG else LEAVES_ISLAND_GAP


cdef inline bint can_keep_panels(const Rows* rows, double budget) noexcept nogil:
    return budget >= rows.n * panel_bytes_per_row(rows)


cdef inline bint can_gather(const Rows* rows, double budget) noexcept nogil:
    """Whether there is room for a copy in curve order, beside the index and the panels."""
    return budget >= rows.n * (sizeof(int64_t) + panel_bytes_per_row(rows) + gathered_bytes_per_row(rows))


cdef inline bint search_needs_codes(int64_t d, int64_t k, int64_t m) noexcept nogil:
    """Whether scores spare the search for the m nearest centres enough exact distances."""
    cdef int64_t with_codes = CODED_ROW_WORK + CODED_COLUMN_WORK * d + m * (NEIGHBOUR_WORK + 7 * d // 4)
    cdef double slowdown = (1 + <double>MAX_LANES / LANES) / 2  # narrower vectors slow the exact distances the more
    return d <= MAX_FILTERED_COLUMNS and with_codes < slowdown * k * (RANKED_CENTER_WORK + d)
