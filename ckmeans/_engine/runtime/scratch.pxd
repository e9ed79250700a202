# Scratch memory for each worker: many arrays in one allocation.
#
# A part has one function that carves its arrays from a Layout. It calls that once on `measuring_layout()`, to learn
# the size for `new_scratch`, and then in each task on `worker_layout`.

from libc.stdint cimport int32_t, int64_t, uint32_t

from .arithmetic cimport round_up
from .memory cimport CACHE_LINE, Arena, allocate


cdef struct Layout:
    char* start  # NULL while measuring
    int64_t used  # bytes


cdef struct Scratch:
    char* memory
    int64_t bytes_per_worker


cdef inline Layout measuring_layout() noexcept nogil:
    return Layout(start=NULL, used=0)


cdef inline void* carve(Layout* layout, int64_t count, int64_t item_size) noexcept nogil:
    """The next `count` items, on cache lines of their own."""
    cdef void* items = NULL
    if layout.start != NULL:
        items = layout.start + layout.used
    layout.used += round_up(count * item_size, CACHE_LINE)
    return items


cdef inline int32_t* carve_int32s(Layout* layout, int64_t count) noexcept nogil:
    return <int32_t*>carve(layout, count, sizeof(int32_t))


cdef inline uint32_t* carve_masks(Layout* layout, int64_t count) noexcept nogil:
    return <uint32_t*>carve(layout, count, sizeof(uint32_t))


cdef inline float* carve_floats(Layout* layout, int64_t count) noexcept nogil:
    return <float*>carve(layout, count, sizeof(float))


cdef inline double* carve_doubles(Layout* layout, int64_t count) noexcept nogil:
    return <double*>carve(layout, count, sizeof(double))


cdef inline Scratch new_scratch(Arena* arena, Layout measured) noexcept nogil:
    return Scratch(memory=<char*>allocate(arena, arena.context.threads, measured.used), bytes_per_worker=measured.used)


cdef inline Layout worker_layout(Scratch scratch, int worker) noexcept nogil:
    return Layout(start=scratch.memory + worker * scratch.bytes_per_worker, used=0)
