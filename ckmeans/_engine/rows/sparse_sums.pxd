# The stats of clusters of sparse rows. A cluster whose members changed is summed afresh, in row order, by one task.
#
# It reports means in place of sums. It needs them for the SSE, and the rows may be so wide that dividing again on one
# thread would take a fifth of an iteration.

from libc.math cimport isfinite, ldexp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..runtime.arithmetic cimport exponent_of
from ..runtime.context cimport TOO_WIDE, fail, failed
from ..runtime.memory cimport Arena, new_doubles, new_flags, new_int32s, new_int64s, zero_doubles
from ..runtime.pool cimport run_tasks
from ..runtime.simd cimport prefetch
from .dtypes cimport FLOAT64, itemsize
from .exact cimport MIN_KEPT_SHARE
from .labels cimport NO_LABEL
from .loaders cimport prefetch_bytes
from .sparse_exact cimport SparseProblem, scaled_square
from .stats cimport ClusterStats
from .views cimport SparseRows, row_at, sparse_value, sparse_weight


cdef enum:
    MEMBERS_AHEAD = 8  # whose values are being fetched; where those lie is fetched as far ahead again
    PREFETCHED_VALUES = 32  # of each
    COLUMNS_PER_STORED = 8  # dividing a value by itself costs about as much as so many columns in a vector
    MAX_WEIGHT_EXPONENT = 1000  # keeps the scale of weights finite, even for a subnormal total


cdef struct SparseSums:
    const SparseProblem* problem
    ClusterStats* stats
    int32_t* previous  # n: the labels of the step before, or NO_LABEL
    int64_t* members  # the rows that have weight, by cluster
    int64_t* starts  # k + 2: where each cluster's members start
    char* changed  # k
    double* errors  # k: SSE
    double* offsets  # d for each worker


cdef inline void open_sparse_sums(
    SparseSums* sums, Arena* arena, const SparseProblem* problem, ClusterStats* stats
) noexcept nogil:
    cdef int64_t d = problem.rows.d
    cdef int64_t k = problem.k
    sums.problem = problem
    sums.stats = stats
    sums.previous = new_int32s(arena, problem.rows.n)
    sums.members = new_int64s(arena, problem.rows.n)
    sums.starts = new_int64s(arena, k + 2)
    sums.changed = new_flags(arena, k)
    sums.errors = new_doubles(arena, k)
    sums.offsets = new_doubles(arena, arena.context.threads * d)
    stats.weights = new_doubles(arena, k)
    stats.origins = new_doubles(arena, k * d)
    stats.sum_scale = 0
    stats.scatter = new_doubles(arena, k)
    stats.exponent = problem.exponent


cdef inline void restart_sparse_sums(const SparseSums* sums) noexcept nogil:
    memset(sums.previous, NO_LABEL, sums.problem.rows.n * sizeof(int32_t))  # every byte of -1 is -1
    memset(sums.changed, True, sums.problem.k)


cdef inline void list_members(const SparseSums* sums, const int32_t* labels) noexcept nogil:
    """Sort the rows by counting, and note which clusters changed."""
    cdef SparseRows rows = sums.problem.rows
    cdef int64_t* starts = sums.starts
    cdef int32_t* previous = sums.previous
    cdef int64_t i, c
    cdef int64_t moved = 0
    memset(starts, 0, (sums.problem.k + 2) * sizeof(int64_t))
    for i in range(rows.n):
        if sparse_weight(&rows, i) > 0:
            starts[labels[i] + 2] += 1
            if labels[i] != previous[i]:
                sums.changed[labels[i]] = True
                if previous[i] != NO_LABEL:
                    sums.changed[previous[i]] = True
                previous[i] = labels[i]
                moved += 1
    for c in range(sums.problem.k):
        starts[c + 2] += starts[c + 1]
    for i in range(rows.n):
        if sparse_weight(&rows, i) > 0:
            sums.members[starts[labels[i] + 1]] = i
            starts[labels[i] + 1] += 1
    sums.stats.moved = moved


cdef inline void prefetch_members(const SparseSums* sums, int64_t member) noexcept nogil:
    cdef const SparseRows* rows = &sums.problem.rows
    cdef int64_t later = sums.members[member + 2 * MEMBERS_AHEAD]
    cdef int64_t first = rows.starts[sums.members[member + MEMBERS_AHEAD]]
    prefetch(rows.starts + later)
    prefetch(sums.problem.row_norms + later)
    prefetch_bytes(rows.columns + first, PREFETCHED_VALUES * sizeof(int32_t))
    prefetch_bytes(<const char*>rows.values + first * itemsize(rows.dtype), PREFETCHED_VALUES * sizeof(double))


cdef inline double weight_scale_of(const SparseSums* sums, int64_t c) noexcept nogil:
    """A power of two for a cluster's weights, so that extreme values times them neither overflow nor vanish."""
    cdef const double* sample_weight = sums.problem.rows.sample_weight
    cdef double total = 0
    cdef int64_t member
    if sums.problem.exponent == 0 or sample_weight == NULL:
        return 1
    for member in range(sums.starts[c], sums.starts[c + 1]):
        total += sample_weight[sums.members[member]]
    return ldexp(1, min(-exponent_of(total), <int>MAX_WEIGHT_EXPONENT))


cdef inline void divide_stored_columns(
    const SparseSums* sums, int64_t c, double divisor, double* spare
) noexcept nogil:
    """Divide a cluster's sums in the columns that its members store. `spare` has room for d values."""
    cdef SparseRows rows = sums.problem.rows
    cdef double* mean = sums.stats.origins + c * rows.d
    cdef int64_t member, at
    cdef int64_t count = 0
    for member in range(sums.starts[c], sums.starts[c + 1]):  # all are read first, since columns repeat
        for at in range(rows.starts[sums.members[member]], rows.starts[sums.members[member] + 1]):
            spare[count] = mean[rows.columns[at]] / divisor
            count += 1
    count = 0
    for member in range(sums.starts[c], sums.starts[c + 1]):
        for at in range(rows.starts[sums.members[member]], rows.starts[sums.members[member] + 1]):
            mean[rows.columns[at]] = spare[count]
            count += 1


