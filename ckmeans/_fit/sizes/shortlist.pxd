# The few cheapest of many items, in order, with a bound on all the others.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t


cdef struct Entry:
    double cost
    int64_t item


cdef struct Shortlist:
    Entry* entries
    int64_t count
    int64_t capacity
    double bound  # no item that was offered and left out costs less


cdef inline Shortlist new_shortlist(Entry* entries, int64_t capacity) noexcept nogil:
    return Shortlist(entries=entries, count=0, capacity=capacity, bound=INFINITY)


cdef inline void offer(Shortlist* shortlist, double cost, int64_t item) noexcept nogil:
    cdef Entry* entries = shortlist.entries
    cdef int64_t at = shortlist.count
    if not cost < shortlist.bound:
        return
    if at < shortlist.capacity:
        shortlist.count += 1
    elif cost < entries[at - 1].cost:
        at -= 1
        shortlist.bound = entries[at].cost
    else:
        shortlist.bound = cost
        return
    while at > 0 and cost < entries[at - 1].cost:
        entries[at] = entries[at - 1]
        at -= 1
    entries[at] = Entry(cost=cost, item=item)


cdef inline void drop_cheapest(Shortlist* shortlist) noexcept nogil:
    cdef int64_t at
    shortlist.count -= 1
    for at in range(shortlist.count):
        shortlist.entries[at] = shortlist.entries[at + 1]


cdef inline double least_cost(const Shortlist* shortlist) noexcept nogil:
    """Only a lower bound, once all the entries have been dropped."""
    return shortlist.entries[0].cost if shortlist.count > 0 else shortlist.bound
