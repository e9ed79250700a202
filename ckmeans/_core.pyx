"""k-means itself: assign, update the means, test the SSE; then restarts, the search and renumbering around that."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, isfinite, ldexp, sqrt
from libc.string cimport memcpy

from ._engine.kernel cimport kernel
from ._engine.rows.dtypes cimport FLOAT32
from ._engine.rows.stats cimport ClusterStats
from ._engine.rows.views cimport Rows, row_bytes
from ._engine.runtime.context cimport NOT_FINITE, Context, fail, failed
from ._engine.runtime.memory cimport Arena, allocate, copy_doubles, new_arena, new_doubles, new_int32s, release
from ._engine.runtime.sorting cimport SortItem, sort_item, sort_items
from ._engine.seam cimport Source
from ._fit.samples cimport count_weighty, distinct_rows, sample_of
from ._fit.swaps cimport propose_outposts, propose_swaps

# These were set on tables of pixels, patches, mixtures, noise and heavy tails, by the SSE that more of each buys.
cdef double DEFAULT_TOL = 1e-5  # at 1e-4, fits of data without clusters end 0.3% above scikit-learn's
cdef int64_t SEED_ROWS_PER_CLUSTER = 16  # twice as many seed no better, once the search has run
cdef int64_t REHEARSAL_ROWS_PER_CLUSTER = 256  # each centre is then within 1/16 of a radius
cdef int64_t AMPLE_ROWS_PER_CLUSTER = 4096  # shows heavy tails better, and is used as far as it is cheap
cdef int64_t CHEAP_SHARE = 16  # one row in so many
cdef int64_t LEAST_SAMPLE = 256
cdef int64_t MOST_REHEARSALS = 3  # one in five ends 1% high on a photo's pixels
cdef int64_t TRIAL_ITERATIONS = 30  # at most, after a swap
cdef double HOPE = 8  # a swap is given up when it lags by so many times its last fall
cdef double SWAP_SHARE = 0.1  # of the centres, at once
cdef double SWAP_PRICE = 1.5  # above 1, since other neighbours take in some rows of a merged cluster
cdef double LEAST_GAIN = 0.005  # of a cluster's share of the SSE, for a swap to count as a success
cdef int64_t PATIENCE = 2  # failed swaps that end a search; twice as many in a rehearsal, where they are cheap


cdef struct Run:
    Source* source
    const Options* options
    Arena arena
    int64_t number
    int64_t iterations
    double* centers
    double* saved  # room for another set of centres
    int32_t* rank
    SortItem* order
    bint moved  # some row changed label in the last assignment
    bint exhausted  # every row is on a centre, and some cluster is still empty
    bint public  # its iterations are recorded and observed
    double* history
    int64_t history_room


cdef Options default_options(int64_t k) noexcept nogil:
    return Options(
        k=k, runs=1, start=GREEDY, given=NULL, search=True, renumber=True, spherical=False, max_iter=300,
        tol=DEFAULT_TOL, abs_tol=0, seed=0, budget=INFINITY, observe=NULL,
    )


cdef double default_budget(const Rows* rows) noexcept nogil:
    """The size of the rows themselves, and 32 bytes for each."""
    return <double>rows.n * (row_bytes(rows) + 32)


# Lloyd's iteration

cdef void lloyd(Run* run, double tol, int64_t most) noexcept nogil:
    """Iterate from assigned centres until they converge, or `most` times."""
    cdef double before
    for _ in range(most):
        before = run.source.stats.sse
        update_means(run)
        assign(run)
        record(run)
        if converged(run, before, tol):
            break


cdef void assign(Run* run) noexcept nogil:
    """Give each row to its nearest centre, and leave no cluster empty."""
    cdef Source* source = run.source
    cdef int64_t j
    if source.dtype == FLOAT32:  # labels must suit the centres as they are returned
        for j in range(source.k * source.d):
            run.centers[j] = <float>run.centers[j]
    source.step(source, run.centers, run.rank)
    run.moved = source.stats.moved > 0
    while not failed(source.context) and refill(run):
        source.step(source, run.centers, run.rank)
        run.moved = True


cdef inline double mean_at(const ClusterStats* stats, int64_t at, double weight) noexcept nogil:
    if weight == 0:
        return stats.origins[at]
    return stats.origins[at] + stats.sums[at] / weight * stats.sum_scale


cdef void write_mean(const Source* source, int64_t c, double* mean) noexcept nogil:
    """Divide a cluster's sums by its weight."""
    cdef ClusterStats stats = source.stats
    cdef int64_t j, d = source.d
    cdef double weight = stats.weights[c]
    for j in range(d):
        mean[j] = mean_at(&stats, c * d + j, weight)


