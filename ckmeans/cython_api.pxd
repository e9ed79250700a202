# k-means for other Cython modules: `cimport ckmeans.cython_api as ck`. docs/embedding.md has the whole contract.
#
# Every function may be called without the GIL, from any thread. It returns a status and never raises.
# The caller owns every buffer, and none is kept. X is n x d and centres are k x d, both in C order.
# `weights` is n values, or NULL for all 1. `threads` is the most to use, or DEFAULT.

from libc.stdint cimport int32_t, int64_t, uint64_t


cdef enum:
    DEFAULT = -1  # for `threads`, `max_iter` and `tol`: what KMeans would use

    OK = 0
    NO_MEMORY = 1
    NOT_FINITE = 2
    TOO_WIDE = 3
    BAD_SIZE = 4
    BAD_POINTER = 5
    BAD_WEIGHT = 6
    BAD_LABEL = 7
    BAD_OPTION = 8


# What a status means, as static ASCII text.
cdef const char* message(int status) noexcept nogil

# Write each row's nearest centre to `labels`. A tie goes to the lower number.
cdef int assign_f32(
    const float* X, int64_t n, int64_t d, const float* centers, int64_t k, int threads, int32_t* labels,
) noexcept nogil
cdef int assign_f64(
    const double* X, int64_t n, int64_t d, const double* centers, int64_t k, int threads, int32_t* labels,
) noexcept nogil

# Write each cluster's mean to `centers`, and its weight to `totals` (k, or NULL). An empty one's centre is left alone.
cdef int update_f32(
    const float* X, int64_t n, int64_t d, const double* weights, const int32_t* labels, int64_t k, int threads,
    float* centers, double* totals,
) noexcept nogil
cdef int update_f64(
    const double* X, int64_t n, int64_t d, const double* weights, const int32_t* labels, int64_t k, int threads,
    double* centers, double* totals,
) noexcept nogil

# Write the weighted sum of squared distances to the centres in `labels`, or to the nearest if that is NULL.
cdef int sse_f32(
    const float* X, int64_t n, int64_t d, const double* weights, const float* centers, int64_t k,
    const int32_t* labels, int threads, double* sse,
) noexcept nogil
cdef int sse_f64(
    const double* X, int64_t n, int64_t d, const double* weights, const double* centers, int64_t k,
    const int32_t* labels, int threads, double* sse,
) noexcept nogil

# Write k of the rows to `centers`, chosen by greedy k-means++.
cdef int seed_f32(
    const float* X, int64_t n, int64_t d, const double* weights, int64_t k, uint64_t seed, int threads, float* centers,
) noexcept nogil
cdef int seed_f64(
    const double* X, int64_t n, int64_t d, const double* weights, int64_t k, uint64_t seed, int threads,
    double* centers,
) noexcept nogil

# KMeans(k, init=start, n_init=runs, max_iter=max_iter, tol=tol, random_state=seed); a NULL `start` is "k-means++".
# `labels` and the outputs after it may be NULL. `found` counts the clusters: under k if distinct rows are too few.
cdef int fit_f32(
    const float* X, int64_t n, int64_t d, const double* weights, int64_t k, const float* start, int64_t runs,
    int64_t max_iter, double tol, uint64_t seed, int threads,
    float* centers, int32_t* labels, double* sse, int64_t* iterations, int64_t* found,
) noexcept nogil
cdef int fit_f64(
    const double* X, int64_t n, int64_t d, const double* weights, int64_t k, const double* start, int64_t runs,
    int64_t max_iter, double tol, uint64_t seed, int threads,
    double* centers, int32_t* labels, double* sse, int64_t* iterations, int64_t* found,
) noexcept nogil

# KMeans(k, effort="fast", random_state=seed). `labels` and the outputs after it may be NULL.
cdef int fit_fast_f32(
    const float* X, int64_t n, int64_t d, const double* weights, int64_t k, uint64_t seed, int threads,
    float* centers, int32_t* labels, double* sse, int64_t* found,
) noexcept nogil
cdef int fit_fast_f64(
    const double* X, int64_t n, int64_t d, const double* weights, int64_t k, uint64_t seed, int threads,
    double* centers, int32_t* labels, double* sse, int64_t* found,
) noexcept nogil
