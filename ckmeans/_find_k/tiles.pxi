# Distances between rows, a tile at a time on the engine's kernel, so that no n x n table is ever held.

cdef enum:
    TILE_WIDTH = 64  # rows that ask
    TILE_HEIGHT = 256  # rows that they are measured against at once


cdef struct Tile:
    Team* team
    Rows rows
    int64_t width
    double* asking  # width x d
    void* table  # height x width, in the rows' precision
    void* arena


cdef Tile open_tile(Team* team, Rows rows, int64_t first, int64_t width) noexcept nogil:
    """For the `width` rows from `first`. `release` its arena afterwards."""
    cdef Tile tile = Tile(team, rows, width, NULL, NULL, NULL)
    cdef int64_t i
    tile.asking = <double*>take(team, &tile.arena, 8 * width * rows.d)
    tile.table = take(team, &tile.arena, 8 * width * TILE_HEIGHT)
    for i in range(0 if failed(team) else width):
        copy_row(&rows, first + i, tile.asking + i * rows.d)
    return tile


cdef bint fill_tile(Tile* tile, int64_t first, int64_t height) noexcept nogil:
    """Measure against the `height` rows from `first`. False after a failure or Ctrl-C."""
    cdef Team alone = new_team(1)
    cdef Rows rows = tile.rows
    rows.data, rows.n = row_at(&tile.rows, first), height
    if not failed(tile.team):
        kernel().distances(&alone, rows, tile.asking, tile.width, tile.table)
    if failed(&alone):
        fail(tile.team, <Status>alone.status)
    return not failed(tile.team)