cdef void write_means(const Source* source, double* means) noexcept nogil:
    cdef int64_t c
    for c in range(source.k):
        write_mean(source, c, means + c * source.d)


cdef bint has_direction(const Source* source, int64_t c) noexcept nogil:
    cdef int64_t j
    cdef double value
    for j in range(source.d):
        value = mean_at(&source.stats, c * source.d + j, source.stats.weights[c])
        if value * value > 0:
            return True
    return False


cdef void update_means(Run* run) noexcept nogil:
    cdef int64_t c, j, d = run.source.d
    cdef double* center
    cdef double length
    if failed(run.source.context):
        return
    if not run.options.spherical:
        write_means(run.source, run.centers)
        return
    for c in range(run.source.k):
        if not has_direction(run.source, c):  # rows that cancel are equally near any direction
            continue
        center = run.centers + c * d
        write_mean(run.source, c, center)
        length = 0
        for j in range(d):
            length += center[j] * center[j]
        length = sqrt(length)
        for j in range(d):
            center[j] /= length


cdef bint converged(Run* run, double before, double tol) noexcept nogil:
    cdef double sse = run.source.stats.sse
    cdef double enough = max(tol * sse, ldexp(run.options.abs_tol, -run.source.stats.exponent))
    return failed(run.source.context) or not run.moved or (enough > 0 and before - sse < enough)


cdef bint refill(Run* run) noexcept nogil:
    """Move empty clusters' centres to the farthest rows of those with the most scatter. Return whether any moved."""
    cdef Source* source = run.source
    cdef Arena arena = new_arena(source.context)
    cdef int64_t c, empty = 0, filled = 0, k = source.k, d = source.d
    for c in range(k):
        empty += source.stats.weights[c] == 0
    run.exhausted = False
    if not empty:
        return False
    cdef double* rows = new_doubles(&arena, k * (d + 1))
    cdef double* distances = rows + k * d
    if not failed(source.context):
        source.farthest(source, rows, distances)
    if not failed(source.context):
        for c in range(k):
            run.order[c] = sort_item(-max(source.stats.scatter[c], DBL_MIN) if distances[c] > 0 else 0, c)
        sort_items(run.order, k)
        for c in range(k):
            if source.stats.weights[c] == 0 and run.order[filled].key < 0:
                copy_doubles(run.centers + c * d, rows + run.order[filled].cluster * d, d)
                filled += 1
        run.exhausted = filled == 0
    release(&arena)
    return filled > 0


cdef void record(Run* run) noexcept nogil:
    """Count an iteration. The first call of a run is for its starting centres."""
    cdef Source* source = run.source
    cdef double* longer
    if not run.public or failed(source.context):
        return
    run.iterations += 1
    if run.iterations == run.history_room:
        longer = new_doubles(&run.arena, 2 * run.history_room)
        if longer == NULL:
            return
        copy_doubles(longer, run.history, run.history_room)
        run.history, run.history_room = longer, 2 * run.history_room
    run.history[run.iterations] = ldexp(source.stats.sse, source.stats.exponent)
    if run.options.observe != NULL:
        run.options.observe(source, run.number, run.iterations, run.centers, run.history[run.iterations])


# One run

cdef double search_tol(const Run* run) noexcept nogil:
    """Converged enough to compare with a swap. A lone swap among few clusters gains less than many at once."""
    return min(max(3e-4, 2e-5 * run.source.k), 2e-3)


cdef void try_to_beat(Run* run, double best) noexcept nogil:
    """Iterate after a swap until it has converged below `best`, or falls too slowly to get there."""
    cdef double before, sse
    for _ in range(TRIAL_ITERATIONS):
        before = run.source.stats.sse
        lloyd(run, 0, 1)
        sse = run.source.stats.sse
        if converged(run, before, search_tol(run) if sse < best else 0) or not sse - best < HOPE * (before - sse):
            break


