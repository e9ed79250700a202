"""Exact k-means in one column: search for a price per cluster at which the best partition has k of them.

The least SSE is convex in k, so such a price exists (Aggarwal, Schieber and Tokuyama 1994; Grønlund et al. 2017).
"""

from libc.math cimport INFINITY, sqrt

from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport Arena, new_arena, new_doubles, new_int64s, release
from .cuts cimport Cutter, Moments, cut_at_price, moments_between, new_cutter
from .distinct cimport Distinct, distinct_values

cdef double MOST_PRICE_PER_SSE = 16  # costs are sums of both, so a far higher price would round the SSE away
cdef double NARROW_BRACKET = 4  # between prices within this factor, the number of clusters is nearly linear
cdef int64_t BINS_PER_CLUSTER = 32  # their SSEs are then within 0.1% of the values'
cdef int64_t LEAST_BIN = 8  # values, for a histogram to pay


cdef struct Partition:
    # The best one at some price.
    int64_t k
    int64_t* cuts  # k + 1, from 0 to the number of values
    double sse
    double price
    Arena arena


cdef void optimal_centers(Context* context, const Rows* rows, int64_t k, double* centers) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef Distinct column = distinct_values(&arena, rows)
    cdef int64_t c
    if failed(context):
        pass
    elif column.n <= k:
        for c in range(k):
            centers[c] = column.values[min(c, column.n - 1)]
    else:
        write_means(&arena, column, k, centers)
    release(&arena)


cdef void write_means(Arena* arena, Distinct column, int64_t k, double* centers) noexcept nogil:
    cdef Cutter cutter = new_cutter(arena, column, k)
    cdef int64_t* cuts = new_int64s(arena, k + 1)
    cdef int64_t c
    cdef double price = 0
    if not failed(arena.context) and column.n >= LEAST_BIN * BINS_PER_CLUSTER * k:
        price = price_of_bins(arena, &cutter, k, cuts)
    if not failed(arena.context):
        find_cuts(&cutter, k, price, cuts)
    if not failed(arena.context):
        for c in range(k):
            centers[c] = column.values[cuts[c]] + moments_between(&cutter, cuts[c], cuts[c + 1]).reach / cutter.unit


cdef double price_of_bins(Arena* arena, const Cutter* cutter, int64_t k, int64_t* cuts) noexcept nogil:
    """The price for a histogram of the values, or 0. As a rule it suits them too, and saves all probes but one.

    A bin is cut short where the values thin out, since a cluster there may have only a few.
    """
    cdef int64_t start = 0, stop, most_bins = cutter.n // LEAST_BIN * 2
    cdef int64_t most_values = cutter.n // (BINS_PER_CLUSTER * k)
    cdef double* values = new_doubles(arena, most_bins)
    cdef double* weights = new_doubles(arena, most_bins)
    cdef double width, finest = <double>BINS_PER_CLUSTER * k
    cdef double most_sse = moments_between(cutter, 0, cutter.n).sse / finest / finest / finest
    cdef Moments moments
    cdef Cutter bins = cutter[0]
    bins.values = values
    bins.weights = weights
    bins.n = 0
    while start < cutter.n:
        if bins.n == most_bins or failed(arena.context):
            return 0
        stop = min(start + most_values, cutter.n)
        while stop - start > 1:
            width = (cutter.values[stop - 1] - cutter.values[start]) * cutter.unit
            if width * width * cutter.weights[start] * (stop - start) <= 12 * most_sse:  # if they are evenly spread
                break
            stop = (start + stop) // 2
        moments = moments_between(cutter, start, stop)
        values[bins.n] = min(cutter.values[start] + moments.reach / cutter.unit, cutter.values[stop - 1])
        weights[bins.n] = moments.weight
        bins.n += 1
        start = stop
    return find_cuts(&bins, k, 0, cuts)


