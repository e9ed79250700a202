# The element types that rows may have, and their scalar loaders. loaders.pxd has the vector ones.
#
# All other code reads rows through these. A hot loop is called as `f(FLOAT32) if dtype == FLOAT32 else f(dtype)`:
# each call is inlined, so the loaders' tests leave the loop, and any type is still read correctly.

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


cdef inline DType computed_type(DType dtype) noexcept nogil:
    """The type in which such rows' distances are returned."""
    return FLOAT32 if dtype == FLOAT32 else FLOAT64


cdef inline double rounded_to(DType dtype, double value) noexcept nogil:
    return <float>value if computed_type(dtype) == FLOAT32 else value
