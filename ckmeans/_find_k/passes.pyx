"""The per-row work of finding k. Each pass returns a table, and decides nothing.

Arguments are trusted: C-ordered, finite, and with every label in range.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cython cimport floating
from libc.math cimport INFINITY, floor, sqrt
from libc.stdint cimport int32_t, int64_t

from .._engine.rows.dtypes cimport FLOAT32
from .._engine.rows.views cimport Rows, cell_of, row_at
from .._engine.runtime.context cimport Context
from .._engine.runtime.memory cimport release
from .._engine.runtime.pool cimport run_tasks
from .._fit.calls cimport Call, rows_of
from .._metrics.tiles cimport TILE_HEIGHT, Tile, fill_tile, open_tile

include "neighbours.pxi"
include "borders.pxi"
include "clusters.pxi"
