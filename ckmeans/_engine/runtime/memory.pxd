# Memory by type and count, from arenas. An arena is freed at once, so no path through a function can leak a part.
#
# Memory is aligned to a cache line and lasts until `release`. Where there is not enough, or the size in bytes would
# overflow, the result is NULL and the arena's context fails: allocate all that is needed, then test `failed` once.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from .context cimport Context


cdef enum:
    CACHE_LINE = 64  # bytes


cdef struct Arena:
    Context* context
    void* newest  # allocation, which links to the one before it; or NULL


cdef void* allocate(Arena* arena, int64_t count, size_t item_size) noexcept nogil
cdef void* allocate_zeros(Arena* arena, int64_t count, size_t item_size) noexcept nogil
cdef void release(Arena* arena) noexcept nogil


cdef inline Arena new_arena(Context* context) noexcept nogil:
    return Arena(context=context, newest=NULL)


cdef inline double* new_doubles(Arena* arena, int64_t count) noexcept nogil:
    return <double*>allocate(arena, count, sizeof(double))


cdef inline float* new_floats(Arena* arena, int64_t count) noexcept nogil:
    return <float*>allocate(arena, count, sizeof(float))


cdef inline int32_t* new_int32s(Arena* arena, int64_t count) noexcept nogil:
    return <int32_t*>allocate(arena, count, sizeof(int32_t))


cdef inline int64_t* new_int64s(Arena* arena, int64_t count) noexcept nogil:
    return <int64_t*>allocate(arena, count, sizeof(int64_t))


cdef inline char* new_flags(Arena* arena, int64_t count) noexcept nogil:
    return <char*>allocate(arena, count, sizeof(char))


cdef inline void copy_doubles(double* out, const double* values, int64_t count) noexcept nogil:
    memcpy(out, values, count * sizeof(double))


cdef inline void zero_doubles(double* out, int64_t count) noexcept nogil:
    memset(out, 0, count * sizeof(double))
