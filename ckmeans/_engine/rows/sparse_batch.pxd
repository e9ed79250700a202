# The means and the SSE of a batch of labelled sparse rows, at a cost that follows their stored values.

from libc.math cimport NAN, isfinite, isnan
from libc.stdint cimport int32_t, int64_t

from ..runtime.context cimport TOO_WIDE, fail, failed
from ..runtime.memory cimport Arena, allocate, allocate_zeros, new_arena, new_doubles, new_int32s, new_int64s, release
from .batch cimport BatchClusters, Mean
from .dtypes cimport load_float
from .exact cimport MIN_KEPT_SHARE
from .sparse_exact cimport SparseProblem, scaled_square
from .views cimport SparseRows, row_at, sparse_value, sparse_weight


cdef enum:
    NO_MEMBER = -1


cdef struct ColumnSums:
    # Of the members of one cluster that store a column.
    double weight
    double origin  # the first one's value: sums about it lose no digits to an offset
    double offsets  # from the origin, each times its row's share in the cluster's weight


cdef struct SparseBatch:
    const SparseProblem* problem
    const int32_t* labels
    const double* products  # n: each row's scaled -2 x·c
    const int32_t* line_of  # for each column in use, its place in `sums`
    int64_t lines
    # `summarize_batch` makes the rest.
    ColumnSums* sums  # all zeros between clusters
    int64_t* firsts  # k: each cluster's first member, or NO_MEMBER
    int64_t* nexts  # n: the member after each


cdef inline void link_members(const SparseBatch* batch) noexcept nogil:
    cdef const SparseRows* rows = &batch.problem.rows
    cdef int64_t c, i
    for c in range(batch.problem.k):
        batch.firsts[c] = NO_MEMBER
    for i in range(rows.n - 1, -1, -1):
        if sparse_weight(rows, i) > 0:
            batch.nexts[i] = batch.firsts[batch.labels[i]]
            batch.firsts[batch.labels[i]] = i


cdef inline double weight_of_members(const SparseBatch* batch, int64_t c) noexcept nogil:
    cdef double total = 0
    cdef int64_t i = batch.firsts[c]
    while i != NO_MEMBER:
        total += sparse_weight(&batch.problem.rows, i)
        i = batch.nexts[i]
    return total


cdef inline int64_t add_members(const SparseBatch* batch, int64_t c, double total, int32_t* columns) noexcept nogil:
    """Fill the sums of the columns that a cluster's members store. List those, and count them."""
    cdef SparseRows rows = batch.problem.rows
    cdef const int32_t* line_of = batch.line_of
    cdef ColumnSums* all_sums = batch.sums
    cdef ColumnSums* sums
    cdef double weight, share, value
    cdef int64_t at, is_new
    cdef int64_t size = 0
    cdef int64_t i = batch.firsts[c]
    while i != NO_MEMBER:
        weight = sparse_weight(&rows, i)
        share = weight / total
        for at in range(rows.starts[i], rows.starts[i + 1]):
            sums = &all_sums[line_of[rows.columns[at]]]
            value = sparse_value(&rows, at)
            is_new = sums.weight == 0  # a branch would be mispredicted
            columns[size] = rows.columns[at]
            size += is_new
            sums.origin += value * is_new
            sums.offsets += share * (value - sums.origin)
            sums.weight += weight
        i = batch.nexts[i]
    return size


cdef inline void take_mean(
    const SparseBatch* batch, double total, const int32_t* columns, int64_t size, double* values
) noexcept nogil:
    """It clears the sums."""
    cdef ColumnSums* sums
    cdef int64_t at
    for at in range(size):
        sums = &batch.sums[batch.line_of[columns[at]]]
        values[at] = sums.weight / total * sums.origin + sums.offsets
        sums[0] = ColumnSums(weight=0, origin=0, offsets=0)
        if not isfinite(values[at]):
            fail(batch.problem.context, TOO_WIDE)


