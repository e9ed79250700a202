"""A Python object as a Source, for Lloyd's loop to run over. An exception that it raises stops the call."""

import numpy as np

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from .._engine.rows.dtypes cimport FLOAT32, FLOAT64
from .._engine.rows.stats cimport ClusterStats
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport copy_doubles
from .calls cimport array_of_doubles, memory_of, new_labels


cdef class PythonSource:
    """`owner` has a Block's `step`, `farthest`, `labels` and `restart`, and its rows' `shape` and `dtype`."""

    def __cinit__(self, owner, int64_t k, Call call):
        cdef int64_t d = owner.shape[1]
        self.owner = owner
        self.call = call
        weights = np.zeros(k)
        scatter = np.zeros(k)
        origins = np.zeros((k, d))
        sums = np.zeros((k, d))  # they stay 0, since a step's means are taken as the origins
        self.arrays = weights, scatter, origins, sums
        cdef ClusterStats stats = ClusterStats(
            weights=<double*>memory_of(weights), origins=<double*>memory_of(origins), sums=<double*>memory_of(sums),
            sum_scale=1, scatter=<double*>memory_of(scatter), sse=0, exponent=0, moved=0, tied=False,
        )
        self.source = Source(
            state=<void*>self, context=&call.context, k=k, d=d, dtype=FLOAT32 if owner.dtype == np.float32 else FLOAT64,
            stats=stats, step=ask_step, farthest=ask_farthest, labels=ask_labels, restart=ask_restart, dispose=NULL,
        )


cdef enum Request:
    STEP
    FARTHEST
    LABELS
    RESTART


cdef void ask_step(Source* source, const double* centers, const int32_t* rank) noexcept nogil:
    ask(source, STEP, centers, rank, NULL, NULL)


cdef void ask_farthest(Source* source, double* rows, double* distances) noexcept nogil:
    ask(source, FARTHEST, NULL, NULL, rows, distances)


cdef void ask_labels(Source* source, const int32_t* rank, int32_t* out) noexcept nogil:
    ask(source, LABELS, NULL, rank, NULL, NULL)


cdef void ask_restart(Source* source) noexcept nogil:
    ask(source, RESTART, NULL, NULL, NULL, NULL)


cdef void ask(
    Source* source, Request request, const double* centers, const int32_t* rank, double* rows, double* distances
) noexcept nogil:
    if failed(source.context):
        return
    with gil:
        try:
            answer(<PythonSource>source.state, request, centers, rank, rows, distances)
        except BaseException as error:
            (<PythonSource>source.state).call.stop(error)


cdef int answer(
    PythonSource adapter, Request request, const double* centers, const int32_t* rank, double* rows, double* distances
) except -1:
    cdef int64_t k = adapter.source.k, d = adapter.source.d
    cdef ClusterStats* stats = &adapter.source.stats
    if request == STEP:
        step = adapter.owner.step(array_of_doubles(centers, (k, d)), array_of_ranks(rank, k))
        copy_from(step.weights, stats.weights, k)
        copy_from(step.means, stats.origins, k * d)
        copy_from(step.scatter, stats.scatter, k)
        stats.sse = step.sse
        stats.exponent = step.exponent
        stats.moved = step.moved
        stats.tied = step.tied
    elif request == FARTHEST:
        found_rows, found_distances = adapter.owner.farthest()
        copy_from(found_rows, rows, k * d)
        copy_from(found_distances, distances, k)
    elif request == LABELS:
        adapter.labels = adapter.owner.labels(array_of_ranks(rank, k))
    else:
        adapter.owner.restart()
    return 0


cdef object array_of_ranks(const int32_t* rank, int64_t k):
    array = new_labels(k)
    memcpy(memory_of(array), rank, k * sizeof(int32_t))
    return array


cdef int copy_from(array, double* out, int64_t size) except -1:
    copy_doubles(out, <double*>memory_of(np.require(array, np.float64, ["C", "A", "W"]).reshape(size)), size)
    return 0
