# The m nearest centres of each of many rows, through the dot-product filter.
#
# A strip of rows is scored against a panel of centres at a time. A row's *leaders* are the m least of the two least
# scores in each run of the panel or, where runs are too few, just its least. They are measured exactly, which gives a
# radius, and then so is every other centre whose score allows that it lies within that. Poor leaders cost only speed.

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t

from .filters.codes cimport (
    Codebook, Codes, EncoderScratch, Encoding, Quantizer, bytes_pay, carve_encoder_scratch, codes_in,
    encode_center_rows, max_words_per_point, new_quantizer, open_codebook,
)
from .filters.error_bounds cimport MAX_ROW_NORM, MIN_FLOAT32_CENTER_SCALE, distance_above, score_threshold
from .filters.scores cimport RECHECK_COST, Scorer, Scoring, may_lie_within, scorer_for, scoring_nanoseconds
from .filters.tags cimport tag_mask_for
from .paths cimport YINYANG, island_gap, most_islands, search_needs_codes
from .ranking cimport rank_centers
from .rows.dtypes cimport FLOAT32, FLOAT64, computed_type
from .rows.frame cimport Frame, choose_frame
from .rows.islands cimport Islands, order_by_island, rows_between
from .rows.loaders cimport widen_row
from .rows.nearest cimport CELLS_BETWEEN_POLLS, new_center_list
from .rows.neighbours cimport (
    Neighbour, Neighbours, NeighbourTable, distance_of, measure_centers, neighbour_room, no_neighbours, settle,
    store_neighbours,
)
from .rows.views cimport Rows
from .runtime.arithmetic cimport ceil_div, round_up
from .runtime.context cimport Context, failed
from .runtime.memory cimport Arena, new_arena, release
from .runtime.pool cimport run_tasks, should_stop
from .runtime.scratch cimport (
    Layout, Scratch, carve, carve_doubles, carve_floats, carve_int32s, measuring_layout, new_scratch, worker_layout,
)
from .runtime.simd cimport (
    LANES, count_bits, f_le, f_load, f_of_bits, f_set, i_add, i_load, i_max, i_min, i_set, i_store, i_store_masked, vi,
)
from .runtime.vectors cimport MASK_BITS, f_first, numbers_from, pop_lowest_bit
from .scan cimport scan_centers
from .seam cimport scan_pays


cdef enum:
    PANEL_SLOTS = 4096  # each further panel adds exact distances, and a wider one leaves a strip too few rows
    STRIP_SCORES = 1 << 17  # half of the second-level cache
    MAX_STRIP = 64  # rows
    RUN_MULTIPLIES = 512  # of vectors, for a row: the run's codes then stay in the first-level cache
    RUNS_PER_NEIGHBOUR = 2  # so that few runs hold three of the m nearest
    EXTRA_LEADER_SHARE = 8  # a bisection ends once it has no more than one in so many too many
    NO_LEADER = 0x7a000000  # the bits of 1.7e35: above every score of a centre, and below those of padding
    MIN_STRIPS_TO_PROBE = 16  # so that trying the first strip twice adds 6% at most
    SLOT_STRIDE = 1048583  # a prime beyond any k. Near centres may be numbered in turn, and must not share a run


cdef struct Search:
    Context* context
    Rows rows
    Rows centers
    NeighbourTable out
    bint on_island  # the rows are one island of several, and their index gives their places in `out`
    const int32_t* all_centers
    Scratch scratch
    # `measure_centers`, which has several callers.
    void (*measure)(
        Context* context, const Rows* centers, const double* row, const int32_t* candidates, int64_t count,
        Neighbours* nearest,
    ) noexcept nogil
    int64_t strip_rows
    int64_t panel  # slots
    int64_t run  # slots
    Frame frame
    Quantizer quantizer
    Scorer score
    bint true_scores
    Codebook book
    int64_t probed  # the exact distances that the first strip took


