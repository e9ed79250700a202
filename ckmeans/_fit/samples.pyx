"""Draw rows by their weights. Rows of weight 0 change no draw, and weights of 1 draw as no weights do."""

from libc.string cimport memcpy, memset

from .._engine.rows.views cimport Rows, copy_row, index_of, weight_at
from .._engine.runtime.context cimport Context, failed
from .._engine.runtime.memory cimport Arena, allocate, copy_doubles, new_arena, new_doubles, new_int64s, release
from .._engine.runtime.random cimport draw, scrambled, uniform

cdef int64_t DRAWS_PER_ROW = 50  # after so many repeats, the refilling of empty clusters finds rare rows sooner


cdef int64_t count_weighty(const Rows* rows) noexcept nogil:
    """How many rows have a weight above 0."""
    cdef int64_t i, count = 0
    if rows.sample_weight == NULL:
        return rows.n
    for i in range(rows.n):
        count += weight_at(rows, i) > 0
    return count


cdef Rows sample_of(Context* context, Arena* arena, Rows rows, int64_t size, uint64_t* random) noexcept nogil:
    """One row from each of `size` equal shares of the total weight; or all that have weight, if they are no more."""
    cdef Rows sample = rows
    cdef int64_t i, at = 0, weighty = count_weighty(&rows)
    cdef double target, total = 0, passed = 0
    if size >= rows.n == weighty:
        return rows
    sample.n = min(size, weighty)
    cdef int64_t* index = new_int64s(arena, sample.n)
    sample.index = index
    if failed(context):
        return sample
    if weighty <= size:
        for i in range(rows.n):
            if weight_at(&rows, i) > 0:
                index[at] = index_of(&rows, i)
                at += 1
        return sample

    sample.sample_weight = NULL
    for i in range(rows.n if rows.sample_weight != NULL else 0):
        total += weight_at(&rows, i)
    for i in range(size):
        target = (i + uniform(random)) / size * (total if rows.sample_weight != NULL else rows.n)
        if rows.sample_weight == NULL:
            at = min(<int64_t>target, rows.n - 1)
        else:
            while at < rows.n - 1 and passed + weight_at(&rows, at) <= target:
                passed += weight_at(&rows, at)
                at += 1
        index[i] = index_of(&rows, at)
    return sample


cdef uint64_t fingerprint(const double* row, int64_t d) noexcept nogil:
    cdef uint64_t bits, mixed = 1
    cdef double value
    cdef int64_t j
    for j in range(d):
        value = row[j] + 0.0  # -0 becomes 0
        memcpy(&bits, &value, 8)
        mixed = scrambled(mixed ^ bits)
    return mixed | 1


cdef void distinct_rows(Context* context, Rows rows, int64_t k, uint64_t* random, double* out) noexcept nogil:
    """Draw k rows that differ. Where they are too rare, some repeat."""
    cdef Arena arena = new_arena(context)
    cdef int64_t i, slot, found = 0, slots = 2 * k + 1, d = rows.d
    cdef uint64_t mark
    cdef uint64_t* seen = <uint64_t*>allocate(&arena, slots, sizeof(uint64_t))
    cdef double* running_total = new_doubles(&arena, rows.n) if rows.sample_weight != NULL else NULL
    if not failed(context):
        memset(seen, 0, 8 * slots)
        for i in range(rows.n if rows.sample_weight != NULL else 0):
            running_total[i] = weight_at(&rows, i) + (running_total[i - 1] if i else 0)
        for _ in range(DRAWS_PER_ROW * k):
            if rows.sample_weight != NULL:
                i = draw(running_total, rows.n, random)
            else:
                i = <int64_t>(uniform(random) * rows.n)
            copy_row(&rows, i, out + found * d)
            mark = fingerprint(out + found * d, d)
            slot = (mark >> 1) % slots
            while seen[slot] != 0 and seen[slot] != mark:
                slot = (slot + 1) % slots
            found += seen[slot] == 0
            seen[slot] = mark
            if found == k:
                break
        for i in range(found, k):
            copy_doubles(out + i * d, out + (found - 1) * d, d)  # the last has the fewest copies to tie among its twins
    release(&arena)