cdef inline double sse_by_products(const SparseBatch* batch, int64_t c) noexcept nogil:
    """A cluster's, or NaN if that has lost too many digits."""
    cdef const SparseProblem* problem = batch.problem
    cdef double both_norms
    cdef double norms = 0
    cdef double sse = 0
    cdef int64_t i = batch.firsts[c]
    while i != NO_MEMBER:
        both_norms = problem.row_norms[i] + problem.center_norms[c]
        norms += sparse_weight(&problem.rows, i) * both_norms
        sse += sparse_weight(&problem.rows, i) * (both_norms + batch.products[i])
        i = batch.nexts[i]
    return sse if sse > MIN_KEPT_SHARE * norms else NAN


cdef inline double sse_by_differences(
    const SparseBatch* batch, int64_t c, double total, const int32_t* columns, int64_t size
) noexcept nogil:
    """Of a cluster whose sums are filled, in one walk over its centre."""
    cdef const SparseProblem* problem = batch.problem
    cdef const SparseRows* rows = &problem.rows
    cdef const void* center = row_at(&problem.centers, c)
    cdef double* listed = problem.dense_rows[0].values  # the centre, in the listed columns
    cdef double scale = problem.scale
    cdef double unstored, gap
    cdef double sse = 0
    cdef int64_t at, j
    for at in range(size):
        j = columns[at]
        listed[j] = load_float(center, problem.centers.dtype, j)
        unstored = total - batch.sums[batch.line_of[j]].weight
        if unstored > 0:
            sse += unstored * (listed[j] * scale) * (listed[j] * scale)
    sse += total * scaled_square(problem, center, problem.centers.dtype, listed)
    cdef int64_t i = batch.firsts[c]
    while i != NO_MEMBER:
        for at in range(rows.starts[i], rows.starts[i + 1]):
            gap = sparse_value(rows, at) * scale - listed[rows.columns[at]] * scale
            sse += sparse_weight(rows, i) * gap * gap
        i = batch.nexts[i]
    for at in range(size):
        listed[columns[at]] = 0
    return sse


cdef inline void summarize_batch(Arena* arena, SparseBatch batch, bint with_means, BatchClusters* out) noexcept nogil:
    """Without means, only the SSE and its exponent are of use."""
    cdef const SparseProblem* problem = batch.problem
    cdef Arena scratch = new_arena(arena.context)
    batch.sums = <ColumnSums*>allocate_zeros(&scratch, batch.lines, sizeof(ColumnSums))
    batch.firsts = new_int64s(&scratch, problem.k)
    batch.nexts = new_int64s(&scratch, problem.rows.n)
    cdef int64_t most = min(problem.k, problem.rows.n)
    cdef int64_t room = min(problem.rows.starts[problem.rows.n], most * batch.lines) + 1  # `add_members` writes ahead
    cdef int32_t* numbers = new_int32s(arena, most)
    cdef double* weights = new_doubles(arena, most)
    cdef double* values = new_doubles(arena, room)
    cdef double* spare = new_doubles(arena, room)
    cdef int32_t* columns = new_int32s(arena, room)
    cdef Mean* means = <Mean*>allocate(arena, most, sizeof(Mean))
    cdef double total, sse
    cdef int64_t c, size
    out[0] = BatchClusters(count=0, numbers=numbers, weights=weights, means=means, sse=0, exponent=problem.exponent)
    if failed(arena.context):
        release(&scratch)
        return
    link_members(&batch)
    for c in range(problem.k):
        if batch.firsts[c] == NO_MEMBER:
            continue
        sse = sse_by_products(&batch, c)
        if with_means or isnan(sse):
            total = weight_of_members(&batch, c)
            size = add_members(&batch, c, total, columns)
            if isnan(sse):
                sse = sse_by_differences(&batch, c, total, columns, size)
            take_mean(&batch, total, columns, size, values)
            numbers[out.count] = <int32_t>c
            weights[out.count] = total
            means[out.count] = Mean(values=values, columns=columns, size=size, spare=spare)
            out.count += 1
            values += size
            spare += size
            columns += size
        out.sse += sse
    release(&scratch)