cdef struct Strip:
    # One worker's view of the `count` rows from `start`.
    int64_t start
    int64_t count
    EncoderScratch encoder
    int32_t* words
    Codes codes
    int32_t* places
    int64_t pitch  # from one row's scores to the next
    float* scores  # NaN for a slot that needs no measuring
    int32_t* firsts  # each row's two least scores in a run
    int32_t* seconds
    int32_t* leaders  # m x rows: scores, tagged with their slots in the panel
    int32_t* candidates
    double* row  # the one that is being measured
    Neighbours* lists  # for each row
    Neighbour* items  # theirs
    int64_t measured


cdef inline void carve_strip(Strip* strip, Layout* layout, const Search* search) noexcept nogil:
    cdef int64_t d = search.rows.d
    cdef int64_t rows = search.strip_rows
    strip.measured = 0
    strip.row = carve_doubles(layout, d)
    strip.lists = <Neighbours*>carve(layout, rows, sizeof(Neighbours))
    strip.items = <Neighbour*>carve(layout, rows * neighbour_room(search.out.m), sizeof(Neighbour))
    strip.pitch = search.panel + LANES  # a power of two would put a tile's rows on the same sets of the cache
    strip.encoder = carve_encoder_scratch(layout, d)
    strip.words = carve_int32s(layout, rows * max_words_per_point(d))
    strip.places = carve_int32s(layout, rows)
    strip.scores = carve_floats(layout, rows * strip.pitch)
    strip.firsts = carve_int32s(layout, rows)
    strip.seconds = carve_int32s(layout, rows)
    strip.leaders = carve_int32s(layout, rows * search.out.m)
    strip.candidates = carve_int32s(layout, search.panel + LANES)


# Scoring a panel

cdef inline bint has_leaders(const Search* search) noexcept nogil:
    """Whether the runs are so many that their two least scores include most of the m least."""
    return search.panel >= search.out.m * search.run


cdef inline void keep_leaders(const Search* search, const Strip* strip, int64_t run_start) noexcept nogil:
    """Sort a run's two least scores into each row's leaders."""
    cdef int32_t* leaders
    cdef vi first, second, kept, rest
    cdef int64_t at, _place
    for at from 0 <= at < strip.count by LANES:
        first = i_add(i_load(strip.firsts + at), i_set(<int32_t>run_start))
        second = i_add(i_load(strip.seconds + at), i_set(<int32_t>run_start))
        leaders = strip.leaders + at
        for _place in range(search.out.m):
            kept = i_load(leaders)
            i_store(leaders, i_min(kept, first))
            rest = i_max(kept, first)
            first = i_min(rest, second)
            second = i_max(rest, second)
            leaders += search.strip_rows


cdef inline void score_panel(const Search* search, const Strip* strip, int64_t start, int64_t stop) noexcept nogil:
    cdef Scoring request = Scoring(
        rows=strip.codes, centers=search.book.codes, depth=search.quantizer.depth, stride=search.quantizer.stride,
        true_scores=search.true_scores, places=strip.places, count=strip.count, start=0, stop=0,
        tag_mask=tag_mask_for(search.panel), ahead=NULL, scores=NULL, pitch=strip.pitch, firsts=strip.firsts,
        seconds=strip.seconds,
    )
    cdef int64_t at
    if search.true_scores:
        request.rows.norm = request.rows.true_norm
        request.centers.norm = request.centers.true_norm
    for at in range(search.strip_rows * search.out.m):
        strip.leaders[at] = NO_LEADER
    for at from start <= at < stop by search.run:
        request.start = at
        request.stop = min(at + search.run, stop)
        request.scores = strip.scores + (at - start)
        search.score(&request)
        if has_leaders(search):
            keep_leaders(search, strip, at - start)


# Measuring what the scores leave

cdef inline float radius_of(const Search* search, const Strip* strip, int64_t r) noexcept nogil:
    """In the frame, about a row's code or, for true scores, about the row: no neighbour lies beyond it."""
    cdef float radius = distance_above(distance_of(strip.lists[r].last) * search.frame.scale)
    return radius if search.true_scores else radius + strip.codes.error[r]


