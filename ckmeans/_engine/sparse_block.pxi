# A prepared block of sparse rows. A cluster whose members changed is summed afresh, in row order, by one task.
#
# It reports means in place of sums. It needs them for the SSE, and the rows may be so wide that dividing again on one
# thread would take a fifth of an iteration.

cdef struct SparseBlock:
    Arena arena
    Sparse sparse
    double* offsets  # d for each worker
    ClusterStats* stats
    int32_t* before  # n: the labels of the step before, or -1
    int64_t* members  # the rows that have weight, by cluster
    int64_t* firsts  # k + 2: where each cluster's members start
    char* changed  # k
    double* errors  # k: SSE
    double* far_rows  # this and the next are the results of `farthest`
    double* far_distances


cdef inline double sparse_weight(const SparseRows* rows, int64_t i) noexcept nogil:
    return rows.sample_weight[i] if rows.sample_weight != NULL else 1


cdef inline void fetch_sparse_row(const SparseRows* rows, int64_t i) noexcept nogil:
    """Start loading a row's first values."""
    cdef const char* values = <const char*>rows.values + rows.starts[i] * itemsize(rows.dtype)
    cdef int64_t at
    for at in range(2):
        prefetch(rows.columns + rows.starts[i] + 16 * at)
    for at in range(4):
        prefetch(values + 64 * at)


cdef void list_members(SparseBlock* block) noexcept nogil:
    cdef const SparseRows* rows = &block.sparse.rows
    cdef const int32_t* labels = block.sparse.labels
    cdef int64_t* firsts = block.firsts
    cdef int64_t i, c, moved = 0
    memset(firsts, 0, 8 * (block.sparse.k + 2))
    for i in range(rows.n):
        if sparse_weight(rows, i) > 0:
            firsts[labels[i] + 2] += 1
            if labels[i] != block.before[i]:
                block.changed[labels[i]] = block.changed[max(block.before[i], 0)] = True
                block.before[i] = labels[i]
                moved += 1
    for c in range(block.sparse.k):
        firsts[c + 2] += firsts[c + 1]
    for i in range(rows.n):
        if sparse_weight(rows, i) > 0:
            block.members[firsts[labels[i] + 1]] = i
            firsts[labels[i] + 1] += 1
    block.stats.moved = moved


cdef double weight_scale(const SparseBlock* block, int64_t c) noexcept nogil:
    """A power of two for a cluster's weights, so that extreme values times them neither overflow nor vanish."""
    cdef const SparseRows* rows = &block.sparse.rows
    cdef double total = 0
    cdef int64_t member
    cdef int power
    if block.sparse.exponent == 0 or rows.sample_weight == NULL:
        return 1
    for member in range(block.firsts[c], block.firsts[c + 1]):
        total += rows.sample_weight[block.members[member]]
    frexp(total, &power)
    return ldexp(1, min(-power, 1000))  # finite, even for a subnormal total


cdef double scatter_about_mean(SparseBlock* block, int64_t c, double* offsets, double* tallies) noexcept nogil:
    """For a cluster that is tight beside its distance from 0: correct the mean, and sum direct differences from it.

    `tallies` gets the weight of the members that store each column. The others hold 0 there.
    """
    cdef SparseRows rows = block.sparse.rows
    cdef double gap, weight, scatter = 0, total = block.stats.weights[c], scale = block.sparse.scale
    cdef double on_weights = weight_scale(block, c)
    cdef double* mean = block.stats.origins + c * rows.d
    cdef int64_t member, i, at, j
    memset(offsets, 0, rows.d * sizeof(double))
    for member in range(block.firsts[c], block.firsts[c + 1]):
        i = block.members[member]
        weight = sparse_weight(&rows, i)
        for at in range(rows.starts[i], rows.starts[i + 1]):
            j = rows.columns[at]
            offsets[j] += weight * on_weights * (value_at(&rows, at) - mean[j])
            tallies[j] += weight
    for j in range(rows.d):
        if tallies[j] > 0:
            mean[j] += (offsets[j] - (total - tallies[j]) * on_weights * mean[j]) / (total * on_weights)
            scatter += (total - tallies[j]) * (mean[j] * scale) * (mean[j] * scale)
            tallies[j] = 0
    for member in range(block.firsts[c], block.firsts[c + 1]):
        i = block.members[member]
        for at in range(rows.starts[i], rows.starts[i + 1]):
            gap = value_at(&rows, at) * scale - mean[rows.columns[at]] * scale
            scatter += sparse_weight(&rows, i) * gap * gap
    return scatter


cdef void sum_sparse_cluster(SparseBlock* block, int64_t c, int worker) noexcept nogil:
    cdef SparseRows rows = block.sparse.rows
    cdef double* mean = block.stats.origins + c * rows.d
    cdef double* zeros = block.sparse.scratch[worker].row
    cdef double weight, total = 0, squares = 0
    cdef int64_t member, i, at, j
    cdef double on_weights = weight_scale(block, c)
    memset(mean, 0, rows.d * sizeof(double))
    for member in range(block.firsts[c], block.firsts[c + 1]):
        if member + 16 < block.firsts[c + 1]:
            prefetch(rows.starts + block.members[member + 16])
            prefetch(block.sparse.row_norms + block.members[member + 16])
            fetch_sparse_row(&rows, block.members[member + 8])
        i = block.members[member]
        weight = sparse_weight(&rows, i)
        total, squares = total + weight, squares + weight * block.sparse.row_norms[i]
        weight *= on_weights
        for at in range(rows.starts[i], rows.starts[i + 1]):
            mean[rows.columns[at]] += weight * value_at(&rows, at)
    block.stats.weights[c] = block.stats.scatter[c] = total
    if total == 0:
        return
    for j in range(rows.d):
        mean[j] /= total * on_weights
    cdef double scatter = squares - total * squared_to(mean, FLOAT64, zeros, rows.d, block.sparse.scale, 1)
    if not isfinite(scatter):
        fail(block.sparse.context, TOO_WIDE)
    elif scatter <= LEAST_KEPT_SHARE * squares:
        scatter = scatter_about_mean(block, c, block.offsets + worker * rows.d, zeros)
    block.stats.scatter[c] = scatter


