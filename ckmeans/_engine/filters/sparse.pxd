# The filter for sparse rows: |c|² - 2 x·c in float64, at a cost of k for each stored value.
#
# It reads a table of the centres with a line for each column in use. docs/error-bounds.md derives its slack.

from libc.math cimport INFINITY, NAN, isfinite
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..rows.dtypes cimport FLOAT32, FLOAT64, DType, computed_type, itemsize, load_float, store_value
from ..rows.exact cimport RESCALE, scaling_by, squared_length, uncommon_square
from ..rows.neighbours cimport Neighbour, NeighbourTable, neighbour_room
from ..rows.sparse_exact cimport SparseProblem, set_centers, sparse_distance, sparse_nearest
from ..rows.views cimport Rows, SparseRows, row_at, sparse_value
from ..runtime.arithmetic cimport ceil_div, round_up
from ..runtime.context cimport NOT_FINITE, Context, fail, failed
from ..runtime.memory cimport Arena, new_doubles, new_int32s, new_int64s
from ..runtime.pool cimport Task, run_tasks
from ..runtime.scratch cimport (
    Layout, Scratch, carve, carve_doubles, carve_int32s, measuring_layout, new_scratch, worker_layout,
)
from ..runtime.simd cimport (
    LANES, d_fma, d_le, d_load, d_mul, d_set, d_store, i_load_bytes, i_lt, i_set, i_store_masked, prefetch, vd,
)
from ..runtime.vectors cimport DOUBLE_LANES, MASK_BITS, numbers_from, pop_lowest_bit
from .error_bounds cimport MAX_SPARSE_NORM, sparse_slack, sparse_threshold


cdef enum:
    SPARSE_BATCH = 128  # rows in a task
    STRIP_COLUMNS = 2048  # of a vector of centres, which stay in the second-level cache from their norms to their lines
    VALUES_AHEAD = 24  # whose lines are being fetched: the table outgrows the cache, and short rows stall on it
    SPARSE_TILE_VECTORS = 4  # of centres, whose scores stay in registers
    SPARSE_TILE = SPARSE_TILE_VECTORS * DOUBLE_LANES


cdef struct SparseFilter:
    SparseProblem* problem
    double slack
    int32_t* line_of  # d: each column's line in the table
    int32_t* column_of  # each line's column
    int64_t lines
    int64_t strips
    int64_t* strip_lines  # strips + 1: where each strip's lines start
    double* strip_norms  # strips x width: each strip's part in the centres' squared norms
    int64_t width  # k, in whole vectors
    double* table  # lines x width: -2 c, scaled
    bint in_range  # no centre's norm is near overflow
    Scratch scratch
    bint labelled  # `labels` hold the last step's, which most rows keep
    int32_t* labels  # one of these three is the result of the pass under way
    void* distances
    NeighbourTable neighbours
    double* products  # NULL, or filled with the labels: each row's scaled -2 x·c, or NaN if it is not known


cdef struct SparseLists:
    # One worker's scratch memory.
    double* scores  # width
    double* squares  # of the candidates
    int32_t* candidates
    Neighbour* neighbours
    int64_t* line_starts  # for each of a row's values


cdef inline SparseLists carve_sparse_lists(Layout* layout, const SparseFilter* sparse) noexcept nogil:
    cdef SparseLists lists
    lists.scores = carve_doubles(layout, sparse.width)
    lists.squares = carve_doubles(layout, sparse.width)
    lists.candidates = carve_int32s(layout, sparse.width)
    lists.neighbours = <Neighbour*>carve(layout, neighbour_room(sparse.width), sizeof(Neighbour))
    lists.line_starts = <int64_t*>carve(layout, sparse.problem.longest_row, sizeof(int64_t))
    return lists


