"""k-means itself: assign, update the means, test the SSE; then restarts, the search and renumbering around that."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, isfinite, ldexp, sqrt
from libc.string cimport memcpy

from ._engine.dispatch cimport kernel
from ._engine.order cimport Keyed, keyed, sort_keyed
from ._engine.pool cimport NOT_FINITE, fail, failed, release, take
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
    void* arena
    int64_t number
    int64_t iterations
    double* centers
    double* saved  # room for another set of centres
    int32_t* rank
    Keyed* order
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
    return <double>rows.n * (rows.d * (4 if rows.single else 8) + 32)


# Lloyd's iteration

cdef void lloyd(Run* run, double tol, int64_t most) noexcept nogil:
    """Iterate from assigned centres until they converge, or `most` times."""
    cdef double before
    for _ in range(most):
        before = run.source.summary.sse
        update_means(run)
        assign(run)
        record(run)
        if converged(run, before, tol):
            break


cdef void assign(Run* run) noexcept nogil:
    """Give each row to its nearest centre, and leave no cluster empty."""
    cdef Source* source = run.source
    cdef int64_t j
    if source.single:  # labels must suit the centres as they are returned
        for j in range(source.k * source.d):
            run.centers[j] = <float>run.centers[j]
    source.step(source, run.centers, run.rank)
    run.moved = source.summary.moved > 0
    while not failed(source.team) and refill(run):
        source.step(source, run.centers, run.rank)
        run.moved = True


cdef void update_means(Run* run) noexcept nogil:
    cdef int64_t c, j, d = run.source.d
    cdef const double* mean
    cdef double length
    if failed(run.source.team):
        return
    if not run.options.spherical:
        memcpy(run.centers, run.source.summary.means, 8 * run.source.k * d)
        return
    for c in range(run.source.k):
        mean, length = run.source.summary.means + c * d, 0
        for j in range(d):
            length += mean[j] * mean[j]
        length = sqrt(length)
        for j in range(d if length > 0 else 0):  # rows that cancel are equally near any direction
            run.centers[c * d + j] = mean[j] / length


cdef bint converged(Run* run, double before, double tol) noexcept nogil:
    cdef double sse = run.source.summary.sse
    cdef double enough = max(tol * sse, ldexp(run.options.abs_tol, -run.source.summary.exponent))
    return failed(run.source.team) or not run.moved or (enough > 0 and before - sse < enough)


cdef bint refill(Run* run) noexcept nogil:
    """Move empty clusters' centres to the farthest rows of those with the most scatter. Return whether any moved."""
    cdef Source* source = run.source
    cdef void* arena = NULL
    cdef int64_t c, empty = 0, filled = 0, k = source.k, d = source.d
    for c in range(k):
        empty += source.summary.weights[c] == 0
    run.exhausted = False
    if not empty:
        return False
    cdef double* rows = <double*>take(source.team, &arena, 8 * k * (d + 1))
    cdef double* distances = rows + k * d
    if not failed(source.team):
        source.farthest(source, rows, distances)
    if not failed(source.team):
        for c in range(k):
            run.order[c] = keyed(-max(source.summary.scatter[c], DBL_MIN) if distances[c] > 0 else 0, c)
        sort_keyed(run.order, k)
        for c in range(k):
            if source.summary.weights[c] == 0 and run.order[filled].key < 0:
                memcpy(run.centers + c * d, rows + run.order[filled].cluster * d, 8 * d)
                filled += 1
        run.exhausted = filled == 0
    release(&arena)
    return filled > 0


cdef void record(Run* run) noexcept nogil:
    """Count an iteration. The first call of a run is for its starting centres."""
    cdef Source* source = run.source
    cdef double* longer
    if not run.public or failed(source.team):
        return
    run.iterations += 1
    if run.iterations == run.history_room:
        longer = <double*>take(source.team, &run.arena, 16 * run.history_room)
        if longer == NULL:
            return
        memcpy(longer, run.history, 8 * run.history_room)
        run.history, run.history_room = longer, 2 * run.history_room
    run.history[run.iterations] = ldexp(source.summary.sse, source.summary.exponent)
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
        before = run.source.summary.sse
        lloyd(run, 0, 1)
        sse = run.source.summary.sse
        if converged(run, before, search_tol(run) if sse < best else 0) or not sse - best < HOPE * (before - sse):
            break


cdef void search(Run* run, int64_t patience, bint outposts, uint64_t* random) noexcept nogil:
    """Swap centres and iterate, for as long as that lowers the SSE. A swap that is kept counts as one iteration."""
    cdef Source* source = run.source
    cdef int64_t swaps, failures = 0, size = 8 * source.k * source.d, most = <int64_t>(SWAP_SHARE * source.k) + 1
    cdef bint public = run.public
    cdef double before
    for _ in range(run.options.max_iter - run.iterations):
        if failed(source.team) or run.exhausted or failures >= patience:
            break
        before = source.summary.sse
        memcpy(run.saved, run.centers, size)
        if outposts:
            swaps = propose_outposts(source, most, run.centers)
        else:
            swaps = propose_swaps(source, most, SWAP_PRICE, failures if most == 1 else 0, random, run.centers)
        if swaps == 0:
            break
        run.public = False
        assign(run)
        if not outposts or source.summary.sse < before:  # an outpost pays at once, or never
            try_to_beat(run, before)
        run.public = public
        if not source.summary.sse < before * (1 - LEAST_GAIN * swaps / source.k):
            failures += patience if outposts and swaps == 1 else 1  # it would be proposed again
            most = (swaps + 2) // 3
        if source.summary.sse < before:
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
    cdef const double* weights = source.summary.weights
    cdef int64_t c, twin
    cdef bint changed = True
    while changed and not failed(source.team):
        for c in range(source.k):
            run.order[c] = keyed(weights[c] == 0, c)
            if by_size:
                run.order[c] = Keyed(-weights[c], run.centers + c * source.d, source.d, <int32_t>c)
        sort_keyed(run.order, source.k)
        changed = False
        for c in range(source.k):
            changed |= run.rank[run.order[c].cluster] != c
            run.rank[run.order[c].cluster] = <int32_t>c
        twin = run.order[0].cluster
        for c in range(source.k):  # the smallest, since all its rows will tie
            twin = c if 0 < weights[c] < weights[twin] else twin
        for c in range(source.k):
            if weights[c] == 0:  # a twin of a better rank keeps even the rows of weight 0 away
                memcpy(run.centers + c * source.d, run.centers + twin * source.d, 8 * source.d)
        changed = changed and source.summary.tied
        if changed or run.exhausted:
            assign(run)


