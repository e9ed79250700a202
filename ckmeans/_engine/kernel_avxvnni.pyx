"""The kernel for x86-64 with AVX2 and AVX-VNNI. setup.py gives it its flags."""

include "kernel_table.pxi"
