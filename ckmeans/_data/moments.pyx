"""The pass under ClusterStatistics: each cluster's weight, and its weighted sums of offsets and of their squares.

An offset is `unit * (row - origin)`. Arguments are trusted: finite, and with every label in range.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from .._engine.rows.views cimport Rows, SparseRows, cell_of, row_at, sparse_value, weight_at
from .._fit.calls cimport SparseView, rows_of


def dense_moments(X, sample_weight, const int32_t[::1] labels, const double[:, ::1] origins, double unit):
    cdef Rows rows = rows_of(X, sample_weight)
    tables = zero_tables(origins)
    cdef double[::1] weights = tables[0]
    cdef double[:, ::1] sums = tables[1]
    cdef double[:, ::1] squares = tables[2]
    cdef int64_t i, j, c
    cdef double offset, weight
    with nogil:
        for i in range(rows.n):
            weight = weight_at(&rows, i)
            if weight == 0:  # its offset may overflow
                continue
            c = labels[i]
            weights[c] += weight
            for j in range(rows.d):
                offset = unit * cell_of(&rows, row_at(&rows, i), j) - unit * origins[c, j]
                sums[c, j] += weight * offset
                squares[c, j] += weight * offset * offset
    return tables


def sparse_moments(SparseView view, const int32_t[::1] labels, const double[:, ::1] origins, double unit):
    """It costs one operation for each stored value, and one for each cell of `origins`."""
    cdef SparseRows rows = view.rows
    tables = zero_tables(origins)
    cdef double[::1] weights = tables[0]
    cdef double[:, ::1] sums = tables[1]
    cdef double[:, ::1] squares = tables[2]
    cdef double[:, ::1] stored_weights = np.zeros_like(tables[1])
    cdef int64_t i, j, c, at
    cdef double offset, weight
    with nogil:
        for i in range(rows.n):
            weight = 1 if rows.sample_weight == NULL else rows.sample_weight[i]
            if weight == 0:
                continue
            c = labels[i]
            weights[c] += weight
            for at in range(rows.starts[i], rows.starts[i + 1]):
                j = rows.columns[at]
                offset = unit * sparse_value(&rows, at) - unit * origins[c, j]
                sums[c, j] += weight * offset
                squares[c, j] += weight * offset * offset
                stored_weights[c, j] += weight
        for c in range(origins.shape[0]):
            for j in range(rows.d):
                if origins[c, j] != 0:
                    # Both weights were summed in one order, so this is exactly 0 for a column that every row stores.
                    weight = weights[c] - stored_weights[c, j]
                    offset = -unit * origins[c, j]
                    sums[c, j] += weight * offset
                    squares[c, j] += weight * offset * offset
    return tables


cdef tuple zero_tables(const double[:, ::1] origins):
    shape = origins.shape[0], origins.shape[1]
    return np.zeros(origins.shape[0]), np.zeros(shape), np.zeros(shape)
