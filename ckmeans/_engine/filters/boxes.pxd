# Assignment for a few columns: rows lie across the lanes, and centres are dropped a bounding box at a time
# (Kanungo et al. 2002). A task is a node over branches, and a branch is a node over 16 leaves.
#
# A leaf is packed as a panel: d runs of LEAF float32 values in the frame. A node holds its children's boxes, as d runs
# of FANOUT lows and then d of highs. docs/error-bounds.md shows that no test here drops the nearest centre.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..rows.dtypes cimport FLOAT32, FLOAT64, DType, itemsize, load_value
from ..rows.frame cimport Frame
from ..rows.labels cimport LEAF, NO_LABEL, Labels, keep_leaves, rows_in_leaf, store_leaf
from ..rows.loaders cimport load_floats, prefetch_bytes
from ..rows.nearest cimport Problem
from ..rows.views cimport Rows, are_adjacent, cell_of, row_at, same_rows
from ..runtime.arithmetic cimport ceil_div, round_up
from ..runtime.memory cimport Arena, new_floats, new_int32s
from ..runtime.pool cimport Task, run_tasks
from ..runtime.scratch cimport (
    Layout, Scratch, carve_doubles, carve_int32s, carve_masks, measuring_layout, new_scratch, worker_layout,
)
from ..runtime.simd cimport (
    LANES, f_abs, f_add, f_bits, f_fma, f_gather, f_le, f_least, f_load, f_max, f_min, f_most, f_mul, f_of_bits, f_set,
    f_store, f_sub, i_add, i_and, i_eq, i_load, i_lt, i_permute, i_set, i_store, i_store_masked, i_where, prefetch, vf,
    vi,
)
from ..runtime.vectors cimport DOUBLE_LANES, count_bits64, f_where, first_lanes, i_lookup, lane_numbers, pop_lowest_bit
from .error_bounds cimport (
    MAX_CENTER_COORDINATE, MAX_COORDINATE, MAX_SCORE, OUT_OF_RANGE_COORDINATE, box_nearest_above, box_rival_below,
    box_side_above, exact_box_threshold, leaf_threshold,
)
from .tags cimport keep_best_two, tag_mask_for, tag_of, tagged


cdef enum:
    MAX_BOX_COLUMNS = 16
    MAX_SHUFFLED_COLUMNS = 8  # half the most lanes: a shuffle's work for each value grows with columns over lanes
    FANOUT = 16
    BRANCH = FANOUT * LEAF  # rows
    MIN_BOX_TASKS = 32  # where the rows allow, so that threads finish together
    LEAF_VECTORS = 4  # of rows that meet a centre at once: enough to hide the latency of a multiply-add
    MIN_REBOXED = 7  # doubtful rows, and candidates for them: fewer do not repay a second box


cdef struct Boxes:
    Problem* problem
    const Labels* labels
    const Frame* frame
    bint prune  # the rows are in curve order
    bint packed  # `panels` and `nodes` are filled
    int64_t task_rows  # whole branches, if `prune`
    float* panels  # one for each leaf, or NULL to pack each leaf anew
    float* nodes  # for each task its own node, then its branches'
    int32_t* leaf_label  # the label of all of a leaf's rows, or NO_LABEL
    float* centers  # k x d, in the frame
    Scratch scratch
    void (*pack)(const Boxes* boxes, int64_t start, float* panel) noexcept nogil  # `pack_leaf`, which is slower inlined


cdef struct BoxLists:
    # One worker's scratch memory.
    double* squares
    int32_t* of_branch  # these three are candidates
    int32_t* of_leaf
    int32_t* of_doubtful
    uint32_t* branch_masks  # for each centre, a bit for each branch that keeps it
    uint32_t* leaf_masks  # for each of a branch's candidates, the same for its leaves


cdef inline BoxLists carve_box_lists(Layout* layout, int64_t k) noexcept nogil:
    cdef BoxLists lists
    lists.squares = carve_doubles(layout, k)
    lists.of_branch = carve_int32s(layout, k + LANES)
    lists.of_leaf = carve_int32s(layout, k + LANES)
    lists.of_doubtful = carve_int32s(layout, k)
    lists.branch_masks = carve_masks(layout, k + LANES)
    lists.leaf_masks = carve_masks(layout, k + LANES)
    return lists


cdef inline int64_t count_box_tasks(const Boxes* boxes) noexcept nogil:
    return ceil_div(boxes.problem.rows.n, boxes.task_rows)


