# What lies at the borders between pieces: how they touch, and how their rows spread along the line between them.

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
    const double[:, ::1] squares, const int32_t[::1] pieces, const int64_t[::1] sizes, const double[:, ::1] between,
    const int64_t[:, ::1] near, int64_t bins,
):
    """For each piece a and each b in `near[a]`, a histogram of a's rows along the line from a (0) to b (1).

    The bins span -0.5 to 1.5. `squares` and `between` are squared distances from rows and from centres to centres.
    A row is left out of its own centre when it is placed, or k-means' own cut would show as a valley. It counts only
    if it faces the border between a and b, or the narrowing of a piece towards that border would show as one.
    """
    cdef int64_t i, a, b, c, slot, rival
    cdef double own, length, along, pull, place, slide, rival_along
    histograms = np.zeros((near.shape[0], near.shape[1], bins))
    cdef double[:, :, ::1] counts = histograms
    with nogil:
        for i in range(squares.shape[0]):
            a = pieces[i]
            own, pull = squares[i, a], 1.0 / (sizes[a] - 1) if sizes[a] > 1 else 0
            for slot in range(near.shape[1]):
                b = near[a, slot]
                length = between[a, b]
                along = (own + length - squares[i, b]) / 2  # (x - a) . (b - a)
                place = (1 + pull) * (along + pull * own) / (length + pull * (2 * along + pull * own))
                if not -0.5 <= place < 1.5:
                    continue
                slide = 0.5 - along / length  # takes x to the plane of the border
                for rival in range(near.shape[1]):
                    c = near[a, rival]
                    rival_along = (between[a, c] + length - between[b, c]) / 2
                    if c != b and squares[i, c] - 2 * slide * rival_along < own:
                        break
                else:
                    counts[a, slot, min(<int64_t>floor((place + 0.5) / 2 * bins), bins - 1)] += 1
    return histograms
