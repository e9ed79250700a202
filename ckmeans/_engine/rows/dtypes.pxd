# The element types that rows may have.

from libc.stdint cimport int64_t


cdef enum DType:
    FLOAT32
    FLOAT64


cdef inline int64_t itemsize(DType dtype) noexcept nogil:
    return sizeof(float) if dtype == FLOAT32 else sizeof(double)


cdef inline double load_value(const void* values, DType dtype, int64_t at) noexcept nogil:
    return (<const float*>values)[at] if dtype == FLOAT32 else (<const double*>values)[at]


cdef inline void store_value(void* values, DType dtype, int64_t at, double value) noexcept nogil:
    if dtype == FLOAT32:
        (<float*>values)[at] = <float>value
    else:
        (<double*>values)[at] = value
