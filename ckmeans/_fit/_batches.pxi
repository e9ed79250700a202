# The mini-batch update, over arrays that Python keeps.

cdef class MiniBatchUpdate:
    """Folds batches into the arrays given. minibatch.pxd says what they and `merge_cost` are."""

    cdef double[:, ::1] centers, means
    cdef double[::1] counts
    cdef RunningMeans running

    def __cinit__(self, *, centers, means, counts, double merge_cost, bint single, bint spherical):
        self.centers = centers
        self.means = means
        self.counts = counts
        self.running = RunningMeans(
            means=&self.means[0, 0], counts=&self.counts[0], centers=&self.centers[0, 0], spherical=spherical,
            single=single, merge_cost=merge_cost,
        )

    @property
    def merge_cost(self):
        return self.running.merge_cost

    def learn(self, Block block):
        """Fold in a batch, and return its SSE to the centres as they were."""
        cdef const int32_t[::1] rank = block.checked_rank(None)
        with nogil:
            block.source.step(&block.source, self.running.centers, &rank[0])
            update_running_means(&self.running, &block.source)
        block.call.finish()
        return ldexp(block.source.stats.sse, block.source.stats.exponent)
