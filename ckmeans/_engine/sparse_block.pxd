# A prepared block of sparse rows: it joins their filter to their sums, behind the seam's Source.

from libc.stdint cimport int32_t, int64_t

from .filters.sparse cimport SparseFilter, label_sparse_rows, measure_sparse_rows, open_sparse_filter, sparse_product
from .filters.sparse_search cimport search_sparse_rows
from .rows.batch cimport BatchClusters
from .rows.dtypes cimport FLOAT64, computed_type
from .rows.farthest cimport FarRow, is_farther
from .rows.nearest cimport new_center_list
from .rows.neighbours cimport NeighbourTable
from .rows.sparse_batch cimport SparseBatch, summarize_batch
from .rows.sparse_exact cimport SparseProblem, open_sparse_problem, sparse_distance
from .rows.sparse_sums cimport SparseSums, open_sparse_sums, restart_sparse_sums, update_sparse_sums
from .rows.stats cimport no_stats
from .rows.views cimport Rows, SparseRows, dense_rows, sparse_value
from .runtime.context cimport Context, failed
from .runtime.memory cimport Arena, allocate, new_arena, new_doubles, new_int32s, release, zero_doubles
from .runtime.pool cimport run_tasks
from .seam cimport Source


cdef struct SparseBlock:
    Arena arena
    SparseProblem problem
    SparseFilter filter
    int32_t* labels  # this and the next are only in a Source
    SparseSums sums


cdef struct SparseFarthest:
    const SparseBlock* block
    double* rows
    double* distances


cdef inline void open_sparse_block(SparseBlock* block, SparseRows rows, int64_t k) noexcept nogil:
    open_sparse_problem(&block.problem, &block.arena, rows, k)
    open_sparse_filter(&block.filter, &block.arena, &block.problem)


cdef inline void assign_sparse(
    Arena* arena, SparseRows rows, Rows centers, int32_t* labels, BatchClusters* clusters, bint with_means
) noexcept nogil:
    cdef SparseBlock block
    cdef SparseBatch batch
    block.arena = new_arena(arena.context)
    open_sparse_block(&block, rows, centers.n)
    if clusters != NULL:
        block.filter.products = new_doubles(&block.arena, rows.n)
    label_sparse_rows(&block.filter, centers, new_center_list(&block.arena, centers.n), labels)
    if clusters != NULL and not failed(arena.context):
        batch = SparseBatch(
            problem=&block.problem, labels=labels, products=block.filter.products, line_of=block.filter.line_of,
            lines=block.filter.lines, sums=NULL, firsts=NULL, nexts=NULL,
        )
        summarize_batch(arena, batch, with_means, clusters)
    release(&block.arena)


cdef inline void sparse_distances(Context* context, SparseRows rows, Rows centers, void* out) noexcept nogil:
    cdef SparseBlock block
    block.arena = new_arena(context)
    open_sparse_block(&block, rows, centers.n)
    measure_sparse_rows(&block.filter, centers, out)
    release(&block.arena)


cdef inline void search_sparse(
    Context* context, SparseRows rows, Rows centers, int64_t m, int32_t* labels, void* distances
) noexcept nogil:
    cdef NeighbourTable out = NeighbourTable(m=m, labels=labels, distances=distances, dtype=computed_type(rows.dtype))
    cdef SparseBlock block
    block.arena = new_arena(context)
    open_sparse_block(&block, rows, centers.n)
    search_sparse_rows(&block.filter, centers, out)
    release(&block.arena)


# The block as a Source

cdef inline void step_sparse(Source* source, const double* centers, const int32_t* rank) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>source.state
    if failed(source.context):
        return
    label_sparse_rows(&block.filter, dense_rows(centers, FLOAT64, source.k, source.d, NULL), rank, block.labels)
    if not failed(source.context):
        update_sparse_sums(&block.sums, block.labels)
        source.stats.tied = block.problem.tied


cdef inline void sparse_farthest_task(void* shared, int64_t c, int worker) noexcept nogil:
    cdef const SparseFarthest* job = <SparseFarthest*>shared
    cdef const SparseBlock* block = job.block
    cdef const SparseRows* rows = &block.problem.rows
    cdef double* out = job.rows + c * rows.d
    cdef FarRow here
    cdef FarRow best = FarRow(distance=0, row=0)
    cdef int64_t member, at
    for member in range(block.sums.starts[c], block.sums.starts[c + 1]):
        here.row = block.sums.members[member]
        here.distance = sparse_distance(&block.problem, here.row, c, sparse_product(&block.filter, here.row, c), worker)
        if is_farther(here, best):
            best = here
    job.distances[c] = best.distance
    if best.distance > 0:
        zero_doubles(out, rows.d)
        for at in range(rows.starts[best.row], rows.starts[best.row + 1]):
            out[rows.columns[at]] = sparse_value(rows, at)


cdef inline void farthest_in_sparse(Source* source, double* rows, double* distances) noexcept nogil:
    cdef const SparseBlock* block = <SparseBlock*>source.state
    if failed(source.context):
        return
    cdef SparseFarthest job = SparseFarthest(block=block, rows=rows, distances=distances)
    cdef int64_t values = block.problem.rows.starts[block.problem.rows.n]
    run_tasks(source.context, sparse_farthest_task, &job, source.k, 2.0 * values)


cdef inline void labels_of_sparse(Source* source, const int32_t* rank, int32_t* out) noexcept nogil:
    cdef const SparseBlock* block = <SparseBlock*>source.state
    cdef int64_t i
    if failed(source.context):
        return
    for i in range(block.problem.rows.n):
        out[i] = rank[block.labels[i]]


cdef inline void restart_sparse(Source* source) noexcept nogil:
    cdef SparseBlock* block = <SparseBlock*>source.state
    if failed(source.context):
        return
    restart_sparse_sums(&block.sums)
    block.filter.labelled = False


cdef inline void dispose_sparse(Source* source) noexcept nogil:
    if source.state == NULL:
        return
    cdef Arena arena = (<SparseBlock*>source.state).arena  # which holds the block itself
    release(&arena)
    source.state = NULL


cdef inline void prepare_sparse(Context* context, SparseRows rows, int64_t k, Source* source) noexcept nogil:
    cdef Arena arena = new_arena(context)
    cdef SparseBlock* block = <SparseBlock*>allocate(&arena, 1, sizeof(SparseBlock))
    source[0] = Source(
        state=block, context=context, k=k, d=rows.d, dtype=rows.dtype, stats=no_stats(), step=step_sparse,
        farthest=farthest_in_sparse, labels=labels_of_sparse, restart=restart_sparse, dispose=dispose_sparse,
    )
    if block == NULL:
        return
    block.arena = arena
    open_sparse_block(block, rows, k)
    block.labels = new_int32s(&block.arena, rows.n)
    open_sparse_sums(&block.sums, &block.arena, &block.problem, &source.stats)
    restart_sparse(source)
