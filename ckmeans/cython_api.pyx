"""The engine as other extensions call it: pointers in, arguments checked, statuses out. See cython_api.pxd."""

from libc.math cimport INFINITY, isfinite, ldexp
from libc.stdint cimport uintptr_t
from libc.string cimport memset

from ._core cimport write_means
from ._engine.kernel cimport kernel
from ._engine.rows.dtypes cimport FLOAT32, FLOAT64, itemsize, store_value
from ._engine.rows.views cimport Rows, cell_of, copy_row, dense_rows, weight_at
from ._engine.runtime cimport context
from ._engine.runtime.context cimport Context, fail, failed
from ._engine.runtime.memory cimport Arena, new_arena, new_doubles, new_flags, new_int32s, release
from ._engine.runtime.pool cimport new_context
from ._engine.seam cimport Source
from ._fit.options cimport GIVEN, Options, default_budget, default_options
from ._fit.restarts cimport Result, fit_rows

from ._data.checks import MAX_CLUSTERS, WEIGHT_RANGE

cdef int64_t MOST_CLUSTERS = MAX_CLUSTERS
cdef int64_t MOST_CELLS = 1 << 48  # more than memory can hold, and few enough that no size in bytes overflows
cdef double LEAST_WEIGHT = WEIGHT_RANGE[0], MOST_WEIGHT = WEIGHT_RANGE[1]


cdef const char* message(int status) noexcept nogil:
    if status == OK:
        return "success"
    if status == NO_MEMORY:
        return "not enough memory"
    if status == NOT_FINITE:
        return "the rows or the centres contain NaN or infinity"
    if status == TOO_WIDE:
        return "the rows are so far apart that their sum overflows float64"
    if status == BAD_SIZE:
        return "n, d or k is below 1 or too large, or there are more clusters to find than rows"
    if status == BAD_POINTER:
        return "a pointer is NULL where that is not allowed, or is not aligned for its type"
    if status == BAD_WEIGHT:
        return "a weight is negative or not finite, or the largest is outside 1e-100 to 1e100"
    if status == BAD_LABEL:
        return "a label is outside 0 to k - 1"
    if status == BAD_OPTION:
        return "threads, runs or max_iter is below 1, or tol is negative or not finite"
    return "unknown status"


# One call: its checks, its memory and its status

cdef struct Call:
    Context context
    Arena arena
    Rows rows
    int64_t k


cdef inline bint aligned(const void* pointer, size_t size) noexcept nogil:
    return <uintptr_t>pointer % size == 0


cdef inline bint usable(const void* pointer, size_t size) noexcept nogil:
    return pointer != NULL and aligned(pointer, size)


cdef bint sound_weights(const Rows* rows) noexcept nogil:
    cdef double largest = 0
    cdef int64_t i
    for i in range(rows.n):
        if not rows.sample_weight[i] >= 0:
            return False
        largest = max(largest, rows.sample_weight[i])
    return LEAST_WEIGHT <= largest <= MOST_WEIGHT


cdef bint sound_labels(const int32_t* labels, int64_t n, int64_t k) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        if not 0 <= labels[i] < k:
            return False
    return True


cdef bint finite_rows(const Rows* rows) noexcept nogil:
    cdef int64_t j
    for j in range(rows.n * rows.d):
        if not isfinite(cell_of(rows, rows.data, j)):
            return False
    return True


cdef int begin(Call* call, Rows rows, const void* centers, int64_t k, int threads) noexcept nogil:
    """Check what every function takes. Nothing needs to be released until the call takes memory."""
    cdef size_t cell = itemsize(rows.dtype)
    if min(rows.n, rows.d, k) < 1 or k > MOST_CLUSTERS or rows.d > MOST_CELLS // max(rows.n, k):
        return BAD_SIZE
    if not (usable(rows.data, cell) and usable(centers, cell) and aligned(rows.sample_weight, 8)):
        return BAD_POINTER
    if threads < 1 and threads != DEFAULT:
        return BAD_OPTION
    if rows.sample_weight != NULL and not sound_weights(&rows):
        return BAD_WEIGHT
    call.context = new_context(max(threads, 0))
    call.arena = new_arena(&call.context)
    call.rows = rows
    call.k = k
    return OK


cdef int finish(Call* call) noexcept nogil:
    release(&call.arena)
    if call.context.status == context.OK:
        return OK
    if call.context.status == context.NO_MEMORY:
        return NO_MEMORY
    return TOO_WIDE if call.context.status == context.TOO_WIDE and finite_rows(&call.rows) else NOT_FINITE


cdef double* new_centers(Call* call) noexcept nogil:
    """The engine's centres are float64 whatever the rows are."""
    return new_doubles(&call.arena, call.k * call.rows.d)


