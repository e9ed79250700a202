# The table of the kernel in use. ../kernel.pxd gives it its type.

cdef const void* chosen_table() noexcept nogil
