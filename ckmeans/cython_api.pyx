"""The engine as other extensions call it: pointers in, arguments checked, statuses out. See cython_api.pxd."""

from libc.math cimport INFINITY, isfinite, ldexp
from libc.stdint cimport uintptr_t

from ._core cimport means_of
from ._engine.kernel cimport kernel
from ._engine.rows.dtypes cimport FLOAT32, FLOAT64, itemsize, load_value, store_value
from ._engine.rows.views cimport Rows, copy_row, dense_rows, weight_at
from ._engine.runtime cimport context
from ._engine.runtime.context cimport Context, failed
from ._engine.runtime.memory cimport Arena, allocate_zeros, new_arena, new_doubles, new_int32s, release
from ._engine.runtime.pool cimport new_context
from ._engine.seam cimport Source
from ._fit.options cimport AUTO_TOL, GIVEN, HIERARCHY, Options, default_budget, default_options
from ._fit.restarts cimport Result, fit_rows
from ._fit.starts cimport require_finite

from ._engine import limits

cdef int64_t MAX_CLUSTERS = limits.MAX_CLUSTERS
cdef int64_t MAX_CELLS = 1 << 48  # more than memory can hold, and few enough that no count of cells overflows
cdef double MIN_LARGEST_WEIGHT = limits.WEIGHT_RANGE[0]
cdef double MAX_WEIGHT = limits.WEIGHT_RANGE[1]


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
    return MIN_LARGEST_WEIGHT <= largest <= MAX_WEIGHT


cdef bint sound_labels(const int32_t* labels, int64_t n, int64_t k) noexcept nogil:
    cdef int64_t i
    for i in range(n):
        if not 0 <= labels[i] < k:
            return False
    return True


cdef bint finite_rows(const Rows* rows) noexcept nogil:
    cdef int64_t j
    for j in range(rows.n * rows.d):
        if not isfinite(load_value(rows.data, rows.dtype, j)):
            return False
    return True


cdef int begin(Call* call, Rows rows, const void* centers, int64_t k, int threads) noexcept nogil:
    """Check what every function takes. Nothing needs to be released until the call takes memory."""
    cdef size_t cell = itemsize(rows.dtype)
    if min(rows.n, rows.d, k) < 1 or k > MAX_CLUSTERS or rows.d > MAX_CELLS // max(rows.n, k):
        return BAD_SIZE
    if not (usable(rows.data, cell) and usable(centers, cell) and aligned(rows.sample_weight, sizeof(double))):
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
    cdef double* doubles = new_centers(call)
    cdef int64_t cell, cells = call.k * call.rows.d
    if doubles != NULL:
        for cell in range(cells):
            doubles[cell] = load_value(centers, call.rows.dtype, cell)
    require_finite(&call.context, doubles, cells)
    return doubles


cdef void write_center(const Call* call, const double* center, int64_t c, void* centers) noexcept nogil:
    cdef int64_t j, d = call.rows.d
    for j in range(d):
        store_value(centers, call.rows.dtype, c * d + j, center[j])


cdef void write_centers(const Call* call, const double* doubles, void* centers) noexcept nogil:
    cdef int64_t c
    for c in range(call.k):
        write_center(call, doubles + c * call.rows.d, c, centers)


# The five operations, for either precision

cdef int assign_any(Rows rows, const void* centers, int64_t k, int threads, int32_t* labels) noexcept nogil:
    cdef Call call
    cdef int status = begin(&call, rows, centers, k, threads)
    if status != OK:
        return status
    if not usable(labels, sizeof(int32_t)):
        return BAD_POINTER
    cdef double* doubles = read_centers(&call, centers)
    if not failed(&call.context):
        kernel().assign(&call.context, rows, doubles, k, default_budget(&rows), labels, NULL)
    return finish(&call)


cdef int update_any(
    Rows rows, const int32_t* labels, int64_t k, int threads, void* centers, double* totals,
) noexcept nogil:
    cdef Call call
    cdef Source source
    cdef int64_t c
    cdef int status = begin(&call, rows, centers, k, threads)
    if status != OK:
        return status
    if not (usable(labels, sizeof(int32_t)) and aligned(totals, sizeof(double))):
        return BAD_POINTER
    if not sound_labels(labels, rows.n, k):
        return BAD_LABEL

    cdef double* members = first_members(&call, labels)
    if failed(&call.context):
        return finish(&call)
    summarise(&call, members, labels, &source)
    cdef const double* means = means_of(&source, &call.arena)
    if not failed(&call.context):
        for c in range(k):
            if source.stats.weights[c] > 0:
                write_center(&call, means + c * rows.d, c, centers)
            if totals != NULL:
                totals[c] = source.stats.weights[c]
    source.dispose(&source)
    return finish(&call)


cdef double* first_members(Call* call, const int32_t* labels) noexcept nogil:
    """A row of each cluster. The engine sums about a point near the cluster, and the caller's centres may be unset."""
    cdef double* members = <double*>allocate_zeros(&call.arena, call.k * call.rows.d, sizeof(double))
    cdef char* seen = <char*>allocate_zeros(&call.arena, call.k, sizeof(char))
    cdef int64_t i
    if failed(&call.context):
        return NULL
    for i in range(call.rows.n):
        if not seen[labels[i]] and weight_at(&call.rows, i) > 0:
            seen[labels[i]] = True
            copy_row(&call.rows, i, members + labels[i] * call.rows.d)
    return members


cdef void summarise(Call* call, const double* centers, const int32_t* labels, Source* source) noexcept nogil:
    """Prepare `source`, with the statistics of these labels. It assigns no row, so it needs no budget for speed."""
    kernel().prepare(&call.context, call.rows, call.k, 0, source)
    kernel().step_with_labels(source, centers, labels)


