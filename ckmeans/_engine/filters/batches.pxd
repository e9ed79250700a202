# The stages of one batch of rows in a Yinyang step: loosen the bounds, score the groups that they no longer rule out,
# label by the scores, and re-check exactly what stays in doubt. docs/error-bounds.md shows that each bound holds.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from ..rows.exact cimport MAX_SQUARE
from ..rows.loaders cimport prefetch_row
from ..rows.nearest cimport CELLS_BETWEEN_POLLS, Nearest, Problem
from ..rows.views cimport same_rows
from ..runtime.arithmetic cimport ceil_div
from ..runtime.pool cimport should_stop
from ..runtime.scratch cimport Layout, carve_doubles, carve_floats, carve_int32s, carve_masks
from ..runtime.simd cimport (
    LANES, TILE_ROWS, count_bits, f_add, f_le, f_load, f_min, f_of_bits, f_set, f_store, i_add, i_eq, i_load,
    i_load_masked, i_lt, i_min, i_or, i_set, i_store, i_store_masked, i_where, vf, vi,
)
from ..runtime.vectors cimport (
    MAX_LANES, f_first, f_lookup, f_where, first_lanes, i_lookup, lane_numbers, pop_lowest_bit,
)
from .codes cimport Codes, EncoderScratch, Encoding, carve_encoder_scratch, max_words_per_point
from .error_bounds cimport (
    MAX_BOUND, MAX_ROW_NORM, MAX_SCORE, code_length_above, distance_above, distance_below, loosened_lower,
    loosened_upper, padded_score, padded_true_score, scored_distance_above,
)
from .groups cimport MAX_GROUPS, CenterGroups, group_distance_below, group_stop, keeps_scores
from .scores cimport Prefetcher, Scoring, slots_within
from .tags cimport tag_of


cdef enum:
    GROUPS_PER_WORD = 32  # of `suspects`: a bit for each in a lane
    RECHECKS_AHEAD = 4  # rows that are fetched while an earlier one is re-checked


cdef struct WorkDone:
    # How a step went, from which the next learns.
    int64_t scores
    int64_t rechecks  # exact distances
    int64_t true_score_votes  # doubtful rows for which true scores have the smaller error, less the others


cdef struct Batch:
    # One worker's view of the `count` rows from `start`. Arrays by group have the shape given, with v for `vectors`.
    int64_t capacity  # rows
    int64_t vectors  # capacity / LANES
    int64_t start
    int64_t count
    Codes codes
    float* upper  # on the distance to each row's centre
    float* lower  # v x groups x LANES: on the distance to any other centre of the group
    bint keeps_bounds  # those two outlast the step
    int32_t* labels  # out
    WorkDone work

    uint32_t* wanted  # groups x v: masks of the rows that need the group scored
    uint32_t* active  # v: masks of the rows that need any; later, of those in doubt
    int32_t* first  # as `lower`: the two least scores
    int32_t* second
    int32_t* line  # as `wanted`: where each mask's rows start in the group's scores
    float* scores  # groups x capacity x size, if they are kept
    uint32_t* suspects  # 2 x capacity: for each row, a bit for each group that may hold its nearest centre
    int32_t* places  # a list of rows
    int32_t* listed_first  # `first` and `second` in the order of that list
    int32_t* listed_second
    int32_t* candidates
    double* squares
    int64_t last_out_of_range  # the last row that was re-checked among all centres, or -1
    int64_t unpolled_cells  # of exact distances since Ctrl-C was last looked for
    EncoderScratch encoder
    int32_t* spare_codes  # these two serve where the block keeps none
    float* spare_bounds


cdef inline WorkDone no_work() noexcept nogil:
    return WorkDone(scores=0, rechecks=0, true_score_votes=0)


