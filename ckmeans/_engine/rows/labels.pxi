# Where the paths put their labels, a leaf of 64 rows at a time, and how they are tagged while they are chosen.

cdef enum:
    LEAF = 64

cdef int32_t NOBODY = -1

# The filters work in float32, in a frame where rows are about 1 apart. A row or centre far outside it, or NaN,
# is wild: it is given a stand-in that yields scores above TAME_SCORE, and no such score decides anything.
cdef float TAME_SCORE = 1e29
cdef float ROUNDOFF = 2.0 ** -24


cdef struct Labels:
    # Either `out` is set, and nothing is remembered, or the others are. They are in the block's order, padded.
    int32_t* out
    const int64_t* index  # each row's place in `out`, or NULL
    int32_t* now
    int32_t* before  # from the start of each leaf, the labels that its moved rows had
    bint blank  # there are no labels yet, so moves need no noting
    uint64_t* moved  # a bit for each row, by the last step


cdef inline void commit(Labels* labels, const Rows* rows, int64_t start, const int32_t* fresh) noexcept nogil:
    """Take the labels of the leaf that begins at `start`."""
    cdef int64_t i, count = min(<int64_t>LEAF, rows.n - start)
    cdef uint64_t same = 0
    if labels.out != NULL:
        if labels.index == NULL and count == LEAF:
            memcpy(labels.out + start, fresh, 4 * LEAF)
        else:
            for i in range(count):
                labels.out[start + i if labels.index == NULL else labels.index[start + i]] = fresh[i]
        return
    if labels.blank:
        memcpy(labels.now + start, fresh, 4 * LEAF)
        return
    cdef int32_t* now = labels.now + start
    cdef int32_t* before = labels.before + start
    for i from 0 <= i < LEAF by LANES:
        same |= <uint64_t>i_eq(i_load(fresh + i), i_load(now + i)) << i
    labels.moved[start // LEAF] = ~same & (~<uint64_t>0 >> (LEAF - count))
    if ~same:
        for i from 0 <= i < LEAF by LANES:
            before += i_store_masked(before, <unsigned>(~same >> i) & all_lanes(), i_load(now + i))
            i_store(now + i, i_load(fresh + i))


cdef inline int32_t tag_mask(int64_t count) noexcept nogil:
    """The low bits of a score that can number `count` centres.

    Scores that are not negative order as their bits do, so an integer minimum finds both the best and whose it is.
    A tag changes a score by a share of at most (mask + 1) * 2 * ROUNDOFF.
    """
    cdef int32_t mask = 15
    while mask < count - 1:
        mask = 2 * mask + 1
    return mask


cdef inline vi tagged(vf score, vi keep, vi tag) noexcept nogil:
    return i_or(i_and(f_bits(score), keep), tag)


cdef inline void keep_best_two(vi* first, vi* second, vi score) noexcept nogil:
    second[0] = i_min(second[0], i_max(first[0], score))
    first[0] = i_min(first[0], score)


cdef inline vf f_where(unsigned mask, vf a, vf b) noexcept nogil:
    return f_of_bits(i_where(mask, f_bits(a), f_bits(b)))


cdef inline vi lane_numbers() noexcept nogil:
    cdef int32_t numbers[16]
    cdef int lane
    for lane in range(16):
        numbers[lane] = lane
    return i_load(numbers)


cdef inline unsigned all_lanes() noexcept nogil:
    return (1u << LANES) - 1


cdef inline vi i_lookup(const int32_t* table, int64_t size, vi places) noexcept nogil:
    """A gather that is quicker for a small table, which must have room for a whole vector."""
    return i_permute(i_load(table), places) if size <= LANES else i_gather(table, places)


cdef inline vf f_lookup(const float* table, int64_t size, vi places) noexcept nogil:
    return f_of_bits(i_lookup(<const int32_t*>table, size, places))
