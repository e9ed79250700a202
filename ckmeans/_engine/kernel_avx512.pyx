"""The kernel for x86-64 with AVX-512 and VNNI. setup.py gives it its flags."""

include "kernel_table.pxi"
