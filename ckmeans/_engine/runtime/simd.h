/* Vector instructions under one set of names, chosen by a CKMEANS_* macro. No algorithms.
 *
 * vf and vi hold LANES floats and int32s. vd always holds 8 doubles, so that float64 sums round alike everywhere.
 * A mask is an unsigned with a bit for each lane. The *_some loads read n < lanes values and zero the rest.
 * f_min and f_max give their second argument if either is NaN. f_least and f_most are not for NaN.
 * i_load_bytes and f_load_halves widen n <= LANES unsigned bytes or float16s, and zero the rest.
 * i_evens and i_odds take every other lane of a, then of b. d_pair_sums adds each pair of lanes of a, then of b.
 * i_dot_shorts adds to each lane the dot product of two int16s with two. i_dot_bytes does so for four bytes (stored
 * plus BYTE_BIAS) with four, where HAS_BYTES says that it is as quick. Their last argument is the same in every
 * lane or, where HAS_PAIRS, from i_set_pair, which repeats two words. TILE_ROWS by two vectors fit in registers.
 */
#ifndef CKMEANS_SIMD_H
#define CKMEANS_SIMD_H
#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#pragma fp_contract(off)
#define OP static __forceinline
OP int lowest_bit(uint64_t m) { unsigned long i; _BitScanForward64(&i, m); return (int)i; }
OP int count_bits(unsigned m) { int n = 0; for (; m; m &= m - 1) n++; return n; }
#ifdef _M_X64
OP void prefetch(const void *p) { _mm_prefetch((const char *)p, _MM_HINT_T0); }
#else
OP void prefetch(const void *p) { __prefetch(p); }
#endif
OP void prefetch_far(const void *p) { prefetch(p); }
#else
#define OP static inline __attribute__((always_inline, unused))
OP int lowest_bit(uint64_t m) { return __builtin_ctzll(m); }
OP int count_bits(unsigned m) { return __builtin_popcount(m); }
OP void prefetch(const void *p) { __builtin_prefetch(p); }
OP void prefetch_far(const void *p) { __builtin_prefetch(p, 0, 2); } /* to the second level */
#endif

OP float float_of_half(uint16_t half) {
    uint32_t exponent = half & 0x7c00u, bits = ((half & 0x7fffu) << 13) + (112u << 23);
    float value;
    if (exponent == 0x7c00u) bits |= 0x7f800000u;
    memcpy(&value, &bits, sizeof value);
    if (exponent == 0) value = (float)(half & 0x3ff) * 0x1p-24f;
    return half & 0x8000u ? -value : value;
}

OP int64_t both_of(const int32_t *p) { int64_t both; memcpy(&both, p, sizeof both); return both; }

/* For a vd of four registers. */
#define FOUR(v0, v1, v2, v3) vd r; r.q0 = v0; r.q1 = v1; r.q2 = v2; r.q3 = v3; return r
#define ALL(op, a, b) FOUR(op(a.q0, b.q0), op(a.q1, b.q1), op(a.q2, b.q2), op(a.q3, b.q3))

