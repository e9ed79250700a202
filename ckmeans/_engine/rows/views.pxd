# Dense and sparse rows where they lie, in the caller's memory. They are never written.

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp

from .dtypes cimport DType, is_narrow, itemsize, load_float, load_value


cdef struct Rows:
    const void* data  # each row's values lie side by side
    int64_t pitch  # bytes from one row to the next
    DType dtype
    int64_t n
    int64_t d
    const double* sample_weight  # for each row of `data`, or NULL
    const int64_t* index  # the n rows of `data` to use, or NULL for its first n


cdef struct SparseRows:
    # CSR. A row's columns may come in any order, but none twice.
    const void* values
    const int32_t* columns
    const int64_t* starts  # n + 1
    DType dtype
    int64_t n
    int64_t d
    const double* sample_weight  # or NULL


cdef inline Rows dense_rows(
    const void* data, DType dtype, int64_t n, int64_t d, const double* sample_weight
) noexcept nogil:
    """In C order."""
    cdef int64_t pitch = <int64_t>(<uint64_t>d * itemsize(dtype))  # may wrap: the Cython API refuses such a d later
    return Rows(data=data, pitch=pitch, dtype=dtype, n=n, d=d, sample_weight=sample_weight, index=NULL)


cdef inline int64_t index_of(const Rows* rows, int64_t i) noexcept nogil:
    """The number of row i in `data`."""
    return rows.index[i] if rows.index != NULL else i


cdef inline int64_t row_bytes(const Rows* rows) noexcept nogil:
    return rows.d * itemsize(rows.dtype)


cdef inline bint are_adjacent(const Rows* rows) noexcept nogil:
    """Whether each row follows the last in memory, so that the CPU fetches it by itself."""
    return rows.index == NULL and rows.pitch == row_bytes(rows)


cdef inline const void* row_at(const Rows* rows, int64_t i) noexcept nogil:
    return <const char*>rows.data + index_of(rows, i) * rows.pitch


cdef inline double weight_at(const Rows* rows, int64_t i) noexcept nogil:
    return rows.sample_weight[index_of(rows, i)] if rows.sample_weight != NULL else 1


cdef inline double cell_of(const Rows* rows, const void* row, int64_t j) noexcept nogil:
    return load_value(row, rows.dtype, j)


cdef inline void copy_row(const Rows* rows, int64_t i, double* out) noexcept nogil:
    cdef const void* row = row_at(rows, i)
    cdef int64_t j
    if is_narrow(rows.dtype):
        for j in range(rows.d):
            out[j] = cell_of(rows, row, j)
    else:  # apart, so that the compiler may use vectors
        for j in range(rows.d):
            out[j] = load_float(row, rows.dtype, j)


cdef inline bint same_rows(const Rows* rows, int64_t a, int64_t b) noexcept nogil:
    return memcmp(row_at(rows, a), row_at(rows, b), row_bytes(rows)) == 0


cdef inline double sparse_value(const SparseRows* rows, int64_t at) noexcept nogil:
    return load_float(rows.values, rows.dtype, at)


cdef inline double sparse_weight(const SparseRows* rows, int64_t i) noexcept nogil:
    return rows.sample_weight[i] if rows.sample_weight != NULL else 1
