"""Order rows of a few columns along Morton's Z curve, so that runs of rows lie in small boxes.

An item is a 32-bit key over a 32-bit row number. Items are dealt into buckets of about equal size, and each
bucket again by its keys' leading bits, only until buckets are small: the order within a few rows does not matter.
"""

from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .views cimport Rows, cell_of, index_of, row_at
from ..runtime.arithmetic cimport ceil_div
from ..runtime.context cimport Context, failed
from ..runtime.memory cimport Arena, allocate, new_arena, release
from ..runtime.pool cimport run_tasks


cdef enum:
    MAX_COLUMNS = 16
    DIGIT_BITS = 10  # so that the buckets' write positions stay in the first-level cache
    BUCKETS = 1 << DIGIT_BITS
    SMALL_BUCKET = 32  # half a leaf
    STRIPE_ROWS = 1 << 15
    SAMPLE = 1024  # rows that set the grid's extent
    TRIMMED = 8  # of which so many at each end of a column may lie outside it


cdef struct Sort:
    const Rows* rows
    double low[MAX_COLUMNS]
    double cells_per_unit
    double last_cell
    int key_bits
    uint32_t spread[256]  # a byte's bits, d places apart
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


cdef void lay_grid(Sort* sort) noexcept nogil:
    """Square cells over the rows' extent, less outliers, which go to the outermost cells."""
    cdef const Rows* rows = sort.rows
    cdef double values[SAMPLE]
    cdef double least[TRIMMED]
    cdef double most[TRIMMED]
    cdef double low, high, margin, extent = 0
    cdef int64_t i, j, count = min(rows.n // 8 + 1, <int64_t>SAMPLE)
    for j in range(rows.d):
        low, high = INFINITY, -INFINITY
        for i in range(count):
            values[i] = cell_of(rows, row_at(rows, i * rows.n // count), j)
            low, high = min(low, values[i]), max(high, values[i])
        for i in range(TRIMMED):
            least[i] = most[i] = INFINITY
        for i in range(count):
            if low < values[i] < high:  # either may mark missing data, in any number of rows
                keep_least(least, values[i])
                keep_least(most, -values[i])
        margin = -most[TRIMMED - 1] - least[TRIMMED - 1]
        if margin > 0:
            low, high = max(low, least[TRIMMED - 1] - margin), min(high, margin - most[TRIMMED - 1])
        sort.low[j], extent = low, max(extent, high - low)
    cdef int bits = <int>min(16, 32 // rows.d)
    sort.key_bits = bits * <int>rows.d
    sort.last_cell = (1 << bits) - 1
    sort.cells_per_unit = sort.last_cell / extent if extent > 0 and isfinite(extent) else 0
    for i in range(256):
        sort.spread[i] = 0
        for j in range(min(8, bits)):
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
        key |= <uint64_t>sort.spread[cell & 255] << j
        if rows.d < 4:
            key |= <uint64_t>sort.spread[cell >> 8] << (j + 8 * rows.d)
    return key << (64 - sort.key_bits)


cdef void lay_buckets(Sort* sort) noexcept nogil:
    """Cut the curve where the sampled rows lie, so that a crowded corner does not make one long task."""
    cdef const Rows* rows = sort.rows
    cdef int64_t i, cells = <int64_t>1 << (64 - sort.shift), count = min(rows.n // 32, <int64_t>BUCKETS - 1)
    cdef uint16_t sampled, before = 0
    memset(sort.bucket_of, 0, 2 * cells)
    for i in range(count):
        sort.bucket_of[key_of(sort, rows, row_at(rows, i * rows.n // count)) >> sort.shift] += 1
    for i in range(cells):
        sampled = sort.bucket_of[i]
        sort.bucket_of[i] = before + sampled // 2
        before += sampled


cdef void key_stripe(void* job, int64_t stripe, int worker) noexcept nogil:
    cdef Sort* sort = <Sort*>job
    cdef Rows rows = sort.rows[0]
    cdef uint32_t* counts = sort.places + stripe * BUCKETS
    cdef uint64_t* items = sort.spare
    cdef int64_t i
    memset(counts, 0, 4 * BUCKETS)
    for i in range(stripe * STRIPE_ROWS, min(rows.n, (stripe + 1) * STRIPE_ROWS)):
        items[i] = key_of(sort, &rows, row_at(&rows, i)) | <uint64_t>i
        counts[sort.bucket_of[items[i] >> sort.shift]] += 1


cdef void deal_stripe(void* job, int64_t stripe, int worker) noexcept nogil:
    cdef Sort* sort = <Sort*>job
    cdef uint32_t* places = sort.places + stripe * BUCKETS
    cdef const uint16_t* bucket_of = sort.bucket_of
    cdef uint64_t* items = sort.items
    cdef const uint64_t* keyed = sort.spare
    cdef int64_t i, bucket, shift = sort.shift
    cdef uint64_t item
    cdef uint32_t place
    for i in range(stripe * STRIPE_ROWS, min(sort.rows.n, (stripe + 1) * STRIPE_ROWS)):
        item = keyed[i]
        bucket = bucket_of[item >> shift]
        place = places[bucket]
        places[bucket], items[place] = place + 1, item


cdef void refine(uint64_t* items, uint64_t* spare, int64_t count) noexcept nogil:
    """Order a bucket by the leading bits in which its keys differ."""
    cdef uint32_t places[BUCKETS]
    cdef uint64_t item, differing = 0
    cdef int64_t i
    cdef int bits = 2, top = 64
    for i in range(count):
        differing |= items[i] ^ items[0]
    if differing >> 32 == 0:
        return
    while differing >> (top - 1) == 0:
        top -= 1
    while bits < DIGIT_BITS and count >> bits > SMALL_BUCKET // 8:
        bits += 1
    bits = min(bits, top - 32)
    cdef int shift = top - bits
    cdef uint32_t buckets = 1 << bits, start = 0, size, bucket, place
    memset(places, 0, 4 * buckets)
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
        places[bucket], spare[place] = place + 1, item
    memcpy(items, spare, 8 * count)
    start = 0
    for i in range(buckets):
        if places[i] - start > SMALL_BUCKET:
            refine(items + start, spare + start, places[i] - start)
        start = places[i]


cdef void finish_bucket(void* job, int64_t bucket, int worker) noexcept nogil:
    cdef Sort* sort = <Sort*>job
    cdef Rows rows = sort.rows[0]
    cdef int64_t i, start = sort.starts[bucket], count = sort.starts[bucket + 1] - start
    cdef uint64_t* items = sort.items + start
    if count > SMALL_BUCKET:
        refine(items, sort.spare + start, count)
    for i in range(count):
        items[i] = index_of(&rows, <uint32_t>items[i])


cdef int64_t* curve_order(Context* context, Arena* arena, const Rows* rows, void* spare) noexcept nogil:
    """Return an index for `rows`, which must be under 2 ** 32 of at most 16 columns. `spare` has 8 bytes for each."""
    cdef Sort sort
    cdef Arena temporary = new_arena(context)
    cdef int64_t stripe, bucket, n = rows.n, stripes = ceil_div(n, STRIPE_ROWS)
    cdef uint32_t size, start = 0
    sort.rows = rows
    sort.items = <uint64_t*>allocate(arena, n, sizeof(uint64_t))
    sort.spare = <uint64_t*>spare
    sort.places = <uint32_t*>allocate(&temporary, 4 * stripes * BUCKETS, 1)
    sort.shift = 56
    while sort.shift > 46 and n >> (64 - sort.shift) > 8:
        sort.shift -= 1
    sort.bucket_of = <uint16_t*>allocate(&temporary, 2 << (64 - sort.shift), 1)
    if not failed(context):
        lay_grid(&sort)
        lay_buckets(&sort)
    run_tasks(context, key_stripe, &sort, stripes, 3.0 * n)
    if not failed(context):
        for bucket in range(BUCKETS):
            sort.starts[bucket] = start
            for stripe in range(stripes):
                size = sort.places[stripe * BUCKETS + bucket]
                sort.places[stripe * BUCKETS + bucket] = start
                start += size
        sort.starts[BUCKETS] = start
    run_tasks(context, deal_stripe, &sort, stripes, 2.0 * n)
    run_tasks(context, finish_bucket, &sort, BUCKETS, 4.0 * n)
    release(&temporary)
    return <int64_t*>sort.items
