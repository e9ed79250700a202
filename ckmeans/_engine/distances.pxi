# Distances from every row to every centre, by direct differences in the rows' own precision; and between centres.

cdef enum:
    DISTANCE_ROWS = 64  # that meet a vector of centres while it is in the cache


cdef struct Distances:
    Context* context
    Rows rows
    const double* centers
    int64_t k
    void* panels  # the centres as vectors x d x lanes
    void* out


cdef struct Squares:
    # Whichever suits the rows.
    vf floats
    vd doubles


cdef inline void distance_tile(
    const Distances* job, const real* panel, int64_t start, int64_t c, int vectors
) noexcept nogil:
    """Four rows from `start`, against one or two vectors of centres from c."""
    cdef const real* row[4]
    cdef real roots[16]
    cdef real* out
    cdef Squares totals[4][2]
    cdef vf f_gap
    cdef vd d_gap
    cdef int64_t j, at, count, d = job.rows.d, lanes = LANES if real is float else 8
    cdef int r, v
    cdef unsigned safe
    for r in range(4):
        row[r] = <const real*>row_at(&job.rows, min(start + r, job.rows.n - 1))
        for v in range(vectors):
            totals[r][v].floats, totals[r][v].doubles = f_set(0), d_set(0)
    for j in range(d):
        for r in range(4):
            for v in range(vectors):
                if real is float:
                    f_gap = f_sub(f_load(panel + (v * d + j) * LANES), f_set(row[r][j]))
                    totals[r][v].floats = f_fma(f_gap, f_gap, totals[r][v].floats)
                else:
                    d_gap = d_sub(d_load(panel + (v * d + j) * 8), d_set(row[r][j]))
                    totals[r][v].doubles = d_fma(d_gap, d_gap, totals[r][v].doubles)
    for r in range(4):
        for v in range(vectors):
            at = c + v * lanes
            count = min(lanes, job.k - at)
            out = <real*>job.out + min(start + r, job.rows.n - 1) * job.k + at
            if real is float:
                safe = f_le(f_set(1e-30), totals[r][v].floats) & f_le(totals[r][v].floats, f_set(1e37))
                f_store_some(out, f_sqrt(totals[r][v].floats), <int>count)
            else:
                safe = d_le(d_set(LEAST_SQUARE), totals[r][v].doubles) & d_le(totals[r][v].doubles, d_set(MOST_SQUARE))
                d_store(out if count == 8 else &roots[0], d_sqrt(totals[r][v].doubles))
                for j in range(count % 8):
                    out[j] = roots[j]
            if ~safe & ((1u << count) - 1):
                mend_distances(job, row[r], at, ~safe & ((1u << count) - 1), out)


cdef void mend_distances(const Distances* job, const real* row, int64_t c, unsigned lanes, real* out) noexcept nogil:
    """Take again those whose squares overflowed or vanished."""
    cdef int64_t j, lane, d = job.rows.d
    cdef double distance
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        distance = distance_to(row, FLOAT32 if real is float else FLOAT64, job.centers + (c + lane) * d, d)
        out[lane] = <real>distance
        for j in range(0 if isfinite(distance) else d):
            if not isfinite(row[j]):
                fail(job.context, NOT_FINITE)


cdef inline void distance_rows(const Distances* job, const real* panels, int64_t task) noexcept nogil:
    cdef int64_t c = 0, start, lanes = LANES if real is float else 8
    cdef int vectors
    while c < job.k:
        vectors = 2 if c + lanes < job.k and (real is float or LANES == 16) else 1  # as registers allow
        for start in range(task * DISTANCE_ROWS, min(job.rows.n, (task + 1) * DISTANCE_ROWS), 4):
            if vectors == 2:
                distance_tile(job, panels + c * job.rows.d, start, c, 2)
            else:
                distance_tile(job, panels + c * job.rows.d, start, c, 1)
        c += vectors * lanes


cdef void distance_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Distances distances = (<Distances*>job)[0]
    cdef int64_t part, group = distance_parts_per_task(&distances)
    for part in range(task * group, (task + 1) * group):
        if distances.rows.dtype == FLOAT32:
            distance_rows(&distances, <const float*>distances.panels, part)
        else:
            distance_rows(&distances, <const double*>distances.panels, part)


cdef inline int64_t distance_parts_per_task(const Distances* job) noexcept nogil:
    return max(1, min(job.rows.n // (64 * DISTANCE_ROWS), 16384 // job.k))


cdef void all_distances(Context* context, Rows rows, const double* centers, int64_t k, void* out) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef int64_t c, j, at, d = rows.d, lanes = LANES if rows.dtype == FLOAT32 else 8
    cdef Distances job = Distances(context, rows, centers, k, allocate(&arena, 8 * round_up(k, lanes) * d, 1), out)
    if not failed(context):
        for c in range(round_up(k, lanes)):
            at = c // lanes * lanes * d + c % lanes
            for j in range(d):
                if rows.dtype == FLOAT32:
                    (<float*>job.panels)[at + j * lanes] = <float>centers[min(c, k - 1) * d + j]
                else:
                    (<double*>job.panels)[at + j * lanes] = centers[min(c, k - 1) * d + j]
    run_tasks(
        context, distance_task, &job, ceil_div(rows.n, DISTANCE_ROWS * distance_parts_per_task(&job)),
        0.3 * rows.n * ceil_div(k, lanes) * (d + 8),
    )
    release(&arena)


cdef struct Partners:
    const double* means
    const double* weights
    int64_t k
    int64_t d
    double shrink
    double grow
    int32_t* partner
    double* cost


cdef void partner_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Partners* partners = <Partners*>job
    cdef const double* means = partners.means
    cdef const double* weights = partners.weights
    cdef int64_t a, b, k = partners.k, d = partners.d, first = 8 * task, stop = min(k, first + 8)
    cdef double cost
    # A square times two weights can leave float64, so the first weight's power of two is set aside until the end.
    cdef double mantissas[8]
    cdef int powers[8]
    for a in range(first, stop):
        partners.cost[a], partners.partner[a] = INFINITY, <int32_t>a
        mantissas[a - first] = frexp(weights[a], &powers[a - first])
    for b in range(k):
        for a in range(first, stop):
            cost = squared_to(means + a * d, FLOAT64, means + b * d, d, partners.shrink, partners.grow)
            cost *= mantissas[a - first] * weights[b]
            if cost < partners.cost[a] * (weights[a] + weights[b]) and a != b:
                partners.cost[a], partners.partner[a] = cost / (weights[a] + weights[b]), <int32_t>b
    for a in range(first, stop):
        partners.cost[a] = ldexp(partners.cost[a], powers[a - first])


cdef void find_partners(
    Context* context, const double* means, const double* weights, int64_t k, int64_t d, int exponent,
    int32_t* partner, double* cost,
) noexcept nogil:
    """By Ward's criterion."""
    cdef double scale = ldexp(1, -exponent // 2)
    cdef Partners job = Partners(means, weights, k, d, min(1.0, scale), max(1.0, scale), partner, cost)
    run_tasks(context, partner_task, &job, ceil_div(k, 8), k * k * (2 + 0.05 * d))


cdef double squared_between(const double* a, const double* b, int64_t d, int exponent) noexcept nogil:
    cdef double scale = 1 if exponent == 0 else ldexp(1, -exponent // 2)
    return squared_to(a, FLOAT64, b, d, min(1.0, scale), max(1.0, scale))
