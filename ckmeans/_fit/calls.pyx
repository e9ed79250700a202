"""A call from Python into the engine: its context, its errors, and views of its arrays."""

import numpy as np

from cpython.buffer cimport PyBUF_FORMAT, PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memcpy, strcmp

from .._engine.rows.dtypes cimport FLOAT16, FLOAT32, FLOAT64, INT8, UINT8, computed_type, is_narrow
from .._engine.rows.views cimport are_adjacent, dense_rows
from .._engine.runtime.context cimport NO_MEMORY, NOT_FINITE, STOPPED, TOO_WIDE, fail
from .._engine.runtime.pool cimport new_context

cdef object empty = np.empty, int32 = np.dtype(np.int32)  # looking them up would be a visible part of a tiny call
cdef object float32 = np.dtype(np.float32), float64 = np.dtype(np.float64)


class NotFiniteError(ValueError):
    """A row holds NaN or infinity. `Dataset.raise_bad_cell` says where."""


cdef class Call:
    """One call's context, and the exception that stopped it."""

    def __cinit__(self, int threads):
        self.context = new_context(threads)
        self.context.interrupted = interrupted
        self.context.owner = <void*>self

    cdef void stop(self, error) noexcept:
        self.error = error
        fail(&self.context, STOPPED)

    cdef int finish(self) except -1:
        """Raise what went wrong, if anything did."""
        if self.context.status == STOPPED:
            raise self.error
        if self.context.status == NO_MEMORY:
            raise MemoryError("not enough memory to cluster these rows; a memory-mapped array needs least")
        if self.context.status == NOT_FINITE:
            raise NotFiniteError("X contains NaN or infinity")
        if self.context.status == TOO_WIDE:
            raise ValueError("X has values so far apart that their sum overflows float64; scale it down")
        return 0


cdef bint interrupted(void* owner) noexcept nogil:
    with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            (<Call>owner).stop(error)
            return True
    return False


cdef DType dtype_of(const char* format) except *:
    """From a buffer's format. That of an unaligned or byte-swapped array has a prefix."""
    if strcmp(format, "d") == 0:
        return FLOAT64
    if strcmp(format, "f") == 0:
        return FLOAT32
    if strcmp(format, "e") == 0:
        return FLOAT16
    if strcmp(format, "B") == 0:
        return UINT8
    if strcmp(format, "b") == 0:
        return INT8
    raise ValueError("the engine takes aligned float64, float32, float16, uint8 or int8")


cdef Rows floats_of(X) except *:
    """View a C-ordered float32 or float64 matrix."""
    cdef Rows rows = rows_of(X, None)
    if is_narrow(rows.dtype) or not are_adjacent(&rows):
        raise ValueError("the engine takes float32 or float64 in C order here")
    return rows


cdef Rows float_centers_of(centers, int64_t d) except *:
    cdef Rows given = floats_of(centers)
    if given.n == 0 or given.d != d:
        raise ValueError(f"the engine takes one or more centres of {d} columns")
    return given


cdef Rows rows_of(X, weights) except *:
    """View a matrix in which each row's values lie side by side. The caller keeps both arrays alive.

    A typed memoryview would check no more, and would take a tenth of a tiny call.
    """
    cdef Py_buffer view
    PyObject_GetBuffer(X, &view, PyBUF_STRIDES | PyBUF_FORMAT)
    cdef Rows rows
    try:
        if view.ndim != 2 or (view.shape[1] > 1 and view.strides[1] != view.itemsize):
            raise ValueError("the engine takes a matrix in which each row's values lie side by side")
        rows = dense_rows(view.buf, dtype_of(view.format), view.shape[0], view.shape[1], NULL)
        if rows.n > 1:
            rows.pitch = view.strides[0]
    finally:
        PyBuffer_Release(&view)
    cdef const double[::1] weight_view
    if weights is not None:
        weight_view = weights
        rows.sample_weight = &weight_view[0]
    return rows


cdef class SparseView:
    """A CSR matrix that has passed `check_sparse`, with its rows' weights."""

    def __cinit__(self, X, weights=None):
        self.X = X
        self.weights = weights
        self.columns = np.asarray(X.indices, np.int32)
        self.starts = np.asarray(X.indptr, np.int64)
        cdef const int32_t[::1] columns = self.columns
        cdef const int64_t[::1] starts = self.starts
        cdef Rows values = rows_of(X.data[None], weights)
        self.rows = SparseRows(
            values=values.data, columns=&columns[0], starts=&starts[0], dtype=values.dtype, n=X.shape[0], d=X.shape[1],
            sample_weight=values.sample_weight,
        )


cdef void* memory_of(array) except NULL:
    """The data of an array made here."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


cdef object array_of_doubles(const double* values, tuple shape):
    array = empty(shape)
    memcpy(memory_of(array), values, array.nbytes)
    return array


cdef object new_labels(int64_t n):
    return empty(n, int32)


cdef object new_distances(tuple shape, DType dtype):
    """From rows of this type."""
    return empty(shape, float32 if computed_type(dtype) == FLOAT32 else float64)


cdef tuple new_neighbours(int64_t n, int64_t m, DType dtype):
    """The distances and the labels of m centres for each of n rows of this type."""
    return new_distances((n, m), dtype), empty((n, m), int32)
