# The thread pool.

from libc.stdint cimport int64_t

from .context cimport Context

# `worker` is below `context.threads`, and no two tasks run with the same one at once: it indexes scratch memory.
ctypedef void (*Task)(void* job, int64_t task, int worker) noexcept nogil

cdef Context new_context(int threads) noexcept nogil
cdef void run_tasks(Context* context, Task task, void* job, int64_t tasks, double nanoseconds) noexcept nogil
cdef bint should_stop(Context* context, int worker) noexcept nogil
