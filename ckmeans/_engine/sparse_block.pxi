# A prepared block of sparse rows. A cluster whose members changed is summed afresh, in row order, by one task.

cdef struct SparseBlock:
    Sparse sparse
    Summary* summary
    int32_t* before  # n: the labels of the step before, or -1
    int64_t* members  # the rows that have weight, by cluster
    int64_t* firsts  # k + 2: where each cluster's members start
    char* changed  # k
    double* errors  # k: SSE
    double* tallies  # d for each worker: all zeros between uses
    double* far_rows  # this and the next are the results of `farthest`
    double* far_distances


cdef inline double sparse_weight(const SparseRows* rows, int64_t i) noexcept nogil:
    return rows.weights[i] if rows.weights != NULL else 1


cdef inline void fetch_sparse_row(const SparseRows* rows, int64_t i) noexcept nogil:
    """Start loading a row's first values."""
    cdef const char* values = <const char*>rows.values + rows.starts[i] * (4 if rows.single else 8)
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
    block.summary.moved = moved


cdef double scatter_about_mean(SparseBlock* block, int64_t c, double* offsets, double* tallies) noexcept nogil:
    """For a cluster that is tight beside its distance from 0: correct the mean, and sum direct differences from it.

    `tallies` gets the weight of the members that store each column. The others hold 0 there.
    """
    cdef SparseRows rows = block.sparse.rows
    cdef double* mean = block.summary.means + c * rows.d
    cdef double gap, weight, scatter = 0, total = block.summary.weights[c], scale = block.sparse.scale
    cdef int64_t member, i, at, j
    for member in range(block.firsts[c], block.firsts[c + 1]):
        i = block.members[member]
        weight = sparse_weight(&rows, i)
        for at in range(rows.starts[i], rows.starts[i + 1]):
            j = rows.columns[at]
            offsets[j] += weight * (value_at(&rows, at) - mean[j])
            tallies[j] += weight
    for j in range(rows.d):
        if tallies[j] > 0:
            mean[j] += (offsets[j] - (total - tallies[j]) * mean[j]) / total
            scatter += (total - tallies[j]) * (mean[j] * scale) * (mean[j] * scale)
            offsets[j] = tallies[j] = 0
    for member in range(block.firsts[c], block.firsts[c + 1]):
        i = block.members[member]
        for at in range(rows.starts[i], rows.starts[i + 1]):
            gap = value_at(&rows, at) * scale - mean[rows.columns[at]] * scale
            scatter += sparse_weight(&rows, i) * gap * gap
    return scatter


cdef void sum_sparse_cluster(SparseBlock* block, int64_t c, int worker) noexcept nogil:
    cdef SparseRows rows = block.sparse.rows
    cdef double* mean = block.summary.means + c * rows.d
    cdef double* zeros = block.sparse.scratch[worker].row
    cdef double weight, total = 0, squares = 0
    cdef int64_t member, i, at, j
    memset(mean, 0, 8 * rows.d)
    for member in range(block.firsts[c], block.firsts[c + 1]):
        if member + 16 < block.firsts[c + 1]:
            prefetch(rows.starts + block.members[member + 16])
            prefetch(block.sparse.row_norms + block.members[member + 16])
            fetch_sparse_row(&rows, block.members[member + 8])
        i = block.members[member]
        weight = sparse_weight(&rows, i)
        total, squares = total + weight, squares + weight * block.sparse.row_norms[i]
        for at in range(rows.starts[i], rows.starts[i + 1]):
            mean[rows.columns[at]] += weight * value_at(&rows, at)
    block.summary.weights[c] = block.summary.scatter[c] = total
    if total == 0:
        return
    for j in range(rows.d):
        mean[j] /= total
    cdef double scatter = squares - total * squared_to(mean, False, zeros, rows.d, block.sparse.scale, 1)
    if not isfinite(scatter):
        fail(block.sparse.team, TOO_WIDE)
    elif scatter <= LEAST_KEPT_SHARE * squares:
        scatter = scatter_about_mean(block, c, zeros, block.tallies + worker * rows.d)
    block.summary.scatter[c] = scatter


cdef void sparse_summary_task(void* job, int64_t c, int worker) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>job
    cdef Summary* summary = block.summary
    cdef int64_t d = block.sparse.rows.d
    if block.changed[c]:
        sum_sparse_cluster(block, c, worker)
    block.changed[c], block.errors[c] = False, 0
    if summary.weights[c] > 0:
        block.errors[c] = summary.scatter[c] + summary.weights[c] * squared_to(
            summary.means + c * d, False, block.sparse.centers + c * d, d, block.sparse.scale, 1
        )


cdef void step_sparse(Source* source, const double* centers, const int32_t* rank) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>source.state
    if failed(source.team):
        return
    cdef int64_t c, values = block.sparse.rows.starts[block.sparse.rows.n]
    block.sparse.rank = rank
    pass_over_sparse(&block.sparse, centers, sparse_label_task)
    if failed(source.team):
        return
    block.sparse.labelled = True
    list_members(block)
    run(source.team, sparse_summary_task, block, source.k, source.k * source.d + values)
    source.summary.sse, source.summary.tied = 0, block.sparse.tied
    for c in range(0 if failed(source.team) else source.k):
        source.summary.sse += block.errors[c]


cdef void sparse_farthest_task(void* job, int64_t c, int worker) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>job
    cdef Sparse* sparse = &block.sparse
    cdef SparseRows rows = sparse.rows
    cdef int64_t member, i, at, far = -1, width = padded(sparse.k, 8)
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
    run(source.team, sparse_farthest_task, block, source.k, 2 * block.sparse.rows.starts[block.sparse.rows.n])


cdef void labels_of_sparse(Source* source, const int32_t* rank, int32_t* out) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>source.state
    cdef int64_t i
    for i in range(0 if failed(source.team) else block.sparse.rows.n):
        out[i] = rank[block.sparse.labels[i]]


cdef void restart_sparse(Source* source) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>source.state
    if not failed(source.team):
        memset(block.before, -1, 4 * block.sparse.rows.n)
        memset(block.changed, True, source.k)
        block.sparse.labelled = False


cdef void prepare_sparse(Team* team, void** arena, SparseRows rows, int64_t k, Source* source) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>take(team, arena, sizeof(SparseBlock))
    source.state, source.team, source.k, source.d, source.single = block, team, k, rows.d, rows.single
    source.step, source.farthest = step_sparse, farthest_in_sparse
    source.labels, source.restart = labels_of_sparse, restart_sparse
    if block == NULL:
        return
    open_sparse(&block.sparse, team, arena, rows, k)
    block.summary, source.summary.exponent = &source.summary, block.sparse.exponent
    block.sparse.labels = <int32_t*>take(team, arena, 4 * rows.n)
    block.before = <int32_t*>take(team, arena, 4 * rows.n)
    block.members = <int64_t*>take(team, arena, 8 * rows.n)
    block.firsts = <int64_t*>take(team, arena, 8 * (k + 2))
    block.changed = <char*>take(team, arena, k)
    block.errors = <double*>take(team, arena, 8 * k)
    block.tallies = <double*>take(team, arena, 8 * rows.d * team.threads)
    source.summary.means = <double*>take(team, arena, 8 * k * rows.d)
    source.summary.weights = <double*>take(team, arena, 8 * k)
    source.summary.scatter = <double*>take(team, arena, 8 * k)
    if not failed(team):
        memset(block.tallies, 0, 8 * rows.d * team.threads)
    restart_sparse(source)
