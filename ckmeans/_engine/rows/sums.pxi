# Running sums for each cluster, from which come the means and the SSE. A step moves only the rows that changed label.
#
# Sums are taken about an anchor near the cluster, so offsets cost no digits. What has passed through a sum is kept
# beside it, and a cluster is summed afresh once that dwarfs what is left. A stripe of rows has its own sums, filled
# in row order, and stripes depend on the shape alone: the number of threads changes no bit.

cdef enum:
    MOST_STRIPES = 64
    STRIPE_ROWS_PER_CLUSTER = 256  # adding up the stripes then costs little beside a pass over the rows
    QUEUE = 512  # moves listed before they are applied, so that their rows can be fetched ahead
    MOST_REFRESHES = 24  # each gains 15 digits
    # A cell is these doubles, then the weighted sum of (row - anchor), padded to 8.
    SQUARES_IN = 0  # 8 lanes each
    SQUARES_OUT = 8
    WEIGHT_IN = 16
    WEIGHT_OUT = 17
    MEMBERS = 18
    ARRIVALS = 19  # this and the next are since the last stats
    CHANGES = 20
    CELL_HEAD = 24

# What an arriving and a leaving row add to the 8 doubles from WEIGHT_IN: WEIGHED times its weight, and COUNTED.
cdef double[2][8] WEIGHED = [[1, 0, 0, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0, 0, 0]]
cdef double[2][8] COUNTED = [[0, 0, 1, 1, 1, 0, 0, 0], [0, 0, -1, 0, 1, 0, 0, 0]]
cdef double MOST_WEAR = 2.0 ** 14  # what has passed through a sum, over what is left: costs 4 of its 16 digits
cdef double MOST_WHOLE = 2.0 ** 53  # float64 holds every whole number up to this


cdef struct Sums:
    Judge* judge
    Labels* labels
    const Frame* frame
    ClusterStats* stats
    int64_t stripes
    int64_t ranges  # of clusters, to give each thread a task when stripes are few
    int64_t width  # of a cell
    double* cells  # stripes x k x width
    double* anchors  # k x d
    double* offsets  # k x padded d: mean - anchor, scaled by the frame
    double* errors  # k: SSE
    int64_t* arrivals  # k
    char* stale  # k: to be summed afresh
    bint refreshing  # stale clusters, instead of following moves
    bint started


cdef struct Move:
    int64_t position
    int32_t leaves  # a cluster, or -1
    int32_t joins


