"""Split samples of the widest clusters by 2-means."""

from libc.stdint cimport int32_t, int64_t

from .._core cimport lloyd, new_run, start_run
from .._engine.kernel cimport kernel
from .._engine.rows.views cimport index_of
from .._engine.runtime.context cimport Context, failed
from .._engine.runtime.memory cimport Arena, allocate, new_arena, new_int32s, new_int64s, release
from .._engine.runtime.sorting cimport SortItem, sort_item, sort_items
from .._engine.seam cimport Source
from .options cimport default_budget
from .samples cimport listed_rows, sample_of

cdef int64_t PROBED_CLUSTERS = 3
cdef int64_t PROBED_ROWS = 512  # in each
cdef int64_t PROBE_ITERATIONS = 6


cdef double best_split_share(const Run* run, const Rows* rows, uint64_t* random) noexcept nogil:
    cdef Source* source = run.source
    cdef Arena arena = new_arena(source.context)
    cdef int64_t c, k = source.k
    cdef int32_t* labels = new_int32s(&arena, index_of(rows, rows.n - 1) + 1)
    cdef SortItem* by_scatter = <SortItem*>allocate(&arena, k, sizeof(SortItem))
    cdef double best = 0
    if not failed(source.context):
        source.labels(source, run.rank, labels)
        for c in range(k):
            by_scatter[c] = sort_item(-source.stats.scatter[c], c)
        sort_items(by_scatter, k)
        for c in range(min(k, PROBED_CLUSTERS)):
            best = max(best, split_share(source.context, rows, labels, by_scatter[c].cluster, random))
    release(&arena)
    return best


cdef double split_share(
    Context* context, const Rows* rows, const int32_t* labels, int32_t cluster, uint64_t* random
) noexcept nogil:
    """1, which rules out no swap, where it cannot tell."""
    cdef Arena arena = new_arena(context)
    cdef Rows sample = sample_of(&arena, members_of(&arena, rows, labels, cluster), PROBED_ROWS, random)
    if failed(context) or sample.n < 2:
        release(&arena)
        return 1
    cdef Source halves
    kernel().prepare(context, sample, 2, default_budget(&sample), &halves)
    cdef Run run = new_run(&halves, &arena, False, 0)
    cdef const double* weights = halves.stats.weights
    cdef double between, share = 1
    if not failed(context):
        kernel().seed(context, sample, 2, random, run.centers)
    if not failed(context):
        start_run(&run)
        lloyd(&run, 0, PROBE_ITERATIONS)
    if not failed(context):
        between = kernel().squared_distance(run.centers, run.centers + sample.d, sample.d, halves.stats.exponent)
        between *= weights[0] / (weights[0] + weights[1]) * weights[1]
        share = between / (between + halves.stats.sse)
    halves.dispose(&halves)
    release(&arena)
    return share if share < 1 else 1


cdef Rows members_of(Arena* arena, const Rows* rows, const int32_t* labels, int32_t cluster) noexcept nogil:
    cdef int64_t i, count = 0
    if failed(arena.context):
        return listed_rows(rows[0], NULL, 0)
    for i in range(rows.n):
        count += labels[index_of(rows, i)] == cluster
    cdef int64_t* index = new_int64s(arena, count + 1)
    if index == NULL:
        return listed_rows(rows[0], NULL, 0)
    count = 0
    for i in range(rows.n):  # without a branch, which would be mispredicted
        index[count] = index_of(rows, i)
        count += labels[index[count]] == cluster
    return listed_rows(rows[0], index, count)
