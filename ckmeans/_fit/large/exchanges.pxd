# Many swaps at once, each decided from the rows of two clusters.

from .partition cimport Partition


# Dissolve the clusters that are cheap to do without, and split others with their centres.
# Return whether any exchange paid clearly, as one between separate groups does.
cdef bint exchange_clusters(Partition* partition, const double* removal_costs) noexcept nogil
