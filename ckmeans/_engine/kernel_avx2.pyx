"""The kernel for x86-64 with AVX2, FMA and F16C. setup.py gives it its flags."""

include "kernel_table.pxi"
