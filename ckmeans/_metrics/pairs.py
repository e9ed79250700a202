"""Tables of distances from rows or centres to every centre, and the limits on their size."""

from collections.abc import Iterator

import numpy as np

from .._data.dense import DenseDataset
from .._support.types import Doubles, Floats

MAX_CLUSTERS = 10_000  # each table of pairs then takes 800 MB
LEAST_TABLE_ROWS = 64  # with fewer, laying out the centres takes longer than measuring to them


def centre_distances(centers: Doubles, threads: int) -> Doubles:
    """The paper's cd."""
    dataset = DenseDataset(np.ascontiguousarray(centers), n_threads=threads)
    return dataset.distances(centers).astype(np.float64, copy=False)


def distance_tables(rows: Floats, centers: Doubles, cells: int, threads: int) -> Iterator[tuple[slice, Floats]]:
    """Each span of rows, with its float64 distances to the centres in a table of about so many cells."""
    step = max(LEAST_TABLE_ROWS, cells // max(centers.shape))
    for start in range(0, len(rows), step):
        span = slice(start, start + step)
        yield span, DenseDataset(rows[span].astype(np.float64, copy=False), n_threads=threads).distances(centers)
