# Scores that carry their centre's number in their low bits.
#
# Scores that are not negative order as their bits do, so an integer minimum finds both the best and whose it is.
# A tag changes a score by a share of at most (mask + 1) * 2 * ROUNDOFF, which error_bounds.pxd allows for.

from libc.stdint cimport int32_t, int64_t

from ..runtime.simd cimport f_bits, i_and, i_max, i_min, i_or, i_set, vf, vi
from ..runtime.vectors cimport MAX_LANES


cdef inline int32_t tag_mask_for(int64_t count) noexcept nogil:
    """The low bits that can number `count` centres, and any vector of them."""
    cdef int32_t mask = MAX_LANES - 1
    while mask < count - 1:
        mask = 2 * mask + 1
    return mask


cdef inline vi tagged(vf score, vi score_bits, vi tag) noexcept nogil:
    """`score_bits` is the complement of the tag mask."""
    return i_or(i_and(f_bits(score), score_bits), tag)


cdef inline vi tag_of(vi score, int32_t tag_mask) noexcept nogil:
    return i_and(score, i_set(tag_mask))


cdef inline void keep_best_two(vi* first, vi* second, vi score) noexcept nogil:
    second[0] = i_min(second[0], i_max(first[0], score))
    first[0] = i_min(first[0], score)