#if defined(CKMEANS_AVX512)
#include <immintrin.h>
#define LANES 16
#define TILE_ROWS 8
#define BYTE_BIAS 128
#define HAS_BYTES 1
#define HAS_PAIRS 1
typedef __m512 vf;
typedef __m512i vi;
typedef __m512d vd;
#define FIRST(n) ((1u << (n)) - 1)
OP vf f_set(float a) { return _mm512_set1_ps(a); }
OP vf f_load(const float *p) { return _mm512_loadu_ps(p); }
OP vf f_load_some(const float *p, int n) { return _mm512_maskz_loadu_ps((__mmask16)FIRST(n), p); }
OP void f_store(float *p, vf a) { _mm512_storeu_ps(p, a); }
OP void f_store_some(float *p, vf a, int n) { _mm512_mask_storeu_ps(p, (__mmask16)FIRST(n), a); }
OP vf f_gather(const float *p, vi i) { return _mm512_i32gather_ps(i, p, 4); }
OP vf f_add(vf a, vf b) { return _mm512_add_ps(a, b); }
OP vf f_sub(vf a, vf b) { return _mm512_sub_ps(a, b); }
OP vf f_mul(vf a, vf b) { return _mm512_mul_ps(a, b); }
OP vf f_fma(vf a, vf b, vf c) { return _mm512_fmadd_ps(a, b, c); }
OP vf f_min(vf a, vf b) { return _mm512_min_ps(a, b); }
OP vf f_max(vf a, vf b) { return _mm512_max_ps(a, b); }
OP vf f_abs(vf a) { return _mm512_abs_ps(a); }
OP vf f_div(vf a, vf b) { return _mm512_div_ps(a, b); }
OP vf f_sqrt(vf a) { return _mm512_sqrt_ps(a); }
OP unsigned f_le(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
OP float f_least(vf a) { return _mm512_reduce_min_ps(a); }
OP float f_most(vf a) { return _mm512_reduce_max_ps(a); }
OP vi f_bits(vf a) { return _mm512_castps_si512(a); }
OP vf f_of_bits(vi a) { return _mm512_castsi512_ps(a); }
OP vi f_round(vf a) { return _mm512_cvtps_epi32(a); }
OP vf f_of_ints(vi a) { return _mm512_cvtepi32_ps(a); }
OP vf f_of_doubles(const vd *a) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(a[0])), _mm512_cvtpd_ps(a[1]), 1);
}
OP vi i_set(int32_t a) { return _mm512_set1_epi32(a); }
OP vi i_set_pair(const int32_t *p) { return _mm512_set1_epi64(both_of(p)); }
OP vi i_load(const int32_t *p) { return _mm512_loadu_si512(p); }
OP vi i_load_bytes(const uint8_t *p, int n) { return _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8((__mmask16)FIRST(n), p)); }
OP vf f_load_halves(const uint16_t *p, int n) { return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16((__mmask16)FIRST(n), p)); }
OP void i_store(int32_t *p, vi a) { _mm512_storeu_si512(p, a); }
OP void i_store_bytes(int8_t *p, vi a) { _mm_storeu_si128((__m128i *)p, _mm512_cvtsepi32_epi8(a)); }
OP void i_store_shorts(int16_t *p, vi a) { _mm256_storeu_si256((__m256i *)p, _mm512_cvtepi32_epi16(a)); }
OP vi i_add(vi a, vi b) { return _mm512_add_epi32(a, b); }
OP vi i_and(vi a, vi b) { return _mm512_and_si512(a, b); }
OP vi i_or(vi a, vi b) { return _mm512_or_si512(a, b); }
OP vi i_min(vi a, vi b) { return _mm512_min_epi32(a, b); }
OP vi i_max(vi a, vi b) { return _mm512_max_epi32(a, b); }
OP unsigned i_eq(vi a, vi b) { return _mm512_cmpeq_epi32_mask(a, b); }
OP unsigned i_lt(vi a, vi b) { return _mm512_cmplt_epi32_mask(a, b); }
OP vi i_where(unsigned m, vi a, vi b) { return _mm512_mask_blend_epi32((__mmask16)m, b, a); }
OP vi i_permute(vi a, vi i) { return _mm512_permutexvar_epi32(i, a); }
OP vi i_evens(vi a, vi b) {
    return _mm512_permutex2var_epi32(a, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), b);
}
OP vi i_odds(vi a, vi b) {
    return _mm512_permutex2var_epi32(a, _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31), b);
}
/* Store the masked lanes side by side and count them. May write a whole vector. */
OP int i_store_masked(int32_t *p, unsigned m, vi a) {
    _mm512_storeu_si512(p, _mm512_maskz_compress_epi32((__mmask16)m, a));
    return _mm_popcnt_u32(m);
}
/* The reverse, with `rest` in the other lanes. May read a whole vector. */
OP vi i_load_masked(const int32_t *p, unsigned m, vi rest) { return _mm512_mask_expand_epi32(rest, (__mmask16)m, i_load(p)); }
#if defined(__GNUC__) && !defined(__clang__) /* GCC copies the accumulator around the intrinsics */
OP vi i_dot_shorts(vi sum, vi a, vi b) { __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); return sum; }
OP vi i_dot_bytes(vi sum, vi a, vi b) { __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); return sum; }
#else
OP vi i_dot_shorts(vi sum, vi a, vi b) { return _mm512_dpwssd_epi32(sum, a, b); }
OP vi i_dot_bytes(vi sum, vi a, vi b) { return _mm512_dpbusd_epi32(sum, a, b); }
#endif
OP vd d_set(double a) { return _mm512_set1_pd(a); }
OP vd d_load(const double *p) { return _mm512_loadu_pd(p); }
OP vd d_load_some(const double *p, int n) { return _mm512_maskz_loadu_pd((__mmask8)FIRST(n), p); }
OP vd d_widen(const float *p) { return _mm512_cvtps_pd(_mm256_loadu_ps(p)); }
OP vd d_widen_some(const float *p, int n) { return _mm512_cvtps_pd(_mm256_maskz_loadu_ps((__mmask8)FIRST(n), p)); }
OP void d_store(double *p, vd a) { _mm512_storeu_pd(p, a); }
OP void d_store_some(double *p, vd a, int n) { _mm512_mask_storeu_pd(p, (__mmask8)FIRST(n), a); }
OP vd d_add(vd a, vd b) { return _mm512_add_pd(a, b); }
OP vd d_sub(vd a, vd b) { return _mm512_sub_pd(a, b); }
OP vd d_mul(vd a, vd b) { return _mm512_mul_pd(a, b); }
OP vd d_fma(vd a, vd b, vd c) { return _mm512_fmadd_pd(a, b, c); }
OP vd d_sqrt(vd a) { return _mm512_sqrt_pd(a); }
OP unsigned d_le(vd a, vd b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
OP vd d_pair_sums(vd a, vd b) {
    return d_add(_mm512_permutex2var_pd(a, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), b),
                 _mm512_permutex2var_pd(a, _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15), b));
}
OP double d_sum(vd a) { /* ((0 + 1) + (2 + 3)) + ((4 + 5) + (6 + 7)) */
    a = _mm512_add_pd(a, _mm512_permute_pd(a, 0x55));
    a = _mm512_add_pd(a, _mm512_permutex_pd(a, 0x4e));
    return _mm_cvtsd_f64(_mm_add_sd(_mm512_castpd512_pd128(a), _mm512_extractf64x2_pd(a, 2)));
}

#elif defined(CKMEANS_AVX2)
#include <immintrin.h>
#define LANES 8
#define TILE_ROWS 4
#define HAS_PAIRS 1
typedef __m256 vf;
typedef __m256i vi;
typedef struct { __m256d lo, hi; } vd;
OP vi first_ints(int n) { return _mm256_cmpgt_epi32(_mm256_set1_epi32(n), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)); }
OP vi first_longs(int n) { return _mm256_cmpgt_epi64(_mm256_set1_epi64x(n), _mm256_setr_epi64x(0, 1, 2, 3)); }
#define ACROSS(op, a) \
    a = op(a, _mm256_permute2f128_ps(a, a, 1)); \
    a = op(a, _mm256_permute_ps(a, 0x4e)); \
    return _mm256_cvtss_f32(op(a, _mm256_permute_ps(a, 0xb1)))
