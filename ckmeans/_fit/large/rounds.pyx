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
from .outliers cimport cover_outliers
from .partition cimport Partition, mean_of, sse_of
from .regions cimport RegionalRows

# These were set on token vectors, image patches, descriptors, noise and groups, with k from 1,024 to 8,192.
# An exact step takes time in proportion to k, and a sweep of moves does not. So with fewer clusters, shortlists are
# shorter and rounds end sooner: at k = 1,024, that ends 0.8% higher in half the time.
cdef int64_t CLUSTERS_PER_LISTED = 256
cdef int64_t MIN_SHORTLIST = 6
cdef int64_t MAX_SHORTLIST = 16  # half as many end a round 0.3% higher
cdef int64_t SHORTLIST_BEYOND_COLUMNS = 4  # in few columns, a row has few neighbours
cdef int64_t MAX_EXCHANGES = 6  # in a round, each followed by a sweep
cdef double MIN_FALL = 6  # times a cluster's mean SSE, by an exchange and its sweep, for another to follow
# Shares of the SSE that a round must gain for another to follow, unless it is finding groups.
cdef double MIN_LISTED_GAIN = 0.02  # within the shortlists. The next round gains about a quarter as much
cdef double MIN_MISSED_GAIN = 6e-4  # beyond them, in its exact step. The next gains about ten times as much


cdef struct Outcome:
    double sse  # by the labels that the shortlists allow
    bint found_groups  # some exchange paid clearly
    bint unfinished  # the last ones still did


cdef double bytes_per_row(const Options* options) noexcept nogil:
    """Labels, in five places, and the lists of each region's rows; then the shortlists, and the moves on offer."""
    return 32 + (MAX_SHORTLIST * sizeof(int32_t) + 12 if options.search else 0)


cdef void run_by_regions(Run* run, double tol, uint64_t* random) noexcept nogil:
    cdef RegionalRows* block = <RegionalRows*>run.source.state
    cdef Arena arena = new_arena(run.source.context)
    release(&block.regions.arena)
    fit_hierarchy(&block.regions, block.rows, block.options, random, run.centers, block.labels)
    if block.options.search:
        block.listed = shortlist_length(block.options.k, block.rows.d)
        block.shortlists = new_int32s(&arena, block.rows.n * block.listed)
    if not failed(arena.context):
        start_run(run)
    if not block.options.search:
        cover_outliers(run)
    elif isfinite(run.source.stats.sse):
        make_rounds(run, block, tol)
    else:  # far rows, beside which no move can be priced
        lloyd_with_swaps(run, tol, block.options.max_iter, random)
    block.shortlists = NULL
    release(&arena)


cdef int64_t shortlist_length(int64_t k, int64_t d) noexcept nogil:
    return min(max(MIN_SHORTLIST, k // CLUSTERS_PER_LISTED), MAX_SHORTLIST, d + SHORTLIST_BEYOND_COLUMNS)


cdef void make_rounds(Run* run, RegionalRows* block, double tol) noexcept nogil:
    cdef Source* source = run.source
    cdef Arena arena = new_arena(source.context)
    cdef int64_t cells = source.k * source.d, max_iter = block.options.max_iter
    cdef double* before = new_doubles(&arena, cells)
    cdef double previous_sse, sse
    cdef Outcome outcome
    cdef bint gained_much, missed_much
    cdef bint ends_by_gains = block.options.tol == AUTO_TOL
    while run.iterations < max_iter and not (failed(source.context) or has_empty_cluster(source)):
        previous_sse = source.stats.sse
        copy_doubles(before, run.centers, cells)
        outcome = search_shortlists(run, block)
        gained_much = outcome.found_groups or previous_sse - outcome.sse > MIN_LISTED_GAIN * previous_sse
        if ends_by_gains and not gained_much:  # this round is the last
            block.shortlists = NULL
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
        missed_much = outcome.unfinished or fabs(outcome.sse - sse) > MIN_MISSED_GAIN * sse
        if ends_by_gains and not (gained_much and missed_much):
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
    cdef Outcome outcome = Outcome(sse=0, found_groups=False, unfinished=False)
    if failed(source.context):
        release(&arena)
        return outcome
    write_means(source, partition.means)
    copy_doubles(partition.weights, source.stats.weights, k)
    copy_doubles(partition.scatter, source.stats.scatter, k)
    move_rows(&partition, removal_costs)
    outcome.sse = total_sse(&partition)
    cdef double previous_sse, min_fall = MIN_FALL * (source.stats.sse / k)
    for exchange in range(MAX_EXCHANGES):
        previous_sse = outcome.sse
        outcome.unfinished = exchange_clusters(&partition, removal_costs)
        outcome.found_groups |= outcome.unfinished
        move_rows(&partition, removal_costs)
        outcome.sse = total_sse(&partition)
        note_progress(block.options, source.context, MOVING, (exchange + 1.0) / MAX_EXCHANGES)
        if failed(source.context) or not (previous_sse - outcome.sse > min_fall or outcome.unfinished):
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
