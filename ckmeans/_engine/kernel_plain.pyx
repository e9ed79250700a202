"""The kernel for any CPU: SSE2 on x86-64, and plain C elsewhere. setup.py gives it its flags."""

include "kernel_table.pxi"
