# Exact distances from sparse rows: the very squares that the dense row would get, so labels do not depend on how X
# is stored.

from libc.math cimport INFINITY, fabs, isfinite, isnan, ldexp, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memset

from ..runtime.arithmetic cimport exponent_of, round_up
from ..runtime.context cimport NOT_FINITE, Context, fail, failed
from ..runtime.memory cimport Arena, allocate, allocate_zeros, new_doubles, new_int32s, new_int64s, zero_doubles
from ..runtime.simd cimport count_bits, d_le, d_set, vd
from ..runtime.system cimport os_read, os_swap
from ..runtime.vectors cimport DOUBLE_LANES, MASK_BITS, pop_lowest_bit
from .dtypes cimport FLOAT32, FLOAT64, DType
from .exact cimport (
    MIN_KEPT_SHARE, MIN_SQUARE, SUM_WIDTH, Scaling, exact_distance, is_accurate, scaling_by, squared_distance,
    uncommon_square, unit_for, unscaled,
)
from .loaders cimport load_doubles
from .nearest cimport least_square, note_tie
from .views cimport Rows, SparseRows, cell_of, row_at, sparse_value


cdef enum:
    SPARSE_EXPONENT = 300  # values are scaled to within 2 ** ±this, so that weighted squares fit in float64
    MAX_SUPPORT = 2048  # values of a centre that is walked by them, not by its columns
    COLUMNS_PER_SUPPORT = 16  # a column in a vector costs about this share of a value by itself
    MAX_PACKED_RUNS = 256  # twice what two supports fill, if their columns fall evenly on the lanes
    NO_SUPPORT = -1


cdef struct DenseRow:
    # One worker's room to spread out a sparse row.
    double* values  # d: all zeros between uses
    int32_t* columns  # the row's, in order
    int64_t count
    double* packed  # for `sparse_square`; all zeros between uses


cdef struct SparseProblem:
    # Sparse rows, and the centres that they are being assigned to.
    Context* context
    SparseRows rows
    int64_t k
    int exponent
    double scale  # 2 ** (-exponent / 2), on every norm and product
    double* row_norms  # n, squared
    int64_t longest_row
    uint8_t* column_used  # d
    Rows centers  # float32 or float64
    const int32_t* rank
    int64_t tied
    double* center_norms  # k, squared; then infinities, up to a whole vector
    int64_t max_support
    int32_t* supports  # for each centre, the columns where it is not 0. Few are needed, so each is listed on first use
    int64_t* support_sizes  # k; NO_SUPPORT for a centre with too many, and until they are listed
    int64_t* supports_claimed  # k: some worker has begun to list them
    const double* zeros  # as many as `DenseRow.packed` has
    DenseRow* dense_rows  # for each worker


cdef inline double measure_rows(SparseProblem* problem) noexcept nogil:
    """Take the rows' norms, and mark the columns in use. Return the largest scaled value."""
    cdef SparseRows rows = problem.rows
    cdef uint8_t* used = problem.column_used
    cdef double scale = problem.scale
    cdef double value, norm, row_largest
    cdef double largest = 0
    cdef int64_t i, at
    for i in range(rows.n):
        norm = 0
        row_largest = 0  # apart, so that one row need not wait for the last
        for at in range(rows.starts[i], rows.starts[i + 1]):
            value = fabs(sparse_value(&rows, at)) * scale
            norm += value * value
            row_largest = max(row_largest, value)
            used[rows.columns[at]] = True
        largest = max(largest, row_largest)
        problem.row_norms[i] = norm
        problem.longest_row = max(problem.longest_row, rows.starts[i + 1] - rows.starts[i])
        if isnan(norm) or largest == INFINITY:
            fail(problem.context, NOT_FINITE)
    return largest


cdef inline int32_t* support_of(const SparseProblem* problem, int64_t c) noexcept nogil:
    return problem.supports + c * problem.max_support