OP vf f_set(float a) { return _mm256_set1_ps(a); }
OP vf f_load(const float *p) { return _mm256_loadu_ps(p); }
OP vf f_load_some(const float *p, int n) { return _mm256_maskload_ps(p, first_ints(n)); }
OP void f_store(float *p, vf a) { _mm256_storeu_ps(p, a); }
OP void f_store_some(float *p, vf a, int n) { _mm256_maskstore_ps(p, first_ints(n), a); }
OP vf f_gather(const float *p, vi i) { return _mm256_i32gather_ps(p, i, 4); }
OP vf f_add(vf a, vf b) { return _mm256_add_ps(a, b); }
OP vf f_sub(vf a, vf b) { return _mm256_sub_ps(a, b); }
OP vf f_mul(vf a, vf b) { return _mm256_mul_ps(a, b); }
OP vf f_fma(vf a, vf b, vf c) { return _mm256_fmadd_ps(a, b, c); }
OP vf f_min(vf a, vf b) { return _mm256_min_ps(a, b); }
OP vf f_max(vf a, vf b) { return _mm256_max_ps(a, b); }
OP vf f_abs(vf a) { return _mm256_andnot_ps(_mm256_set1_ps(-0.0f), a); }
OP vf f_div(vf a, vf b) { return _mm256_div_ps(a, b); }
OP vf f_sqrt(vf a) { return _mm256_sqrt_ps(a); }
OP unsigned f_le(vf a, vf b) { return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LE_OQ)); }
OP float f_least(vf a) { ACROSS(_mm256_min_ps, a); }
OP float f_most(vf a) { ACROSS(_mm256_max_ps, a); }
OP vi f_bits(vf a) { return _mm256_castps_si256(a); }
OP vf f_of_bits(vi a) { return _mm256_castsi256_ps(a); }
OP vi f_round(vf a) { return _mm256_cvtps_epi32(a); }
OP vf f_of_ints(vi a) { return _mm256_cvtepi32_ps(a); }
OP vf f_of_doubles(const vd *a) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm256_cvtpd_ps(a->lo)), _mm256_cvtpd_ps(a->hi), 1);
}
OP vi i_set(int32_t a) { return _mm256_set1_epi32(a); }
OP vi i_set_pair(const int32_t *p) { return _mm256_set1_epi64x(both_of(p)); }
OP vi i_load(const int32_t *p) { return _mm256_loadu_si256((const vi *)p); }
OP vi i_of_bytes(uint64_t bytes) { return _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)bytes)); }
OP vf f_of_halves(uint64_t low, uint64_t high) { return _mm256_cvtph_ps(_mm_set_epi64x((int64_t)high, (int64_t)low)); }
OP void i_store(int32_t *p, vi a) { _mm256_storeu_si256((vi *)p, a); }
OP __m128i shorts_of(vi a) { return _mm_packs_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1)); }
OP void i_store_shorts(int16_t *p, vi a) { _mm_storeu_si128((__m128i *)p, shorts_of(a)); }
OP vi i_add(vi a, vi b) { return _mm256_add_epi32(a, b); }
OP vi i_and(vi a, vi b) { return _mm256_and_si256(a, b); }
OP vi i_or(vi a, vi b) { return _mm256_or_si256(a, b); }
OP vi i_min(vi a, vi b) { return _mm256_min_epi32(a, b); }
OP vi i_max(vi a, vi b) { return _mm256_max_epi32(a, b); }
OP unsigned i_eq(vi a, vi b) { return (unsigned)_mm256_movemask_ps(f_of_bits(_mm256_cmpeq_epi32(a, b))); }
OP unsigned i_lt(vi a, vi b) { return (unsigned)_mm256_movemask_ps(f_of_bits(_mm256_cmpgt_epi32(b, a))); }
OP vi i_where(unsigned m, vi a, vi b) {
    vi signs = _mm256_sllv_epi32(i_set((int32_t)m), _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24));
    return f_bits(_mm256_blendv_ps(f_of_bits(b), f_of_bits(a), f_of_bits(signs)));
}
OP vi i_permute(vi a, vi i) { return _mm256_permutevar8x32_epi32(a, i); }
#define EACH_BYTE 0x0101010101010101u
OP uint64_t bits_as_bytes(unsigned m) { return ((m * EACH_BYTE & 0x8040201008040201u) + 0x7f * EACH_BYTE) >> 7 & EACH_BYTE; }
OP vi i_load_masked(const int32_t *p, unsigned m, vi rest) { /* the product counts the bits below each lane */
    return i_where(m, i_permute(i_load(p), i_of_bytes(bits_as_bytes(m) * (EACH_BYTE << 8))), rest);
}
OP int i_store_masked(int32_t *p, unsigned m, vi a) {
    static const uint32_t set_lanes[16] = {0, 0, 1, 0x100, 2, 0x200, 0x201, 0x20100, /* of four, a byte for each */
                                           3, 0x300, 0x301, 0x30100, 0x302, 0x30200, 0x30201, 0x3020100};
    uint64_t high = (uint64_t)(set_lanes[m >> 4] + 0x04040404u) << 8 * count_bits(m & 15);
    i_store(p, i_permute(a, i_of_bytes(set_lanes[m & 15] | high)));
    return count_bits(m);
}
#define PICK(a, b, how) _mm256_permute4x64_epi64(f_bits(_mm256_shuffle_ps(f_of_bits(a), f_of_bits(b), how)), 0xd8)
OP vi i_evens(vi a, vi b) { return PICK(a, b, 0x88); }
OP vi i_odds(vi a, vi b) { return PICK(a, b, 0xdd); }
#ifdef CKMEANS_AVX_VNNI
#define HAS_BYTES 1
#define BYTE_BIAS 128
OP void i_store_bytes(int8_t *p, vi a) { _mm_storel_epi64((__m128i *)p, _mm_packs_epi16(shorts_of(a), shorts_of(a))); }
#if defined(__GNUC__) && !defined(__clang__) /* as above */
OP vi i_dot_shorts(vi sum, vi a, vi b) { __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b)); return sum; }
OP vi i_dot_bytes(vi sum, vi a, vi b) { __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b)); return sum; }
#else
OP vi i_dot_shorts(vi sum, vi a, vi b) { return _mm256_dpwssd_avx_epi32(sum, a, b); }
OP vi i_dot_bytes(vi sum, vi a, vi b) { return _mm256_dpbusd_avx_epi32(sum, a, b); }
#endif
#else
#define HAS_BYTES 0
#if defined(__GNUC__) && !defined(__clang__) /* as above */
OP vi i_dot_shorts(vi sum, vi a, vi b) { __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(_mm256_madd_epi16(a, b))); return sum; }
#else
OP vi i_dot_shorts(vi sum, vi a, vi b) { return _mm256_add_epi32(sum, _mm256_madd_epi16(a, b)); }
#endif
#endif
OP vd d_of(__m256d lo, __m256d hi) { vd r; r.lo = lo; r.hi = hi; return r; }
OP vd d_of_floats(vf a) {
    return d_of(_mm256_cvtps_pd(_mm256_castps256_ps128(a)), _mm256_cvtps_pd(_mm256_extractf128_ps(a, 1)));
}
OP vd d_set(double a) { return d_of(_mm256_set1_pd(a), _mm256_set1_pd(a)); }
OP vd d_load(const double *p) { return d_of(_mm256_loadu_pd(p), _mm256_loadu_pd(p + 4)); }
OP vd d_load_some(const double *p, int n) {
    return d_of(_mm256_maskload_pd(p, first_longs(n)), _mm256_maskload_pd(p + 4, first_longs(n - 4)));
}
OP vd d_widen(const float *p) { return d_of(_mm256_cvtps_pd(_mm_loadu_ps(p)), _mm256_cvtps_pd(_mm_loadu_ps(p + 4))); }
OP vd d_widen_some(const float *p, int n) { return d_of_floats(f_load_some(p, n)); }
OP void d_store(double *p, vd a) { _mm256_storeu_pd(p, a.lo); _mm256_storeu_pd(p + 4, a.hi); }
OP vd d_add(vd a, vd b) { return d_of(_mm256_add_pd(a.lo, b.lo), _mm256_add_pd(a.hi, b.hi)); }
OP vd d_sub(vd a, vd b) { return d_of(_mm256_sub_pd(a.lo, b.lo), _mm256_sub_pd(a.hi, b.hi)); }
OP vd d_mul(vd a, vd b) { return d_of(_mm256_mul_pd(a.lo, b.lo), _mm256_mul_pd(a.hi, b.hi)); }
OP vd d_fma(vd a, vd b, vd c) { return d_of(_mm256_fmadd_pd(a.lo, b.lo, c.lo), _mm256_fmadd_pd(a.hi, b.hi, c.hi)); }
OP vd d_sqrt(vd a) { return d_of(_mm256_sqrt_pd(a.lo), _mm256_sqrt_pd(a.hi)); }
OP unsigned d_le(vd a, vd b) {
    return (unsigned)(_mm256_movemask_pd(_mm256_cmp_pd(a.lo, b.lo, _CMP_LE_OQ)) |
                      _mm256_movemask_pd(_mm256_cmp_pd(a.hi, b.hi, _CMP_LE_OQ)) << 4);
}
OP __m256d pairs_of(vd a) { return _mm256_permute4x64_pd(_mm256_hadd_pd(a.lo, a.hi), 0xd8); }
OP vd d_pair_sums(vd a, vd b) { return d_of(pairs_of(a), pairs_of(b)); }
OP double d_sum(vd a) {
    __m256d pairs = _mm256_hadd_pd(a.lo, a.hi);
    __m128d fours = _mm_add_pd(_mm256_castpd256_pd128(pairs), _mm256_extractf128_pd(pairs, 1));
    return _mm_cvtsd_f64(_mm_add_sd(fours, _mm_unpackhi_pd(fours, fours)));
}

