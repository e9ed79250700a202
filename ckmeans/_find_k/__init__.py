"""Finding k: cut the rows into too many pieces, and merge those with no gap between them."""
