"""Order rows of a few columns along Morton's Z curve, so that runs of rows lie in small boxes.

An item is a 32-bit key over a 32-bit row number. Items are dealt into buckets of about equal size, and each
bucket again by its keys' leading bits, only until buckets are small: the order within a few rows does not matter.
"""

from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ..runtime.arithmetic cimport ceil_div
from ..runtime.context cimport Context, failed
from ..runtime.memory cimport Arena, allocate, new_arena, release
from ..runtime.pool cimport run_tasks
from .views cimport Rows, cell_of, index_of, row_at


cdef enum:
    MAX_COLUMNS = 16
    ITEM_BITS = 64
    KEY_BITS = 32
    ROW_BITS = ITEM_BITS - KEY_BITS
    MAX_COLUMN_BITS = 16  # of a key, for one column
    BYTE_BITS = 8
    BYTE_VALUES = 1 << BYTE_BITS
    DIGIT_BITS = 10  # so that the buckets' write positions stay in the first-level cache
    BUCKETS = 1 << DIGIT_BITS
    SMALL_BUCKET = 32  # half a leaf
    STRIPE_ROWS = 1 << 15
    SAMPLE = 1024  # rows that set the grid's extent
    TRIMMED = 8  # of which so many at each end of a column may lie outside it
    ROWS_PER_GRID_SAMPLE = 8  # at least; these three keep the planning small beside the sort
    ROWS_PER_BUCKET_SAMPLE = 32
    ROWS_PER_PREFIX = 8
    MIN_PREFIX_BITS = 8  # of a key, that choose its bucket
    MAX_PREFIX_BITS = 18  # so that their table stays in the second-level cache
    MIN_DIGIT_BITS = 2
    REFINED_BUCKET = SMALL_BUCKET // 8  # the mean size to aim for, so that few need another pass


cdef struct Sort:
    const Rows* rows
    double low[MAX_COLUMNS]
    double cells_per_unit
    double last_cell
    int key_bits
    uint32_t spread[BYTE_VALUES]  # a byte's bits, d places apart
    uint16_t* bucket_of  # each value of an item's bits from `shift` up
    int shift
    uint64_t* items
    uint64_t* spare
    uint32_t* places  # for each stripe and bucket: a count, then where its next item goes
    uint32_t starts[BUCKETS + 1]


cdef inline void keep_least(double* least, double value) noexcept nogil:
    cdef int at = TRIMMED - 1
    if value < least[at]:
        while at > 0 and value < least[at - 1]:
            least[at] = least[at - 1]
            at -= 1
        least[at] = value


cdef struct Interval:
    double low
    double high


