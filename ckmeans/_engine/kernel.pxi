# The one kernel source: its parts in the order that they build on each other, and its table of entry points.

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, frexp, isfinite, ldexp, log, sqrt, sqrtf
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from .rows.curve cimport curve_order
from .rows.dtypes cimport FLOAT32, FLOAT64, DType, itemsize
from .rows.stats cimport ClusterStats
from .rows.views cimport Rows, SparseRows, cell_of, copy_row, dense_rows, index_of, row_at, weight_at
from .runtime.arithmetic cimport ceil_div, round_up
from .runtime.context cimport NOT_FINITE, TOO_WIDE, Context, fail, failed
from .runtime.memory cimport (
    Arena, allocate, allocate_zeros, new_arena, new_doubles, new_flags, new_floats, new_int32s, new_int64s, release,
)
from .runtime.pool cimport Task, run_tasks, should_stop
from .runtime.random cimport draw
from .runtime.sorting cimport SortItem, sort_item, sort_items
from .seam cimport Kernel, Source
from .runtime.simd cimport *
from .runtime.system cimport os_add, os_read, os_swap

include "rows/exact.pxi"
include "rows/frame.pxi"
include "rows/labels.pxi"
include "filters/boxes.pxi"
include "filters/codes.pxi"
include "filters/scores.pxi"
include "filters/neighbours.pxi"
include "filters/groups.pxi"
include "filters/batches.pxi"
include "rows/sums.pxi"
include "block.pxi"
include "adopt.pxi"
include "distances.pxi"
include "seeding.pxi"
include "filters/sparse.pxi"
include "sparse_block.pxi"

cdef Kernel kernel = Kernel(
    prepare=prepare_block, assign=assign_once, distances=all_distances, seed=seed_greedily,
    cheapest_merges=find_partners, step_with_labels=adopt_labels, squared_distance=squared_between,
    prepare_sparse=prepare_sparse, assign_sparse=assign_sparse, sparse_distances=sparse_distances,
)
table = PyCapsule_New(&kernel, "ckmeans.kernel", NULL)
