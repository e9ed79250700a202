# Finding islands: a few large sets of rows that lie very far apart, as when -9999 marks the missing cells of a column.
#
# A sample gives a *landmark* on each large island, and a few *splits* of single columns part the landmarks. The rows on
# the same side of every split make an island, whether or not the sample met it. Only speed depends on how well.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memset

from ..runtime.arithmetic cimport ceil_div
from ..runtime.context cimport failed
from ..runtime.memory cimport Arena, allocate, new_arena, new_doubles, new_int64s, release
from ..runtime.pool cimport run_tasks
from ..runtime.vectors cimport count_bits64
from .dtypes cimport FLOAT64, DType, load_value
from .exact cimport exact_distance
from .frame cimport FRAME_SAMPLE, Sample, sample_evenly, sort_positive
from .loaders cimport widen_values
from .views cimport Rows, index_of, row_at


cdef enum:
    MAX_LANDMARKS = 8
    MAX_SPLITS = MAX_LANDMARKS - 1  # each parts at least one landmark from the rest
    MAX_ISLANDS = 16  # four marked columns make so many
    ISLAND_REACH = 4  # times its width in the sample, and well within any gap
    MIN_SAMPLED_ROWS = 3  # of a landmark's island. Fewer have so few centres that measuring them all is quick
    MIN_ISLAND_ROWS = 64  # fewer do not repay a frame and codes of the centres
    MAX_MISSES = 6  # sampled rows that are on no island, before the search ends
    LESSER_SHARE = 6  # one row in so many must lie off the largest island, or their rechecks cost less than a survey
    MIN_DOUBTS = 4  # or else those rechecks must come to so many centres for the average row
    ISLAND_TASK_ROWS = 2048


cdef struct Split:
    int64_t column
    double threshold


cdef struct Survey:
    Rows rows
    int count  # of splits
    Split splits[MAX_SPLITS]
    uint8_t* sides  # for each row, a bit for each split


cdef struct Islands:
    int count
    int64_t bounds[MAX_ISLANDS + 1]  # where each starts, and the last stops


cdef inline double width_before_gap(const double* distances, int count, double gap) noexcept nogil:
    """The last of the distances from a row before their first wide gap, or 0. Copies of the row do not count."""
    cdef double ordered[FRAME_SAMPLE]
    cdef double least = INFINITY
    cdef double most = 0
    cdef int i
    for i in range(count):
        if distances[i] > 0:
            least = min(least, distances[i])
            most = max(most, distances[i])
    if most < gap * least:  # as in most tables, which are spared the sort
        return 0
    for i in range(MIN_SAMPLED_ROWS - 1, sort_positive(distances, count, ordered)):
        if ordered[i] >= gap * ordered[i - 1]:
            return ordered[i - 1]
    return 0


cdef inline int find_landmarks(const Rows* rows, int64_t k, double gap, double* landmarks) noexcept nogil:
    """Return their number, or 0 unless their islands hold half of the sample, and the lesser ones matter."""
    cdef Sample sample
    cdef double distances[FRAME_SAMPLE]
    cdef double* landmark
    cdef double reach
    cdef uint64_t held = 0  # a bit for each sampled row
    cdef int first, i
    cdef int count = 0
    cdef int misses = 0
    cdef int largest = 0  # island's sampled rows
    cdef int size
    sample_evenly(rows, &sample)
    for first in range(sample.count):
        if held >> first & 1 or count == MAX_LANDMARKS or misses == MAX_MISSES:
            continue
        landmark = landmarks + count * rows.d
        widen_values(sample.rows[first], rows.dtype, rows.d, landmark)
        for i in range(sample.count):
            distances[i] = exact_distance(sample.rows[i], rows.dtype, landmark, rows.d)
        reach = <double>ISLAND_REACH * width_before_gap(distances, sample.count, gap)
        if reach == 0:
            misses += 1
            continue
        size = 0
        for i in range(sample.count):
            if distances[i] <= reach:
                held |= <uint64_t>1 << i
                size += 1
        largest = max(largest, size)
        count += 1
    if 2 * count_bits64(held) < sample.count:
        return 0
    cdef double share = (count_bits64(held) - largest) / <double>sample.count  # of the rows, and so of the centres
    return count if share * <double>LESSER_SHARE >= 1 or share * share * k >= <double>MIN_DOUBTS else 0


cdef inline uint8_t sides_of(const Survey* survey, const void* row, DType dtype) noexcept nogil:
    cdef uint8_t sides = 0
    cdef int i
    for i in range(survey.count):
        sides |= (load_value(row, dtype, survey.splits[i].column) > survey.splits[i].threshold) << i
    return sides


