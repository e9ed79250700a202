# Typed memoryviews over memory that no Python object owns, such as an arena's. Making one needs no GIL.
#
# A memoryview is a C struct: an owner, a pointer, a shape and strides. Cython counts references to the owner unless
# that is None, as it is here. So these views may be indexed, sliced and passed on from any thread. They must not be
# turned into Python objects, compared with None, or copied by `a[:] = b`, all of which look at the owner.

from libc.stdint cimport int32_t, int64_t


cdef extern from * nogil:
    """
    /* Macros, since Cython may declare the struct after this. `cells` is evaluated once: sizeof takes only its type. */
    #define ckmeans_matrix(cells, rows, columns) ((__Pyx_memviewslice){ \
        .memview = (void*)Py_None, .data = (char*)(cells), .shape = {(rows), (columns)}, \
        .strides = {(columns) * sizeof *(cells), sizeof *(cells)}, .suboffsets = {-1, -1}})
    #define ckmeans_vector(cells, count) ((__Pyx_memviewslice){ \
        .memview = (void*)Py_None, .data = (char*)(cells), .shape = {(count)}, \
        .strides = {sizeof *(cells)}, .suboffsets = {-1}})
    """
    double[:, ::1] matrix "ckmeans_matrix" (const double* cells, int64_t rows, int64_t columns) noexcept
    double[::1] vector "ckmeans_vector" (const double* cells, int64_t count) noexcept
    int32_t[::1] int32_vector "ckmeans_vector" (const int32_t* cells, int64_t count) noexcept
