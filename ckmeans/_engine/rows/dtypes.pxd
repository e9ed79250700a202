# The element types that rows may have, and their scalar loaders. loaders.pxd has the vector ones.
#
# All other code reads rows through these. A hot loop is called three times over: with FLOAT32, with FLOAT64, and with
# any other type. Each call is inlined, so the loaders' tests leave the first two, and any type is read correctly.

from libc.stdint cimport int8_t, int64_t, uint8_t, uint16_t

from ..runtime.simd cimport float_of_half


cdef enum DType:
    FLOAT32
    FLOAT64
    # The narrow types, whose values float32 holds. Only dense rows have them.
    FLOAT16
    UINT8
    INT8


cdef inline bint is_narrow(DType dtype) noexcept nogil:
    return dtype != FLOAT32 and dtype != FLOAT64


cdef inline int64_t itemsize(DType dtype) noexcept nogil:
    if is_narrow(dtype):
        return sizeof(uint16_t) if dtype == FLOAT16 else sizeof(uint8_t)
    return sizeof(float) if dtype == FLOAT32 else sizeof(double)


cdef inline double load_float(const void* values, DType dtype, int64_t at) noexcept nogil:
    """For a type that is not narrow."""
    return (<const float*>values)[at] if dtype == FLOAT32 else (<const double*>values)[at]


cdef inline double load_value(const void* values, DType dtype, int64_t at) noexcept nogil:
    if not is_narrow(dtype):
        return load_float(values, dtype, at)
    if dtype == FLOAT16:
        return float_of_half((<const uint16_t*>values)[at])
    return (<const uint8_t*>values)[at] if dtype == UINT8 else <int>(<const int8_t*>values)[at]


cdef inline void store_value(void* values, DType dtype, int64_t at, double value) noexcept nogil:
    """For a type that is not narrow."""
    if dtype == FLOAT32:
        (<float*>values)[at] = <float>value
    else:
        (<double*>values)[at] = value


cdef inline DType computed_type(DType dtype) noexcept nogil:
    """The type in which such rows' centres and distances are returned."""
    return FLOAT32 if dtype == FLOAT32 or dtype == FLOAT16 else FLOAT64
