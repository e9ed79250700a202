# The final numbers of a run's clusters.

from .._core cimport Run


# Set `run.rank`: by falling weight, or else in the present order. Either way, empty clusters come last.
cdef void renumber(Run* run, bint by_size) noexcept nogil