cdef inline void open_sparse_filter(SparseFilter* sparse, Arena* arena, SparseProblem* problem) noexcept nogil:
    cdef Layout layout = measuring_layout()
    cdef unsigned used
    cdef int64_t strip, stop, j, line
    cdef int64_t lines = 0
    sparse.problem = problem
    sparse.slack = sparse_slack(problem.rows.d)
    sparse.width = round_up(problem.k, DOUBLE_LANES)
    sparse.labelled = False
    sparse.products = NULL
    sparse.line_of = new_int32s(arena, problem.rows.d)
    sparse.column_of = new_int32s(arena, problem.rows.d + LANES)
    sparse.strips = ceil_div(problem.rows.d, STRIP_COLUMNS)
    sparse.strip_lines = new_int64s(arena, sparse.strips + 1)
    sparse.strip_norms = new_doubles(arena, sparse.strips * sparse.width)
    if failed(arena.context):
        return
    for strip in range(sparse.strips):
        sparse.strip_lines[strip] = lines
        stop = min(problem.rows.d, (strip + 1) * STRIP_COLUMNS)
        for j from strip * STRIP_COLUMNS <= j < stop by LANES:
            used = i_lt(i_set(0), i_load_bytes(problem.column_used + j, <int>min(<int64_t>LANES, stop - j)))
            lines += i_store_masked(sparse.column_of + lines, used, numbers_from(j))
    sparse.strip_lines[sparse.strips] = lines
    for line in range(lines):
        sparse.line_of[sparse.column_of[line]] = <int32_t>line
    sparse.lines = lines
    sparse.table = new_doubles(arena, lines * sparse.width)
    carve_sparse_lists(&layout, sparse)
    sparse.scratch = new_scratch(arena, layout)


cdef inline void lay_out_strip(const SparseFilter* sparse, int64_t first, int64_t strip, DType dtype) noexcept nogil:
    """For the vector of centres from `first`. The last centre fills it up."""
    cdef const SparseProblem* problem = sparse.problem
    cdef int64_t start = strip * STRIP_COLUMNS
    cdef int64_t columns = min(<int64_t>STRIP_COLUMNS, problem.rows.d - start)
    cdef const char* centers[DOUBLE_LANES]
    cdef double factors[DOUBLE_LANES]
    cdef double* out
    cdef int64_t lane, line, j
    for lane in range(DOUBLE_LANES):
        centers[lane] = <const char*>row_at(&problem.centers, min(first + lane, problem.k - 1))
        factors[lane] = -2 * problem.scale if first + lane < problem.k else 0
    for lane in range(min(<int64_t>DOUBLE_LANES, problem.k - first)):
        sparse.strip_norms[strip * sparse.width + first + lane] = squared_length(
            centers[lane] + start * itemsize(dtype), dtype, columns, problem.scale, STRIP_COLUMNS
        )
    for line in range(sparse.strip_lines[strip], sparse.strip_lines[strip + 1]):
        j = sparse.column_of[line]
        out = sparse.table + line * sparse.width + first
        for lane in range(DOUBLE_LANES):
            out[lane] = load_float(centers[lane], dtype, j) * factors[lane]


cdef inline void table_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef SparseFilter sparse = (<SparseFilter*>job)[0]
    cdef int64_t first = task // sparse.strips * DOUBLE_LANES
    if sparse.problem.centers.dtype == FLOAT32:
        lay_out_strip(&sparse, first, task % sparse.strips, FLOAT32)
    else:
        lay_out_strip(&sparse, first, task % sparse.strips, FLOAT64)


cdef inline void add_up_norms(SparseFilter* sparse) noexcept nogil:
    """A centre that is not finite fails the call."""
    cdef const SparseProblem* problem = sparse.problem
    cdef const Rows* centers = &problem.centers
    cdef const double* zeros = problem.dense_rows[0].values
    cdef double norm
    cdef int64_t c, strip
    sparse.in_range = True
    for c in range(problem.k):
        norm = 0
        for strip in range(sparse.strips):
            norm += sparse.strip_norms[strip * sparse.width + c]
        problem.center_norms[c] = norm
        if not norm < MAX_SPARSE_NORM:
            sparse.in_range = False
            norm = uncommon_square(row_at(centers, c), centers.dtype, zeros, centers.d, scaling_by(1 / RESCALE))
            if not isfinite(norm):
                fail(problem.context, NOT_FINITE)
    for c in range(problem.k, sparse.width):
        problem.center_norms[c] = INFINITY


