# Assignment for a few columns: rows lie across the lanes, and centres are dropped a bounding box at a time
# (Kanungo et al. 2002). A task is a node over branches, and a branch is a node over 16 leaves.

cdef enum:
    MOST_BOX_COLUMNS = 16
    FAN = 16
    BRANCH = FAN * LEAF
    FEW = 6  # doubtful rows or their candidates: too few to repay a second box

# Rounding to float32 moves a row and a centre by under E = 4 * ROUNDOFF * |x| in all, which changes a squared distance
# s by under s * t + E * E / t for any t. The slacks are t = 2 ** -14, and twice what follows from it.
cdef float RELATIVE_SLACK = 2.0 ** -12
cdef float NORM_SLACK = 2.0 ** -28
cdef float UNDERFLOW_SLACK = 1e-30
cdef float TAME_COORDINATE = 1e13
cdef float WILD_CENTER = 1e15  # clamping to this only brings a centre nearer to tame rows
cdef float WILD_ROW = 1e18


cdef struct Boxes:
    Judge* judge
    Labels* labels
    const Frame* frame
    bint prune  # the rows are in curve order
    bint packed  # `panels` and `nodes` are filled
    int64_t span  # rows in a task: whole branches, if `prune`
    float* panels  # leaves x d x 64, or NULL to pack each leaf anew
    float* nodes  # for each task its own node, then its branches', each as d lows and d highs of 16
    int32_t* owner  # of each leaf: the label of all its rows, or NOBODY
    float* points  # k x d: the centres in the frame
    char* scratch
    int64_t scratch_size


