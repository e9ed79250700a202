# The one seam of the engine: prepare a block of rows, then step it. Failures go to the context's status.

from libc.stdint cimport int32_t, int64_t, uint64_t

from .rows.batch cimport BatchClusters, Mean, RunningMeans
from .rows.dtypes cimport DType
from .rows.stats cimport ClusterStats
from .rows.views cimport Rows, SparseRows
from .runtime.context cimport Context
from .runtime.memory cimport Arena


cdef enum:
    MAX_FILTERED_COLUMNS = 1 << 19  # beyond this, float32 rounding can prove nothing
    MAX_SCANNED_ROWS = 8  # more repay encoding the centres


cdef inline bint scan_pays(const Rows* rows) noexcept nogil:
    """Whether one pass over the centres where they lie is the quickest way to the nearest of them."""
    return rows.n <= MAX_SCANNED_ROWS and rows.d <= MAX_FILTERED_COLUMNS


cdef struct Source:
    # Rows that Lloyd's loop can run over: a prepared block, or many of them behind a Python object.
    # Centres are k x d float64. A tie goes to the lowest `rank`, a permutation of the clusters.
    void* state
    Context* context
    int64_t k
    int64_t d
    DType dtype  # the rows' `computed_type`
    ClusterStats stats  # of the last step
    # Give each row to its nearest centre, and fill `stats`.
    void (*step)(Source* source, const double* centers, const int32_t* rank) noexcept nogil
    # Each cluster's farthest row (k x d) and its distance from the centre; 0 where there is none.
    void (*farthest)(Source* source, double* rows, double* distances) noexcept nogil
    # The rank of each row's cluster. `out` is indexed like `Rows.data`.
    void (*labels)(Source* source, const int32_t* rank, int32_t* out) noexcept nogil
    # The next centres have nothing to do with the last.
    void (*restart)(Source* source) noexcept nogil
    # Free a prepared block. Whoever prepared it calls this, even if that failed.
    void (*dispose)(Source* source) noexcept nogil


cdef struct Kernel:
    # The engine, compiled for one instruction set. `budget` is about the most bytes that it may spend on speed.
    void (*prepare)(Context* context, Rows rows, int64_t k, double budget, Source* out) noexcept nogil
    # In place of a step, once: fill a dense block's `stats` by these labels, whether or not they are the nearest.
    void (*step_with_labels)(Source* source, const double* centers, const int32_t* labels) noexcept nogil
    # One step with nothing kept: the nearest centre of each row. `won_ties` is NULL, or has a flag for each centre,
    # which is set if the centre may have won a row by its lower number.
    void (*assign)(
        Context* context, Rows rows, const double* centers, int64_t k, double budget, int32_t* out, int64_t* won_ties
    ) noexcept nogil
    # Each row's m nearest centres, for m from 1 to their number: n x m, nearest first, and a tie to the lower number.
    # The centres are finite, and float32 or float64. `distances` is in the precision of the rows, or is NULL.
    void (*nearest)(
        Context* context, Rows rows, Rows centers, int64_t m, int32_t* labels, void* distances
    ) noexcept nogil
    # The same for so few rows that `scan_pays`, from centres that nobody has checked. It fails with NOT_FINITE if one
    # is not finite, or if `unit_tolerance` is above 0 and a squared length is not within that of 1.
    void (*scan)(
        Context* context, Rows rows, Rows centers, float unit_tolerance, int64_t m, int32_t* labels, void* distances
    ) noexcept nogil
    # The n x k distances, in the type of the rows, which must not be narrow.
    void (*distances)(Context* context, Rows rows, const double* centers, int64_t k, void* out) noexcept nogil
    # Greedy k-means++. Where the rows are too few, seeds repeat.
    void (*seed)(Context* context, Rows rows, int64_t k, uint64_t* random, double* out) noexcept nogil

    # The same for sparse rows, from float32 or float64 centres. One that is not finite fails with NOT_FINITE.
    void (*prepare_sparse)(Context* context, SparseRows rows, int64_t k, Source* out) noexcept nogil
    # `clusters` is NULL, or gets the SSE and, `with_means`, all the rest in memory from the arena.
    void (*assign_sparse)(
        Arena* arena, SparseRows rows, Rows centers, int32_t* labels, BatchClusters* clusters, bint with_means
    ) noexcept nogil
    void (*sparse_nearest)(
        Context* context, SparseRows rows, Rows centers, int64_t m, int32_t* labels, void* distances
    ) noexcept nogil
    void (*sparse_distances)(Context* context, SparseRows rows, Rows centers, void* out) noexcept nogil

    # For mini-batches. If centre c was set by hand, make it its cluster's running mean.
    void (*follow_center)(const RunningMeans* running, int64_t c) noexcept nogil
    # The squared distance from running mean c, over 2 ** exponent.
    double (*square_from_mean)(const RunningMeans* running, int64_t c, Mean other, int exponent) noexcept nogil
    # Add rows with the mean `other` to running cluster c, and move its centre.
    void (*fold)(const RunningMeans* running, int64_t c, Mean other, double weight) noexcept nogil
    # `width` sums of d values, each times a sign. The run of values from i * width takes its signs from offsets[i] on.
    void (*sketch)(
        const double* values, int64_t d, const double* signs, const int32_t* offsets, int64_t width, double* out
    ) noexcept nogil

    # Row i as d float64 values.
    void (*widen_row)(const Rows* rows, int64_t i, double* out) noexcept nogil
    # The squared distance between two points by direct differences, over 2 ** exponent: the same bits on every CPU.
    double (*squared_distance)(const double* a, const double* b, int64_t d, int exponent) noexcept nogil
    # For each cluster, the other that it is cheapest to merge with, and the rise in SSE over 2 ** exponent.
    void (*cheapest_merges)(
        Context* context, const double* means, const double* weights, int64_t k, int64_t d, int exponent,
        int32_t* partner, double* cost,
    ) noexcept nogil
