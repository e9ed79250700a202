"""Move single rows between neighbouring clusters, visiting only those near a change."""

from libc.math cimport INFINITY, sqrtf
from libc.string cimport memset

from .._engine.runtime.memory cimport allocate, new_floats

cdef enum:
    LANES = 8  # a cluster and its nearest 7. The compiler turns loops over them into vectors, without changing a bit

cdef float LEAST_GAIN = 1e-4  # of a row's cost: far above float32's rounding, so that no row goes to and fro
cdef double LEAST_REST = 1e-6  # of a cluster's weight, that a row may leave behind: the new centre is found by division


cdef struct Visit:
    # A cluster, in lane 0, and its neighbours, whose centres are in the table's panel.
    int32_t clusters[LANES]
    int count


cdef Table new_table(Arena* arena, int64_t n, int64_t d, int64_t k) noexcept nogil:
    cdef int64_t partition_bytes = k * sizeof(Cluster) + n * sizeof(Link) + d * k * sizeof(float)
    return Table(
        n=n, d=d, k=k, rows=new_floats(arena, n * d), weights=new_floats(arena, n),
        clusters=<Cluster*>allocate(arena, partition_bytes, 1), links=NULL, centers=NULL,
        partition_bytes=partition_bytes, squares=new_floats(arena, k), panel=new_floats(arena, d * LANES),
        newcomer=0, work=0,
    )


cdef void set_labels(Table* table, const int32_t* labels) noexcept nogil:
    cdef int32_t c, row
    table.links = <Link*>(table.clusters + table.k)
    table.centers = <float*>(table.links + table.n)
    memset(table.centers, 0, table.d * table.k * sizeof(float))
    for c in range(table.k):
        table.clusters[c] = Cluster(weight=0, utility=0, scatter=0, drift=0, count=0, first=-1, due=True)
    for row in range(table.n):
        join(table, row, labels[row])


# Moving one row

cdef inline void pull(Table* table, int32_t row, int32_t cluster, float share) noexcept nogil:
    """Move a centre this share of the way to a row."""
    cdef const float* point = table.rows + row * table.d
    cdef float* center = table.centers + cluster
    cdef int64_t j, k = table.k
    for j in range(table.d):
        center[j * k] += share * (point[j] - center[j * k])


cdef void join(Table* table, int32_t row, int32_t target) noexcept nogil:
    cdef Cluster* cluster = &table.clusters[target]
    table.links[row] = Link(cluster=target, previous=-1, next=cluster.first)
    if cluster.first >= 0:
        table.links[cluster.first].previous = row
    cluster.first = row
    cluster.count += 1
    cluster.weight += table.weights[row]
    pull(table, row, target, <float>(table.weights[row] / cluster.weight))


cdef void leave(Table* table, int32_t row) noexcept nogil:
    cdef Link link = table.links[row]
    cdef Cluster* cluster = &table.clusters[link.cluster]
    if link.previous >= 0:
        table.links[link.previous].next = link.next
    else:
        cluster.first = link.next
    if link.next >= 0:
        table.links[link.next].previous = link.previous
    cluster.count -= 1
    cluster.weight -= table.weights[row]
    pull(table, row, link.cluster, <float>(-table.weights[row] / cluster.weight))


cdef inline bint can_leave(const Table* table, int32_t row) noexcept nogil:
    cdef const Cluster* cluster = &table.clusters[table.links[row].cluster]
    return cluster.count > 1 and cluster.weight - table.weights[row] > LEAST_REST * cluster.weight


cdef float square_to_center(const Table* table, int32_t row) noexcept nogil:
    cdef float gap, square = 0
    cdef int64_t j
    for j in range(table.d):
        gap = table.rows[row * table.d + j] - table.centers[j * table.k + table.links[row].cluster]
        square += gap * gap
    return square


# Visiting one cluster

cdef Visit begin_visit(Table* table, int32_t cluster) noexcept nogil:
    cdef Visit visit
    cdef float* squares = table.squares
    cdef float nearest[LANES]
    cdef const float* column
    cdef float own
    cdef int64_t j, k = table.k
    cdef int32_t other
    cdef int lane
    memset(squares, 0, k * sizeof(float))
    for j in range(table.d):
        column = table.centers + j * k
        own = column[cluster]
        for other in range(k):
            squares[other] += (column[other] - own) * (column[other] - own)
    squares[table.newcomer] = 0  # it may lie far out, where it is nobody's neighbour but draws rows from all
    squares[cluster] = -1
    visit.count = 0
    for other in range(k):
        if visit.count < LANES:
            visit.count += 1
        elif not squares[other] < nearest[LANES - 1]:
            continue
        lane = visit.count - 1
        while lane > 0 and squares[other] < nearest[lane - 1]:
            nearest[lane] = nearest[lane - 1]
            visit.clusters[lane] = visit.clusters[lane - 1]
            lane -= 1
        nearest[lane] = squares[other]
        visit.clusters[lane] = other
    for lane in range(LANES):
        if lane >= visit.count:
            visit.clusters[lane] = visit.clusters[visit.count - 1]
        load_lane(table, &visit, lane)
    table.work += 100 + k * (3 + 0.2 * table.d) + 5 * table.d + work_of_sweep(table.clusters[cluster].count, table.d)
    return visit


cdef inline void load_lane(Table* table, const Visit* visit, int lane) noexcept nogil:
    cdef int64_t j
    for j in range(table.d):
        table.panel[j * LANES + lane] = table.centers[j * table.k + visit.clusters[lane]]


