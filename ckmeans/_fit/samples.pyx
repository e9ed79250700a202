"""Stratified samples of rows: one from each of many equal shares of the total weight, or of their importance."""

from .._engine.kernel cimport kernel
from .._engine.rows.stats cimport ClusterStats
from .._engine.rows.views cimport copy_row, index_of, weight_at
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport new_doubles, new_int64s
from .._engine.runtime.random cimport uniform


cdef int64_t count_weighted_rows(const Rows* rows) noexcept nogil:
    cdef int64_t i, count = 0
    if rows.sample_weight == NULL:
        return rows.n
    for i in range(rows.n):
        if weight_at(rows, i) > 0:
            count += 1
    return count


cdef Rows sample_of(Arena* arena, Rows rows, int64_t size, uint64_t* random) noexcept nogil:
    cdef int64_t n_weighted = count_weighted_rows(&rows)
    if size >= rows.n and n_weighted == rows.n:
        return rows
    cdef Rows sample = rows
    sample.n = min(size, n_weighted)
    cdef int64_t* index = new_int64s(arena, sample.n)
    sample.index = index
    if failed(arena.context):
        return sample
    if n_weighted <= size:
        list_weighted_rows(&rows, index)
    elif rows.sample_weight == NULL:
        draw_evenly(&rows, size, random, index)
    else:
        draw_by_weight(&rows, size, random, index)
        sample.sample_weight = NULL
    return sample


cdef void list_weighted_rows(const Rows* rows, int64_t* index) noexcept nogil:
    cdef int64_t i, count = 0
    for i in range(rows.n):
        if weight_at(rows, i) > 0:
            index[count] = index_of(rows, i)
            count += 1


cdef inline double point_in_stratum(int64_t stratum, int64_t strata, double total, uint64_t* random) noexcept nogil:
    return (stratum + uniform(random)) / strata * total


cdef void draw_evenly(const Rows* rows, int64_t size, uint64_t* random, int64_t* index) noexcept nogil:
    cdef int64_t stratum, i
    for stratum in range(size):
        i = <int64_t>point_in_stratum(stratum, size, rows.n, random)
        index[stratum] = index_of(rows, min(i, rows.n - 1))


cdef void draw_by_weight(const Rows* rows, int64_t size, uint64_t* random, int64_t* index) noexcept nogil:
    cdef int64_t stratum, i
    cdef double target, total = 0, passed = 0
    for i in range(rows.n):
        total += weight_at(rows, i)
    i = 0
    for stratum in range(size):
        target = point_in_stratum(stratum, size, total, random)
        while i < rows.n - 1 and passed + weight_at(rows, i) <= target:
            passed += weight_at(rows, i)
            i += 1
        index[stratum] = index_of(rows, i)


cdef const double* importance_weights(
    Arena* arena, const Rows* rows, const Run* run, const int32_t* labels, int64_t size, uint64_t* random
) noexcept nogil:
    """A coreset by sensitivity, as in Bachem, Lucic and Krause (2017)."""
    cdef const ClusterStats* stats = &run.source.stats
    cdef int64_t i, k = run.source.k, d = rows.d
    cdef double* weights = new_doubles(arena, rows.n)
    cdef double* row = new_doubles(arena, d)
    cdef double weight, square, chance, passed = uniform(random)
    if failed(arena.context):
        return NULL
    for i in range(rows.n):
        weights[i] = 0
        weight = weight_at(rows, i)
        if weight == 0:
            continue
        copy_row(rows, i, row)
        square = kernel().squared_distance(row, run.centers + labels[i] * d, d, stats.exponent)
        chance = min(0.5 * size * (weight * square / stats.sse + weight / stats.weights[labels[i]] / k), 1.0)
        passed += chance
        if passed >= 1:
            passed -= 1
            weights[i] = weight / chance
    return weights
