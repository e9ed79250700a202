"""A small thread pool, and the arenas that its jobs take memory from.

Workers claim tasks from a counter and the caller works too. Idle workers spin briefly, then sleep.
A fork forgets them. A small job, or one that finds the pool busy, runs on the calling thread.
"""

from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc

from .system cimport (
    os_add, os_after_fork, os_bell, os_bell_init, os_forbid, os_lock, os_pause, os_prefer_huge_pages, os_read,
    os_ring, os_seconds, os_spawn, os_swap, os_unlock, os_wait, os_yield,
)

cdef double NANOSECONDS_PER_THREAD = 7e3  # less work than this for each thread costs more to hand over than it saves
cdef double SPIN_SECONDS = 200e-6  # spans the serial part of an iteration; waking a sleeper takes about 50 µs
cdef double POLL_SECONDS = 0.05  # polling takes the GIL, and Ctrl-C should act within half a second
cdef size_t CACHE_LINE = 64
cdef size_t HUGE_PAGE = 1 << 21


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
    Team* team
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
    """Set how many threads a team gets when it asks for 0."""
    os_swap(&default_threads, threads)


cdef Team new_team(int threads) noexcept nogil:
    cdef Team team
    team.threads = min(threads if threads > 0 else <int>os_read(&default_threads), <int>MAX_THREADS)
    team.status = OK
    team.interrupted = NULL
    team.owner = NULL
    team.polled_at = 0
    return team


cdef void poll(Team* team) noexcept nogil:
    if team.interrupted == NULL:
        return
    cdef double now = os_seconds()
    if team.polled_at == 0:
        team.polled_at = now
    elif now - team.polled_at > POLL_SECONDS:
        team.polled_at = now
        if team.interrupted(team.owner):
            fail(team, STOPPED)


cdef bint given_up(Team* team, int worker) noexcept nogil:
    """For a task that may run long to ask now and then, so that it heeds Ctrl-C."""
    if worker == 0 and not failed(team):
        poll(team)
    return failed(team)


cdef void claim_tasks(int worker) noexcept nogil:
    """Do one's own share, whose rows may still be in this core's cache, and then help with the others'."""
    cdef int64_t turn, share, task, stop
    for turn in range(pool.threads):
        share = (worker + turn) % pool.threads
        stop = (share + 1) * pool.tasks // pool.threads
        while os_read(&workers[share].claimed) < stop and not failed(pool.team):
            task = os_add(&workers[share].claimed, 1)
            if task < stop:
                pool.task(pool.job, task, worker)
            if worker == 0:
                poll(pool.team)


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


cdef void run(Team* team, Task task, void* job, int64_t tasks, double nanoseconds) noexcept nogil:
    """Call `task` for each number below `tasks`. `nanoseconds` is a rough guess at their total time."""
    cdef int threads = <int>min(<double>team.threads, <double>tasks, nanoseconds / NANOSECONDS_PER_THREAD)
    cdef int64_t i
    if threads < 2 or os_swap(&pool.busy, 1):
        for i in range(tasks):
            if failed(team):
                return
            task(job, i, 0)
            if nanoseconds > 1e3:
                poll(team)
        return

    pool.threads = start_workers(threads)
    pool.team, pool.task, pool.job, pool.tasks = team, task, job, tasks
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
            given_up(team, 0)
    os_swap(&pool.busy, 0)


cdef void* take(Team* team, void** arena, size_t size) noexcept nogil:
    """Return uninitialised, aligned memory that lasts until `release(arena)`, or NULL and fail the team.

    An arena is a pointer that starts as NULL.
    """
    cdef size_t align = HUGE_PAGE if size >= HUGE_PAGE else CACHE_LINE
    cdef size_t room = (size + align - 1) & ~(align - 1)
    cdef void** link = <void**>malloc(room + align + sizeof(void*))
    if link == NULL:
        fail(team, NO_MEMORY)
        return NULL
    link[0] = arena[0]
    arena[0] = link
    cdef void* start = <void*>((<uintptr_t>(link + 1) + align - 1) & ~(<uintptr_t>align - 1))
    cdef size_t skipped = <char*>start - <char*>(link + 1)
    os_forbid(link + 1, skipped)
    os_forbid(<char*>start + size, room - size + align - skipped)
    if align == HUGE_PAGE:  # faulting small pages in takes longer than several iterations
        os_prefer_huge_pages(start, room)
    return start


cdef void release(void** arena) noexcept nogil:
    cdef void** link
    while arena[0] != NULL:
        link = <void**>arena[0]
        arena[0] = link[0]
        free(link)