cdef inline void measure(const Table* table, int32_t row, float* out) noexcept nogil:
    """A row's squared distance to each lane's centre."""
    cdef const float* point = table.rows + row * table.d
    cdef const float* centers = table.panel
    cdef float squares[LANES]
    cdef float gap
    cdef int64_t j
    cdef int lane
    for lane in range(LANES):
        squares[lane] = 0
    for j in range(table.d):
        for lane in range(LANES):
            gap = point[j] - centers[lane]
            squares[lane] += gap * gap
        centers += LANES
    for lane in range(LANES):
        out[lane] = squares[lane]


cdef inline double cost_of_joining(const Table* table, int32_t row, int32_t cluster, float square) noexcept nogil:
    cdef double weight = table.weights[row], total = table.clusters[cluster].weight
    return square * weight * total / (total + weight)


cdef inline double gain_of_leaving(const Table* table, int32_t row, float square) noexcept nogil:
    cdef double weight = table.weights[row], total = table.clusters[table.links[row].cluster].weight
    return square * weight * total / (total - weight)


cdef int cheapest_lane(
    const Table* table, const Visit* visit, int32_t row, const float* squares, double* cost
) noexcept nogil:
    cdef int lane, best = 1
    cdef double joining
    cost[0] = INFINITY
    for lane in range(1, visit.count):
        joining = cost_of_joining(table, row, visit.clusters[lane], squares[lane])
        if joining < cost[0]:
            cost[0] = joining
            best = lane
    return best


cdef void join_lane(Table* table, const Visit* visit, int32_t row, int lane, float square) noexcept nogil:
    cdef Cluster* target = &table.clusters[visit.clusters[lane]]
    join(table, row, visit.clusters[lane])
    target.drift += sqrtf(square) * <float>(table.weights[row] / target.weight)
    load_lane(table, visit, lane)
    table.work += 40 + 3 * table.d


cdef double improve(Table* table, const Visit* visit) noexcept nogil:
    """Move each row that is better off in another lane."""
    cdef Cluster* cluster = &table.clusters[visit.clusters[0]]
    cdef float squares[LANES]
    cdef float second, weight, scatter = 0, utility = 0, lightest = <float>cluster.weight
    cdef double cost, gain, fall = 0
    cdef int32_t row, following = cluster.first
    cdef int lane
    for lane in range(1, visit.count):
        lightest = min(lightest, <float>table.clusters[visit.clusters[lane]].weight)
    while following >= 0:
        row = following
        following = table.links[row].next
        measure(table, row, squares)
        second = squares[1]
        for lane in range(2, LANES):
            second = min(second, squares[lane])
        weight = table.weights[row]
        # Without a division: it would stay even if the nearest neighbour were the lightest.
        if second * (lightest - weight) < squares[0] * (lightest + weight) and can_leave(table, row):
            gain = gain_of_leaving(table, row, squares[0])
            lane = cheapest_lane(table, visit, row, squares, &cost)
            if cost < gain * (1 - LEAST_GAIN):
                fall += gain - cost
                leave(table, row)
                cluster.drift += sqrtf(squares[0]) * <float>(weight / cluster.weight)
                load_lane(table, visit, 0)
                join_lane(table, visit, row, lane, squares[lane])
                continue
        scatter += weight * squares[0]
        utility += weight * (second - squares[0])
    cluster.scatter = scatter
    cluster.utility = utility
    return fall


cdef inline bint has_drifted(const Cluster* cluster, float tolerance) noexcept nogil:
    return cluster.drift * cluster.drift * cluster.weight > tolerance * tolerance * cluster.scatter


cdef void call_on(Table* table, const Visit* visit) noexcept nogil:
    cdef int lane
    for lane in range(visit.count):
        table.clusters[visit.clusters[lane]].due = True


cdef double sweep(Table* table, float tolerance) noexcept nogil:
    cdef Cluster* cluster
    cdef Visit visit
    cdef double fall = 0
    cdef int32_t c
    for c in range(table.k):
        cluster = &table.clusters[c]
        if not (cluster.due or has_drifted(cluster, tolerance)):
            continue
        visit = begin_visit(table, c)
        fall += improve(table, &visit)
        cluster.due = False
        if has_drifted(cluster, tolerance):
            cluster.drift = 0
            call_on(table, &visit)
    table.work += table.k
    return fall


cdef double relocate(Table* table, int32_t cluster, int32_t row) noexcept nogil:
    cdef Visit visit = begin_visit(table, cluster)
    cdef float squares[LANES]
    cdef double cost, fall = 0
    cdef int32_t member, following = table.clusters[cluster].first
    cdef int lane
    while following >= 0:
        member = following
        following = table.links[member].next
        measure(table, member, squares)
        lane = cheapest_lane(table, &visit, member, squares, &cost)
        fall += table.weights[member] * squares[0] - cost
        join_lane(table, &visit, member, lane, squares[lane])
    table.clusters[cluster] = Cluster(weight=0, utility=0, scatter=0, drift=0, count=0, first=-1, due=True)
    if not can_leave(table, row):
        return -INFINITY
    cdef int32_t donor = table.links[row].cluster
    fall += gain_of_leaving(table, row, square_to_center(table, row))
    leave(table, row)
    join(table, row, cluster)
    table.newcomer = cluster
    visit = begin_visit(table, donor)
    fall += improve(table, &visit)
    table.clusters[donor].due = True
    return fall