cdef double find_cuts(Cutter* cutter, int64_t k, double price, int64_t* cuts) noexcept nogil:
    """Narrow a bracket of two partitions, `few` with at most k clusters and `many` with more.

    `price` is the first to try, or 0. Return the last.
    """
    cdef int64_t[2] ends = [0, cutter.n]
    cdef Arena unused = new_arena(cutter.context)
    cdef Partition few = Partition(1, &ends[0], moments_between(cutter, 0, cutter.n).sse, INFINITY, unused)
    cdef Partition many = Partition(cutter.n, NULL, 0, 0, unused)  # NULL stands for every cut
    cdef Partition found
    cdef bint on_chord = False, narrowed
    cdef int probes = 0
    if price == 0:
        price = 2 * few.sse / k / k / k  # right for evenly spread values, whose SSE falls as 1 / k ** 2
    while few.k < k or INFINITY > few.price > MOST_PRICE_PER_SSE * few.sse > 0:
        found = best_at_price(cutter, price)
        probes += 1
        narrowed = few.k < found.k < many.k or (found.k == few.k and found.sse < few.sse)
        if failed(cutter.context) or (not narrowed and on_chord and few.k < k) or (few.k == k and found.k != k):
            release(&found.arena)  # the two are equally good at this price, and so is their splice
            break
        if few.k <= found.k <= k:
            few, found = found, few
        elif k < found.k <= many.k:
            many, found = found, many
        release(&found.arena)

        price = guess_price(&few, &many, k, probes)
        on_chord = not (narrowed and many.price < price < few.price) or many.k - few.k == 2
        if few.k == k:
            price = few.sse  # one more cluster cannot save more than this
        elif on_chord:  # at which the two cost the same: any partition that costs less lies between them
            price = (few.sse - many.sse) / (many.k - few.k)
    if not failed(cutter.context):
        splice(&few, &many, k, cuts)
    release(&few.arena)
    release(&many.arena)
    return few.price if few.k == k and k > 1 else price


cdef double guess_price(const Partition* few, const Partition* many, int64_t k, int probes) noexcept nogil:
    if few.price < INFINITY and many.price > 0:
        if few.price > NARROW_BRACKET * many.price:
            return sqrt(few.price) * sqrt(many.price)
        return few.price + (many.price - few.price) * (k - few.k) / (many.k - few.k)
    # The price falls as 1 / k ** 3 for any smooth density. Each probe that stays on one side makes the step bolder.
    cdef const Partition* known = many if few.price == INFINITY else few
    cdef double price = known.price
    for _ in range(2 + probes):
        price *= <double>known.k / k
    return min(price, few.sse)


cdef Partition best_at_price(Cutter* cutter, double price) noexcept nogil:
    cdef Partition found = Partition(0, NULL, 0, price, new_arena(cutter.context))
    cdef int64_t c, cut = cutter.n
    cut_at_price(cutter, price)
    if failed(cutter.context):
        return found
    while cut > 0:
        cut = cutter.previous[cut]
        found.k += 1
    found.cuts = new_int64s(&found.arena, found.k + 1)
    if failed(cutter.context):
        return found
    found.cuts[found.k] = cutter.n
    for c in range(found.k - 1, -1, -1):
        found.cuts[c] = cutter.previous[found.cuts[c + 1]]
        found.sse += moments_between(cutter, found.cuts[c], found.cuts[c + 1]).sse
    return found


cdef inline int64_t cut_of(const Partition* partition, int64_t c) noexcept nogil:
    return c if partition.cuts == NULL else partition.cuts[c]


cdef void splice(const Partition* few, const Partition* many, int64_t k, int64_t* cuts) noexcept nogil:
    """Follow `many`, and then `few`. Changing over where their clusters nest costs nothing."""
    cdef int64_t c, extra = k - few.k
    cdef bint changed_over = extra == 0
    for c in range(k + 1):
        if c > extra and cut_of(many, c) <= few.cuts[c - extra]:
            changed_over = True
        cuts[c] = few.cuts[c - extra] if changed_over else cut_of(many, c)
