"""Number a run's clusters, so that each row's label is also what `predict` gives for the renumbered centres."""

from libc.stdint cimport int32_t, int64_t

from .._core cimport has_empty_cluster, reassign
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport Arena, allocate, copy_doubles, new_arena, release
from .._engine.runtime.sorting cimport SortItem, sort_item, sort_items
from .._engine.seam cimport Source


cdef void renumber(Run* run, bint by_size) noexcept nogil:
    """A tie goes to the lower rank, so new ranks can move rows, and with them the sizes. Repeat until none does."""
    cdef Source* source = run.source
    cdef Arena arena = new_arena(source.context)
    cdef SortItem* order = <SortItem*>allocate(&arena, source.k, sizeof(SortItem))
    cdef bint ties_may_move = True
    while ties_may_move and not failed(source.context):
        sort_clusters(run, by_size, order)
        ties_may_move = set_ranks(run, order) and source.stats.tied
        if has_empty_cluster(source):
            hide_empty_clusters(run, order[0].cluster)
            reassign(run)
        elif ties_may_move:
            reassign(run)
    release(&arena)


cdef void sort_clusters(const Run* run, bint by_size, SortItem* order) noexcept nogil:
    """Clusters of one size go by their centres' coordinates, so that the order does not depend on the start."""
    cdef const double* weights = run.source.stats.weights
    cdef int64_t d = run.source.d
    cdef int32_t c
    for c in range(run.source.k):
        if by_size:
            order[c] = SortItem(key=-weights[c], point=run.centers + c * d, d=d, cluster=c)
        else:
            order[c] = sort_item(1 if weights[c] == 0 else 0, c)
    sort_items(order, run.source.k)


cdef bint set_ranks(Run* run, const SortItem* order) noexcept nogil:
    """Return whether any changed."""
    cdef bint changed = False
    cdef int32_t rank
    for rank in range(run.source.k):
        if run.rank[order[rank].cluster] != rank:
            run.rank[order[rank].cluster] = rank
            changed = True
    return changed


cdef void hide_empty_clusters(Run* run, int64_t first) noexcept nogil:
    """Put their centres on one of a better rank, which keeps even the rows of weight 0 away from them.

    All of that cluster's rows will tie, so it is the smallest. `first` is the cluster of rank 0.
    """
    cdef const double* weights = run.source.stats.weights
    cdef int64_t c, smallest = first, d = run.source.d
    for c in range(run.source.k):
        if 0 < weights[c] < weights[smallest]:
            smallest = c
    for c in range(run.source.k):
        if weights[c] == 0:
            copy_doubles(run.centers + c * d, run.centers + smallest * d, d)
