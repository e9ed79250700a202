# Hartigan's method on a float32 copy of a small table: move one row at a time, wherever that lowers the SSE.
#
# Lloyd's iteration overlooks that a row pulls its own centre towards it, so it stops where such moves still pay.
# Nothing here is exact. Its centres are only a proposal, which the engine then checks.

from libc.stdint cimport int32_t, int64_t

from .._engine.runtime.memory cimport Arena


cdef struct Cluster:
    double weight
    float utility  # what the SSE would rise by without it, as of its last visit
    float scatter  # as of its last visit
    float drift  # how far its centre has moved since its neighbours were last told
    int32_t count
    int32_t first  # of its rows, or -1
    bint due  # for a visit


cdef struct Link:
    int32_t cluster
    int32_t previous  # in the cluster's list of rows, or -1
    int32_t next


cdef struct Table:
    int64_t n
    int64_t d
    int64_t k
    float* rows  # n x d
    float* weights  # n
    # The partition is one piece of memory from `clusters`, so that one copy saves or restores it.
    Cluster* clusters
    Link* links  # n
    float* centers  # d x k
    int64_t partition_bytes
    float* squares  # k
    float* panel  # d x LANES
    int32_t newcomer  # the cluster that was last relocated
    double work  # so far, in about nanoseconds


# With room for the rows and their weights. Fill those in, and then call `set_labels`.
cdef Table new_table(Arena* arena, int64_t n, int64_t d, int64_t k) noexcept nogil
cdef void set_labels(Table* table, const int32_t* labels) noexcept nogil
# Each of these returns the fall in SSE. A sweep visits the clusters that are due, and makes due those that then drift
# by more than `tolerance` times their radius, with their neighbours.
cdef double sweep(Table* table, float tolerance) noexcept nogil
# Hand a cluster's rows to its neighbours, and start it again from one row of another.
cdef double relocate(Table* table, int32_t cluster, int32_t row) noexcept nogil
cdef float square_to_center(const Table* table, int32_t row) noexcept nogil


cdef inline double work_of_sweep(int64_t n, int64_t d) noexcept nogil:
    return n * (8 + 0.8 * d)
