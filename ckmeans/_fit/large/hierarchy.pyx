"""Hierarchical k-means, in which a row meets few centres at each of two levels, instead of all k."""

from libc.math cimport isfinite, pow, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from ..._core cimport Run, center_on_mean, lloyd, means_of, new_run, start_run
from ..._engine.kernel cimport kernel
from ..._engine.rows.dtypes cimport FLOAT32
from ..._engine.rows.views cimport index_of
from ..._engine.runtime.context cimport failed
from ..._engine.runtime.memory cimport allocate_zeros, copy_doubles, new_doubles, new_int64s, release
from ..._engine.runtime.pool cimport run_tasks
from ..._engine.runtime.random cimport scrambled, uniform
from ..._engine.runtime.system cimport os_add
from ..._engine.seam cimport Source
from ..buckets cimport bucket_size, new_buckets, rows_in_bucket
from ..options cimport KMEANS_PLUS_PLUS, RANDOM_ROWS, SPLITTING, Start, default_budget, default_options, note_progress
from ..samples cimport sample_of
from ..starts cimport choose_start, random_rows
from .nested cimport Nested, close_nested, open_nested

cdef int64_t MAX_LEAF_CLUSTERS = 512  # one fit of so many takes no longer than two levels do
cdef int64_t MAX_UNDIVIDED_CLUSTERS = 255  # at the top, where regions also give the threads their tasks
cdef int64_t MIN_CLUSTERS_PER_REGION = 64  # on average: more borders save no time. At 128, token vectors lose recall
cdef int64_t MIN_REGIONS = 16  # as tasks for the threads
cdef int64_t LEAF_ROWS_PER_CLUSTER = 256  # in a sample: each centre is then within 1/16 of a radius
cdef int64_t ROWS_PER_REGION = 1024  # the same. With 256, borders cut more groups, and the SSE is up to 0.8% higher
cdef int64_t TOP_ITERATIONS = 9  # they see only a sample, and take 0.2% more off the SSE than four do
cdef int64_t LEAF_ITERATIONS = 5  # each sees every row
cdef int64_t LEAF_ITERATIONS_BEFORE_SEARCH = 3  # which makes up for the other two to within 0.1%
cdef int64_t THOROUGH_CLUSTERS = 12_000  # the last pass then dwarfs twice as many of both, which gain up to 1%
cdef double MAX_SHARE_RATIO = 1e9  # a region with less demand than the largest over this needs no second centre
cdef int SHARE_BISECTIONS = 60


cdef struct Branch:
    # Rows with weight, and the run of centres that they are to get.
    Rows rows
    int64_t first
    int64_t k
    uint64_t random


cdef struct Hierarchy:
    const Options* options
    double* centers
    double* weights  # of each centre's rows: 0 for one that has not been placed
    double* scatter
    int32_t* labels


cdef struct Division:
    # A branch that has been cut into regions, for tasks to fit.
    Context* context
    const Hierarchy* hierarchy
    const Branch* branch
    const Buckets* regions
    int64_t* firsts  # regions + 1: where each one's centres begin
    bint at_top
    int64_t placed  # centres, so far


cdef struct Method:
    # Of a flat fit.
    Start start
    int64_t rows_per_cluster
    int64_t iterations


cdef struct Clusters:
    # Where a flat fit puts its k results.
    int64_t k
    double* centers
    double* weights
    double* scatter


cdef void fit_hierarchy(
    Regions* regions, Rows rows, const Options* options, uint64_t* random, double* centers, int32_t* labels
) noexcept nogil:
    cdef Context* context = regions.arena.context
    cdef Arena arena = new_arena(context)
    cdef Hierarchy hierarchy = Hierarchy(
        options=options, centers=centers, weights=<double*>allocate_zeros(&arena, options.k, sizeof(double)),
        scatter=new_doubles(&arena, options.k), labels=labels,
    )
    uniform(random)  # so that the next run has another seed
    cdef Branch root = Branch(rows=sample_of(&arena, rows, rows.n, random), first=0, k=options.k, random=random[0])
    memset(labels, 0, rows.n * sizeof(int32_t))
    if options.k > MAX_UNDIVIDED_CLUSTERS:
        divide(regions, &hierarchy, &root, at_top=True)
    else:
        fit_leaf(context, &hierarchy, &root, TOP_ITERATIONS)
    place_spare_centers(context, &hierarchy, &root)
    release(&arena)


