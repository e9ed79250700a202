# The passes of the mini-batch update over one running mean. None of them gives other bits on another CPU.

from libc.math cimport fabs, ldexp, sqrt
from libc.stdint cimport int32_t, int64_t

from ..runtime.memory cimport zero_doubles
from ..runtime.simd cimport prefetch_far
from ..runtime.vectors cimport DOUBLE_LANES
from .batch cimport Mean, RunningMeans
from .dtypes cimport FLOAT32, FLOAT64, DType, itemsize, load_float, store_value
from .exact cimport squared_between, squared_length
from .loaders cimport widen_values


cdef enum:
    RUN_COLUMNS = 64  # between prefetches: a loop that holds one is not vectorised
    COLUMNS_AHEAD = 1024  # beyond the next page, where the CPU stops fetching by itself


cdef extern from *:
    const double FLOAT32_ROUNDING "2e-7"  # between a running mean and the centre that follows from it
    const double FLOAT32_UNDERFLOW "2e-45"


cdef inline void* center_of(const RunningMeans* running, int64_t c) noexcept nogil:
    return <char*>running.centers + c * running.d * itemsize(running.dtype)


cdef inline double length_of(const double* mean, int64_t d) noexcept nogil:
    return sqrt(squared_length(mean, FLOAT64, d, 1, 0))


cdef inline bint strays(const double* mean, const void* center, DType dtype, int64_t d, double length) noexcept nogil:
    """Whether the centre, times `length`, differs from the mean by more than rounding."""
    cdef int64_t start, j
    cdef int64_t strayed = False
    for start from 0 <= start < d by RUN_COLUMNS:
        for j from start + COLUMNS_AHEAD <= j < start + COLUMNS_AHEAD + RUN_COLUMNS by DOUBLE_LANES:
            prefetch_far(mean + j)
            prefetch_far(<const char*>center + j * itemsize(dtype))
        for j in range(start, min(d, start + RUN_COLUMNS)):
            strayed |= (
                fabs(load_float(center, dtype, j) * length - mean[j])
                > FLOAT32_ROUNDING * fabs(mean[j]) + FLOAT32_UNDERFLOW
            )
    return strayed


cdef inline void follow_center(const RunningMeans* running, int64_t c) noexcept nogil:
    if running.centers == <void*>running.means:
        return
    cdef int64_t d = running.d
    cdef double* mean = running.means + c * d
    cdef const void* center = center_of(running, c)
    cdef double length = length_of(mean, d) if running.spherical else 1
    if running.dtype == FLOAT32:
        if strays(mean, center, FLOAT32, d, length):
            widen_values(center, FLOAT32, d, mean)
    elif strays(mean, center, FLOAT64, d, length):
        widen_values(center, FLOAT64, d, mean)


cdef inline double square_from_mean(const RunningMeans* running, int64_t c, Mean other, int exponent) noexcept nogil:
    cdef double* mean = running.means + c * running.d
    if other.columns == NULL:
        return squared_between(mean, other.values, running.d, exponent)
    cdef double scale = ldexp(1, -exponent // 2)
    cdef double gap
    cdef double square = 0
    cdef int64_t at
    for at in range(other.size):
        gap = mean[other.columns[at]] * scale - other.values[at] * scale
        square += gap * gap
        other.spare[at] = mean[other.columns[at]]
        mean[other.columns[at]] = 0
    square += squared_length(mean, FLOAT64, running.d, scale, 0)
    for at in range(other.size):
        mean[other.columns[at]] = other.spare[at]
    return square


cdef inline void store_center(const double* mean, int64_t d, double factor, DType dtype, void* center) noexcept nogil:
    cdef int64_t j
    for j in range(d):
        store_value(center, dtype, j, mean[j] * factor)


cdef inline void place_center(const RunningMeans* running, int64_t c) noexcept nogil:
    """Rows that cancel are equally near any direction, so their centre stays."""
    if running.centers == <void*>running.means:
        return
    cdef const double* mean = running.means + c * running.d
    cdef double length = length_of(mean, running.d) if running.spherical else 1
    if length == 0:
        return
    if running.dtype == FLOAT32:
        store_center(mean, running.d, 1 / length, FLOAT32, center_of(running, c))
    else:
        store_center(mean, running.d, 1 / length, FLOAT64, center_of(running, c))


cdef inline void fold_sparse(const RunningMeans* running, int64_t c, Mean other, double share) noexcept nogil:
    """As the dense mean would be. A float32 centre is moved in the same pass, unless it needs the mean's length."""
    cdef int64_t d = running.d
    cdef double* mean = running.means + c * d
    cdef float* center = <float*>center_of(running, c)
    cdef int64_t j, at
    for at in range(other.size):
        j = other.columns[at]
        other.spare[at] = mean[j] + share * (other.values[at] - mean[j])
    if running.dtype == FLOAT32 and not running.spherical:
        for j in range(d):
            mean[j] -= share * mean[j]
            center[j] = <float>mean[j]
        for at in range(other.size):
            mean[other.columns[at]] = other.spare[at]
            center[other.columns[at]] = <float>other.spare[at]
    else:
        for j in range(d):
            mean[j] -= share * mean[j]
        for at in range(other.size):
            mean[other.columns[at]] = other.spare[at]
        place_center(running, c)


cdef inline void fold(const RunningMeans* running, int64_t c, Mean other, double weight) noexcept nogil:
    if weight == 0:
        return
    cdef int64_t d = running.d
    cdef double* mean = running.means + c * d
    cdef int64_t j
    if running.counts[c] == 0:
        zero_doubles(mean, d)
    running.counts[c] += weight
    cdef double share = weight / running.counts[c]
    if other.columns != NULL:
        fold_sparse(running, c, other, share)
        return
    for j in range(d):
        mean[j] += share * (other.values[j] - mean[j])
    place_center(running, c)


cdef inline void sketch(
    const double* values, int64_t d, const double* signs, const int32_t* offsets, int64_t width, double* out
) noexcept nogil:
    cdef const double* run_signs
    cdef int64_t j
    cdef int64_t start = 0
    zero_doubles(out, width)
    while start < d:
        run_signs = signs + offsets[start // width]
        for j in range(min(width, d - start)):
            out[j] += values[start + j] * run_signs[j]
        start += width