cdef double* read_centers(Call* call, const void* centers) noexcept nogil:
    cdef double* wide = new_centers(call)
    cdef int64_t j
    for j in range(0 if wide == NULL else call.k * call.rows.d):
        wide[j] = cell_of(&call.rows, centers, j)
        if not isfinite(wide[j]):
            fail(&call.context, context.NOT_FINITE)
    return wide


cdef void write_centers(const Call* call, const double* wide, int64_t start, int64_t stop, void* out) noexcept nogil:
    cdef int64_t j
    for j in range(start * call.rows.d, stop * call.rows.d):
        store_value(out, call.rows.dtype, j, wide[j])


# The five operations, for either precision

cdef int assign_any(Rows rows, const void* centers, int64_t k, int threads, int32_t* labels) noexcept nogil:
    cdef Call call
    cdef int status = begin(&call, rows, centers, k, threads)
    if status != OK:
        return status
    if not usable(labels, 4):
        return BAD_POINTER
    cdef double* wide = read_centers(&call, centers)
    if not failed(&call.context):
        kernel().assign(&call.context, rows, wide, k, default_budget(&rows), labels)
    return finish(&call)


cdef int update_any(
    Rows rows, const int32_t* labels, int64_t k, int threads, void* centers, double* totals,
) noexcept nogil:
    cdef Call call
    cdef Source source
    cdef int64_t i, c
    cdef int status = begin(&call, rows, centers, k, threads)
    if status != OK:
        return status
    if not (usable(labels, 4) and aligned(totals, 8)):
        return BAD_POINTER
    if not sound_labels(labels, rows.n, k):
        return BAD_LABEL

    # The engine sums each cluster about a point near it. `centers` may hold anything, so take a member.
    cdef double* members = new_centers(&call)
    cdef char* seen = new_flags(&call.arena, k)
    if failed(&call.context):
        return finish(&call)
    memset(members, 0, 8 * k * rows.d)
    memset(seen, False, k)
    for i in range(rows.n):
        if not seen[labels[i]] and weight_at(&rows, i) > 0:
            seen[labels[i]] = True
            copy_row(&rows, i, members + labels[i] * rows.d)

    kernel().prepare(&call.context, rows, k, 0, &source)
    kernel().step_with_labels(&source, members, labels)
    cdef double* means = new_centers(&call)
    if not failed(&call.context):
        write_means(&source, means)
    for c in range(0 if failed(&call.context) else k):
        if seen[c]:
            write_centers(&call, means, c, c + 1, centers)
        if totals != NULL:
            totals[c] = source.stats.weights[c]
    source.dispose(&source)
    return finish(&call)


cdef int sse_any(
    Rows rows, const void* centers, int64_t k, const int32_t* labels, int threads, double* sse,
) noexcept nogil:
    cdef Call call
    cdef Source source
    cdef int32_t* nearest
    cdef int status = begin(&call, rows, centers, k, threads)
    if status != OK:
        return status
    if not (aligned(labels, 4) and usable(sse, 8)):
        return BAD_POINTER
    if labels != NULL and not sound_labels(labels, rows.n, k):
        return BAD_LABEL
    cdef double* wide = read_centers(&call, centers)
    if labels == NULL:
        labels = nearest = new_int32s(&call.arena, rows.n)
        if not failed(&call.context):
            kernel().assign(&call.context, rows, wide, k, default_budget(&rows), nearest)
    kernel().prepare(&call.context, rows, k, 0, &source)
    kernel().step_with_labels(&source, wide, labels)
    if not failed(&call.context):
        sse[0] = ldexp(source.stats.sse, source.stats.exponent)
    source.dispose(&source)
    return finish(&call)


cdef int seed_any(Rows rows, int64_t k, uint64_t seed, int threads, void* centers) noexcept nogil:
    cdef Call call
    cdef int status = begin(&call, rows, centers, k, threads)
    if status != OK:
        return status
    if k > rows.n:
        return BAD_SIZE
    if not finite_rows(&rows):  # seeding leaves them for the first assignment to find, and here none follows
        return NOT_FINITE
    cdef double* wide = new_centers(&call)
    if not failed(&call.context):
        kernel().seed(&call.context, rows, k, &seed, wide)
    if not failed(&call.context):
        write_centers(&call, wide, 0, k, centers)
    return finish(&call)


