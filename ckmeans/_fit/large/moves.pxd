# Hartigan's method over shortlists.

from .partition cimport Partition


# Offer each row its shortlist. `removal_costs` (k) gets about what the SSE would rise by if each cluster's rows all
# went elsewhere.
cdef void move_rows(Partition* partition, double* removal_costs) noexcept nogil
