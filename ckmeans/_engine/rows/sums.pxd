# Running sums for each cluster, from which come its stats and the SSE. A step moves only the rows that changed label.
#
# Rows are summed less a shift near their cluster, so offsets cost no digits. What has passed through a sum is kept
# beside it, and a cluster is summed afresh once that dwarfs what is left. A stripe of rows has its own sums, filled
# in row order, and stripes depend on the shape alone: the number of threads changes no bit.

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from ..runtime.arithmetic cimport ceil_div, round_up
from ..runtime.context cimport TOO_WIDE, Context, fail, failed
from ..runtime.memory cimport Arena, allocate, copy_doubles, new_doubles, new_flags, new_int64s, zero_doubles
from ..runtime.pool cimport run_tasks
from ..runtime.simd cimport d_add, d_load, d_mul, d_set, d_store, d_sub, d_sum, vd
from ..runtime.vectors cimport DOUBLE_LANES, pop_lowest_bit
from .dtypes cimport FLOAT32, FLOAT64, DType
from .exact cimport MIN_KEPT_SHARE, Scaling, difference, unscaled
from .frame cimport Frame
from .labels cimport LEAF, NO_LABEL, Labels, estimate_moves, rows_in_leaf
from .loaders cimport prefetch_row
from .nearest cimport Problem
from .stats cimport ClusterStats
from .views cimport Rows, are_adjacent, row_at, weight_at


cdef extern from *:
    # The losses of the squares and of the weight multiply (docs/error-bounds.md). Ordinary rows seldom lose this much.
    const double MIN_JOINT_SHARE "0x1p-18"
    const double MAX_WHOLE_NUMBER "0x1p53"  # float64 holds every one up to this


cdef enum:
    MAX_STRIPES = 64
    MIN_STRIPE_ROWS = 4096
    STRIPE_ROWS_PER_CLUSTER = 256  # adding up the stripes then costs little beside a pass over the rows
    MOVE_QUEUE = 512  # moves listed before they are applied, so that their rows can be fetched ahead
    VALUES_FETCHED_AHEAD = 512
    MAX_REFRESHES = 24  # each gains 15 digits
    CLUSTERS_PER_TASK = 16
    MIN_SHARED_NANOSECONDS = 50_000  # less work is not split by cluster, since each part reads all of the labels
    ALWAYS_SHARED_COLUMNS = 256  # beside such a row, its label is nothing
    MAX_TASK_NANOSECONDS = 50_000_000  # so that Ctrl-C is heeded
    SHIFT_DROPPED_BITS = 29  # leaves a first shift 24 bits, so its product with a count below 2 ** 29 is exact


cdef enum Counter:
    WEIGHT_IN
    WEIGHT_OUT
    MEMBERS
    ARRIVALS  # this and the next are since the stripes were last added up
    CHANGES


cdef struct Totals:
    # Of one cluster in one stripe. In memory, the weighted sum of (row - shift) follows, in whole vectors.
    double squares_in[DOUBLE_LANES]  # weighted, of the rows that joined
    double squares_out[DOUBLE_LANES]  # and of those that left
    double counters[DOUBLE_LANES]  # by Counter; doubles, so that one addition updates them all


cdef struct Sums:
    const Problem* problem
    const Labels* labels
    const Frame* frame
    ClusterStats* stats
    int64_t stripes
    int64_t ranges  # of clusters, to give each thread a task when stripes are few
    int64_t pitch  # bytes from one Totals to the next
    char* totals  # stripes x k
    double* shifts  # k x d
    double* offsets  # k x d in whole vectors: mean - shift, scaled by the frame
    double* errors  # k: SSE
    int64_t* arrivals  # k
    char* stale  # k: to be summed afresh
    bint refreshing  # the pass under way sums the stale clusters, instead of following moves
    bint started


cdef struct Move:
    int64_t row
    int32_t old  # a cluster, or NO_LABEL
    int32_t new


cdef struct CounterChange:
    # What a row adds to a cluster's counters.
    vd per_weight
    vd per_row


