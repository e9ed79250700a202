# The one seam of the engine: prepare a block of rows, then step it.

from libc.stdint cimport int32_t, int64_t, uint64_t

from .pool cimport Team


cdef struct Rows:
    const void* data  # C order, never written
    bint single  # float32, else float64
    int64_t n
    int64_t d
    const double* weights  # for each row of `data`, or NULL
    const int64_t* index  # the n rows of `data` to use, or NULL for its first n


cdef struct SparseRows:
    # CSR, never written. A row's columns may come in any order, but none twice.
    const void* values
    const int32_t* columns
    const int64_t* starts  # n + 1
    bint single
    int64_t n
    int64_t d
    const double* weights  # or NULL


cdef struct Summary:
    # What a step tells about the clusters. Rows of weight 0 count for nothing.
    double* weights  # k; 0 marks an empty cluster
    double* means  # k x d
    double* scatter  # k: squared distances to the mean, summed with weights
    double sse  # the same to the centres, over all clusters
    int exponent  # `scatter` and `sse` are to be multiplied by 2 ** exponent
    int64_t moved  # rows whose label changed
    bint tied  # some label may depend on `rank`


cdef struct Source:
    # Rows that Lloyd's loop can run over: a prepared block, or many of them behind a Python object.
    # Centres are k x d float64. A tie goes to the lowest `rank`, a permutation of the clusters.
    void* state
    Team* team
    int64_t k
    int64_t d
    bint single
    Summary summary  # of the last step
    void (*step)(Source* source, const double* centers, const int32_t* rank) noexcept nogil
    # Each cluster's farthest row (k x d) and its distance from the centre; 0 where there is none.
    void (*farthest)(Source* source, double* rows, double* distances) noexcept nogil
    # The rank of each row's cluster. `out` is indexed like `Rows.data`.
    void (*labels)(Source* source, const int32_t* rank, int32_t* out) noexcept nogil
    # The next centres have nothing to do with the last.
    void (*restart)(Source* source) noexcept nogil


cdef struct Kernel:
    # The engine, compiled for one instruction set. Failures go to the team's status.
    # `prepare` spends at most about `budget` bytes on speed. `dispose` follows it, even if it failed.
    void (*prepare)(Team* team, Rows rows, int64_t k, double budget, Source* out) noexcept nogil
    void (*dispose)(Source* source) noexcept nogil
    # In place of a step, once: summarise a prepared block by these labels, whether or not they are the nearest.
    void (*adopt)(Source* source, const double* centers, const int32_t* labels) noexcept nogil
    # One step with nothing kept: the nearest centre of each row.
    void (*assign)(Team* team, Rows rows, const double* centers, int64_t k, double budget, int32_t* out) noexcept nogil
    # The n x k distances, in the precision of the rows.
    void (*distances)(Team* team, Rows rows, const double* centers, int64_t k, void* out) noexcept nogil
    # Greedy k-means++. Where the rows are too few, seeds repeat.
    void (*seed)(Team* team, Rows rows, int64_t k, uint64_t* random, double* out) noexcept nogil
    # For each centre, the other that it is cheapest to merge with, and the rise in SSE, in the summary's units.
    void (*partners)(Source* source, int32_t* partner, double* cost) noexcept nogil
    # The same for sparse rows. A prepared block lasts until `arena` is released, and is not disposed of.
    void (*prepare_sparse)(Team* team, void** arena, SparseRows rows, int64_t k, Source* out) noexcept nogil
    void (*assign_sparse)(Team* team, SparseRows rows, const double* centers, int64_t k, int32_t* out) noexcept nogil
    void (*sparse_distances)(Team* team, SparseRows rows, const double* centers, int64_t k, void* out) noexcept nogil


cdef inline int64_t origin_of(const Rows* rows, int64_t i) noexcept nogil:
    return rows.index[i] if rows.index != NULL else i


cdef inline const void* row_at(const Rows* rows, int64_t i) noexcept nogil:
    return <const char*>rows.data + origin_of(rows, i) * rows.d * (4 if rows.single else 8)


cdef inline double weight_at(const Rows* rows, int64_t i) noexcept nogil:
    return rows.weights[origin_of(rows, i)] if rows.weights != NULL else 1


cdef inline double cell_of(const Rows* rows, const void* row, int64_t j) noexcept nogil:
    return (<const float*>row)[j] if rows.single else (<const double*>row)[j]


cdef inline void copy_row(const Rows* rows, int64_t i, double* out) noexcept nogil:
    cdef const void* row = row_at(rows, i)
    cdef int64_t j
    for j in range(rows.d):
        out[j] = cell_of(rows, row, j)


cdef inline int64_t parts(int64_t count, int64_t size) noexcept nogil:
    """How many parts of `size` hold `count`."""
    return (count + size - 1) // size


cdef inline int64_t padded(int64_t count, int64_t size) noexcept nogil:
    return parts(count, size) * size
