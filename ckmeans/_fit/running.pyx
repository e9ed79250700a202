"""The mini-batch update from Python: summarize a batch, which may fail, and then fold it into a model's arrays."""

import sys

import numpy as np

from cpython.ref cimport Py_REFCNT
from libc.math cimport INFINITY, ldexp
from libc.stdint cimport int32_t, int64_t

from .._core cimport means_of
from .._engine.kernel cimport kernel
from .._engine.rows.batch cimport BatchClusters, Mean, RunningMeans
from .._engine.rows.views cimport Rows
from .._engine.runtime.memory cimport Arena, allocate, new_arena, release
from .._engine.seam cimport Source
from .blocks cimport Block
from .calls cimport Call, SparseView, float_centers_of, floats_of, memory_of, new_labels
from .minibatch cimport update_running_means

cdef object has_gil = getattr(sys, "_is_gil_enabled", lambda: True)
cdef object float64 = np.dtype(np.float64)


cdef class BatchSummary:
    """A batch's rows, each given to its nearest centre."""

    cdef Call call
    cdef Arena arena
    cdef BatchClusters clusters

    def __dealloc__(self):
        release(&self.arena)

    @property
    def sse(self):
        return ldexp(self.clusters.sse, self.clusters.exponent)

    cdef int take_means(self) except -1:
        """Fill `clusters.means`, if that was put off."""
        return 0


cdef class SparseSummary(BatchSummary):
    """Only one `with_means` may be folded."""

    cdef object row_labels

    def __cinit__(self, X, weights, centers, int threads, bint with_means):
        cdef SparseView view = SparseView(X, weights)
        cdef Rows given = float_centers_of(centers, view.rows.d)
        self.call = Call(threads)
        self.arena = new_arena(&self.call.context)
        self.row_labels = new_labels(view.rows.n)
        cdef int32_t* labels = <int32_t*>memory_of(self.row_labels)
        with nogil:
            kernel().assign_sparse(&self.arena, view.rows, given, labels, &self.clusters, with_means)
        self.call.finish()

    def labels(self):
        return self.row_labels


cdef class BlockSummary(BatchSummary):
    """Of a step with the centres that have these rising `numbers`, or with all. It lasts until the block's next."""

    cdef Block block
    cdef const int32_t[::1] numbers

    def __cinit__(self, Block block, const double[:, ::1] centers, numbers=None):
        cdef Source* source = &block.source
        self.block = block
        self.call = block.call
        self.arena = new_arena(source.context)
        self.numbers = block.checked_rank(numbers)
        cdef const int32_t[::1] rank = block.checked_rank(None)
        with nogil:
            source.step(source, &centers[0, 0], &rank[0])
        self.call.finish()
        self.clusters = BatchClusters(
            count=source.k, numbers=&self.numbers[0], weights=source.stats.weights, means=NULL, sse=source.stats.sse,
            exponent=source.stats.exponent,
        )

    cdef int take_means(self) except -1:
        cdef const Source* source = &self.block.source
        cdef const double* values = means_of(source, &self.arena)
        self.clusters.means = <Mean*>allocate(&self.arena, source.k, sizeof(Mean))
        self.call.finish()
        cdef int64_t i
        for i in range(source.k):
            self.clusters.means[i] = Mean(values=values + i * source.d, columns=NULL, size=source.d, spare=NULL)
        return 0

    def labels(self):
        labels = new_labels(self.block.n)
        self.block.source.labels(&self.block.source, &self.numbers[0], <int32_t*>memory_of(labels))
        self.call.finish()
        return labels


def fold_batch(model, BatchSummary summary, *, bint spherical, bint may_merge):
    """Update `model.cluster_centers_`, `_means`, `counts_` and `_bar`: by the whole batch, or not at all.

    An array is written in place only if the model alone refers to it, and the GIL is held from that test to the end. So
    no thread, signal or fork sees half an update, and whoever has taken an array keeps it as it was.
    """
    summary.take_means()
    cdef double merge_cost = model._bar if may_merge else INFINITY
    dtype = model.cluster_centers_.dtype
    cdef bint are_the_means = dtype == float64 and not spherical
    counts = np.array(model.counts_, float64)
    if are_the_means:
        model._means = model.cluster_centers_
        centers = means = writable(model, "cluster_centers_", dtype, 2)
    else:
        means = writable(model, "_means", float64, 1)
        centers = writable(model, "cluster_centers_", dtype, 1)  # last, since a copy lets other threads run
    cdef Rows view = floats_of(centers)
    cdef RunningMeans running = RunningMeans(
        k=view.n, d=view.d, means=<double*>memory_of(means), counts=<double*>memory_of(counts),
        centers=memory_of(centers), dtype=view.dtype, spherical=spherical,
    )
    cdef Call call = Call(summary.call.context.threads)
    call.context.interrupted = NULL
    update_running_means(&call.context, &running, &summary.clusters, &merge_cost)
    call.finish()
    model.cluster_centers_ = centers
    model._means = means
    model.counts_ = counts
    model._bar = merge_cost if may_merge else 0.0


cdef object writable(model, str name, dtype, Py_ssize_t references):
    """The model's array of this name if it has only the model's `references`, and else a copy."""
    array = getattr(model, name)
    cdef bint plain = type(array) is np.ndarray and array.dtype == dtype and array.flags.carray and array.flags.owndata
    if plain and has_gil() and Py_REFCNT(array) == references + 1:
        return array
    return np.array(array, dtype, order="C")
