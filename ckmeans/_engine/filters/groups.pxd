# The centres as the Yinyang filter sees them: quantised, in groups of near ones, and with how far each has drifted.

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcmp, memset

from ..rows.dtypes cimport FLOAT64
from ..rows.exact cimport exact_distance
from ..rows.frame cimport Frame
from ..rows.nearest cimport Problem
from ..runtime.arithmetic cimport ceil_div, round_up
from ..runtime.context cimport failed
from ..runtime.memory cimport Arena, copy_doubles, new_doubles, new_floats, new_int32s
from ..runtime.pool cimport run_tasks
from ..runtime.scratch cimport Layout, Scratch, worker_layout
from ..runtime.simd cimport LANES, f_add, f_min, f_set, f_sub, vf
from .bisection cimport order_centers
from .codes cimport (
    Codebook, Codes, EncoderScratch, Quantizer, carve_encoder_scratch, encode_centers, new_quantizer, open_codebook,
    pairs_pay,
)
from .error_bounds cimport MIN_LENGTH, center_error_above, distance_above, scored_distance_below
from .scores cimport Scorer, scorer_for
from .tags cimport tag_mask_for


cdef enum:
    MAX_GROUPS = 64  # a bit for each in a uint64_t
    MANY_SCORES = 512  # for a row: from here on, a batch's scores overflow the second-level cache


cdef struct CenterGroups:
    Problem* problem
    Quantizer quantizer
    Scorer score
    bint true_scores
    Codebook book
    int64_t count
    int64_t size  # slots in a group
    int32_t tag_mask  # which numbers them
    bint tracking  # the rows' bounds hold for `previous`, so drift is measured from there
    double* previous  # k x d: the centres of the last step, or NULL if no bounds are kept
    int32_t* group_of  # each centre
    float* drift  # of each centre since the last step
    float* group_drift  # the largest in each group
    float* group_error  # the same for the errors of their codes
    float relative_error  # the largest error of a centre's code, over its length
    Scratch scratch  # begins with an EncoderScratch


cdef inline void use_codes(CenterGroups* groups, const Frame* frame, bint as_bytes) noexcept nogil:
    groups.quantizer = new_quantizer(frame, groups.problem.rows.d, as_bytes)
    groups.quantizer.paired = not as_bytes and pairs_pay(groups.problem.rows.d, groups.problem.k)
    groups.score = scorer_for(&groups.quantizer)
    groups.true_scores = False
    groups.tracking = False


cdef inline void open_groups(CenterGroups* groups, Arena* arena, int64_t max_count, bint keep_previous) noexcept nogil:
    """Cut the slots into at most `max_count` groups, of whole tiles where there is more than one."""
    cdef int64_t d = groups.problem.rows.d
    cdef int64_t k = groups.problem.k
    groups.size = min(round_up(ceil_div(k, max_count), 2 * LANES), round_up(k, LANES))
    groups.count = ceil_div(k, groups.size)
    groups.tag_mask = tag_mask_for(groups.size)
    groups.previous = NULL
    if keep_previous:
        groups.previous = new_doubles(arena, k * d)
    open_codebook(&groups.book, arena, d, k)
    groups.group_of = new_int32s(arena, round_up(k, LANES))
    groups.drift = new_floats(arena, round_up(k, LANES))
    groups.group_drift = new_floats(arena, groups.count)
    groups.group_error = new_floats(arena, groups.count)


cdef inline int64_t group_stop(const CenterGroups* groups, int64_t g) noexcept nogil:
    """The slot past a group's last."""
    return min((g + 1) * groups.size, round_up(groups.problem.k, LANES))


cdef inline bint keeps_scores(const CenterGroups* groups) noexcept nogil:
    """Shorts leave so few rows in doubt that it is quicker to score those again than to overflow the cache."""
    return groups.quantizer.as_bytes or groups.problem.k < MANY_SCORES


cdef inline void form_groups(CenterGroups* groups, bint layered) noexcept nogil:
    """Give the centres their slots. Without bounds to keep, any order will do."""
    cdef int64_t slot
    cdef int64_t k = groups.problem.k
    cdef const double* origin = NULL
    if layered:
        origin = groups.quantizer.frame.origin
    if groups.previous != NULL:
        order_centers(groups.problem, groups.size, origin, groups.book.center)
    memset(groups.group_of, 0, round_up(k, LANES) * sizeof(int32_t))
    memset(groups.drift, 0, round_up(k, LANES) * sizeof(float))
    for slot in range(k):
        groups.group_of[groups.book.center[slot]] = <int32_t>(slot // groups.size)


cdef inline bint measure_drift(const CenterGroups* groups, int64_t c) noexcept nogil:
    """Return whether the centre needs a new code."""
    cdef int64_t d = groups.problem.rows.d
    cdef const double* center = groups.problem.centers + c * d
    groups.drift[c] = 0
    if groups.previous == NULL:
        return True
    cdef double* previous = groups.previous + c * d
    if groups.tracking:
        if memcmp(center, previous, d * sizeof(double)) == 0:
            return False
        groups.drift[c] = distance_above(exact_distance(center, FLOAT64, previous, d) * groups.quantizer.frame.scale)
    copy_doubles(previous, center, d)
    return True


cdef inline void follow_task(void* job, int64_t vector, int worker) noexcept nogil:
    """Measure the drift of a vector of centres, and encode them if any moved."""
    cdef const CenterGroups* groups = <CenterGroups*>job
    cdef const Problem* problem = groups.problem
    cdef Layout layout = worker_layout(groups.scratch, worker)
    cdef EncoderScratch scratch = carve_encoder_scratch(&layout, problem.rows.d)
    cdef bint moved = False
    cdef int64_t slot
    for slot in range(vector * LANES, min(problem.k, (vector + 1) * LANES)):
        if measure_drift(groups, groups.book.center[slot]):
            moved = True
    if moved:
        encode_centers(&groups.book, &groups.quantizer, problem.centers, problem.k, vector * LANES, scratch)


cdef inline void follow_centers(CenterGroups* groups) noexcept nogil:
    """Bring the codes, the drifts and the errors up to the problem's centres."""
    cdef const Problem* problem = groups.problem
    cdef const Codes* codes = &groups.book.codes
    cdef int64_t slot, g
    cdef int64_t k = problem.k
    run_tasks(problem.context, follow_task, groups, ceil_div(k, LANES), k * (10.0 + problem.rows.d))
    if failed(problem.context):
        return
    groups.relative_error = 0
    for g in range(groups.count):
        groups.group_drift[g] = 0
        groups.group_error[g] = 0
        for slot in range(g * groups.size, min(k, (g + 1) * groups.size)):
            groups.group_drift[g] = max(groups.group_drift[g], groups.drift[groups.book.center[slot]])
            groups.group_error[g] = max(groups.group_error[g], codes.error[slot])
            if codes.error[slot] > MIN_LENGTH:
                groups.relative_error = max(groups.relative_error, codes.error[slot] / sqrtf(codes.norm[slot]))


cdef inline vf group_distance_below(
    const CenterGroups* groups, int64_t g, vf score, vf row_length, vf row_error
) noexcept nogil:
    """A lower bound on the true distance to any centre of a group, from their least score (docs/error-bounds.md)."""
    cdef vf distance = scored_distance_below(score, groups.tag_mask)
    if groups.true_scores:
        return distance
    cdef vf center_error = center_error_above(distance, row_length, groups.relative_error)
    return f_sub(distance, f_add(row_error, f_min(center_error, f_set(groups.group_error[g]))))