cdef inline void measure_slots(
    const Search* search, Strip* strip, int64_t r, int64_t start, int64_t count
) noexcept nogil:
    """Those whose places in the panel from `start` are in `strip.candidates`."""
    cdef int64_t i
    for i in range(count):
        strip.candidates[i] = search.book.center[start + strip.candidates[i]]
    search.measure(search.context, &search.centers, strip.row, strip.candidates, count, &strip.lists[r])
    settle(&strip.lists[r])
    strip.measured += count


cdef inline int64_t list_leaders(const Search* search, Strip* strip, int64_t r, int64_t width) noexcept nogil:
    """List, by their places in the panel, those of a row's leaders that may lie within its radius."""
    cdef const float* scores = strip.scores + r * strip.pitch
    cdef float threshold = f_first(score_threshold(f_set(radius_of(search, strip, r))))
    cdef int32_t tag_mask = tag_mask_for(search.panel)
    cdef int32_t leader
    cdef int64_t place
    cdef int64_t count = 0
    for place in range(search.out.m):
        leader = strip.leaders[place * search.strip_rows + r]
        if leader < NO_LEADER and (leader & tag_mask) < width and scores[leader & tag_mask] <= threshold:
            strip.candidates[count] = leader & tag_mask
            count += 1
    return count


cdef inline int64_t list_least(const float* scores, int64_t width, int64_t m, int32_t* out) noexcept nogil:
    """List the places of a few more than the m least scores, by bisecting the bits of a threshold."""
    cdef int32_t low = 0
    cdef int32_t high = NO_LEADER
    cdef int32_t middle
    cdef int64_t at, count
    while high - low > 1:
        middle = low + (high - low) // 2
        count = 0
        for at from 0 <= at < width by LANES:
            count += count_bits(f_le(f_load(scores + at), f_of_bits(i_set(middle))))
        if count < m:
            low = middle
        else:
            high = middle
            if count <= m + m // EXTRA_LEADER_SHARE:
                break
    count = 0
    for at from 0 <= at < width by LANES:
        count += i_store_masked(out + count, f_le(f_load(scores + at), f_of_bits(i_set(high))), numbers_from(at))
    return count


cdef inline int64_t list_within(
    const float* scores, const float* errors, int64_t width, float radius, int32_t* out
) noexcept nogil:
    """As `slots_within`, where few are: the masks of several vectors are joined before they are tested."""
    cdef uint64_t near
    cdef int64_t first, at
    cdef int64_t count = 0
    for first from 0 <= first < width by MASK_BITS:
        near = 0
        for at from first <= at < min(first + MASK_BITS, width) by LANES:
            near |= <uint64_t>may_lie_within(f_load(scores + at), errors, at, radius) << (at - first)
        while near:
            out[count] = <int32_t>(first + pop_lowest_bit(&near))
            count += 1
    return count


cdef inline void search_panel(
    const Search* search, Strip* strip, int64_t r, int64_t start, int64_t stop
) noexcept nogil:
    cdef float* scores = strip.scores + r * strip.pitch
    cdef int64_t width = stop - start
    cdef int64_t at
    cdef int64_t count = 0
    for at in range(min(stop, search.centers.n) - start, width):
        scores[at] = NAN
    if has_leaders(search):
        count = list_leaders(search, strip, r, width)
    elif start == 0:
        count = list_least(scores, width, search.out.m, strip.candidates)
    for at in range(count):
        scores[strip.candidates[at]] = NAN
    measure_slots(search, strip, r, start, count)
    cdef float radius = radius_of(search, strip, r)
    if search.true_scores:
        count = list_within(scores, NULL, width, radius, strip.candidates)
    else:
        count = list_within(scores, search.book.codes.error + start, width, radius, strip.candidates)
    if count > 0:
        measure_slots(search, strip, r, start, count)


