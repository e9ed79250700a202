"""Lloyd's iteration: assign each row to its nearest centre, move each centre to its mean, and test the SSE."""

from libc.float cimport DBL_MIN
from libc.math cimport ldexp, sqrt

from ._engine.rows.dtypes cimport FLOAT32
from ._engine.rows.stats cimport ClusterStats
from ._engine.runtime.memory cimport allocate, copy_doubles, new_arena, new_doubles, new_int32s, release
from ._engine.runtime.memoryviews cimport int32_vector, matrix, vector
from ._engine.runtime.sorting cimport SortItem, sort_item, sort_items


cdef bint lloyd(Run* run, double tol, int64_t max_iter) noexcept nogil:
    """Iterate from centres whose rows are assigned. Return False if only `max_iter` stopped it."""
    cdef Source* source = run.source
    cdef const ClusterStats* stats = &source.stats
    cdef const double[:, ::1] origins = matrix(stats.origins, source.k, source.d)
    cdef const double[:, ::1] sums = matrix(stats.sums, source.k, source.d)
    cdef const double[::1] weights = vector(stats.weights, source.k)
    cdef const int32_t[::1] rank = int32_vector(run.rank, source.k)
    cdef double[:, ::1] means = matrix(run.means, source.k, source.d)
    cdef double[:, ::1] centers = matrix(run.centers, source.k, source.d)
    cdef double previous_sse
    for _ in range(max_iter):
        if failed(source.context):
            return True
        previous_sse = stats.sse
        update_means(origins, sums, stats.sum_scale, weights, means)
        if run.spherical:
            normalize(means, centers)
        run.moved = assign(source, rank, centers)
        count_iteration(run)
        if not run.moved or has_converged(previous_sse, stats.sse, tol, ldexp(run.abs_tol, -stats.exponent)):
            return True
    return False


cdef bint assign(
    Source* source,  # in and out: it keeps the labels, and their sums, weights and SSE
    const int32_t[::1] rank,  # in
    double[:, ::1] centers,  # in and out
) noexcept nogil:
    """Give each row to its nearest centre, and refill empty clusters. Return whether any label changed."""
    if source.dtype == FLOAT32:  # labels must suit the centres as they are returned
        round_to_float32(centers, centers)
    source.step(source, &centers[0, 0], &rank[0])
    cdef bint moved = source.stats.moved > 0
    while not failed(source.context) and has_empty_cluster(source) and refill_empty_clusters(source, centers):
        source.step(source, &centers[0, 0], &rank[0])
        moved = True
    return moved


cpdef void update_means(
    const double[:, ::1] origins,  # in
    const double[:, ::1] sums,  # in
    double sum_scale,
    const double[::1] weights,  # in
    double[:, ::1] means,  # out
) noexcept nogil:
    """Divide each cluster's sums by its weight. They are taken about a nearby origin, so an offset costs no digits."""
    cdef Py_ssize_t c, j
    cdef double weight
    for c in range(means.shape[0]):
        weight = weights[c]
        if weight > 0 and sum_scale > 0:
            for j in range(means.shape[1]):
                means[c, j] = origins[c, j] + sums[c, j] / weight * sum_scale
        else:  # the cluster is empty, or its source had to divide already
            for j in range(means.shape[1]):
                means[c, j] = origins[c, j]


cpdef bint has_converged(double previous_sse, double sse, double tol, double abs_tol) noexcept nogil:
    """Whether the SSE fell by less than `tol` times itself, or by less than `abs_tol`. With both 0, it never has."""
    cdef double least_fall = max(tol * sse, abs_tol)
    return least_fall > 0 and previous_sse - sse < least_fall


# The parts of a step

cpdef void normalize(
    const double[:, ::1] means,  # in
    double[:, ::1] centers,  # out
) noexcept nogil:
    """Scale each mean to length 1. Rows that cancel are equally near any direction, so their centre stays."""
    cdef Py_ssize_t c, j
    cdef double squared_length, length
    for c in range(means.shape[0]):
        squared_length = 0
        for j in range(means.shape[1]):
            squared_length += means[c, j] * means[c, j]
        length = sqrt(squared_length)
        if length > 0:
            for j in range(means.shape[1]):
                centers[c, j] = means[c, j] / length


