"""Prepared rows for Python to step."""

from collections import namedtuple

import numpy as np

from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int32_t

from .._core cimport write_means
from .._engine.kernel cimport kernel
from .._engine.rows.stats cimport ClusterStats
from .._engine.rows.views cimport Rows
from .calls cimport SparseView, array_of_doubles, memory_of, new_labels, rows_of
from .options cimport default_budget

Step = namedtuple("Step", "weights means scatter sse exponent moved tied")


cdef class Block:
    """Dense or CSR rows prepared for k centres. It keeps labels and sums from step to step; one thread at a time."""

    def __cinit__(self, X, weights, int64_t k, int threads, double budget=INFINITY, Call call=None):
        cdef Rows rows
        cdef SparseView view
        self.call = call or Call(threads)
        self.X = X
        self.weights = weights
        self.n = X.shape[0]
        self.in_order = np.arange(k, dtype=np.int32)
        if isinstance(X, np.ndarray):
            rows = rows_of(X, weights)
            with nogil:
                kernel().prepare(&self.call.context, rows, k, min(budget, default_budget(&rows)), &self.source)
        else:
            self.X = view = SparseView(X, weights)
            with nogil:
                kernel().prepare_sparse(&self.call.context, view.rows, k, &self.source)
        self.call.finish()

    def __dealloc__(self):
        if self.source.dispose != NULL:
            self.source.dispose(&self.source)

    cdef object checked_rank(self, rank):
        if rank is None:
            return self.in_order
        return np.array(rank, np.int32).reshape(self.source.k)

    def step(self, centers, rank=None):
        """Assign the rows, with ties going to the lowest `rank`, and return a Step."""
        cdef int64_t k = self.source.k, d = self.source.d
        self.centers = np.array(centers, np.float64, order="C").reshape(k, d)  # `farthest` reads them later
        cdef const double[:, ::1] center_view = self.centers
        cdef const int32_t[::1] rank_view = self.checked_rank(rank)
        with nogil:
            self.source.step(&self.source, &center_view[0, 0], &rank_view[0])
        self.call.finish()
        cdef ClusterStats* stats = &self.source.stats
        means = np.empty((k, d))
        write_means(&self.source, <double*>memory_of(means))
        return Step(
            array_of_doubles(stats.weights, (k,)), means, array_of_doubles(stats.scatter, (k,)),
            stats.sse, stats.exponent, stats.moved, stats.tied,
        )

    def sse(self, const double[:, ::1] centers):
        """Step, and return the SSE alone."""
        cdef const int32_t[::1] rank = self.checked_rank(None)
        self.centers = centers
        with nogil:
            self.source.step(&self.source, &centers[0, 0], &rank[0])
        self.call.finish()
        return ldexp(self.source.stats.sse, self.source.stats.exponent)

    def farthest(self):
        """Each cluster's farthest row in the last step, and its distance: 0 where there is none."""
        assert self.centers is not None
        rows = np.zeros((self.source.k, self.source.d))
        distances = np.empty(self.source.k)
        cdef double[:, ::1] row_view = rows
        cdef double[::1] distance_view = distances
        with nogil:
            self.source.farthest(&self.source, &row_view[0, 0], &distance_view[0])
        self.call.finish()
        return rows, distances

    def labels(self, rank=None):
        """The rank of each row's cluster in the last step."""
        assert self.centers is not None
        labels = new_labels(self.n)
        cdef int32_t[::1] out = labels
        cdef const int32_t[::1] rank_view = self.checked_rank(rank)
        with nogil:
            self.source.labels(&self.source, &rank_view[0], &out[0])
        self.call.finish()
        return labels

    def restart(self):
        """Say that the next centres have nothing to do with the last."""
        self.source.restart(&self.source)
