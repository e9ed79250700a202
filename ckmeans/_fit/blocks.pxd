# Prepared rows that a Python object owns.

from libc.stdint cimport int64_t

from .._engine.seam cimport Source
from .calls cimport Call


cdef class Block:
    cdef Call call
    cdef Source source
    cdef int64_t n
    cdef object X, weights, centers  # the arrays that `source` points into
    cdef object in_order  # the default rank
    cdef object checked_rank(self, rank)
