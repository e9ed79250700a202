# Hierarchical k-means: cut the rows into up to √k regions, and fit each region's share of k by itself.

from libc.stdint cimport int32_t, uint64_t

from ..._engine.rows.views cimport Rows
from ..._engine.runtime.context cimport Context
from ..._engine.runtime.memory cimport Arena, new_arena
from ..buckets cimport Buckets
from ..options cimport Options


cdef struct Regions:
    Arena arena  # which holds the rest
    Buckets rows  # those that have weight
    double* pivots  # a point in the midst of each


# Write k centres, and for each row the label of one that is near it. `rows` has no index.
# `regions` needs its arena, and is left with none if k is small.
cdef void fit_hierarchy(
    Regions* regions, Rows rows, const Options* options, uint64_t* random, double* centers, int32_t* labels
) noexcept nogil


cdef inline Regions no_regions(Context* context) noexcept nogil:
    return Regions(arena=new_arena(context), rows=Buckets(count=0, starts=NULL, members=NULL), pivots=NULL)
