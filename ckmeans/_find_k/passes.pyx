"""The per-row work of finding k and of scoring labels. Each pass returns a table, and decides nothing.

Arguments are trusted: C-ordered, finite, and with every label in range.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cython cimport floating
from libc.math cimport INFINITY, floor, sqrt
from libc.stdint cimport int32_t, int64_t

from .._engine.kernel cimport kernel
from .._engine.rows.dtypes cimport FLOAT32
from .._engine.rows.views cimport Rows, cell_of, copy_row, row_at
from .._engine.runtime.arithmetic cimport ceil_div
from .._engine.runtime.context cimport Context, Status, fail, failed
from .._engine.runtime.memory cimport Arena, allocate, new_arena, new_doubles, release
from .._engine.runtime.pool cimport new_context, run_tasks
from .._fit.bindings cimport Call, rows_of

include "tiles.pxi"
include "neighbours.pxi"
include "silhouette.pxi"
include "borders.pxi"
include "clusters.pxi"
