"""Make a fit's runs, each from its own start, and keep the one with the lowest SSE."""

from libc.math cimport INFINITY, ldexp
from libc.stdint cimport uint64_t

from .._core cimport Run, has_empty_cluster, lloyd, new_run, start_run
from .._engine.kernel cimport kernel
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport copy_doubles, new_arena, new_doubles, new_int32s, release
from .column cimport column_fits, optimal_centers
from .large.hierarchy cimport Regions, fit_hierarchy, no_regions
from .large.regions cimport RegionalRows, prepare_regional
from .large.rounds cimport run_by_regions
from .options cimport (
    AUTO_TOL, GIVEN, HIERARCHY, ITERATING, MANY_CLUSTERS, default_budget, is_hierarchical, note_progress,
)
from .polish cimport polish
from .renumber cimport renumber
from .samples cimport count_weighted_rows
from .search cimport lloyd_with_momentum_and_swaps, lloyd_with_swaps
from .starts cimport choose_start, require_finite

cdef int64_t MAX_NARROW_COLUMNS = 4  # boxes then make a step cheap for any k
cdef int64_t MAX_CHEAP_COLUMNS = 32
cdef int64_t MAX_CHEAP_CLUSTERS = 4095
cdef int64_t LARGE_CLUSTER = 128  # rows, none of which then has much pull on its own centre
cdef int64_t MANY_ROWS = 16384  # for momentum. Fewer converge soon enough without it
cdef int64_t MIN_MOMENTUM_CLUSTERS = 16  # the same
cdef double PLAIN_TOL = 1e-5  # at 1e-4, fits of data without clusters end 0.3% above scikit-learn's SSE
cdef double TOL_UNIT = 1e-6  # these three are for `tol_with_momentum`
cdef int64_t TOL_COLUMNS = 32
cdef double MAX_TOL = 1e-3
cdef int64_t FIRST_HISTORY_CAPACITY = 64  # most runs are shorter, and `max_iter` may be too large to allocate for


cdef struct History:
    # The SSE of the run under way, at its start and after each iteration.
    const Options* options
    int64_t run_number
    double* sse
    int64_t capacity
    Arena* arena


cdef void fit_rows(Context* context, Rows rows, const Options* options, Result* result) noexcept nogil:
    if options.thorough and rows.d == 1 and not options.spherical and column_fits(rows.n, options.budget):
        fit_column(context, rows, options[0], result)
        return
    if goes_by_regions(&rows, options):
        fit_by_regions(context, rows, options, result)
        return
    cdef Source source
    kernel().prepare(context, rows, options.k, min(options.budget, default_budget(&rows)), &source)
    make_runs(&source, &rows, options, result)
    source.dispose(&source)


cdef void fit_by_regions(Context* context, Rows rows, const Options* options, Result* result) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef RegionalRows block
    prepare_regional(&block, &arena, rows, options)
    make_runs(&block.source, &rows, options, result)
    block.source.dispose(&block.source)
    release(&arena)


cdef void fit_column(Context* context, Rows rows, Options options, Result* result) noexcept nogil:
    """One plain run from the optimum, which rounds the centres, labels the rows and numbers the clusters."""
    cdef Arena arena = new_arena(context)
    cdef double* centers = new_doubles(&arena, options.k)
    if not failed(context):
        optimal_centers(context, &rows, options.k, centers)
    options.start = GIVEN
    options.given = centers
    options.runs = 1
    options.search = False
    options.thorough = False
    fit_rows(context, rows, &options, result)
    release(&arena)


cdef void draw_hierarchical_start(
    Context* context, Rows sample, const Options* options, double* centers
) noexcept nogil:
    cdef uint64_t random = options.seed
    if options.start == HIERARCHY:
        place_hierarchically(context, sample, options, &random, centers)
        return
    cdef Arena arena = new_arena(context)
    cdef Result result
    result.centers = centers
    result.labels = new_int32s(&arena, sample.n)
    fit_rows(context, sample, options, &result)
    release(&result.arena)
    release(&arena)


cdef void fit_source(Source* source, const Options* options, Result* result) noexcept nogil:
    make_runs(source, NULL, options, result)


cdef void make_runs(Source* source, const Rows* rows, const Options* options, Result* result) noexcept nogil:
    """`rows` are drawn on for the starts, and may be NULL if those are given."""
    cdef Arena arena = new_arena(source.context)
    cdef uint64_t random = options.seed
    cdef double lowest_sse = INFINITY
    cdef int64_t run_number
    cdef History history = History(options=options, run_number=0, sse=NULL, capacity=0, arena=&arena)
    cdef Run run = new_run(source, &arena, options.spherical, options.abs_tol)
    run.hook = record_iteration
    run.hook_data = &history
    result.arena = new_arena(source.context)
    for run_number in range(options.runs):
        history.run_number = run_number
        make_run(&run, rows, options, run_number, &random)
        if failed(source.context):
            break
        if run_number == 0 or source.stats.sse < lowest_sse:
            lowest_sse = source.stats.sse
            renumber(&run, options.renumber)
            keep_result(&run, &history, result)
            if failed(source.context) or has_empty_cluster(source):  # every row is on a centre: no run can do better
                break
    release(&arena)


