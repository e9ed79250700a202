# A look into the widest clusters, which tells the swap search how much a split can gain.

from libc.stdint cimport uint64_t

from .._core cimport Run
from .._engine.rows.views cimport Rows


# The largest share of its scatter that one of them would lose. `rows` are the run's, and any index of theirs rises.
cdef double best_split_share(const Run* run, const Rows* rows, uint64_t* random) noexcept nogil
