# The thread pool, and the Team that carries one call's threads and status through the engine.

from libc.stdint cimport int64_t

from .system cimport os_read, os_swap


cdef enum Status:
    OK = 0
    NO_MEMORY = 1
    NOT_FINITE = 2  # a row holds NaN or infinity
    TOO_WIDE = 3  # a sum of rows overflowed float64
    STOPPED = 4  # by Ctrl-C or by an exception in Python code


cdef enum:
    MAX_THREADS = 256


cdef struct Team:
    int threads
    int64_t status  # sticky: once set, `run` does nothing, so test `failed` before using a result
    bint (*interrupted)(void* owner) noexcept nogil  # polled on the calling thread, or NULL
    void* owner
    double polled_at


# `worker` is below `team.threads`, and no two tasks run with the same one at once: it indexes scratch memory.
ctypedef void (*Task)(void* job, int64_t task, int worker) noexcept nogil

cdef Team new_team(int threads) noexcept nogil
cdef void run(Team* team, Task task, void* job, int64_t tasks, double nanoseconds) noexcept nogil
cdef bint given_up(Team* team, int worker) noexcept nogil
cdef void* take(Team* team, void** arena, size_t size) noexcept nogil
cdef void release(void** arena) noexcept nogil


cdef inline bint failed(Team* team) noexcept nogil:
    return os_read(&team.status) != OK


cdef inline void fail(Team* team, Status status) noexcept nogil:
    if not failed(team):
        os_swap(&team.status, status)
