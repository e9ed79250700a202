"""Move a few centres, of those that are missed least, onto rows that each cost more than whole clusters do.

A start from random rows seldom draws such a row, and in many columns several of them come to share one centre.
"""

from libc.math cimport isinf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memchr

from ..._core cimport count_iteration, has_empty_cluster, means_of, reassign
from ..._engine.kernel cimport kernel
from ..._engine.rows.stats cimport ClusterStats
from ..._engine.rows.views cimport Rows, weight_at
from ..._engine.runtime.arithmetic cimport ceil_div
from ..._engine.runtime.context cimport failed
from ..._engine.runtime.memory cimport (
    Arena, allocate, allocate_zeros, copy_doubles, new_arena, new_doubles, new_flags, new_int32s, release,
)
from ..._engine.runtime.pool cimport run_tasks, should_stop
from ..._engine.runtime.scratch cimport Layout, Scratch, carve_doubles, measuring_layout, new_scratch, worker_layout
from ..._engine.runtime.sorting cimport SortItem, sort_item, sort_items
from ..._engine.seam cimport Source
from ..merges cimport find_merges
from .regions cimport RegionalRows

cdef double OUTLIER_SHARE = 0.125  # of the centres, at most: the other clusters then grow by a seventh
cdef double EXTRA_OUTLIERS = 32  # for a small k, of which that share is too few
cdef int MAX_ROUNDS = 4  # the farthest rows hide nearer ones. Each round takes about a quarter of a fit's time
cdef int64_t TASK_ROWS = 1024


cdef enum:
    NONE = -1


cdef struct Outliers:
    const RegionalRows* block
    double min_cost  # a row's cost is its weight times its squared distance from its centre
    char* costly  # for each cluster: its rows together cost that much, so one of them may
    char* flags  # for each row: it is an outlier
    Scratch scratch


cdef struct Removals:
    # Clusters whose rows can go to a partner, the nearest other centre, handed out from the cheapest.
    int64_t k
    SortItem* by_cost
    int64_t next  # in `by_cost`
    int32_t* partner
    char* removed
    char* kept  # for the rows of one that has been removed


cdef void cover_outliers(Run* run) noexcept nogil:
    """With room for m outliers, they are the rows that each cost an m-th of the SSE."""
    cdef const RegionalRows* block = <RegionalRows*>run.source.state
    cdef double room = min(0.5 * run.source.k, OUTLIER_SHARE * run.source.k + EXTRA_OUTLIERS)
    cdef int64_t moved, allowed = <int64_t>room
    for _ in range(MAX_ROUNDS):
        if allowed == 0 or failed(run.source.context) or has_empty_cluster(run.source):
            return
        moved = make_round(run, block, run.source.stats.sse / room, allowed)
        if moved == 0:
            return
        count_iteration(run)
        allowed -= moved


cdef int64_t make_round(Run* run, const RegionalRows* block, double min_cost, int64_t allowed) noexcept nogil:
    """Return how many centres have moved."""
    cdef Arena arena = new_arena(run.source.context)
    cdef Outliers outliers
    outliers.block = block
    outliers.min_cost = min_cost
    if not (find_costly_clusters(&outliers, &arena) and find_outliers(&outliers, &arena)):
        release(&arena)
        return 0
    cdef int64_t cells = run.source.k * run.source.d
    cdef double previous_sse = run.source.stats.sse
    cdef double* before = new_doubles(&arena, cells)
    if before != NULL:
        copy_doubles(before, run.centers, cells)
    cdef int64_t moved = move_centers(&outliers, &arena, allowed, run.centers)
    if moved > 0:
        reassign(run)
        if not (run.source.stats.sse < previous_sse or isinf(previous_sse)):
            copy_doubles(run.centers, before, cells)
            reassign(run)
            moved = 0
    release(&arena)
    return moved


cdef bint is_outlier(const Outliers* outliers, int64_t i, const double* row, const double* center) noexcept nogil:
    """Whether row i, whose values are in `row`, would be one with this centre."""
    cdef const RegionalRows* block = outliers.block
    cdef double square = kernel().squared_distance(row, center, block.rows.d, block.source.stats.exponent)
    return weight_at(&block.rows, i) * square >= outliers.min_cost


