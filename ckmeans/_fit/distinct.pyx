"""Sort one column by radix, which needs no GIL and is several times as fast as qsort, and merge its equal values."""

from libc.math cimport isfinite
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from .._engine.rows.views cimport cell_of, row_at, weight_at
from .._engine.runtime.context cimport NOT_FINITE, Context, fail, failed
from .._engine.runtime.memory cimport new_arena, new_doubles, release
from .._engine.runtime.pool cimport should_stop

cdef enum:
    DIGITS = 8  # the bytes of a float64
    RADIX = 256

cdef uint64_t SIGN = 1ULL << 63


cdef Distinct distinct_values(Arena* arena, const Rows* rows) noexcept nogil:
    cdef Distinct column = Distinct(n=0, values=new_doubles(arena, rows.n), weights=new_doubles(arena, rows.n))
    cdef bint weighted = rows.sample_weight != NULL
    cdef int64_t i
    cdef double value
    if failed(arena.context):
        return column
    for i in range(rows.n):
        if weight_at(rows, i) > 0:
            value = cell_of(rows, row_at(rows, i), 0)
            if not isfinite(value):
                fail(arena.context, NOT_FINITE)
                return column
            column.values[column.n] = value
            if weighted:
                column.weights[column.n] = weight_at(rows, i)
            column.n += 1
    sort(arena.context, &column, weighted)
    if not failed(arena.context):
        merge_equal_values(&column, weighted)
    return column


cdef inline uint64_t key_of(double value) noexcept nogil:
    """An integer that rises with the value."""
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(double))
    return bits ^ (<uint64_t>(<int64_t>bits >> 63) | SIGN)


cdef inline int digit_of(double value, int place) noexcept nogil:
    return (key_of(value) >> (8 * place)) & (RADIX - 1)


cdef void sort(Context* context, Distinct* column, bint weighted) noexcept nogil:
    """From the lowest digit up. Equal values keep their order, which fixes that of the sum of their weights."""
    cdef Arena arena = new_arena(context)
    cdef int64_t counts[DIGITS][RADIX]
    cdef int64_t i, n = column.n
    cdef int place
    cdef Distinct source = column[0]
    cdef Distinct target = Distinct(n=n, values=column.weights, weights=NULL)  # without weights, their room is free
    if weighted:
        target = Distinct(n=n, values=new_doubles(&arena, n), weights=new_doubles(&arena, n))
    memset(counts, 0, sizeof(counts))
    for i in range(n):
        for place in range(DIGITS):
            counts[place][digit_of(source.values[i], place)] += 1
    for place in range(DIGITS):
        if should_stop(context, 0):
            break
        if counts[place][digit_of(source.values[0], place)] < n:
            distribute(source, target, place, counts[place], weighted)
            source, target = target, source
    if source.values != column.values:
        memcpy(column.values, source.values, n * sizeof(double))
        if weighted:
            memcpy(column.weights, source.weights, n * sizeof(double))
    release(&arena)


cdef void distribute(Distinct source, Distinct target, int place, const int64_t* counts, bint weighted) noexcept nogil:
    cdef int64_t next_free[RADIX]
    cdef int64_t i, at = 0
    cdef int digit
    for digit in range(RADIX):
        next_free[digit] = at
        at += counts[digit]
    for i in range(source.n):
        digit = digit_of(source.values[i], place)
        at = next_free[digit]
        next_free[digit] = at + 1
        target.values[at] = source.values[i]
        if weighted:
            target.weights[at] = source.weights[i]


cdef void merge_equal_values(Distinct* column, bint weighted) noexcept nogil:
    cdef int64_t i, n_distinct = 0
    cdef double weight
    for i in range(column.n):
        weight = column.weights[i] if weighted else 1
        if n_distinct > 0 and column.values[i] == column.values[n_distinct - 1]:
            column.weights[n_distinct - 1] += weight
        else:
            column.values[n_distinct] = column.values[i]
            column.weights[n_distinct] = weight
            n_distinct += 1
    column.n = n_distinct