cdef void sparse_summary_task(void* job, int64_t c, int worker) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>job
    cdef ClusterStats* stats = block.stats
    cdef int64_t d = block.sparse.rows.d
    cdef const double* mean = stats.origins + c * d
    if block.changed[c]:
        sum_sparse_cluster(block, c, worker)
    block.changed[c], block.errors[c] = False, 0
    if stats.weights[c] > 0:
        block.errors[c] = stats.scatter[c] + stats.weights[c] * squared_to(
            mean, FLOAT64, block.sparse.centers + c * d, d, block.sparse.scale, 1
        )


cdef void step_sparse(Source* source, const double* centers, const int32_t* rank) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>source.state
    if failed(source.context):
        return
    cdef int64_t c, values = block.sparse.rows.starts[block.sparse.rows.n]
    block.sparse.rank = rank
    pass_over_sparse(&block.sparse, centers, sparse_label_task)
    if failed(source.context):
        return
    block.sparse.labelled = True
    list_members(block)
    run_tasks(source.context, sparse_summary_task, block, source.k, source.k * source.d + values)
    source.stats.sse, source.stats.tied = 0, block.sparse.tied
    for c in range(0 if failed(source.context) else source.k):
        source.stats.sse += block.errors[c]


cdef void sparse_farthest_task(void* job, int64_t c, int worker) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>job
    cdef Sparse* sparse = &block.sparse
    cdef SparseRows rows = sparse.rows
    cdef int64_t member, i, at, far = -1, width = round_up(sparse.k, 8)
    cdef double product, distance
    block.far_distances[c] = 0
    for member in range(block.firsts[c], block.firsts[c + 1]):
        i, product = block.members[member], 0
        for at in range(rows.starts[i], rows.starts[i + 1]):
            product += sparse.table[sparse.slots[rows.columns[at]] * width + c] * (value_at(&rows, at) * sparse.scale)
        distance = sparse_distance(sparse, i, c, product, &sparse.scratch[worker])
        if distance > block.far_distances[c]:
            block.far_distances[c], far = distance, i
    if far >= 0:
        memset(block.far_rows + c * rows.d, 0, 8 * rows.d)
        for at in range(rows.starts[far], rows.starts[far + 1]):
            block.far_rows[c * rows.d + rows.columns[at]] = value_at(&rows, at)


cdef void farthest_in_sparse(Source* source, double* rows, double* distances) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>source.state
    block.far_rows, block.far_distances = rows, distances
    run_tasks(source.context, sparse_farthest_task, block, source.k, 2 * block.sparse.rows.starts[block.sparse.rows.n])


cdef void labels_of_sparse(Source* source, const int32_t* rank, int32_t* out) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>source.state
    cdef int64_t i
    for i in range(0 if failed(source.context) else block.sparse.rows.n):
        out[i] = rank[block.sparse.labels[i]]


cdef void restart_sparse(Source* source) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>source.state
    if not failed(source.context):
        memset(block.before, -1, 4 * block.sparse.rows.n)
        memset(block.changed, True, source.k)
        block.sparse.labelled = False


cdef void dispose_sparse(Source* source) noexcept nogil:
    cdef Arena arena
    if source.state != NULL:
        arena = (<SparseBlock*>source.state).arena
        release(&arena)
    source.state = NULL


cdef void prepare_sparse(Context* context, SparseRows rows, int64_t k, Source* source) noexcept nogil:
    cdef Arena first = new_arena(context)
    cdef SparseBlock* block = <SparseBlock*>allocate(&first, 1, sizeof(SparseBlock))
    source.state, source.context, source.k, source.d, source.dtype = block, context, k, rows.d, rows.dtype
    source.step, source.farthest = step_sparse, farthest_in_sparse
    source.labels, source.restart = labels_of_sparse, restart_sparse
    source.dispose = dispose_sparse
    if block == NULL:
        return
    block.arena = first
    cdef Arena* arena = &block.arena
    open_sparse(&block.sparse, context, arena, rows, k)
    block.stats, source.stats.exponent = &source.stats, block.sparse.exponent
    block.sparse.labels = new_int32s(arena, rows.n)
    block.before = new_int32s(arena, rows.n)
    block.members = new_int64s(arena, rows.n)
    block.firsts = new_int64s(arena, (k + 2))
    block.changed = new_flags(arena, k)
    block.errors = new_doubles(arena, k)
    block.offsets = new_doubles(arena, context.threads * rows.d)
    source.stats.origins = new_doubles(arena, k * rows.d)
    source.stats.sums = NULL
    source.stats.sum_scale = 0
    source.stats.weights = new_doubles(arena, k)
    source.stats.scatter = new_doubles(arena, k)
    restart_sparse(source)