cdef Interval extent_of(const Rows* rows, int64_t j) noexcept nogil:
    """A column's range in a sample, less outliers."""
    cdef double values[SAMPLE]
    cdef double least[TRIMMED]
    cdef double most[TRIMMED]  # negated
    cdef double low = INFINITY
    cdef double high = -INFINITY
    cdef int64_t i
    cdef int64_t count = min(rows.n // ROWS_PER_GRID_SAMPLE + 1, <int64_t>SAMPLE)
    for i in range(count):
        values[i] = cell_of(rows, row_at(rows, i * rows.n // count), j)
        low = min(low, values[i])
        high = max(high, values[i])
    for i in range(TRIMMED):
        least[i] = INFINITY
        most[i] = INFINITY
    for i in range(count):
        if low < values[i] < high:  # either may mark missing data, in any number of rows
            keep_least(least, values[i])
            keep_least(most, -values[i])
    cdef double margin = -most[TRIMMED - 1] - least[TRIMMED - 1]
    if margin > 0:
        low = max(low, least[TRIMMED - 1] - margin)
        high = min(high, margin - most[TRIMMED - 1])
    return Interval(low=low, high=high)


cdef void lay_grid(Sort* sort) noexcept nogil:
    """Square cells over the rows' extent. Outliers go to the outermost cells."""
    cdef const Rows* rows = sort.rows
    cdef Interval column
    cdef double extent = 0
    cdef int64_t i, j
    for j in range(rows.d):
        column = extent_of(rows, j)
        sort.low[j] = column.low
        extent = max(extent, column.high - column.low)
    cdef int bits = <int>min(<int64_t>MAX_COLUMN_BITS, KEY_BITS // rows.d)
    sort.key_bits = bits * <int>rows.d
    sort.last_cell = (1 << bits) - 1
    sort.cells_per_unit = sort.last_cell / extent if extent > 0 and isfinite(extent) else 0
    for i in range(BYTE_VALUES):
        sort.spread[i] = 0
        for j in range(min(<int>BYTE_BITS, bits)):
            sort.spread[i] |= <uint32_t>((i >> j) & 1) << (j * rows.d)


cdef inline uint64_t key_of(const Sort* sort, const Rows* rows, const void* row) noexcept nogil:
    cdef uint64_t key = 0
    cdef uint32_t cell
    cdef double place
    cdef int64_t j
    for j in range(rows.d):
        place = (cell_of(rows, row, j) - sort.low[j]) * sort.cells_per_unit
        place = place if place > 0 else 0  # NaN too
        cell = <uint32_t>(place if place < sort.last_cell else sort.last_cell)
        key |= <uint64_t>sort.spread[cell % BYTE_VALUES] << j
        if rows.d < KEY_BITS // BYTE_BITS:  # a column has a second byte
            key |= <uint64_t>sort.spread[cell >> BYTE_BITS] << (j + BYTE_BITS * rows.d)
    return key << (ITEM_BITS - sort.key_bits)


cdef void lay_buckets(Sort* sort) noexcept nogil:
    """Cut the curve where the sampled rows lie, so that a crowded corner does not make one long task."""
    cdef const Rows* rows = sort.rows
    cdef int64_t i
    cdef int64_t prefixes = <int64_t>1 << (ITEM_BITS - sort.shift)
    cdef int64_t count = min(rows.n // ROWS_PER_BUCKET_SAMPLE, <int64_t>BUCKETS - 1)
    cdef uint16_t sampled
    cdef uint16_t before = 0
    memset(sort.bucket_of, 0, prefixes * sizeof(uint16_t))
    for i in range(count):
        sort.bucket_of[key_of(sort, rows, row_at(rows, i * rows.n // count)) >> sort.shift] += 1
    for i in range(prefixes):
        sampled = sort.bucket_of[i]
        sort.bucket_of[i] = before + sampled // 2
        before += sampled


cdef void key_stripe(void* job, int64_t stripe, int worker) noexcept nogil:
    cdef Sort* sort = <Sort*>job
    cdef Rows rows = sort.rows[0]
    cdef uint32_t* counts = sort.places + stripe * BUCKETS
    cdef uint64_t* items = sort.spare
    cdef int64_t i
    memset(counts, 0, BUCKETS * sizeof(uint32_t))
    for i in range(stripe * STRIPE_ROWS, min(rows.n, (stripe + 1) * STRIPE_ROWS)):
        items[i] = key_of(sort, &rows, row_at(&rows, i)) | <uint64_t>i
        counts[sort.bucket_of[items[i] >> sort.shift]] += 1


cdef void deal_stripe(void* job, int64_t stripe, int worker) noexcept nogil:
    cdef Sort* sort = <Sort*>job
    cdef uint32_t* places = sort.places + stripe * BUCKETS
    cdef const uint16_t* bucket_of = sort.bucket_of
    cdef uint64_t* items = sort.items
    cdef const uint64_t* keyed = sort.spare
    cdef int64_t i, bucket
    cdef int64_t shift = sort.shift
    cdef uint64_t item
    cdef uint32_t place
    for i in range(stripe * STRIPE_ROWS, min(sort.rows.n, (stripe + 1) * STRIPE_ROWS)):
        item = keyed[i]
        bucket = bucket_of[item >> shift]
        place = places[bucket]
        places[bucket] = place + 1
        items[place] = item


cdef void refine(uint64_t* items, uint64_t* spare, int64_t count) noexcept nogil:
    """Order a bucket by the leading bits in which its keys differ."""
    cdef uint32_t places[BUCKETS]
    cdef uint64_t item
    cdef uint64_t differing = 0
    cdef int64_t i
    cdef int bits = MIN_DIGIT_BITS
    cdef int top = ITEM_BITS
    for i in range(count):
        differing |= items[i] ^ items[0]
    if differing >> ROW_BITS == 0:
        return
    while differing >> (top - 1) == 0:
        top -= 1
    while bits < DIGIT_BITS and count >> bits > REFINED_BUCKET:
        bits += 1
    bits = min(bits, top - ROW_BITS)
    cdef int shift = top - bits
    cdef uint32_t buckets = 1 << bits
    cdef uint32_t start = 0
    cdef uint32_t size, bucket, place
    memset(places, 0, buckets * sizeof(uint32_t))
    for i in range(count):
        places[(items[i] >> shift) & (buckets - 1)] += 1
    for i in range(buckets):
        size = places[i]
        places[i] = start
        start += size
    for i in range(count):
        item = items[i]
        bucket = (item >> shift) & (buckets - 1)
        place = places[bucket]
        places[bucket] = place + 1
        spare[place] = item
    memcpy(items, spare, count * sizeof(uint64_t))
    start = 0
    for i in range(buckets):
        if places[i] - start > SMALL_BUCKET:
            refine(items + start, spare + start, places[i] - start)
        start = places[i]


cdef void finish_bucket(void* job, int64_t bucket, int worker) noexcept nogil:
    cdef Sort* sort = <Sort*>job
    cdef Rows rows = sort.rows[0]
    cdef int64_t i
    cdef int64_t start = sort.starts[bucket]
    cdef int64_t count = sort.starts[bucket + 1] - start
    cdef uint64_t* items = sort.items + start
    if count > SMALL_BUCKET:
        refine(items, sort.spare + start, count)
    for i in range(count):
        items[i] = index_of(&rows, <uint32_t>items[i])


cdef void place_buckets(Sort* sort, int64_t stripes) noexcept nogil:
    """Turn each stripe's counts into the places where its items go."""
    cdef int64_t stripe, bucket
    cdef uint32_t size
    cdef uint32_t start = 0
    for bucket in range(BUCKETS):
        sort.starts[bucket] = start
        for stripe in range(stripes):
            size = sort.places[stripe * BUCKETS + bucket]
            sort.places[stripe * BUCKETS + bucket] = start
            start += size
    sort.starts[BUCKETS] = start


cdef int64_t* curve_order(Arena* arena, const Rows* rows, uint64_t* spare) noexcept nogil:
    """Return an index for `rows`, which must be under 2 ** 32 of at most 16 columns. `spare` has an item for each."""
    cdef Context* context = arena.context
    cdef Arena temporary = new_arena(context)
    cdef int64_t n = rows.n
    cdef int64_t stripes = ceil_div(n, STRIPE_ROWS)
    cdef int prefix_bits = MIN_PREFIX_BITS
    while prefix_bits < MAX_PREFIX_BITS and n >> prefix_bits > ROWS_PER_PREFIX:
        prefix_bits += 1
    cdef Sort sort
    sort.rows = rows
    sort.shift = ITEM_BITS - prefix_bits
    sort.items = <uint64_t*>allocate(arena, n, sizeof(uint64_t))
    sort.spare = spare
    sort.places = <uint32_t*>allocate(&temporary, stripes * BUCKETS, sizeof(uint32_t))
    sort.bucket_of = <uint16_t*>allocate(&temporary, 1 << prefix_bits, sizeof(uint16_t))
    if not failed(context):
        lay_grid(&sort)
        lay_buckets(&sort)
    run_tasks(context, key_stripe, &sort, stripes, 3.0 * n)
    if not failed(context):
        place_buckets(&sort, stripes)
    run_tasks(context, deal_stripe, &sort, stripes, 2.0 * n)
    run_tasks(context, finish_bucket, &sort, BUCKETS, 4.0 * n)
    release(&temporary)
    return <int64_t*>sort.items