cdef inline void search_by_codes(const Search* search, Strip* strip, int worker) noexcept nogil:
    """For the rows that are in range."""
    cdef int64_t slots = round_up(search.centers.n, LANES)
    cdef int64_t r, start, stop
    for r in range(strip.count):
        strip.places[r] = <int32_t>r
    cdef Encoding request = Encoding(
        rows=search.rows, start=strip.start, places=strip.places, count=strip.count, max_norm=MAX_ROW_NORM,
        spare=strip.encoder.values, out=strip.codes,
    )
    search.quantizer.encode(&search.quantizer, &request)
    for start from 0 <= start < slots by search.panel:
        if start > 0 and should_stop(search.context, worker):
            return
        stop = min(slots, start + search.panel)
        score_panel(search, strip, start, stop)
        for r in range(strip.count):
            if is_scored(strip, r):
                widen_row(&search.rows, strip.start + r, strip.row)
                search_panel(search, strip, r, start, stop)


cdef inline bint is_scored(const Strip* strip, int64_t r) noexcept nogil:
    return strip.codes.norm[r] <= MAX_ROW_NORM


cdef inline void search_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Search* search = <Search*>job
    cdef Layout layout = worker_layout(search.scratch, worker)
    cdef int64_t k = search.centers.n
    cdef int64_t m = search.out.m
    cdef bint slow = search.strip_rows * k * search.rows.d > CELLS_BETWEEN_POLLS
    cdef Strip strip
    cdef int64_t r, place
    carve_strip(&strip, &layout, search)
    strip.codes = codes_in(strip.words, search.quantizer.stride, search.strip_rows)
    strip.start = task * search.strip_rows
    strip.count = min(search.strip_rows, search.rows.n - strip.start)
    for r in range(strip.count):
        strip.lists[r] = no_neighbours(strip.items + r * neighbour_room(m), m)
    search_by_codes(search, &strip, worker)
    for r in range(strip.count):
        if not is_scored(&strip, r):
            if slow and should_stop(search.context, worker):
                return
            widen_row(&search.rows, strip.start + r, strip.row)
            search.measure(search.context, &search.centers, strip.row, search.all_centers, k, &strip.lists[r])
        place = search.rows.index[strip.start + r] if search.on_island else strip.start + r
        store_neighbours(&search.out, place, &strip.lists[r])
    if task == 0:
        search.probed = strip.measured


# Preparing the centres

cdef inline void encode_task(void* job, int64_t vector, int worker) noexcept nogil:
    cdef const Search* search = <Search*>job
    cdef Layout layout = worker_layout(search.scratch, worker)
    cdef Strip strip
    carve_strip(&strip, &layout, search)
    encode_center_rows(&search.book, &search.quantizer, search.centers, vector * LANES, strip.encoder)


