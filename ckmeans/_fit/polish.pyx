"""Random swaps (Fränti 2018) with Hartigan's method between them, on a small table or a sample of heavy tails.

Work is counted, in about nanoseconds, and not timed, so the result is the same on every machine.
"""

from libc.math cimport fabs, frexp, isfinite, ldexp
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from .._core cimport center_on_mean, count_iteration, has_empty_cluster, lloyd, reassign
from .._engine.rows.stats cimport ClusterStats
from .._engine.rows.views cimport cell_of, row_at, weight_at
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport Arena, allocate, copy_doubles, new_arena, new_doubles, new_int32s, release
from .._engine.runtime.random cimport uniform
from .._engine.seam cimport Source
from .hartigan cimport Table, new_table, relocate, set_labels, square_to_center, sweep, work_of_sweep
from .samples cimport count_weighted_rows, importance_weights

# The budget. On four real tables and one of towns, twice as much lowers the SSE by only 0.15% more.
cdef double WORK_PER_CLUSTER = 1.2e5
cdef double LEAST_WORK = 1.4e6
cdef double MOST_WORK = 1.2e7
cdef double AMPLE_SWEEPS = 50  # few clusters get so many, up to the next figure
cdef double WORK_FOR_ANY_K = 2.2e6
cdef double LEAST_SWEEPS = 30  # a swap among few clusters takes about five, so fewer would try too little to pay
cdef double SWAPS_SHARE = 0.85  # of the budget; the rest is for converging

# Heavy tails: where the centres go depends on a few far rows, which a sample by weight misses.
cdef double HEAVY_TAIL_SHARE = 0.002  # of the SSE, from one row of mean weight. A photo's pixels have far less
cdef double HEAVY_TAIL_COST = 25  # that row's squared distance over the mean one, which Gaussian rows do not reach
cdef int64_t MOST_TAIL_CLUSTERS = 32  # with more, one that is misplaced costs little
cdef int64_t TAIL_SAMPLE_ROWS = 2048
cdef double TAIL_SWEEPS = 150
cdef int64_t TAIL_PATIENCE = 256
cdef double HEAVY_TAIL_CHANCE = 0.75

# The search. These were set on the same tables, where a factor of two in any changes the mean SSE by 0.1% or so.
cdef int64_t PATIENCE_PER_CLUSTER = 8  # swaps that fail in a row
cdef float DRIFT = 0.2  # of a cluster's radius, before its neighbours are visited again
cdef double MAX_LAG = 8  # a swap is given up when it lags by so many times its last fall
cdef int CLUSTER_DRAWS = 3
cdef int ROW_DRAWS = 10
cdef double TAIL_CHANCE = 0.25  # that a swap tries a row far out in a tail
cdef double MIN_GAIN = 1e-4  # of a cluster's share of the SSE: less may be float32's rounding
cdef int64_t TRIAL_ITERATIONS = 3  # that put proposed centres on their exact means, before they are judged

# The copy's widest value, and its lightest weight beside the heaviest, keep products within float32.
cdef int WIDEST_POWER = 20
cdef double LIGHTEST_WEIGHT = 1e-15


cdef struct Effort:
    double budget
    int64_t patience
    double tail_chance


