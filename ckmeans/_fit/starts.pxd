# Starting centres, k x d, by `options.start`, which is not GIVEN. large/ has the hierarchical ones.
#
# Where distinct rows are too few, centres repeat: those clusters start empty, and the core refills them if it can.

from libc.stdint cimport int64_t, uint64_t

from .._engine.rows.views cimport Rows
from .._engine.runtime.context cimport Context
from .._engine.seam cimport Source
from .options cimport Options, Start


# Fail the context if a start holds NaN or infinity. Those that are chosen here have passed it.
cdef void require_finite(Context* context, const double* centers, int64_t cells) noexcept nogil

# k rows that differ, by their weights.
cdef void random_rows(Context* context, Rows rows, int64_t k, uint64_t* random, double* centers) noexcept nogil

# From all the rows. `judge` is those rows prepared, or NULL. It picks among runs on a sample, which by itself does so
# little better than chance, at the cost of a step for each.
cdef void choose_start(
    Context* context, Rows rows, Source* judge, const Options* options, uint64_t* random, double* centers
) noexcept nogil

# For rows that are not one dense array: how many of n x d to copy into a sample, and the start from that sample.
cdef int64_t copied_sample_size(Start start, int64_t k, int64_t n, int64_t d) noexcept nogil
cdef void choose_start_from_sample(
    Context* context, Rows sample, int64_t n, const Options* options, uint64_t* random, double* centers
) noexcept nogil
