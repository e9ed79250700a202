"""The kernel for any CPU, in plain C. setup.py gives it its flags."""

include "kernel.pxi"
