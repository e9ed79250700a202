"""The floor under all that a model keeps or a report says."""

# A figure about one row is that row's cell, and one about two tells either of them the other's. So a centre, a level,
# a word or a segment's figure needs so many rows behind it.
LEAST_ROWS = 3