cdef void divide(Regions* regions, const Hierarchy* hierarchy, Branch* branch, bint at_top) noexcept nogil:
    cdef Arena* arena = &regions.arena
    cdef int64_t count = max(MIN_REGIONS, min(<int64_t>sqrt(<double>branch.k), branch.k // MIN_CLUSTERS_PER_REGION))
    cdef Clusters coarse = Clusters(
        k=count, centers=new_doubles(arena, count * branch.rows.d), weights=new_doubles(arena, count),
        scatter=new_doubles(arena, count),
    )
    cdef double* demand = new_doubles(arena, count)
    cdef Division job = Division(
        context=arena.context, hierarchy=hierarchy, branch=branch, regions=&regions.rows,
        firsts=new_int64s(arena, count + 1), at_top=at_top, placed=0,
    )
    cdef Method method = Method(start=RANDOM_ROWS, rows_per_cluster=ROWS_PER_REGION, iterations=TOP_ITERATIONS)
    fit_flat(arena.context, hierarchy, branch, method, coarse)
    regions.pivots = coarse.centers
    regions.rows = new_buckets(arena, &branch.rows, hierarchy.labels, count)
    if failed(arena.context):
        return
    measure_demand(&coarse, hierarchy.options.search, branch.rows.d, demand)
    share_centers(&job, demand, coarse.scatter)
    run_tasks(arena.context, region_task, &job, count, branch.rows.n * (100.0 + branch.rows.d))


cdef void region_task(void* shared, int64_t region, int worker) noexcept nogil:
    cdef Division* job = <Division*>shared
    cdef Branch branch = Branch(
        rows=rows_in_bucket(job.branch.rows, job.regions, region), first=job.branch.first + job.firsts[region],
        k=job.firsts[region + 1] - job.firsts[region], random=scrambled(job.branch.random + region),
    )
    cdef Nested nested
    open_nested(&nested, job.context, worker)
    cdef Regions smaller = no_regions(&nested.context)
    cdef int64_t iterations = LEAF_ITERATIONS_BEFORE_SEARCH if job.hierarchy.options.search else LEAF_ITERATIONS
    if branch.k > MAX_LEAF_CLUSTERS:
        divide(&smaller, job.hierarchy, &branch, at_top=False)
    elif branch.k > 0:
        fit_leaf(&nested.context, job.hierarchy, &branch, iterations)
    release(&smaller.arena)
    close_nested(&nested)
    cdef int64_t placed = os_add(&job.placed, branch.k) + branch.k
    if job.at_top and worker == 0:
        note_progress(job.hierarchy.options, job.context, SPLITTING, placed / <double>job.branch.k)


cdef void fit_leaf(Context* context, const Hierarchy* hierarchy, Branch* branch, int64_t iterations) noexcept nogil:
    """Random rows give clusters of even sizes, and k-means++ a lower SSE."""
    if failed(context):
        return
    cdef int64_t i, first = branch.first
    cdef Start start = KMEANS_PLUS_PLUS if hierarchy.options.search else RANDOM_ROWS
    cdef Clusters clusters = Clusters(
        k=branch.k, centers=hierarchy.centers + first * branch.rows.d, weights=hierarchy.weights + first,
        scatter=hierarchy.scatter + first,
    )
    cdef Method method = Method(start=start, rows_per_cluster=LEAF_ROWS_PER_CLUSTER, iterations=iterations)
    fit_flat(context, hierarchy, branch, method, clusters)
    if not failed(context):
        for i in range(branch.rows.n):
            hierarchy.labels[index_of(&branch.rows, i)] += <int32_t>first


cdef void fit_flat(
    Context* context, const Hierarchy* hierarchy, Branch* branch, Method method, Clusters out
) noexcept nogil:
    """Iterate on a sample, and give all the rows labels from 0."""
    cdef Arena arena = new_arena(context)
    cdef int64_t c, d = branch.rows.d
    cdef int64_t iterations = 2 * method.iterations if hierarchy.options.k >= THOROUGH_CLUSTERS else method.iterations
    if failed(context):
        return
    cdef Rows sample = sample_of(&arena, branch.rows, method.rows_per_cluster * out.k, &branch.random)
    if failed(context):
        release(&arena)
        return
    cdef Source source
    kernel().prepare(context, sample, out.k, min(hierarchy.options.budget, default_budget(&sample)), &source)
    cdef Run run = new_run(&source, &arena, hierarchy.options.spherical, 0)
    cdef Options options = default_options(out.k)
    options.start = method.start
    options.search = False
    if not failed(context):
        choose_start(context, sample, NULL, &options, &branch.random, run.centers)
    if not failed(context):
        start_run(&run)
        lloyd(&run, 0, iterations)
    cdef const double* means = means_of(&source, &arena)
    if not failed(context):
        copy_doubles(out.centers, run.centers, out.k * d)
        copy_doubles(out.weights, source.stats.weights, out.k)
        copy_doubles(out.scatter, source.stats.scatter, out.k)
        for c in range(out.k):
            center_on_mean(means + c * d, d, run.spherical, source.dtype == FLOAT32, out.centers + c * d)
        if sample.n == branch.rows.n:
            source.labels(&source, run.rank, hierarchy.labels)
        else:
            kernel().assign(context, branch.rows, run.centers, out.k, 0, hierarchy.labels, NULL)
    release(&arena)
    source.dispose(&source)


cdef void place_spare_centers(Context* context, const Hierarchy* hierarchy, Branch* root) noexcept nogil:
    """Put on random rows the centres that regions with few distinct rows could not use."""
    cdef Arena arena = new_arena(context)
    cdef int64_t c, count = 0, d = root.rows.d
    if failed(context):
        return
    for c in range(root.k):
        if hierarchy.weights[c] == 0:
            count += 1
    if count == 0:
        return
    cdef double* spare = new_doubles(&arena, count * d)
    if not failed(context):
        random_rows(context, root.rows, count, &root.random, spare)
    if not failed(context):
        for c in range(root.k):
            if hierarchy.weights[c] == 0:
                copy_doubles(hierarchy.centers + c * d, spare, d)
                spare += d
    release(&arena)


# Each region's share of the centres

cdef void measure_demand(const Clusters* regions, bint lowest_sse, int64_t d, double* demand) noexcept nogil:
    """From 0 to 1. Even sizes go by weight. In d columns, k centres leave k ** (-2 / d) of a region's scatter."""
    cdef const double* amounts = regions.scatter if lowest_sse else regions.weights
    cdef double largest = 0
    cdef int64_t region
    for region in range(regions.k):
        if isfinite(amounts[region]):
            largest = max(largest, amounts[region])
    for region in range(regions.k):
        demand[region] = amounts[region] / largest if amounts[region] < largest else 1
        if lowest_sse:
            demand[region] = pow(demand[region], d / (d + 2.0))


cdef void share_centers(Division* job, const double* demand, const double* scatter) noexcept nogil:
    """In proportion to demand, as far as each region's rows allow. The shares may add up to less than k."""
    cdef double middle, low = 0, high = job.branch.k * MAX_SHARE_RATIO
    for _ in range(SHARE_BISECTIONS):
        middle = (low + high) / 2
        if list_shares(job, demand, scatter, middle) <= job.branch.k:
            low = middle
        else:
            high = middle
    list_shares(job, demand, scatter, low)


cdef int64_t list_shares(Division* job, const double* demand, const double* scatter, double scale) noexcept nogil:
    """Fill `firsts`, and return the total. Each region rounds at another point, or equal ones would step together."""
    cdef int64_t region, count = job.regions.count
    cdef double wanted, most
    job.firsts[0] = 0
    for region in range(count):
        wanted = max(scale * demand[region] + region / <double>count, 1.0)
        most = bucket_size(job.regions, region)
        if scatter[region] == 0:
            most = min(most, 1.0)
        job.firsts[region + 1] = job.firsts[region] + <int64_t>min(wanted, most)
    return job.firsts[count]
