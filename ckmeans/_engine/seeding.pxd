# Greedy k-means++ (Arthur and Vassilvitskii 2007), several centres a round.
#
# A round draws candidates by squared distance. The dot-product filter finds the rows that each might win, and those
# get exact distances, so the seeds do not depend on the instruction set. Then the best candidates are taken in turn.
# Each island of rows is scored in a frame of its own.

from libc.math cimport log, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from .filters.codes cimport (
    Codebook, Codes, EncoderScratch, Encoding, Quantizer, bytes_pay, carve_encoder_scratch, codes_in, encode_centers,
    new_quantizer, open_codebook, words_per_point,
)
from .filters.error_bounds cimport MAX_ROW_NORM, distance_above
from .filters.scores cimport Scorer, Scoring, scorer_for, scoring_nanoseconds, slots_within
from .filters.tags cimport tag_mask_for
from .paths cimport SEEDS_PER_ISLAND, YINYANG, island_gap
from .rows.exact cimport Scaling, squared_distance
from .rows.frame cimport Frame, choose_frame
from .rows.islands cimport Islands, order_by_island, rows_between
from .rows.loaders cimport prefetch_row
from .rows.nearest cimport CELLS_BETWEEN_POLLS
from .rows.views cimport Rows, copy_row, row_at, weight_at
from .runtime.arithmetic cimport round_up
from .runtime.context cimport Context, failed
from .runtime.memory cimport Arena, allocate, copy_doubles, new_arena, new_doubles, new_int32s, release, zero_doubles
from .runtime.pool cimport run_tasks, should_stop
from .runtime.random cimport draw
from .runtime.scratch cimport Layout, Scratch, carve, carve_floats, measuring_layout, new_scratch, worker_layout
from .runtime.simd cimport LANES
from .runtime.vectors cimport MAX_LANES


cdef extern from *:
    const double MAX_SEED_SQUARE "1e180"  # so that weighted sums of them are finite
    const float UNLIMITED_RADIUS "1e17f"  # takes in every candidate, and none of the slots that pad them


cdef enum:
    MAX_CANDIDATES = 256  # in a round
    SEED_BATCH = 256  # rows
    SEEDS_PER_NEW_SEED = 3  # a round that added more would draw on stale distances
    PAIRS_AHEAD = 8  # whose rows are fetched while an earlier one is measured


cdef struct Win:
    # A candidate is nearer to a row than any seed is.
    int32_t row  # within its batch
    int32_t candidate
    double square


cdef struct SeedIsland:
    # The filter for one island of rows.
    Frame frame
    Quantizer quantizer
    Codebook book  # of the candidates


cdef struct SeedBatch:
    # The `count` rows from `start`, and their wins, ordered by candidate.
    int64_t start
    int64_t count
    const SeedIsland* island
    int32_t* codes
    Arena arena
    Win* wins
    int64_t capacity
    int32_t starts[MAX_CANDIDATES + 1]
    double gains[MAX_CANDIDATES]  # the fall in SSE


cdef struct Seeding:
    Context* context
    Rows rows
    Scaling scaling  # of all squares
    SeedIsland* islands
    int island_count
    Scorer score
    bint encoded  # the batches' codes are filled
    double* nearest  # each row's squared distance to the seeds
    double* running_total  # of those, with weights
    int64_t max_candidates
    int64_t count  # of candidates in this round
    double* candidates
    SeedBatch* batches
    int64_t batch_count
    Scratch scratch


cdef struct SeedScratch:
    EncoderScratch encoder
    float* scores  # SEED_BATCH x the candidates' slots
    Win* pairs  # of a row and a candidate that may win it


cdef inline SeedScratch carve_seed_scratch(Layout* layout, const Seeding* seeding) noexcept nogil:
    cdef SeedScratch scratch
    scratch.encoder = carve_encoder_scratch(layout, seeding.rows.d)
    scratch.scores = carve_floats(layout, SEED_BATCH * seeding.max_candidates)
    scratch.pairs = <Win*>carve(layout, SEED_BATCH * seeding.max_candidates, sizeof(Win))
    return scratch


cdef inline int64_t trials_per_seed(int64_t k) noexcept nogil:
    """As in scikit-learn."""
    return 2 + <int64_t>log(<double>k)


