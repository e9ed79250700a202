# The Context that carries one call's thread count and status through the engine.

from libc.stdint cimport int64_t

from .system cimport os_read, os_swap


cdef enum Status:
    OK = 0
    NO_MEMORY = 1
    NOT_FINITE = 2  # a row holds NaN or infinity
    TOO_WIDE = 3  # a sum of rows overflowed float64
    STOPPED = 4  # by Ctrl-C or by an exception in Python code


cdef struct Context:
    int threads
    int64_t status  # sticky: once set, `run_tasks` does nothing, so test `failed` before using a result
    bint (*interrupted)(void* owner) noexcept nogil  # polled on the calling thread, or NULL
    void* owner
    double polled_at


cdef inline bint failed(Context* context) noexcept nogil:
    return os_read(&context.status) != OK


cdef inline void fail(Context* context, Status status) noexcept nogil:
    """Set the status, unless an earlier failure has."""
    if not failed(context):
        os_swap(&context.status, status)