cdef inline void encode_all_centers(Search* search, bint as_bytes) noexcept nogil:
    cdef int64_t k = search.centers.n
    search.quantizer = new_quantizer(&search.frame, search.rows.d, as_bytes)
    search.score = scorer_for(&search.quantizer)
    search.true_scores = False
    cdef int64_t cached = RUN_MULTIPLIES // search.quantizer.depth * LANES
    cdef int64_t wanted = search.panel // (RUNS_PER_NEIGHBOUR * search.out.m)
    search.run = max(1, min(cached, wanted) // (2 * LANES)) * 2 * LANES
    if not has_leaders(search):
        search.run = max(1, cached // (2 * LANES)) * 2 * LANES
    run_tasks(search.context, encode_task, search, ceil_div(k, LANES), k * (10 + 0.3 * search.rows.d))


cdef inline void probe_kinds_of_score(Search* search) noexcept nogil:
    """Try both scores of bytes on the first strip, and give them up if shorts would cost less than their doubts do."""
    cdef int64_t needed = search.strip_rows * search.out.m
    run_tasks(search.context, search_task, search, 1, 0)
    cdef int64_t by_plain_scores = search.probed
    search.true_scores = True
    run_tasks(search.context, search_task, search, 1, 0)
    search.true_scores = search.probed < by_plain_scores
    if (min(search.probed, by_plain_scores) - needed) * RECHECK_COST > search.strip_rows * search.centers.n:
        encode_all_centers(search, as_bytes=False)


cdef inline void prepare_centers(Search* search, Arena* arena) noexcept nogil:
    cdef int64_t slot
    cdef int64_t k = search.centers.n
    if search.on_island or (search.rows.dtype != FLOAT64 and search.centers.dtype == FLOAT64):
        search.frame = choose_frame(arena, &search.rows)  # float32 values need an origin that is one
    else:
        search.frame = choose_frame(arena, &search.centers)
    if search.centers.dtype == FLOAT32:
        search.frame.scale = max(search.frame.scale, MIN_FLOAT32_CENTER_SCALE)
    open_codebook(&search.book, arena, search.rows.d, k)
    if failed(search.context):
        return
    cdef int64_t stride = SLOT_STRIDE % k
    cdef int64_t c = 0
    for slot in range(k):
        search.book.center[slot] = <int32_t>c
        c += stride if c + stride < k else stride - k
    encode_all_centers(search, bytes_pay(search.rows.d, k))
    if search.quantizer.as_bytes and search.rows.n >= MIN_STRIPS_TO_PROBE * search.strip_rows:
        probe_kinds_of_score(search)


cdef inline void search_island(
    Context* context, Rows rows, Rows centers, NeighbourTable out, bint on_island
) noexcept nogil:
    cdef int64_t k = centers.n
    cdef Arena arena = new_arena(context)
    cdef Layout layout = measuring_layout()
    cdef Strip strip
    cdef Search search
    cdef double nanoseconds  # for a row
    search.context = context
    search.rows = rows
    search.centers = centers
    search.out = out
    search.on_island = on_island
    search.measure = measure_centers
    search.all_centers = new_center_list(&arena, k)
    search.panel = min(round_up(k, LANES), max(<int64_t>PANEL_SLOTS, RUNS_PER_NEIGHBOUR * out.m * 2 * LANES))
    search.strip_rows = max(1, min(<int64_t>MAX_STRIP, STRIP_SCORES // search.panel) // LANES) * LANES
    carve_strip(&strip, &layout, &search)
    search.scratch = new_scratch(&arena, layout)
    prepare_centers(&search, &arena)
    if not failed(context):
        nanoseconds = out.m * (5 + 0.06 * rows.d) + scoring_nanoseconds(&search.quantizer, k)
        run_tasks(context, search_task, &search, ceil_div(rows.n, search.strip_rows), rows.n * nanoseconds)
    release(&arena)


cdef inline void filter_centers(Context* context, Rows rows, Rows centers, NeighbourTable out) noexcept nogil:
    """In a frame for each island, unless the rows are listed, or their origin would not suit float32 centres."""
    cdef Arena arena = new_arena(context)
    cdef int64_t most = most_islands(YINYANG, rows.n, centers.n, once=True)
    cdef Rows part
    cdef int i
    if rows.index != NULL or (rows.dtype == FLOAT64 and centers.dtype == FLOAT32):
        most = 1
    cdef Islands islands = order_by_island(&arena, &rows, centers.n, most, island_gap(YINYANG))
    for i in range(islands.count):
        part = rows_between(&rows, islands.bounds[i], islands.bounds[i + 1])
        search_island(context, part, centers, out, on_island=islands.count > 1)
    release(&arena)


cdef inline void search_centers(
    Context* context, Rows rows, Rows centers, int64_t m, int32_t* labels, void* distances
) noexcept nogil:
    cdef NeighbourTable out = NeighbourTable(m=m, labels=labels, distances=distances, dtype=computed_type(rows.dtype))
    if scan_pays(&rows):
        scan_centers(context, rows, centers, 0, m, labels, distances)
    elif search_needs_codes(rows.d, centers.n, m):
        filter_centers(context, rows, centers, out)
    else:
        rank_centers(context, rows, centers, out)
