# Distances between rows, a tile at a time on the engine's kernel, so that no n x n table is ever held.

from libc.stdint cimport int64_t

from .._engine.kernel cimport kernel
from .._engine.rows.views cimport Rows, copy_row, row_at
from .._engine.runtime.context cimport Context, Status, fail, failed
from .._engine.runtime.memory cimport Arena, allocate, new_arena, new_doubles
from .._engine.runtime.pool cimport new_context


cdef enum:
    TILE_WIDTH = 64  # rows that ask
    TILE_HEIGHT = 256  # rows that they are measured against at once


cdef struct Tile:
    Context* context
    Rows rows
    int64_t width
    double* asking  # width x d
    void* table  # height x width, in the rows' precision
    Arena arena


cdef inline Tile open_tile(Context* context, Rows rows, int64_t first, int64_t width) noexcept nogil:
    """For the `width` rows from `first`. `release` its arena afterwards."""
    cdef Tile tile = Tile(context=context, rows=rows, width=width, asking=NULL, table=NULL, arena=new_arena(context))
    cdef int64_t i
    tile.asking = new_doubles(&tile.arena, width * rows.d)
    tile.table = allocate(&tile.arena, width * TILE_HEIGHT, sizeof(double))
    if not failed(context):
        for i in range(width):
            copy_row(&rows, first + i, tile.asking + i * rows.d)
    return tile


cdef inline bint fill_tile(Tile* tile, int64_t first, int64_t height) noexcept nogil:
    """Measure against the `height` rows from `first`. False after a failure or Ctrl-C."""
    cdef Context alone = new_context(1)
    cdef Rows rows = tile.rows
    rows.data = row_at(&tile.rows, first)
    rows.n = height
    if not failed(tile.context):
        kernel().distances(&alone, rows, tile.asking, tile.width, tile.table)
    if failed(&alone):
        fail(tile.context, <Status>alone.status)
    return not failed(tile.context)
