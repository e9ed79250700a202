# Bring every cluster's size within the limits, at the least cost.

from libc.stdint cimport int64_t

from .borders cimport Graph


# The graph must have been surveyed, and k clusters within the limits must be able to hold its rows.
cdef void balance(Graph* graph, int64_t min_size, int64_t max_size) noexcept nogil
