# Declarations for simd.h, which explains them.

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t, uint16_t, uint64_t


cdef extern from "<simd.h>" nogil:  # in brackets, so that a stale copy beside the generated C is never found
    enum:
        LANES
        TILE_ROWS
        BYTE_BIAS
        HAS_BYTES
        HAS_PAIRS

    ctypedef struct vf:
        pass

    ctypedef struct vi:
        pass

    ctypedef struct vd:
        pass

    int lowest_bit(uint64_t mask)
    int count_bits(unsigned mask)
    void prefetch(const void* p)
    void prefetch_far(const void* p)
    float float_of_half(uint16_t half)

    vf f_set(float a)
    vf f_load(const float* p)
    vf f_load_some(const float* p, int n)
    vf f_load_halves(const uint16_t* p, int n)
    void f_store(float* p, vf a)
    void f_store_some(float* p, vf a, int n)
    vf f_gather(const float* p, vi i)
    vf f_add(vf a, vf b)
    vf f_sub(vf a, vf b)
    vf f_mul(vf a, vf b)
    vf f_fma(vf a, vf b, vf c)
    vf f_min(vf a, vf b)
    vf f_max(vf a, vf b)
    vf f_abs(vf a)
    vf f_sqrt(vf a)
    unsigned f_le(vf a, vf b)
    vf f_div(vf a, vf b)
    float f_least(vf a)
    float f_most(vf a)
    vi f_bits(vf a)
    vf f_of_bits(vi a)
    vi f_round(vf a)
    vf f_of_ints(vi a)
    vf f_of_doubles(const vd* a)

    vi i_set(int32_t a)
    vi i_set_pair(const int32_t* p)
    vi i_load(const int32_t* p)
    vi i_load_bytes(const uint8_t* p, int n)
    void i_store(int32_t* p, vi a)
    void i_store_bytes(int8_t* p, vi a)
    void i_store_shorts(int16_t* p, vi a)
    int i_store_masked(int32_t* p, unsigned mask, vi a)
    vi i_load_masked(const int32_t* p, unsigned mask, vi rest)
    vi i_add(vi a, vi b)
    vi i_and(vi a, vi b)
    vi i_or(vi a, vi b)
    vi i_min(vi a, vi b)
    vi i_max(vi a, vi b)
    unsigned i_eq(vi a, vi b)
    unsigned i_lt(vi a, vi b)
    vi i_where(unsigned mask, vi a, vi b)
    vi i_gather(const int32_t* p, vi i)
    vi i_permute(vi a, vi i)
    vi i_evens(vi a, vi b)
    vi i_odds(vi a, vi b)
    vi i_dot_shorts(vi total, vi a, vi b)
    vi i_dot_bytes(vi total, vi stored, vi b)

    vd d_set(double a)
    vd d_load(const double* p)
    vd d_load_some(const double* p, int n)
    vd d_widen(const float* p)
    vd d_widen_some(const float* p, int n)
    void d_store(double* p, vd a)
    void d_store_some(double* p, vd a, int n)
    vd d_add(vd a, vd b)
    vd d_sub(vd a, vd b)
    vd d_mul(vd a, vd b)
    vd d_fma(vd a, vd b, vd c)
    vd d_sqrt(vd a)
    unsigned d_le(vd a, vd b)
    vd d_pair_sums(vd a, vd b)
    double d_sum(vd a)
