"""A small thread pool.

Workers claim tasks from a counter and the caller works too. Idle workers spin briefly, then sleep.
A fork forgets them. A small job, or one that finds the pool busy, runs on the calling thread.
"""

from libc.stdint cimport int64_t

from .context cimport OK, STOPPED, fail, failed
from .memory cimport CACHE_LINE
from .system cimport (
    os_add, os_after_fork, os_bell, os_bell_init, os_lock, os_pause, os_read, os_ring, os_seconds, os_spawn, os_swap,
    os_unlock, os_wait, os_yield,
)

cdef double NANOSECONDS_PER_THREAD = 7e3  # less work than this for each thread costs more to hand over than it saves
cdef double SPIN_SECONDS = 200e-6  # spans the serial part of an iteration; waking a sleeper takes about 50 µs
cdef double MIN_POLLED_NANOSECONDS = 1e3  # in a shorter job, reading the clock would show
cdef double POLL_SECONDS = 0.05  # polling takes the GIL, and Ctrl-C should act within half a second


cdef enum:
    MAX_THREADS = 256
    PAUSES_BEFORE_YIELD = 2000  # tens of microseconds: a worker that takes longer may have lost its core


cdef struct Worker:
    int64_t calls  # the caller counts this up to summon the worker
    int64_t asleep
    int64_t claimed  # the next task in this worker's share
    os_bell bell
    char keep_off_the_next_cache_line[CACHE_LINE]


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
    pool.busy = False
    pool.open = False
    pool.inside = 0
    pool.started = 1


forget_workers()
os_after_fork(forget_workers)


def set_default_threads(int threads):
    """Set how many threads a context gets when it asks for 0."""
    os_swap(&default_threads, threads)


cdef Context new_context(int threads) noexcept nogil:
    """For a call on so many threads, or with 0 on the default number."""
    if threads <= 0:
        threads = <int>os_read(&default_threads)
    return Context(threads=min(threads, <int>MAX_THREADS), status=OK, interrupted=NULL, owner=NULL, polled_at=0)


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


cdef void serve(void* argument) noexcept nogil:
    cdef Worker* me = <Worker*>argument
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
        worker.calls = 0
        worker.asleep = False
        os_bell_init(&worker.bell)
        if not os_spawn(serve, worker):
            break
        pool.started += 1
    return min(threads, pool.started)


cdef void summon(Worker* worker) noexcept nogil:
    os_add(&worker.calls, 1)
    if os_read(&worker.asleep):
        os_lock(&worker.bell)
        os_ring(&worker.bell)
        os_unlock(&worker.bell)


cdef void await_workers(Context* context) noexcept nogil:
    cdef int pauses = 0
    while os_read(&pool.inside):
        if pauses < PAUSES_BEFORE_YIELD:
            pauses += 1
            os_pause()
        else:
            os_yield()
            should_stop(context, 0)


cdef void run_tasks(Context* context, Task task, void* job, int64_t tasks, double nanoseconds) noexcept nogil:
    """Call `task` for each number below `tasks`. `nanoseconds` is a rough guess at their total time."""
    cdef int threads = <int>min(<double>context.threads, <double>tasks, nanoseconds / NANOSECONDS_PER_THREAD)
    cdef int64_t i
    if threads < 2 or os_swap(&pool.busy, True):
        for i in range(tasks):
            if failed(context):
                return
            task(job, i, 0)
            if nanoseconds > MIN_POLLED_NANOSECONDS:
                poll(context)
        return

    pool.threads = start_workers(threads)
    pool.context = context
    pool.task = task
    pool.job = job
    pool.tasks = tasks
    for i in range(pool.threads):
        workers[i].claimed = i * tasks // pool.threads
    os_swap(&pool.open, True)
    for i in range(1, pool.threads):
        summon(&workers[i])
    claim_tasks(0)
    os_swap(&pool.open, False)
    await_workers(context)
    os_swap(&pool.busy, False)