#elif defined(CKMEANS_NEON) || defined(CKMEANS_NEON_DOT)
/* A vector is two registers. A tile then has the 16 independent sums that four multipliers of latency 4 need. */
#include <arm_neon.h>
#define LANES 8
#define TILE_ROWS 4
typedef struct { float32x4_t lo, hi; } vf;
typedef struct { int32x4_t lo, hi; } vi;
typedef struct { float64x2_t q0, q1, q2, q3; } vd;
#define HALVES(type, low, high) type r; r.lo = low; r.hi = high; return r
#define BOTH(type, op, a, b) HALVES(type, op(a.lo, b.lo), op(a.hi, b.hi))
static const uint16_t LANE_BITS[8] = {1, 2, 4, 8, 16, 32, 64, 128};
OP unsigned mask_of(uint32x4_t lo, uint32x4_t hi) {
    return vaddvq_u16(vandq_u16(vuzp1q_u16(vreinterpretq_u16_u32(lo), vreinterpretq_u16_u32(hi)), vld1q_u16(LANE_BITS)));
}
OP uint32x4_t lanes_of(unsigned m, int from) { return vtstq_u32(vdupq_n_u32(m), vmovl_u16(vld1_u16(LANE_BITS + from))); }
OP float32x4_t least4(float32x4_t a, float32x4_t b) { return vbslq_f32(vcltq_f32(a, b), a, b); } /* vminq keeps NaN */
OP float32x4_t most4(float32x4_t a, float32x4_t b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }
OP float32x4_t some4(const float *p, int n) { /* n is 0 to 3 */
    float32x2_t zero = vdup_n_f32(0), last = n & 1 ? vld1_lane_f32(p + n - 1, zero, 0) : zero;
    return n & 2 ? vcombine_f32(vld1_f32(p), last) : vcombine_f32(last, zero);
}
OP float64x2_t some2(const double *p, int at, int n) {
    return at + 2 <= n ? vld1q_f64(p + at) : at < n ? vld1q_lane_f64(p + at, vdupq_n_f64(0), 0) : vdupq_n_f64(0);
}
OP float32x4_t gather4(const float *p, int32x4_t i) {
    float32x4_t r = vld1q_dup_f32(p + vgetq_lane_s32(i, 0));
    r = vld1q_lane_f32(p + vgetq_lane_s32(i, 1), r, 1);
    r = vld1q_lane_f32(p + vgetq_lane_s32(i, 2), r, 2);
    return vld1q_lane_f32(p + vgetq_lane_s32(i, 3), r, 3);
}
OP int32x4_t permute4(vi a, int32x4_t i) {
    uint32x4_t bytes = vmlaq_n_u32(vdupq_n_u32(0x03020100), vreinterpretq_u32_s32(i), 0x04040404);
    int8x16x2_t table;
    table.val[0] = vreinterpretq_s8_s32(a.lo);
    table.val[1] = vreinterpretq_s8_s32(a.hi);
    return vreinterpretq_s32_s8(vqtbl2q_s8(table, vandq_u8(vreinterpretq_u8_u32(bytes), vdupq_n_u8(31))));
}
OP uint32x4_t le4(float64x2_t a0, float64x2_t b0, float64x2_t a1, float64x2_t b1) {
    return vuzp1q_u32(vreinterpretq_u32_u64(vcleq_f64(a0, b0)), vreinterpretq_u32_u64(vcleq_f64(a1, b1)));
}
OP vf f_set(float a) { HALVES(vf, vdupq_n_f32(a), vdupq_n_f32(a)); }
OP vf f_load(const float *p) { HALVES(vf, vld1q_f32(p), vld1q_f32(p + 4)); }
OP vf f_load_some(const float *p, int n) {
    HALVES(vf, n < 4 ? some4(p, n) : vld1q_f32(p), n < 4 ? vdupq_n_f32(0) : some4(p + 4, n - 4));
}
OP void f_store(float *p, vf a) { vst1q_f32(p, a.lo); vst1q_f32(p + 4, a.hi); }
OP void f_store_some(float *p, vf a, int n) {
    float lanes[8];
    f_store(n == 8 ? p : lanes, a);
    if (n < 8) memcpy(p, lanes, (size_t)n * sizeof(float));
}
OP vf f_gather(const float *p, vi i) { HALVES(vf, gather4(p, i.lo), gather4(p, i.hi)); }
OP vf f_add(vf a, vf b) { BOTH(vf, vaddq_f32, a, b); }
OP vf f_sub(vf a, vf b) { BOTH(vf, vsubq_f32, a, b); }
OP vf f_mul(vf a, vf b) { BOTH(vf, vmulq_f32, a, b); }
OP vf f_fma(vf a, vf b, vf c) { HALVES(vf, vfmaq_f32(c.lo, a.lo, b.lo), vfmaq_f32(c.hi, a.hi, b.hi)); }
OP vf f_min(vf a, vf b) { BOTH(vf, least4, a, b); }
OP vf f_max(vf a, vf b) { BOTH(vf, most4, a, b); }
OP vf f_abs(vf a) { HALVES(vf, vabsq_f32(a.lo), vabsq_f32(a.hi)); }
OP vf f_div(vf a, vf b) { BOTH(vf, vdivq_f32, a, b); }
OP vf f_sqrt(vf a) { HALVES(vf, vsqrtq_f32(a.lo), vsqrtq_f32(a.hi)); }
OP unsigned f_le(vf a, vf b) { return mask_of(vcleq_f32(a.lo, b.lo), vcleq_f32(a.hi, b.hi)); }
OP float f_least(vf a) { return vminvq_f32(vminq_f32(a.lo, a.hi)); }
OP float f_most(vf a) { return vmaxvq_f32(vmaxq_f32(a.lo, a.hi)); }
OP vi f_bits(vf a) { HALVES(vi, vreinterpretq_s32_f32(a.lo), vreinterpretq_s32_f32(a.hi)); }
OP vf f_of_bits(vi a) { HALVES(vf, vreinterpretq_f32_s32(a.lo), vreinterpretq_f32_s32(a.hi)); }
OP vi f_round(vf a) { HALVES(vi, vcvtnq_s32_f32(a.lo), vcvtnq_s32_f32(a.hi)); }
OP vf f_of_ints(vi a) { HALVES(vf, vcvtq_f32_s32(a.lo), vcvtq_f32_s32(a.hi)); }
OP vf f_of_doubles(const vd *a) {
    HALVES(vf, vcvt_high_f32_f64(vcvt_f32_f64(a->q0), a->q1), vcvt_high_f32_f64(vcvt_f32_f64(a->q2), a->q3));
}
OP vi i_set(int32_t a) { HALVES(vi, vdupq_n_s32(a), vdupq_n_s32(a)); }
OP vi i_load(const int32_t *p) { HALVES(vi, vld1q_s32(p), vld1q_s32(p + 4)); }
OP vi i_of_bytes(uint64_t bytes) {
    uint16x8_t wide = vmovl_u8(vcreate_u8(bytes));
    HALVES(vi, vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(wide))), vreinterpretq_s32_u32(vmovl_high_u16(wide)));
}
OP vf f_of_halves(uint64_t low, uint64_t high) { HALVES(vf, vcvt_f32_f16(vcreate_f16(low)), vcvt_f32_f16(vcreate_f16(high))); }
OP void i_store(int32_t *p, vi a) { vst1q_s32(p, a.lo); vst1q_s32(p + 4, a.hi); }
OP void i_store_shorts(int16_t *p, vi a) { vst1q_s16(p, vmovn_high_s32(vmovn_s32(a.lo), a.hi)); }
OP vi i_add(vi a, vi b) { BOTH(vi, vaddq_s32, a, b); }
OP vi i_and(vi a, vi b) { BOTH(vi, vandq_s32, a, b); }
OP vi i_or(vi a, vi b) { BOTH(vi, vorrq_s32, a, b); }
OP vi i_min(vi a, vi b) { BOTH(vi, vminq_s32, a, b); }
OP vi i_max(vi a, vi b) { BOTH(vi, vmaxq_s32, a, b); }
OP unsigned i_eq(vi a, vi b) { return mask_of(vceqq_s32(a.lo, b.lo), vceqq_s32(a.hi, b.hi)); }
OP unsigned i_lt(vi a, vi b) { return mask_of(vcltq_s32(a.lo, b.lo), vcltq_s32(a.hi, b.hi)); }
OP vi i_where(unsigned m, vi a, vi b) {
    HALVES(vi, vbslq_s32(lanes_of(m, 0), a.lo, b.lo), vbslq_s32(lanes_of(m, 4), a.hi, b.hi));
}
OP vi i_permute(vi a, vi i) { HALVES(vi, permute4(a, i.lo), permute4(a, i.hi)); }
OP vi i_evens(vi a, vi b) { HALVES(vi, vuzp1q_s32(a.lo, a.hi), vuzp1q_s32(b.lo, b.hi)); }
OP vi i_odds(vi a, vi b) { HALVES(vi, vuzp2q_s32(a.lo, a.hi), vuzp2q_s32(b.lo, b.hi)); }
OP vi i_dot_shorts(vi sum, vi a, vi b) { /* the rows of a tile share the unzipping */
    int16x8_t lo = vreinterpretq_s16_s32(a.lo), hi = vreinterpretq_s16_s32(a.hi), word = vreinterpretq_s16_s32(b.lo);
    int16x8_t evens = vuzp1q_s16(lo, hi), odds = vuzp2q_s16(lo, hi);
    HALVES(vi, vmlal_laneq_s16(vmlal_laneq_s16(sum.lo, vget_low_s16(evens), word, 0), vget_low_s16(odds), word, 1),
           vmlal_high_laneq_s16(vmlal_high_laneq_s16(sum.hi, evens, word, 0), odds, word, 1));
}
#ifdef CKMEANS_NEON_DOT
#define HAS_BYTES 1
#define BYTE_BIAS 0
OP void i_store_bytes(int8_t *p, vi a) { vst1_s8(p, vmovn_s16(vmovn_high_s32(vmovn_s32(a.lo), a.hi))); }
OP vi i_dot_bytes(vi sum, vi a, vi b) {
    int8x16_t word = vreinterpretq_s8_s32(b.lo);
    HALVES(vi, vdotq_s32(sum.lo, vreinterpretq_s8_s32(a.lo), word), vdotq_s32(sum.hi, vreinterpretq_s8_s32(a.hi), word));
}
#else
#define HAS_BYTES 0
#endif
OP vd d_of_floats(vf a) {
    FOUR(vcvt_f64_f32(vget_low_f32(a.lo)), vcvt_high_f64_f32(a.lo),
         vcvt_f64_f32(vget_low_f32(a.hi)), vcvt_high_f64_f32(a.hi));
}
OP vd d_set(double a) { FOUR(vdupq_n_f64(a), vdupq_n_f64(a), vdupq_n_f64(a), vdupq_n_f64(a)); }
OP vd d_load(const double *p) { FOUR(vld1q_f64(p), vld1q_f64(p + 2), vld1q_f64(p + 4), vld1q_f64(p + 6)); }
OP vd d_load_some(const double *p, int n) { FOUR(some2(p, 0, n), some2(p, 2, n), some2(p, 4, n), some2(p, 6, n)); }
OP vd d_widen(const float *p) { return d_of_floats(f_load(p)); }
OP vd d_widen_some(const float *p, int n) { return d_of_floats(f_load_some(p, n)); }
OP void d_store(double *p, vd a) {
    vst1q_f64(p, a.q0); vst1q_f64(p + 2, a.q1); vst1q_f64(p + 4, a.q2); vst1q_f64(p + 6, a.q3);
}
OP vd d_add(vd a, vd b) { ALL(vaddq_f64, a, b); }
OP vd d_sub(vd a, vd b) { ALL(vsubq_f64, a, b); }
OP vd d_mul(vd a, vd b) { ALL(vmulq_f64, a, b); }
OP vd d_fma(vd a, vd b, vd c) {
    FOUR(vfmaq_f64(c.q0, a.q0, b.q0), vfmaq_f64(c.q1, a.q1, b.q1),
         vfmaq_f64(c.q2, a.q2, b.q2), vfmaq_f64(c.q3, a.q3, b.q3));
}
OP vd d_sqrt(vd a) { FOUR(vsqrtq_f64(a.q0), vsqrtq_f64(a.q1), vsqrtq_f64(a.q2), vsqrtq_f64(a.q3)); }
OP unsigned d_le(vd a, vd b) { return mask_of(le4(a.q0, b.q0, a.q1, b.q1), le4(a.q2, b.q2, a.q3, b.q3)); }
OP vd d_pair_sums(vd a, vd b) { FOUR(vpaddq_f64(a.q0, a.q1), vpaddq_f64(a.q2, a.q3), vpaddq_f64(b.q0, b.q1), vpaddq_f64(b.q2, b.q3)); }
OP double d_sum(vd a) { return vaddvq_f64(vpaddq_f64(vpaddq_f64(a.q0, a.q1), vpaddq_f64(a.q2, a.q3))); }