cdef void polish(
    Run* run, const Rows* rows, double farthest_cost, double tol, int64_t max_iter, uint64_t* random
) noexcept nogil:
    cdef int64_t k = run.source.k, d = rows.d
    if k == 1 or run.iterations >= max_iter or failed(run.source.context) or has_empty_cluster(run.source):
        return
    cdef int64_t n = count_weighted_rows(rows)
    cdef bint heavy_tails = k <= MOST_TAIL_CLUSTERS and has_heavy_tails(run.source, n, farthest_cost)
    cdef bint sampled = heavy_tails and n > 2 * TAIL_SAMPLE_ROWS
    cdef double sweep_work = work_of_sweep(TAIL_SAMPLE_ROWS if sampled else n, d) + k * k * (3 + 0.2 * d)
    cdef Effort effort = choose_effort(k, sweep_work, heavy_tails)
    if effort.budget < LEAST_SWEEPS * sweep_work:
        return

    cdef Arena arena = new_arena(run.source.context)
    cdef double* before = new_doubles(&arena, k * d)
    cdef int32_t* labels = new_int32s(&arena, rows.n)
    cdef Rows searched = rows[0]
    if not failed(arena.context):
        copy_doubles(before, run.centers, k * d)
        run.source.labels(run.source, run.rank, labels)
    if sampled:
        searched.sample_weight = importance_weights(&arena, rows, run, labels, TAIL_SAMPLE_ROWS, random)
    if not failed(arena.context) and propose(run, &searched, before, labels, effort, random):
        keep_if_better(run, before, tol, max_iter)
    release(&arena)


cdef bint has_heavy_tails(const Source* source, int64_t n, double farthest_cost) noexcept nogil:
    """The search may not have looked for the farthest row, but that is at least as far as any cluster's radius."""
    cdef const ClusterStats* stats = &source.stats
    cdef double weight = 0, widest = 0
    cdef int64_t c
    for c in range(source.k):
        weight += stats.weights[c]
        widest = max(widest, stats.scatter[c] / stats.weights[c])
    return max(farthest_cost, widest / (stats.sse / weight)) > max(HEAVY_TAIL_SHARE * n, HEAVY_TAIL_COST)


cdef Effort choose_effort(int64_t k, double sweep_work, bint heavy_tails) noexcept nogil:
    cdef double budget = max(WORK_PER_CLUSTER * k, LEAST_WORK, min(AMPLE_SWEEPS * sweep_work, WORK_FOR_ANY_K))
    if heavy_tails:
        budget = max(budget, TAIL_SWEEPS * sweep_work)
        return Effort(budget=min(budget, MOST_WORK), patience=TAIL_PATIENCE, tail_chance=HEAVY_TAIL_CHANCE)
    return Effort(budget=min(budget, MOST_WORK), patience=PATIENCE_PER_CLUSTER * k, tail_chance=TAIL_CHANCE)


cdef bint propose(
    Run* run, const Rows* rows, const double* origin, int32_t* labels, Effort effort, uint64_t* random
) noexcept nogil:
    """Overwrite the run's centres, if the search finds better ones."""
    cdef Arena arena = new_arena(run.source.context)
    cdef int64_t c, j, k = run.source.k, d = rows.d
    cdef Table table = new_table(&arena, count_weighted_rows(rows), d, k)
    cdef void* saved = allocate(&arena, table.partition_bytes, 1)
    cdef double unit = 0 if failed(arena.context) else load_table(&table, rows, origin, labels)
    cdef bint found = unit > 0 and search(&table, saved, effort, random)
    if found:
        for c in range(k):
            for j in range(d):
                run.means[c * d + j] = origin[j] + table.centers[j * k + c] / unit
            if run.spherical:
                center_on_mean(run.means + c * d, d, True, False, run.centers + c * d)
    release(&arena)
    return found


cdef double load_table(Table* table, const Rows* rows, const double* origin, int32_t* labels) noexcept nogil:
    """Copy the rows that have weight, less `origin`. Return the power of two that scaled them, or 0 for no use."""
    cdef int64_t i, j, c, at = 0, d = rows.d
    cdef double widest = 0, heaviest = 0
    cdef const void* row
    for i in range(rows.n):
        if weight_at(rows, i) > 0:
            heaviest = max(heaviest, weight_at(rows, i))
            row = row_at(rows, i)
            for j in range(d):
                widest = max(widest, fabs(cell_of(rows, row, j) - origin[j]))
    cdef int exponent
    frexp(widest, &exponent)
    cdef double unit = ldexp(1, WIDEST_POWER - exponent)
    if not (isfinite(widest) and isfinite(unit)):
        return 0
    for i in range(rows.n):
        if weight_at(rows, i) > 0:
            row = row_at(rows, i)
            for j in range(d):
                table.rows[at * d + j] = <float>((cell_of(rows, row, j) - origin[j]) * unit)
            table.weights[at] = <float>max(weight_at(rows, i) / heaviest, LIGHTEST_WEIGHT)
            labels[at] = labels[i]
            at += 1
    set_labels(table, labels)
    for c in range(table.k):
        if table.clusters[c].count == 0:  # a sample has missed it
            return 0
    return unit


