# What a fit is asked to do, and the defaults.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from .._engine.rows.dtypes cimport computed_type, itemsize
from .._engine.rows.gather cimport MAX_GATHERED_COLUMNS
from .._engine.rows.views cimport Rows, row_bytes
from .._engine.seam cimport Source


cdef enum Start:
    KMEANS_PLUS_PLUS
    RANDOM_ROWS
    GIVEN


cdef struct Options:
    int64_t k
    int64_t runs
    Start start
    const double* given  # runs x k x d
    bint search  # for swaps that move useless centres to where the error is
    bint thorough  # the optimum in one column, and a polish for a small table. It needs dense rows, and drawn starts
    bint renumber  # by falling size
    bint spherical  # keep centres at length 1
    int64_t max_iter
    double tol
    double abs_tol
    uint64_t seed
    double budget  # bytes that may be spent on speed
    # Called for each run's starting centres and after each iteration, or NULL. It may call `source.labels`.
    void (*observe)(Source* source, int64_t run, int64_t iteration, const double* centers, double sse) noexcept nogil


cdef inline Options default_options(int64_t k) noexcept nogil:
    """Those of `KMeans`. At a `tol` of 1e-4, fits of data without clusters end 0.3% above scikit-learn's SSE."""
    return Options(
        k=k, runs=1, start=KMEANS_PLUS_PLUS, given=NULL, search=True, thorough=True, renumber=True, spherical=False,
        max_iter=300, tol=1e-5, abs_tol=0, seed=0, budget=INFINITY, observe=NULL,
    )


cdef inline double default_budget(const Rows* rows) noexcept nogil:
    """The size of the rows themselves, and 32 bytes for each.

    Rows of a few columns count as floats. They then take the same path whatever their type, and are summed alike.
    """
    cdef int64_t as_floats = min(rows.d, <int64_t>MAX_GATHERED_COLUMNS) * itemsize(computed_type(rows.dtype))
    return <double>rows.n * (max(row_bytes(rows), as_floats) + 32)