#elif defined(__x86_64__) || defined(_M_X64)
/* The plain kernel on x86-64, where every CPU has SSE2. Compilers make the loops below up to ten times slower. */
#include <emmintrin.h>
#define LANES 4
#define TILE_ROWS 4
#define HAS_BYTES 0
typedef __m128 vf;
typedef __m128i vi;
typedef struct { __m128d q0, q1, q2, q3; } vd;
#define ACROSS(op, a) a = op(a, _mm_movehl_ps(a, a)); return _mm_cvtss_f32(op(a, _mm_shuffle_ps(a, a, 1)))
OP vi blend(vi which, vi a, vi b) { return _mm_xor_si128(b, _mm_and_si128(which, _mm_xor_si128(a, b))); }
OP __m128d some2(const double *p, int at, int n) {
    return at + 2 <= n ? _mm_loadu_pd(p + at) : _mm_set_sd(at < n ? p[at] : 0);
}
OP vf f_set(float a) { return _mm_set1_ps(a); }
OP vf f_load(const float *p) { return _mm_loadu_ps(p); }
OP vf f_load_some(const float *p, int n) { return _mm_setr_ps(n > 0 ? p[0] : 0, n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, 0); }
OP void f_store(float *p, vf a) { _mm_storeu_ps(p, a); }
OP void f_store_some(float *p, vf a, int n) {
    float lanes[4];
    f_store(n == 4 ? p : lanes, a);
    if (n < 4) memcpy(p, lanes, (size_t)n * sizeof(float));
}
OP vf f_gather(const float *p, vi i) {
    int32_t at[4];
    _mm_storeu_si128((vi *)at, i);
    return _mm_setr_ps(p[at[0]], p[at[1]], p[at[2]], p[at[3]]);
}
OP vf f_add(vf a, vf b) { return _mm_add_ps(a, b); }
OP vf f_sub(vf a, vf b) { return _mm_sub_ps(a, b); }
OP vf f_mul(vf a, vf b) { return _mm_mul_ps(a, b); }
OP vf f_fma(vf a, vf b, vf c) { return _mm_add_ps(_mm_mul_ps(a, b), c); }
OP vf f_min(vf a, vf b) { return _mm_min_ps(a, b); }
OP vf f_max(vf a, vf b) { return _mm_max_ps(a, b); }
OP vf f_abs(vf a) { return _mm_and_ps(a, _mm_castsi128_ps(_mm_set1_epi32(INT32_MAX))); }
OP vf f_div(vf a, vf b) { return _mm_div_ps(a, b); }
OP vf f_sqrt(vf a) { return _mm_sqrt_ps(a); }
OP unsigned f_le(vf a, vf b) { return (unsigned)_mm_movemask_ps(_mm_cmple_ps(a, b)); }
OP float f_least(vf a) { ACROSS(_mm_min_ps, a); }
OP float f_most(vf a) { ACROSS(_mm_max_ps, a); }
OP vi f_bits(vf a) { return _mm_castps_si128(a); }
OP vf f_of_bits(vi a) { return _mm_castsi128_ps(a); }
OP vi f_round(vf a) { return _mm_cvtps_epi32(a); }
OP vf f_of_ints(vi a) { return _mm_cvtepi32_ps(a); }
OP vf f_of_doubles(const vd *a) { return _mm_movelh_ps(_mm_cvtpd_ps(a->q0), _mm_cvtpd_ps(a->q1)); }
OP vi i_set(int32_t a) { return _mm_set1_epi32(a); }
OP vi i_load(const int32_t *p) { return _mm_loadu_si128((const vi *)p); }
OP void i_store(int32_t *p, vi a) { _mm_storeu_si128((vi *)p, a); }
OP void i_store_shorts(int16_t *p, vi a) { _mm_storel_epi64((vi *)p, _mm_packs_epi32(a, a)); }
OP vi i_add(vi a, vi b) { return _mm_add_epi32(a, b); }
OP vi i_and(vi a, vi b) { return _mm_and_si128(a, b); }
OP vi i_or(vi a, vi b) { return _mm_or_si128(a, b); }
OP vi i_min(vi a, vi b) { return blend(_mm_cmpgt_epi32(a, b), b, a); }
OP vi i_max(vi a, vi b) { return blend(_mm_cmpgt_epi32(a, b), a, b); }
OP unsigned i_eq(vi a, vi b) { return (unsigned)_mm_movemask_ps(f_of_bits(_mm_cmpeq_epi32(a, b))); }
OP unsigned i_lt(vi a, vi b) { return (unsigned)_mm_movemask_ps(f_of_bits(_mm_cmpgt_epi32(b, a))); }
OP vi i_where(unsigned m, vi a, vi b) {
    vi bits = _mm_setr_epi32(1, 2, 4, 8);
    return blend(_mm_cmpeq_epi32(i_and(i_set((int32_t)m), bits), bits), a, b);
}
OP vi i_permute(vi a, vi i) {
    float lanes[4];
    f_store(lanes, f_of_bits(a));
    return f_bits(f_gather(lanes, i_and(i, i_set(3))));
}
OP vi i_evens(vi a, vi b) { return f_bits(_mm_shuffle_ps(f_of_bits(a), f_of_bits(b), 0x88)); }
OP vi i_odds(vi a, vi b) { return f_bits(_mm_shuffle_ps(f_of_bits(a), f_of_bits(b), 0xdd)); }
OP vi i_dot_shorts(vi sum, vi a, vi b) { return _mm_add_epi32(sum, _mm_madd_epi16(a, b)); }
OP vd d_of_floats(vf a, vf b) {
    FOUR(_mm_cvtps_pd(a), _mm_cvtps_pd(_mm_movehl_ps(a, a)), _mm_cvtps_pd(b), _mm_cvtps_pd(_mm_movehl_ps(b, b)));
}
OP vd d_set(double a) { FOUR(_mm_set1_pd(a), _mm_set1_pd(a), _mm_set1_pd(a), _mm_set1_pd(a)); }
OP vd d_load(const double *p) { FOUR(_mm_loadu_pd(p), _mm_loadu_pd(p + 2), _mm_loadu_pd(p + 4), _mm_loadu_pd(p + 6)); }
OP vd d_load_some(const double *p, int n) { FOUR(some2(p, 0, n), some2(p, 2, n), some2(p, 4, n), some2(p, 6, n)); }
OP vd d_widen(const float *p) { return d_of_floats(f_load(p), f_load(p + 4)); }
OP vd d_widen_some(const float *p, int n) {
    return n < 4 ? d_of_floats(f_load_some(p, n), f_set(0)) : d_of_floats(f_load(p), f_load_some(p + 4, n - 4));
}
OP void d_store(double *p, vd a) {
    _mm_storeu_pd(p, a.q0); _mm_storeu_pd(p + 2, a.q1); _mm_storeu_pd(p + 4, a.q2); _mm_storeu_pd(p + 6, a.q3);
}
OP vd d_add(vd a, vd b) { ALL(_mm_add_pd, a, b); }
OP vd d_sub(vd a, vd b) { ALL(_mm_sub_pd, a, b); }
OP vd d_mul(vd a, vd b) { ALL(_mm_mul_pd, a, b); }
OP vd d_fma(vd a, vd b, vd c) { return d_add(d_mul(a, b), c); }
OP vd d_sqrt(vd a) { FOUR(_mm_sqrt_pd(a.q0), _mm_sqrt_pd(a.q1), _mm_sqrt_pd(a.q2), _mm_sqrt_pd(a.q3)); }
OP unsigned d_le(vd a, vd b) {
    return (unsigned)(_mm_movemask_pd(_mm_cmple_pd(a.q0, b.q0)) | _mm_movemask_pd(_mm_cmple_pd(a.q1, b.q1)) << 2 |
                      _mm_movemask_pd(_mm_cmple_pd(a.q2, b.q2)) << 4 | _mm_movemask_pd(_mm_cmple_pd(a.q3, b.q3)) << 6);
}
OP __m128d pairs_of(__m128d a, __m128d b) { return _mm_add_pd(_mm_unpacklo_pd(a, b), _mm_unpackhi_pd(a, b)); }
OP vd d_pair_sums(vd a, vd b) { FOUR(pairs_of(a.q0, a.q1), pairs_of(a.q2, a.q3), pairs_of(b.q0, b.q1), pairs_of(b.q2, b.q3)); }
OP double d_sum(vd a) {
    __m128d fours = pairs_of(pairs_of(a.q0, a.q1), pairs_of(a.q2, a.q3));
    return _mm_cvtsd_f64(pairs_of(fours, fours));
}