cdef inline int64_t count_stripes(int64_t n, int64_t k) noexcept nogil:
    """A power of two, which the usual numbers of threads share evenly."""
    cdef int64_t wanted = min(<int64_t>MAX_STRIPES, n // (k * STRIPE_ROWS_PER_CLUSTER), n // MIN_STRIPE_ROWS)
    cdef int64_t stripes = 1
    while stripes < wanted:
        stripes *= 2
    return stripes


cdef inline void open_sums(
    Sums* sums, Arena* arena, const Problem* problem, const Labels* labels, const Frame* frame, ClusterStats* stats
) noexcept nogil:
    cdef int64_t d = problem.rows.d
    cdef int64_t k = problem.k
    sums.problem = problem
    sums.labels = labels
    sums.frame = frame
    sums.stats = stats
    sums.started = False
    sums.stripes = count_stripes(problem.rows.n, k)
    sums.pitch = sizeof(Totals) + round_up(d, DOUBLE_LANES) * sizeof(double)
    sums.totals = <char*>allocate(arena, sums.stripes * k, sums.pitch)
    sums.shifts = new_doubles(arena, k * d)
    sums.offsets = new_doubles(arena, k * round_up(d, DOUBLE_LANES))
    sums.errors = new_doubles(arena, k)
    sums.arrivals = new_int64s(arena, k)
    sums.stale = new_flags(arena, k)
    stats.weights = new_doubles(arena, k)
    stats.origins = new_doubles(arena, k * d)
    stats.sums = new_doubles(arena, k * d)
    stats.scatter = new_doubles(arena, k)
    stats.sum_scale = 1 / (frame.scaling.shrink * frame.scaling.grow)
    stats.exponent = frame.exponent


cdef inline Totals* totals_of(const Sums* sums, int64_t stripe, int64_t c) noexcept nogil:
    return <Totals*>(sums.totals + (stripe * sums.problem.k + c) * sums.pitch)


cdef inline double* row_sum(Totals* totals) noexcept nogil:
    return <double*>(totals + 1)


cdef inline void add_to(double* values, vd change) noexcept nogil:
    d_store(values, d_add(d_load(values), change))


# Following the rows that moved

cdef inline CounterChange counter_change(bint leaving) noexcept nogil:
    cdef double per_weight[DOUBLE_LANES]
    cdef double per_row[DOUBLE_LANES]
    cdef CounterChange change
    zero_doubles(per_weight, DOUBLE_LANES)
    zero_doubles(per_row, DOUBLE_LANES)
    per_row[<int>CHANGES] = 1
    if leaving:
        per_weight[<int>WEIGHT_OUT] = 1
        per_row[<int>MEMBERS] = -1
    else:
        per_weight[<int>WEIGHT_IN] = 1
        per_row[<int>MEMBERS] = 1
        per_row[<int>ARRIVALS] = 1
    change.per_weight = d_load(per_weight)
    change.per_row = d_load(per_row)
    return change


cdef inline void move_row(
    Totals* totals, const Rows* rows, const void* row, const double* shift, double weight, Scaling scaling,
    const CounterChange* change, bint leaving,
) noexcept nogil:
    cdef double* total = row_sum(totals)
    cdef vd gap, weighted
    cdef vd squares = d_set(0)
    cdef int64_t j
    for j from 0 <= j < rows.d by DOUBLE_LANES:
        gap = difference(row, rows.dtype, shift, j, rows.d - j, scaling)
        weighted = d_mul(gap, d_set(weight))
        if leaving:
            d_store(total + j, d_sub(d_load(total + j), weighted))
        else:
            add_to(total + j, weighted)
        squares = d_add(squares, d_mul(gap, weighted)) if j else d_mul(gap, weighted)
    if leaving:
        add_to(totals.squares_out, squares)
    else:
        add_to(totals.squares_in, squares)
    add_to(totals.counters, d_add(d_mul(change.per_weight, d_set(weight)), change.per_row))


cdef inline void move_rows(
    const Sums* sums, int64_t stripe, Rows rows, Scaling scaling, const Move* moves, int64_t count
) noexcept nogil:
    cdef char* totals = <char*>totals_of(sums, stripe, 0)
    cdef int64_t pitch = sums.pitch
    cdef const double* shifts = sums.shifts
    cdef CounterChange joining = counter_change(leaving=False)
    cdef CounterChange leaving = counter_change(leaving=True)
    cdef const void* row
    cdef double weight
    cdef int64_t i, c
    cdef int64_t ahead = max(2, VALUES_FETCHED_AHEAD // (rows.d + DOUBLE_LANES))
    cdef bint scattered = not are_adjacent(&rows) or moves[count - 1].row - moves[0].row >= count
    if scattered:  # the CPU fetches adjacent rows by itself
        for i in range(min(ahead, count)):
            prefetch_row(&rows, moves[i].row)
    for i in range(count):
        if scattered and i + ahead < count:
            prefetch_row(&rows, moves[i + ahead].row)
        weight = weight_at(&rows, moves[i].row)
        if weight == 0:
            continue
        row = row_at(&rows, moves[i].row)
        c = moves[i].old
        if c >= 0:
            move_row(<Totals*>(totals + c * pitch), &rows, row, shifts + c * rows.d, weight, scaling, &leaving, True)
        c = moves[i].new
        if c >= 0:
            move_row(<Totals*>(totals + c * pitch), &rows, row, shifts + c * rows.d, weight, scaling, &joining, False)


cdef inline void apply_moves(
    const Sums* sums, int64_t stripe, DType dtype, const Move* moves, int64_t count
) noexcept nogil:
    """The common cases are called apart, so that the compiler drops from each what it does not need."""
    cdef Rows rows = sums.problem.rows
    rows.dtype = dtype
    if rows.index != NULL or rows.sample_weight != NULL or sums.frame.exponent != 0:
        move_rows(sums, stripe, rows, sums.frame.scaling, moves, count)
        return
    rows.index = NULL
    rows.sample_weight = NULL
    if 0 < rows.d < DOUBLE_LANES:  # no loop over the columns
        move_rows(sums, stripe, rows, unscaled(), moves, count)
    else:
        move_rows(sums, stripe, rows, unscaled(), moves, count)


cdef inline int32_t label_unless(int32_t label, bint dropped) noexcept nogil:
    """The label, or NO_LABEL. A branch here would be mispredicted."""
    return label | -<int32_t>dropped


cdef inline void sum_task(void* job, int64_t task, int worker) noexcept nogil:
    """Bring one range of clusters in one stripe up to date."""
    cdef const Sums* sums = <Sums*>job
    cdef Labels labels = sums.labels[0]
    cdef DType dtype = sums.problem.rows.dtype
    cdef int64_t n = sums.problem.rows.n
    cdef int64_t stripe = task // sums.ranges
    cdef int64_t first_leaf = stripe * ceil_div(n, LEAF) // sums.stripes
    cdef int64_t stop_leaf = (stripe + 1) * ceil_div(n, LEAF) // sums.stripes
    cdef int32_t low = <int32_t>(task % sums.ranges * sums.problem.k // sums.ranges)
    cdef int32_t high = <int32_t>((task % sums.ranges + 1) * sums.problem.k // sums.ranges)
    cdef bint refreshing = sums.refreshing
    cdef bint takes_all = sums.ranges == 1 and not (refreshing and sums.started)
    cdef Move queue[MOVE_QUEUE + LEAF + 1]
    cdef Move move
    cdef const int32_t* previous
    cdef uint64_t moved
    cdef bint spared
    cdef int64_t c, leaf
    cdef int64_t count = 0
    if refreshing:
        for c in range(low, high):
            if sums.stale[c]:
                memset(totals_of(sums, stripe, c), 0, sums.pitch)
                totals_of(sums, stripe, c).counters[<int>CHANGES] = 1

    for leaf in range(first_leaf, stop_leaf):
        moved = rows_in_leaf(n, leaf * LEAF) if refreshing else labels.moved[leaf]
        previous = labels.previous + leaf * LEAF
        while moved:
            move.row = leaf * LEAF + pop_lowest_bit(&moved)
            move.old = <int32_t>NO_LABEL if refreshing else previous[0]
            move.new = labels.current[move.row]
            previous += 1
            if takes_all:
                queue[count] = move
                count += 1
            else:  # without branches, which would be mispredicted
                spared = refreshing & (sums.stale[move.new] == 0)
                move.old = label_unless(move.old, (move.old < low) | (move.old >= high))
                move.new = label_unless(move.new, (move.new < low) | (move.new >= high) | spared)
                queue[count] = move
                count += (move.old & move.new) != NO_LABEL
        if count >= MOVE_QUEUE or (count > 0 and leaf == stop_leaf - 1):
            if dtype == FLOAT32:
                apply_moves(sums, stripe, FLOAT32, queue, count)
            elif dtype == FLOAT64:
                apply_moves(sums, stripe, FLOAT64, queue, count)
            else:
                apply_moves(sums, stripe, dtype, queue, count)
            count = 0


# From the stripes to the stats

cdef inline double shortened(double value) noexcept nogil:
    """The value cut to 24 bits. Sums of small whole numbers less such a shift are exact, as plain sums are."""
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(double))
    bits &= ~<uint64_t>0 << (<int>SHIFT_DROPPED_BITS if fabs(value) < MAX_WHOLE_NUMBER else 0)
    memcpy(&value, &bits, sizeof(double))
    return value


cdef inline void collect_totals(const Sums* sums, int64_t c, Totals* out) noexcept nogil:
    """Add up a cluster's stripes, and start their counts of arrivals and changes anew."""
    cdef Totals* totals
    cdef int64_t stripe
    memset(out, 0, sizeof(Totals))
    for stripe in range(sums.stripes):
        totals = totals_of(sums, stripe, c)
        add_to(out.squares_in, d_load(totals.squares_in))
        add_to(out.squares_out, d_load(totals.squares_out))
        add_to(out.counters, d_load(totals.counters))
        totals.counters[<int>ARRIVALS] = 0
        totals.counters[<int>CHANGES] = 0


cdef inline void collect_row_sum(const Sums* sums, int64_t c, double* out) noexcept nogil:
    cdef vd total
    cdef int64_t j, stripe
    for j from 0 <= j < sums.problem.rows.d by DOUBLE_LANES:
        total = d_set(0)
        for stripe in range(sums.stripes):
            total = d_add(total, d_load(row_sum(totals_of(sums, stripe, c)) + j))
        d_store(out + j, total)


cdef inline void report_sum(const Sums* sums, int64_t c, const double* total, double weight) noexcept nogil:
    """Where a shift can be added back exactly, report the plain sum: the mean then rounds as sum / count does."""
    cdef int64_t j
    cdef int64_t d = sums.problem.rows.d
    cdef const double* shift = sums.shifts + c * d
    cdef double* origin = sums.stats.origins + c * d
    cdef double* reported = sums.stats.sums + c * d
    cdef double restored
    cdef bint counted = 1 <= weight < (1 << SHIFT_DROPPED_BITS) and weight == <int32_t>weight
    if sums.frame.exponent != 0 or not counted:
        copy_doubles(origin, shift, d)
        copy_doubles(reported, total, d)
        return
    for j in range(d):  # `&`, unlike `and`, lets the compiler use vectors
        restored = shift[j] if (shift[j] == shortened(shift[j])) & (fabs(shift[j]) < MAX_WHOLE_NUMBER) else 0
        origin[j] = shift[j] - restored
        reported[j] = restored * weight + total[j]


cdef inline double divide_to_offset(double* total, int64_t d, double weight) noexcept nogil:
    """Turn a sum of (row - shift) into mean - shift, and return its squared length."""
    cdef vd inverse = d_set(min(1 / weight, DBL_MAX))
    cdef vd squares = d_set(0)
    cdef vd offset
    cdef int64_t j
    for j from 0 <= j < d by DOUBLE_LANES:
        offset = d_mul(d_load(total + j), inverse)
        d_store(total + j, offset)
        squares = d_add(squares, d_mul(offset, offset))
    return d_sum(squares)


cdef inline double reported_mean(const ClusterStats* stats, int64_t c, int64_t j, int64_t d) noexcept nogil:
    """Column j of the mean that the caller will get from a cluster that has weight."""
    return stats.origins[c * d + j] + stats.sums[c * d + j] / stats.weights[c] * stats.sum_scale


cdef inline void handle_cancellation(const Sums* sums, int64_t c, bint fresh) noexcept nogil:
    """Have a cluster summed again, unless no row has left it and it is shifted by its mean already."""
    cdef int64_t j
    cdef int64_t d = sums.problem.rows.d
    cdef double mean
    if not fresh:
        sums.stale[c] = True
        return
    for j in range(d):
        mean = reported_mean(sums.stats, c, j, d)
        if not isfinite(mean):
            fail(sums.problem.context, TOO_WIDE)
            return
        if mean != sums.shifts[c * d + j]:
            sums.stale[c] = True


cdef inline void report_cluster(const Sums* sums, int64_t c) noexcept nogil:
    """Add up a cluster's stripes into its stats, and test whether those can be trusted."""
    cdef ClusterStats* stats = sums.stats
    cdef int64_t d = sums.problem.rows.d
    cdef double* offset = sums.offsets + c * round_up(d, DOUBLE_LANES)
    cdef Totals totals
    collect_totals(sums, c, &totals)
    sums.arrivals[c] = <int64_t>totals.counters[<int>ARRIVALS]
    sums.stale[c] = False
    if totals.counters[<int>CHANGES] == 0:
        return
    if totals.counters[<int>MEMBERS] == 0:
        stats.weights[c] = 0
        stats.scatter[c] = 0
        copy_doubles(stats.origins + c * d, sums.problem.centers + c * d, d)
        zero_doubles(stats.sums + c * d, d)
        return

    cdef double weight_in = totals.counters[<int>WEIGHT_IN]
    cdef double weight_out = totals.counters[<int>WEIGHT_OUT]
    cdef double weight = weight_in - weight_out
    stats.weights[c] = weight
    collect_row_sum(sums, c, offset)
    report_sum(sums, c, offset, weight)
    cdef double squared_offset = divide_to_offset(offset, d, weight)
    cdef double squares_in = d_sum(d_load(totals.squares_in))
    cdef double scatter = squares_in - d_sum(d_load(totals.squares_out)) - weight * squared_offset
    if scatter > 0:
        stats.scatter[c] = scatter
    else:
        stats.scatter[c] = 0 if isfinite(squares_in) else INFINITY
    cdef bint each_kept = squares_in <= scatter / MIN_KEPT_SHARE and weight_in <= weight / MIN_KEPT_SHARE
    if not (each_kept and squares_in * (weight_in / weight) <= scatter / MIN_JOINT_SHARE):
        handle_cancellation(sums, c, fresh=weight_out == 0)


cdef inline double cluster_sse(const Sums* sums, int64_t c) noexcept nogil:
    """The scatter, plus the weight times the squared distance from the centre to the mean."""
    cdef int64_t j
    cdef int64_t d = sums.problem.rows.d
    cdef const double* offset = sums.offsets + c * round_up(d, DOUBLE_LANES)
    cdef vd gap
    cdef vd squares = d_set(0)
    if not sums.stats.weights[c] > 0:
        return 0
    for j from 0 <= j < d by DOUBLE_LANES:
        gap = difference(sums.problem.centers + c * d, FLOAT64, sums.shifts + c * d, j, d - j, sums.frame.scaling)
        gap = d_sub(gap, d_load(offset + j))
        squares = d_add(squares, d_mul(gap, gap))
    return sums.stats.scatter[c] + sums.stats.weights[c] * d_sum(squares)


cdef inline void report_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef const Sums* sums = <Sums*>job
    cdef int64_t c
    for c in range(task * CLUSTERS_PER_TASK, min((task + 1) * CLUSTERS_PER_TASK, sums.problem.k)):
        report_cluster(sums, c)
        sums.errors[c] = cluster_sse(sums, c)


cdef inline void sum_and_report(Sums* sums, int64_t rows_touched, bint refreshing) noexcept nogil:
    cdef Context* context = sums.problem.context
    cdef int64_t d = sums.problem.rows.d
    cdef int64_t k = sums.problem.k
    cdef double nanoseconds = 0.02 * sums.problem.rows.n + rows_touched * (2 + 0.2 * d) * (1 if refreshing else 3)
    cdef int64_t for_threads = 1
    if nanoseconds > <double>MIN_SHARED_NANOSECONDS or d >= ALWAYS_SHARED_COLUMNS:
        for_threads = ceil_div(context.threads, sums.stripes)
    cdef int64_t for_polls = <int64_t>(nanoseconds / sums.stripes / <double>MAX_TASK_NANOSECONDS)
    sums.ranges = min(k, max(for_threads, for_polls))
    sums.refreshing = refreshing
    run_tasks(context, sum_task, sums, sums.stripes * sums.ranges, nanoseconds)
    nanoseconds = k * (sums.stripes + 3) * (8 + 0.25 * d)
    run_tasks(context, report_task, sums, ceil_div(k, CLUSTERS_PER_TASK), nanoseconds)


cdef inline int64_t shift_stale_clusters(Sums* sums) noexcept nogil:
    """Move their shifts to their means, and count them."""
    cdef int64_t c, j
    cdef int64_t d = sums.problem.rows.d
    cdef int64_t count = 0
    cdef double mean
    for c in range(sums.problem.k):
        if sums.stale[c]:
            count += 1
            for j in range(d):
                mean = reported_mean(sums.stats, c, j, d)
                sums.shifts[c * d + j] = mean if isfinite(mean) else sums.problem.centers[c * d + j]
    return count


cdef inline void update_sums(Sums* sums) noexcept nogil:
    """Bring the stats up to the labels of the last assignment."""
    cdef const Problem* problem = sums.problem
    cdef int64_t n = problem.rows.n
    cdef int64_t k = problem.k
    cdef int64_t c, at, stale, _refresh
    if sums.started:
        sum_and_report(sums, estimate_moves(sums.labels, n), refreshing=False)
    else:
        memset(sums.stale, True, k)
        for at in range(k * problem.rows.d):
            sums.shifts[at] = shortened(problem.centers[at])
        sum_and_report(sums, n, refreshing=True)
        sums.started = True
    if failed(problem.context):
        return
    sums.stats.moved = 0
    for c in range(k):
        sums.stats.moved += sums.arrivals[c]

    for _refresh in range(MAX_REFRESHES):
        stale = shift_stale_clusters(sums)
        if stale == 0:
            break
        sum_and_report(sums, n // 8 + n * stale // k, refreshing=True)  # each label costs an eighth of a row
        if failed(problem.context):
            return
    sums.stats.sse = 0
    for c in range(k):
        sums.stats.sse += sums.errors[c]