cdef void open_boxes(Boxes* boxes, Arena* arena, bint prune, bint keep) noexcept nogil:
    cdef Context* context = boxes.judge.context
    cdef int64_t n = boxes.judge.rows.n, d = boxes.judge.rows.d, k = boxes.judge.k
    boxes.prune = prune
    boxes.packed = False
    cdef int64_t unit = BRANCH if prune else 2 * LEAF
    boxes.span = unit * max(1, min(FAN * BRANCH // unit, n // (32 * unit)))
    boxes.panels = boxes.nodes = NULL
    boxes.owner = NULL
    if keep or prune:
        boxes.panels = new_floats(arena, round_up(n, LEAF) * d)
    if prune:
        boxes.nodes = <float*>allocate(arena, 8 * FAN * d * box_tasks(boxes) * (boxes.span // BRANCH + 1), 1)
        boxes.owner = new_int32s(arena, ceil_div(n, LEAF))
    boxes.points = new_floats(arena, k * d)
    boxes.scratch_size = round_up(28 * (k + 16), 64)
    boxes.scratch = <char*>allocate(arena, context.threads * boxes.scratch_size, 1)


cdef inline int64_t box_tasks(const Boxes* boxes) noexcept nogil:
    return ceil_div(boxes.judge.rows.n, boxes.span)


cdef inline void gather_leaf(
    const Rows* rows, const real* data, const Frame* frame, int64_t start, float* out
) noexcept nogil:
    cdef int64_t i, j, d = rows.d, count = min(<int64_t>LEAF, rows.n - start)
    cdef double origin, scale = frame.scale
    cdef const int64_t* index = rows.index
    if index != NULL:
        for i in range(start + LEAF, min(start + 2 * LEAF, rows.n)):
            prefetch(data + index[i] * d)
    for j in range(d):
        origin = frame.origin[j]
        if index != NULL:
            for i in range(count):
                out[i] = <float>((data[index[start + i] * d + j] - origin) * scale)
        else:
            for i in range(count):
                out[i] = <float>((data[(start + i) * d + j] - origin) * scale)
        for i in range(count, LEAF):
            out[i] = out[0]
        out += LEAF


cdef void pack_leaf(const Boxes* boxes, int64_t start, float* panel) noexcept nogil:
    cdef const Rows* rows = &boxes.judge.rows
    cdef int64_t i
    cdef vf values
    if rows.dtype == FLOAT32:
        gather_leaf(rows, <const float*>rows.data, boxes.frame, start, panel)
    else:
        gather_leaf(rows, <const double*>rows.data, boxes.frame, start, panel)
    for i from 0 <= i < rows.d * LEAF by LANES:
        values = f_load(panel + i)
        f_store(panel + i, f_where(f_le(f_abs(values), f_set(TAME_COORDINATE)), values, f_set(WILD_ROW)))


cdef inline void bound_child(
    float* node, int64_t child, int64_t d, const float* lows, const float* highs, int count
) noexcept nogil:
    """Set a child's box from d runs of `count` lows and highs. Later children get it too, in case there are none."""
    cdef int64_t j, i
    cdef vf low, high
    cdef float least, most
    for j in range(d):
        low, high = f_load(lows + j * count), f_load(highs + j * count)
        for i from LANES <= i < count by LANES:
            low = f_min(low, f_load(lows + j * count + i))
            high = f_max(high, f_load(highs + j * count + i))
        least, most = f_least(low), f_most(high)
        for i in range(FAN if child == 0 else 1):
            node[j * FAN + child + i] = least
            node[(d + j) * FAN + child + i] = most


cdef void pack_task(Boxes* boxes, float* node, int64_t start, int64_t stop) noexcept nogil:
    cdef int64_t d = boxes.judge.rows.d, leaf
    cdef float* panel
    cdef float* branch
    for leaf in range(ceil_div(stop - start, LEAF)):
        panel = boxes.panels + (start + leaf * LEAF) * d
        branch = node + (1 + leaf // FAN) * 2 * d * FAN
        pack_leaf(boxes, start + leaf * LEAF, panel)
        bound_child(branch, leaf % FAN, d, panel, panel, LEAF)
        boxes.owner[start // LEAF + leaf] = NOBODY
    for leaf in range(ceil_div(stop - start, BRANCH)):
        branch = node + (1 + leaf) * 2 * d * FAN
        bound_child(node, leaf, d, branch, branch + d * FAN, FAN)


cdef inline void sift(
    const float* node, const float* points, int64_t d, const int32_t* candidates, int64_t count, uint32_t* wanted
) noexcept nogil:
    """For each candidate, set a bit for each child whose box may hold a row that is nearest to it.

    With z the candidate nearest to the box's middle m, and h half its sides, c is farther than z from all of the box
    if |m - c|² > |m - z|² + 2 Σ h |c - z|.
    """
    cdef vf middle[MOST_BOX_COLUMNS]
    cdef vf sides[MOST_BOX_COLUMNS]
    cdef vf nearest[MOST_BOX_COLUMNS]
    cdef vf low, high, reach, norm, size, square, least, gap, bar
    cdef vi winner
    cdef unsigned mask, unsafe
    cdef const float* point
    cdef int64_t i, j, lane
    for lane from 0 <= lane < FAN by LANES:
        norm = size = f_set(0)
        for j in range(d):
            low, high = f_load(node + j * FAN + lane), f_load(node + (d + j) * FAN + lane)
            reach = f_max(f_abs(low), f_abs(high))
            middle[j] = f_mul(f_add(low, high), f_set(0.5))
            sides[j] = f_fma(reach, f_set(8 * ROUNDOFF), f_sub(high, low))
            norm, size = f_fma(reach, reach, norm), f_fma(sides[j], sides[j], size)
        least, winner = f_set(INFINITY), i_set(0)
        for i in range(count):
            point = points + candidates[i] * d
            square = f_set(0)
            for j in range(d):
                gap = f_sub(middle[j], f_set(point[j]))
                square = f_fma(gap, gap, square)
            winner = i_where(f_le(least, square), winner, i_set(<int32_t>(candidates[i] * d)))
            least = f_min(least, square)
        for j in range(d):
            nearest[j] = f_gather(points + j, winner)
        unsafe = f_le(f_set(TAME_SCORE), f_max(least, norm))
        least = f_fma(norm, f_set(NORM_SLACK), f_fma(size, f_set(RELATIVE_SLACK), f_add(least, f_set(UNDERFLOW_SLACK))))
        for i in range(count):
            point = points + candidates[i] * d
            square, bar = f_set(0), least
            for j in range(d):
                gap = f_sub(middle[j], f_set(point[j]))
                square = f_fma(gap, gap, square)
                bar = f_fma(sides[j], f_abs(f_sub(nearest[j], f_set(point[j]))), bar)
            mask = f_le(f_mul(square, f_set(1 - RELATIVE_SLACK)), bar) | unsafe
            wanted[i] = (wanted[i] if lane else 0) | mask << lane


cdef inline int64_t wanted_by(
    int64_t child, const int32_t* candidates, const uint32_t* wanted, int64_t count, int32_t* out
) noexcept nogil:
    """List a child's candidates. All three arrays need room for a vector past `count`."""
    cdef int64_t i, kept = 0
    cdef vi bit = i_set(1 << child)
    cdef unsigned mask
    for i from 0 <= i < count by LANES:
        mask = i_eq(i_and(i_load(<const int32_t*>wanted + i), bit), bit) & all_lanes() >> max(0, i + LANES - count)
        kept += i_store_masked(out + kept, mask, i_load(candidates + i))
    return kept


cdef int64_t narrow(
    const Judge* judge, int64_t start, uint64_t chosen, const int32_t* candidates, int64_t count, double* squares,
    int32_t* out,
) noexcept nogil:
    """List the candidates that may be nearest to some rows of a leaf, by their box in float64, which needs no frame."""
    cdef double low[MOST_BOX_COLUMNS]
    cdef double high[MOST_BOX_COLUMNS]
    cdef double value, gap, farthest, bar = INFINITY
    cdef const void* row
    cdef int64_t i, j, kept = 0, d = judge.rows.d
    for j in range(d):
        low[j], high[j] = INFINITY, -INFINITY
    while chosen:
        row = row_at(&judge.rows, start + lowest_bit(chosen))
        chosen &= chosen - 1
        for j in range(d):
            value = cell_of(&judge.rows, row, j)
            low[j], high[j] = value if value < low[j] else low[j], value if value > high[j] else high[j]
    for i in range(count):
        squares[i] = farthest = 0
        for j in range(d):
            value = judge.centers[candidates[i] * d + j]
            gap = max(0.0, low[j] - value, value - high[j])
            squares[i] += gap * gap
            gap = max(value - low[j], high[j] - value)
            farthest += gap * gap
        bar = min(bar, farthest)
    for i in range(count):
        out[kept] = candidates[i]
        kept += not squares[i] > bar * (1 + 1e-12) + LEAST_SQUARE
    return kept


cdef void settle_leaf(
    Judge* judge, int64_t start, uint64_t doubtful, const int32_t* candidates, int64_t count, double* squares,
    int32_t* fresh,
) noexcept nogil:
    """Label the doubtful rows exactly. Many at once are copies of each other, or far outside the frame."""
    cdef int32_t* narrowed = <int32_t*>(squares + judge.k)
    cdef int64_t i, settled = -1
    cdef double unit
    doubtful &= ~<uint64_t>0 >> max(0, start + LEAF - judge.rows.n)
    if count > FEW and count_bits(<unsigned>doubtful) + count_bits(<unsigned>(doubtful >> 32)) > FEW:
        count, candidates = narrow(judge, start, doubtful, candidates, count, squares, narrowed), narrowed
    while doubtful:
        i = lowest_bit(doubtful)
        doubtful &= doubtful - 1
        if settled >= 0 and same_rows(&judge.rows, start + i, start + settled):
            fresh[i] = fresh[settled]
        else:
            fresh[i], settled = candidates[settle(judge, start + i, candidates, count, squares, &unit)], i


cdef inline void label_leaf(
    Boxes* boxes, int64_t d, const float* panel, int64_t start, const int32_t* candidates, int64_t count,
    double* squares,
) noexcept nogil:
    cdef int32_t fresh[LEAF]
    cdef vi first[4]
    cdef vi second[4]
    cdef vf square[4]
    cdef vf gap, norm, best, bar
    cdef int32_t mask = tag_mask(count)
    cdef vi keep = i_set(~mask)
    cdef const float* point
    cdef uint64_t doubtful = 0
    cdef int64_t i, j, at, v
    for at from 0 <= at < LEAF by 4 * LANES:
        for v in range(4):
            first[v] = second[v] = f_bits(f_set(INFINITY))
        for i in range(count):
            point = boxes.points + candidates[i] * d
            for v in range(4):
                gap = f_sub(f_load(panel + at + v * LANES), f_set(point[0]))
                square[v] = f_mul(gap, gap)
            for j in range(1, d):
                for v in range(4):
                    gap = f_sub(f_load(panel + j * LEAF + at + v * LANES), f_set(point[j]))
                    square[v] = f_fma(gap, gap, square[v])
            for v in range(4):
                keep_best_two(&first[v], &second[v], tagged(square[v], keep, i_set(<int32_t>i)))
        for v in range(4):
            norm = f_set(0)
            for j in range(d):
                gap = f_load(panel + j * LEAF + at + v * LANES)
                norm = f_fma(gap, gap, norm)
            best = f_of_bits(first[v])
            bar = f_fma(norm, f_set(NORM_SLACK), f_set(UNDERFLOW_SLACK))
            bar = f_fma(best, f_set(1 + RELATIVE_SLACK + 8 * ROUNDOFF * (mask + 1.0)), bar)
            doubtful |= <uint64_t>(
                f_le(f_of_bits(second[v]), bar) | f_le(f_set(TAME_SCORE), best)
            ) << (at + v * LANES)
            i_store(fresh + at + v * LANES, i_lookup(candidates, count, i_and(first[v], i_set(mask))))
    if doubtful:
        settle_leaf(boxes.judge, start, doubtful, candidates, count, squares, fresh)
    commit(boxes.labels, &boxes.judge.rows, start, fresh)


cdef inline void fetch_leaf(const Boxes* boxes, int64_t d, int64_t position) noexcept nogil:
    """Start loading a leaf. The CPU does not by itself, since leaves with one candidate are skipped."""
    cdef int64_t i, start = position - position % LEAF
    for i in range(0, d * LEAF, 16):
        prefetch(boxes.panels + start * d + i)


cdef inline void give_leaf(Boxes* boxes, int64_t start, int32_t label) noexcept nogil:
    cdef int32_t fresh[LEAF]
    cdef int i
    if boxes.owner[start // LEAF] == label:
        boxes.labels.moved[start // LEAF] = 0
        return
    boxes.owner[start // LEAF] = label
    for i in range(LEAF):
        fresh[i] = label
    commit(boxes.labels, &boxes.judge.rows, start, fresh)


cdef inline void label_boxes(Boxes* boxes, int64_t d, int64_t task, int worker) noexcept nogil:
    cdef Judge* judge = boxes.judge
    cdef int64_t k = judge.k, span = boxes.span
    cdef int64_t start = task * span, stop = min(start + span, judge.rows.n), branch, leaf, at, many, few
    cdef double* squares = <double*>(boxes.scratch + worker * boxes.scratch_size)
    cdef int32_t* of_branch = <int32_t*>(squares + k) + k  # past what `settle_leaf` uses
    cdef int32_t* of_leaf = of_branch + k + LANES
    cdef uint32_t* by_branches = <uint32_t*>(of_leaf + k + LANES)
    cdef uint32_t* by_leaves = by_branches + k + LANES
    cdef float spare[MOST_BOX_COLUMNS * LEAF]
    cdef float* panel = spare
    if not boxes.prune:
        for at from start <= at < stop by LEAF:
            if boxes.panels != NULL:
                panel = boxes.panels + at * d
            if boxes.panels == NULL or not boxes.packed:
                pack_leaf(boxes, at, panel)
            label_leaf(boxes, d, panel, at, judge.everyone, k, squares)
        return

    cdef float* node = boxes.nodes + task * (boxes.span // BRANCH + 1) * 2 * d * FAN
    if not boxes.packed:
        pack_task(boxes, node, start, stop)
    sift(node, boxes.points, d, judge.everyone, k, by_branches)
    for branch in range(ceil_div(stop - start, BRANCH)):
        many = wanted_by(branch, judge.everyone, by_branches, k, of_branch)
        sift(node + (1 + branch) * 2 * d * FAN, boxes.points, d, of_branch, many, by_leaves)
        at = start + branch * BRANCH
        for leaf in range(min(<int64_t>FAN, ceil_div(stop - at, LEAF))):
            few = wanted_by(leaf, of_branch, by_leaves, many, of_leaf)
            if few == 1 and k > 1:  # with k = 1 nothing has shown that the rows are finite
                give_leaf(boxes, at, of_leaf[0])
            else:
                boxes.owner[at // LEAF] = NOBODY
                fetch_leaf(boxes, d, min(at + 2 * LEAF, stop - 1))
                label_leaf(boxes, d, boxes.panels + at * d, at, of_leaf, few, squares)
            at += LEAF


cdef void box_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Boxes* boxes = <Boxes*>job
    cdef int64_t d = boxes.judge.rows.d
    if d == 2:  # compiled on their own, the commonest widths keep their columns in registers
        label_boxes(boxes, 2, task, worker)
    elif d == 3:
        label_boxes(boxes, 3, task, worker)
    else:
        label_boxes(boxes, d, task, worker)


cdef void assign_by_boxes(Boxes* boxes) noexcept nogil:
    cdef Judge* judge = boxes.judge
    cdef int64_t c, j, d = judge.rows.d
    cdef double value
    for c in range(judge.k):
        for j in range(d):
            value = (judge.centers[c * d + j] - boxes.frame.origin[j]) * boxes.frame.scale
            boxes.points[c * d + j] = <float>max(<double>-WILD_CENTER, min(<double>WILD_CENTER, value))
    cdef double candidates = min(judge.k, 4 * d * d) if boxes.prune else judge.k
    run_tasks(judge.context, box_task, boxes, box_tasks(boxes), judge.rows.n * (0.3 + 0.015 * (d + 2) * candidates))
    boxes.packed = True
