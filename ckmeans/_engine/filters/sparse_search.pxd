# The m nearest centres of sparse rows. An exact distance may walk every column, so the scores order the centres, and
# only a chain of centres whose scores are too close for that is measured.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ..rows.neighbours cimport (
    Neighbour, Neighbours, NeighbourTable, distance_of, is_nearer, neighbour_at, no_neighbours, offer, settle,
    sort_neighbours, store_neighbour,
)
from ..rows.sparse_exact cimport DenseRow, SparseProblem, clear_row, sparse_distance, sparse_square, spread_row
from ..rows.views cimport Rows
from ..runtime.scratch cimport Layout, worker_layout
from .error_bounds cimport sparse_threshold
from .sparse cimport SPARSE_BATCH, SparseFilter, SparseLists, carve_sparse_lists, pass_over_rows, score_sparse_row


cdef inline double rival_threshold(const SparseFilter* sparse, int64_t i, Neighbour scored) noexcept nogil:
    """A centre whose score exceeds this is farther from row i."""
    cdef const SparseProblem* problem = sparse.problem
    if not sparse.in_range:
        return INFINITY
    return sparse_threshold(scored.square, problem.row_norms[i], problem.center_norms[scored.center], sparse.slack)


cdef inline int64_t list_by_score(const SparseFilter* sparse, int64_t i, const SparseLists* lists) noexcept nogil:
    """List in order the centres that may be among a row's m nearest, with their scores for squares. Count them."""
    cdef int64_t k = sparse.problem.k
    cdef Neighbours least = no_neighbours(lists.neighbours, sparse.neighbours.m)
    cdef double threshold = -INFINITY
    cdef Neighbour scored
    cdef int64_t c, place
    if not sparse.in_range:
        for c in range(k):
            lists.neighbours[c] = Neighbour(square=0, magnitude=0, center=<int32_t>c)
        return k
    score_sparse_row(sparse, i, lists)
    for c in range(k):
        offer(&least, Neighbour(square=lists.scores[c], magnitude=0, center=<int32_t>c))
    settle(&least)
    for place in range(least.m):
        threshold = max(threshold, rival_threshold(sparse, i, least.items[place]))
    cdef int64_t count = least.m
    for c in range(k):
        scored = Neighbour(square=lists.scores[c], magnitude=0, center=<int32_t>c)
        if scored.square <= threshold and is_nearer(least.last, scored):
            lists.neighbours[count] = scored
            count += 1
    sort_neighbours(lists.neighbours, least.m, count)
    return count


cdef inline void measure_chain(
    const SparseProblem* problem, int64_t i, Neighbour* chain, int64_t count, int worker
) noexcept nogil:
    """Give these centres their exact squares, and order them by those."""
    cdef DenseRow row = spread_row(problem, i, worker)
    cdef int64_t at, c
    for at in range(count):
        c = chain[at].center
        chain[at] = neighbour_at(problem.context, &problem.centers, c, row.values, sparse_square(problem, &row, c))
    clear_row(&row)
    sort_neighbours(chain, 0, count)


cdef inline void search_sparse_row(
    const SparseFilter* sparse, int64_t i, const SparseLists* lists, int worker
) noexcept nogil:
    cdef const SparseProblem* problem = sparse.problem
    cdef const NeighbourTable* out = &sparse.neighbours
    cdef Neighbour* listed = lists.neighbours
    cdef int64_t count = list_by_score(sparse, i, lists)
    cdef int64_t start = 0
    cdef int64_t stop, place
    cdef int32_t c
    cdef double threshold, product
    while start < out.m:
        threshold = rival_threshold(sparse, i, listed[start])
        stop = start + 1
        while stop < count and listed[stop].square <= threshold:
            threshold = max(threshold, rival_threshold(sparse, i, listed[stop]))
            stop += 1
        if stop == start + 1 and sparse.in_range:
            c = listed[start].center
            product = listed[start].square - problem.center_norms[c] * (1 - sparse.slack)
            store_neighbour(out, i, start, c, sparse_distance(problem, i, c, product, worker))
        else:
            measure_chain(problem, i, listed + start, stop - start, worker)
            for place in range(start, min(stop, out.m)):
                store_neighbour(out, i, place, listed[place].center, distance_of(listed[place]))
        start = stop


cdef inline void sparse_search_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef const SparseFilter* sparse = <SparseFilter*>job
    cdef Layout layout = worker_layout(sparse.scratch, worker)
    cdef SparseLists lists = carve_sparse_lists(&layout, sparse)
    cdef int64_t i
    for i in range(task * SPARSE_BATCH, min(sparse.problem.rows.n, (task + 1) * SPARSE_BATCH)):
        search_sparse_row(sparse, i, &lists, worker)


cdef inline void search_sparse_rows(SparseFilter* sparse, Rows centers, NeighbourTable out) noexcept nogil:
    sparse.neighbours = out
    pass_over_rows(sparse, centers, NULL, sparse_search_task)
