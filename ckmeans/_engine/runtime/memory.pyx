"""Arenas: lists of aligned allocations."""

from libc.stdint cimport SIZE_MAX, uintptr_t
from libc.stdlib cimport calloc, free, malloc

from .context cimport NO_MEMORY, fail
from .system cimport os_forbid, os_prefer_huge_pages


cdef enum:
    HUGE_PAGE = 1 << 21  # bytes


cdef inline uintptr_t aligned_up(uintptr_t value, size_t alignment) noexcept nogil:
    return (value + alignment - 1) & ~(<uintptr_t>alignment - 1)


cdef void* extend(Arena* arena, int64_t count, size_t item_size, bint zeros) noexcept nogil:
    """Add an allocation: a link to the one before, padding, the items, and padding again."""
    if count < 0 or <size_t>count > SIZE_MAX // 2 // item_size:  # half leaves room for the padding
        fail(arena.context, NO_MEMORY)
        return NULL
    cdef size_t size = count * item_size
    cdef size_t alignment = HUGE_PAGE if size >= HUGE_PAGE and not zeros else CACHE_LINE
    cdef size_t padded_size = aligned_up(size, alignment)
    cdef size_t total = sizeof(void*) + alignment + padded_size
    cdef void** link = <void**>(calloc(total, 1) if zeros else malloc(total))
    if link == NULL:
        fail(arena.context, NO_MEMORY)
        return NULL
    link[0] = arena.newest
    arena.newest = link

    cdef char* after_link = <char*>(link + 1)
    cdef char* start = <char*>aligned_up(<uintptr_t>after_link, alignment)
    os_forbid(after_link, start - after_link)
    os_forbid(start + size, <char*>link + total - (start + size))
    if alignment == HUGE_PAGE:  # faulting small pages in takes longer than several iterations
        os_prefer_huge_pages(start, padded_size)
    return start


cdef void* allocate(Arena* arena, int64_t count, size_t item_size) noexcept nogil:
    """Room for `count` items, which are not initialised."""
    return extend(arena, count, item_size, zeros=False)


cdef void* allocate_zeros(Arena* arena, int64_t count, size_t item_size) noexcept nogil:
    """The same, filled with zeros. Pages that are never written take no memory."""
    return extend(arena, count, item_size, zeros=True)


cdef void release(Arena* arena) noexcept nogil:
    """Free all of an arena's memory. It can then be used again, but must not itself lie in that memory."""
    cdef void** link
    while arena.newest != NULL:
        link = <void**>arena.newest
        arena.newest = link[0]
        free(link)