cdef inline void open_sparse_problem(SparseProblem* problem, Arena* arena, SparseRows rows, int64_t k) noexcept nogil:
    cdef Context* context = arena.context
    cdef int64_t packed_size = min(rows.d, <int64_t>((MAX_PACKED_RUNS + 1) * SUM_WIDTH))
    cdef DenseRow* dense
    cdef int worker
    problem.context = context
    problem.rows = rows
    problem.k = k
    problem.exponent = 0
    problem.scale = 1
    problem.longest_row = 0
    problem.row_norms = new_doubles(arena, rows.n)
    problem.column_used = <uint8_t*>allocate_zeros(arena, rows.d, sizeof(uint8_t))
    problem.center_norms = new_doubles(arena, round_up(k, DOUBLE_LANES))
    problem.max_support = min(<int64_t>MAX_SUPPORT, rows.d // COLUMNS_PER_SUPPORT)
    problem.supports = new_int32s(arena, k * problem.max_support)
    problem.support_sizes = new_int64s(arena, k)
    problem.supports_claimed = new_int64s(arena, k)
    problem.zeros = <double*>allocate_zeros(arena, packed_size, sizeof(double))
    problem.dense_rows = <DenseRow*>allocate(arena, context.threads, sizeof(DenseRow))
    if failed(context):
        return
    cdef int power = exponent_of(measure_rows(problem))
    cdef int excess = power - max(-SPARSE_EXPONENT, min(<int>SPARSE_EXPONENT, power))
    if excess != 0 and not failed(context):
        problem.exponent = 2 * excess
        problem.scale = ldexp(1, -excess)
        measure_rows(problem)
    for worker in range(context.threads):
        dense = &problem.dense_rows[worker]
        dense.values = <double*>allocate_zeros(arena, rows.d, sizeof(double))
        dense.columns = new_int32s(arena, problem.longest_row)
        dense.packed = <double*>allocate_zeros(arena, packed_size, sizeof(double))


# The centres

cdef inline double scaled_square(
    const SparseProblem* problem, const void* a, DType dtype, const double* b
) noexcept nogil:
    return squared_distance(a, dtype, b, problem.rows.d, Scaling(shrink=problem.scale, grow=1))


cdef inline unsigned nonzero_lanes(const void* center, DType dtype, int64_t j, int64_t d) noexcept nogil:
    cdef vd values = load_doubles(center, dtype, j, d - j)
    return (d_le(values, d_set(0)) & d_le(d_set(0), values)) ^ ((1u << DOUBLE_LANES) - 1)


cdef inline int64_t list_support(
    const void* center, DType dtype, int64_t d, int64_t most, int32_t* columns
) noexcept nogil:
    """Listing mispredicts a branch for most values, so they are counted first."""
    cdef uint64_t nonzero
    cdef int64_t first, j
    cdef int64_t count = 0
    for j from 0 <= j < d by DOUBLE_LANES:
        count += count_bits(nonzero_lanes(center, dtype, j, d))
        if count > most:
            return NO_SUPPORT
    count = 0
    for first from 0 <= first < d by MASK_BITS:
        nonzero = 0
        for j from first <= j < min(first + MASK_BITS, d) by DOUBLE_LANES:
            nonzero |= <uint64_t>nonzero_lanes(center, dtype, j, d) << (j - first)
        while nonzero:
            columns[count] = <int32_t>(first + pop_lowest_bit(&nonzero))
            count += 1
    return count


cdef inline bint has_support(const SparseProblem* problem, int64_t c) noexcept nogil:
    """List it if nobody has. While another worker does, the answer is no, which costs only time."""
    cdef const void* center = row_at(&problem.centers, c)
    cdef int64_t size
    if not os_read(&problem.supports_claimed[c]) and not os_swap(&problem.supports_claimed[c], True):
        if problem.centers.dtype == FLOAT32:
            size = list_support(center, FLOAT32, problem.rows.d, problem.max_support, support_of(problem, c))
        else:
            size = list_support(center, FLOAT64, problem.rows.d, problem.max_support, support_of(problem, c))
        os_swap(&problem.support_sizes[c], size)
    return os_read(&problem.support_sizes[c]) != NO_SUPPORT


cdef inline void set_centers(SparseProblem* problem, Rows centers, const int32_t* rank) noexcept nogil:
    """The filter takes their norms, as it lays them out."""
    cdef int64_t c
    problem.centers = centers
    problem.rank = rank
    problem.tied = False
    for c in range(problem.k):
        problem.support_sizes[c] = NO_SUPPORT
        problem.supports_claimed[c] = False


# One row

cdef inline int compare_columns(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


cdef inline DenseRow spread_row(const SparseProblem* problem, int64_t i, int worker) noexcept nogil:
    """`clear_row` follows."""
    cdef const SparseRows* rows = &problem.rows
    cdef DenseRow row = problem.dense_rows[worker]
    cdef int64_t at
    cdef bint ordered = True
    row.count = rows.starts[i + 1] - rows.starts[i]
    for at in range(row.count):
        row.columns[at] = rows.columns[rows.starts[i] + at]
        row.values[row.columns[at]] = sparse_value(rows, rows.starts[i] + at)
        if at > 0 and row.columns[at - 1] > row.columns[at]:
            ordered = False
    if not ordered:
        qsort(row.columns, row.count, sizeof(int32_t), compare_columns)
    return row


cdef inline void clear_row(const DenseRow* row) noexcept nogil:
    cdef int64_t at
    for at in range(row.count):
        row.values[row.columns[at]] = 0


cdef inline int64_t pack_differences(const SparseProblem* problem, const DenseRow* row, int64_t c) noexcept nogil:
    """Put row - centre in `row.packed`, less most of its zeros, and return the length there.

    Each value keeps its lane and its turn in `sum_of_squares`. That needs a support for the centre, and too many
    values in one lane leave it undone: the result is then -1.
    """
    cdef int64_t d = problem.rows.d
    cdef int64_t whole = d - d % SUM_WIDTH
    cdef const void* center = row_at(&problem.centers, c)
    cdef const int32_t* support = support_of(problem, c)
    cdef int64_t support_size = problem.support_sizes[c]
    cdef int32_t filled[SUM_WIDTH]  # how many values each lane has
    cdef int64_t j, lane, in_row, in_center
    cdef int64_t a = 0
    cdef int64_t b = 0
    cdef int64_t runs = 0
    memset(filled, 0, sizeof(filled))
    while True:
        in_row = row.columns[a] if a < row.count else d
        in_center = support[b] if b < support_size else d
        j = min(in_row, in_center)
        if j >= whole:
            break
        lane = j & (SUM_WIDTH - 1)
        if filled[lane] == MAX_PACKED_RUNS:
            zero_doubles(row.packed, runs * SUM_WIDTH)
            return -1
        row.packed[filled[lane] * SUM_WIDTH + lane] = row.values[j] - cell_of(&problem.centers, center, j)
        filled[lane] += 1
        runs = max(runs, filled[lane])
        a += in_row == j  # branches would be mispredicted
        b += in_center == j
    if j == d:
        return runs * SUM_WIDTH
    for j in range(whole, d):
        row.packed[runs * SUM_WIDTH + j - whole] = row.values[j] - cell_of(&problem.centers, center, j)
    return runs * SUM_WIDTH + d - whole


cdef inline double square_by_supports(const SparseProblem* problem, const DenseRow* row, int64_t c) noexcept nogil:
    """The exact square, without a walk over every column where the centre is sparse too.

    That matters when rows are the starting centres: a row that shares no column with them ties with them all.
    """
    cdef int64_t d = problem.rows.d
    cdef int64_t length = -1
    if row.count <= problem.max_support and has_support(problem, c):
        length = pack_differences(problem, row, c)
    if length < 0:
        return squared_distance(row_at(&problem.centers, c), problem.centers.dtype, row.values, d, unscaled())
    cdef double square = squared_distance(row.packed, FLOAT64, problem.zeros, length, unscaled())
    zero_doubles(row.packed, length)
    return square


ctypedef double (*SparseSquarer)(const SparseProblem* problem, const DenseRow* row, int64_t c) noexcept nogil


cdef inline double sparse_square(const SparseProblem* problem, const DenseRow* row, int64_t c) noexcept nogil:
    cdef volatile SparseSquarer square = square_by_supports  # so that it is compiled once, not into each caller
    return square(problem, row, c)


cdef inline int32_t sparse_nearest(
    SparseProblem* problem, int64_t i, const int32_t* candidates, int64_t count, double* squares, int worker
) noexcept nogil:
    """The candidate that is nearest to row i."""
    cdef DenseRow row = spread_row(problem, i, worker)
    cdef const Rows* centers = &problem.centers
    cdef Scaling scaling
    cdef bint tied = False
    cdef int64_t at
    for at in range(count):
        squares[at] = sparse_square(problem, &row, candidates[at])
    cdef int64_t best = least_square(squares, candidates, count, problem.rank, &tied)
    if not is_accurate(squares[best]):
        scaling = scaling_by(1 / unit_for(squares[best]))
        for at in range(count):
            squares[at] = uncommon_square(
                row_at(centers, candidates[at]), centers.dtype, row.values, centers.d, scaling
            )
        tied = False
        best = least_square(squares, candidates, count, problem.rank, &tied)
        if not isfinite(squares[best]):
            fail(problem.context, NOT_FINITE)
    if tied:
        note_tie(&problem.tied)
    clear_row(&row)
    return candidates[best]


cdef inline bint equals_center(const SparseProblem* problem, const DenseRow* row, int64_t c) noexcept nogil:
    """Known only for a centre with a support. It spares copies of a row a walk over every column."""
    cdef const void* center = row_at(&problem.centers, c)
    cdef int64_t at, j
    cdef int64_t nonzero = 0
    for at in range(row.count):
        j = row.columns[at]
        if row.values[j] != cell_of(&problem.centers, center, j):
            return False
        if row.values[j] != 0:
            nonzero += 1
    return nonzero == os_read(&problem.support_sizes[c])


cdef inline double sparse_distance(
    const SparseProblem* problem, int64_t i, int64_t c, double product, int worker
) noexcept nogil:
    """The distance from a row to a centre, given their scaled -2 x·c. Where that cancels, by direct differences."""
    cdef double norms = problem.row_norms[i] + problem.center_norms[c]
    cdef double square = norms + product
    if MIN_KEPT_SHARE * norms + MIN_SQUARE < square < INFINITY:
        return sqrt(square) / problem.scale
    cdef DenseRow row = spread_row(problem, i, worker)
    square = sparse_square(problem, &row, c)
    cdef double distance = sqrt(square)
    if not is_accurate(square) and not (square == 0 and equals_center(problem, &row, c)):
        distance = exact_distance(row_at(&problem.centers, c), problem.centers.dtype, row.values, problem.rows.d)
    clear_row(&row)
    return distance
