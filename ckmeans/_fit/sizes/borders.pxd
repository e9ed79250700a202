# The graph of clusters: for each, its nearest neighbours, and the rows that are cheapest to hand to each of them.
#
# A row's cost in a cluster is its squared distance from the centre, plus the cluster's price. Every share lies where
# its row's cost is least. Between two calls of `survey`, centres stay and prices only rise, so bounds stay true.

from libc.stdint cimport int32_t, int64_t

from ..._engine.kernel cimport kernel
from ..._engine.rows.views cimport Rows, cell_of, row_at
from ..._engine.runtime.context cimport Context
from ..._engine.runtime.memory cimport Arena
from .shares cimport Shares
from .shortlist cimport Entry, Shortlist


cdef struct Border:
    int32_t neighbour
    Shortlist rows  # by the rise in squared distance if they cross. The first is still in the cluster


cdef struct Neighbourhood:
    Border* borders
    Entry* entries  # of the borders' shortlists
    int64_t count
    int64_t wanted
    int64_t capacity
    int64_t misplaced  # members for which the last survey found a cheaper cluster
    double horizon  # for any cluster that is not listed, the rise in squared distance plus its price is at least this


cdef struct Scratch:
    # One worker's.
    double* row  # d
    double* squares  # k
    Entry* entries  # k
    Border* borders  # k, with their shortlists in `border_entries`
    Entry* border_entries


cdef struct Graph:
    Context* context
    Arena* arena
    Rows rows
    int64_t k
    double unit  # rows are multiplied by this as they are read, so that no square overflows
    const double* centers  # k x d, in that unit
    double* prices  # k, and the pool's: see paths.pyx
    Shares shares
    Neighbourhood* neighbourhoods
    int64_t depth  # of the borders' shortlists
    Scratch* scratch


# Give the rest of its fields to a graph that has those up to `prices`. Each row starts in its label's cluster.
cdef void open_graph(Graph* graph, const int32_t* labels, const int64_t* amounts) noexcept nogil
# After a change of centres or prices: move each row to its cheapest cluster, and list the borders.
cdef void survey(Graph* graph) noexcept nogil
# List more neighbours, which pushes the horizon out.
cdef void widen(Graph* graph, int32_t cluster) noexcept nogil
# Fill a shortlist that has run empty.
cdef void refill(Graph* graph, int32_t cluster, Border* border) noexcept nogil
# Move a share, and keep the borders true.
cdef void hand_over(Graph* graph, int64_t row, int32_t source, int32_t target, int64_t amount) noexcept nogil


cdef inline void load_row(const Graph* graph, int64_t i, double* out) noexcept nogil:
    cdef const void* row = row_at(&graph.rows, i)
    cdef int64_t j
    for j in range(graph.rows.d):
        out[j] = cell_of(&graph.rows, row, j) * graph.unit


cdef inline double square_to(const Graph* graph, const double* point, int64_t cluster) noexcept nogil:
    """The squared distance to a centre. On a map or a globe, a call of the kernel would take most of the time."""
    cdef int64_t d = graph.rows.d
    cdef const double* center = graph.centers + cluster * d
    if d != 2 and d != 3:
        return kernel().squared_distance(point, center, d, 0)
    cdef double x = point[0] - center[0], y = point[1] - center[1]
    if d == 2:
        return x * x + y * y
    cdef double z = point[2] - center[2]
    return x * x + y * y + z * z
