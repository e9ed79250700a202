# Rows listed by their labels.

from libc.stdint cimport int32_t, int64_t

from .._engine.rows.views cimport Rows, index_of
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport Arena, allocate_zeros, new_int64s
from .samples cimport listed_rows


cdef struct Buckets:
    int64_t count
    int64_t* starts  # count + 1 places in `members`
    int64_t* members  # numbers of rows in `Rows.data`, in their order within each bucket


cdef inline Buckets new_buckets(Arena* arena, const Rows* rows, const int32_t* labels, int64_t count) noexcept nogil:
    """`labels` is indexed like `Rows.data`."""
    cdef int64_t* ends = <int64_t*>allocate_zeros(arena, count + 2, sizeof(int64_t))
    cdef Buckets buckets = Buckets(count=count, starts=ends, members=new_int64s(arena, rows.n))
    cdef int64_t i, row
    if failed(arena.context):
        return buckets
    for i in range(rows.n):
        ends[labels[index_of(rows, i)] + 2] += 1
    for i in range(count):
        ends[i + 2] += ends[i + 1]
    for i in range(rows.n):  # each bucket's start moves up to its end, which is the next one's start
        row = index_of(rows, i)
        buckets.members[ends[labels[row] + 1]] = row
        ends[labels[row] + 1] += 1
    return buckets


cdef inline int64_t bucket_size(const Buckets* buckets, int64_t bucket) noexcept nogil:
    return buckets.starts[bucket + 1] - buckets.starts[bucket]


cdef inline Rows rows_in_bucket(Rows rows, const Buckets* buckets, int64_t bucket) noexcept nogil:
    return listed_rows(rows, buckets.members + buckets.starts[bucket], bucket_size(buckets, bucket))
