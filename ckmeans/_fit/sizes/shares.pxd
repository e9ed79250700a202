# Which cluster holds how much of each row. Amounts are whole numbers, so sizes add up exactly.
#
# Without weights each row's amount is 1. With weights a few rows are shared between clusters, fewer than k as a rule.

from libc.stdint cimport int32_t, int64_t

from ..._engine.runtime.memory cimport Arena


cdef struct Member:
    int64_t row
    int64_t amount
    int32_t cheaper  # a cluster that it is about to move to, or -1


cdef struct Cluster:
    Member* members
    int64_t count
    int64_t capacity
    int64_t size  # the sum of the amounts


cdef struct Slot:
    # Where a share of a row is listed. Slot i is the first of row i.
    int32_t cluster  # -1 if vacant
    int64_t place  # among its members
    int64_t next  # slot of the same row, or -1


cdef struct Shares:
    Arena* arena
    Cluster* clusters
    Slot* slots
    int64_t n_slots
    int64_t slot_capacity


# Each row wholly in its label's cluster. `amounts` is NULL for all 1, and a row of amount 0 is in none.
cdef Shares new_shares(Arena* arena, int64_t n, int64_t k, const int32_t* labels, const int64_t* amounts) noexcept nogil
cdef void move_share(Shares* shares, int64_t row, int32_t source, int32_t target, int64_t amount) noexcept nogil


cdef inline int64_t slot_in(const Shares* shares, int64_t row, int32_t cluster) noexcept nogil:
    """Or -1."""
    cdef int64_t slot = row
    while slot >= 0 and shares.slots[slot].cluster != cluster:
        slot = shares.slots[slot].next
    return slot


cdef inline int64_t amount_in(const Shares* shares, int64_t row, int32_t cluster) noexcept nogil:
    cdef int64_t slot = slot_in(shares, row, cluster)
    return 0 if slot < 0 else shares.clusters[cluster].members[shares.slots[slot].place].amount
