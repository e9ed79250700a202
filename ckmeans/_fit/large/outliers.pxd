# Centres for the far rows that a fast fit has missed.

from ..._core cimport Run


# On a run whose source is a RegionalRows, and whose rows are assigned. Each round of moves counts as one iteration.
cdef void cover_outliers(Run* run) noexcept nogil
