# Distances from every row to every centre, by direct differences in the rows' own type: float32 or float64.

from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint64_t

from ..runtime.arithmetic cimport ceil_div, round_up
from ..runtime.context cimport NOT_FINITE, Context, fail, failed
from ..runtime.memory cimport Arena, allocate, new_arena, release
from ..runtime.pool cimport run_tasks
from ..runtime.simd cimport (
    LANES, d_fma, d_le, d_load, d_set, d_sqrt, d_store_some, d_sub, f_fma, f_le, f_load, f_set, f_sqrt, f_store_some,
    f_sub, vd, vf,
)
from ..runtime.vectors cimport DOUBLE_LANES, MAX_LANES, pop_lowest_bit
from .dtypes cimport FLOAT32, FLOAT64, DType, itemsize, load_value, store_value
from .exact cimport MAX_SQUARE, MIN_SQUARE, exact_distance
from .views cimport Rows, cell_of, row_at


cdef extern from *:
    # As MIN_SQUARE and MAX_SQUARE, for a sum in float32.
    const float MIN_FLOAT_SQUARE "1e-30f"
    const float MAX_FLOAT_SQUARE "1e37f"


cdef enum:
    TILE_HEIGHT = 4  # rows that meet one or two vectors of centres in registers
    STRIP_ROWS = 64  # that meet those centres while they are in the cache
    MIN_DISTANCE_TASKS = 64  # where the rows allow, so that threads finish together
    MAX_TASK_STRIPS_TIMES_K = 16384  # a million distances, so that Ctrl-C is heeded


cdef struct Distances:
    Context* context
    Rows rows
    const double* centers
    int64_t k
    int64_t strips_per_task
    void* panels  # the centres as vectors x d x lanes; this and the next are of the result's type
    void* out
    # `mend_tile`. Inlined, that rare work would take registers from every tile.
    void (*mend)(const Distances* job, int64_t start, int64_t c, const unsigned* inaccurate) noexcept nogil


cdef struct Squares:
    # Whichever suits the rows.
    vf floats
    vd doubles


cdef inline int64_t lanes_for(DType dtype) noexcept nogil:
    return <int64_t>LANES if dtype == FLOAT32 else <int64_t>DOUBLE_LANES


cdef inline void add_square(
    Squares* total, const void* row, DType dtype, int64_t j, const void* panel, int64_t vector
) noexcept nogil:
    """Add column j's, for the centres' values in one vector of the panel."""
    cdef vf float_gap
    cdef vd double_gap
    if dtype == FLOAT32:
        float_gap = f_sub(f_load(<const float*>panel + vector * LANES), f_set((<const float*>row)[j]))
        total.floats = f_fma(float_gap, float_gap, total.floats)
    else:
        double_gap = d_sub(d_load(<const double*>panel + vector * DOUBLE_LANES), d_set(load_value(row, dtype, j)))
        total.doubles = d_fma(double_gap, double_gap, total.doubles)


cdef inline unsigned store_roots(
    const Squares* total, DType dtype, void* out, int64_t at, int64_t count
) noexcept nogil:
    """Store the first `count`. Return a bit for each whose square overflowed or vanished."""
    cdef unsigned accurate
    if dtype == FLOAT32:
        accurate = f_le(f_set(MIN_FLOAT_SQUARE), total.floats) & f_le(total.floats, f_set(MAX_FLOAT_SQUARE))
        f_store_some(<float*>out + at, f_sqrt(total.floats), <int>count)
    else:
        accurate = d_le(d_set(MIN_SQUARE), total.doubles) & d_le(total.doubles, d_set(MAX_SQUARE))
        d_store_some(<double*>out + at, d_sqrt(total.doubles), <int>count)
    return ~accurate & ((1u << count) - 1)


cdef inline bint distance_tile(
    const Distances* job, DType dtype, int64_t start, int64_t c, int vectors, unsigned* inaccurate
) noexcept nogil:
    """The rows from `start` against the centres from c. Return whether a row's mask in `inaccurate` has a bit."""
    cdef const void* rows[TILE_HEIGHT]
    cdef Squares totals[TILE_HEIGHT][2]
    cdef int64_t d = job.rows.d
    cdef int64_t lanes = lanes_for(dtype)
    cdef const void* panel = <const char*>job.panels + c * d * itemsize(dtype)
    cdef int64_t last_count = min(lanes, job.k - c - (vectors - 1) * lanes)
    cdef int64_t j, at, count
    cdef int r, v
    cdef unsigned masks[TILE_HEIGHT]
    for r in range(TILE_HEIGHT):
        rows[r] = row_at(&job.rows, min(start + r, job.rows.n - 1))
        for v in range(vectors):
            totals[r][v].floats = f_set(0)
            totals[r][v].doubles = d_set(0)
    for j in range(d):
        for r in range(TILE_HEIGHT):
            for v in range(vectors):
                add_square(&totals[r][v], rows[r], dtype, j, panel, v * d + j)
    for r in range(TILE_HEIGHT):
        at = min(start + r, job.rows.n - 1) * job.k + c
        masks[r] = 0
        for v in range(vectors):
            count = last_count if v == vectors - 1 else lanes
            masks[r] |= store_roots(&totals[r][v], dtype, job.out, at + v * lanes, count) << v * lanes
    if masks[0] | masks[1] | masks[2] | masks[3] == 0:
        return False
    for r in range(TILE_HEIGHT):
        inaccurate[r] = masks[r]
    return True


