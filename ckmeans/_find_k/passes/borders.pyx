"""What lies at the borders between pieces: how they touch, and how their rows spread along the line between them."""

import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t

from ..._engine.kernel cimport kernel


def contacts(
    const int32_t[::1] pieces, int64_t count, const int32_t[:, ::1] found, const double[:, ::1] reach,
    const double[:, ::1] radii, const int64_t[::1] ranks,
):
    """Three symmetric tables over pairs of pieces, from the edges between rows and their neighbours.

    `widths[a, b, s]` is the least, over the edges from a to b, of the longest of the edge and its ends' `radii[:, s]`.
    `edges[a, b, s]` counts those that lead to one of a row's `ranks[s]` nearest.
    `best[a, b]` is the row of a at the edge that gave `widths[a, b, 0]`.
    """
    cdef int64_t i, j, s, rank, a, b, scales = ranks.shape[0]
    cdef float width
    cdef const int64_t[::1] order = np.argsort(pieces)  # a piece's lines of the tables then stay in the cache
    tables = (
        np.full((count, count, scales), np.inf, np.float32),
        np.zeros((count, count, scales), np.float32),
        np.zeros((count, count), np.int32),
    )
    cdef float[:, :, ::1] widths = tables[0], edges = tables[1]
    cdef int32_t[:, ::1] best = tables[2]
    with nogil:
        for i in order:
            a = pieces[i]
            for rank in range(found.shape[1]):
                j = found[i, rank]
                b = pieces[j]
                for s in range(scales if b != a else 0):
                    edges[a, b, s] += rank < ranks[s]
                    width = <float>max(reach[i, rank], radii[i, s], radii[j, s])
                    if width < widths[a, b, s]:
                        widths[a, b, s] = widths[b, a, s] = width
                        if s == 0:
                            best[a, b], best[b, a] = <int32_t>i, <int32_t>j
        for a in range(count):
            for b in range(a):
                for s in range(scales if widths[a, b, 0] < INFINITY else 0):
                    edges[a, b, s] = edges[b, a, s] = edges[a, b, s] + edges[b, a, s]
    return tables


def profiles(
    const double[:, ::1] points, const int32_t[::1] labels, const int64_t[::1] sizes, const double[:, ::1] centers,
    const double[:, ::1] between, const int64_t[:, ::1] near, double window,
):
    """For each cluster a and each b in `near[a]`, count a's points along the line from a's centre to b's.

    The four counts are of the points around a's centre, midway, around b's centre, and anywhere. A point's part in
    the first three falls from 1 to 0 over `window` of the line. `between` holds the centres' squared distances.
    """
    cdef int64_t i, a, b, slot, place
    cdef int64_t d = points.shape[1]
    cdef double own, length, along, pull, position
    cdef double[::1] squares = np.empty(near.shape[1])
    cdef const double[:, :, ::1] products = axis_products(np.asarray(between), np.asarray(near))
    table = np.zeros((near.shape[0], near.shape[1], 4))
    cdef double[:, :, ::1] counts = table
    with nogil:
        for i in range(points.shape[0]):
            a = labels[i]
            own = kernel().squared_distance(&points[i, 0], &centers[a, 0], d, 0)
            for slot in range(near.shape[1]):
                squares[slot] = kernel().squared_distance(&points[i, 0], &centers[near[a, slot], 0], d, 0)
            pull = 1.0 / (sizes[a] - 1) if sizes[a] > 1 else 0
            for slot in range(near.shape[1]):
                b = near[a, slot]
                length = between[a, b]
                along = (own + length - squares[slot]) / 2  # (x - a) . (b - a)
                # The point is left out of its own centre, or the cut that made the clusters would show as a valley.
                position = (1 + pull) * (along + pull * own) / (length + pull * (2 * along + pull * own))
                if not -window < position < 1 + window:
                    continue
                if not faces_border(&squares[0], &products[a, slot, 0], near.shape[1], own, 1 - 2 * along / length):
                    continue
                for place in range(3):
                    counts[a, slot, place] += max(1 - fabs(position - 0.5 * place) / window, 0)
                counts[a, slot, 3] += 1
    return table


def axis_products(between, near):
    """(b - a) . (c - a) for each cluster a, and each b and c that are near it. NaN, which is no rival, for b = c."""
    lengths = np.take_along_axis(between, near, axis=1)
    products = (lengths[:, :, None] + lengths[:, None, :] - between[near[:, :, None], near[:, None, :]]) / 2
    products[:, np.arange(near.shape[1]), np.arange(near.shape[1])] = np.nan
    return np.ascontiguousarray(products)


cdef inline bint faces_border(
    const double* squares, const double* products, int64_t count, double own, double slide
) noexcept nogil:
    """Whether a point of a, slid along the line to the border with b, is nearer to no third cluster there.

    Without this, the narrowing of a cluster towards its border would show as a valley.
    """
    cdef int64_t rival
    cdef int64_t nearer = 0
    for rival in range(count):
        nearer += squares[rival] - slide * products[rival] < own  # a branch would be mispredicted
    return nearer == 0
