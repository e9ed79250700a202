# A whole fit, without the GIL: several runs, of which the best is kept.

from libc.stdint cimport int32_t, int64_t

from .._engine.rows.views cimport Rows
from .._engine.runtime.context cimport Context
from .._engine.runtime.memory cimport Arena
from .._engine.seam cimport Source
from .options cimport Options


cdef struct Result:
    # The best run. The caller provides `centers` and `labels`, and releases `arena`, even after a failure.
    double* centers  # k x d
    int32_t* labels  # passed on to `Source.labels`
    int64_t k  # less than asked if there are fewer distinct rows
    int64_t iterations
    double sse
    double* history  # the SSE at the start and after each iteration
    Arena arena


cdef void fit_rows(Context* context, Rows rows, const Options* options, Result* result) noexcept nogil
# For rows that are not one dense array, where `is_hierarchical`: k x d starting centres from a dense sample of them.
cdef void draw_hierarchical_start(Context* context, Rows sample, const Options* options, double* centers) noexcept nogil
# The starts must be GIVEN: a Source has no rows to draw.
cdef void fit_source(Source* source, const Options* options, Result* result) noexcept nogil