#else /* plain C, in loops that compilers turn into whatever vectors the CPU is sure to have */
#define LANES 4
#define TILE_ROWS 4
#define HAS_BYTES 0
typedef struct { float v[4]; } vf;
typedef struct { int32_t v[4]; } vi;
typedef struct { double v[8]; } vd;
#define EACH(type, n, value) type r; int l; for (l = 0; l < n; l++) r.v[l] = value; return r
#define MASK(n, test) unsigned m = 0; int l; for (l = 0; l < n; l++) m |= (unsigned)(test) << l; return m
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define MOST(a, b) ((a) > (b) ? (a) : (b))
OP vf f_set(float a) { EACH(vf, 4, a); }
OP vf f_load(const float *p) { EACH(vf, 4, p[l]); }
OP vf f_load_some(const float *p, int n) { EACH(vf, 4, l < n ? p[l] : 0); }
OP void f_store(float *p, vf a) { memcpy(p, &a, sizeof a); }
OP void f_store_some(float *p, vf a, int n) { memcpy(p, &a, (size_t)n * sizeof(float)); }
OP vf f_gather(const float *p, vi i) { EACH(vf, 4, p[i.v[l]]); }
OP vf f_add(vf a, vf b) { EACH(vf, 4, a.v[l] + b.v[l]); }
OP vf f_sub(vf a, vf b) { EACH(vf, 4, a.v[l] - b.v[l]); }
OP vf f_mul(vf a, vf b) { EACH(vf, 4, a.v[l] * b.v[l]); }
OP vf f_fma(vf a, vf b, vf c) { EACH(vf, 4, a.v[l] * b.v[l] + c.v[l]); }
OP vf f_min(vf a, vf b) { EACH(vf, 4, LEAST(a.v[l], b.v[l])); }
OP vf f_max(vf a, vf b) { EACH(vf, 4, MOST(a.v[l], b.v[l])); }
OP vf f_abs(vf a) { EACH(vf, 4, fabsf(a.v[l])); }
OP vf f_div(vf a, vf b) { EACH(vf, 4, a.v[l] / b.v[l]); }
OP vf f_sqrt(vf a) { EACH(vf, 4, sqrtf(a.v[l])); }
OP unsigned f_le(vf a, vf b) { MASK(4, a.v[l] <= b.v[l]); }
OP float f_least(vf a) { return LEAST(LEAST(a.v[0], a.v[1]), LEAST(a.v[2], a.v[3])); }
OP float f_most(vf a) { return MOST(MOST(a.v[0], a.v[1]), MOST(a.v[2], a.v[3])); }
OP vi f_bits(vf a) { vi r; memcpy(&r, &a, sizeof r); return r; }
OP vf f_of_bits(vi a) { vf r; memcpy(&r, &a, sizeof r); return r; }
OP vi f_round(vf a) { EACH(vi, 4, (int32_t)lrintf(a.v[l])); }
OP vf f_of_ints(vi a) { EACH(vf, 4, (float)a.v[l]); }
OP vf f_of_doubles(const vd *a) { EACH(vf, 4, (float)a->v[l]); }
OP vi i_set(int32_t a) { EACH(vi, 4, a); }
OP vi i_load(const int32_t *p) { vi r; memcpy(&r, p, sizeof r); return r; }
OP void i_store(int32_t *p, vi a) { memcpy(p, &a, sizeof a); }
OP void i_store_shorts(int16_t *p, vi a) { int l; for (l = 0; l < 4; l++) p[l] = (int16_t)a.v[l]; }
OP vi i_add(vi a, vi b) { EACH(vi, 4, a.v[l] + b.v[l]); }
OP vi i_and(vi a, vi b) { EACH(vi, 4, a.v[l] & b.v[l]); }
OP vi i_or(vi a, vi b) { EACH(vi, 4, a.v[l] | b.v[l]); }
OP vi i_min(vi a, vi b) { EACH(vi, 4, LEAST(a.v[l], b.v[l])); }
OP vi i_max(vi a, vi b) { EACH(vi, 4, MOST(a.v[l], b.v[l])); }
OP unsigned i_eq(vi a, vi b) { MASK(4, a.v[l] == b.v[l]); }
OP unsigned i_lt(vi a, vi b) { MASK(4, a.v[l] < b.v[l]); }
OP vi i_where(unsigned m, vi a, vi b) { EACH(vi, 4, m >> l & 1 ? a.v[l] : b.v[l]); }
OP vi i_permute(vi a, vi i) { EACH(vi, 4, a.v[i.v[l] & 3]); }
OP vi i_evens(vi a, vi b) { EACH(vi, 4, l < 2 ? a.v[2 * (l & 1)] : b.v[2 * (l & 1)]); }
OP vi i_odds(vi a, vi b) { EACH(vi, 4, l < 2 ? a.v[2 * (l & 1) + 1] : b.v[2 * (l & 1) + 1]); }
OP vi i_dot_shorts(vi sum, vi a, vi b) {
    int16_t x[8], y[8];
    memcpy(x, &a, sizeof x);
    memcpy(y, &b, sizeof y);
    { EACH(vi, 4, sum.v[l] + x[2 * l] * y[2 * l] + x[2 * l + 1] * y[2 * l + 1]); }
}
OP vd d_set(double a) { EACH(vd, 8, a); }
OP vd d_load(const double *p) { EACH(vd, 8, p[l]); }
OP vd d_load_some(const double *p, int n) { EACH(vd, 8, l < n ? p[l] : 0); }
OP vd d_widen(const float *p) { EACH(vd, 8, p[l]); }
OP vd d_widen_some(const float *p, int n) { EACH(vd, 8, l < n ? p[l] : 0); }
OP void d_store(double *p, vd a) { memcpy(p, &a, sizeof a); }
OP vd d_add(vd a, vd b) { EACH(vd, 8, a.v[l] + b.v[l]); }
OP vd d_sub(vd a, vd b) { EACH(vd, 8, a.v[l] - b.v[l]); }
OP vd d_mul(vd a, vd b) { EACH(vd, 8, a.v[l] * b.v[l]); }
OP vd d_fma(vd a, vd b, vd c) { EACH(vd, 8, a.v[l] * b.v[l] + c.v[l]); }
OP vd d_sqrt(vd a) { EACH(vd, 8, sqrt(a.v[l])); }
OP unsigned d_le(vd a, vd b) { MASK(8, a.v[l] <= b.v[l]); }
OP vd d_pair_sums(vd a, vd b) { EACH(vd, 8, l < 4 ? a.v[2 * (l & 3)] + a.v[2 * (l & 3) + 1] : b.v[2 * (l & 3)] + b.v[2 * (l & 3) + 1]); }
OP double d_sum(vd a) { return ((a.v[0] + a.v[1]) + (a.v[2] + a.v[3])) + ((a.v[4] + a.v[5]) + (a.v[6] + a.v[7])); }
#endif