cdef inline bint is_finite_row(const Rows* rows, const void* row) noexcept nogil:
    cdef int64_t j
    for j in range(rows.d):
        if not isfinite(cell_of(rows, row, j)):
            return False
    return True


cdef inline void mend_tile(const Distances* job, int64_t start, int64_t c, const unsigned* inaccurate) noexcept nogil:
    """Take the inaccurate distances again, exactly."""
    cdef const Rows* rows = &job.rows
    cdef int64_t i, center
    cdef uint64_t mask
    cdef double distance
    for i in range(start, min(start + TILE_HEIGHT, rows.n)):
        mask = inaccurate[i - start]
        while mask:
            center = c + pop_lowest_bit(&mask)
            distance = exact_distance(row_at(rows, i), rows.dtype, job.centers + center * rows.d, rows.d)
            store_value(job.out, rows.dtype, i * job.k + center, distance)
            if not isfinite(distance) and not is_finite_row(rows, row_at(rows, i)):
                fail(job.context, NOT_FINITE)


cdef inline void distance_strip(const Distances* shared, DType dtype, int64_t strip) noexcept nogil:
    cdef Distances job = shared[0]  # a copy, so that the compiler knows that no store changes it
    job.rows.dtype = dtype
    cdef unsigned inaccurate[TILE_HEIGHT]
    cdef int64_t lanes = lanes_for(dtype)
    cdef int64_t stop = min(job.rows.n, (strip + 1) * STRIP_ROWS)
    cdef int64_t start
    cdef int64_t c = 0
    cdef bint two_fit = dtype == FLOAT32 or LANES == MAX_LANES  # a vd takes several of the narrower registers
    cdef bint wide, needs_mending
    while c < job.k:
        wide = two_fit and c + lanes < job.k
        for start from strip * STRIP_ROWS <= start < stop by TILE_HEIGHT:
            if wide:
                needs_mending = distance_tile(&job, dtype, start, c, 2, inaccurate)
            else:
                needs_mending = distance_tile(&job, dtype, start, c, 1, inaccurate)
            if needs_mending:
                job.mend(shared, start, c, inaccurate)
        c += 2 * lanes if wide else lanes


cdef inline void distance_task(void* shared, int64_t task, int worker) noexcept nogil:
    cdef const Distances* job = <Distances*>shared
    cdef int64_t strip
    for strip in range(task * job.strips_per_task, (task + 1) * job.strips_per_task):
        if job.rows.dtype == FLOAT32:
            distance_strip(job, FLOAT32, strip)
        else:
            distance_strip(job, FLOAT64, strip)


cdef inline void fill_panels(const Distances* job) noexcept nogil:
    """The last centre also pads the last vector."""
    cdef DType dtype = job.rows.dtype
    cdef void* panels = job.panels
    cdef const double* center
    cdef int64_t d = job.rows.d
    cdef int64_t lanes = lanes_for(dtype)
    cdef int64_t c, j, at
    for c in range(round_up(job.k, lanes)):
        center = job.centers + min(c, job.k - 1) * d
        at = c // lanes * lanes * d + c % lanes
        for j in range(d):
            store_value(panels, dtype, at + j * lanes, center[j])


cdef inline void all_distances(Context* context, Rows rows, const double* centers, int64_t k, void* out) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef int64_t lanes = lanes_for(rows.dtype)
    cdef int64_t strips = max(1, min(rows.n // (MIN_DISTANCE_TASKS * STRIP_ROWS), MAX_TASK_STRIPS_TIMES_K // k))
    cdef void* panels = allocate(&arena, round_up(k, lanes) * rows.d, itemsize(rows.dtype))
    cdef Distances job = Distances(
        context=context, rows=rows, centers=centers, k=k, strips_per_task=strips, panels=panels, out=out,
        mend=mend_tile,
    )
    if not failed(context):
        fill_panels(&job)
    cdef double nanoseconds = 0.3 * rows.n * ceil_div(k, lanes) * (rows.d + 8)
    run_tasks(context, distance_task, &job, ceil_div(rows.n, strips * STRIP_ROWS), nanoseconds)
    release(&arena)
