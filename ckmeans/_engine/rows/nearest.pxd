# The exact re-check: a row's nearest centre among the candidates that a filter has left.

from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int32_t, int64_t

from ..runtime.context cimport NOT_FINITE, Context, fail
from ..runtime.memory cimport Arena, new_int32s
from ..runtime.simd cimport LANES
from ..runtime.system cimport os_read, os_swap
from .exact cimport MIN_SQUARE, RESCALE, Scaling, is_accurate, scaling_by, squared_distance, unit_for, unscaled
from .views cimport Rows, row_at


cdef enum:
    CELLS_BETWEEN_POLLS = 1 << 22  # of exact distances, between looks for Ctrl-C: a few milliseconds


cdef struct Nearest:
    int64_t place  # in the list of candidates
    double unit  # each candidate's distance is the root of its square, times this


cdef struct Problem:
    # Rows, and the centres that they are being assigned to.
    Context* context
    Rows rows
    int64_t k
    const double* centers
    const int32_t* rank  # a tie goes to the lowest
    const int32_t* all_centers  # 0, 1, ... k - 1, and on for another vector
    int64_t tied  # set once `rank` has decided a label
    int64_t* won_ties  # the same for each centre, by the labels that it has got so; or NULL
    # `exact_nearest`. A call through this pointer is not inlined, and so keeps a filter's own loop small.
    Nearest (*nearest)(
        Problem* problem, int64_t i, const int32_t* candidates, int64_t count, double* squares
    ) noexcept nogil


cdef inline int32_t* new_center_list(Arena* arena, int64_t k) noexcept nogil:
    """For `Problem.all_centers`. It is also the rank in which a tie goes to the lowest number."""
    cdef int32_t* numbers = new_int32s(arena, k + LANES)
    cdef int64_t c
    if numbers != NULL:
        for c in range(k + LANES):
            numbers[c] = <int32_t>c
    return numbers


cdef inline Problem new_problem(Context* context, Rows rows, int64_t k, const int32_t* all_centers) noexcept nogil:
    return Problem(
        context=context, rows=rows, k=k, centers=NULL, rank=all_centers, all_centers=all_centers, tied=False,
        won_ties=NULL, nearest=exact_nearest,
    )


cdef inline void note_tie(int64_t* tied) noexcept nogil:
    if not os_read(tied):  # threads that all wrote would fight over the cache line
        os_swap(tied, True)


cdef inline int64_t least_square(
    const double* squares, const int32_t* candidates, int64_t count, const int32_t* rank, bint* tied
) noexcept nogil:
    """The place of the least square, or among equal ones that of the lowest rank."""
    cdef double least = INFINITY
    cdef int64_t i
    cdef int64_t equals = 0
    cdef int64_t best = 0
    for i in range(count):
        least = squares[i] if squares[i] < least else least
    for i in range(count):  # without branches, which would be mispredicted
        equals += squares[i] == least
        best = max(best, i * (squares[i] == least))
    if equals > 1:
        tied[0] = True
        for i in range(count):
            if squares[i] == least and rank[candidates[i]] < rank[candidates[best]]:
                best = i
    return best


cdef inline int64_t nearest_at_scale(
    Problem* problem, const void* row, const int32_t* candidates, int64_t count, double* squares, Scaling scaling
) noexcept nogil:
    cdef int64_t i
    cdef int64_t d = problem.rows.d
    cdef bint tied = False
    for i in range(count):
        squares[i] = squared_distance(row, problem.rows.dtype, problem.centers + candidates[i] * d, d, scaling)
    cdef int64_t best = least_square(squares, candidates, count, problem.rank, &tied)
    if tied:
        note_tie(&problem.tied)
        if problem.won_ties != NULL:
            note_tie(&problem.won_ties[candidates[best]])
    return best


cdef inline bint lies_on_center(
    const Problem* problem, const void* row, int64_t c, const double* squares, int64_t count
) noexcept nogil:
    """Whether the row equals centre c and is clear of the others, whose squares then need no other scale."""
    cdef int64_t i
    cdef int64_t d = problem.rows.d
    cdef int64_t vanished = 0
    for i in range(count):
        if squares[i] < MIN_SQUARE:
            vanished += 1
    if vanished != 1:
        return False
    return squared_distance(row, problem.rows.dtype, problem.centers + c * d, d, scaling_by(RESCALE)) == 0


cdef inline Nearest exact_nearest(
    Problem* problem, int64_t i, const int32_t* candidates, int64_t count, double* squares
) noexcept nogil:
    """The candidate that is nearest to row i. `squares` gets each one's squared distance."""
    cdef const void* row = row_at(&problem.rows, i)
    cdef int64_t best = nearest_at_scale(problem, row, candidates, count, squares, unscaled())
    if is_accurate(squares[best]) or lies_on_center(problem, row, candidates[best], squares, count):
        return Nearest(place=best, unit=1)
    cdef double unit = unit_for(squares[best])
    best = nearest_at_scale(problem, row, candidates, count, squares, scaling_by(1 / unit))
    if not isfinite(squares[best]):
        fail(problem.context, NOT_FINITE)
    return Nearest(place=best, unit=unit)
