"""List the rows at each cluster's borders, which are the only ones that a small change of prices can move."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy

from ..._engine.runtime.context cimport failed
from ..._engine.runtime.memory cimport allocate, allocate_zeros, new_doubles
from ..._engine.runtime.pool cimport run_tasks, should_stop
from .shares cimport Cluster, Member, move_share, new_shares, slot_in
from .shortlist cimport drop_cheapest, least_cost, new_shortlist, offer

cdef int64_t NEIGHBOURS = 12  # at first. On a map these are two rings, and a path seldom needs the second
cdef double DEPTH_PER_ROOT_SIZE = 0.25  # about as many rows cross a border in an iteration
cdef int64_t MAX_DEPTH = 128  # a shortlist takes time in proportion to its depth for each entry
cdef double ROUNDING = 1e-14  # of costs. A tie that it has tipped moves no row
cdef int64_t ROWS_BETWEEN_POLLS = 1 << 12


cdef void open_graph(Graph* graph, const int32_t* labels, const int64_t* amounts) noexcept nogil:
    cdef Arena* arena = graph.arena
    cdef int64_t worker, n = graph.rows.n, k = graph.k
    graph.depth = min(<int64_t>(DEPTH_PER_ROOT_SIZE * sqrt(<double>n / k)) + 1, MAX_DEPTH)
    graph.shares = new_shares(arena, n, k, labels, amounts)
    graph.neighbourhoods = <Neighbourhood*>allocate_zeros(arena, k, sizeof(Neighbourhood))
    graph.scratch = <Scratch*>allocate(arena, graph.context.threads, sizeof(Scratch))
    if failed(graph.context):
        return
    for worker in range(graph.context.threads):
        graph.scratch[worker] = Scratch(
            row=new_doubles(arena, graph.rows.d), squares=new_doubles(arena, k),
            entries=<Entry*>allocate(arena, k, sizeof(Entry)), borders=<Border*>allocate(arena, k, sizeof(Border)),
            border_entries=<Entry*>allocate(arena, k * graph.depth, sizeof(Entry)),
        )


cdef void want_neighbours(Graph* graph, Neighbourhood* around, int64_t wanted) noexcept nogil:
    around.wanted = min(wanted, graph.k)
    if around.wanted > around.capacity:
        around.capacity = around.wanted
        around.borders = <Border*>allocate(graph.arena, around.capacity, sizeof(Border))
        around.entries = <Entry*>allocate(graph.arena, around.capacity * graph.depth, sizeof(Entry))


# Surveys

cdef struct Survey:
    Graph* graph
    bint evict  # note the rows that are cheaper elsewhere, and leave them off that border


cdef void survey(Graph* graph) noexcept nogil:
    cdef int64_t c, n_misplaced = 0
    for c in range(graph.k):
        want_neighbours(graph, &graph.neighbourhoods[c], max(NEIGHBOURS, graph.neighbourhoods[c].wanted // 2))
    survey_clusters(graph, True)
    if failed(graph.context):
        return
    for c in range(graph.k):
        n_misplaced += graph.neighbourhoods[c].misplaced
    cdef bint mend = n_misplaced * (graph.k + 4 * NEIGHBOURS) < 2 * NEIGHBOURS * graph.rows.n  # or else list afresh
    for c in range(graph.k):
        if graph.neighbourhoods[c].misplaced > 0 and not should_stop(graph.context, 0):
            evict_misplaced(graph, <int32_t>c, mend)
    if not mend:
        survey_clusters(graph, False)


cdef void evict_misplaced(Graph* graph, int32_t cluster, bint mend) noexcept nogil:
    cdef Cluster* held = &graph.shares.clusters[cluster]
    cdef Member member
    cdef int64_t m
    for m in range(held.count - 1, -1, -1):  # the last member fills the place of one that leaves
        member = held.members[m]
        if member.cheaper < 0:
            continue
        if mend:
            hand_over(graph, member.row, cluster, member.cheaper, member.amount)
        else:
            move_share(&graph.shares, member.row, cluster, member.cheaper, member.amount)


cdef void survey_clusters(Graph* graph, bint evict) noexcept nogil:
    cdef Survey job = Survey(graph, evict)
    cdef double pairs = <double>graph.rows.n * min(graph.k, NEIGHBOURS) + <double>graph.k * graph.k
    run_tasks(graph.context, survey_task, &job, graph.k, pairs * (3 + 0.1 * graph.rows.d))


cdef void survey_task(void* job, int64_t cluster, int worker) noexcept nogil:
    list_borders((<Survey*>job).graph, <int32_t>cluster, (<Survey*>job).evict, worker)


cdef void widen(Graph* graph, int32_t cluster) noexcept nogil:
    cdef Neighbourhood* around = &graph.neighbourhoods[cluster]
    want_neighbours(graph, around, 2 * around.wanted)
    if not failed(graph.context):
        list_borders(graph, cluster, False, 0)


# One cluster's borders

cdef void list_borders(Graph* graph, int32_t cluster, bint evict, int worker) noexcept nogil:
    cdef Scratch* scratch = &graph.scratch[worker]
    cdef Neighbourhood* around = &graph.neighbourhoods[cluster]
    cdef double radius = radius_of(graph, cluster, scratch.row)
    cdef int64_t b, n_candidates = list_candidates(graph, cluster, radius, scratch)
    cdef double floor = -INFINITY
    around.misplaced = 0
    if evict:
        floor = graph.prices[cluster] - ROUNDING * (radius * radius + fabs(graph.prices[cluster]))
    offer_members(graph, cluster, n_candidates, floor, -INFINITY, worker)

    cdef Shortlist nearest = new_shortlist(scratch.entries, around.wanted)
    cdef Border* border
    for b in range(n_candidates):
        border = &scratch.borders[b]
        offer(&nearest, least_cost(&border.rows) + graph.prices[border.neighbour], b)
    around.horizon = min(around.horizon, nearest.bound)
    around.count = nearest.count
    for b in range(nearest.count):
        border = &scratch.borders[nearest.entries[b].item]
        around.borders[b] = border[0]
        around.borders[b].rows.entries = around.entries + b * graph.depth
        memcpy(around.borders[b].rows.entries, border.rows.entries, border.rows.count * sizeof(Entry))


cdef double radius_of(const Graph* graph, int32_t cluster, double* row) noexcept nogil:
    cdef const Cluster* held = &graph.shares.clusters[cluster]
    cdef double largest = 0
    cdef int64_t m
    for m in range(held.count):
        load_row(graph, held.members[m].row, row)
        largest = max(largest, square_to(graph, row, cluster))
    return sqrt(largest)


cdef int64_t list_candidates(Graph* graph, int32_t cluster, double radius, Scratch* scratch) noexcept nogil:
    """Open a border to each cluster that some row within `radius` could reach cheaply. Put the horizon at the rest."""
    cdef Neighbourhood* around = &graph.neighbourhoods[cluster]
    cdef const double* center = graph.centers + cluster * graph.rows.d
    cdef Shortlist nearest = new_shortlist(scratch.entries, around.wanted // 2 if around.wanted < graph.k else graph.k)
    cdef int64_t count = 0
    cdef int32_t other
    cdef double least
    for other in range(graph.k):
        scratch.squares[other] = square_to(graph, center, other)
        if other != cluster:
            offer(&nearest, scratch.squares[other] + graph.prices[other], other)
    cdef double cheap = max(nearest.bound, graph.prices[cluster])
    around.horizon = INFINITY
    for other in range(graph.k):
        least = scratch.squares[other] - 2 * radius * sqrt(scratch.squares[other]) + graph.prices[other]
        if least > cheap:
            around.horizon = min(around.horizon, least)
        elif other != cluster:
            scratch.borders[count] = Border(
                neighbour=other, rows=new_shortlist(scratch.border_entries + count * graph.depth, graph.depth)
            )
            count += 1
    return count


cdef void offer_members(
    Graph* shared, int32_t cluster, int64_t n_borders, double floor, double least_rise, int worker
) noexcept nogil:
    """Offer each row to each of the worker's borders, unless the rise plus the neighbour's price is under `floor`.

    For one border, `least_rise` may be a bound on all the rows, which ends the pass early among many equal ones.
    """
    cdef Graph graph = shared[0]  # a copy can stay in registers
    cdef Cluster* held = &graph.shares.clusters[cluster]
    cdef Border* borders = graph.scratch[worker].borders
    cdef double* point = graph.scratch[worker].row
    cdef int64_t m, b, row
    cdef int32_t cheapest
    cdef double own, rise, priced, least
    for m in range(held.count):
        if (m + 1) % ROWS_BETWEEN_POLLS == 0 and should_stop(graph.context, worker):
            return
        if n_borders == 1 and borders[0].rows.bound <= least_rise:
            return
        row = held.members[m].row
        load_row(&graph, row, point)
        own = square_to(&graph, point, cluster)
        least = floor
        cheapest = -1
        for b in range(n_borders):
            rise = square_to(&graph, point, borders[b].neighbour) - own
            if rise < borders[b].rows.bound:
                priced = rise + graph.prices[borders[b].neighbour]
                if priced >= floor:
                    offer(&borders[b].rows, rise, row)
                elif priced < least:
                    least = priced
                    cheapest = borders[b].neighbour
        if cheapest >= 0:
            held.members[m].cheaper = cheapest
            graph.neighbourhoods[cluster].misplaced += 1


cdef void refill(Graph* graph, int32_t cluster, Border* border) noexcept nogil:
    graph.scratch[0].borders[0] = Border(border.neighbour, new_shortlist(border.rows.entries, graph.depth))
    offer_members(graph, cluster, 1, -INFINITY, border.rows.bound, 0)
    border[0] = graph.scratch[0].borders[0]


# Moves

cdef void hand_over(Graph* graph, int64_t row, int32_t source, int32_t target, int64_t amount) noexcept nogil:
    cdef bint is_new = slot_in(&graph.shares, row, target) < 0
    move_share(&graph.shares, row, source, target, amount)
    if slot_in(&graph.shares, row, source) < 0:
        strike_off(graph, row, source)
    if is_new:
        admit(graph, row, target)


cdef void strike_off(Graph* graph, int64_t row, int32_t cluster) noexcept nogil:
    """Entries further down are dropped when they come to the top."""
    cdef Neighbourhood* around = &graph.neighbourhoods[cluster]
    cdef Shortlist* rows
    cdef int64_t b
    for b in range(around.count):
        rows = &around.borders[b].rows
        if rows.count > 0 and rows.entries[0].item == row:
            while rows.count > 0 and slot_in(&graph.shares, rows.entries[0].item, cluster) < 0:
                drop_cheapest(rows)


cdef void admit(Graph* shared, int64_t row, int32_t cluster) noexcept nogil:
    cdef Graph graph = shared[0]
    cdef Neighbourhood* around = &graph.neighbourhoods[cluster]
    cdef double* point = graph.scratch[0].row
    cdef double* squares = graph.scratch[0].squares
    cdef int64_t b, other
    load_row(&graph, row, point)
    for other in range(graph.k):
        squares[other] = square_to(&graph, point, other)
    cdef double own = squares[cluster], horizon = around.horizon
    squares[cluster] = INFINITY
    for b in range(around.count):
        other = around.borders[b].neighbour
        offer(&around.borders[b].rows, squares[other] - own, row)
        squares[other] = INFINITY
    for other in range(graph.k):
        horizon = min(horizon, squares[other] - own + graph.prices[other])
    around.horizon = horizon
