# Sparse rows: their nearest centres and distances, at a cost of k for each stored value.
#
# The filter is |c|² - 2 x·c in float64, over a table of the centres with a row for each column in use. Near-ties get
# the very squares that the dense row would, so labels do not depend on how X is stored.

from libc.stdlib cimport qsort

cdef enum:
    SPARSE_BATCH = 128  # rows or columns in a task
    VALUES_AHEAD = 24  # whose table rows are being fetched: the table outgrows the cache, and short rows stall on it
    MOST_THIN_VALUES = 2048  # of a centre that is walked by its values, not by its columns
    SPARSE_EXPONENT = 300  # values are scaled to within 2 ** ±this, so that weighted squares fit in float64

cdef double TAME_SQUARE = 1e290
cdef double LEAST_KEPT_SHARE = 2.0 ** -14  # a difference of squares that keeps less has lost 4 of its 16 digits


cdef struct SparseScratch:
    double* row  # d: all zeros between uses
    double* scores  # padded k
    int32_t* candidates  # k
    int64_t* places  # of a row's columns in the table
    int32_t* columns  # a row's, in order


cdef struct Sparse:
    Context* context
    SparseRows rows
    int64_t k
    int exponent
    double scale  # 2 ** (-exponent / 2), on every square and product of the filter
    double slack  # their rounding and the exact code's, as a share of |x|² + |c|²
    double* row_norms  # n, squared
    int32_t* slots  # d: each column's row in the table
    int32_t* used  # each table row's column
    int64_t depth  # of the table
    double* table  # depth x padded k: -2 c
    double* norms  # padded k, squared
    bint tame  # no norm is near overflow
    int64_t thin_room
    int32_t* thin  # k x thin_room: the columns where a centre is not 0
    int64_t* thin_counts  # k, or -1 for a centre with too many
    SparseScratch* scratch  # for each worker
    bint labelled  # `labels` hold the last step's, which most rows keep
    const double* centers  # this and the rest are the arguments and results of the pass under way
    const int32_t* rank
    int32_t* labels
    void* distances
    int64_t tied


cdef inline double value_at(const SparseRows* rows, int64_t at) noexcept nogil:
    return (<const float*>rows.values)[at] if rows.dtype == FLOAT32 else (<const double*>rows.values)[at]


cdef void measure_sparse(Sparse* sparse, double* largest, int64_t* longest) noexcept nogil:
    """Take the rows' norms, and mark the columns in use."""
    cdef SparseRows rows = sparse.rows
    cdef int32_t* slots = sparse.slots
    cdef int64_t i, at
    cdef double value, norm, most = 0, scale = sparse.scale
    for i in range(rows.n):
        norm = 0
        for at in range(rows.starts[i], rows.starts[i + 1]):
            value = fabs(value_at(&rows, at)) * scale
            norm, most = norm + value * value, max(most, value)
            slots[rows.columns[at]] = 1
        sparse.row_norms[i] = norm
        longest[0] = max(longest[0], rows.starts[i + 1] - rows.starts[i])
        if norm != norm or most == INFINITY:
            fail(sparse.context, NOT_FINITE)
    largest[0] = most


