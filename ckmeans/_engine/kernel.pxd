# The way into the engine.

from .runtime.dispatch cimport chosen_table
from .seam cimport Kernel


cdef inline const Kernel* kernel() noexcept nogil:
    """The engine, compiled for the instruction set in use."""
    return <const Kernel*>chosen_table()