cdef void open_sums(Sums* sums, Arena* arena) noexcept nogil:
    cdef Context* context = sums.judge.context
    cdef int64_t n = sums.judge.rows.n, d = sums.judge.rows.d, k = sums.judge.k
    sums.stripes = max(1, min(<int64_t>MOST_STRIPES, n // (k * STRIPE_ROWS_PER_CLUSTER), n // 4096))
    while sums.stripes & (sums.stripes - 1):  # a power of two is shared evenly by the usual numbers of threads
        sums.stripes += 1
    sums.width = CELL_HEAD + round_up(d, 8)
    sums.started = False
    sums.cells = new_doubles(arena, sums.stripes * k * sums.width)
    sums.anchors = new_doubles(arena, k * d)
    sums.offsets = new_doubles(arena, k * round_up(d, 8))
    sums.errors = new_doubles(arena, k)
    sums.arrivals = new_int64s(arena, k)
    sums.stale = new_flags(arena, k)
    sums.stats.origins = new_doubles(arena, k * d)
    sums.stats.sums = new_doubles(arena, k * d)
    sums.stats.sum_scale = 1 / (sums.frame.shrink * sums.frame.grow)
    sums.stats.weights = new_doubles(arena, k)
    sums.stats.scatter = new_doubles(arena, k)
    sums.stats.exponent = sums.frame.exponent


cdef inline void add_row(
    double* cell, const real* x, const double* anchor, int64_t d, double weight, vd tally, bint leaving,
    double shrink, double grow,
) noexcept nogil:
    cdef vd gap, weighted, total, squares = d_set(0)
    cdef int64_t j
    for j in range(0, d, 8):
        gap = difference(x + j, anchor + j, d - j, shrink, grow)
        weighted, total = d_mul(gap, d_set(weight)), d_load(cell + CELL_HEAD + j)
        d_store(cell + CELL_HEAD + j, d_sub(total, weighted) if leaving else d_add(total, weighted))
        squares = d_add(squares, d_mul(gap, weighted)) if j else d_mul(gap, weighted)
    cdef double* passed = cell + (SQUARES_OUT if leaving else SQUARES_IN)
    d_store(passed, d_add(d_load(passed), squares))
    d_store(cell + WEIGHT_IN, d_add(d_load(cell + WEIGHT_IN), tally))


cdef inline vd tally_of(double weight, bint leaving) noexcept nogil:
    return d_add(d_mul(d_load(WEIGHED[leaving]), d_set(weight)), d_load(COUNTED[leaving]))


cdef inline void add_moves(
    const Sums* sums, double* cells, const real* data, int64_t d, const Move* moves, int64_t count, bint plain
) noexcept nogil:
    """`plain` rows have no index, weights or scaling."""
    cdef Rows rows = sums.judge.rows
    cdef int64_t i, c, width = sums.width
    cdef const double* anchors = sums.anchors
    cdef const real* x
    cdef double weight = 1, shrink = 1 if plain else sums.frame.shrink, grow = 1 if plain else sums.frame.grow
    cdef vd arriving = tally_of(1, False), leaving = tally_of(1, True)
    cdef bint gaps = count and (rows.index != NULL or moves[count - 1].position - moves[0].position >= count)
    cdef int64_t ahead = max(2, 512 // (d + 8)) if gaps else 0
    rows.d, rows.dtype = d, FLOAT32 if real is float else FLOAT64
    if plain:
        rows.index = NULL
    for i in range(min(ahead, count)):
        fetch_row(&rows, moves[i].position)
    for i in range(count):
        if gaps and i + ahead < count:
            fetch_row(&rows, moves[i + ahead].position)
        if not plain:
            weight = weight_at(&rows, moves[i].position)
            if weight == 0:
                continue
            arriving, leaving = tally_of(weight, False), tally_of(weight, True)
        x, c = data + index_of(&rows, moves[i].position) * d, moves[i].leaves
        if c >= 0:
            add_row(cells + c * width, x, anchors + c * d, d, weight, leaving, True, shrink, grow)
        c = moves[i].joins
        if c >= 0:
            add_row(cells + c * width, x, anchors + c * d, d, weight, arriving, False, shrink, grow)


cdef inline void add_moves_of(
    const Sums* sums, double* cells, const real* data, const Move* moves, int64_t count
) noexcept nogil:
    cdef const Rows* rows = &sums.judge.rows
    if rows.index != NULL or rows.sample_weight != NULL or sums.frame.exponent != 0:
        add_moves(sums, cells, data, rows.d, moves, count, False)
    elif 0 < rows.d < 8:  # said apart, so that the compiler drops the loop over columns
        add_moves(sums, cells, data, rows.d, moves, count, True)
    else:
        add_moves(sums, cells, data, rows.d, moves, count, True)


cdef void apply_moves(const Sums* sums, double* cells, const Move* moves, int64_t count) noexcept nogil:
    if sums.judge.rows.dtype == FLOAT32:
        add_moves_of(sums, cells, <const float*>sums.judge.rows.data, moves, count)
    else:
        add_moves_of(sums, cells, <const double*>sums.judge.rows.data, moves, count)


cdef void sum_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Sums* sums = <Sums*>job
    cdef Labels labels = sums.labels[0]
    cdef int64_t n = sums.judge.rows.n, k = sums.judge.k, stripe = task // sums.ranges, part = task % sums.ranges
    cdef int64_t leaves = ceil_div(n, LEAF), leaf, position, count = 0
    cdef int32_t c, low = <int32_t>(part * k // sums.ranges), high = <int32_t>((part + 1) * k // sums.ranges)
    cdef double* cells = sums.cells + stripe * k * sums.width
    cdef Move queue[QUEUE + LEAF + 1]
    cdef Move move
    cdef const int32_t* before
    cdef uint64_t moved
    cdef bint refreshing = sums.refreshing, everyone = sums.ranges == 1 and not (refreshing and sums.started)
    for c in range(low, high if refreshing else low):
        if sums.stale[c]:
            memset(cells + c * sums.width, 0, 8 * sums.width)
            cells[c * sums.width + CHANGES] = 1
    for leaf in range(stripe * leaves // sums.stripes, (stripe + 1) * leaves // sums.stripes):
        moved = ~<uint64_t>0 >> max(0, (leaf + 1) * LEAF - n) if refreshing else labels.moved[leaf]
        before = labels.before + leaf * LEAF
        while moved:
            position = leaf * LEAF + lowest_bit(moved)
            moved &= moved - 1
            move = Move(position, -1 if refreshing else before[0], labels.now[position])
            before += 1
            if not everyone:  # without branches, which would be mispredicted
                move.leaves |= -((move.leaves < low) | (move.leaves >= high))
                move.joins |= -((move.joins < low) | (move.joins >= high) | (refreshing > sums.stale[move.joins]))
            queue[count] = move
            count += everyone or (move.leaves & move.joins) >= 0
        if count >= QUEUE:
            apply_moves(sums, cells, queue, count)
            count = 0
    apply_moves(sums, cells, queue, count)


cdef inline double shortened(double value) noexcept nogil:
    """The value cut to 24 bits. Sums of small whole numbers about such an anchor are exact, as plain sums are."""
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    bits &= ~<uint64_t>0 << (29 if fabs(value) < MOST_WHOLE else 0)
    memcpy(&value, &bits, 8)
    return value


cdef inline double next_anchor(const Sums* sums, int64_t c, int64_t j) noexcept nogil:
    cdef const ClusterStats* stats = sums.stats
    cdef int64_t at = c * sums.judge.rows.d + j
    return stats.origins[at] + stats.sums[at] / stats.weights[c] * stats.sum_scale


cdef void summarise_cluster(Sums* sums, int64_t c) noexcept nogil:
    """Add up a cluster's stripes into its weight, mean and scatter, and judge whether they can be trusted."""
    cdef int64_t stripe, j, d = sums.judge.rows.d, k = sums.judge.k
    cdef double head[CELL_HEAD]
    cdef double* cell
    cdef double* offset = sums.offsets + c * round_up(d, 8)
    cdef double* origin = sums.stats.origins + c * d
    cdef double* reported = sums.stats.sums + c * d
    cdef double* anchor = sums.anchors + c * d
    memset(head, 0, sizeof(head))
    for stripe in range(sums.stripes):
        cell = sums.cells + (stripe * k + c) * sums.width
        for j in range(0, CELL_HEAD, 8):
            d_store(head + j, d_add(d_load(head + j), d_load(cell + j)))
        cell[ARRIVALS] = cell[CHANGES] = 0
    sums.arrivals[c] = <int64_t>head[ARRIVALS]
    sums.stale[c] = False
    if head[CHANGES] == 0:
        return
    if head[MEMBERS] == 0:
        sums.stats.weights[c] = sums.stats.scatter[c] = 0
        memcpy(origin, sums.judge.centers + c * d, 8 * d)
        memset(reported, 0, 8 * d)
        return

    cdef vd total, length = d_set(0)
    cdef double weight = head[WEIGHT_IN] - head[WEIGHT_OUT]
    for j in range(0, d, 8):
        total = d_set(0)
        for stripe in range(sums.stripes):
            total = d_add(total, d_load(sums.cells + (stripe * k + c) * sums.width + CELL_HEAD + j))
        d_store(offset + j, total)
    cdef double passed = d_sum(d_load(head + SQUARES_IN)), inverse = min(1 / weight, DBL_MAX)
    cdef double exact
    if sums.frame.exponent == 0 and 1 <= weight < 2.0 ** 29 and weight == <int32_t>weight:
        for j in range(d):  # a short anchor's product is exact, so its column rounds as sum / count does
            exact = anchor[j] if (anchor[j] == shortened(anchor[j])) & (fabs(anchor[j]) < MOST_WHOLE) else 0
            origin[j] = anchor[j] - exact
            reported[j] = exact * weight + offset[j]
    else:
        memcpy(origin, anchor, 8 * d)
        memcpy(reported, offset, 8 * d)
    for j in range(0, d, 8):
        total = d_mul(d_load(offset + j), d_set(inverse))
        d_store(offset + j, total)
        length = d_add(length, d_mul(total, total))
    cdef double scatter = passed - d_sum(d_load(head + SQUARES_OUT)) - weight * d_sum(length)
    sums.stats.weights[c] = weight
    sums.stats.scatter[c] = scatter if scatter > 0 else 0 if isfinite(passed) else INFINITY

    if passed <= MOST_WEAR * scatter and head[WEIGHT_IN] <= MOST_WEAR * weight:
        return
    cdef bint fresh = head[WEIGHT_OUT] == 0, finite = True, anchored = True
    cdef double mean
    for j in range(d):
        mean = next_anchor(sums, c, j)
        finite &= isfinite(mean)
        anchored &= memcmp(anchor + j, &mean, 8) == 0
    if fresh and not finite:
        fail(sums.judge.context, TOO_WIDE)
    elif not fresh or not anchored:
        sums.stale[c] = True


cdef void summary_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Sums* sums = <Sums*>job
    cdef int64_t c, j, d = sums.judge.rows.d
    cdef vd gap, total
    for c in range(16 * task, min(16 * task + 16, sums.judge.k)):
        summarise_cluster(sums, c)
        sums.errors[c] = 0
        if sums.stats.weights[c] > 0:
            total = d_set(0)
            for j in range(0, d, 8):
                gap = difference(
                    sums.judge.centers + c * d + j, sums.anchors + c * d + j, d - j, sums.frame.shrink, sums.frame.grow
                )
                gap = d_sub(gap, d_load(sums.offsets + c * round_up(d, 8) + j))
                total = d_add(total, d_mul(gap, gap))
            sums.errors[c] = sums.stats.scatter[c] + sums.stats.weights[c] * d_sum(total)


cdef int64_t count_moves(const Labels* labels, int64_t n) noexcept nogil:
    """Roughly, from some of the leaves."""
    cdef int64_t leaf, count = 0, leaves = ceil_div(n, LEAF), step = leaves // 64 + 1
    cdef uint64_t moved
    for leaf in range(leaves // step):
        moved = labels.moved[leaf * step]
        while moved:
            moved &= moved - 1
            count += step
    return count


cdef void sum_and_summarise(Sums* sums, bint refreshing, int64_t rows_touched) noexcept nogil:
    cdef Context* context = sums.judge.context
    cdef int64_t n = sums.judge.rows.n, d = sums.judge.rows.d, k = sums.judge.k
    cdef double work = 0.02 * n + rows_touched * (2 + 0.2 * d) * (1 if refreshing else 3)
    sums.refreshing = refreshing
    sums.ranges = ceil_div(context.threads, sums.stripes) if work > 50e3 else 1  # each range reads all of the labels
    sums.ranges = min(k, max(sums.ranges, <int64_t>(work / sums.stripes / 5e7)))  # short tasks heed Ctrl-C
    run_tasks(context, sum_task, sums, sums.stripes * sums.ranges, work)
    run_tasks(context, summary_task, sums, ceil_div(k, 16), k * (sums.stripes + 3) * (8 + 0.25 * d))


cdef void update_sums(Sums* sums) noexcept nogil:
    """Bring the summary up to the labels of the last assignment."""
    cdef Judge* judge = sums.judge
    cdef ClusterStats* stats = sums.stats
    cdef int64_t c, j, stale, _round, n = judge.rows.n, d = judge.rows.d, k = judge.k
    cdef double mean
    if sums.started:
        sum_and_summarise(sums, False, count_moves(sums.labels, n))
    else:
        memset(sums.stale, True, k)
        for j in range(k * d):
            sums.anchors[j] = shortened(judge.centers[j])
        sum_and_summarise(sums, True, n)
        sums.started = True
    if failed(judge.context):
        return
    stats.moved = 0
    for c in range(k):
        stats.moved += sums.arrivals[c]

    for _round in range(MOST_REFRESHES):
        stale = 0
        for c in range(k):
            if sums.stale[c]:
                stale += 1
                for j in range(d):
                    mean = next_anchor(sums, c, j)
                    sums.anchors[c * d + j] = mean if isfinite(mean) else judge.centers[c * d + j]
        if stale == 0:
            break
        sum_and_summarise(sums, True, n // 8 + n * stale // k)
        if failed(judge.context):
            return
    stats.sse = 0
    for c in range(k):
        stats.sse += sums.errors[c]
