# Greedy k-means++ (Arthur and Vassilvitskii 2007), several centres a round.
#
# A round draws candidates by squared distance. The dot-product filter finds the rows that each might win, and those
# get exact distances, so the seeds do not depend on the instruction set. Then the best candidates are taken in turn.

cdef enum:
    MOST_CANDIDATES = 256
    SEED_BATCH = 256

cdef double MOST_SEED_SQUARE = 1e180  # so that weighted sums of them are finite


cdef struct Claim:
    # A candidate is nearer to a row than any seed is.
    int32_t row  # within its batch
    int32_t candidate
    double square


cdef struct Claims:
    # Those on one batch of rows, ordered by candidate.
    Arena arena
    Claim* items
    int64_t room
    int32_t starts[MOST_CANDIDATES + 1]
    double gains[MOST_CANDIDATES]


cdef struct Seeding:
    Context* context
    Rows rows
    Frame frame
    Coding coding
    Codebook book
    char* codes  # each batch's rows
    bint coded
    double* nearest  # each row's squared distance to the seeds, scaled by the frame
    double* candidates
    int64_t count  # of candidates
    Claims* claims
    char* scratch
    int64_t scratch_size


cdef inline double seed_square(const Seeding* seeding, int64_t i, const double* center) noexcept nogil:
    cdef double square = squared_to(
        row_at(&seeding.rows, i), seeding.rows.dtype, center, seeding.rows.d, seeding.frame.shrink, seeding.frame.grow
    )
    return square if square < MOST_SEED_SQUARE else MOST_SEED_SQUARE  # NaN too: the first step reports it


cdef void first_seed_task(void* job, int64_t batch, int worker) noexcept nogil:
    cdef Seeding* seeding = <Seeding*>job
    cdef int64_t i
    for i in range(batch * SEED_BATCH, min(seeding.rows.n, (batch + 1) * SEED_BATCH)):
        seeding.nearest[i] = seed_square(seeding, i, seeding.candidates)


cdef void file_claims(
    Seeding* seeding, Claims* claims, int64_t start, const Claim* found, int64_t count
) noexcept nogil:
    """Order a batch's claims by candidate, and total each one's gain."""
    cdef int32_t cursor[MOST_CANDIDATES]
    cdef int64_t i, row
    if count > claims.room:
        release(&claims.arena)
        claims.room = count + count // 2
        claims.items = <Claim*>allocate(&claims.arena, claims.room, sizeof(Claim))
        if claims.items == NULL:
            return
    memset(claims.starts, 0, 4 * (seeding.count + 1))
    memset(claims.gains, 0, 8 * seeding.count)
    for i in range(count):
        claims.starts[found[i].candidate + 1] += 1
    for i in range(seeding.count):
        cursor[i] = claims.starts[i]
        claims.starts[i + 1] += claims.starts[i]
    for i in range(count):
        row = start + found[i].row
        claims.items[cursor[found[i].candidate]] = found[i]
        cursor[found[i].candidate] += 1
        claims.gains[found[i].candidate] += weight_at(&seeding.rows, row) * (seeding.nearest[row] - found[i].square)


cdef void claim_task(void* job, int64_t batch, int worker) noexcept nogil:
    cdef Seeding* seeding = <Seeding*>job
    cdef int64_t start = batch * SEED_BATCH, rows = min(<int64_t>SEED_BATCH, seeding.rows.n - start)
    cdef int64_t i, r, near, count = 0, kept = 0, slots = round_up(seeding.count, LANES), d = seeding.rows.d
    cdef int32_t places[SEED_BATCH]
    cdef int32_t firsts[SEED_BATCH]
    cdef int32_t seconds[SEED_BATCH]
    cdef int32_t within[MOST_CANDIDATES + 16]
    cdef char* cursor = seeding.scratch + worker * seeding.scratch_size
    cdef float* spare = <float*>carve(&cursor, coding_scratch(d))
    cdef Scoring scoring
    scoring.coding, scoring.centers, scoring.start, scoring.stop = seeding.coding, seeding.book.codes, 0, slots
    cdef Stream nothing = Stream(NULL, NULL, 0)
    scoring.ahead, scoring.true_scores, scoring.tags = &nothing, False, tag_mask(slots)
    scoring.pitch, scoring.scores = slots, <float*>carve(&cursor, 4 * SEED_BATCH * slots)
    cdef int64_t stride = seeding.coding.stride
    scoring.rows = codes_in(seeding.codes + batch * codes_size(&seeding.coding, SEED_BATCH), stride, SEED_BATCH)
    cdef Claim* found = <Claim*>cursor
    for r in range(rows):
        places[r] = <int32_t>r
    if not seeding.coded:
        code_rows(seeding.coding, seeding.rows, start, places, rows, scoring.rows, spare, TAME_NORM)
    score_rows(scoring, places, rows, firsts, seconds)

    cdef double to_frame = seeding.frame.scale / (seeding.frame.shrink * seeding.frame.grow)
    cdef float reach, rest
    for r in range(rows):
        reach = <float>min(sqrt(seeding.nearest[start + r]) * to_frame * (1 + 4 * ROUNDOFF), 1e17)
        if scoring.rows.norm[r] > TAME_NORM or seeding.nearest[start + r] == MOST_SEED_SQUARE:
            reach = 1e17
        else:
            reach += scoring.rows.error[r]
        near = slots_within(scoring.scores + r * slots, scoring.centers.error, 0, slots, reach, within, &rest)
        for i in range(near):
            found[count + i].row, found[count + i].candidate = <int32_t>r, within[i]
        count += near
    cdef int64_t poll_at = CELLS_BETWEEN_POLLS // d
    for i in range(count):
        if i == poll_at:
            if should_stop(seeding.context, worker):
                return
            poll_at += CELLS_BETWEEN_POLLS // d + 1
        if i + 8 < count:
            fetch_row(&seeding.rows, start + found[i + 8].row)
        found[kept] = found[i]
        found[kept].square = seed_square(seeding, start + found[i].row, seeding.candidates + found[i].candidate * d)
        kept += found[kept].square < seeding.nearest[start + found[kept].row]
    file_claims(seeding, &seeding.claims[batch], start, found, kept)