cdef void keep_if_better(Run* run, const double* before, double tol, int64_t max_iter) noexcept nogil:
    cdef double previous_sse = run.source.stats.sse
    cdef Run trial = run[0]
    trial.hook = NULL  # its SSE may lie above the run's, which never rises
    reassign(&trial)
    cdef bint converged = lloyd(&trial, tol, TRIAL_ITERATIONS)
    if run.source.stats.sse < previous_sse:
        count_iteration(run)
        if not converged:
            lloyd(run, tol, max_iter - run.iterations)
    else:
        copy_doubles(run.centers, before, run.source.k * run.source.d)
        reassign(run)


# The search

cdef bint search(Table* table, void* saved, Effort effort, uint64_t* random) noexcept nogil:
    """Return whether the SSE has fallen."""
    cdef double budget = effort.budget
    cdef double fall, sse = 0, total_fall = converge(table, DRIFT, budget)
    cdef int64_t c, failures = 0
    for c in range(table.k):
        sse += table.clusters[c].scatter
    memcpy(saved, table.clusters, table.partition_bytes)
    while failures < effort.patience and table.work < SWAPS_SHARE * budget:
        fall = try_swap(table, effort, random)
        table.work += table.partition_bytes / 30  # bytes that are copied in a nanosecond
        if fall > MIN_GAIN * sse / table.k:
            total_fall += fall
            failures = 0
            memcpy(saved, table.clusters, table.partition_bytes)
        else:
            failures += 1
            memcpy(table.clusters, saved, table.partition_bytes)
    return total_fall + converge(table, 0, table.work + budget / 2) > 0


cdef double converge(Table* table, float tolerance, double budget) noexcept nogil:
    cdef double fall, total_fall = 0
    while table.work < budget:
        fall = sweep(table, tolerance)
        if not fall > 0:
            break
        total_fall += fall
    return total_fall


cdef double try_swap(Table* table, Effort effort, uint64_t* random) noexcept nogil:
    """Return the fall in SSE."""
    cdef int32_t cluster = idle_cluster(table, random)
    cdef int32_t row = far_row(table, effort.tail_chance, random)
    cdef double fall, total_fall = relocate(table, cluster, row)
    while isfinite(total_fall) and table.work < effort.budget:
        fall = sweep(table, DRIFT)
        total_fall += fall
        if not (fall > 0 and total_fall + MAX_LAG * fall > 0):
            break
    return total_fall


cdef int32_t idle_cluster(const Table* table, uint64_t* random) noexcept nogil:
    """The least useful of a few."""
    cdef int32_t other, best = <int32_t>(uniform(random) * table.k)
    for _ in range(CLUSTER_DRAWS - 1):
        other = <int32_t>(uniform(random) * table.k)
        if table.clusters[other].utility < table.clusters[best].utility:
            best = other
    return best


cdef int32_t far_row(Table* table, double tail_chance, uint64_t* random) noexcept nogil:
    """The farthest from its centre of a few or, now and then, of so many that it lies far out in a tail."""
    cdef int64_t draws = ROW_DRAWS
    cdef int32_t row, best = 0
    cdef float cost, highest = -1
    if uniform(random) < tail_chance:
        draws += <int64_t>(uniform(random) * table.n / table.k)
    for _ in range(draws):
        row = <int32_t>(uniform(random) * table.n)
        cost = square_to_center(table, row)
        if cost > highest:
            highest = cost
            best = row
    table.work += work_of_sweep(draws, table.d)
    return best
