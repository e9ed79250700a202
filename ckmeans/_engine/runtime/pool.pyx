"""A small thread pool.

Workers claim tasks from a counter and the caller works too. Idle workers spin briefly, then sleep.
A fork forgets them. A small job, or one that finds the pool busy, runs on the calling thread.
"""

from libc.stdint cimport int64_t

from .context cimport OK, STOPPED, fail, failed
from .system cimport (
    os_add, os_after_fork, os_bell, os_bell_init, os_lock, os_pause, os_read, os_ring, os_seconds, os_spawn, os_swap,
    os_unlock, os_wait, os_yield,
)

cdef double NANOSECONDS_PER_THREAD = 7e3  # less work than this for each thread costs more to hand over than it saves
cdef double SPIN_SECONDS = 200e-6  # spans the serial part of an iteration; waking a sleeper takes about 50 µs
cdef double POLL_SECONDS = 0.05  # polling takes the GIL, and Ctrl-C should act within half a second


cdef enum:
    MAX_THREADS = 256


cdef struct Worker:
    int64_t calls  # the caller counts this up to summon the worker
    int64_t asleep
    int64_t claimed  # the next task in this worker's share
    os_bell bell
    char keep_off_the_next_cache_line[64]


cdef struct Pool:
    int64_t busy  # held by the one caller whose job this is
    int64_t open  # workers may read the job only while this is set
    int64_t inside  # workers that may be reading it
    int started
    int threads
    Context* context
    Task task
    void* job
    int64_t tasks


cdef Pool pool
cdef Worker workers[MAX_THREADS]  # the caller is number 0
cdef int64_t default_threads = 1


cdef void forget_workers() noexcept nogil:
    pool.busy = pool.open = pool.inside = 0
    pool.started = 1


forget_workers()
os_after_fork(forget_workers)


def set_default_threads(int threads):
    """Set how many threads a context gets when it asks for 0."""
    os_swap(&default_threads, threads)


cdef Context new_context(int threads) noexcept nogil:
    cdef Context context
    context.threads = min(threads if threads > 0 else <int>os_read(&default_threads), <int>MAX_THREADS)
    context.status = OK
    context.interrupted = NULL
    context.owner = NULL
    context.polled_at = 0
    return context


cdef void poll(Context* context) noexcept nogil:
    if context.interrupted == NULL:
        return
    cdef double now = os_seconds()
    if context.polled_at == 0:
        context.polled_at = now
    elif now - context.polled_at > POLL_SECONDS:
        context.polled_at = now
        if context.interrupted(context.owner):
            fail(context, STOPPED)


cdef bint should_stop(Context* context, int worker) noexcept nogil:
    """For a task that may run long to ask now and then, so that it heeds Ctrl-C."""
    if worker == 0 and not failed(context):
        poll(context)
    return failed(context)


cdef void claim_tasks(int worker) noexcept nogil:
    """Do one's own share, whose rows may still be in this core's cache, and then help with the others'."""
    cdef int64_t turn, share, task, stop
    for turn in range(pool.threads):
        share = (worker + turn) % pool.threads
        stop = (share + 1) * pool.tasks // pool.threads
        while os_read(&workers[share].claimed) < stop and not failed(pool.context):
            task = os_add(&workers[share].claimed, 1)
            if task < stop:
                pool.task(pool.job, task, worker)
            if worker == 0:
                poll(pool.context)


cdef void await_call(Worker* me, int64_t answered) noexcept nogil:
    cdef double until = os_seconds() + SPIN_SECONDS
    while os_read(&me.calls) == answered and os_seconds() < until:
        os_pause()
    if os_read(&me.calls) != answered:
        return
    os_lock(&me.bell)
    os_swap(&me.asleep, 1)
    while os_read(&me.calls) == answered:
        os_wait(&me.bell)
    os_swap(&me.asleep, 0)
    os_unlock(&me.bell)


cdef void serve(void* seat) noexcept nogil:
    cdef Worker* me = <Worker*>seat
    cdef int number = <int>(me - &workers[0])
    cdef int64_t answered = 0
    while True:
        await_call(me, answered)
        answered = os_read(&me.calls)
        os_add(&pool.inside, 1)
        if os_read(&pool.open) and number < pool.threads:  # a late worker may meet a later, smaller job
            claim_tasks(number)
        os_add(&pool.inside, -1)


cdef int start_workers(int threads) noexcept nogil:
    """Return how many of `threads` there are: the OS may refuse some."""
    cdef Worker* worker
    while pool.started < threads:
        worker = &workers[pool.started]
        worker.calls = worker.asleep = 0
        os_bell_init(&worker.bell)
        if not os_spawn(serve, worker):
            break
        pool.started += 1
    return min(threads, pool.started)


cdef void run_tasks(Context* context, Task task, void* job, int64_t tasks, double nanoseconds) noexcept nogil:
    """Call `task` for each number below `tasks`. `nanoseconds` is a rough guess at their total time."""
    cdef int threads = <int>min(<double>context.threads, <double>tasks, nanoseconds / NANOSECONDS_PER_THREAD)
    cdef int64_t i
    if threads < 2 or os_swap(&pool.busy, 1):
        for i in range(tasks):
            if failed(context):
                return
            task(job, i, 0)
            if nanoseconds > 1e3:
                poll(context)
        return

    pool.threads = start_workers(threads)
    pool.context, pool.task, pool.job, pool.tasks = context, task, job, tasks
    for i in range(pool.threads):
        workers[i].claimed = i * tasks // pool.threads
    os_swap(&pool.open, 1)
    for i in range(1, pool.threads):
        os_add(&workers[i].calls, 1)
        if os_read(&workers[i].asleep):
            os_lock(&workers[i].bell)
            os_ring(&workers[i].bell)
            os_unlock(&workers[i].bell)
    claim_tasks(0)
    os_swap(&pool.open, 0)
    i = 0
    while os_read(&pool.inside):
        i += 1
        if i < 2000:
            os_pause()
        else:
            os_yield()
            should_stop(context, 0)
    os_swap(&pool.busy, 0)
