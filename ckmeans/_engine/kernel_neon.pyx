"""The kernel for 64-bit Arm. setup.py gives it its flags."""

include "kernel_table.pxi"
