"""The kernel for 64-bit Arm with dot-product instructions. setup.py gives it its flags."""

include "kernel_table.pxi"