cdef inline int64_t node_floats(int64_t d) noexcept nogil:
    return 2 * d * FANOUT


cdef inline int64_t task_node_floats(const Boxes* boxes) noexcept nogil:
    return (1 + boxes.task_rows // BRANCH) * node_floats(boxes.problem.rows.d)


cdef inline void open_boxes(
    Boxes* boxes, Arena* arena, Problem* problem, const Labels* labels, const Frame* frame, bint prune, bint keep_panels
) noexcept nogil:
    cdef int64_t n = problem.rows.n
    cdef int64_t d = problem.rows.d
    cdef int64_t unit = BRANCH if prune else 2 * LEAF
    cdef Layout layout = measuring_layout()
    boxes.problem = problem
    boxes.labels = labels
    boxes.frame = frame
    boxes.prune = prune
    boxes.pack = pack_leaf
    boxes.packed = False
    boxes.task_rows = unit * max(1, min(FANOUT * BRANCH // unit, n // (MIN_BOX_TASKS * unit)))
    boxes.panels = NULL
    boxes.nodes = NULL
    boxes.leaf_label = NULL
    if keep_panels or prune:
        boxes.panels = new_floats(arena, round_up(n, LEAF) * d)
    if prune:
        boxes.nodes = new_floats(arena, count_box_tasks(boxes) * task_node_floats(boxes))
        boxes.leaf_label = new_int32s(arena, ceil_div(n, LEAF))
    boxes.centers = new_floats(arena, problem.k * d)
    carve_box_lists(&layout, problem.k)
    boxes.scratch = new_scratch(arena, layout)


# Packing leaves and bounding them

cdef inline void transpose_leaf(
    const Rows* rows, DType dtype, const Frame* frame, int64_t start, float* out
) noexcept nogil:
    """A short leaf is filled up with its first row."""
    cdef const char* data = <const char*>rows.data
    cdef int64_t i, j
    cdef int64_t d = rows.d
    cdef int64_t count = min(<int64_t>LEAF, rows.n - start)
    cdef int64_t pitch = rows.pitch
    cdef int64_t share = LEAF * itemsize(dtype)  # of a leaf's bytes, for each column
    cdef bint scattered = not are_adjacent(rows)
    cdef double origin
    cdef double scale = frame.scale
    if scattered:
        for i in range(start + LEAF, min(start + 2 * LEAF, rows.n)):
            prefetch(row_at(rows, i))
    for j in range(d):
        origin = frame.origin[j]
        if scattered:
            for i in range(count):
                out[i] = <float>((load_value(row_at(rows, start + i), dtype, j) - origin) * scale)
        else:
            if start + 2 * LEAF <= rows.n:  # the first column waits for the whole leaf, unless it was fetched in shares
                prefetch_bytes(data + (start + LEAF) * pitch + j * share, share)
            for i in range(count):
                out[i] = <float>((load_value(data, dtype, (start + i) * d + j) - origin) * scale)
        for i in range(count, LEAF):
            out[i] = out[0]
        out += LEAF


cdef inline void shuffle_leaf(const void* leaf, DType dtype, int64_t d, const Frame* frame, float* out) noexcept nogil:
    """The same in registers, for a whole leaf of a few adjacent columns that are not float64."""
    cdef vf runs[MAX_SHUFFLED_COLUMNS]  # the values of LANES rows as they lie
    cdef vi places, column
    cdef vi row_starts = i_set(0)
    cdef int64_t at, j, v, _column
    for _column in range(d):
        row_starts = i_add(row_starts, lane_numbers())
    for at from 0 <= at < LEAF by LANES:
        for v in range(d):
            runs[v] = load_floats(leaf, dtype, at * d + v * LANES, LANES)
        for j in range(d):
            places = i_add(row_starts, i_set(<int32_t>j))
            column = i_permute(f_bits(runs[0]), places)
            for v in range(1, d):
                column = i_where(i_lt(places, i_set(<int32_t>(v * LANES))), column, i_permute(f_bits(runs[v]), places))
            f_store(
                out + j * LEAF + at,
                f_mul(f_sub(f_of_bits(column), f_set(frame.origin32[j])), f_set(<float>frame.scale)),
            )


cdef inline bint can_shuffle(const Rows* rows, int64_t start) noexcept nogil:
    cdef bint permutes = LANES >= DOUBLE_LANES  # the plain kernel has no instruction for it
    cdef bint whole = start + LEAF <= rows.n and are_adjacent(rows)
    return permutes and whole and rows.d <= LANES // 2 and rows.dtype != FLOAT64


cdef inline void pack_leaf(const Boxes* boxes, int64_t start, float* panel) noexcept nogil:
    cdef const Rows* rows = &boxes.problem.rows
    cdef int64_t at
    cdef vf values
    cdef unsigned in_range
    if can_shuffle(rows, start):
        if rows.d == 3:  # pixels
            shuffle_leaf(row_at(rows, start), rows.dtype, 3, boxes.frame, panel)
        else:
            shuffle_leaf(row_at(rows, start), rows.dtype, rows.d, boxes.frame, panel)
    elif rows.dtype == FLOAT32:
        transpose_leaf(rows, FLOAT32, boxes.frame, start, panel)
    elif rows.dtype == FLOAT64:
        transpose_leaf(rows, FLOAT64, boxes.frame, start, panel)
    else:
        transpose_leaf(rows, rows.dtype, boxes.frame, start, panel)
    for at from 0 <= at < rows.d * LEAF by LANES:
        values = f_load(panel + at)
        in_range = f_le(f_abs(values), f_set(MAX_COORDINATE))
        f_store(panel + at, f_where(in_range, values, f_set(OUT_OF_RANGE_COORDINATE)))


cdef inline void bound_child(
    float* node, int64_t child, int64_t d, const float* lows, const float* highs, int count
) noexcept nogil:
    """Set a child's box from d runs of `count` lows and highs. The first child's also fills the places of the rest."""
    cdef int64_t i, j
    cdef int64_t stop = <int64_t>FANOUT if child == 0 else child + 1
    cdef vf low, high
    cdef float least, most
    for j in range(d):
        low = f_load(lows + j * count)
        high = f_load(highs + j * count)
        for i from LANES <= i < count by LANES:
            low = f_min(low, f_load(lows + j * count + i))
            high = f_max(high, f_load(highs + j * count + i))
        least = f_least(low)
        most = f_most(high)
        for i in range(child, stop):
            node[j * FANOUT + i] = least
            node[(d + j) * FANOUT + i] = most


cdef inline void build_nodes(const Boxes* boxes, float* node, int64_t start, int64_t stop) noexcept nogil:
    """Pack a task's leaves, and fill its nodes."""
    cdef int64_t d = boxes.problem.rows.d
    cdef int64_t leaf, branch
    cdef float* panel
    cdef float* branch_node
    for leaf in range(ceil_div(stop - start, LEAF)):
        panel = boxes.panels + (start + leaf * LEAF) * d
        branch_node = node + (1 + leaf // FANOUT) * node_floats(d)
        boxes.pack(boxes, start + leaf * LEAF, panel)
        bound_child(branch_node, leaf % FANOUT, d, panel, panel, LEAF)
        boxes.leaf_label[start // LEAF + leaf] = NO_LABEL
    for branch in range(ceil_div(stop - start, BRANCH)):
        branch_node = node + (1 + branch) * node_floats(d)
        bound_child(node, branch, d, branch_node, branch_node + d * FANOUT, FANOUT)


# Dropping centres

cdef inline vf square_from(const vf* points, const float* center, int64_t d) noexcept nogil:
    cdef vf gap
    cdef vf square = f_set(0)
    cdef int64_t j
    for j in range(d):
        gap = f_sub(points[j], f_set(center[j]))
        square = f_fma(gap, gap, square)
    return square


cdef inline void filter_children(
    const float* node, const float* centers, int64_t d, const int32_t* candidates, int64_t count, uint32_t* masks
) noexcept nogil:
    """For each candidate, set a bit for each child whose box may hold a row that is nearest to it.

    With z the candidate nearest to the box's middle m, and h half its sides, c is farther than z from all of the box
    if |m - c|² > |m - z|² + 2 Σ h |c - z|.
    """
    cdef vf middle[MAX_BOX_COLUMNS]
    cdef vf sides[MAX_BOX_COLUMNS]
    cdef vf nearest[MAX_BOX_COLUMNS]
    cdef vf low, high, magnitude, corner_norm, diagonal_norm, gap, square, least, threshold
    cdef vi nearest_at
    cdef unsigned kept, out_of_range
    cdef const float* center
    cdef int64_t i, j, child
    for child from 0 <= child < FANOUT by LANES:
        corner_norm = f_set(0)
        diagonal_norm = f_set(0)
        for j in range(d):
            low = f_load(node + j * FANOUT + child)
            high = f_load(node + (d + j) * FANOUT + child)
            magnitude = f_max(f_abs(low), f_abs(high))
            middle[j] = f_mul(f_add(low, high), f_set(0.5))
            sides[j] = box_side_above(low, high, magnitude)
            corner_norm = f_fma(magnitude, magnitude, corner_norm)
            diagonal_norm = f_fma(sides[j], sides[j], diagonal_norm)

        least = f_set(INFINITY)
        nearest_at = i_set(0)
        for i in range(count):
            square = square_from(middle, centers + candidates[i] * d, d)
            nearest_at = i_where(f_le(least, square), nearest_at, i_set(<int32_t>(candidates[i] * d)))
            least = f_min(least, square)
        for j in range(d):
            nearest[j] = f_gather(centers + j, nearest_at)
        out_of_range = f_le(f_set(MAX_SCORE), f_max(least, corner_norm))
        least = box_nearest_above(least, diagonal_norm, corner_norm)

        for i in range(count):
            center = centers + candidates[i] * d
            square = f_set(0)
            threshold = least
            for j in range(d):
                gap = f_sub(middle[j], f_set(center[j]))
                square = f_fma(gap, gap, square)
                threshold = f_fma(sides[j], f_abs(f_sub(nearest[j], f_set(center[j]))), threshold)
            kept = f_le(box_rival_below(square), threshold) | out_of_range
            if child == 0:
                masks[i] = kept
            else:
                masks[i] |= kept << child


cdef inline int64_t candidates_of(
    int64_t child, const int32_t* candidates, const uint32_t* masks, int64_t count, int32_t* out
) noexcept nogil:
    """List those that a child keeps, and count them. All three arrays need room for a vector past `count`."""
    cdef vi bit = i_set(1 << child)
    cdef unsigned kept
    cdef int64_t i
    cdef int64_t listed = 0
    for i from 0 <= i < count by LANES:
        kept = i_eq(i_and(i_load(<const int32_t*>masks + i), bit), bit) & first_lanes(count - i)
        listed += i_store_masked(out + listed, kept, i_load(candidates + i))
    return listed


cdef inline int64_t filter_in_float64(
    const Problem* problem, int64_t start, uint64_t chosen, const int32_t* candidates, int64_t count, double* squares,
    int32_t* out,
) noexcept nogil:
    """List the candidates that may be nearest to some rows of a leaf, by their box in float64, which needs no frame."""
    cdef double low[MAX_BOX_COLUMNS]
    cdef double high[MAX_BOX_COLUMNS]
    cdef double value, gap, farthest
    cdef double least_farthest = INFINITY
    cdef const void* row
    cdef int64_t i, j
    cdef int64_t d = problem.rows.d
    cdef int64_t listed = 0
    for j in range(d):
        low[j] = INFINITY
        high[j] = -INFINITY
    while chosen:
        row = row_at(&problem.rows, start + pop_lowest_bit(&chosen))
        for j in range(d):
            value = cell_of(&problem.rows, row, j)
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]
    for i in range(count):
        squares[i] = 0
        farthest = 0
        for j in range(d):
            value = problem.centers[candidates[i] * d + j]
            gap = max(0.0, low[j] - value, value - high[j])
            squares[i] += gap * gap
            gap = max(value - low[j], high[j] - value)
            farthest += gap * gap
        least_farthest = min(least_farthest, farthest)
    for i in range(count):
        if not squares[i] > exact_box_threshold(least_farthest):  # NaN stays, for the exact code to report
            out[listed] = candidates[i]
            listed += 1
    return listed


# Labelling leaves

cdef inline void recheck_leaf(
    Problem* problem, int64_t start, uint64_t doubtful, const int32_t* candidates, int64_t count, const BoxLists* lists,
    int32_t* fresh,
) noexcept nogil:
    """Label the doubtful rows exactly. Many at once are copies of each other, or far outside the frame."""
    cdef int64_t i
    cdef int64_t last = -1
    doubtful &= rows_in_leaf(problem.rows.n, start)
    if count >= MIN_REBOXED and count_bits64(doubtful) >= MIN_REBOXED:
        count = filter_in_float64(problem, start, doubtful, candidates, count, lists.squares, lists.of_doubtful)
        candidates = lists.of_doubtful
    while doubtful:
        i = pop_lowest_bit(&doubtful)
        if last >= 0 and same_rows(&problem.rows, start + i, start + last):
            fresh[i] = fresh[last]
        else:
            fresh[i] = candidates[problem.nearest(problem, start + i, candidates, count, lists.squares).place]
            last = i


cdef inline uint64_t score_leaf(
    const float* panel, const float* centers, int64_t d, const int32_t* candidates, int64_t count, int32_t* fresh
) noexcept nogil:
    """Label a leaf's rows by float32 distances. Return a bit for each row that stays in doubt."""
    cdef vi first[LEAF_VECTORS]
    cdef vi second[LEAF_VECTORS]
    cdef vf squares[LEAF_VECTORS]
    cdef vf gap, value, norm, best
    cdef int32_t tag_mask = tag_mask_for(count)
    cdef vi score_bits = i_set(~tag_mask)
    cdef const float* center
    cdef unsigned close, out_of_range
    cdef uint64_t doubtful = 0
    cdef int64_t i, j, at, v
    for at from 0 <= at < LEAF by LEAF_VECTORS * LANES:
        for v in range(LEAF_VECTORS):
            first[v] = f_bits(f_set(INFINITY))
            second[v] = first[v]
        for i in range(count):
            center = centers + candidates[i] * d
            for v in range(LEAF_VECTORS):
                gap = f_sub(f_load(panel + at + v * LANES), f_set(center[0]))
                squares[v] = f_mul(gap, gap)
            for j in range(1, d):
                for v in range(LEAF_VECTORS):
                    gap = f_sub(f_load(panel + j * LEAF + at + v * LANES), f_set(center[j]))
                    squares[v] = f_fma(gap, gap, squares[v])
            for v in range(LEAF_VECTORS):
                keep_best_two(&first[v], &second[v], tagged(squares[v], score_bits, i_set(<int32_t>i)))
        for v in range(LEAF_VECTORS):
            norm = f_set(0)
            for j in range(d):
                value = f_load(panel + j * LEAF + at + v * LANES)
                norm = f_fma(value, value, norm)
            best = f_of_bits(first[v])
            close = f_le(f_of_bits(second[v]), leaf_threshold(best, norm, tag_mask))
            out_of_range = f_le(f_set(MAX_SCORE), best)
            doubtful |= <uint64_t>(close | out_of_range) << (at + v * LANES)
            i_store(fresh + at + v * LANES, i_lookup(candidates, count, tag_of(first[v], tag_mask)))
    return doubtful


cdef inline void label_leaf(
    const Boxes* boxes, int64_t d, const float* panel, int64_t start, const int32_t* candidates, int64_t count,
    const BoxLists* lists,
) noexcept nogil:
    cdef int32_t fresh[LEAF]
    cdef uint64_t doubtful = score_leaf(panel, boxes.centers, d, candidates, count, fresh)
    if doubtful:
        recheck_leaf(boxes.problem, start, doubtful, candidates, count, lists, fresh)
    store_leaf(boxes.labels, boxes.problem.rows.n, start, fresh)


cdef inline void give_leaf(const Boxes* boxes, int64_t start, int32_t label) noexcept nogil:
    """Give all of a leaf's rows to one centre."""
    cdef int32_t fresh[LEAF]
    cdef int i
    if boxes.leaf_label[start // LEAF] == label:
        keep_leaves(boxes.labels, start, LEAF)
        return
    boxes.leaf_label[start // LEAF] = label
    for i in range(LEAF):
        fresh[i] = label
    store_leaf(boxes.labels, boxes.problem.rows.n, start, fresh)


cdef inline void prefetch_panel(const Boxes* boxes, int64_t d, int64_t row) noexcept nogil:
    """That of a row's leaf. The CPU does not fetch it by itself, since leaves with one candidate are skipped."""
    prefetch_bytes(boxes.panels + (row - row % LEAF) * d, d * LEAF * sizeof(float))


cdef inline void label_all_leaves(
    const Boxes* boxes, int64_t d, int64_t start, int64_t stop, const BoxLists* lists
) noexcept nogil:
    """Without pruning: each leaf meets every centre."""
    cdef float spare[MAX_BOX_COLUMNS * LEAF]
    cdef float* panel = spare
    cdef int64_t at
    for at from start <= at < stop by LEAF:
        if boxes.panels != NULL:
            panel = boxes.panels + at * d
        if boxes.panels == NULL or not boxes.packed:
            boxes.pack(boxes, at, panel)
        label_leaf(boxes, d, panel, at, boxes.problem.all_centers, boxes.problem.k, lists)


cdef inline void label_branches(
    const Boxes* boxes, int64_t d, const float* node, int64_t start, int64_t stop, const BoxLists* lists
) noexcept nogil:
    cdef const int32_t* all_centers = boxes.problem.all_centers
    cdef const float* branch_node
    cdef int64_t k = boxes.problem.k
    cdef int64_t branch, leaf, at, in_branch, in_leaf
    filter_children(node, boxes.centers, d, all_centers, k, lists.branch_masks)
    for branch in range(ceil_div(stop - start, BRANCH)):
        in_branch = candidates_of(branch, all_centers, lists.branch_masks, k, lists.of_branch)
        branch_node = node + (1 + branch) * node_floats(d)
        filter_children(branch_node, boxes.centers, d, lists.of_branch, in_branch, lists.leaf_masks)
        at = start + branch * BRANCH
        for leaf in range(min(<int64_t>FANOUT, ceil_div(stop - at, LEAF))):
            in_leaf = candidates_of(leaf, lists.of_branch, lists.leaf_masks, in_branch, lists.of_leaf)
            if in_leaf == 1 and k > 1:  # with k = 1 nothing has shown that the rows are finite
                give_leaf(boxes, at, lists.of_leaf[0])
            else:
                boxes.leaf_label[at // LEAF] = NO_LABEL
                prefetch_panel(boxes, d, min(at + 2 * LEAF, stop - 1))
                label_leaf(boxes, d, boxes.panels + at * d, at, lists.of_leaf, in_leaf, lists)
            at += LEAF


# In both tasks, the commonest widths are compiled on their own, and so keep their columns in registers.

cdef inline void all_leaves_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef const Boxes* boxes = <Boxes*>job
    cdef Layout layout = worker_layout(boxes.scratch, worker)
    cdef BoxLists lists = carve_box_lists(&layout, boxes.problem.k)
    cdef int64_t d = boxes.problem.rows.d
    cdef int64_t start = task * boxes.task_rows
    cdef int64_t stop = min(start + boxes.task_rows, boxes.problem.rows.n)
    if d == 2:
        label_all_leaves(boxes, 2, start, stop, &lists)
    elif d == 3:
        label_all_leaves(boxes, 3, start, stop, &lists)
    else:
        label_all_leaves(boxes, d, start, stop, &lists)


cdef inline void branches_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef const Boxes* boxes = <Boxes*>job
    cdef Layout layout = worker_layout(boxes.scratch, worker)
    cdef BoxLists lists = carve_box_lists(&layout, boxes.problem.k)
    cdef float* node = boxes.nodes + task * task_node_floats(boxes)
    cdef int64_t d = boxes.problem.rows.d
    cdef int64_t start = task * boxes.task_rows
    cdef int64_t stop = min(start + boxes.task_rows, boxes.problem.rows.n)
    if not boxes.packed:
        build_nodes(boxes, node, start, stop)
    if d == 2:
        label_branches(boxes, 2, node, start, stop, &lists)
    elif d == 3:
        label_branches(boxes, 3, node, start, stop, &lists)
    else:
        label_branches(boxes, d, node, start, stop, &lists)


cdef inline void assign_by_boxes(Boxes* boxes) noexcept nogil:
    cdef const Problem* problem = boxes.problem
    cdef int64_t c, j
    cdef int64_t d = problem.rows.d
    cdef double value
    cdef double limit = MAX_CENTER_COORDINATE
    for c in range(problem.k):
        for j in range(d):
            value = (problem.centers[c * d + j] - boxes.frame.origin[j]) * boxes.frame.scale
            boxes.centers[c * d + j] = <float>max(-limit, min(limit, value))
    cdef Task task = all_leaves_task
    cdef int64_t candidates = problem.k  # roughly, for each row
    if boxes.prune:
        task = branches_task
        candidates = min(problem.k, 4 * d * d)
    cdef double nanoseconds = problem.rows.n * (0.3 + 0.015 * (d + 2) * candidates)
    run_tasks(problem.context, task, boxes, count_box_tasks(boxes), nanoseconds)
    boxes.packed = True