cdef inline void open_seed_island(
    Seeding* seeding, Arena* arena, int64_t start, int64_t stop, bint as_bytes
) noexcept nogil:
    """Add a filter for these rows, and their batches."""
    cdef SeedIsland* island = &seeding.islands[seeding.island_count]
    cdef Rows rows = rows_between(&seeding.rows, start, stop)
    cdef SeedBatch* batch
    cdef int64_t at
    seeding.island_count += 1
    island.frame = choose_frame(arena, &rows)
    island.quantizer = new_quantizer(&island.frame, rows.d, as_bytes)
    open_codebook(&island.book, arena, rows.d, seeding.max_candidates)
    cdef int32_t* codes = new_int32s(arena, round_up(rows.n, SEED_BATCH) * words_per_point(&island.quantizer))
    if failed(arena.context):
        return
    for at from 0 <= at < rows.n by SEED_BATCH:
        batch = &seeding.batches[seeding.batch_count]
        seeding.batch_count += 1
        batch.start = start + at
        batch.count = min(<int64_t>SEED_BATCH, rows.n - at)
        batch.island = island
        batch.codes = codes + at * words_per_point(&island.quantizer)
        batch.arena = new_arena(arena.context)
        batch.capacity = 0


cdef inline void open_seeding(Seeding* seeding, Arena* arena, Rows rows, int64_t k) noexcept nogil:
    cdef int64_t largest_round = k // (SEEDS_PER_NEW_SEED + 1) + 1
    cdef Layout layout = measuring_layout()
    cdef Islands islands = order_by_island(arena, &rows, k, k // SEEDS_PER_ISLAND, island_gap(YINYANG))
    cdef int i
    seeding.context = arena.context
    seeding.rows = rows
    seeding.encoded = False
    seeding.nearest = new_doubles(arena, rows.n)
    seeding.running_total = new_doubles(arena, rows.n)
    seeding.max_candidates = min(<int64_t>MAX_CANDIDATES, round_up(trials_per_seed(k) * largest_round, MAX_LANES))
    seeding.candidates = new_doubles(arena, seeding.max_candidates * rows.d)
    seeding.islands = <SeedIsland*>allocate(arena, islands.count, sizeof(SeedIsland))
    seeding.island_count = 0
    seeding.batches = <SeedBatch*>allocate(arena, rows.n // SEED_BATCH + islands.count, sizeof(SeedBatch))
    seeding.batch_count = 0
    carve_seed_scratch(&layout, seeding)
    seeding.scratch = new_scratch(arena, layout)
    if failed(arena.context):
        return
    for i in range(islands.count):
        open_seed_island(seeding, arena, islands.bounds[i], islands.bounds[i + 1], bytes_pay(rows.d, k))
    seeding.score = scorer_for(&seeding.islands[0].quantizer)
    seeding.scaling = seeding.islands[0].frame.scaling if islands.count == 1 else choose_frame(arena, &rows).scaling


cdef inline double seed_square(const Seeding* seeding, int64_t i, const double* seed) noexcept nogil:
    cdef const Rows* rows = &seeding.rows
    cdef double square = squared_distance(row_at(rows, i), rows.dtype, seed, rows.d, seeding.scaling)
    return square if square < MAX_SEED_SQUARE else MAX_SEED_SQUARE  # NaN too: the first step reports it


cdef inline void first_seed_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef const Seeding* seeding = <Seeding*>job
    cdef const SeedBatch* batch = &seeding.batches[task]
    cdef int64_t i
    for i in range(batch.start, batch.start + batch.count):
        seeding.nearest[i] = seed_square(seeding, i, seeding.candidates)


# Which rows each candidate wins

cdef inline Codes score_batch(
    const Seeding* seeding, const SeedBatch* batch, const SeedScratch* scratch
) noexcept nogil:
    """Score a batch's rows against the candidates, and return the rows' codes."""
    cdef const Quantizer* quantizer = &batch.island.quantizer
    cdef int32_t places[SEED_BATCH]
    cdef int32_t firsts[SEED_BATCH]
    cdef int32_t seconds[SEED_BATCH]
    cdef int64_t r
    cdef int64_t count = batch.count
    cdef int64_t slots = round_up(seeding.count, LANES)
    cdef Codes codes = codes_in(batch.codes, quantizer.stride, SEED_BATCH)
    for r in range(count):
        places[r] = <int32_t>r
    cdef Encoding encoding = Encoding(
        rows=seeding.rows, start=batch.start, places=&places[0], count=count, max_norm=MAX_ROW_NORM,
        spare=scratch.encoder.values, out=codes,
    )
    if not seeding.encoded:
        quantizer.encode(quantizer, &encoding)
    cdef Scoring scoring = Scoring(
        rows=codes, centers=batch.island.book.codes, depth=quantizer.depth, stride=quantizer.stride, true_scores=False,
        places=&places[0], count=count, start=0, stop=slots, tag_mask=tag_mask_for(slots), ahead=NULL,
        scores=scratch.scores, pitch=slots, firsts=&firsts[0], seconds=&seconds[0],
    )
    seeding.score(&scoring)
    return codes


cdef inline int64_t list_pairs(
    const Seeding* seeding, const SeedBatch* batch, Codes codes, const SeedScratch* scratch
) noexcept nogil:
    """List each scored row with each candidate that may be nearer to it than its seed, and count the pairs."""
    cdef double to_frame = batch.island.frame.scale / (seeding.scaling.shrink * seeding.scaling.grow)
    cdef const float* errors = batch.island.book.codes.error
    cdef int64_t start = batch.start
    cdef int64_t slots = round_up(seeding.count, LANES)
    cdef int32_t within[MAX_CANDIDATES + MAX_LANES]
    cdef Win* pairs = scratch.pairs
    cdef float radius, rest
    cdef int64_t i, r, near
    cdef int64_t listed = 0
    for r in range(batch.count):
        radius = UNLIMITED_RADIUS
        if codes.norm[r] <= MAX_ROW_NORM and seeding.nearest[start + r] < MAX_SEED_SQUARE:
            radius = min(distance_above(sqrt(seeding.nearest[start + r]) * to_frame), radius) + codes.error[r]
        near = slots_within(scratch.scores + r * slots, errors, 0, slots, radius, within, &rest)
        for i in range(near):
            pairs[listed + i].row = <int32_t>r
            pairs[listed + i].candidate = within[i]
        listed += near
    return listed


cdef inline int64_t keep_wins(
    const Seeding* seeding, int64_t start, Win* pairs, int64_t count, int worker
) noexcept nogil:
    """Measure the pairs exactly. Move the wins to the front, and count them."""
    cdef int64_t d = seeding.rows.d
    cdef int64_t next_poll = CELLS_BETWEEN_POLLS // d
    cdef int64_t i
    cdef int64_t kept = 0
    cdef Win pair
    for i in range(count):
        if i == next_poll:
            if should_stop(seeding.context, worker):
                return 0
            next_poll += CELLS_BETWEEN_POLLS // d + 1
        if i + PAIRS_AHEAD < count:
            prefetch_row(&seeding.rows, start + pairs[i + PAIRS_AHEAD].row)
        pair = pairs[i]
        pair.square = seed_square(seeding, start + pair.row, seeding.candidates + pair.candidate * d)
        pairs[kept] = pair
        kept += pair.square < seeding.nearest[start + pair.row]  # a branch would be mispredicted
    return kept


cdef inline void store_wins(const Seeding* seeding, SeedBatch* batch, const Win* found, int64_t count) noexcept nogil:
    """Order a batch's wins by candidate, and total each one's gain."""
    cdef int32_t next_place[MAX_CANDIDATES]
    cdef int64_t i, c, row
    if count > batch.capacity:
        release(&batch.arena)
        batch.capacity = count + count // 2
        batch.wins = <Win*>allocate(&batch.arena, batch.capacity, sizeof(Win))
        if batch.wins == NULL:
            return
    memset(batch.starts, 0, (seeding.count + 1) * sizeof(int32_t))
    zero_doubles(batch.gains, seeding.count)
    for i in range(count):
        batch.starts[found[i].candidate + 1] += 1
    for c in range(seeding.count):
        next_place[c] = batch.starts[c]
        batch.starts[c + 1] += batch.starts[c]
    for i in range(count):
        c = found[i].candidate
        row = batch.start + found[i].row
        batch.wins[next_place[c]] = found[i]
        next_place[c] += 1
        batch.gains[c] += weight_at(&seeding.rows, row) * (seeding.nearest[row] - found[i].square)


cdef inline void wins_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef const Seeding* seeding = <Seeding*>job
    cdef Layout layout = worker_layout(seeding.scratch, worker)
    cdef SeedScratch scratch = carve_seed_scratch(&layout, seeding)
    cdef SeedBatch* batch = &seeding.batches[task]
    cdef Codes codes = score_batch(seeding, batch, &scratch)
    cdef int64_t pairs = list_pairs(seeding, batch, codes, &scratch)
    cdef int64_t wins = keep_wins(seeding, batch.start, scratch.pairs, pairs, worker)
    store_wins(seeding, batch, scratch.pairs, wins)


cdef inline void find_wins(Seeding* seeding) noexcept nogil:
    cdef Layout layout = worker_layout(seeding.scratch, 0)
    cdef EncoderScratch encoder = carve_seed_scratch(&layout, seeding).encoder
    cdef const SeedIsland* island
    cdef int64_t i, slot
    for i in range(seeding.island_count):
        island = &seeding.islands[i]
        for slot from 0 <= slot < seeding.count by LANES:
            encode_centers(&island.book, &island.quantizer, seeding.candidates, seeding.count, slot, encoder)
    cdef double nanoseconds = seeding.rows.n * (15 + scoring_nanoseconds(&seeding.islands[0].quantizer, seeding.count))
    run_tasks(seeding.context, wins_task, seeding, seeding.batch_count, nanoseconds)
    seeding.encoded = True


# Rounds

cdef inline double gain_of(const Seeding* seeding, int64_t candidate, bint take) noexcept nogil:
    """By how much a candidate would lower the SSE now. With `take`, it does."""
    cdef const SeedBatch* batch
    cdef int64_t b, i, row
    cdef double square
    cdef double gain = 0
    for b in range(seeding.batch_count):
        batch = &seeding.batches[b]
        for i in range(batch.starts[candidate], batch.starts[candidate + 1]):
            row = batch.start + batch.wins[i].row
            square = min(batch.wins[i].square, seeding.nearest[row])
            gain += weight_at(&seeding.rows, row) * (seeding.nearest[row] - square)
            if take:
                seeding.nearest[row] = square
    return gain


cdef inline int64_t take_best(const Seeding* seeding, int64_t wanted, double* out) noexcept nogil:
    """Take up to `wanted` candidates, best first, and count them. Gains only fall, so few need a second look."""
    cdef double gains[MAX_CANDIDATES]
    cdef int64_t as_of[MAX_CANDIDATES]  # how many had been taken when each gain was measured
    cdef int64_t batch, c, best
    cdef int64_t d = seeding.rows.d
    cdef int64_t taken = 0
    for c in range(seeding.count):
        gains[c] = 0
        as_of[c] = 0
    for batch in range(seeding.batch_count):
        for c in range(seeding.count):
            gains[c] += seeding.batches[batch].gains[c]
    while taken < wanted:
        best = 0
        for c in range(seeding.count):
            if gains[c] > gains[best]:
                best = c
        if not gains[best] > 0:
            break
        if as_of[best] == taken:
            gain_of(seeding, best, take=True)
            copy_doubles(out + taken * d, seeding.candidates + best * d, d)
            gains[best] = 0
            taken += 1
        else:
            gains[best] = gain_of(seeding, best, take=False)
            as_of[best] = taken
    return taken


cdef inline bint draw_candidates(Seeding* seeding, int64_t count, uint64_t* random) noexcept nogil:
    """Draw rows by weight times squared distance. Return False if every row is on a seed."""
    cdef const Rows* rows = &seeding.rows
    cdef double* running_total = seeding.running_total
    cdef double total = 0
    cdef int64_t i
    for i in range(rows.n):
        total += weight_at(rows, i) * seeding.nearest[i]
        running_total[i] = total
    if not total > 0:
        return False
    seeding.count = count
    for i in range(count):
        copy_row(rows, draw(running_total, rows.n, random), seeding.candidates + i * rows.d)
    return True


cdef inline int64_t choose_seeds(Seeding* seeding, int64_t k, uint64_t* random, double* out) noexcept nogil:
    """Return how many there are: fewer than k if the rows run out."""
    cdef int64_t n = seeding.rows.n
    cdef int64_t d = seeding.rows.d
    cdef int64_t trials = trials_per_seed(k)
    cdef int64_t i, wanted, taken
    for i in range(n):
        seeding.nearest[i] = 1  # so that the first is drawn by weight alone
    draw_candidates(seeding, 1, random)
    copy_doubles(out, seeding.candidates, d)
    run_tasks(seeding.context, first_seed_task, seeding, seeding.batch_count, n * (3 + 0.3 * d))
    cdef int64_t seeds = 1
    while seeds < k and not failed(seeding.context):
        wanted = min(k - seeds, seeds // SEEDS_PER_NEW_SEED + 1, seeding.max_candidates // trials)
        if not draw_candidates(seeding, wanted * trials, random):
            break
        find_wins(seeding)
        if failed(seeding.context):
            break
        taken = take_best(seeding, wanted, out + seeds * d)
        if taken == 0:
            break
        seeds += taken
    return seeds


cdef inline void seed_greedily(Context* context, Rows rows, int64_t k, uint64_t* random, double* out) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef Seeding seeding
    cdef int64_t batch, c
    open_seeding(&seeding, &arena, rows, k)
    if failed(context):
        release(&arena)
        return
    cdef int64_t seeds = choose_seeds(&seeding, k, random, out)
    # Any other clusters start empty, and Lloyd's loop refills them if the rows allow. They repeat the last seed,
    # which has the fewest rows to tie among its copies.
    for c in range(seeds, k):
        copy_doubles(out + c * rows.d, out + (seeds - 1) * rows.d, rows.d)
    for batch in range(seeding.batch_count):
        release(&seeding.batches[batch].arena)
    release(&arena)
