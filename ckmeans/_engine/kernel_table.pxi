# The table of entry points that each kernel module exports.
#
# The engine's parts are .pxd files of inline functions, so each kernel module compiles all that these entry points
# reach for its own instruction set. Every call among them is inlined, unless it goes through a function pointer.

from cpython.pycapsule cimport PyCapsule_New

from .block cimport assign_once, prepare_block, step_with_labels
from .rows.distances cimport all_distances
from .rows.exact cimport squared_between
from .rows.loaders cimport widen_row
from .rows.merges cimport cheapest_merges
from .rows.running cimport fold, follow_center, sketch, square_from_mean
from .scan cimport scan_centers
from .seam cimport Kernel
from .search cimport search_centers
from .seeding cimport seed_greedily
from .sparse_block cimport assign_sparse, prepare_sparse, search_sparse, sparse_distances

cdef Kernel entry_points = Kernel(
    prepare=prepare_block,
    step_with_labels=step_with_labels,
    assign=assign_once,
    nearest=search_centers,
    scan=scan_centers,
    distances=all_distances,
    seed=seed_greedily,
    prepare_sparse=prepare_sparse,
    assign_sparse=assign_sparse,
    sparse_nearest=search_sparse,
    sparse_distances=sparse_distances,
    follow_center=follow_center,
    square_from_mean=square_from_mean,
    fold=fold,
    sketch=sketch,
    widen_row=widen_row,
    squared_distance=squared_between,
    cheapest_merges=cheapest_merges,
)
table = PyCapsule_New(&entry_points, "ckmeans.kernel", NULL)
