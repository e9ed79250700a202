# A whole fit, without the GIL.

from libc.stdint cimport int32_t, int64_t, uint64_t

from ._engine.rows.views cimport Rows
from ._engine.runtime.context cimport Context
from ._engine.runtime.memory cimport Arena
from ._engine.seam cimport Source


cdef enum Start:
    GREEDY  # k-means++
    RANDOM  # distinct rows
    GIVEN


cdef struct Options:
    int64_t k
    int64_t runs
    Start start
    const double* given  # runs x k x d
    bint search  # move useless centres to where the error is
    bint renumber  # by falling size
    bint spherical  # keep centres at length 1
    int64_t max_iter
    double tol
    double abs_tol
    uint64_t seed
    double budget  # bytes that may be spent on speed
    # Called for each iteration, or NULL. It may call `source.labels`.
    void (*observe)(Source* source, int64_t run, int64_t iteration, const double* centers, double sse) noexcept nogil


cdef struct Result:
    # The best run. The caller provides `centers` and `labels`, and releases `arena`.
    double* centers  # k x d
    int32_t* labels  # or NULL
    int64_t k  # less than asked if there are fewer distinct rows
    int64_t iterations
    double sse
    double* history  # the SSE at the start and after each iteration
    Arena arena


cdef Options default_options(int64_t k) noexcept nogil
cdef double default_budget(const Rows* rows) noexcept nogil
cdef void write_means(const Source* source, double* means) noexcept nogil
cdef void fit_rows(Context* context, Rows rows, const Options* options, Result* result) noexcept nogil
cdef void fit_source(Source* source, const Rows* rows, const Options* options, Result* result) noexcept nogil