cdef inline void carve_batch(Batch* batch, Layout* layout, const CenterGroups* groups, int64_t capacity) noexcept nogil:
    cdef int64_t d = groups.quantizer.d
    cdef int64_t bounds = groups.count * capacity
    cdef int64_t slots = groups.count * groups.size
    batch.capacity = capacity
    batch.vectors = capacity // LANES
    batch.work = no_work()
    batch.unpolled_cells = 0
    batch.encoder = carve_encoder_scratch(layout, d)
    batch.spare_codes = carve_int32s(layout, capacity * max_words_per_point(d))
    batch.spare_bounds = carve_floats(layout, capacity + bounds)
    batch.wanted = carve_masks(layout, groups.count * batch.vectors)
    batch.active = carve_masks(layout, batch.vectors)
    batch.first = carve_int32s(layout, bounds)
    batch.second = carve_int32s(layout, bounds)
    batch.line = carve_int32s(layout, groups.count * batch.vectors)
    batch.suspects = carve_masks(layout, MAX_GROUPS // GROUPS_PER_WORD * capacity)
    batch.places = carve_int32s(layout, capacity + LANES)
    batch.listed_first = carve_int32s(layout, capacity + LANES)
    batch.listed_second = carve_int32s(layout, capacity + LANES)
    batch.labels = carve_int32s(layout, capacity)
    batch.candidates = carve_int32s(layout, slots + LANES)
    batch.squares = carve_doubles(layout, slots)
    # Last, since its size can change.
    batch.scores = carve_floats(layout, slots * capacity if keeps_scores(groups) else groups.size * TILE_ROWS)


cdef inline int64_t list_rows(const Batch* batch, const uint32_t* masks) noexcept nogil:
    """Put the rows that the masks name in `batch.places`, and count them."""
    cdef int32_t* places = batch.places
    cdef vi numbers = lane_numbers()
    cdef int64_t v
    cdef int64_t count = 0
    for v in range(ceil_div(batch.count, LANES)):
        count += i_store_masked(places + count, masks[v], numbers)
        numbers = i_add(numbers, i_set(LANES))
    return count


# Which groups each row needs scored

cdef inline void want_everything(const CenterGroups* groups, Batch* batch) noexcept nogil:
    cdef int64_t v, g
    for v in range(batch.vectors):
        batch.active[v] = first_lanes(max(0, batch.count - v * LANES))
        for g in range(groups.count):
            batch.wanted[g * batch.vectors + v] = batch.active[v]
    memset(batch.labels, 0, batch.capacity * sizeof(int32_t))
    memset(batch.upper, 0, batch.capacity * sizeof(float))
    memset(batch.lower, 0, batch.capacity * groups.count * sizeof(float))


cdef inline bint loosen_bounds(const CenterGroups* groups, Batch* batch, const int32_t* labels) noexcept nogil:
    """Loosen the bounds by the centres' drift, and note which are crossed. Return whether any is."""
    cdef int64_t k = groups.problem.k
    cdef int64_t count = groups.count
    cdef int64_t vectors = batch.vectors
    cdef const float* group_drift = groups.group_drift
    cdef uint32_t* wanted = batch.wanted
    cdef float* lowers
    cdef vf upper, lower, least
    cdef vi label, own_group
    cdef unsigned active
    cdef unsigned any_active = 0
    cdef int64_t v, g, at
    for v in range(ceil_div(batch.count, LANES)):
        at = v * LANES
        label = i_load(labels + at)
        upper = loosened_upper(f_load(batch.upper + at), f_lookup(groups.drift, k, label))
        f_store(batch.upper + at, upper)
        own_group = i_lookup(groups.group_of, k, label)  # is scored with any other group, to compare like with like
        lowers = batch.lower + at * count
        least = f_set(INFINITY)
        for g in range(count):
            lower = loosened_lower(f_load(lowers + g * LANES), group_drift[g])
            f_store(lowers + g * LANES, lower)
            least = f_min(least, lower)
            wanted[g * vectors + v] = f_le(lower, upper) | i_eq(own_group, i_set(<int32_t>g))
        active = f_le(least, upper) & first_lanes(batch.count - at)
        batch.active[v] = active
        any_active |= active
    for g in range(count):
        for v in range(ceil_div(batch.count, LANES)):
            wanted[g * vectors + v] &= batch.active[v]
    return any_active != 0


# Scoring

cdef inline void encode_batch(const CenterGroups* groups, Batch* batch) noexcept nogil:
    """Encode the active rows."""
    cdef Encoding request = Encoding(
        rows=groups.problem.rows, start=batch.start, places=batch.places, count=list_rows(batch, batch.active),
        max_norm=MAX_ROW_NORM, spare=batch.encoder.values, out=batch.codes,
    )
    groups.quantizer.encode(&groups.quantizer, &request)


cdef inline void score_group(
    const CenterGroups* groups, const Batch* batch, int64_t g, int32_t* places, int64_t count, Prefetcher* ahead,
    bint stores,
) noexcept nogil:
    cdef Scoring request = Scoring(
        rows=batch.codes, centers=groups.book.codes, depth=groups.quantizer.depth, stride=groups.quantizer.stride,
        true_scores=groups.true_scores, places=places, count=count, start=g * groups.size, stop=group_stop(groups, g),
        tag_mask=groups.tag_mask, ahead=ahead, scores=batch.scores, pitch=0,
        firsts=batch.listed_first, seconds=batch.listed_second,
    )
    if groups.true_scores:
        request.rows.norm = request.rows.true_norm
        request.centers.norm = request.centers.true_norm
    if keeps_scores(groups):
        request.scores += request.start * batch.capacity
    if stores:
        request.pitch = request.stop - request.start
    groups.score(&request)


cdef inline void score_wanted(const CenterGroups* groups, Batch* batch, Prefetcher* ahead) noexcept nogil:
    """Score each group for the rows that want it."""
    cdef const uint32_t* wanted
    cdef vi unscored = i_set(INT32_MAX)
    cdef int64_t g, v, at, count, listed
    for g in range(groups.count):
        wanted = batch.wanted + g * batch.vectors
        count = list_rows(batch, wanted)
        batch.work.scores += count * groups.size
        score_group(groups, batch, g, batch.places, count, ahead, stores=keeps_scores(groups))
        listed = 0
        for v in range(ceil_div(batch.count, LANES)):  # from the order of the list back to that of the rows
            at = (v * groups.count + g) * LANES
            i_store(batch.first + at, i_load_masked(batch.listed_first + listed, wanted[v], unscored))
            i_store(batch.second + at, i_load_masked(batch.listed_second + listed, wanted[v], unscored))
            batch.line[g * batch.vectors + v] = <int32_t>listed
            listed += count_bits(wanted[v])


cdef inline const float* scores_of(
    const CenterGroups* groups, const Batch* batch, int64_t row, int64_t g
) noexcept nogil:
    """A row's scores for a group that it wanted."""
    cdef int32_t places[MAX_LANES]
    if not keeps_scores(groups):
        places[0] = <int32_t>row
        score_group(groups, batch, g, places, 1, NULL, stores=True)
        return batch.scores
    cdef int64_t at = g * batch.vectors + row // LANES
    cdef int64_t line = batch.line[at] + count_bits(batch.wanted[at] & first_lanes(row % LANES))
    cdef int64_t start = g * groups.size
    return batch.scores + start * batch.capacity + line * (group_stop(groups, g) - start)


# Labelling by the scores

cdef struct Leaders:
    # The least score of each row of a vector, and whose it is.
    vf score
    vi group
    vi slot


cdef inline Leaders find_leaders(const CenterGroups* groups, const int32_t* first, unsigned active) noexcept nogil:
    cdef vi score
    cdef vi best = i_load(first)
    cdef Leaders leaders
    cdef vi group_start = i_set(0)
    cdef unsigned better
    cdef int64_t g
    leaders.group = i_set(0)
    for g in range(1, groups.count):
        score = i_load(first + g * LANES)
        better = i_lt(score, best)
        best = i_min(score, best)
        leaders.group = i_where(better, i_set(<int32_t>g), leaders.group)
        group_start = i_where(better, i_set(<int32_t>(g * groups.size)), group_start)
    best = i_where(active, best, i_set(0))
    leaders.score = f_of_bits(best)
    leaders.slot = i_add(group_start, tag_of(best, groups.tag_mask))
    return leaders


cdef inline vf load_active(const float* values, unsigned active) noexcept nogil:
    """The other rows may never have been encoded."""
    return f_where(active, f_load(values), f_set(0))


cdef inline unsigned label_vector(const CenterGroups* groups, Batch* batch, int64_t v) noexcept nogil:
    """Label a vector of rows by their least scores and renew their bounds. Return those that remain in doubt."""
    cdef const Codes* centers = &groups.book.codes
    cdef int64_t k = groups.problem.k
    cdef int64_t at = v * LANES
    cdef const int32_t* first = batch.first + at * groups.count
    cdef const int32_t* second = batch.second + at * groups.count
    cdef float* lowers = batch.lower + at * groups.count
    cdef float slack = groups.quantizer.slack
    cdef unsigned active = batch.active[v]
    cdef Leaders leaders = find_leaders(groups, first, active)

    cdef vf row_norm = load_active(batch.codes.norm + at, active)
    cdef vf row_error = load_active(batch.codes.error + at, active)
    cdef vf center_error = f_lookup(centers.error, k, leaders.slot)
    cdef vf both_errors = f_add(row_error, center_error)
    cdef vf padded = padded_score(leaders.score, row_norm, slack)
    if groups.true_scores:
        padded = padded_true_score(
            padded, row_error, load_active(batch.codes.length + at, active),
            center_error, f_lookup(centers.length, k, leaders.slot),
        )
        both_errors = f_set(0)
    cdef unsigned out_of_range = f_le(f_set(MAX_SCORE), padded)
    cdef vf upper = f_add(scored_distance_above(padded, slack, groups.tag_mask), both_errors)
    upper = f_where(out_of_range, f_set(MAX_BOUND), upper)

    cdef vf row_length = code_length_above(row_norm, slack)
    cdef vf lower
    cdef vi rival
    cdef vi suspects = i_set(0)
    cdef unsigned wanted, leading, near
    cdef unsigned doubtful = out_of_range
    cdef int64_t g
    for g in range(groups.count):
        wanted = batch.wanted[g * batch.vectors + v]
        leading = i_eq(leaders.group, i_set(<int32_t>g))
        rival = i_where(leading, i_load(second + g * LANES), i_load(first + g * LANES))
        lower = group_distance_below(groups, g, f_of_bits(i_where(wanted, rival, i_set(0))), row_length, row_error)
        near = f_le(lower, upper) & wanted
        doubtful |= near
        f_store(lowers + g * LANES, f_where(wanted, lower, f_load(lowers + g * LANES)))
        suspects = i_where(near | leading, i_or(suspects, i_set(<int32_t>(1u << g % GROUPS_PER_WORD))), suspects)
        if g % GROUPS_PER_WORD == GROUPS_PER_WORD - 1 or g == groups.count - 1:
            i_store(<int32_t*>batch.suspects + g // GROUPS_PER_WORD * batch.capacity + at, suspects)
            suspects = i_set(0)
    f_store(batch.upper + at, f_where(active, upper, f_load(batch.upper + at)))
    cdef vi labels = i_lookup(groups.book.center, k, leaders.slot)
    i_store(batch.labels + at, i_where(active, labels, i_load(batch.labels + at)))
    return doubtful & active


cdef inline void label_by_scores(const CenterGroups* groups, Batch* batch) noexcept nogil:
    """Only the rows in doubt stay active."""
    cdef int64_t v
    for v in range(ceil_div(batch.count, LANES)):
        if batch.active[v]:
            batch.active[v] = label_vector(groups, batch, v)


# Exact re-checks

cdef inline float* lower_bounds_of(const CenterGroups* groups, const Batch* batch, int64_t row) noexcept nogil:
    """A row's bound for each group, LANES apart."""
    return batch.lower + (row - row % LANES) * groups.count + row % LANES


cdef inline void label_exactly(
    const CenterGroups* groups, Batch* batch, int64_t row, const int32_t* candidates, int64_t count
) noexcept nogil:
    """Label a row among some candidates, and tighten its bounds by their exact distances."""
    cdef Problem* problem = groups.problem
    cdef Nearest nearest = problem.nearest(problem, batch.start + row, candidates, count, batch.squares)
    batch.labels[row] = candidates[nearest.place]
    batch.unpolled_cells += count * problem.rows.d
    if not batch.keeps_bounds:
        return
    cdef float* lower = lower_bounds_of(groups, batch, row)
    cdef double unit = nearest.unit * groups.quantizer.frame.scale
    cdef double distance
    cdef int64_t i, at
    for i in range(count):
        distance = sqrt(min(batch.squares[i], MAX_SQUARE)) * unit
        if i == nearest.place:
            batch.upper[row] = distance_above(distance)
        else:
            at = groups.group_of[candidates[i]] * LANES
            lower[at] = min(lower[at], distance_below(distance))


cdef inline void recheck_out_of_range(const CenterGroups* groups, Batch* batch, int64_t row) noexcept nogil:
    """Label a row that has no scores, among all centres. Such rows are often copies of one mark for missing data."""
    cdef const Problem* problem = groups.problem
    cdef float* lower = lower_bounds_of(groups, batch, row)
    cdef int64_t last = batch.last_out_of_range
    cdef int64_t g
    if last >= 0 and same_rows(&problem.rows, batch.start + row, batch.start + last):
        batch.labels[row] = batch.labels[last]
        batch.upper[row] = batch.upper[last]
        for g in range(groups.count):
            lower[g * LANES] = lower_bounds_of(groups, batch, last)[g * LANES]
        return
    for g in range(groups.count):
        lower[g * LANES] = MAX_BOUND
    label_exactly(groups, batch, row, problem.all_centers, problem.k)
    batch.last_out_of_range = row


cdef inline int64_t list_near_slots(const CenterGroups* groups, Batch* batch, int64_t row) noexcept nogil:
    """Put the slots that a row's scores leave in `batch.candidates`, and make its lower bounds those of the rest."""
    cdef float* lower = lower_bounds_of(groups, batch, row)
    cdef vf row_length = code_length_above(f_set(batch.codes.norm[row]), groups.quantizer.slack)
    cdef float row_error = 0
    cdef const float* center_errors = NULL
    if not groups.true_scores:
        row_error = batch.codes.error[row]
        center_errors = groups.book.codes.error
    cdef float radius = batch.upper[row] + row_error
    cdef float rest
    cdef int64_t g
    cdef int64_t count = 0
    cdef uint64_t suspects = batch.suspects[row]
    if groups.count > GROUPS_PER_WORD:
        suspects |= <uint64_t>batch.suspects[batch.capacity + row] << GROUPS_PER_WORD
    while suspects:
        g = pop_lowest_bit(&suspects)
        count += slots_within(
            scores_of(groups, batch, row, g), center_errors, g * groups.size, group_stop(groups, g), radius,
            batch.candidates + count, &rest,
        )
        if batch.keeps_bounds:
            lower[g * LANES] = f_first(group_distance_below(groups, g, f_set(rest), row_length, f_set(row_error)))
    return count


cdef inline bint true_score_is_tighter(
    const CenterGroups* groups, const Batch* batch, int64_t row, int64_t slot
) noexcept nogil:
    cdef float row_error = batch.codes.error[row]
    cdef float center_error = groups.book.codes.error[slot]
    cdef float in_product = row_error * groups.book.codes.length[slot] + batch.codes.length[row] * center_error
    return in_product < batch.upper[row] * (row_error + center_error)


cdef inline void recheck_row(const CenterGroups* groups, Batch* batch, int64_t row) noexcept nogil:
    cdef int32_t* candidates = batch.candidates
    cdef int64_t i
    if batch.upper[row] >= MAX_BOUND:
        recheck_out_of_range(groups, batch, row)
        return
    cdef int64_t count = list_near_slots(groups, batch, row)
    batch.work.rechecks += count
    if groups.quantizer.as_bytes:
        batch.work.true_score_votes += 1 if true_score_is_tighter(groups, batch, row, candidates[0]) else -1
    for i in range(count):
        candidates[i] = groups.book.center[candidates[i]]
    label_exactly(groups, batch, row, candidates, count)


cdef inline void recheck_doubtful(const CenterGroups* groups, Batch* batch, int worker) noexcept nogil:
    cdef int64_t i
    cdef int64_t count = list_rows(batch, batch.active)
    batch.last_out_of_range = -1
    for i in range(count + RECHECKS_AHEAD):
        if i < count:
            prefetch_row(&groups.problem.rows, batch.start + batch.places[i])
        if i >= RECHECKS_AHEAD:
            recheck_row(groups, batch, batch.places[i - RECHECKS_AHEAD])
        if batch.unpolled_cells > CELLS_BETWEEN_POLLS:
            if should_stop(groups.problem.context, worker):
                return
            batch.unpolled_cells = 0
