# Lloyd's iteration over any Source, without the GIL.
#
# No declaration here names a memoryview: each module that cimported one would grow by 120 kB of Cython's support code.

from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from ._engine.rows.dtypes cimport FLOAT32
from ._engine.runtime.context cimport failed
from ._engine.runtime.memory cimport Arena
from ._engine.seam cimport Source


cdef struct Run:
    # One set of centres on its way to convergence. `source.stats` describes their clusters.
    Source* source
    double* centers  # k x d
    double* means  # k x d; the same memory as `centers`, unless the run is spherical
    int32_t* rank  # k: a row that is equally near two centres goes to the lower rank
    bint spherical  # centres have length 1
    double abs_tol
    bint moved  # the last assignment changed some label
    int64_t iterations  # those that the hook was called for
    void (*hook)(Run* run) noexcept nogil  # called for the starting centres and after each iteration, or NULL
    void* hook_data


cdef Run new_run(Source* source, Arena* arena, bint spherical, double abs_tol) noexcept nogil
cdef void start_run(Run* run) noexcept nogil
cdef void reassign(Run* run) noexcept nogil
cdef bint lloyd(Run* run, double tol, int64_t max_iter) noexcept nogil
cpdef bint has_converged(double previous_sse, double sse, double tol, double abs_tol) noexcept nogil
cdef void write_means(const Source* source, double* means) noexcept nogil
cdef const double* means_of(const Source* source, Arena* arena) noexcept nogil
cdef void center_on_mean(const double* mean, int64_t d, bint spherical, bint single, double* center) noexcept nogil


cdef inline void count_iteration(Run* run) noexcept nogil:
    if run.hook != NULL and not failed(run.source.context):
        run.iterations += 1
        run.hook(run)


cdef inline bint fits_in_center(const Source* source, double value) noexcept nogil:
    """Whether it is finite in the precision in which centres are returned."""
    return fabs(value) <= (<double>FLT_MAX if source.dtype == FLOAT32 else DBL_MAX)


cdef inline bint has_empty_cluster(const Source* source) noexcept nogil:
    """After an assignment, which refills what it can, this means that there are fewer distinct rows than centres."""
    cdef int64_t c
    for c in range(source.k):
        if source.stats.weights[c] == 0:
            return True
    return False