#if !HAS_BYTES /* never called */
#define BYTE_BIAS 0
OP void i_store_bytes(int8_t *p, vi a) { (void)p, (void)a; }
OP vi i_dot_bytes(vi sum, vi a, vi b) { (void)a, (void)b; return sum; }
#endif

#ifndef HAS_PAIRS /* never called */
#define HAS_PAIRS 0
OP vi i_set_pair(const int32_t *p) { return i_set(p[0]); }
#endif

OP vi i_gather(const int32_t *p, vi i) { return f_bits(f_gather((const float *)p, i)); }

#if LANES == 4 /* the compiler may leave these as calls */
static inline vi i_load_bytes(const uint8_t *p, int n) {
    int32_t lanes[4];
    for (int l = 0; l < 4; l++) lanes[l] = l < n ? p[l] : 0;
    return i_load(lanes);
}
static inline vf f_load_halves(const uint16_t *p, int n) {
    float lanes[4];
    for (int l = 0; l < 4; l++) lanes[l] = l < n ? float_of_half(p[l]) : 0;
    return f_load(lanes);
}
#elif LANES == 8 /* these CPUs are little-endian */
OP uint64_t first_bytes(const void *p, int n) {
    uint64_t bytes = 0;
    if (n >= 8) memcpy(&bytes, p, 8);
    else while (n > 0) bytes = bytes << 8 | ((const uint8_t *)p)[--n];
    return bytes;
}
OP vi i_load_bytes(const uint8_t *p, int n) { return i_of_bytes(first_bytes(p, n)); }
OP vf f_load_halves(const uint16_t *p, int n) {
    return f_of_halves(first_bytes(p, 2 * n), n > 4 ? first_bytes(p + 4, 2 * n - 8) : 0);
}
#endif

#ifndef CKMEANS_AVX512
OP void d_store_some(double *p, vd a, int n) {
    double lanes[8];
    d_store(n == 8 ? p : lanes, a);
    for (int i = 0; i < n % 8; i++) p[i] = lanes[i];
}
#endif

#if !defined(CKMEANS_AVX512) && !defined(CKMEANS_AVX2)
OP int i_store_masked(int32_t *p, unsigned m, vi a) {
    int32_t lanes[LANES];
    int l, n = 0;
    i_store(lanes, a);
    for (l = 0; l < LANES; l++) { p[n] = lanes[l]; n += m >> l & 1; }
    return n;
}
OP vi i_load_masked(const int32_t *p, unsigned m, vi rest) {
    static const int32_t bits[8] = {1, 2, 4, 8, 16, 32, 64, 128};
    vi places = i_set(0);
    int l;
    for (l = 0; l < LANES - 1; l++) /* a lane's place is the number of bits set below it */
        places = i_add(places, i_min(i_set(m >> l & 1), i_and(i_add(i_load(bits), i_set(-1)), i_set(1 << l))));
    return i_where(m, i_permute(i_load(p), places), rest);
}
#endif

#endif
