"""Keep the lists of each cluster's rows, and of each row's clusters, as shares of rows move."""

from libc.string cimport memcpy

from ..._engine.runtime.context cimport failed
from ..._engine.runtime.memory cimport allocate, allocate_zeros

cdef int32_t VACANT = -1


cdef Shares new_shares(
    Arena* arena, int64_t n, int64_t k, const int32_t* labels, const int64_t* amounts
) noexcept nogil:
    cdef int64_t i, c, slot_capacity = n if amounts == NULL else n + 16 * k
    cdef Shares shares = Shares(
        arena=arena, clusters=<Cluster*>allocate_zeros(arena, k, sizeof(Cluster)),
        slots=<Slot*>allocate(arena, slot_capacity, sizeof(Slot)), n_slots=n, slot_capacity=slot_capacity,
    )
    cdef Cluster* cluster
    if failed(arena.context):
        return shares
    for i in range(n):
        shares.clusters[labels[i]].capacity += 1
    for c in range(k):
        cluster = &shares.clusters[c]
        cluster.capacity = max(cluster.capacity, n // k) * 9 // 8 + 4
        cluster.members = <Member*>allocate(arena, cluster.capacity, sizeof(Member))
    if failed(arena.context):
        return shares
    for i in range(n):
        shares.slots[i] = Slot(cluster=VACANT, place=0, next=-1)
        if amounts == NULL:
            add(&shares, i, labels[i], 1)
        elif amounts[i] > 0:
            add(&shares, i, labels[i], amounts[i])
    return shares


cdef void move_share(Shares* shares, int64_t row, int32_t source, int32_t target, int64_t amount) noexcept nogil:
    cdef Cluster* cluster = &shares.clusters[source]
    cdef Slot* slot = &shares.slots[slot_in(shares, row, source)]
    cdef Member* member = &cluster.members[slot.place]
    cluster.size -= amount
    member.amount -= amount
    if member.amount == 0:
        cluster.count -= 1
        member[0] = cluster.members[cluster.count]
        shares.slots[slot_in(shares, member.row, source)].place = slot.place
        slot.cluster = VACANT
    add(shares, row, target, amount)


cdef void add(Shares* shares, int64_t row, int32_t target, int64_t amount) noexcept nogil:
    cdef Cluster* cluster = &shares.clusters[target]
    cdef int64_t slot = slot_in(shares, row, target)
    if slot < 0:
        slot = vacant_slot(shares, row)
        if cluster.count == cluster.capacity:
            cluster.members = <Member*>enlarged(shares.arena, cluster.members, &cluster.capacity, sizeof(Member))
        if slot < 0 or cluster.count == cluster.capacity:  # memory has run out
            return
        shares.slots[slot].cluster = target
        shares.slots[slot].place = cluster.count
        cluster.members[cluster.count] = Member(row=row, amount=0, cheaper=-1)
        cluster.count += 1
    cluster.members[shares.slots[slot].place].amount += amount
    cluster.size += amount


cdef int64_t vacant_slot(Shares* shares, int64_t row) noexcept nogil:
    """Or -1, if there is no memory for one."""
    cdef int64_t slot = slot_in(shares, row, VACANT)
    if slot >= 0:
        return slot
    if shares.n_slots == shares.slot_capacity:
        shares.slots = <Slot*>enlarged(shares.arena, shares.slots, &shares.slot_capacity, sizeof(Slot))
    if shares.n_slots == shares.slot_capacity:
        return -1
    slot = shares.n_slots
    shares.n_slots += 1
    shares.slots[slot] = Slot(cluster=VACANT, place=0, next=shares.slots[row].next)
    shares.slots[row].next = slot
    return slot


cdef void* enlarged(Arena* arena, void* items, int64_t* capacity, size_t item_size) noexcept nogil:
    """A copy with more room; or, if there is no memory for it, the same items and capacity."""
    cdef int64_t larger = capacity[0] * 3 // 2 + 1
    cdef void* copy = allocate(arena, larger, item_size)
    if copy == NULL:
        return items
    memcpy(copy, items, capacity[0] * item_size)
    capacity[0] = larger
    return copy
