# Random numbers that are the same on every platform: Steele, Lea and Flood's SplitMix64.

from libc.stdint cimport int64_t, uint64_t


cdef inline uint64_t scrambled(uint64_t z) noexcept nogil:
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """A number in [0, 1)."""
    state[0] += 0x9E3779B97F4A7C15ULL
    return <double>(scrambled(state[0]) >> 11) / <double>(1ULL << 53)  # its 53 leading bits


cdef inline int64_t draw(const double* running_total, int64_t n, uint64_t* state) noexcept nogil:
    """An index below n, as likely as its share of the total, which must be positive."""
    cdef double target = uniform(state) * running_total[n - 1]
    cdef int64_t low = 0
    cdef int64_t high = n - 1
    cdef int64_t middle
    while low < high:
        middle = (low + high) // 2
        if running_total[middle] > target:
            high = middle
        else:
            low = middle + 1
    return low
