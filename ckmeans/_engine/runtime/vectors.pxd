# Vector operations that are the same few calls of simd.h on every instruction set.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from .simd cimport (
    LANES, count_bits, d_load, d_set, d_store, f_add, f_bits, f_max, f_of_bits, f_of_doubles, f_store, i_add, i_eq,
    i_evens, i_gather, i_load, i_odds, i_permute, i_set, i_store, i_where, lowest_bit, vd, vf, vi,
)


cdef enum:
    MAX_LANES = 16  # of a vf or a vi on any instruction set: the size of an array with an item for each lane
    DOUBLE_LANES = 8  # of a vd on all of them
    MASK_BITS = 64  # of a uint64_t, in which the masks of several vectors are joined


cdef inline unsigned all_lanes() noexcept nogil:
    return (1u << LANES) - 1


cdef inline unsigned first_lanes(int64_t count) noexcept nogil:
    """A mask of the first `count` lanes, or of all if they are fewer. `count` must not be negative."""
    return all_lanes() >> max(0, LANES - count)


cdef inline vi lane_numbers() noexcept nogil:
    cdef int32_t numbers[MAX_LANES]
    cdef int lane
    for lane in range(MAX_LANES):
        numbers[lane] = lane
    return i_load(numbers)


cdef inline vi numbers_from(int64_t first) noexcept nogil:
    return i_add(lane_numbers(), i_set(<int32_t>first))


cdef inline vf f_where(unsigned mask, vf a, vf b) noexcept nogil:
    return f_of_bits(i_where(mask, f_bits(a), f_bits(b)))


cdef inline float f_first(vf a) noexcept nogil:
    cdef float lanes[MAX_LANES]
    f_store(lanes, a)
    return lanes[0]


cdef inline vf f_folded(vd a) noexcept nogil:
    """A vector whose lanes have the same sum, to rounding."""
    cdef double lanes[DOUBLE_LANES]
    cdef vd halves[2]  # of the widest vf
    cdef int lane
    halves[0] = a
    halves[1] = d_set(0)
    if LANES < DOUBLE_LANES:
        d_store(lanes, a)
        for lane in range(DOUBLE_LANES // 2):
            lanes[lane] += lanes[lane + DOUBLE_LANES // 2]
        halves[0] = d_load(lanes)
    return f_of_doubles(halves)


cdef inline vi i_lookup(const int32_t* table, int64_t size, vi places) noexcept nogil:
    """A gather that is quicker for a small table, which must have room for a whole vector."""
    return i_permute(i_load(table), places) if size <= LANES else i_gather(table, places)


cdef inline vf f_lookup(const float* table, int64_t size, vi places) noexcept nogil:
    return f_of_bits(i_lookup(<const int32_t*>table, size, places))


cdef inline void i_scatter(int32_t* out, const int32_t* places, vi values) noexcept nogil:
    """Store each lane at its place. That is quickest where the places follow each other."""
    cdef int32_t lanes[MAX_LANES]
    cdef int lane
    if i_eq(i_load(places), numbers_from(places[0])) == all_lanes():
        i_store(out + places[0], values)
        return
    i_store(lanes, values)
    for lane in range(LANES):
        out[places[lane]] = lanes[lane]


cdef inline void f_scatter(float* out, const int32_t* places, vf values) noexcept nogil:
    i_scatter(<int32_t*>out, places, f_bits(values))


cdef inline void reduce_pairs(vf* vectors, int pairs, bint maximum) noexcept nogil:
    cdef vf even, odd
    cdef int i
    for i in range(pairs):
        even = f_of_bits(i_evens(f_bits(vectors[2 * i]), f_bits(vectors[2 * i + 1])))
        odd = f_of_bits(i_odds(f_bits(vectors[2 * i]), f_bits(vectors[2 * i + 1])))
        vectors[i] = f_max(even, odd) if maximum else f_add(even, odd)


cdef inline vf reduce_each(vf* vectors, bint maximum) noexcept nogil:
    reduce_pairs(vectors, LANES // 2, maximum)  # written out, so that the compiler unrolls each
    reduce_pairs(vectors, LANES // 4, maximum)
    reduce_pairs(vectors, LANES // 8, maximum)
    reduce_pairs(vectors, LANES // 16, maximum)
    return vectors[0]


cdef inline vf sum_of_each(vf* vectors) noexcept nogil:
    """The sums of LANES vectors, in a lane for each. It overwrites them."""
    return reduce_each(vectors, maximum=False)


cdef inline vf max_of_each(vf* vectors) noexcept nogil:
    """The same for their largest lanes."""
    return reduce_each(vectors, maximum=True)


cdef inline int pop_lowest_bit(uint64_t* mask) noexcept nogil:
    """Clear the lowest bit of a mask that is not 0, and return its number."""
    cdef int bit = lowest_bit(mask[0])
    mask[0] &= mask[0] - 1
    return bit


cdef inline int count_bits64(uint64_t mask) noexcept nogil:
    return count_bits(<uint32_t>mask) + count_bits(<uint32_t>(mask >> 32))