cdef void search(Run* run, int64_t patience, bint outposts, uint64_t* random) noexcept nogil:
    """Swap centres and iterate, for as long as that lowers the SSE. A swap that is kept counts as one iteration."""
    cdef Source* source = run.source
    cdef int64_t swaps, failures = 0, size = 8 * source.k * source.d, most = <int64_t>(SWAP_SHARE * source.k) + 1
    cdef bint public = run.public
    cdef double before
    for _ in range(run.options.max_iter - run.iterations):
        if failed(source.context) or run.exhausted or failures >= patience:
            break
        before = source.stats.sse
        memcpy(run.saved, run.centers, size)
        write_means(source, run.centers)
        if outposts:
            swaps = propose_outposts(source, most, run.centers)
        else:
            swaps = propose_swaps(source, most, SWAP_PRICE, failures if most == 1 else 0, random, run.centers)
        if swaps == 0:
            memcpy(run.centers, run.saved, size)
            break
        run.public = False
        assign(run)
        if not outposts or source.stats.sse < before:  # an outpost pays at once, or never
            try_to_beat(run, before)
        run.public = public
        if not source.stats.sse < before * (1 - LEAST_GAIN * swaps / source.k):
            failures += patience if outposts and swaps == 1 else 1  # it would be proposed again
            most = (swaps + 2) // 3
        if source.stats.sse < before:
            record(run)
        else:
            memcpy(run.centers, run.saved, size)
            assign(run)


cdef void descend(Run* run, int64_t patience, double tol, uint64_t* random) noexcept nogil:
    """From starting centres to converged ones. Search on the way, until `patience` swaps have failed."""
    cdef int64_t c, max_iter = run.options.max_iter
    for c in range(run.source.k):
        run.rank[c] = <int32_t>c
    run.iterations = -1 if run.public else 0
    run.source.restart(run.source)
    assign(run)
    record(run)
    if patience and run.source.k > 1:
        lloyd(run, max(tol, search_tol(run)), max_iter)
        if run.public:  # a rehearsal's sample lacks the far rows
            search(run, patience, True, random)
        search(run, patience, False, random)
        if not run.moved:
            return
    lloyd(run, tol, max_iter - run.iterations)


cdef void renumber(Run* run, bint by_size) noexcept nogil:
    """Rank the clusters by falling size, or else only put empty ones last. Ties go by rank, so assign again."""
    cdef Source* source = run.source
    cdef const double* weights = source.stats.weights
    cdef int64_t c, twin
    cdef bint changed = True
    while changed and not failed(source.context):
        for c in range(source.k):
            run.order[c] = sort_item(weights[c] == 0, c)
            if by_size:
                run.order[c] = SortItem(-weights[c], run.centers + c * source.d, source.d, <int32_t>c)
        sort_items(run.order, source.k)
        changed = False
        for c in range(source.k):
            changed |= run.rank[run.order[c].cluster] != c
            run.rank[run.order[c].cluster] = <int32_t>c
        twin = run.order[0].cluster
        for c in range(source.k):  # the smallest, since all its rows will tie
            twin = c if 0 < weights[c] < weights[twin] else twin
        for c in range(source.k):
            if weights[c] == 0:  # a twin of a better rank keeps even the rows of weight 0 away
                copy_doubles(run.centers + c * source.d, run.centers + twin * source.d, source.d)
        changed = changed and source.stats.tied
        if changed or run.exhausted:
            assign(run)


cdef Run open_run(Source* source, const Options* options, bint public) noexcept nogil:
    cdef Run run
    cdef int64_t k = source.k
    run.source, run.options, run.public, run.history_room = source, options, public, 64
    run.arena = new_arena(source.context)
    run.centers = new_doubles(&run.arena, k * source.d)
    run.saved = new_doubles(&run.arena, k * source.d)
    run.rank = new_int32s(&run.arena, k)
    run.order = <SortItem*>allocate(&run.arena, k, sizeof(SortItem))
    run.history = new_doubles(&run.arena, run.history_room)
    return run


