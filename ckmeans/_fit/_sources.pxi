# The seam in both directions: a prepared block for Python to step, and Python objects for Lloyd's loop to run over.

from collections import namedtuple

from libc.math cimport ldexp

cdef object ndarray = np.ndarray

Step = namedtuple("Step", "weights means scatter sse exponent moved tied")


cdef class Block:
    """Dense or CSR rows prepared for k centres. It keeps labels and sums from step to step; one thread at a time."""

    cdef Call call
    cdef Source source
    cdef object X, weights, centers
    cdef int64_t n

    def __cinit__(self, X, weights, int64_t k, int threads, double budget=INFINITY, Call call=None):
        cdef Rows rows
        cdef SparseView view
        self.call, self.X, self.weights, self.n = call or Call(threads), X, weights, X.shape[0]
        if isinstance(X, ndarray):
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
        return np.arange(self.source.k, dtype=int32) if rank is None else np.array(rank, int32).reshape(self.source.k)

    def step(self, centers, rank=None):
        """Assign the rows, with ties going to the lowest `rank`, and return a Step."""
        cdef int64_t k = self.source.k, d = self.source.d
        self.centers = np.array(centers, float64, order="C").reshape(k, d)  # `farthest` reads them later
        cdef const double[:, ::1] center_view = self.centers
        cdef const int32_t[::1] rank_view = self.checked_rank(rank)
        with nogil:
            self.source.step(&self.source, &center_view[0, 0], &rank_view[0])
        self.call.finish()
        cdef ClusterStats* stats = &self.source.stats
        means = empty((k, d))
        write_means(&self.source, <double*>memory_of(means))
        return Step(
            doubles_of(stats.weights, (k,)), means, doubles_of(stats.scatter, (k,)),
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
        rows, distances = np.zeros((self.source.k, self.source.d)), empty(self.source.k)
        cdef double[:, ::1] row_view = rows
        cdef double[::1] distance_view = distances
        with nogil:
            self.source.farthest(&self.source, &row_view[0, 0], &distance_view[0])
        self.call.finish()
        return rows, distances

    def labels(self, rank=None):
        """The rank of each row's cluster in the last step."""
        assert self.centers is not None
        labels = empty(self.n, int32)
        cdef int32_t[::1] out = labels
        cdef const int32_t[::1] rank_view = self.checked_rank(rank)
        with nogil:
            self.source.labels(&self.source, &rank_view[0], &out[0])
        self.call.finish()
        return labels

    def restart(self):
        """Say that the next centres have nothing to do with the last."""
        self.source.restart(&self.source)


cdef enum Request:
    STEP
    FARTHEST
    LABELS
    RESTART


cdef int answer(
    Fit call, Source* source, Request request, const double* centers, const int32_t* rank, double* rows,
    double* distances,
) except -1:
    cdef int64_t k = source.k, d = source.d
    cdef ClusterStats* stats = &source.stats
    if request == STEP:
        step = call.source.step(doubles_of(centers, (k, d)), ranks_of(rank, k))
        copy_from(step.weights, stats.weights, k)
        copy_from(step.means, stats.origins, k * d)  # about which the sums are 0
        copy_from(step.scatter, stats.scatter, k)
        stats.sse, stats.exponent, stats.moved, stats.tied = step.sse, step.exponent, step.moved, step.tied
    elif request == FARTHEST:
        found_rows, found_distances = call.source.farthest()
        copy_from(found_rows, rows, k * d)
        copy_from(found_distances, distances, k)
    elif request == LABELS:
        call.labels = call.source.labels(ranks_of(rank, k))
    else:
        call.source.restart()
    return 0


cdef void ask(
    Source* source, Request request, const double* centers, const int32_t* rank, double* rows, double* distances
) noexcept nogil:
    if failed(source.context):
        return
    with gil:
        try:
            answer(<Fit>source.context.owner, source, request, centers, rank, rows, distances)
        except BaseException as error:
            (<Call>source.context.owner).stop(error)


cdef void ask_step(Source* source, const double* centers, const int32_t* rank) noexcept nogil:
    ask(source, STEP, centers, rank, NULL, NULL)


cdef void ask_farthest(Source* source, double* rows, double* distances) noexcept nogil:
    ask(source, FARTHEST, NULL, NULL, rows, distances)


cdef void ask_labels(Source* source, const int32_t* rank, int32_t* out) noexcept nogil:
    ask(source, LABELS, NULL, rank, NULL, NULL)


cdef void ask_restart(Source* source) noexcept nogil:
    ask(source, RESTART, NULL, NULL, NULL, NULL)


cdef int fit_sparse(Fit call, SparseView view) except -1:
    """No Python between the steps: with many columns, copying the centres in and out would cost most of the time."""
    cdef Block block = Block(view.X, view.weights, call.options.k, 0, INFINITY, call)
    cdef int32_t[::1] labels = empty(block.n, int32)
    call.labels, call.n, call.result.labels = labels.base, block.n, &labels[0]
    with nogil:
        fit_source(&block.source, &call.options, &call.result)
    return 0


cdef int fit_python_source(Fit call, python_source, const Rows* rows) except -1:
    """`python_source` has Block's four methods. What its `labels` returns is passed on as it is."""
    if isinstance(python_source, SparseView):
        return fit_sparse(call, python_source)
    cdef int64_t k = call.options.k
    cdef double[::1] weights = np.zeros(k), scatter = np.zeros(k)
    cdef double[::1] origins = np.zeros(k * rows.d), sums = np.zeros(k * rows.d)
    cdef ClusterStats stats = ClusterStats(
        weights=&weights[0], origins=&origins[0], sums=&sums[0], sum_scale=1, scatter=&scatter[0], sse=0, exponent=0,
        moved=0, tied=False,
    )
    cdef Source source = Source(
        state=NULL, context=&call.context, k=k, d=rows.d, dtype=rows.dtype, stats=stats,
        step=ask_step, farthest=ask_farthest, labels=ask_labels, restart=ask_restart, dispose=NULL,
    )
    call.source = python_source
    with nogil:
        fit_source(&source, &call.options, &call.result)
    return 0
