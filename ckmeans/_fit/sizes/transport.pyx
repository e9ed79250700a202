"""Rows as a Source whose step keeps the limits on size, so that the one Lloyd loop runs over it."""

import numpy as np

from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..._engine.kernel cimport kernel
from ..._engine.rows.dtypes cimport FLOAT32, computed_type
from ..._engine.runtime.context cimport failed
from ..._engine.runtime.memory cimport Arena, new_arena, release
from ..._engine.runtime.pool cimport run_tasks
from ..._engine.runtime.random cimport scrambled
from ..calls cimport Call, memory_of, new_labels, rows_of
from ..options cimport default_budget
from .borders cimport Graph, load_row, open_graph, survey
from .paths cimport balance
from .shares cimport Cluster, Member

from ..blocks import Step

cdef double FARTHEST_CENTER = ldexp(1, 200)  # a start may lie anywhere, but no cost may overflow


cdef struct Sums:
    const Graph* graph
    double* shifts  # k x d: from each centre to its cluster's mean
    double* sse  # k
    double* scatter  # k
    uint64_t* checksums  # k: of the members


cdef class Transport:
    """Finite rows, of which each of k clusters takes from `min_size` to `max_size`, and at least 1.

    Sizes count `amounts`, or rows if that is None. `unit` is a power of two that brings the rows near 1.
    `prices`, k + 1 of them, are those to start from, and hold the present ones.
    """

    cdef readonly object shape, dtype, prices
    cdef object X, amounts, centers  # the arrays that `graph` points into
    cdef object checksums
    cdef int64_t min_size, max_size
    cdef Call call
    cdef Arena arena
    cdef Graph graph

    def __init__(self, X, amounts, int64_t min_size, int64_t max_size, prices, double unit, int threads):
        self.X = X
        self.amounts = amounts
        self.shape = X.shape
        self.dtype = np.dtype(np.float32 if computed_type(rows_of(X, None).dtype) == FLOAT32 else np.float64)
        self.min_size = min_size
        self.max_size = max_size
        self.prices = np.array(prices, np.float64)
        self.centers = np.empty((len(prices) - 1, X.shape[1]))
        self.call = Call(threads)
        self.arena = new_arena(&self.call.context)
        self.graph.context = &self.call.context
        self.graph.arena = &self.arena
        self.graph.rows = rows_of(X, None)
        self.graph.k = len(self.centers)
        self.graph.unit = unit
        self.graph.centers = <double*>memory_of(self.centers)
        self.graph.prices = <double*>memory_of(self.prices)

    def __dealloc__(self):
        release(&self.arena)

    def restart(self):
        release(&self.arena)
        self.checksums = None

    def step(self, const double[:, ::1] centers, rank=None):
        """Give the rows to the clusters at the least SSE. Weights and SSEs count amounts."""
        cdef double[:, ::1] scaled = self.centers
        cdef int64_t c, j
        for c in range(scaled.shape[0]):
            for j in range(scaled.shape[1]):
                scaled[c, j] = min(max(centers[c, j] * self.graph.unit, -FARTHEST_CENTER), FARTHEST_CENTER)
        if self.checksums is None:
            self.open(centers)
        self.prices -= np.sort(self.prices)[self.graph.k // 2]  # they only rise, and would round the distances away
        with nogil:
            survey(&self.graph)
            if not failed(self.graph.context):
                balance(&self.graph, self.min_size, self.max_size)
        self.call.finish()
        return self.summary()

    cdef int open(self, const double[:, ::1] centers) except -1:
        cdef Graph* graph = &self.graph
        cdef const int64_t* amounts = NULL if self.amounts is None else <int64_t*>memory_of(self.amounts)
        labels = new_labels(graph.rows.n)
        cdef int32_t* nearest = <int32_t*>memory_of(labels)
        with nogil:
            kernel().assign(
                graph.context, graph.rows, &centers[0, 0], graph.k, default_budget(&graph.rows), nearest, NULL
            )
            if not failed(graph.context):
                open_graph(graph, nearest, amounts)
        return self.call.finish()

    cdef object summary(self):
        cdef int64_t c, k = self.graph.k
        shifts = np.zeros(self.centers.shape)
        sse = np.empty(k)
        scatter = np.empty(k)
        checksums = np.empty(k, np.uint64)
        cdef Sums sums = Sums(
            &self.graph, <double*>memory_of(shifts), <double*>memory_of(sse), <double*>memory_of(scatter),
            <uint64_t*>memory_of(checksums),
        )
        with nogil:
            run_tasks(self.graph.context, sum_task, &sums, k, self.graph.rows.n * (4.0 + self.graph.rows.d))
        self.call.finish()
        sizes = np.empty(k)
        cdef double* size_of = <double*>memory_of(sizes)
        cdef double total_sse = 0
        for c in range(k):
            size_of[c] = self.graph.shares.clusters[c].size
            total_sse += sums.sse[c]
        cdef int exponent
        frexp(self.graph.unit, &exponent)
        moved = checksums.tobytes() != self.checksums
        self.checksums = checksums.tobytes()
        means = (self.centers + shifts) / self.graph.unit
        return Step(sizes, means, scatter, total_sse, -2 * (exponent - 1), int(moved), False)

    def farthest(self):
        """No cluster falls empty, and no centre can stay on a far row, so it reports none."""
        return np.zeros(self.centers.shape), np.zeros(self.graph.k)

    def labels(self, const int32_t[::1] rank):
        """The rank of each row's cluster: of any one, if it is shared, and -1 if its amount is 0."""
        labels = np.full(self.graph.rows.n, -1, np.int32)
        cdef int32_t[::1] out = labels
        cdef const Cluster* cluster
        cdef int64_t c, m
        for c in range(self.graph.k):
            cluster = &self.graph.shares.clusters[c]
            for m in range(cluster.count):
                out[cluster.members[m].row] = rank[c]
        return labels

    def shared_rows(self):
        """For each row that lies in several clusters, its amount in each."""
        cdef const int64_t[::1] amounts = self.amounts
        cdef const Cluster* cluster
        cdef int64_t c, m
        shared = {}
        for c in range(self.graph.k):
            cluster = &self.graph.shares.clusters[c]
            for m in range(cluster.count):
                if cluster.members[m].amount < amounts[cluster.members[m].row]:
                    shared.setdefault(cluster.members[m].row, {})[c] = cluster.members[m].amount
        return shared


cdef void sum_task(void* job, int64_t c, int worker) noexcept nogil:
    cdef Sums* sums = <Sums*>job
    cdef const Graph* graph = sums.graph
    cdef const Cluster* cluster = &graph.shares.clusters[c]
    cdef int64_t m, j, d = graph.rows.d
    cdef const double* center = graph.centers + c * d
    cdef double* point = graph.scratch[worker].row
    cdef double* shift = sums.shifts + c * d
    cdef double gap, square, sse = 0, squared_shift = 0
    cdef uint64_t checksum = 0
    cdef Member member
    for m in range(cluster.count):
        member = cluster.members[m]
        load_row(graph, member.row, point)
        square = 0
        for j in range(d):
            gap = point[j] - center[j]
            shift[j] += member.amount * gap
            square += gap * gap
        sse += member.amount * square
        checksum += scrambled(member.row + 1) * <uint64_t>member.amount
    for j in range(d):
        shift[j] /= cluster.size
        squared_shift += shift[j] * shift[j]
    sums.sse[c] = sse
    sums.scatter[c] = max(sse - cluster.size * squared_shift, 0)
    sums.checksums[c] = checksum
