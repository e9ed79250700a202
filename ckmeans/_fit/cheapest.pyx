"""Find a cheap merge of running clusters. Wide means are compared by count sketches (Charikar et al. 2002)."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from .._engine.runtime.arithmetic cimport ceil_div
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport Arena, allocate, new_arena, new_doubles, new_int32s, release
from .._engine.runtime.pool cimport run_tasks
from .._engine.runtime.random cimport uniform
from .._engine.runtime.sorting cimport SortItem, sort_item, sort_items
from .merges cimport find_merges


cdef enum:
    SKETCH_WIDTH = 128  # a square is then off by about an eighth. At 64, streams of 200 groups ended 0.4% higher
    MIN_SKETCHED_COLUMNS = 2 * SKETCH_WIDTH
    SIGN_OFFSETS = 1024  # so that few runs of columns share their signs, and all stay in the first-level cache
    MIN_SKETCHED_CLUSTERS = 9  # all the pairs of fewer take no longer than a sketch and its checks
    PRICED_SKETCHES = 32  # the clusters that seem cheapest to merge, whose costs are then taken exactly


cdef struct Survey:
    const RunningMeans* running
    double* sketches  # k x SKETCH_WIDTH, or NULL
    double* signs
    int32_t* offsets


cdef Merge cheapest_merge(Context context, const RunningMeans* running, int exponent) noexcept nogil:
    cdef Arena arena = new_arena(&context)
    cdef int64_t k = running.k
    cdef int32_t* partner = new_int32s(&arena, k)
    cdef int32_t* priced = new_int32s(&arena, k)  # the partner with which each has been priced, or itself
    cdef double* costs = new_doubles(&arena, k)
    cdef SortItem* order = <SortItem*>allocate(&arena, k, sizeof(SortItem))
    cdef Survey survey = Survey(running=running, sketches=NULL, signs=NULL, offsets=NULL)
    if running.d >= MIN_SKETCHED_COLUMNS and k >= MIN_SKETCHED_CLUSTERS:
        draw_signs(&arena, &survey)
    run_tasks(&context, survey_task, &survey, k, 0.3 * k * running.d)
    if survey.sketches == NULL:
        find_merges(&context, running.means, running.counts, k, running.d, exponent, partner, costs)
    else:
        find_merges(&context, survey.sketches, running.counts, k, SKETCH_WIDTH, exponent, partner, costs)
    cdef Merge best = Merge(emptied=0, kept=0, cost=INFINITY)
    if failed(&context):
        release(&arena)
        return best

    cdef int64_t place, c
    cdef double cost
    for c in range(k):
        order[c] = sort_item(costs[c], c)
        priced[c] = <int32_t>c
    sort_items(order, k)
    for place in range(min(k, <int64_t>PRICED_SKETCHES)):
        c = order[place].cluster
        if partner[c] == c or priced[partner[c]] == c:
            continue
        priced[c] = partner[c]
        cost = ward_cost(running, c, running_mean(running, partner[c]), running.counts[partner[c]], exponent)
        if cost < best.cost:
            best = Merge(emptied=c, kept=partner[c], cost=cost)
    if running.counts[best.kept] < running.counts[best.emptied]:  # the larger cluster keeps its number
        best.emptied, best.kept = best.kept, best.emptied
    release(&arena)
    return best


cdef void draw_signs(Arena* arena, Survey* survey) noexcept nogil:
    """Always the same ones. They are so small that no sum overflows."""
    cdef int64_t runs = ceil_div(survey.running.d, SKETCH_WIDTH)
    cdef uint64_t random = 0
    cdef int64_t i
    survey.sketches = new_doubles(arena, survey.running.k * SKETCH_WIDTH)
    survey.signs = new_doubles(arena, SIGN_OFFSETS + SKETCH_WIDTH)
    survey.offsets = new_int32s(arena, runs)
    if failed(arena.context):
        return
    for i in range(SIGN_OFFSETS + SKETCH_WIDTH):
        survey.signs[i] = (1.0 if uniform(&random) < 0.5 else -1.0) / runs
    for i in range(runs):
        survey.offsets[i] = <int32_t>(uniform(&random) * SIGN_OFFSETS)


cdef void survey_task(void* job, int64_t c, int worker) noexcept nogil:
    cdef const Survey* survey = <Survey*>job
    cdef const RunningMeans* running = survey.running
    kernel().follow_center(running, c)
    if survey.sketches != NULL:
        kernel().sketch(
            running.means + c * running.d, running.d, survey.signs, survey.offsets, SKETCH_WIDTH,
            survey.sketches + c * SKETCH_WIDTH,
        )
