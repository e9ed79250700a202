# Where the filters put their labels, a leaf of 64 rows at a time, and the record of which rows moved.

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from ..runtime.arithmetic cimport ceil_div, round_up
from ..runtime.memory cimport Arena, allocate, new_int32s
from ..runtime.simd cimport LANES, i_eq, i_load, i_store, i_store_masked
from ..runtime.vectors cimport all_lanes, count_bits64
from .views cimport Rows


cdef enum:
    LEAF = 64  # rows: a bit for each in a uint64_t
    NO_LABEL = -1


cdef struct Labels:
    # Either `out` is set, and nothing is remembered, or the other arrays are: in the block's order, in whole leaves.
    int32_t* out
    const int64_t* index  # each row's place in the caller's array, or NULL
    int32_t* current
    int32_t* previous  # from the start of each leaf, the labels that its moved rows had
    uint64_t* moved  # for each leaf, a bit for each row whose label the last step changed
    bint first_step  # there are no labels yet, so moves need no record


cdef inline Labels labels_into(int32_t* out, const Rows* rows) noexcept nogil:
    """For one assignment."""
    return Labels(out=out, index=rows.index, current=NULL, previous=NULL, moved=NULL, first_step=True)


cdef inline Labels new_labels(Arena* arena, const Rows* rows) noexcept nogil:
    """For many steps. Until the first, `current` may be borrowed as room for a uint64_t for each row."""
    cdef int64_t room = round_up(rows.n, LEAF)
    cdef Labels labels = labels_into(NULL, rows)
    labels.current = new_int32s(arena, 2 * room)
    if labels.current != NULL:
        labels.previous = labels.current + room
    labels.moved = <uint64_t*>allocate(arena, ceil_div(rows.n, LEAF), sizeof(uint64_t))
    return labels


cdef inline Labels labels_from(const Labels* labels, int64_t start) noexcept nogil:
    """Those of the rows from the start of a leaf on, in a block that has an index."""
    cdef Labels rest = labels[0]
    rest.index += start
    if labels.out == NULL:
        rest.current += start
        rest.previous += start
        rest.moved += start // LEAF
    return rest


cdef inline uint64_t rows_in_leaf(int64_t n, int64_t start) noexcept nogil:
    """A bit for each row of the leaf that begins at `start`. Only the last leaf has fewer than all."""
    return ~<uint64_t>0 >> max(0, start + LEAF - n)


cdef inline void export_leaf(const Labels* labels, int64_t n, int64_t start, const int32_t* fresh) noexcept nogil:
    cdef int64_t i
    cdef int64_t count = min(<int64_t>LEAF, n - start)
    if labels.index != NULL:
        for i in range(count):
            labels.out[labels.index[start + i]] = fresh[i]
    elif count == LEAF:  # a fixed size is copied in place, without a call
        memcpy(labels.out + start, fresh, LEAF * sizeof(int32_t))
    else:
        memcpy(labels.out + start, fresh, count * sizeof(int32_t))


cdef inline void record_moves(const Labels* labels, int64_t n, int64_t start, const int32_t* fresh) noexcept nogil:
    cdef int32_t* current = labels.current + start
    cdef int32_t* previous = labels.previous + start
    cdef uint64_t same = 0
    cdef int64_t i
    for i from 0 <= i < LEAF by LANES:
        same |= <uint64_t>i_eq(i_load(fresh + i), i_load(current + i)) << i
    labels.moved[start // LEAF] = ~same & rows_in_leaf(n, start)
    if ~same:
        for i from 0 <= i < LEAF by LANES:
            previous += i_store_masked(previous, <unsigned>(~same >> i) & all_lanes(), i_load(current + i))
            i_store(current + i, i_load(fresh + i))


cdef inline void store_leaf(const Labels* labels, int64_t n, int64_t start, const int32_t* fresh) noexcept nogil:
    """Take the labels of the leaf that begins at `start`, in a block of n rows."""
    if labels.out != NULL:
        export_leaf(labels, n, start, fresh)
    elif labels.first_step:
        memcpy(labels.current + start, fresh, LEAF * sizeof(int32_t))
    else:
        record_moves(labels, n, start, fresh)


cdef inline void keep_leaves(const Labels* labels, int64_t start, int64_t count) noexcept nogil:
    """Note that `count` rows from the start of a leaf keep their labels."""
    memset(labels.moved + start // LEAF, 0, ceil_div(count, LEAF) * sizeof(uint64_t))


cdef inline int64_t estimate_moves(const Labels* labels, int64_t n) noexcept nogil:
    """How many rows the last step moved, judged from up to 64 leaves."""
    cdef int64_t leaves = ceil_div(n, LEAF)
    cdef int64_t step = leaves // 64 + 1
    cdef int64_t i
    cdef int64_t count = 0
    for i in range(leaves // step):
        count += count_bits64(labels.moved[i * step])
    return count * step
