# Small arithmetic that several parts need.

from libc.math cimport frexp
from libc.stdint cimport int64_t


cdef inline int64_t ceil_div(int64_t count, int64_t size) noexcept nogil:
    """How many parts of `size` hold `count`."""
    return (count + size - 1) // size


cdef inline int64_t round_up(int64_t count, int64_t multiple) noexcept nogil:
    return ceil_div(count, multiple) * multiple


cdef inline int exponent_of(double value) noexcept nogil:
    """The e for which 2 ** (e - 1) <= |value| < 2 ** e, or 0 for 0."""
    cdef int exponent
    frexp(value, &exponent)
    return exponent