cdef inline Split split_between(const double* a, const double* b, int64_t d) noexcept nogil:
    """Half way along the column in which they differ most."""
    cdef int64_t j
    cdef int64_t widest = 0
    for j in range(d):
        if fabs(a[j] - b[j]) > fabs(a[widest] - b[widest]):
            widest = j
    return Split(column=widest, threshold=a[widest] / 2 + b[widest] / 2)


cdef inline void choose_splits(Survey* survey, const double* landmarks, int count) noexcept nogil:
    cdef int64_t d = survey.rows.d
    cdef int later, earlier
    survey.count = 0
    for later in range(count):
        for earlier in range(later):
            if sides_of(survey, landmarks + later * d, FLOAT64) == sides_of(survey, landmarks + earlier * d, FLOAT64):
                survey.splits[survey.count] = split_between(landmarks + later * d, landmarks + earlier * d, d)
                survey.count += 1
                break


cdef inline void survey_task(void* job, int64_t task, int worker) noexcept nogil:
    cdef Survey survey = (<Survey*>job)[0]  # a copy, so that the compiler knows that no store changes it
    cdef int64_t i
    for i in range(task * ISLAND_TASK_ROWS, min(survey.rows.n, (task + 1) * ISLAND_TASK_ROWS)):
        survey.sides[i] = sides_of(&survey, row_at(&survey.rows, i), survey.rows.dtype)


cdef inline void list_islands(const Survey* survey, Islands* islands, int64_t* index) noexcept nogil:
    """Largest first. The last also takes the rows of any that are too small or too many."""
    cdef int64_t sizes[1 << MAX_SPLITS]
    cdef uint8_t island_of[1 << MAX_SPLITS]
    cdef int64_t next_place[MAX_ISLANDS + 1]
    cdef Rows rows = survey.rows
    cdef const uint8_t* sides = survey.sides
    cdef int64_t i, largest
    memset(sizes, 0, sizeof(sizes))
    memset(island_of, MAX_ISLANDS, sizeof(island_of))
    for i in range(rows.n):
        sizes[sides[i]] += 1
    islands.count = 0
    while islands.count < MAX_ISLANDS:
        largest = 0
        for i in range(1 << survey.count):
            if sizes[i] > sizes[largest]:
                largest = i
        if sizes[largest] < MIN_ISLAND_ROWS and islands.count > 0:
            break
        island_of[largest] = <uint8_t>islands.count
        next_place[islands.count] = islands.bounds[islands.count]
        islands.bounds[islands.count + 1] = islands.bounds[islands.count] + sizes[largest]
        islands.count += 1
        sizes[largest] = 0
    next_place[<int>MAX_ISLANDS] = islands.bounds[islands.count]
    islands.bounds[islands.count] = rows.n
    for i in range(rows.n):
        index[next_place[island_of[sides[i]]]] = index_of(&rows, i)
        next_place[island_of[sides[i]]] += 1


cdef inline Islands survey_rows(Arena* arena, Rows* rows, int64_t k, int64_t most, double gap) noexcept nogil:
    cdef Arena temporary = new_arena(arena.context)
    cdef double* landmarks = new_doubles(&temporary, MAX_LANDMARKS * rows.d)
    cdef int found = 0 if failed(arena.context) else find_landmarks(rows, k, gap, landmarks)
    cdef Islands islands = one_island(rows)
    cdef Survey survey
    cdef int64_t* index
    if 2 <= found <= most:
        survey.rows = rows[0]
        survey.sides = <uint8_t*>allocate(&temporary, rows.n, sizeof(uint8_t))
        index = new_int64s(arena, rows.n)
        choose_splits(&survey, landmarks, found)
        run_tasks(arena.context, survey_task, &survey, ceil_div(rows.n, ISLAND_TASK_ROWS), rows.n * survey.count)
        if not failed(arena.context):
            list_islands(&survey, &islands, index)
            if islands.count > 1:
                rows.index = index
    release(&temporary)
    return islands


cdef inline Islands one_island(const Rows* rows) noexcept nogil:
    cdef Islands islands
    islands.count = 1
    islands.bounds[0] = 0
    islands.bounds[1] = rows.n
    return islands


ctypedef Islands (*Surveyor)(Arena* arena, Rows* rows, int64_t k, int64_t most, double gap) noexcept nogil


cdef inline Islands order_by_island(Arena* arena, Rows* rows, int64_t k, int64_t most, double gap) noexcept nogil:
    """If two to `most` islands have landmarks, give the rows an index in their order. Otherwise all are one island.

    `gap` is the least around an island, over its width.
    """
    cdef volatile Surveyor survey = survey_rows  # so that it is compiled once, not into each caller
    return survey(arena, rows, k, most, gap) if most >= 2 else one_island(rows)


cdef inline Rows rows_between(const Rows* rows, int64_t start, int64_t stop) noexcept nogil:
    """Of those that `order_by_island` has ordered."""
    cdef Rows part = rows[0]
    part.n = stop - start
    if start > 0:
        part.index += start
    return part
