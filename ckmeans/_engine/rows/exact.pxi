# The reference that every filter defers to: direct differences in float64, rounded alike on every CPU.

ctypedef fused real:
    float
    double

# A squared distance outside this range may have lost digits, and is taken again at another scale.
cdef double LEAST_SQUARE = 1e-280
cdef double MOST_SQUARE = 1e300
cdef double RESCALE = ldexp(1, 600)

cdef int64_t CELLS_BETWEEN_POLLS = 1 << 22  # of exact distances: a few milliseconds


cdef inline vd load8(const real* x, int64_t left) noexcept nogil:
    """The next 8 values, or those that are left and then zeros."""
    if real is float:
        return d_widen(x) if left >= 8 else d_widen_some(x, <int>left)
    else:
        return d_load(x) if left >= 8 else d_load_some(x, <int>left)


cdef inline vd difference(const real* x, const double* c, int64_t left, double shrink, double grow) noexcept nogil:
    if shrink == 1 and grow == 1:
        return d_sub(load8(x, left), load8(c, left))
    return d_mul(d_sub(d_mul(load8(x, left), d_set(shrink)), d_mul(load8(c, left), d_set(shrink))), d_set(grow))


cdef inline double squared(const real* x, const double* c, int64_t d, double shrink, double grow) noexcept nogil:
    cdef vd totals[4]
    cdef vd gap, total = d_set(0)
    cdef int64_t j = 0
    cdef int part
    if d >= 32:
        for part in range(4):
            totals[part] = total
        while j + 32 <= d:
            for part in range(4):
                gap = difference(x + j + 8 * part, c + j + 8 * part, 8, shrink, grow)
                totals[part] = d_add(totals[part], d_mul(gap, gap))
            j += 32
        total = d_add(d_add(totals[0], totals[1]), d_add(totals[2], totals[3]))
    while j < d:
        gap = difference(x + j, c + j, d - j, shrink, grow)
        total = d_add(total, d_mul(gap, gap))
        j += 8
    return d_sum(total)


cdef double squared_scaled(
    const void* row, DType dtype, const double* c, int64_t d, double shrink, double grow
) noexcept nogil:
    if dtype == FLOAT32:
        return squared(<const float*>row, c, d, shrink, grow)
    return squared(<const double*>row, c, d, shrink, grow)


cdef inline double squared_to(
    const void* row, DType dtype, const double* c, int64_t d, double shrink, double grow
) noexcept nogil:
    if shrink != 1 or grow != 1:
        return squared_scaled(row, dtype, c, d, shrink, grow)
    if dtype == FLOAT32:
        return squared(<const float*>row, c, d, 1, 1)
    return squared(<const double*>row, c, d, 1, 1)


cdef double distance_to(const void* row, DType dtype, const double* c, int64_t d) noexcept nogil:
    """The Euclidean distance at any magnitude. It is 0 only between equal points."""
    cdef double square = squared_to(row, dtype, c, d, 1, 1)
    if square < LEAST_SQUARE:
        return sqrt(squared_scaled(row, dtype, c, d, 1, RESCALE)) / RESCALE
    if square > MOST_SQUARE:
        return sqrt(squared_scaled(row, dtype, c, d, 1 / RESCALE, 1)) * RESCALE
    return sqrt(square)


cdef struct Judge:
    # What it takes to settle a row's label exactly.
    Context* context
    Rows rows
    int64_t k
    const double* centers
    const int32_t* rank
    const int32_t* everyone  # 0, 1, ... k - 1
    int64_t tied


cdef inline int64_t closest(
    Judge* judge, const void* row, const int32_t* candidates, int64_t count, double* squares, double shrink, double grow
) noexcept nogil:
    cdef int64_t i, equals = 0, best = 0, d = judge.rows.d
    cdef double square, least = INFINITY
    for i in range(count):
        square = squared_to(row, judge.rows.dtype, judge.centers + candidates[i] * d, d, shrink, grow)
        squares[i] = square
        least = square if square < least else least
    for i in range(count):  # without branches, which would be mispredicted
        equals += squares[i] == least
        best = max(best, i * (squares[i] == least))
    if equals > 1:
        if not os_read(&judge.tied):
            os_swap(&judge.tied, 1)
        for i in range(count):
            if squares[i] == least and judge.rank[candidates[i]] < judge.rank[candidates[best]]:
                best = i
    return best


cdef bint on_one_center(
    const Judge* judge, const void* row, int64_t center, const double* squares, int64_t count
) noexcept nogil:
    """Whether the row equals this centre and is clear of the others, whose squares then need no other scale."""
    cdef int64_t i, near = 0, d = judge.rows.d
    for i in range(count):
        near += squares[i] < LEAST_SQUARE
    return near == 1 and squared_scaled(row, judge.rows.dtype, judge.centers + center * d, d, 1, RESCALE) == 0


cdef int64_t settle(
    Judge* judge, int64_t position, const int32_t* candidates, int64_t count, double* squares, double* unit
) noexcept nogil:
    """Return the place in `candidates` of the nearest to a row. Their distances are sqrt(squares) * unit."""
    cdef const void* row = row_at(&judge.rows, position)
    cdef int64_t best = closest(judge, row, candidates, count, squares, 1, 1)
    unit[0] = 1
    if not (
        LEAST_SQUARE <= squares[best] <= MOST_SQUARE or on_one_center(judge, row, candidates[best], squares, count)
    ):
        unit[0] = 1 / RESCALE if squares[best] < LEAST_SQUARE else RESCALE
        best = closest(judge, row, candidates, count, squares, min(1.0, 1 / unit[0]), max(1.0, 1 / unit[0]))
        if not isfinite(squares[best]):
            fail(judge.context, NOT_FINITE)
    return best


cdef inline bint same_rows(const Rows* rows, int64_t a, int64_t b) noexcept nogil:
    return memcmp(row_at(rows, a), row_at(rows, b), rows.d * itemsize(rows.dtype)) == 0


cdef inline void fetch_row(const Rows* rows, int64_t position) noexcept nogil:
    """Start loading a row. The CPU follows on by itself along a long one."""
    cdef const char* row = <const char*>row_at(rows, position)
    cdef int64_t at, size = min(rows.d * itemsize(rows.dtype), 4096)
    prefetch(row)
    if size > 32:
        for at in range(64, size, 64):
            prefetch(row + at)
        prefetch(row + size - 1)
