"""Starting centres: random rows, greedy k-means++, or the best of a few whole runs on a sample."""

from libc.math cimport INFINITY, isfinite
from libc.string cimport memcpy

from .._core cimport Run, new_run, start_run
from .._engine.kernel cimport kernel
from .._engine.rows.views cimport copy_row, weight_at
from .._engine.runtime.context cimport NOT_FINITE, fail, failed
from .._engine.runtime.memory cimport Arena, allocate_zeros, copy_doubles, new_arena, new_doubles, release
from .._engine.runtime.random cimport draw, scrambled, uniform
from .options cimport RANDOM_ROWS, default_budget
from .samples cimport count_weighted_rows, sample_of
from .search cimport lloyd_with_swaps_on_sample

# These were set on tables of pixels, patches, mixtures, noise and heavy tails, by the SSE that more of each buys.
cdef int64_t SEEDING_ROWS_PER_CLUSTER = 16  # twice as many seed no better, once the search has run
cdef int64_t SEEDING_EXTRA_ROWS = 256
cdef int64_t SAMPLE_ROWS_PER_CLUSTER = 256  # each centre is then within 1/16 of a radius
cdef int64_t SAMPLE_EXTRA_ROWS = 1024
cdef int64_t AMPLE_ROWS_PER_CLUSTER = 4096  # shows heavy tails better, and is used as far as it is cheap
cdef int64_t ROWS_PER_AMPLE_ROW = 16  # which is this far
cdef int64_t MAX_SAMPLE_RUNS = 3  # one in four ends 1% high on a photo's pixels
cdef int64_t SAMPLES_PER_RUN = 4  # each run must have so many times the sample's rows to pay for it

cdef int64_t MAX_COPIED_CELLS = 1 << 23  # 64 MiB of float64: rows that are not in memory may not fit there
cdef int64_t DRAWS_PER_CENTER = 50  # after so many repeats, the refilling of empty clusters finds rare rows sooner


cdef void choose_start(
    Context* context, Rows rows, Source* judge, const Options* options, uint64_t* random, double* centers
) noexcept nogil:
    if options.start == RANDOM_ROWS:
        random_rows(context, rows, options.k, random, centers)
        return
    cdef int64_t n = count_weighted_rows(&rows)
    cdef int64_t runs = count_sample_runs(options.k, n)
    if runs == 0 or not options.search:
        kmeans_plus_plus(context, rows, options.k, random, centers)
        return
    cdef Arena arena = new_arena(context)
    cdef Rows sample = sample_of(&arena, rows, sample_size(options.k, n), random)
    best_sample_run(context, sample, rows, judge, runs, options, random, centers)
    release(&arena)


cdef void choose_start_from_sample(
    Context* context, Rows sample, int64_t n, const Options* options, uint64_t* random, double* centers
) noexcept nogil:
    """A pass over such rows costs more than one over an array, so a run on the sample always pays."""
    cdef int64_t runs
    if options.start == RANDOM_ROWS:
        random_rows(context, sample, options.k, random, centers)
    else:
        runs = max(1, count_sample_runs(options.k, n))
        best_sample_run(context, sample, sample, NULL, runs, options, random, centers)


cdef void require_finite(Context* context, const double* centers, int64_t cells) noexcept nogil:
    cdef int64_t cell
    if failed(context):
        return
    for cell in range(cells):
        if not isfinite(centers[cell]):
            fail(context, NOT_FINITE)


# The sizes of samples

cdef int64_t seeding_size(int64_t k) noexcept nogil:
    return SEEDING_ROWS_PER_CLUSTER * k + SEEDING_EXTRA_ROWS