cdef int fit_any(
    Rows rows, int64_t k, const void* start, int64_t runs, int64_t max_iter, double tol, uint64_t seed, int threads,
    void* centers, int32_t* labels, double* sse, int64_t* iterations, int64_t* found,
) noexcept nogil:
    cdef Call call
    cdef Result result
    cdef Options options = default_options(k)
    cdef int status = begin(&call, rows, centers, k, threads)
    if status != OK:
        return status
    if k > rows.n:
        return BAD_SIZE
    if not (aligned(start, itemsize(rows.dtype)) and aligned(labels, 4)):
        return BAD_POINTER
    if not (aligned(sse, 8) and aligned(iterations, 8) and aligned(found, 8)):
        return BAD_POINTER
    options.runs, options.seed = runs, seed
    options.max_iter = options.max_iter if max_iter == DEFAULT else max_iter
    options.tol = options.tol if tol == DEFAULT else tol
    if options.runs < 1 or options.max_iter < 1 or not 0 <= options.tol < INFINITY:
        return BAD_OPTION

    if start != NULL:
        options.start, options.given, options.runs = GIVEN, read_centers(&call, start), 1
        options.search = options.renumber = False
    result.centers = new_centers(&call)
    result.labels = labels if labels != NULL else new_int32s(&call.arena, rows.n)
    if failed(&call.context):
        return finish(&call)
    fit_rows(&call.context, rows, &options, &result)
    release(&result.arena)
    if not failed(&call.context):
        write_centers(&call, result.centers, 0, k, centers)
        if sse != NULL:
            sse[0] = result.sse
        if iterations != NULL:
            iterations[0] = result.iterations
        if found != NULL:
            found[0] = result.k
    return finish(&call)


# The exported names

cdef int assign_f32(
    const float* X, int64_t n, int64_t d, const float* centers, int64_t k, int threads, int32_t* labels,
) noexcept nogil:
    return assign_any(dense_rows(X, FLOAT32, n, d, NULL), centers, k, threads, labels)


cdef int assign_f64(
    const double* X, int64_t n, int64_t d, const double* centers, int64_t k, int threads, int32_t* labels,
) noexcept nogil:
    return assign_any(dense_rows(X, FLOAT64, n, d, NULL), centers, k, threads, labels)


cdef int update_f32(
    const float* X, int64_t n, int64_t d, const double* weights, const int32_t* labels, int64_t k, int threads,
    float* centers, double* totals,
) noexcept nogil:
    return update_any(dense_rows(X, FLOAT32, n, d, weights), labels, k, threads, centers, totals)


cdef int update_f64(
    const double* X, int64_t n, int64_t d, const double* weights, const int32_t* labels, int64_t k, int threads,
    double* centers, double* totals,
) noexcept nogil:
    return update_any(dense_rows(X, FLOAT64, n, d, weights), labels, k, threads, centers, totals)


cdef int sse_f32(
    const float* X, int64_t n, int64_t d, const double* weights, const float* centers, int64_t k,
    const int32_t* labels, int threads, double* sse,
) noexcept nogil:
    return sse_any(dense_rows(X, FLOAT32, n, d, weights), centers, k, labels, threads, sse)


cdef int sse_f64(
    const double* X, int64_t n, int64_t d, const double* weights, const double* centers, int64_t k,
    const int32_t* labels, int threads, double* sse,
) noexcept nogil:
    return sse_any(dense_rows(X, FLOAT64, n, d, weights), centers, k, labels, threads, sse)


cdef int seed_f32(
    const float* X, int64_t n, int64_t d, const double* weights, int64_t k, uint64_t seed, int threads, float* centers,
) noexcept nogil:
    return seed_any(dense_rows(X, FLOAT32, n, d, weights), k, seed, threads, centers)


cdef int seed_f64(
    const double* X, int64_t n, int64_t d, const double* weights, int64_t k, uint64_t seed, int threads,
    double* centers,
) noexcept nogil:
    return seed_any(dense_rows(X, FLOAT64, n, d, weights), k, seed, threads, centers)


cdef int fit_f32(
    const float* X, int64_t n, int64_t d, const double* weights, int64_t k, const float* start, int64_t runs,
    int64_t max_iter, double tol, uint64_t seed, int threads,
    float* centers, int32_t* labels, double* sse, int64_t* iterations, int64_t* found,
) noexcept nogil:
    cdef Rows rows = dense_rows(X, FLOAT32, n, d, weights)
    return fit_any(rows, k, start, runs, max_iter, tol, seed, threads, centers, labels, sse, iterations, found)


cdef int fit_f64(
    const double* X, int64_t n, int64_t d, const double* weights, int64_t k, const double* start, int64_t runs,
    int64_t max_iter, double tol, uint64_t seed, int threads,
    double* centers, int32_t* labels, double* sse, int64_t* iterations, int64_t* found,
) noexcept nogil:
    cdef Rows rows = dense_rows(X, FLOAT64, n, d, weights)
    return fit_any(rows, k, start, runs, max_iter, tol, seed, threads, centers, labels, sse, iterations, found)
