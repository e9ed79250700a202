"""Rows where they lie: element types, exact distances, tiles and sums."""