cdef int64_t sample_size(int64_t k, int64_t n) noexcept nogil:
    cdef int64_t ample = min(AMPLE_ROWS_PER_CLUSTER * k, n // ROWS_PER_AMPLE_ROW)
    return max(SAMPLE_ROWS_PER_CLUSTER * k + SAMPLE_EXTRA_ROWS, ample)


cdef int64_t count_sample_runs(int64_t k, int64_t n) noexcept nogil:
    return min(MAX_SAMPLE_RUNS, n // (SAMPLES_PER_RUN * sample_size(k, n)))


cdef int64_t copied_sample_size(Start start, int64_t k, int64_t n, int64_t d) noexcept nogil:
    if start == RANDOM_ROWS:
        return seeding_size(k)
    return max(seeding_size(k), min(sample_size(k, n), MAX_COPIED_CELLS // d))


# k-means++

cdef void kmeans_plus_plus(Context* context, Rows rows, int64_t k, uint64_t* random, double* centers) noexcept nogil:
    """The greedy kind, on a small sample."""
    cdef Arena arena = new_arena(context)
    cdef Rows sample = sample_of(&arena, rows, seeding_size(k), random)
    if not failed(context):
        kernel().seed(context, sample, k, random, centers)
    require_finite(context, centers, k * rows.d)
    release(&arena)


cdef void best_sample_run(
    Context* context, Rows sample, Rows rows, Source* judge, int64_t runs, const Options* options, uint64_t* random,
    double* centers,
) noexcept nogil:
    """The centres of the best of some runs on `sample`, each seeded from `rows` by k-means++."""
    if failed(context):
        return
    cdef Arena arena = new_arena(context)
    cdef double sse, lowest_sse = INFINITY
    cdef int64_t run_number
    cdef Source source
    kernel().prepare(context, sample, options.k, min(options.budget, default_budget(&sample)), &source)
    cdef Run run = new_run(&source, &arena, options.spherical, options.abs_tol)
    for run_number in range(runs):
        kmeans_plus_plus(context, rows, options.k, random, run.centers)
        if failed(context):
            break
        start_run(&run)
        lloyd_with_swaps_on_sample(&run, &sample, options.max_iter, random)
        sse = source.stats.sse
        if judge != NULL and runs > 1:
            judge.restart(judge)
            judge.step(judge, run.centers, run.rank)
            sse = judge.stats.sse
        if failed(context):
            break
        if run_number == 0 or sse < lowest_sse:
            lowest_sse = sse
            copy_doubles(centers, run.centers, options.k * sample.d)
    release(&arena)
    source.dispose(&source)


# Random rows

cdef void random_rows(Context* context, Rows rows, int64_t k, uint64_t* random, double* centers) noexcept nogil:
    """Draw k rows that differ, by their weights."""
    cdef Arena arena = new_arena(context)
    cdef int64_t i, found = 0, slots = 2 * k + 1, d = rows.d
    cdef uint64_t* seen = <uint64_t*>allocate_zeros(&arena, slots, sizeof(uint64_t))
    cdef double* cumulative = cumulative_weights(&arena, &rows)
    if failed(context):
        release(&arena)
        return
    for _ in range(DRAWS_PER_CENTER * k):
        if cumulative == NULL:
            i = <int64_t>(uniform(random) * rows.n)
        else:
            i = draw(cumulative, rows.n, random)
        copy_row(&rows, i, centers + found * d)
        if add_to_set(seen, slots, hash_of(centers + found * d, d)):
            found += 1
            if found == k:
                break
    for i in range(found, k):  # the last row found has the fewest copies, all of which will tie
        copy_doubles(centers + i * d, centers + (found - 1) * d, d)
    require_finite(context, centers, k * d)
    release(&arena)


cdef double* cumulative_weights(Arena* arena, const Rows* rows) noexcept nogil:
    """NULL for rows without weights."""
    if rows.sample_weight == NULL:
        return NULL
    cdef double* cumulative = new_doubles(arena, rows.n)
    cdef double total = 0
    cdef int64_t i
    if cumulative != NULL:
        for i in range(rows.n):
            total += weight_at(rows, i)
            cumulative[i] = total
    return cumulative


cdef uint64_t hash_of(const double* row, int64_t d) noexcept nogil:
    """Odd, since 0 marks an empty slot."""
    cdef uint64_t bits, mixed = 1
    cdef double value
    cdef int64_t j
    for j in range(d):
        value = row[j] + 0.0  # -0 becomes 0
        memcpy(&bits, &value, sizeof(double))
        mixed = scrambled(mixed ^ bits)
    return mixed | 1


cdef bint add_to_set(uint64_t* table, int64_t slots, uint64_t key) noexcept nogil:
    """Return whether the key is new. The table is probed linearly, and is never more than half full."""
    cdef int64_t slot = (key >> 1) % slots
    while table[slot] != 0:
        if table[slot] == key:
            return False
        slot = (slot + 1) % slots
    table[slot] = key
    return True
