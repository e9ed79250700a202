# The one kernel source: its parts in the order that they build on each other, and its table of entry points.

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, frexp, isfinite, ldexp, log, sqrt, sqrtf
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from .chance cimport draw
from .curve cimport curve_order
from .order cimport Keyed, keyed, sort_keyed
from .pool cimport NOT_FINITE, TOO_WIDE, Team, fail, failed, given_up, release, run, take
from .seam cimport (
    Kernel, Rows, Source, Summary, cell_of, copy_row, origin_of, padded, parts, row_at, weight_at,
)
from .simd cimport *
from .system cimport os_add, os_read, os_swap

include "exact.pxi"
include "frame.pxi"
include "labels.pxi"
include "boxes.pxi"
include "codes.pxi"
include "scores.pxi"
include "neighbours.pxi"
include "groups.pxi"
include "batches.pxi"
include "sums.pxi"
include "block.pxi"
include "adopt.pxi"
include "distances.pxi"
include "seeding.pxi"
include "sparse.pxi"
include "sparse_block.pxi"

cdef Kernel kernel = Kernel(
    prepare=prepare_block, dispose=dispose_block, assign=assign_once, distances=all_distances, seed=seed_greedily,
    partners=find_partners, adopt=adopt_labels,
    prepare_sparse=prepare_sparse, assign_sparse=assign_sparse, sparse_distances=sparse_distances,
)
table = PyCapsule_New(&kernel, "ckmeans.kernel", NULL)
