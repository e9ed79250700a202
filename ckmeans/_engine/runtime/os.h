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

/* Make AddressSanitizer report any use of these bytes. */
#ifdef CKMEANS_ASAN
#include <sanitizer/asan_interface.h>
static inline void os_forbid(void *start, size_t bytes) { __asan_poison_memory_region(start, bytes); }
#else
static inline void os_forbid(void *start, size_t bytes) { (void)start, (void)bytes; }
#endif

/* Sequentially consistent atomics. os_add and os_swap return the value before. */
#if defined(_MSC_VER) && !defined(__clang__)
static inline int64_t os_add(int64_t *p, int64_t v) { return InterlockedExchangeAdd64(p, v); }
static inline int64_t os_swap(int64_t *p, int64_t v) { return InterlockedExchange64(p, v); }
static inline int64_t os_read(int64_t *p) { return ReadAcquire64(p); } /* enough, as every write is a full barrier */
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

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#ifdef _MSC_VER
#include <intrin.h>
static inline void os_cpuid(int leaf, int subleaf, uint32_t *r) { __cpuidex((int *)r, leaf, subleaf); }
#else
#include <cpuid.h>
static inline void os_cpuid(int leaf, int subleaf, uint32_t *r) { __cpuid_count(leaf, subleaf, r[0], r[1], r[2], r[3]); }
#endif
static inline uint32_t os_saved_registers(void) {
#if defined(_MSC_VER) && !defined(__clang__)
    return (uint32_t)_xgetbv(0);
#else
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
#endif
}
/* Whether the CPU has AVX, FMA, F16C and these bits of leaf 7, and the OS saves these registers when it switches threads. */
static inline int os_has_x86(uint32_t ebx, uint32_t ecx, uint32_t registers) {
    const uint32_t of_leaf_1 = 1u << 12 | 1u << 27 | 1u << 28 | 1u << 29; /* FMA, XGETBV, AVX and F16C */
    uint32_t r[4];
    os_cpuid(0, 0, r);
    if (r[0] < 7) return 0;
    os_cpuid(1, 0, r);
    if ((r[2] & of_leaf_1) != of_leaf_1 || (os_saved_registers() & registers) != registers) return 0;
    os_cpuid(7, 0, r);
    return (r[1] & ebx) == ebx && (r[2] & ecx) == ecx;
}
/* BMI1, AVX2 and BMI2: MSVC's /arch:AVX2 uses all three. */
static inline int os_has_avx2(void) { return os_has_x86(1u << 3 | 1u << 5 | 1u << 8, 0, 0x06); }
static inline int os_has_avx_vnni(void) {
    uint32_t r[4];
    if (!os_has_avx2()) return 0;
    os_cpuid(7, 1, r); /* zeros, where there is no such subleaf */
    return r[0] >> 4 & 1;
}
/* F, DQ, CD, BW and VL; then VNNI. */
static inline int os_has_avx512(void) {
    return os_has_avx2() && os_has_x86(1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31, 1u << 11, 0xe6);
}
#else
static inline int os_has_avx2(void) { return 0; }
static inline int os_has_avx_vnni(void) { return 0; }
static inline int os_has_avx512(void) { return 0; }
#endif

#if defined(__aarch64__) || defined(_M_ARM64)
static inline int os_has_neon(void) { return 1; }
#if defined(__APPLE__) || defined(__ARM_FEATURE_DOTPROD) /* every Arm Mac has them */
static inline int os_has_neon_dot(void) { return 1; }
#elif defined(_WIN32)
static inline int os_has_neon_dot(void) { return IsProcessorFeaturePresent(43 /* ARM_V82_DP */) != 0; }
#elif defined(__linux__)
#include <sys/auxv.h>
static inline int os_has_neon_dot(void) { return (int)(getauxval(AT_HWCAP) >> 20 /* ASIMDDP */ & 1); }
#else
static inline int os_has_neon_dot(void) { return 0; }
#endif
#else
static inline int os_has_neon(void) { return 0; }
static inline int os_has_neon_dot(void) { return 0; }
#endif

#endif
