# Rounding of counts.

from libc.stdint cimport int64_t


cdef inline int64_t ceil_div(int64_t count, int64_t size) noexcept nogil:
    """How many parts of `size` hold `count`."""
    return (count + size - 1) // size


cdef inline int64_t round_up(int64_t count, int64_t multiple) noexcept nogil:
    return ceil_div(count, multiple) * multiple
