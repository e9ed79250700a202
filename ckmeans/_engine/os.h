/* Threads, atomics, a clock and the CPU's features: what Cython cannot say about the OS. No algorithms. */
#ifndef CKMEANS_OS_H
#define CKMEANS_OS_H
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <process.h>
#include <windows.h>

typedef struct { SRWLOCK lock; CONDITION_VARIABLE rung; } os_bell;
static inline void os_bell_init(os_bell *b) { InitializeSRWLock(&b->lock); InitializeConditionVariable(&b->rung); }
static inline void os_lock(os_bell *b) { AcquireSRWLockExclusive(&b->lock); }
static inline void os_unlock(os_bell *b) { ReleaseSRWLockExclusive(&b->lock); }
static inline void os_wait(os_bell *b) { SleepConditionVariableSRW(&b->rung, &b->lock, INFINITE, 0); }
static inline void os_ring(os_bell *b) { WakeConditionVariable(&b->rung); }
static inline int os_spawn(void (*body)(void *), void *arg) { return _beginthread(body, 0, arg) != (uintptr_t)-1; }
static inline void os_after_fork(void (*reset)(void)) { (void)reset; }
static inline void os_yield(void) { SwitchToThread(); }
static inline double os_seconds(void) {
    LARGE_INTEGER now, rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    return (double)now.QuadPart / (double)rate.QuadPart;
}
#else
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

typedef struct { pthread_mutex_t lock; pthread_cond_t rung; } os_bell;
static inline void os_bell_init(os_bell *b) { pthread_mutex_init(&b->lock, NULL); pthread_cond_init(&b->rung, NULL); }
static inline void os_lock(os_bell *b) { pthread_mutex_lock(&b->lock); }
static inline void os_unlock(os_bell *b) { pthread_mutex_unlock(&b->lock); }
static inline void os_wait(os_bell *b) { pthread_cond_wait(&b->rung, &b->lock); }
static inline void os_ring(os_bell *b) { pthread_cond_signal(&b->rung); }
/* The body never returns. Signals are blocked in it, so that they reach Python's threads. */
static inline int os_spawn(void (*body)(void *), void *arg) {
    pthread_t thread;
    sigset_t all, before;
    int started;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    started = pthread_create(&thread, NULL, (void *(*)(void *))(void (*)(void))body, arg) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}
static inline void os_after_fork(void (*reset)(void)) { pthread_atfork(NULL, NULL, reset); }
static inline void os_yield(void) { sched_yield(); }
static inline double os_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
#endif

static inline void os_prefer_huge_pages(void *start, size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise(start, bytes, MADV_HUGEPAGE);
#else
    (void)start, (void)bytes;
#endif
}

/* Sequentially consistent atomics. os_add and os_swap return the value before. */
#if defined(_MSC_VER) && !defined(__clang__)
static inline int64_t os_add(int64_t *p, int64_t v) { return InterlockedExchangeAdd64(p, v); }
static inline int64_t os_swap(int64_t *p, int64_t v) { return InterlockedExchange64(p, v); }
static inline int64_t os_read(int64_t *p) { return InterlockedCompareExchange64(p, 0, 0); }
static inline void os_pause(void) { YieldProcessor(); }
#else
static inline int64_t os_add(int64_t *p, int64_t v) { return __atomic_fetch_add(p, v, __ATOMIC_SEQ_CST); }
static inline int64_t os_swap(int64_t *p, int64_t v) { return __atomic_exchange_n(p, v, __ATOMIC_SEQ_CST); }
static inline int64_t os_read(int64_t *p) { return __atomic_load_n(p, __ATOMIC_SEQ_CST); }
static inline void os_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
#endif

#if defined(__x86_64__) && defined(__GNUC__) && !defined(_MSC_VER)
static inline int os_has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
static inline int os_has_avx512(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512vnni");
}
#else
static inline int os_has_avx2(void) { return 0; }
static inline int os_has_avx512(void) { return 0; }
#endif

#endif