cdef inline double average_members(const SparseSums* sums, int64_t c, double weight_scale, int worker) noexcept nogil:
    """Fill a cluster's weight and its mean. Return the weighted sum of its rows' norms."""
    cdef SparseRows rows = sums.problem.rows
    cdef double* mean = sums.stats.origins + c * rows.d
    cdef double weight
    cdef double cluster_weight = 0
    cdef double norms = 0
    cdef int64_t member, i, at, j
    cdef int64_t stored = 0
    zero_doubles(mean, rows.d)
    for member in range(sums.starts[c], sums.starts[c + 1]):
        if member + 2 * MEMBERS_AHEAD < sums.starts[c + 1]:
            prefetch_members(sums, member)
        i = sums.members[member]
        weight = sparse_weight(&rows, i)
        cluster_weight += weight
        norms += weight * sums.problem.row_norms[i]
        weight *= weight_scale
        stored += rows.starts[i + 1] - rows.starts[i]
        for at in range(rows.starts[i], rows.starts[i + 1]):
            mean[rows.columns[at]] += weight * sparse_value(&rows, at)
    sums.stats.weights[c] = cluster_weight
    if stored * COLUMNS_PER_STORED < rows.d:
        divide_stored_columns(sums, c, cluster_weight * weight_scale, sums.offsets + worker * rows.d)
    else:
        for j in range(rows.d):
            mean[j] /= cluster_weight * weight_scale
    return norms


cdef inline double scatter_about_mean(
    const SparseSums* sums, int64_t c, double weight_scale, double* offsets, double* stored
) noexcept nogil:
    """For a cluster that is tight beside its distance from 0: correct the mean, and sum direct differences from it.

    `stored` is d zeros, lent for the weight of the members that store each column. The others hold 0 there.
    """
    cdef SparseRows rows = sums.problem.rows
    cdef double* mean = sums.stats.origins + c * rows.d
    cdef double cluster_weight = sums.stats.weights[c]
    cdef double scale = sums.problem.scale
    cdef double gap, weight, unstored
    cdef double scatter = 0
    cdef int64_t member, i, at, j
    zero_doubles(offsets, rows.d)
    for member in range(sums.starts[c], sums.starts[c + 1]):
        i = sums.members[member]
        weight = sparse_weight(&rows, i)
        for at in range(rows.starts[i], rows.starts[i + 1]):
            j = rows.columns[at]
            offsets[j] += weight * weight_scale * (sparse_value(&rows, at) - mean[j])
            stored[j] += weight
    for j in range(rows.d):
        if stored[j] > 0:
            unstored = cluster_weight - stored[j]
            mean[j] += (offsets[j] - unstored * weight_scale * mean[j]) / (cluster_weight * weight_scale)
            scatter += unstored * (mean[j] * scale) * (mean[j] * scale)
            stored[j] = 0
    for member in range(sums.starts[c], sums.starts[c + 1]):
        i = sums.members[member]
        for at in range(rows.starts[i], rows.starts[i + 1]):
            gap = sparse_value(&rows, at) * scale - mean[rows.columns[at]] * scale
            scatter += sparse_weight(&rows, i) * gap * gap
    return scatter


cdef inline void sum_sparse_cluster(const SparseSums* sums, int64_t c, int worker) noexcept nogil:
    cdef const SparseProblem* problem = sums.problem
    cdef ClusterStats* stats = sums.stats
    cdef int64_t d = problem.rows.d
    cdef double* zeros = problem.dense_rows[worker].values
    cdef double weight_scale = weight_scale_of(sums, c)
    cdef double norms = average_members(sums, c, weight_scale, worker)
    if stats.weights[c] == 0:
        stats.scatter[c] = 0
        return
    stats.scatter[c] = norms - stats.weights[c] * scaled_square(problem, stats.origins + c * d, FLOAT64, zeros)
    if not isfinite(stats.scatter[c]):
        fail(problem.context, TOO_WIDE)
    elif stats.scatter[c] <= MIN_KEPT_SHARE * norms:
        stats.scatter[c] = scatter_about_mean(sums, c, weight_scale, sums.offsets + worker * d, zeros)


cdef inline void sparse_report_task(void* job, int64_t c, int worker) noexcept nogil:
    cdef const SparseSums* sums = <SparseSums*>job
    cdef const ClusterStats* stats = sums.stats
    cdef int64_t d = sums.problem.rows.d
    cdef double square
    if sums.changed[c]:
        sum_sparse_cluster(sums, c, worker)
        sums.changed[c] = False
    sums.errors[c] = 0
    if stats.weights[c] > 0:
        square = scaled_square(sums.problem, row_at(&sums.problem.centers, c), FLOAT64, stats.origins + c * d)
        sums.errors[c] = stats.scatter[c] + stats.weights[c] * square


cdef inline void update_sparse_sums(SparseSums* sums, const int32_t* labels) noexcept nogil:
    cdef const SparseProblem* problem = sums.problem
    cdef int64_t c
    list_members(sums, labels)
    cdef double nanoseconds = problem.k * problem.rows.d + problem.rows.starts[problem.rows.n]
    run_tasks(problem.context, sparse_report_task, sums, problem.k, nanoseconds)
    if failed(problem.context):
        return
    sums.stats.sse = 0
    for c in range(problem.k):
        sums.stats.sse += sums.errors[c]