cdef inline void pass_over_rows(SparseFilter* sparse, Rows centers, const int32_t* rank, Task task) noexcept nogil:
    """Lay out the centres, in one pass over them, and run a task for each batch of rows."""
    cdef SparseProblem* problem = sparse.problem
    cdef Context* context = problem.context
    cdef int64_t n = problem.rows.n
    if failed(context):
        return
    set_centers(problem, centers, rank)
    cdef double nanoseconds = problem.k * (0.2 * problem.rows.d + 0.5 * sparse.lines)
    run_tasks(context, table_task, sparse, sparse.strips * sparse.width // DOUBLE_LANES, nanoseconds)
    if failed(context):
        return
    add_up_norms(sparse)
    run_tasks(context, task, sparse, ceil_div(n, SPARSE_BATCH), (n + problem.rows.starts[n]) * (2 + 0.1 * problem.k))


# Scores

cdef inline void score_sparse_tile(
    const SparseFilter* sparse, int64_t i, const SparseLists* lists, int64_t c, int vectors
) noexcept nogil:
    cdef const SparseProblem* problem = sparse.problem
    cdef int64_t first = problem.rows.starts[i]
    cdef const double* line
    cdef vd totals[SPARSE_TILE_VECTORS]
    cdef vd value
    cdef int64_t at
    cdef int v
    for v in range(vectors):
        totals[v] = d_mul(d_load(problem.center_norms + c + v * DOUBLE_LANES), d_set(1 - sparse.slack))
    for at in range(problem.rows.starts[i + 1] - first):
        line = sparse.table + lists.line_starts[at] + c
        value = d_set(sparse_value(&problem.rows, first + at) * problem.scale)
        for v in range(vectors):
            totals[v] = d_fma(d_load(line + v * DOUBLE_LANES), value, totals[v])
    for v in range(vectors):
        d_store(lists.scores + c + v * DOUBLE_LANES, totals[v])


cdef inline void score_sparse_row(const SparseFilter* sparse, int64_t i, const SparseLists* lists) noexcept nogil:
    """(1 - slack) |c|² - 2 x·c for each centre. With (1 - slack) |x|², that is below the exact square."""
    cdef const SparseRows* rows = &sparse.problem.rows
    cdef const int32_t* columns = rows.columns
    cdef const int32_t* line_of = sparse.line_of
    cdef const double* table = sparse.table
    cdef const double* ahead
    cdef int64_t width = sparse.width
    cdef int64_t first = rows.starts[i]
    cdef int64_t last = rows.starts[rows.n] - 1
    cdef int64_t at, c, vectors
    for at in range(rows.starts[i + 1] - first):
        lists.line_starts[at] = line_of[columns[first + at]] * width
        ahead = table + line_of[columns[min(first + at + VALUES_AHEAD, last)]] * width
        for c from 0 <= c < min(width, <int64_t>SPARSE_TILE) by DOUBLE_LANES:
            prefetch(ahead + c)
    for c from 0 <= c < width by SPARSE_TILE:
        vectors = (width - c) // DOUBLE_LANES
        if vectors >= SPARSE_TILE_VECTORS:  # each count is compiled on its own
            score_sparse_tile(sparse, i, lists, c, SPARSE_TILE_VECTORS)
        elif vectors == 3:
            score_sparse_tile(sparse, i, lists, c, 3)
        elif vectors == 2:
            score_sparse_tile(sparse, i, lists, c, 2)
        else:
            score_sparse_tile(sparse, i, lists, c, 1)


cdef inline double scored_product(const SparseFilter* sparse, const SparseLists* lists, int64_t c) noexcept nogil:
    """The scaled -2 x·c of the row that was scored last."""
    return lists.scores[c] - sparse.problem.center_norms[c] * (1 - sparse.slack)


cdef inline double sparse_product(const SparseFilter* sparse, int64_t i, int64_t c) noexcept nogil:
    """The scaled -2 x·c of one row and one centre."""
    cdef const SparseRows* rows = &sparse.problem.rows
    cdef double value
    cdef double product = 0
    cdef int64_t at
    for at in range(rows.starts[i], rows.starts[i + 1]):
        value = sparse_value(rows, at) * sparse.problem.scale
        product += sparse.table[sparse.line_of[rows.columns[at]] * sparse.width + c] * value
    return product


cdef inline int64_t list_rivals(
    const SparseFilter* sparse, int64_t i, int64_t best, const SparseLists* lists
) noexcept nogil:
    """List the centres that may be as near to a scored row as `best` is, itself included, and count them."""
    cdef const SparseProblem* problem = sparse.problem
    cdef vd threshold = d_set(
        sparse_threshold(lists.scores[best], problem.row_norms[i], problem.center_norms[best], sparse.slack)
    )
    cdef uint64_t near
    cdef int64_t first, c
    cdef int64_t count = 0
    for first from 0 <= first < problem.k by MASK_BITS:  # few masks have a bit, so they are joined before the test
        near = 0
        for c from first <= c < min(first + MASK_BITS, problem.k) by DOUBLE_LANES:
            near |= <uint64_t>d_le(d_load(lists.scores + c), threshold) << (c - first)
        while near:
            lists.candidates[count] = <int32_t>(first + pop_lowest_bit(&near))
            count += 1
    return count


cdef inline int64_t list_candidates(const SparseFilter* sparse, int64_t i, const SparseLists* lists) noexcept nogil:
    """List the centres that may be the nearest to a row, and count them."""
    cdef const double* scores = lists.scores
    cdef int64_t k = sparse.problem.k
    cdef int64_t c
    cdef int64_t best = 0
    if not sparse.in_range:
        for c in range(k):
            lists.candidates[c] = <int32_t>c
        return k
    score_sparse_row(sparse, i, lists)
    if sparse.labelled and list_rivals(sparse, i, sparse.labels[i], lists) == 1:
        return 1
    cdef double least = scores[0]
    for c in range(1, k):
        best = c if scores[c] < least else best
        least = scores[c] if scores[c] < least else least
    return list_rivals(sparse, i, best, lists)


# Passes

cdef inline void sparse_label_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef const SparseFilter* sparse = <SparseFilter*>job
    cdef Layout layout = worker_layout(sparse.scratch, worker)
    cdef SparseLists lists = carve_sparse_lists(&layout, sparse)
    cdef int64_t i, count
    for i in range(task * SPARSE_BATCH, min(sparse.problem.rows.n, (task + 1) * SPARSE_BATCH)):
        count = list_candidates(sparse, i, &lists)
        if count == 1:
            sparse.labels[i] = lists.candidates[0]
        else:
            sparse.labels[i] = sparse_nearest(sparse.problem, i, lists.candidates, count, lists.squares, worker)
        if sparse.products != NULL:
            sparse.products[i] = scored_product(sparse, &lists, sparse.labels[i]) if sparse.in_range else NAN


cdef inline void sparse_distance_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef const SparseFilter* sparse = <SparseFilter*>job
    cdef const SparseProblem* problem = sparse.problem
    cdef Layout layout = worker_layout(sparse.scratch, worker)
    cdef SparseLists lists = carve_sparse_lists(&layout, sparse)
    cdef double distance
    cdef int64_t i, c
    for i in range(task * SPARSE_BATCH, min(problem.rows.n, (task + 1) * SPARSE_BATCH)):
        score_sparse_row(sparse, i, &lists)
        for c in range(problem.k):
            distance = sparse_distance(problem, i, c, scored_product(sparse, &lists, c), worker)
            store_value(sparse.distances, computed_type(problem.rows.dtype), i * problem.k + c, distance)


cdef inline void label_sparse_rows(
    SparseFilter* sparse, Rows centers, const int32_t* rank, int32_t* labels
) noexcept nogil:
    """The next call must get these `labels` back, unless `labelled` is cleared."""
    sparse.labels = labels
    pass_over_rows(sparse, centers, rank, sparse_label_task)
    sparse.labelled = True


cdef inline void measure_sparse_rows(SparseFilter* sparse, Rows centers, void* distances) noexcept nogil:
    sparse.distances = distances
    pass_over_rows(sparse, centers, NULL, sparse_distance_task)