cdef double press_claims(Seeding* seeding, int64_t candidate, bint granted) noexcept nogil:
    """Return by how much a candidate would lower the SSE now, and make it so if `granted`."""
    cdef int64_t batch, i, row
    cdef Claims* claims
    cdef double gain = 0, square
    for batch in range(ceil_div(seeding.rows.n, SEED_BATCH)):
        claims = &seeding.claims[batch]
        for i in range(claims.starts[candidate], claims.starts[candidate + 1]):
            row = batch * SEED_BATCH + claims.items[i].row
            square = min(claims.items[i].square, seeding.nearest[row])
            gain += weight_at(&seeding.rows, row) * (seeding.nearest[row] - square)
            if granted:
                seeding.nearest[row] = square
    return gain


cdef int64_t take_best(Seeding* seeding, int64_t wanted, double* out) noexcept nogil:
    """Take up to `wanted` candidates, best first, and count them. Gains only fall, so few need a second look."""
    cdef double gains[MOST_CANDIDATES]
    cdef int64_t as_of[MOST_CANDIDATES]
    cdef int64_t batch, c, best, taken = 0, d = seeding.rows.d
    for c in range(seeding.count):
        gains[c], as_of[c] = 0, 0
    for batch in range(ceil_div(seeding.rows.n, SEED_BATCH)):
        for c in range(seeding.count):
            gains[c] += seeding.claims[batch].gains[c]
    while taken < wanted:
        best = 0
        for c in range(seeding.count):
            best = c if gains[c] > gains[best] else best
        if not gains[best] > 0:
            break
        if as_of[best] == taken:
            press_claims(seeding, best, True)
            memcpy(out + taken * d, seeding.candidates + best * d, 8 * d)
            gains[best] = 0
            taken += 1
        else:
            gains[best], as_of[best] = press_claims(seeding, best, False), taken
    return taken


cdef void draw_candidates(Seeding* seeding, double* running_total, uint64_t* random) noexcept nogil:
    """Draw `seeding.count` rows by weight times squared distance, or none if every row is on a seed."""
    cdef int64_t i, n = seeding.rows.n, d = seeding.rows.d
    cdef double total = 0
    for i in range(n):
        total += weight_at(&seeding.rows, i) * seeding.nearest[i]
        running_total[i] = total
    if not total > 0:
        seeding.count = 0
    for i in range(seeding.count):
        copy_row(&seeding.rows, draw(running_total, n, random), seeding.candidates + i * d)


cdef void seed_greedily(Context* context, Rows rows, int64_t k, uint64_t* random, double* out) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef Seeding seeding
    cdef int64_t i, wanted, seeds = 1, n = rows.n, d = rows.d, batches = ceil_div(n, SEED_BATCH)
    cdef int64_t trials = 2 + <int64_t>log(<double>k)
    cdef int64_t most = min(<int64_t>MOST_CANDIDATES, round_up(trials * (k // 4 + 1), 16))
    seeding.context, seeding.rows, seeding.coded = context, rows, False
    seeding.frame = choose_frame(context, &arena, &rows)
    seeding.coding = coding_of(&seeding.frame, d, bytes_pay(d, k))
    seeding.codes = <char*>allocate(&arena, batches * codes_size(&seeding.coding, SEED_BATCH), 1)
    seeding.nearest = new_doubles(&arena, n)
    seeding.candidates = new_doubles(&arena, most * d)
    seeding.claims = <Claims*>allocate(&arena, batches, sizeof(Claims))
    seeding.scratch_size = coding_scratch(d) + SEED_BATCH * most * (4 + sizeof(Claim))
    seeding.scratch = <char*>allocate(&arena, context.threads * seeding.scratch_size, 1)
    open_codebook(&seeding.book, context, &arena, d, most)
    cdef double* running_total = new_doubles(&arena, n)
    if failed(context):
        release(&arena)
        return

    for i in range(batches):
        seeding.claims[i].arena, seeding.claims[i].room = new_arena(context), 0
    for i in range(n):
        seeding.nearest[i] = 1
    seeding.count = 1
    draw_candidates(&seeding, running_total, random)
    memcpy(out, seeding.candidates, 8 * d)
    run_tasks(context, first_seed_task, &seeding, batches, n * (3 + 0.3 * d))
    while seeds < k and not failed(context):
        wanted = min(k - seeds, seeds // 3 + 1, most // trials)  # more at once would draw on stale distances
        seeding.count = wanted * trials
        draw_candidates(&seeding, running_total, random)
        if seeding.count == 0:
            break
        for i from 0 <= i < seeding.count by LANES:
            code_centers(&seeding.book, &seeding.coding, seeding.candidates, seeding.count, i, <float*>seeding.scratch)
        run_tasks(context, claim_task, &seeding, batches, n * (15 + scoring_time(&seeding.coding, seeding.count)))
        seeding.coded = True
        wanted = 0 if failed(context) else take_best(&seeding, wanted, out + seeds * d)
        if wanted == 0:
            break
        seeds += wanted
    for i in range(seeds, k):  # these clusters start empty, and Lloyd's loop refills them if the rows allow
        memcpy(out + i * d, out + (seeds - 1) * d, 8 * d)  # the last has the fewest rows to tie among its twins
    for i in range(batches):
        release(&seeding.claims[i].arena)
    release(&arena)
