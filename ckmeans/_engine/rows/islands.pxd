# Finding islands: a few large sets of rows that lie very far apart, as when -9999 marks the missing cells of a column.
# They are judged from a sample, and only speed depends on how well.

from libc.stdint cimport int64_t, uint64_t

from ..runtime.arithmetic cimport ceil_div
from ..runtime.context cimport failed
from ..runtime.memory cimport Arena, new_arena, new_doubles, new_flags, new_int64s, release
from ..runtime.pool cimport run_tasks
from ..runtime.vectors cimport count_bits64
from .exact cimport exact_distance
from .frame cimport FRAME_SAMPLE, Sample, sample_evenly, sort_positive
from .loaders cimport widen_values
from .views cimport Rows, index_of, row_at


cdef enum:
    MAX_ISLANDS = 8  # three marked columns make so many
    ISLAND_REACH = 4  # times its width in the sample, and well within any gap
    MIN_ISLAND_ROWS = 3  # in the sample. Fewer have so few centres that measuring them all is quick
    MAX_MISSES = 4  # sampled rows that are on no island, before the search ends
    ISLAND_TASK_ROWS = 2048


cdef struct Survey:
    Rows rows
    double gap  # the least around an island, over its width
    int count  # of islands
    double* landmarks  # a row of each
    double reaches[MAX_ISLANDS]  # from that
    char* island_of  # each row


cdef inline double width_before_gap(const double* distances, int count, double gap) noexcept nogil:
    """The last of the distances from a row before their first wide gap, or 0. Copies of the row do not count."""
    cdef double ordered[FRAME_SAMPLE]
    cdef int i
    for i in range(MIN_ISLAND_ROWS - 1, sort_positive(distances, count, ordered)):
        if ordered[i] >= gap * ordered[i - 1]:
            return ordered[i - 1]
    return 0


cdef inline void find_landmarks(Survey* survey) noexcept nogil:
    """Leave the count at 0 unless the islands hold two thirds of the sample."""
    cdef const Rows* rows = &survey.rows
    cdef Sample sample
    cdef double distances[FRAME_SAMPLE]
    cdef double* landmark
    cdef double reach
    cdef uint64_t held = 0  # a bit for each sampled row
    cdef int first, i
    cdef int misses = 0
    sample_evenly(rows, &sample)
    for first in range(sample.count):
        if held >> first & 1 or survey.count == MAX_ISLANDS or misses == MAX_MISSES:
            continue
        landmark = survey.landmarks + survey.count * rows.d
        widen_values(sample.rows[first], rows.dtype, rows.d, landmark)
        for i in range(sample.count):
            distances[i] = exact_distance(sample.rows[i], rows.dtype, landmark, rows.d)
        reach = <double>ISLAND_REACH * width_before_gap(distances, sample.count, survey.gap)
        if reach == 0:
            misses += 1
            continue
        for i in range(sample.count):
            if distances[i] <= reach:
                held |= <uint64_t>1 << i
        survey.reaches[survey.count] = reach
        survey.count += 1
    if 3 * count_bits64(held) < 2 * sample.count:
        survey.count = 0


cdef inline void survey_task(void* job, int64_t task, int worker) noexcept nogil:
    """A row that is on no other island counts as on the first."""
    cdef const Survey* survey = <Survey*>job
    cdef const Rows* rows = &survey.rows
    cdef double distance
    cdef int64_t i
    cdef int island
    for i in range(task * ISLAND_TASK_ROWS, min(rows.n, (task + 1) * ISLAND_TASK_ROWS)):
        survey.island_of[i] = 0
        for island in range(1, survey.count):
            distance = exact_distance(row_at(rows, i), rows.dtype, survey.landmarks + island * rows.d, rows.d)
            if distance <= survey.reaches[island]:
                survey.island_of[i] = <char>island
                break


cdef inline int order_by_island(Arena* arena, Rows* rows, int64_t most, double gap, int64_t* stops) noexcept nogil:
    """If there are two to `most` islands, give the rows an index in their order, and fill in where each one stops.

    Return their number, or else 0.
    """
    cdef Arena temporary = new_arena(arena.context)
    cdef Survey survey
    cdef int64_t* index
    cdef int64_t i
    cdef int64_t placed = 0
    cdef int island
    survey.rows = rows[0]
    survey.gap = gap
    survey.count = 0
    survey.landmarks = new_doubles(&temporary, MAX_ISLANDS * rows.d)
    if not failed(arena.context):
        find_landmarks(&survey)
    if not 2 <= survey.count <= most:
        release(&temporary)
        return 0
    survey.island_of = new_flags(&temporary, rows.n)
    index = new_int64s(arena, rows.n + 1)
    cdef double nanoseconds = rows.n * (survey.count - 1) * (5 + 0.1 * rows.d)
    run_tasks(arena.context, survey_task, &survey, ceil_div(rows.n, ISLAND_TASK_ROWS), nanoseconds)
    if failed(arena.context):
        release(&temporary)
        return 0
    for island in range(survey.count):
        for i in range(rows.n):
            index[placed] = index_of(rows, i)
            placed += survey.island_of[i] == island  # a branch would be mispredicted
        stops[island] = placed
    rows.index = index
    release(&temporary)
    return survey.count