# A whole fit

cdef void seed(Context* context, Rows rows, int64_t k, uint64_t* random, double* centers) noexcept nogil:
    """Greedy k-means++ on a sample."""
    cdef Arena arena = new_arena(context)
    cdef Rows sample = sample_of(context, &arena, rows, SEED_ROWS_PER_CLUSTER * k + LEAST_SAMPLE, random)
    if not failed(context):
        kernel().seed(context, sample, k, random, centers)
    release(&arena)


cdef bint rehearse(
    Context* context, Rows rows, const Options* options, uint64_t* random, double* centers
) noexcept nogil:
    """Start from the best of a few whole runs on a sample. Return False if the rows are too few for that to pay."""
    cdef int64_t k = options.k, weighty = count_weighty(&rows), size = REHEARSAL_ROWS_PER_CLUSTER * k + 4 * LEAST_SAMPLE
    size = max(size, min(AMPLE_ROWS_PER_CLUSTER * k, weighty // CHEAP_SHARE))
    cdef int64_t turn, turns = min(MOST_REHEARSALS, weighty // (4 * size))
    if turns == 0:
        return False
    cdef Arena arena = new_arena(context)
    cdef double least = INFINITY
    cdef Source source
    cdef Run run
    cdef Rows sample = sample_of(context, &arena, rows, size, random)
    if not failed(context):
        kernel().prepare(context, sample, k, min(options.budget, default_budget(&sample)), &source)
        run = open_run(&source, options, False)
        for turn in range(turns):
            seed(context, rows, k, random, run.centers)
            if not failed(context):
                descend(&run, 2 * PATIENCE, search_tol(&run), random)
            if not failed(context) and (turn == 0 or source.stats.sse < least):
                least = source.stats.sse
                copy_doubles(centers, run.centers, k * rows.d)
        release(&run.arena)
        source.dispose(&source)
    release(&arena)
    return True


cdef void keep(Run* run, Result* result) noexcept nogil:
    cdef Source* source = run.source
    cdef int64_t c
    renumber(run, run.options.renumber)
    release(&result.arena)
    result.history = new_doubles(&result.arena, (run.iterations + 1))
    if failed(source.context):
        return
    result.k, result.iterations = 0, run.iterations
    result.sse = run.history[run.iterations] = ldexp(source.stats.sse, source.stats.exponent)
    copy_doubles(result.history, run.history, run.iterations + 1)
    for c in range(source.k):
        copy_doubles(result.centers + run.rank[c] * source.d, run.centers + c * source.d, source.d)
        result.k += source.stats.weights[c] > 0
    source.labels(source, run.rank, result.labels)


cdef void fit_source(Source* source, const Rows* rows, const Options* options, Result* result) noexcept nogil:
    """Make the runs and keep the best. `rows` are drawn on for starting centres, unless those are given."""
    cdef Context* context = source.context
    cdef Run run = open_run(source, options, True)
    cdef uint64_t random = options.seed
    cdef int64_t j, size = source.k * source.d
    cdef double least = INFINITY
    result.arena = new_arena(context)
    run.number = 0
    while run.number < options.runs and not failed(context):
        if options.start == GIVEN:
            copy_doubles(run.centers, options.given + run.number * size, size)
        elif options.start == RANDOM:
            distinct_rows(context, rows[0], source.k, &random, run.centers)
        elif not (options.search and rehearse(context, rows[0], options, &random, run.centers)):
            seed(context, rows[0], source.k, &random, run.centers)
        for j in range(0 if failed(context) else size):
            if not isfinite(run.centers[j]):
                fail(context, NOT_FINITE)
        if failed(context):
            break
        descend(&run, PATIENCE if options.search else 0, options.tol, &random)
        if not failed(context) and (run.number == 0 or source.stats.sse < least):
            least = source.stats.sse
            keep(&run, result)
            if run.exhausted:
                break
        run.number += 1
    release(&run.arena)


cdef void fit_rows(Context* context, Rows rows, const Options* options, Result* result) noexcept nogil:
    cdef Source source
    kernel().prepare(context, rows, options.k, min(options.budget, default_budget(&rows)), &source)
    fit_source(&source, &rows, options, result)
    source.dispose(&source)
