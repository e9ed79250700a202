"""The per-row work of finding k and of scoring labels. Each pass returns a table, and decides nothing.

Arguments are trusted: C-ordered, finite, and with every label in range.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cython cimport floating
from libc.math cimport INFINITY, floor, sqrt
from libc.stdint cimport int32_t, int64_t

from .._engine.dispatch cimport kernel
from .._engine.pool cimport Status, Team, fail, failed, new_team, release, run, take
from .._engine.seam cimport Rows, cell_of, copy_row, parts, row_at
from .._fit.bindings cimport Call, rows_of

include "tiles.pxi"
include "neighbours.pxi"
include "silhouette.pxi"
include "borders.pxi"
include "clusters.pxi"
