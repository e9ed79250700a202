"""The extremes and the spanning trees of labelled rows, from which md and aver follow."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from ..._engine.rows.views cimport Rows, cell_of, row_at
from ..._fit.calls cimport rows_of


def fold_extremes(X, const int32_t[::1] labels, double[:, ::1] least, double[:, ::1] most):
    """Lower each cluster's line of `least`, and raise that of `most` unless it is None, to take in its rows."""
    cdef Rows rows = rows_of(X, None)
    cdef int64_t i, j
    cdef bint both = most is not None
    with nogil:
        for i in range(rows.n):
            for j in range(rows.d):
                least[labels[i], j] = min(least[labels[i], j], cell_of(&rows, row_at(&rows, i), j))
            for j in range(rows.d if both else 0):
                most[labels[i], j] = max(most[labels[i], j], cell_of(&rows, row_at(&rows, i), j))


def tree_length(const double[:, ::1] rows):
    """The summed edges of the rows' minimum spanning tree, by Prim's method in O(n) memory."""
    cdef double[:, ::1] columns = np.array(np.transpose(rows), order="C")  # of the rows not yet in the tree
    cdef double[::1] least = np.full(rows.shape[0], np.inf), squares = np.empty(rows.shape[0])
    cdef double total = 0, value, lowest
    cdef int64_t i, j, left, joined = 0
    for left in range(rows.shape[0] - 1, 0, -1):
        with nogil:
            squares[:left] = 0
            for j in range(rows.shape[1]):
                value, columns[j, joined] = columns[j, joined], columns[j, left]
                for i in range(left):
                    squares[i] += (columns[j, i] - value) * (columns[j, i] - value)
            least[joined], lowest = least[left], INFINITY
            for i in range(left):
                least[i] = min(least[i], squares[i])
                if least[i] < lowest:
                    lowest, joined = least[i], i
            total += sqrt(lowest)
        PyErr_CheckSignals()
    return total