cdef void make_run(
    Run* run, const Rows* rows, const Options* options, int64_t run_number, uint64_t* random
) noexcept nogil:
    cdef bint with_momentum = gets_momentum(rows, options)
    cdef double farthest_cost = 0, tol = options.tol
    if tol == AUTO_TOL:
        tol = tol_with_momentum(options.k, run.source.d) if with_momentum else PLAIN_TOL
    if failed(run.source.context):
        return
    if goes_by_regions(rows, options):
        run_by_regions(run, tol, random)
        return
    place_centers(run, rows, options, run_number, random)
    if failed(run.source.context):
        return
    start_run(run)
    if with_momentum:
        farthest_cost = lloyd_with_momentum_and_swaps(run, rows, tol, options.max_iter, random)
    elif options.search:
        farthest_cost = lloyd_with_swaps(run, tol, options.max_iter, random)
    else:
        lloyd(run, tol, options.max_iter)
    if options.thorough and rows != NULL:
        polish(run, rows, farthest_cost, tol, options.max_iter, random)


cdef bint goes_by_regions(const Rows* rows, const Options* options) noexcept nogil:
    if not is_hierarchical(options):
        return False
    return options.start == HIERARCHY or not has_cheap_steps(rows, options.k)


cdef bint has_cheap_steps(const Rows* rows, int64_t k) noexcept nogil:
    """Whether iteration with momentum ends as low as rounds do, and up to five times as soon."""
    if rows.d <= MAX_NARROW_COLUMNS:
        return True
    return rows.d <= MAX_CHEAP_COLUMNS and k <= MAX_CHEAP_CLUSTERS and count_weighted_rows(rows) >= LARGE_CLUSTER * k


cdef bint gets_momentum(const Rows* rows, const Options* options) noexcept nogil:
    if not options.thorough or options.k < MIN_MOMENTUM_CLUSTERS:
        return False
    return options.k >= MANY_CLUSTERS or (rows != NULL and count_weighted_rows(rows) >= MANY_ROWS)


cdef double tol_with_momentum(int64_t k, int64_t d) noexcept nogil:
    """Set so that pixels, patches, token vectors and noise end no higher than plain iteration does at PLAIN_TOL.

    Few centres can rest near a saddle for a while, and in many columns every fall is small.
    """
    cdef double per_column = k / <double>min(d, TOL_COLUMNS)
    return min(max(TOL_UNIT * per_column * per_column, PLAIN_TOL), MAX_TOL)


cdef void place_centers(
    Run* run, const Rows* rows, const Options* options, int64_t run_number, uint64_t* random
) noexcept nogil:
    cdef Context* context = run.source.context
    cdef int64_t cells = run.source.k * run.source.d
    cdef Source* judge
    if options.start == GIVEN:
        copy_doubles(run.centers, options.given + run_number * cells, cells)
        require_finite(context, run.centers, cells)
    elif is_hierarchical(options):
        place_hierarchically(context, rows[0], options, random, run.centers)
    else:
        judge = run.source if rows.d <= MAX_NARROW_COLUMNS else NULL
        choose_start(context, rows[0], judge, options, random, run.centers)


cdef void place_hierarchically(
    Context* context, Rows rows, const Options* options, uint64_t* random, double* centers
) noexcept nogil:
    cdef Regions regions = no_regions(context)
    cdef int32_t* labels = new_int32s(&regions.arena, rows.n)
    if not failed(context):
        fit_hierarchy(&regions, rows, options, random, centers, labels)
    release(&regions.arena)


cdef void record_iteration(Run* run) noexcept nogil:
    """A run's hook: add to the history, and tell the observer."""
    cdef History* history = <History*>run.hook_data
    cdef Source* source = run.source
    if run.iterations == history.capacity:
        lengthen(history)
        if failed(source.context):
            return
    cdef double sse = ldexp(source.stats.sse, source.stats.exponent)
    history.sse[run.iterations] = sse
    note_progress(history.options, source.context, ITERATING, run.iterations)
    if history.options.observe != NULL:
        history.options.observe(source, history.run_number, run.iterations, run.centers, sse)


cdef void lengthen(History* history) noexcept nogil:
    cdef int64_t capacity = max(FIRST_HISTORY_CAPACITY, 2 * history.capacity)
    cdef double* longer = new_doubles(history.arena, capacity)
    if longer == NULL:
        return
    if history.capacity > 0:
        copy_doubles(longer, history.sse, history.capacity)
    history.sse = longer
    history.capacity = capacity


cdef void keep_result(Run* run, const History* history, Result* result) noexcept nogil:
    """Copy out a run, with its clusters in the order of their ranks."""
    cdef Source* source = run.source
    cdef int64_t c, d = source.d
    release(&result.arena)
    result.history = new_doubles(&result.arena, run.iterations + 1)
    if failed(source.context):
        return
    result.iterations = run.iterations
    result.sse = ldexp(source.stats.sse, source.stats.exponent)
    copy_doubles(result.history, history.sse, run.iterations)
    result.history[run.iterations] = result.sse  # rows may have been assigned again since the last iteration
    result.k = 0
    for c in range(source.k):
        copy_doubles(result.centers + run.rank[c] * d, run.centers + c * d, d)
        if source.stats.weights[c] > 0:
            result.k += 1
    source.labels(source, run.rank, result.labels)
