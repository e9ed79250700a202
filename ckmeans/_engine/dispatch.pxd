# The kernel in use.

from .seam cimport Kernel


cdef const Kernel* kernel() noexcept nogil
