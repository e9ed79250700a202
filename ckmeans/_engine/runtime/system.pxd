# Declarations for os.h.

from libc.stdint cimport int64_t


cdef extern from "os.h" nogil:
    ctypedef struct os_bell:
        pass

    void os_bell_init(os_bell* bell)
    void os_lock(os_bell* bell)
    void os_unlock(os_bell* bell)
    void os_wait(os_bell* bell)
    void os_ring(os_bell* bell)
    bint os_spawn(void (*body)(void*) noexcept nogil, void* arg)
    void os_after_fork(void (*reset)() noexcept nogil)
    void os_yield()
    void os_pause()
    double os_seconds()
    void os_prefer_huge_pages(void* start, size_t size)
    void os_forbid(void* start, size_t size)
    int64_t os_add(int64_t* cell, int64_t value)
    int64_t os_swap(int64_t* cell, int64_t value)
    int64_t os_read(int64_t* cell)
    bint os_has_avx2()
    bint os_has_avx_vnni()
    bint os_has_avx512()
    bint os_has_neon()
    bint os_has_neon_dot()
