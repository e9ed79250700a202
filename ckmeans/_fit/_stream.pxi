# A mini-batch: step a block of rows once, and fold its clusters into the running means.

from libc.math cimport sqrt

cdef double CLEAR_GAIN = 2  # at 1, wide rows took 1.7 times as long for an SSE 0.4% lower
cdef double FURTHER_GAIN = 50  # for a second search in one batch: ordinary noise stays below it
cdef int64_t MOST_STRANGERS = 8  # searches in one batch


cdef class Stream:
    """Each cluster's running mean and weight, and the centres that follow from them. It writes to the arrays given.

    Folding a batch's cluster into its running mean raises the SSE by Ward's cost. Where merging two running clusters
    would cost clearly less, they are merged, and the batch's cluster gets the centre that this frees. `bar` is the
    cost of the cheapest such merge when it was last sought: most batches stay below it, and are spared the search.
    """

    cdef double[:, ::1] centers, means
    cdef double[::1] counts
    cdef bint single, spherical
    cdef public double bar

    def __cinit__(self, centers, means, counts, double bar, bint single, bint spherical):
        self.centers, self.means, self.counts = centers, means, counts
        self.bar, self.single, self.spherical = bar, single, spherical

    def learn(self, Block block):
        """Fold in a batch, and return its SSE to the centres as they were."""
        cdef const int32_t[::1] rank = block.checked_rank(None)
        with nogil:
            block.source.step(&block.source, &self.centers[0, 0], &rank[0])
            if not failed(&block.call.context):
                self.absorb(&block.source)
        block.call.finish()
        return ldexp(block.source.stats.sse, block.source.stats.exponent)

    cdef double folding_cost(self, Source* batch, const double* means, int64_t c) noexcept nogil:
        cdef double weight = batch.stats.weights[c]
        if weight == 0:
            return 0
        cdef double gap = kernel().squared_distance(&self.means[c, 0], means + c * batch.d, batch.d)
        return gap * (weight * self.counts[c] / (weight + self.counts[c]))

    cdef void absorb(self, Source* batch) noexcept nogil:
        cdef Arena arena = new_arena(batch.context)
        cdef const double* weights = batch.stats.weights
        cdef double* means = new_doubles(&arena, batch.k * batch.d)
        cdef int64_t c, turn, strangers = 0, d = batch.d
        cdef double cost
        cdef SortItem* dear = <SortItem*>allocate(&arena, batch.k, sizeof(SortItem))
        if failed(batch.context):
            release(&arena)
            return
        write_means(batch, means)
        for c in range(batch.k):
            cost = self.folding_cost(batch, means, c) if self.bar < INFINITY else 0
            if cost > CLEAR_GAIN * self.bar:
                dear[strangers] = sort_item(-cost, c)
                strangers += 1
            else:
                self.fold(c, means + c * d, weights[c])
        if strangers:
            sort_items(dear, strangers)
        for turn in range(strangers):  # a new group may be shared among several centres, and would drag each away
            c = dear[turn].cluster
            cost = self.folding_cost(batch, means, c)
            if turn == 0 or (turn < MOST_STRANGERS and cost > FURTHER_GAIN * self.bar):
                self.fold(self.make_room(batch.context, c, cost), means + c * d, weights[c])
            else:
                self.fold(c, means + c * d, weights[c])
        release(&arena)

    cdef int64_t make_room(self, Context* context, int64_t stranger, double cost) noexcept nogil:
        """Return the cluster that a merge for clearly less than `cost` has emptied, or else `stranger`."""
        cdef Arena arena = new_arena(context)
        cdef int64_t c, spare = 0, k = self.means.shape[0]
        cdef int32_t* partner = new_int32s(&arena, k)
        cdef double* costs = new_doubles(&arena, k)
        kernel().cheapest_merges(context, &self.means[0, 0], &self.counts[0], k, self.means.shape[1], 0, partner, costs)
        if not failed(context):
            for c in range(k):
                if costs[c] < costs[spare] or (costs[c] == costs[spare] and self.counts[c] < self.counts[spare]):
                    spare = c
            if costs[spare] < INFINITY:
                self.bar = costs[spare]
            if CLEAR_GAIN * costs[spare] < cost:
                self.fold(partner[spare], &self.means[spare, 0], self.counts[spare])
                self.counts[spare], stranger = 0, spare
        release(&arena)
        return stranger

    cdef void fold(self, int64_t c, const double* other, double weight) noexcept nogil:
        cdef int64_t j, d = self.means.shape[1]
        cdef double* mean = &self.means[c, 0]
        cdef double* center = &self.centers[c, 0]
        cdef double share, scale = 1
        if weight == 0:
            return
        if self.counts[c] == 0:
            copy_doubles(mean, other, d)
        self.counts[c] += weight
        share = weight / self.counts[c]
        for j in range(d):
            mean[j] += share * (other[j] - mean[j])
        if self.spherical:
            scale = 0
            for j in range(d):
                scale += mean[j] * mean[j]
            if scale == 0:  # rows that cancel are equally near any direction
                return
            scale = 1 / sqrt(scale)
        if self.single:
            for j in range(d):
                center[j] = <float>(mean[j] * scale)
        else:
            for j in range(d):
                center[j] = mean[j] * scale
