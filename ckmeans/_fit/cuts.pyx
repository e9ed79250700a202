"""The dynamic programme over the cuts of a sorted column, for one price per cluster.

The SSE between two cuts is a Monge cost: a later cut never has an earlier best predecessor. As in Wilber's algorithm
(1988), a block of cuts is settled from those before it, and then checked against its own. So every cluster that is
priced spans one known cut, the anchor, and its SSE follows from its two sides by Chan's formula. That takes only sums
and products of gaps and weights, which are positive: nothing cancels, as differences of prefix sums would.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, frexp, ldexp
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from .._engine.runtime.memory cimport allocate, new_doubles, new_int64s
from .._engine.runtime.pool cimport should_stop

cdef enum:
    EXPONENTS = 2048  # of float64
    EXPONENT_BIAS = 1023

# With the k-th widest gap and the heaviest weight near 1, these keep every SSE within float64. A gap that is capped
# still costs more to span than a whole partition does.
cdef double WIDEST_GAP = ldexp(1, 300)
cdef double LIGHTEST_WEIGHT = ldexp(1, -400)
cdef int64_t VALUES_BETWEEN_POLLS = 1 << 16  # a few milliseconds


cdef Cutter new_cutter(Arena* arena, Distinct column, int64_t k) noexcept nogil:
    cdef int64_t i, n = column.n
    cdef double heaviest = 0
    cdef int exponent
    for i in range(n):
        heaviest = max(heaviest, column.weights[i])
    frexp(heaviest, &exponent)
    cdef double weight_unit = ldexp(1, -exponent)
    for i in range(n):
        column.weights[i] = max(column.weights[i] * weight_unit, LIGHTEST_WEIGHT)
    return Cutter(
        context=arena.context, n=n, values=column.values, weights=column.weights, unit=unit_of_gaps(&column, k),
        cost=new_doubles(arena, n + 1), previous=new_int64s(arena, n + 1),
        sides=<Side*>allocate(arena, n + 1, sizeof(Side)),
    )


cdef double unit_of_gaps(const Distinct* column, int64_t k) noexcept nogil:
    """A power of two that brings the k-th widest gap near 1: k clusters must span one as wide, and need no wider."""
    cdef int64_t counts[EXPONENTS]
    cdef int64_t i, wider = 0
    cdef int exponent = EXPONENTS
    cdef uint64_t bits
    cdef double gap
    memset(counts, 0, sizeof(counts))
    for i in range(1, column.n):
        gap = column.values[i] - column.values[i - 1]
        memcpy(&bits, &gap, sizeof(double))
        counts[bits >> 52] += 1
    while wider < k:
        exponent -= 1
        wider += counts[exponent]
    return ldexp(1, EXPONENT_BIAS - exponent)


cdef inline double gap_at(const Cutter* cutter, int64_t cut) noexcept nogil:
    return min(min(cutter.values[cut] - cutter.values[cut - 1], DBL_MAX) * cutter.unit, WIDEST_GAP)


cdef inline Moments one_value(double weight) noexcept nogil:
    return Moments(weight=weight, lightness=1 / weight, reach=0, lead=0, sse=0)


cdef inline void extend(Moments* moments, double gap, double weight) noexcept nogil:
    """Add a value that lies `gap` beyond the last, by Welford's update."""
    cdef double distance = moments.lead + gap
    cdef double lightness = 1 / (moments.weight + weight)
    moments.reach += distance * (weight * lightness)
    moments.lead = distance * (moments.weight * lightness)
    moments.sse += distance * moments.lead * weight
    moments.weight += weight
    moments.lightness = lightness


cdef Moments moments_between(const Cutter* cutter, int64_t start, int64_t stop) noexcept nogil:
    cdef Moments moments = one_value(cutter.weights[start])
    cdef int64_t i
    for i in range(start + 1, stop):
        extend(&moments, gap_at(cutter, i), cutter.weights[i])
    return moments


cdef struct Block:
    # The cuts after `anchor`, and their possible predecessors from `first` up to the anchor itself.
    int64_t first
    int64_t anchor
    double price


