"""The swap search: move useless centres to where the error is, iterate, and keep the move if the SSE has fallen."""


from .._core cimport count_iteration, has_converged, has_empty_cluster, lloyd, reassign
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport Arena, copy_doubles, new_arena, new_doubles, release
from .._engine.seam cimport Source
from .momentum cimport lloyd_with_momentum
from .probe cimport best_split_share
from .swaps cimport propose_relocations, propose_splits

# These were set on tables of pixels, patches, mixtures, noise and heavy tails, by the SSE that more of each buys.
cdef int64_t MAX_TRIAL_ITERATIONS = 30  # after a swap
cdef double MAX_LAG = 8  # a trial is given up when it lags by so many times its last fall
cdef double SWAP_SHARE = 0.1  # of the centres, at once
# A merge may cost so many times the scatter of the cluster to split: other neighbours take in some of its rows.
cdef double MAX_MERGE_COST = 1.5
cdef double MAX_COST_PER_GAIN = 2.5  # the same over what a split is seen to gain; 1.5 ends up to 0.3% higher
cdef double MIN_GAIN = 0.005  # of a cluster's share of the SSE, for a swap to count as a success
# With momentum, a round of swaps must also gain `tol`, as an iteration must, or this much of a cluster's share. Heavy
# tails otherwise take half of a fit's time for 0.2%.
cdef double AMPLE_GAIN = 0.25
cdef int64_t PATIENCE = 2  # failed swaps that end a search
cdef int64_t PATIENCE_ON_SAMPLE = 4
# Converged enough to compare with a swap. A lone swap among few clusters gains less than many at once.
cdef double SEARCH_TOL_PER_CLUSTER = 2e-5
cdef double MIN_SEARCH_TOL = 3e-4
cdef double MAX_SEARCH_TOL = 2e-3


cdef enum Move:
    # Where the centre goes that a merge has freed.
    RELOCATE  # to a far row
    SPLIT  # into a cluster with much scatter


cdef double lloyd_with_swaps(Run* run, double tol, int64_t max_iter, uint64_t* random) noexcept nogil:
    if run.source.k == 1:
        lloyd(run, tol, max_iter)
        return 0
    lloyd(run, max(tol, search_tol(run)), max_iter)
    cdef double farthest_cost = search(run, RELOCATE, PATIENCE, 0, 0, max_iter - run.iterations, random)
    search(run, SPLIT, PATIENCE, MAX_MERGE_COST, 0, max_iter - run.iterations, random)
    if run.moved:
        lloyd(run, tol, max_iter - run.iterations)
    return farthest_cost


cdef double lloyd_with_momentum_and_swaps(
    Run* run, const Rows* rows, double tol, int64_t max_iter, uint64_t* random
) noexcept nogil:
    lloyd_with_momentum(run, tol, max_iter)
    cdef int64_t iterations = run.iterations
    cdef double min_fall = min(tol, AMPLE_GAIN / run.source.k)
    cdef double farthest_cost = search(run, RELOCATE, PATIENCE, 0, min_fall, max_iter - run.iterations, random)
    search(run, SPLIT, PATIENCE, max_merge_cost(run, rows, random), min_fall, max_iter - run.iterations, random)
    if run.iterations > iterations:
        lloyd_with_momentum(run, tol, max_iter - run.iterations)
    return farthest_cost


cdef void lloyd_with_swaps_on_sample(Run* run, const Rows* rows, int64_t max_iter, uint64_t* random) noexcept nogil:
    lloyd(run, search_tol(run), max_iter)
    if run.source.k == 1:
        return
    search(run, SPLIT, PATIENCE_ON_SAMPLE, max_merge_cost(run, rows, random), 0, max_iter, random)
    if run.moved:
        lloyd(run, search_tol(run), max_iter)


cdef double max_merge_cost(const Run* run, const Rows* rows, uint64_t* random) noexcept nogil:
    """A futile swap wastes its trial, and can spoil those that are made with it."""
    if rows == NULL:
        return MAX_MERGE_COST
    return min(MAX_MERGE_COST, MAX_COST_PER_GAIN * best_split_share(run, rows, random))


cdef double search_tol(const Run* run) noexcept nogil:
    return min(max(MIN_SEARCH_TOL, SEARCH_TOL_PER_CLUSTER * run.source.k), MAX_SEARCH_TOL)


cdef double search(
    Run* run, Move move, int64_t patience, double max_cost, double min_fall, int64_t max_rounds, uint64_t* random
) noexcept nogil:
    """Try rounds of swaps until `patience` of them have failed. Each failure makes the next round smaller.

    A split's merge may cost `max_cost` times its cluster's scatter. A round fails unless the SSE falls by `min_fall`
    of itself.
    Return the highest `farthest_cost` that relocations have met.
    """
    cdef Source* source = run.source
    cdef Arena arena = new_arena(source.context)
    cdef int64_t n_swaps, turn, failures = 0, max_swaps = <int64_t>(SWAP_SHARE * source.k) + 1
    cdef double* best_centers = new_doubles(&arena, source.k * source.d)
    cdef double best_sse, farthest_cost = 0
    for _ in range(max_rounds):
        if failed(source.context) or has_empty_cluster(source) or failures >= patience:
            break
        best_sse = source.stats.sse
        copy_doubles(best_centers, run.centers, source.k * source.d)
        if move == RELOCATE:
            n_swaps = propose_relocations(source, max_swaps, run.centers, &farthest_cost)
        else:
            turn = failures if max_swaps == 1 else 0
            n_swaps = propose_splits(source, max_swaps, max_cost, turn, random, run.centers)
        if n_swaps == 0:
            break

        reassign(run)
        if move == SPLIT or source.stats.sse < best_sse:  # a relocation pays at once, or never
            try_to_beat(run, best_sse)
        if not source.stats.sse < best_sse * (1 - max(min_fall, MIN_GAIN * n_swaps / source.k)):
            failures += 1
            max_swaps = (n_swaps + 2) // 3
            if move == RELOCATE and n_swaps == 1:  # it would be proposed again
                failures = patience

        if source.stats.sse < best_sse:
            count_iteration(run)
        else:
            copy_doubles(run.centers, best_centers, source.k * source.d)
            reassign(run)
    release(&arena)
    return farthest_cost


cdef void try_to_beat(Run* run, double best_sse) noexcept nogil:
    """Iterate after a swap until it has converged below `best_sse`, or falls too slowly to get there."""
    cdef Run trial = run[0]
    cdef double previous_sse, sse
    trial.hook = NULL  # its SSE may lie above the run's, which never rises
    for _ in range(MAX_TRIAL_ITERATIONS):
        previous_sse = run.source.stats.sse
        if lloyd(&trial, 0, 1):
            break
        sse = run.source.stats.sse
        if sse < best_sse and has_converged(previous_sse, sse, search_tol(run), 0):
            break
        if not sse - best_sse < MAX_LAG * (previous_sse - sse):
            break
    run.moved = trial.moved
