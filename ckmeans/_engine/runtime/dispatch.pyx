"""Choose the kernel for this CPU at import. The variable CKMEANS_ISA forces one."""

import os
from importlib import import_module
from importlib.util import find_spec

from cpython.pycapsule cimport PyCapsule_GetPointer

from .system cimport os_has_avx2, os_has_avx512, os_has_avx_vnni, os_has_neon, os_has_neon_dot

cdef const void* chosen = NULL
cdef str chosen_name = ""


cdef const void* chosen_table() noexcept nogil:
    return chosen


def available():
    """The instruction sets that are built and that this CPU runs, fastest first."""
    runs = {
        "avx512": os_has_avx512(), "avxvnni": os_has_avx_vnni(), "avx2": os_has_avx2(),
        "neondot": os_has_neon_dot(), "neon": os_has_neon(), "plain": True,
    }
    return [name for name in runs if runs[name] and find_spec(f"ckmeans._engine.kernel_{name}")]


def use(str name):
    """Switch kernels. A module is imported only here, since even its start-up code may use its instructions."""
    global chosen, chosen_name
    if name not in available():
        raise ValueError(f"CKMEANS_ISA is {name!r}, but this CPU and build offer only {', '.join(available())}")
    table = import_module(f"ckmeans._engine.kernel_{name}").table
    chosen = PyCapsule_GetPointer(table, "ckmeans.kernel")
    chosen_name = name


def in_use():
    return chosen_name


use(os.environ.get("CKMEANS_ISA") or available()[0])