cdef int sse_any(
    Rows rows, const void* centers, int64_t k, const int32_t* labels, int threads, double* sse,
) noexcept nogil:
    cdef Call call
    cdef Source source
    cdef int32_t* nearest
    cdef int status = begin(&call, rows, centers, k, threads)
    if status != OK:
        return status
    if not (aligned(labels, sizeof(int32_t)) and usable(sse, sizeof(double))):
        return BAD_POINTER
    if labels != NULL and not sound_labels(labels, rows.n, k):
        return BAD_LABEL
    cdef double* doubles = read_centers(&call, centers)
    if labels == NULL:
        nearest = new_int32s(&call.arena, rows.n)
        if not failed(&call.context):
            kernel().assign(&call.context, rows, doubles, k, default_budget(&rows), nearest, NULL)
        labels = nearest
    summarise(&call, doubles, labels, &source)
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
    cdef double* doubles = new_centers(&call)
    if not failed(&call.context):
        kernel().seed(&call.context, rows, k, &seed, doubles)
    if not failed(&call.context):
        write_centers(&call, doubles, centers)
    return finish(&call)


cdef struct FitOutputs:
    # All but `centers` may be NULL.
    void* centers
    int32_t* labels
    double* sse
    int64_t* iterations
    int64_t* found


cdef Options fit_options(int64_t k, int64_t runs, int64_t max_iter, double tol, uint64_t seed) noexcept nogil:
    cdef Options options = default_options(k)
    options.runs = runs
    options.seed = seed
    if max_iter != DEFAULT:
        options.max_iter = max_iter
    if tol != DEFAULT:
        options.tol = tol
    return options


cdef Options fast_options(int64_t k, uint64_t seed) noexcept nogil:
    cdef Options options = default_options(k)
    options.seed = seed
    options.start = HIERARCHY
    options.search = False
    options.thorough = False
    return options


cdef int fit_any(Rows rows, const void* start, Options options, int threads, FitOutputs out) noexcept nogil:
    cdef Call call
    cdef Result result
    cdef int status = begin(&call, rows, out.centers, options.k, threads)
    if status != OK:
        return status
    if options.k > rows.n:
        return BAD_SIZE
    if not (aligned(start, itemsize(rows.dtype)) and aligned(out.labels, sizeof(int32_t))):
        return BAD_POINTER
    if not aligned(out.sse, sizeof(double)):
        return BAD_POINTER
    if not (aligned(out.iterations, sizeof(int64_t)) and aligned(out.found, sizeof(int64_t))):
        return BAD_POINTER
    if options.runs < 1 or options.max_iter < 1 or not (options.tol == AUTO_TOL or 0 <= options.tol < INFINITY):
        return BAD_OPTION

    if start != NULL:  # one run of plain Lloyd iteration, whose centres keep their order
        options.start = GIVEN
        options.given = read_centers(&call, start)
        options.runs = 1
        options.search = False
        options.thorough = False
        options.renumber = False
    result.centers = new_centers(&call)
    result.labels = out.labels if out.labels != NULL else new_int32s(&call.arena, rows.n)
    if failed(&call.context):
        return finish(&call)
    fit_rows(&call.context, rows, &options, &result)
    release(&result.arena)
    if not failed(&call.context):
        write_centers(&call, result.centers, out.centers)
        if out.sse != NULL:
            out.sse[0] = result.sse
        if out.iterations != NULL:
            out.iterations[0] = result.iterations
        if out.found != NULL:
            out.found[0] = result.k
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
    cdef Options options = fit_options(k=k, runs=runs, max_iter=max_iter, tol=tol, seed=seed)
    cdef FitOutputs out = FitOutputs(centers=centers, labels=labels, sse=sse, iterations=iterations, found=found)
    return fit_any(rows, start, options, threads, out)


cdef int fit_f64(
    const double* X, int64_t n, int64_t d, const double* weights, int64_t k, const double* start, int64_t runs,
    int64_t max_iter, double tol, uint64_t seed, int threads,
    double* centers, int32_t* labels, double* sse, int64_t* iterations, int64_t* found,
) noexcept nogil:
    cdef Rows rows = dense_rows(X, FLOAT64, n, d, weights)
    cdef Options options = fit_options(k=k, runs=runs, max_iter=max_iter, tol=tol, seed=seed)
    cdef FitOutputs out = FitOutputs(centers=centers, labels=labels, sse=sse, iterations=iterations, found=found)
    return fit_any(rows, start, options, threads, out)


cdef int fit_fast_f32(
    const float* X, int64_t n, int64_t d, const double* weights, int64_t k, uint64_t seed, int threads,
    float* centers, int32_t* labels, double* sse, int64_t* found,
) noexcept nogil:
    cdef FitOutputs out = FitOutputs(centers=centers, labels=labels, sse=sse, iterations=NULL, found=found)
    return fit_any(dense_rows(X, FLOAT32, n, d, weights), NULL, fast_options(k, seed), threads, out)


cdef int fit_fast_f64(
    const double* X, int64_t n, int64_t d, const double* weights, int64_t k, uint64_t seed, int threads,
    double* centers, int32_t* labels, double* sse, int64_t* found,
) noexcept nogil:
    cdef FitOutputs out = FitOutputs(centers=centers, labels=labels, sse=sse, iterations=NULL, found=found)
    return fit_any(dense_rows(X, FLOAT64, n, d, weights), NULL, fast_options(k, seed), threads, out)