cdef void open_sparse(Sparse* sparse, Context* context, Arena* arena, SparseRows rows, int64_t k) noexcept nogil:
    cdef int64_t j, longest = 0, d = rows.d, width = round_up(k, 8)
    cdef double largest
    cdef int power
    cdef SparseScratch* scratch
    memset(sparse, 0, sizeof(Sparse))
    sparse.context, sparse.rows, sparse.k, sparse.scale, sparse.slack = context, rows, k, 1, ldexp(d + 64, -51)
    sparse.thin_room = min(<int64_t>MOST_THIN_VALUES, d // 16)
    sparse.row_norms = new_doubles(arena, rows.n)
    sparse.slots = <int32_t*>allocate(arena, 8 * d, 1)
    sparse.used = sparse.slots + d
    sparse.norms = new_doubles(arena, width)
    sparse.thin = new_int32s(arena, k * (sparse.thin_room + 8))
    sparse.thin_counts = new_int64s(arena, k)
    sparse.scratch = <SparseScratch*>allocate(arena, context.threads, sizeof(SparseScratch))
    if failed(context):
        return
    memset(sparse.slots, 0, 4 * d)
    measure_sparse(sparse, &largest, &longest)
    frexp(largest, &power)
    power -= max(-SPARSE_EXPONENT, min(<int>SPARSE_EXPONENT, power))
    if power and not failed(context):
        sparse.exponent, sparse.scale = 2 * power, ldexp(1, -power)
        measure_sparse(sparse, &largest, &longest)
    for j in range(d):
        if sparse.slots[j]:
            sparse.slots[j], sparse.used[sparse.depth] = <int32_t>sparse.depth, <int32_t>j
            sparse.depth += 1
    sparse.table = new_doubles(arena, sparse.depth * width)
    for j in range(context.threads):
        scratch = &sparse.scratch[j]
        scratch.row = new_doubles(arena, d)
        scratch.scores = new_doubles(arena, width)
        scratch.candidates = new_int32s(arena, width)
        scratch.places = new_int64s(arena, longest)
        scratch.columns = new_int32s(arena, longest)
        if not failed(context):
            memset(scratch.row, 0, 8 * d)


# The centres

cdef void center_norm_task(void* job, int64_t c, int worker) noexcept nogil:
    cdef Sparse* sparse = <Sparse*>job
    cdef int64_t j = 0, count = 0, d = sparse.rows.d
    cdef const double* center = sparse.centers + c * d
    cdef int32_t* columns = sparse.thin + c * (sparse.thin_room + 8)
    cdef unsigned filled
    cdef vd values
    sparse.norms[c] = squared_to(center, FLOAT64, sparse.scratch[worker].row, d, sparse.scale, 1)
    while j < d and count <= sparse.thin_room:
        values = load8(center + j, d - j)
        filled = 255 & ~(d_le(values, d_set(0)) & d_le(d_set(0), values))
        while filled:
            columns[count] = <int32_t>(j + lowest_bit(filled))
            filled &= filled - 1
            count += 1
        j += 8
    sparse.thin_counts[c] = count if count <= sparse.thin_room else -1


cdef void table_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Sparse* sparse = <Sparse*>job
    cdef int64_t c, slot, first = task * SPARSE_BATCH, stop = min(sparse.depth, first + SPARSE_BATCH)
    cdef int64_t width = round_up(sparse.k, 8)
    cdef const int32_t* used = sparse.used
    cdef double* table = sparse.table
    cdef const double* center
    cdef double factor
    for c in range(width):
        center, factor = sparse.centers + min(c, sparse.k - 1) * sparse.rows.d, -2 * sparse.scale * (c < sparse.k)
        for slot in range(first, stop):
            table[slot * width + c] = center[used[slot]] * factor


cdef void pass_over_sparse(Sparse* sparse, const double* centers, Task task) noexcept nogil:
    """Lay out the centres, and run a task for each batch of rows."""
    cdef int64_t c, k = sparse.k, n = sparse.rows.n
    sparse.centers, sparse.tame, sparse.tied = centers, True, 0
    run_tasks(sparse.context, center_norm_task, sparse, k, 0.4 * k * sparse.rows.d)
    run_tasks(sparse.context, table_task, sparse, ceil_div(sparse.depth, SPARSE_BATCH), 0.8 * k * sparse.depth)
    if failed(sparse.context):
        return
    for c in range(round_up(k, 8)):
        if c < k:
            sparse.tame &= sparse.norms[c] < TAME_SQUARE
        else:
            sparse.norms[c] = INFINITY
    run_tasks(sparse.context, task, sparse, ceil_div(n, SPARSE_BATCH), (n + sparse.rows.starts[n]) * (2 + 0.1 * k))


# The filter

cdef inline void sparse_tile(
    const Sparse* sparse, int64_t i, SparseScratch* scratch, int64_t c, int vectors
) noexcept nogil:
    cdef int64_t at, first = sparse.rows.starts[i]
    cdef const double* entry
    cdef vd totals[4]
    cdef vd value
    cdef int v
    for v in range(vectors):
        totals[v] = d_mul(d_load(sparse.norms + c + 8 * v), d_set(1 - sparse.slack))
    for at in range(sparse.rows.starts[i + 1] - first):
        entry, value = sparse.table + scratch.places[at] + c, d_set(value_at(&sparse.rows, first + at) * sparse.scale)
        for v in range(vectors):
            totals[v] = d_fma(d_load(entry + 8 * v), value, totals[v])
    for v in range(vectors):
        d_store(scratch.scores + c + 8 * v, totals[v])


cdef void score_sparse_row(const Sparse* sparse, int64_t i, SparseScratch* scratch) noexcept nogil:
    """(1 - slack) |c|² - 2 x·c for each centre. With (1 - slack) |x|², that is below the exact square."""
    cdef int64_t at, c, first = sparse.rows.starts[i], width = round_up(sparse.k, 8)
    cdef int64_t last = sparse.rows.starts[sparse.rows.n] - 1
    cdef const int32_t* columns = sparse.rows.columns
    cdef const int32_t* slots = sparse.slots
    cdef int64_t* places = scratch.places
    cdef const double* ahead
    for at in range(sparse.rows.starts[i + 1] - first):
        places[at] = slots[columns[first + at]] * width
        ahead = sparse.table + slots[columns[min(first + at + VALUES_AHEAD, last)]] * width
        for c in range(0, min(width, 32), 8):
            prefetch(ahead + c)
    for c in range(0, width, 32):
        if width - c >= 32:
            sparse_tile(sparse, i, scratch, c, 4)
        elif width - c == 24:
            sparse_tile(sparse, i, scratch, c, 3)
        elif width - c == 16:
            sparse_tile(sparse, i, scratch, c, 2)
        else:
            sparse_tile(sparse, i, scratch, c, 1)


cdef inline int64_t rivals_of(const Sparse* sparse, int64_t i, int64_t best, SparseScratch* scratch) noexcept nogil:
    """List the centres that may be as near to a scored row as `best` is, itself included, and count them."""
    cdef double most = scratch.scores[best] + 2 * sparse.slack * (sparse.norms[best] + sparse.row_norms[i])
    cdef int64_t c, count = 0
    cdef uint64_t near = 0
    for c in range(0, sparse.k, 8):
        near |= <uint64_t>d_le(d_load(scratch.scores + c), d_set(most + LEAST_SQUARE)) << (c & 63)
        if c & 63 == 56 or c + 8 >= sparse.k:
            while near:
                scratch.candidates[count] = <int32_t>((c & ~63) + lowest_bit(near))
                near &= near - 1
                count += 1
    return count


cdef int64_t sparse_candidates(const Sparse* sparse, int64_t i, SparseScratch* scratch) noexcept nogil:
    """List the centres that may be the nearest to a row, and count them."""
    cdef const double* scores = scratch.scores
    cdef int64_t c, best = 0
    if not sparse.tame:
        for c in range(sparse.k):
            scratch.candidates[c] = <int32_t>c
        return sparse.k
    score_sparse_row(sparse, i, scratch)
    if sparse.labelled and rivals_of(sparse, i, sparse.labels[i], scratch) == 1:
        return 1
    cdef double least = scores[0]
    for c in range(1, sparse.k):
        best = c if scores[c] < least else best
        least = scores[c] if scores[c] < least else least
    return rivals_of(sparse, i, best, scratch)


# Exact squares

cdef int compare_columns(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


cdef int64_t unfold_row(const SparseRows* rows, int64_t i, SparseScratch* scratch) noexcept nogil:
    """Put a row in `scratch`, dense and as ordered columns, and count those. `clear_row` follows."""
    cdef int64_t at, count = rows.starts[i + 1] - rows.starts[i]
    cdef bint ordered = True
    for at in range(count):
        scratch.columns[at] = rows.columns[rows.starts[i] + at]
        scratch.row[scratch.columns[at]] = value_at(rows, rows.starts[i] + at)
        ordered &= at == 0 or scratch.columns[at - 1] < scratch.columns[at]
    if not ordered:
        qsort(scratch.columns, count, 4, compare_columns)
    return count


cdef inline void clear_row(SparseScratch* scratch, int64_t count) noexcept nogil:
    cdef int64_t at
    for at in range(count):
        scratch.row[scratch.columns[at]] = 0


cdef double unfolded_square(
    const Sparse* sparse, const SparseScratch* scratch, int64_t count, int64_t c
) noexcept nogil:
    """What `squared` gives, bit for bit. For a thin centre, it adds the same terms in the same lanes, less the zeros.

    That matters when rows are the starting centres: a row that shares no column with them ties with them all.
    """
    cdef int64_t j, a = 0, b = 0, d = sparse.rows.d, whole = d - d % 32, thin_count = sparse.thin_counts[c]
    cdef const double* center = sparse.centers + c * d
    if thin_count < 0 or count > sparse.thin_room:
        return squared_to(scratch.row, FLOAT64, center, d, 1, 1)
    cdef const int32_t* thin = sparse.thin + c * (sparse.thin_room + 8)
    cdef int64_t in_row, in_center
    cdef double gap
    cdef double lanes[64]  # 32 for the whole groups of columns, then one for each column that is left
    memset(lanes, 0, sizeof(lanes))
    while a < count or b < thin_count:
        in_row, in_center = scratch.columns[a] if a < count else d, thin[b] if b < thin_count else d
        j = min(in_row, in_center)
        gap = scratch.row[j] - center[j]
        lanes[(j & 31) + 32 * (j >= whole)] += gap * gap
        a, b = a + (in_row == j), b + (in_center == j)
    cdef vd total = d_add(d_add(d_load(lanes), d_load(lanes + 8)), d_add(d_load(lanes + 16), d_load(lanes + 24)))
    for j in range(32, 64, 8):
        total = d_add(total, d_load(lanes + j))
    return d_sum(total)


cdef int32_t settle_sparse(Sparse* sparse, int64_t i, SparseScratch* scratch, int64_t count) noexcept nogil:
    cdef int64_t at, best = 0, columns = unfold_row(&sparse.rows, i, scratch)
    cdef const int32_t* candidates = scratch.candidates
    cdef double* squares = scratch.scores
    cdef double unit
    cdef Judge judge
    memset(&judge, 0, sizeof(Judge))
    for at in range(count):
        squares[at] = unfolded_square(sparse, scratch, columns, candidates[at])
        if at and squares[at] <= squares[best]:
            judge.tied = squares[at] == squares[best]
            if not judge.tied or sparse.rank[candidates[at]] < sparse.rank[candidates[best]]:
                best = at
    if not LEAST_SQUARE <= squares[best] <= MOST_SQUARE:
        judge.context, judge.centers, judge.rank, judge.tied = sparse.context, sparse.centers, sparse.rank, 0
        judge.rows = dense_rows(scratch.row, FLOAT64, 1, sparse.rows.d, NULL)
        best = settle(&judge, 0, candidates, count, squares, &unit)
    if judge.tied and not os_read(&sparse.tied):
        os_swap(&sparse.tied, 1)
    clear_row(scratch, columns)
    return candidates[best]


cdef double sparse_distance(
    const Sparse* sparse, int64_t i, int64_t c, double product, SparseScratch* scratch
) noexcept nogil:
    """The distance from a row to a centre, given their scaled -2 x·c. Where that cancels, by direct differences."""
    cdef double norms = sparse.row_norms[i] + sparse.norms[c], square = norms + product
    if LEAST_KEPT_SHARE * norms + LEAST_SQUARE < square < INFINITY:
        return sqrt(square) / sparse.scale
    cdef int64_t d = sparse.rows.d, columns = unfold_row(&sparse.rows, i, scratch)
    square = unfolded_square(sparse, scratch, columns, c)
    cdef double distance = sqrt(square)
    if not LEAST_SQUARE <= square <= MOST_SQUARE and not (square == 0 and is_center(sparse, scratch, columns, c)):
        distance = distance_to(scratch.row, FLOAT64, sparse.centers + c * d, d)
    clear_row(scratch, columns)
    return distance


cdef bint is_center(const Sparse* sparse, const SparseScratch* scratch, int64_t count, int64_t c) noexcept nogil:
    """Whether the unfolded row equals a thin centre. It spares copies of a row a walk over every column."""
    cdef const double* center = sparse.centers + c * sparse.rows.d
    cdef int64_t at, filled = 0
    for at in range(count):
        if scratch.row[scratch.columns[at]] != center[scratch.columns[at]]:
            return False
        filled += center[scratch.columns[at]] != 0
    return filled == sparse.thin_counts[c]


# Passes

cdef void sparse_label_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Sparse* sparse = <Sparse*>job
    cdef SparseScratch* scratch = &sparse.scratch[worker]
    cdef int64_t i, count
    for i in range(task * SPARSE_BATCH, min(sparse.rows.n, (task + 1) * SPARSE_BATCH)):
        count = sparse_candidates(sparse, i, scratch)
        sparse.labels[i] = scratch.candidates[0] if count == 1 else settle_sparse(sparse, i, scratch, count)


cdef void sparse_distance_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Sparse* sparse = <Sparse*>job
    cdef SparseScratch* scratch = &sparse.scratch[worker]
    cdef int64_t i, c
    cdef double distance
    for i in range(task * SPARSE_BATCH, min(sparse.rows.n, (task + 1) * SPARSE_BATCH)):
        score_sparse_row(sparse, i, scratch)
        for c in range(sparse.k):
            distance = sparse_distance(sparse, i, c, scratch.scores[c] - sparse.norms[c] * (1 - sparse.slack), scratch)
            if sparse.rows.dtype == FLOAT32:
                (<float*>sparse.distances)[i * sparse.k + c] = <float>distance
            else:
                (<double*>sparse.distances)[i * sparse.k + c] = distance


cdef void assign_sparse(
    Context* context, SparseRows rows, const double* centers, int64_t k, int32_t* out
) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef Sparse sparse
    cdef int32_t c
    cdef int32_t* rank = new_int32s(&arena, k)
    open_sparse(&sparse, context, &arena, rows, k)
    if not failed(context):
        for c in range(k):
            rank[c] = c
        sparse.rank, sparse.labels = rank, out
        pass_over_sparse(&sparse, centers, sparse_label_task)
    release(&arena)


cdef void sparse_distances(
    Context* context, SparseRows rows, const double* centers, int64_t k, void* out
) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef Sparse sparse
    open_sparse(&sparse, context, &arena, rows, k)
    sparse.distances = out
    pass_over_sparse(&sparse, centers, sparse_distance_task)
    release(&arena)
