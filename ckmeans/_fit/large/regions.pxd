# A Source for many centres. Its step is exact, but a region's rows meet only the centres that can be nearest to them.
#
# It needs a label for each row to begin with, and the nearer that centre is, the fewer others are looked at.

from libc.stdint cimport int32_t, int64_t

from ..._engine.rows.views cimport Rows
from ..._engine.runtime.memory cimport Arena
from ..._engine.seam cimport Source
from ..options cimport Options
from .hierarchy cimport Regions


cdef struct RegionalRows:
    Source source
    Source sums  # a block that assigns nothing
    const Options* options
    Rows rows
    Regions regions  # to fill before a step; rows that are in none meet every centre
    int32_t* labels  # after a change to these, `restart`
    int32_t* shortlists  # n x `listed`: if not NULL, a step that looks at all rows lists each one's nearest centres
    int64_t listed
    double* centers  # of the last step
    bint settled  # the labels are the nearest of those
    int64_t* tied  # k: some row of the cluster may be as near to another centre


# `rows` has no index. Memory comes from `arena`, and `source.dispose` must follow.
cdef void prepare_regional(RegionalRows* out, Arena* arena, Rows rows, const Options* options) noexcept nogil