cdef void round_to_float32(
    const double[:, ::1] points,  # in
    double[:, ::1] centers,  # out
) noexcept nogil:
    cdef Py_ssize_t c, j
    for c in range(centers.shape[0]):
        for j in range(centers.shape[1]):
            centers[c, j] = <float>points[c, j]


cdef bint refill_empty_clusters(
    Source* source,  # in
    double[:, ::1] centers,  # in and out
) noexcept nogil:
    """Move empty clusters' centres to the farthest rows of those with the most scatter. Return whether any moved."""
    cdef Arena arena = new_arena(source.context)
    cdef int64_t k = source.k, d = source.d
    cdef double[:, ::1] farthest = matrix(new_doubles(&arena, k * d), k, d)
    cdef double[::1] distances = vector(new_doubles(&arena, k), k)
    cdef SortItem* donors = <SortItem*>allocate(&arena, k, sizeof(SortItem))
    if not failed(source.context):
        source.farthest(source, &farthest[0, 0], &distances[0])
    if failed(source.context):
        release(&arena)
        return False

    cdef int64_t c, j, n_donors = 0, n_refilled = 0
    for c in range(k):
        if distances[c] > 0:
            donors[n_donors] = sort_item(-max(source.stats.scatter[c], DBL_MIN), c)
            n_donors += 1
    sort_items(donors, n_donors)
    for c in range(k):
        if source.stats.weights[c] == 0 and n_refilled < n_donors:
            for j in range(d):
                centers[c, j] = farthest[donors[n_refilled].cluster, j]
            n_refilled += 1
    release(&arena)
    return n_refilled > 0


# The way in, for modules that hold pointers

cdef Run new_run(Source* source, Arena* arena, bint spherical, double abs_tol) noexcept nogil:
    """A run with no hook, and with room for the starting centres."""
    cdef int64_t k = source.k, d = source.d
    cdef double* centers = new_doubles(arena, k * d)
    cdef double* means = new_doubles(arena, k * d) if spherical else centers
    cdef int32_t* rank = new_int32s(arena, k)
    return Run(
        source=source, centers=centers, means=means, rank=rank, spherical=spherical, abs_tol=abs_tol,
        moved=False, iterations=0, hook=NULL, hook_data=NULL,
    )


cdef void start_run(Run* run) noexcept nogil:
    """Assign the rows to new starting centres."""
    cdef int32_t c
    for c in range(run.source.k):
        run.rank[c] = c
    run.iterations = 0
    run.source.restart(run.source)
    reassign(run)
    if run.hook != NULL and not failed(run.source.context):
        run.hook(run)


cdef void reassign(Run* run) noexcept nogil:
    """Assign the rows again, after a change to the centres or their ranks."""
    cdef Source* source = run.source
    run.moved = assign(source, int32_vector(run.rank, source.k), matrix(run.centers, source.k, source.d))


cdef void write_means(const Source* source, double* means) noexcept nogil:
    """The k x d means of the last step."""
    cdef const ClusterStats* stats = &source.stats
    cdef int64_t k = source.k, d = source.d
    update_means(
        matrix(stats.origins, k, d), matrix(stats.sums, k, d), stats.sum_scale, vector(stats.weights, k),
        matrix(means, k, d),
    )


cdef const double* means_of(const Source* source, Arena* arena) noexcept nogil:
    """The same until the next step, with no copy where the source holds them. NULL if the context has failed."""
    if failed(source.context):
        return NULL
    if source.stats.sum_scale == 0:
        return source.stats.origins
    cdef double* means = new_doubles(arena, source.k * source.d)
    if means != NULL:
        write_means(source, means)
    return means


cdef void center_on_mean(const double* mean, int64_t d, bint spherical, bint single, double* center) noexcept nogil:
    """Put one centre where an iteration would put it, given its mean."""
    if spherical:
        normalize(matrix(mean, 1, d), matrix(center, 1, d))
        if single:
            round_to_float32(matrix(center, 1, d), matrix(center, 1, d))
    elif single:
        round_to_float32(matrix(mean, 1, d), matrix(center, 1, d))
    else:
        copy_doubles(center, mean, d)