cdef void cut_at_price(Cutter* cutter, double price) noexcept nogil:
    cdef Block block = Block(first=0, anchor=1, price=price)
    cdef int64_t last, polled_at = 0
    cutter.cost[0] = 0
    cutter.cost[1] = price
    cutter.previous[1] = 0
    while block.anchor < cutter.n:
        if block.anchor - polled_at > VALUES_BETWEEN_POLLS:
            polled_at = block.anchor
            if should_stop(cutter.context, 0):
                return
        # A block that is shorter than the last cluster seldom holds a whole one.
        last = min(cutter.n, block.anchor + 1 + (block.anchor - block.first) * 3 // 4)
        measure_sides(cutter, &block, last)
        settle(cutter, &block, block.anchor + 1, last, block.first, block.anchor)
        while holds_a_cluster(cutter, &block, last):
            last = (block.anchor + 1 + last) // 2
        block.first = cutter.previous[last]
        block.anchor = last


cdef void measure_sides(Cutter* cutter, const Block* block, int64_t last) noexcept nogil:
    cdef Side* sides = cutter.sides
    cdef int64_t cut, first = block.first, anchor = block.anchor
    cdef Moments moments = one_value(cutter.weights[anchor - 1])
    cdef double anchor_gap = gap_at(cutter, anchor)
    sides[anchor - first] = Side(cutter.cost[anchor], 0, INFINITY)  # no values, so joining them costs nothing
    for cut in range(anchor - 1, first - 1, -1):
        sides[cut - first] = Side(cutter.cost[cut] + moments.sse, anchor_gap + moments.reach, moments.lightness)
        if cut > first:
            extend(&moments, gap_at(cutter, cut), cutter.weights[cut - 1])
    moments = one_value(cutter.weights[anchor])
    for cut in range(anchor + 1, last + 1):
        sides[cut - first] = Side(moments.sse, moments.reach, moments.lightness)
        if cut < last:
            extend(&moments, gap_at(cutter, cut), cutter.weights[cut])


cdef inline double joined(const Side* before, const Side* after) noexcept nogil:
    """The cost of two sides as one cluster, less the SSE of the second."""
    cdef double distance = before.reach + after.reach
    return before.cost + distance * distance / (before.lightness + after.lightness)


cdef void settle(
    Cutter* cutter, const Block* block, int64_t low, int64_t high, int64_t earliest, int64_t latest
) noexcept nogil:
    """Give the cuts from `low` to `high` their best predecessors from `earliest` to `latest`, by halving."""
    cdef const Side* sides = cutter.sides
    cdef int64_t cut, middle, best, first = block.first
    cdef double cost, least
    cdef Side after
    while low <= high and earliest < latest:
        middle = (low + high) // 2
        after = sides[middle - first]
        least = INFINITY
        best = earliest
        for cut in range(earliest, latest + 1):
            cost = joined(&sides[cut - first], &after)
            if cost < least:
                least = cost
                best = cut
        cutter.cost[middle] = least + after.cost + block.price
        cutter.previous[middle] = best
        if high - low > VALUES_BETWEEN_POLLS and should_stop(cutter.context, 0):
            latest = earliest  # leave quickly, with valid cuts
            break
        settle(cutter, block, low, middle - 1, earliest, best)
        low = middle + 1
        earliest = best
    for cut in range(low, high + 1):
        cutter.cost[cut] = joined(&sides[earliest - first], &sides[cut - first]) + sides[cut - first].cost + block.price
        cutter.previous[cut] = earliest


cdef bint holds_a_cluster(const Cutter* cutter, const Block* block, int64_t last) noexcept nogil:
    """Whether a cut inside the block is a better predecessor of its last. If none is, none is for any other."""
    cdef Moments moments = one_value(cutter.weights[last - 1])
    cdef int64_t cut
    for cut in range(last - 1, block.anchor, -1):
        if cutter.cost[cut] + moments.sse + block.price < cutter.cost[last]:
            return True
        extend(&moments, gap_at(cutter, cut), cutter.weights[cut - 1])
    return False
