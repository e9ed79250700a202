# What a fit is asked to do, and the defaults.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from .._engine.rows.dtypes cimport computed_type, itemsize
from .._engine.rows.gather cimport MAX_GATHERED_COLUMNS
from .._engine.rows.views cimport Rows, row_bytes
from .._engine.runtime.context cimport Context, failed
from .._engine.seam cimport Source


cdef enum Start:
    KMEANS_PLUS_PLUS
    RANDOM_ROWS
    HIERARCHY  # which over dense rows is the whole run
    GIVEN


cdef enum:
    AUTO_TOL = -1  # leaves it to the fit
    # From here on, a search goes by a hierarchy and shortlists, in place of k-means++ and passes over all pairs.
    MANY_CLUSTERS = 1024


cdef enum Stage:
    SPLITTING
    LABELLING
    MOVING
    ITERATING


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
    # Called on the calling thread, with the share of a stage that is done or with an iteration's number; or NULL.
    void (*show_progress)(Context* context, Stage stage, double done) noexcept nogil


cdef inline Options default_options(int64_t k) noexcept nogil:
    """Those of `KMeans`."""
    return Options(
        k=k, runs=1, start=KMEANS_PLUS_PLUS, given=NULL, search=True, thorough=True, renumber=True, spherical=False,
        max_iter=300, tol=AUTO_TOL, abs_tol=0, seed=0, budget=INFINITY, observe=NULL, show_progress=NULL,
    )


cdef inline bint is_hierarchical(const Options* options) noexcept nogil:
    if options.start == KMEANS_PLUS_PLUS:
        return options.search and options.k >= MANY_CLUSTERS
    return options.start == HIERARCHY


cdef inline void note_progress(const Options* options, Context* context, Stage stage, double done) noexcept nogil:
    if options.show_progress != NULL and not failed(context):
        options.show_progress(context, stage, done)


cdef inline double default_budget(const Rows* rows) noexcept nogil:
    """The size of the rows themselves, and 32 bytes for each.

    Rows of a few columns count as floats. They then take the same path whatever their type, and are summed alike.
    """
    cdef int64_t as_floats = min(rows.d, <int64_t>MAX_GATHERED_COLUMNS) * itemsize(computed_type(rows.dtype))
    return <double>rows.n * (max(row_bytes(rows), as_floats) + 32)
