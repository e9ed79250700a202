"""Successive shortest paths over the k clusters: pass rows along the cheapest chain from a surplus to a shortfall.

Each cluster has a quota within the limits, and its surplus is its size less its quota. One more node, the pool, trades
quota between clusters at no cost. Prices are the flow's potentials: they keep every link's length from being negative,
so Dijkstra's search finds the paths, and they prove the result cheapest. A cluster that is dearer than the pool is at
its upper limit, and a cheaper one at its lower.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..._engine.runtime.context cimport failed
from ..._engine.runtime.memory cimport Arena, allocate, new_arena, new_int32s, release
from ..._engine.runtime.pool cimport should_stop
from .borders cimport Border, Neighbourhood, hand_over, refill, widen
from .shares cimport amount_in
from .shortlist cimport least_cost

cdef int32_t NOT_QUEUED = -1
cdef int64_t PATHS_BETWEEN_POLLS = 16  # reading the clock takes a tenth as long as a short path


cdef struct Node:
    int64_t quota
    int64_t surplus
    double distance  # from the source, or infinity
    double key  # in the heap: `distance`; or, once the node is settled, the distance of its horizon
    bint settled
    int32_t place  # in the heap
    int32_t parent
    int64_t row  # that the parent hands over, unless one of them is the pool


cdef struct Search:
    Graph* graph
    int64_t min_size
    int64_t max_size
    int32_t pool
    Node* nodes
    int32_t* heap
    int32_t n_queued
    int32_t* reached
    int32_t n_reached
    int32_t sink  # the nearest node with a shortfall so far
    double sink_distance


cdef void balance(Graph* graph, int64_t min_size, int64_t max_size) noexcept nogil:
    cdef Arena arena = new_arena(graph.context)
    cdef int32_t source, k = <int32_t>graph.k
    cdef int64_t n_paths = 0
    cdef bint balanced = False
    cdef Search search = Search(
        graph=graph, min_size=min_size, max_size=max_size, pool=k, nodes=<Node*>allocate(&arena, k + 1, sizeof(Node)),
        heap=new_int32s(&arena, k + 1), n_queued=0, reached=new_int32s(&arena, k + 1), n_reached=0, sink=0,
        sink_distance=0,
    )
    if not failed(graph.context):
        set_quotas(&search)
    while not balanced and not failed(graph.context):
        balanced = True
        for source in range(k + 1):  # in turns, so that a surplus meets the shortfalls near it before others do
            if search.nodes[source].surplus <= 0:
                continue
            balanced = False
            n_paths += 1
            find_path(&search, source)
            if failed(graph.context) or (n_paths % PATHS_BETWEEN_POLLS == 0 and should_stop(graph.context, 0)):
                break
            pass_along(&search, source)
            raise_prices(&search)
    if not failed(graph.context):
        align_with_pool(&search)
    release(&arena)


cdef void set_quotas(Search* search) noexcept nogil:
    cdef const double* prices = search.graph.prices
    cdef int64_t size, quota, spare = 0
    cdef int32_t c
    for c in range(search.pool):
        size = search.graph.shares.clusters[c].size
        if prices[c] > prices[search.pool]:
            quota = search.max_size
        elif prices[c] < prices[search.pool]:
            quota = search.min_size
        else:
            quota = min(max(size, search.min_size), search.max_size)
        search.nodes[c] = Node(quota, size - quota, INFINITY, INFINITY, False, NOT_QUEUED, 0, 0)
        spare += quota - size
    search.nodes[search.pool] = Node(0, spare, INFINITY, INFINITY, False, NOT_QUEUED, 0, 0)


cdef void align_with_pool(Search* search) noexcept nogil:
    """Undo rounding, so that the next quotas can be read from the prices."""
    cdef double* prices = search.graph.prices
    cdef int32_t c
    for c in range(search.pool):
        if search.nodes[c].quota < search.max_size:
            prices[c] = min(prices[c], prices[search.pool])
        if search.nodes[c].quota > search.min_size:
            prices[c] = max(prices[c], prices[search.pool])


# Dijkstra's search

cdef void find_path(Search* search, int32_t source) noexcept nogil:
    cdef int32_t node
    search.sink_distance = INFINITY
    reach(search, source, 0, source, 0)
    while search.n_queued > 0 and search.nodes[search.heap[0]].key < search.sink_distance:
        node = pop(search)
        if search.nodes[node].settled:  # its horizon is nearer than any other node
            widen(search.graph, node)
            if failed(search.graph.context):
                return
        search.nodes[node].settled = True
        if node == search.pool:
            leave_pool(search)
        else:
            leave_cluster(search, node)


cdef void leave_pool(Search* search) noexcept nogil:
    cdef const double* prices = search.graph.prices
    cdef double start = search.nodes[search.pool].distance
    cdef int32_t c
    for c in range(search.pool):
        if search.nodes[c].quota > search.min_size:
            reach(search, c, start + max(prices[c] - prices[search.pool], 0), search.pool, 0)


cdef void leave_cluster(Search* search, int32_t cluster) noexcept nogil:
    cdef const double* prices = search.graph.prices
    cdef Neighbourhood* around = &search.graph.neighbourhoods[cluster]
    cdef double distance, start = search.nodes[cluster].distance, price = prices[cluster]
    cdef Border* border
    cdef int64_t b
    if search.nodes[cluster].quota < search.max_size:
        reach(search, search.pool, start + max(prices[search.pool] - price, 0), cluster, 0)
    for b in range(around.count):
        border = &around.borders[b]
        distance = start + max(least_cost(&border.rows) + prices[border.neighbour] - price, 0)
        if not is_shorter(search, border.neighbour, distance):
            continue
        if border.rows.count == 0:
            refill(search.graph, cluster, border)
            distance = start + max(least_cost(&border.rows) + prices[border.neighbour] - price, 0)
        reach(search, border.neighbour, distance, cluster, border.rows.entries[0].item)
    distance = start + max(around.horizon - price, 0)
    if distance < search.sink_distance:
        enqueue(search, cluster, distance)


cdef inline bint is_shorter(const Search* search, int32_t node, double distance) noexcept nogil:
    return distance < min(search.nodes[node].distance, search.sink_distance) and not search.nodes[node].settled


cdef inline void reach(Search* search, int32_t target, double distance, int32_t parent, int64_t row) noexcept nogil:
    cdef Node* node = &search.nodes[target]
    if not is_shorter(search, target, distance):
        return
    if node.distance == INFINITY:
        search.reached[search.n_reached] = target
        search.n_reached += 1
    node.distance = distance
    node.parent = parent
    node.row = row
    if node.surplus < 0:
        search.sink = target
        search.sink_distance = distance
    else:
        enqueue(search, target, distance)


cdef void enqueue(Search* search, int32_t node, double key) noexcept nogil:
    """Add a node to the binary heap, or lower its key."""
    cdef int32_t place = search.nodes[node].place
    if place == NOT_QUEUED:
        place = search.n_queued
        search.n_queued += 1
    search.nodes[node].key = key
    while place > 0 and key < key_at(search, (place - 1) // 2):
        put(search, search.heap[(place - 1) // 2], place)
        place = (place - 1) // 2
    put(search, node, place)


cdef int32_t pop(Search* search) noexcept nogil:
    search.n_queued -= 1
    cdef int32_t first = search.heap[0], last = search.heap[search.n_queued], place = 0, child = 1
    while child < search.n_queued:
        if child + 1 < search.n_queued and key_at(search, child + 1) < key_at(search, child):
            child += 1
        if not key_at(search, child) < search.nodes[last].key:
            break
        put(search, search.heap[child], place)
        place = child
        child = 2 * place + 1
    put(search, last, place)
    search.nodes[first].place = NOT_QUEUED
    return first


cdef inline double key_at(const Search* search, int32_t place) noexcept nogil:
    return search.nodes[search.heap[place]].key


cdef inline void put(Search* search, int32_t node, int32_t place) noexcept nogil:
    search.heap[place] = node
    search.nodes[node].place = place


# Using a path

cdef void pass_along(Search* search, int32_t source) noexcept nogil:
    cdef Node* nodes = search.nodes
    cdef int64_t amount = min(nodes[source].surplus, -nodes[search.sink].surplus)
    cdef int32_t parent, node = search.sink
    while node != source:
        amount = min(amount, capacity_into(search, node))
        node = nodes[node].parent
    nodes[source].surplus -= amount
    nodes[search.sink].surplus += amount
    node = search.sink
    while node != source:
        parent = nodes[node].parent
        if node == search.pool:
            nodes[parent].quota += amount
        elif parent == search.pool:
            nodes[node].quota -= amount
        else:
            hand_over(search.graph, nodes[node].row, parent, node, amount)
        node = parent


cdef int64_t capacity_into(const Search* search, int32_t node) noexcept nogil:
    cdef int32_t parent = search.nodes[node].parent
    if node == search.pool:
        return search.max_size - search.nodes[parent].quota
    if parent == search.pool:
        return search.nodes[node].quota - search.min_size
    return amount_in(&search.graph.shares, search.nodes[node].row, parent)


cdef void raise_prices(Search* search) noexcept nogil:
    """Make each link of the path cost nothing, and clear the search."""
    cdef Node* node
    cdef int32_t i
    for i in range(search.n_reached):
        node = &search.nodes[search.reached[i]]
        if node.settled:
            search.graph.prices[search.reached[i]] += search.sink_distance - node.distance
        node.distance = INFINITY
        node.settled = False
        node.place = NOT_QUEUED
    search.n_reached = 0
    search.n_queued = 0
