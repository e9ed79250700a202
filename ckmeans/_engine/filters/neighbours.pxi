# Putting centres that lie near each other into the same group.

cdef enum:
    LAYERS = 4


cdef void place_along(const double* centers, int64_t d, SortItem* items, int64_t count, double* axis) noexcept nogil:
    """Project the centres on `axis`, and turn it towards their main direction: a step of power iteration."""
    cdef double* mean = axis + d
    cdef double* turned = axis + 2 * d
    cdef const double* center
    cdef double largest = 0
    cdef vd total
    cdef int64_t i, j
    memset(turned, 0, 8 * d)
    for i in range(count):
        center, total = centers + items[i].cluster * d, d_set(0)
        for j in range(0, d, 8):
            total = d_fma(difference(center + j, mean + j, d - j, 1, 1), load8(axis + j, d - j), total)
        items[i].key = d_sum(total)
        if not isfinite(items[i].key):
            items[i].key = 0
        for j in range(d):
            turned[j] += items[i].key * (center[j] - mean[j])
    for j in range(d):
        largest = max(largest, fabs(turned[j]))
    for j in range(d):
        axis[j] = turned[j] / largest


cdef void halve(
    Context* context, const double* centers, int64_t d, SortItem* items, int64_t count, int64_t size, double* axis
) noexcept nogil:
    cdef double* mean = axis + d
    cdef int64_t i, j, half = ceil_div(count, size) // 2 * size
    if count <= size or should_stop(context, 0):
        return
    memset(mean, 0, 8 * d)
    for i in range(count):
        for j in range(d):
            mean[j] += centers[items[i].cluster * d + j] * (1.0 / count)
    for j in range(d):
        axis[j] = centers[items[0].cluster * d + j] - mean[j]
    for i in range(2):
        place_along(centers, d, items, count, axis)
    sort_items(items, count)
    halve(context, centers, d, items, half, size, axis)
    halve(context, centers, d, items + half, count - half, size, axis)


cdef void gather_neighbours(const Judge* judge, int32_t* order, int64_t size, const double* origin) noexcept nogil:
    """Reorder the centres so that each run of `size` is compact. Only speed depends on how well.

    With an `origin`, first cut them into layers by their distance from it. In many columns, that parts the centres of
    tiny clusters, which lie far from all rows and stay still, from the others: a quarter fewer scores on embeddings.
    """
    cdef Arena arena = new_arena(judge.context)
    cdef int64_t i, k = judge.k, d = judge.rows.d, layer = k if origin == NULL else ceil_div(k, LAYERS * size) * size
    if k <= size:
        return
    cdef SortItem* items = <SortItem*>allocate(&arena, k, sizeof(SortItem))
    cdef double* axis = <double*>allocate(&arena, 24 * d, 1)
    if not failed(judge.context):
        for i in range(k):
            items[i] = sort_item(0 if origin == NULL else distance_to(judge.centers + i * d, FLOAT64, origin, d), i)
        if origin != NULL:
            sort_items(items, k)
        for i in range(ceil_div(k, layer)):
            halve(judge.context, judge.centers, d, items + i * layer, min(layer, k - i * layer), size, axis)
        for i in range(k):
            order[i] = items[i].cluster
    release(&arena)