cdef Run open_run(Source* source, const Options* options, bint public) noexcept nogil:
    cdef Run run
    cdef int64_t k = source.k
    run.source, run.options, run.public, run.arena, run.history_room = source, options, public, NULL, 64
    run.centers = <double*>take(source.team, &run.arena, 16 * k * source.d)
    run.saved = run.centers + k * source.d
    run.rank = <int32_t*>take(source.team, &run.arena, 4 * k)
    run.order = <Keyed*>take(source.team, &run.arena, k * sizeof(Keyed))
    run.history = <double*>take(source.team, &run.arena, 8 * run.history_room)
    return run


# A whole fit

cdef void seed(Team* team, Rows rows, int64_t k, uint64_t* random, double* centers) noexcept nogil:
    """Greedy k-means++ on a sample."""
    cdef void* arena = NULL
    cdef Rows sample = sample_of(team, &arena, rows, SEED_ROWS_PER_CLUSTER * k + LEAST_SAMPLE, random)
    if not failed(team):
        kernel().seed(team, sample, k, random, centers)
    release(&arena)


cdef bint rehearse(Team* team, Rows rows, const Options* options, uint64_t* random, double* centers) noexcept nogil:
    """Start from the best of a few whole runs on a sample. Return False if the rows are too few for that to pay."""
    cdef int64_t k = options.k, weighty = count_weighty(&rows), size = REHEARSAL_ROWS_PER_CLUSTER * k + 4 * LEAST_SAMPLE
    size = max(size, min(AMPLE_ROWS_PER_CLUSTER * k, weighty // CHEAP_SHARE))
    cdef int64_t turn, turns = min(MOST_REHEARSALS, weighty // (4 * size))
    if turns == 0:
        return False
    cdef void* arena = NULL
    cdef double least = INFINITY
    cdef Source source
    cdef Run run
    cdef Rows sample = sample_of(team, &arena, rows, size, random)
    if not failed(team):
        kernel().prepare(team, sample, k, min(options.budget, default_budget(&sample)), &source)
        run = open_run(&source, options, False)
        for turn in range(turns):
            seed(team, rows, k, random, run.centers)
            if not failed(team):
                descend(&run, 2 * PATIENCE, search_tol(&run), random)
            if not failed(team) and (turn == 0 or source.summary.sse < least):
                least = source.summary.sse
                memcpy(centers, run.centers, 8 * k * rows.d)
        release(&run.arena)
        kernel().dispose(&source)
    release(&arena)
    return True


cdef void keep(Run* run, Result* result) noexcept nogil:
    cdef Source* source = run.source
    cdef int64_t c
    renumber(run, run.options.renumber)
    release(&result.arena)
    result.history = <double*>take(source.team, &result.arena, 8 * (run.iterations + 1))
    if failed(source.team):
        return
    result.k, result.iterations = 0, run.iterations
    result.sse = run.history[run.iterations] = ldexp(source.summary.sse, source.summary.exponent)
    memcpy(result.history, run.history, 8 * (run.iterations + 1))
    for c in range(source.k):
        memcpy(result.centers + run.rank[c] * source.d, run.centers + c * source.d, 8 * source.d)
        result.k += source.summary.weights[c] > 0
    source.labels(source, run.rank, result.labels)


cdef void fit_source(Source* source, const Rows* rows, const Options* options, Result* result) noexcept nogil:
    """Make the runs and keep the best. `rows` are drawn on for starting centres, unless those are given."""
    cdef Team* team = source.team
    cdef Run run = open_run(source, options, True)
    cdef uint64_t random = options.seed
    cdef int64_t j, size = source.k * source.d
    cdef double least = INFINITY
    result.arena = NULL
    run.number = 0
    while run.number < options.runs and not failed(team):
        if options.start == GIVEN:
            memcpy(run.centers, options.given + run.number * size, 8 * size)
        elif options.start == RANDOM:
            distinct_rows(team, rows[0], source.k, &random, run.centers)
        elif not (options.search and rehearse(team, rows[0], options, &random, run.centers)):
            seed(team, rows[0], source.k, &random, run.centers)
        for j in range(0 if failed(team) else size):
            if not isfinite(run.centers[j]):
                fail(team, NOT_FINITE)
        if failed(team):
            break
        descend(&run, PATIENCE if options.search else 0, options.tol, &random)
        if not failed(team) and (run.number == 0 or source.summary.sse < least):
            least = source.summary.sse
            keep(&run, result)
            if run.exhausted:
                break
        run.number += 1
    release(&run.arena)


cdef void fit_rows(Team* team, Rows rows, const Options* options, Result* result) noexcept nogil:
    cdef Source source
    kernel().prepare(team, rows, options.k, min(options.budget, default_budget(&rows)), &source)
    fit_source(&source, &rows, options, result)
    kernel().dispose(&source)
