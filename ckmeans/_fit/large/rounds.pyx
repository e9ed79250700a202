"""A hierarchical start, and rounds that improve on it.

In a round, rows and centres move within shortlists of each row's nearest centres. An exact step then checks the result
and lists them anew. Only that step costs more as k grows, and a run needs two to five.
"""

from libc.math cimport fabs, isfinite, ldexp
from libc.stdint cimport int32_t, int64_t

from ..._core cimport (
    center_on_mean, count_iteration, fits_in_center, has_converged, has_empty_cluster, lloyd, reassign, start_run,
    write_means,
)
from ..._engine.runtime.context cimport failed
from ..._engine.runtime.memory cimport Arena, copy_doubles, new_arena, new_doubles, new_int32s, release
from ..._engine.seam cimport Source
from ..options cimport AUTO_TOL, MOVING, note_progress
from ..search cimport lloyd_with_swaps
from .exchanges cimport exchange_clusters
from .hierarchy cimport fit_hierarchy
from .moves cimport move_rows
from .partition cimport Partition, mean_of, sse_of
from .regions cimport RegionalRows

# These were set on token vectors, image patches, noise and overlapping groups, with k from 1,024 to 8,192.
cdef int64_t MAX_SHORTLIST = 16  # half as many end a round 0.3% higher, and save a tenth of its time
cdef int64_t SHORTLIST_BEYOND_COLUMNS = 4  # in few columns, a row has few neighbours
cdef int64_t MAX_EXCHANGES = 6  # in a round, each between two sweeps
cdef double MIN_SHARE_OF_FALL = 0.03  # of the round's so far, for another exchange to follow
# The share of the SSE that the exact step gains beyond the shortlists. The next round gains about ten times as much.
cdef double MIN_MISSED_SHARE = 6e-4


cdef struct Outcome:
    double sse  # by the labels that the shortlists allow
    bint unfinished  # exchanges still paid clearly at the end


cdef double bytes_per_row(const Options* options) noexcept nogil:
    """Labels, in five places, and the lists of each region's rows; then the shortlists, and the moves on offer."""
    return 32 + (MAX_SHORTLIST * sizeof(int32_t) + 12 if options.search else 0)


cdef void run_by_regions(Run* run, double tol, uint64_t* random) noexcept nogil:
    cdef RegionalRows* block = <RegionalRows*>run.source.state
    cdef Arena arena = new_arena(run.source.context)
    release(&block.regions.arena)
    fit_hierarchy(&block.regions, block.rows, block.options, random, run.centers, block.labels)
    if block.options.search:
        block.listed = min(MAX_SHORTLIST, block.rows.d + SHORTLIST_BEYOND_COLUMNS)
        block.shortlists = new_int32s(&arena, block.rows.n * block.listed)
    if not failed(arena.context):
        start_run(run)
    if block.options.search and not isfinite(run.source.stats.sse):  # far rows, beside which no move can be priced
        lloyd_with_swaps(run, tol, block.options.max_iter, random)
    elif block.options.search:
        make_rounds(run, block, tol)
    block.shortlists = NULL
    release(&arena)


cdef void make_rounds(Run* run, RegionalRows* block, double tol) noexcept nogil:
    cdef Source* source = run.source
    cdef Arena arena = new_arena(source.context)
    cdef int64_t cells = source.k * source.d, max_iter = block.options.max_iter
    cdef double* before = new_doubles(&arena, cells)
    cdef double previous_sse, sse
    cdef Outcome outcome
    cdef bint promising
    while run.iterations < max_iter and not (failed(source.context) or has_empty_cluster(source)):
        previous_sse = source.stats.sse
        copy_doubles(before, run.centers, cells)
        outcome = search_shortlists(run, block)
        source.restart(source)
        reassign(run)
        sse = source.stats.sse
        if not sse < previous_sse:  # exchanges are made in hope
            block.shortlists = NULL
            copy_doubles(run.centers, before, cells)
            reassign(run)
            lloyd(run, tol, max_iter - run.iterations)
            break
        count_iteration(run)
        if has_converged(previous_sse, sse, tol, ldexp(run.abs_tol, -source.stats.exponent)):
            break
        promising = outcome.unfinished or fabs(outcome.sse - sse) > MIN_MISSED_SHARE * sse
        if block.options.tol == AUTO_TOL and not promising:
            break
    release(&arena)


cdef Outcome search_shortlists(Run* run, RegionalRows* block) noexcept nogil:
    """Move the run's centres and the block's labels."""
    cdef Source* source = run.source
    cdef Arena arena = new_arena(source.context)
    cdef int64_t exchange, k = source.k
    cdef Partition partition = Partition(
        context=source.context, rows=block.rows, order=block.regions.rows.members,
        count=block.regions.rows.starts[block.regions.rows.count], k=k, exponent=source.stats.exponent,
        spherical=run.spherical, labels=block.labels, shortlists=block.shortlists, listed=block.listed,
        means=new_doubles(&arena, k * source.d), weights=new_doubles(&arena, k), scatter=new_doubles(&arena, k),
    )
    cdef double* removal_costs = new_doubles(&arena, k)
    cdef Outcome outcome = Outcome(sse=0, unfinished=False)
    if failed(source.context):
        release(&arena)
        return outcome
    write_means(source, partition.means)
    copy_doubles(partition.weights, source.stats.weights, k)
    copy_doubles(partition.scatter, source.stats.scatter, k)
    cdef double previous_sse
    cdef bint falling
    for exchange in range(MAX_EXCHANGES):
        move_rows(&partition, removal_costs)
        outcome.unfinished = exchange_clusters(&partition, removal_costs)
        previous_sse = total_sse(&partition)
        move_rows(&partition, removal_costs)
        outcome.sse = total_sse(&partition)
        note_progress(block.options, source.context, MOVING, (exchange + 1.0) / MAX_EXCHANGES)
        falling = previous_sse - outcome.sse > MIN_SHARE_OF_FALL * (source.stats.sse - outcome.sse)
        if failed(source.context) or not (falling or outcome.unfinished):
            break
    center_on_means(run, &partition)
    release(&arena)
    return outcome


cdef double total_sse(const Partition* partition) noexcept nogil:
    cdef double sse = 0
    cdef int64_t c
    for c in range(partition.k):
        sse += sse_of(partition, partition.weights[c], partition.scatter[c])
    return sse


cdef void center_on_means(Run* run, const Partition* partition) noexcept nogil:
    """But for a mean that has overflowed."""
    cdef int64_t c, j, d = run.source.d
    cdef bint finite
    for c in range(partition.k):
        finite = True
        for j in range(d):
            if not fits_in_center(run.source, mean_of(partition, c)[j]):
                finite = False
        if finite:
            center_on_mean(mean_of(partition, c), d, run.spherical, False, run.centers + c * d)
