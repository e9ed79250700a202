# A block's sums for labels that come from outside, instead of from an assignment.

cdef void adopt_labels(Source* source, const double* centers, const int32_t* labels) noexcept nogil:
    cdef Block* block = <Block*>source.state
    cdef int64_t i
    if failed(source.context):
        return
    for i in range(block.judge.rows.n):
        block.labels.now[i] = labels[index_of(&block.judge.rows, i)]
    block.judge.centers = centers
    restart_block(source)
    update_sums(&block.sums)