cdef bint find_costly_clusters(Outliers* outliers, Arena* arena) noexcept nogil:
    """Fill `costly`, and return whether any is set."""
    cdef const Source* source = &outliers.block.source
    cdef const double* means = means_of(source, arena)
    cdef int64_t c, d = source.d
    cdef double shift
    outliers.costly = new_flags(arena, source.k)
    if failed(arena.context):
        return False
    for c in range(source.k):
        shift = kernel().squared_distance(means + c * d, outliers.block.centers + c * d, d, source.stats.exponent)
        outliers.costly[c] = not source.stats.scatter[c] + source.stats.weights[c] * shift < outliers.min_cost
    return memchr(outliers.costly, True, source.k) != NULL


cdef bint find_outliers(Outliers* outliers, Arena* arena) noexcept nogil:
    """Fill `flags`, and return whether any is set."""
    cdef const Rows* rows = &outliers.block.rows
    cdef Layout layout = measuring_layout()
    carve_doubles(&layout, rows.d)
    outliers.scratch = new_scratch(arena, layout)
    outliers.flags = <char*>allocate_zeros(arena, rows.n, sizeof(char))
    run_tasks(arena.context, flag_task, outliers, ceil_div(rows.n, TASK_ROWS), rows.n * (2 + 0.2 * rows.d))
    return not failed(arena.context) and memchr(outliers.flags, True, rows.n) != NULL


cdef void flag_task(void* shared, int64_t task, int worker) noexcept nogil:
    cdef const Outliers* outliers = <Outliers*>shared
    cdef const RegionalRows* block = outliers.block
    cdef Layout layout = worker_layout(outliers.scratch, worker)
    cdef double* row = carve_doubles(&layout, block.rows.d)
    cdef int64_t i
    for i in range(task * TASK_ROWS, min(block.rows.n, (task + 1) * TASK_ROWS)):
        if outliers.costly[block.labels[i]]:
            kernel().widen_row(&block.rows, i, row)
            outliers.flags[i] = is_outlier(outliers, i, row, block.centers + block.labels[i] * block.rows.d)


cdef int64_t move_centers(const Outliers* outliers, Arena* arena, int64_t allowed, double* centers) noexcept nogil:
    """Outliers that lie together get one centre. Return how many have moved."""
    cdef const RegionalRows* block = outliers.block
    cdef Removals removals = list_removals(block, arena)
    cdef int32_t* moved = new_int32s(arena, allowed)
    cdef double* row = new_doubles(arena, block.rows.d)
    cdef int64_t i, earlier, n_moved = 0, d = block.rows.d
    for i in range(block.rows.n):
        if not outliers.flags[i]:
            continue
        if n_moved == allowed or should_stop(arena.context, 0):
            break
        kernel().widen_row(&block.rows, i, row)
        for earlier in range(n_moved):
            if not is_outlier(outliers, i, row, centers + moved[earlier] * d):
                break
        else:
            moved[n_moved] = next_removal(&removals, outliers.min_cost)
            if moved[n_moved] == NONE:
                break
            copy_doubles(centers + moved[n_moved] * d, row, d)
            n_moved += 1
    return n_moved


cdef Removals list_removals(const RegionalRows* block, Arena* arena) noexcept nogil:
    cdef const ClusterStats* stats = &block.source.stats
    cdef int64_t c, k = block.source.k, d = block.rows.d
    cdef double* twos = new_doubles(arena, k)
    cdef double* squares = new_doubles(arena, k)  # to the partner's centre
    cdef Removals removals = Removals(
        k=k, by_cost=<SortItem*>allocate(arena, k, sizeof(SortItem)), next=0, partner=new_int32s(arena, k),
        removed=<char*>allocate_zeros(arena, k, sizeof(char)), kept=<char*>allocate_zeros(arena, k, sizeof(char)),
    )
    if not failed(arena.context):
        for c in range(k):
            twos[c] = 2  # Ward's cost is then the squared distance. By true weights, all would choose the lightest
        find_merges(arena.context, block.centers, twos, k, d, stats.exponent, removals.partner, squares)
    if not failed(arena.context):
        for c in range(k):
            removals.by_cost[c] = sort_item(stats.weights[c] * squares[c], c)
        sort_items(removals.by_cost, k)
    return removals


cdef int32_t next_removal(Removals* removals, double max_cost) noexcept nogil:
    """NONE if no more cost less than `max_cost`."""
    cdef int32_t c
    while removals.next < removals.k and removals.by_cost[removals.next].key < max_cost:
        c = removals.by_cost[removals.next].cluster
        removals.next += 1
        if not (removals.kept[c] or removals.removed[removals.partner[c]]):
            removals.removed[c] = True
            removals.kept[removals.partner[c]] = True
            return c
    return NONE
