"""Passes over the graph of neighbours. Point i's edges lead to `ends[starts[i]:starts[i + 1]]`, and go both ways."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t


cdef inline bint is_inside(const int32_t* ends, int64_t count, const int32_t* labels, int32_t label) noexcept nogil:
    cdef int64_t edge
    for edge in range(count):
        if labels[ends[edge]] != label:
            return False
    return True


def move_points(
    const int64_t[::1] starts, const int32_t[::1] ends, const double[::1] ties, const double[::1] degrees,
    const int64_t[::1] order, double price, int sweeps, int32_t[::1] labels,
):
    """Give each point in `order` to the community that raises modularity most.

    A point gains its ties with a community, and pays `price` times its own degree times the community's.
    After the first of `sweeps`, a point is looked at again only if a neighbour has moved.
    """
    cdef double[::1] volumes = np.bincount(labels, degrees)
    cdef double[::1] tied = np.zeros(volumes.shape[0])
    cdef int64_t turn, i, edge
    cdef unsigned char[::1] waiting = np.ones(labels.shape[0], np.uint8)
    cdef int32_t best, other
    cdef double gain, best_gain
    with nogil:
        for turn in range(sweeps * order.shape[0]):
            i = order[turn % order.shape[0]]
            if not waiting[i]:
                continue
            waiting[i] = False
            if is_inside(&ends[starts[i]], starts[i + 1] - starts[i], &labels[0], labels[i]):
                continue
            best = labels[i]
            volumes[best] -= degrees[i]
            for edge in range(starts[i], starts[i + 1]):
                tied[labels[ends[edge]]] += ties[edge]
            best_gain = tied[best] - price * degrees[i] * volumes[best]
            for edge in range(starts[i], starts[i + 1]):
                other = labels[ends[edge]]
                if tied[other] == 0:
                    continue
                gain = tied[other] - price * degrees[i] * volumes[other]
                tied[other] = 0
                if gain > best_gain:
                    best = other
                    best_gain = gain
            if best != labels[i]:
                for edge in range(starts[i], starts[i + 1]):
                    waiting[ends[edge]] = True
            labels[i] = best
            volumes[best] += degrees[i]


def crossing_edges(const int64_t[::1] starts, const int32_t[::1] ends, const int32_t[::1] labels):
    """The numbers of the edges that lead to a higher label."""
    edges = np.empty(ends.shape[0], np.int64)
    cdef int64_t[::1] found = edges
    cdef int64_t i, edge
    cdef int64_t count = 0
    with nogil:
        for i in range(labels.shape[0]):
            for edge in range(starts[i], starts[i + 1]):
                found[count] = edge
                count += labels[i] < labels[ends[edge]]  # a branch would be mispredicted
    return edges[:count]


cdef inline bint relax(float* own, const float* other, float length, int64_t count) noexcept nogil:
    cdef int64_t j
    cdef int shorter = 0
    cdef float through
    for j in range(count):
        through = other[j] + length
        shorter |= through < own[j]
        own[j] = min(through, own[j])
    return shorter


def shorten_paths(const int64_t[::1] starts, const int32_t[::1] ends, const float[::1] lengths, float[:, ::1] paths):
    """Lower each point's line of `paths` until no edge leads to a shorter one: Bellman-Ford from many sources."""
    cdef unsigned char[::1] waiting = np.ones(paths.shape[0], np.uint8)
    cdef int64_t i, edge
    cdef bint changed = True
    while changed:
        changed = False
        with nogil:
            for i in range(paths.shape[0]):
                if not waiting[i]:
                    continue
                waiting[i] = False
                for edge in range(starts[i], starts[i + 1]):
                    if relax(&paths[ends[edge], 0], &paths[i, 0], lengths[edge], paths.shape[1]):
                        waiting[ends[edge]] = True
                        changed = True
        PyErr_CheckSignals()


def total_paths(const float[:, ::1] paths, const int32_t[::1] labels, int64_t k):
    """For each label and each source, the summed paths to the label's points."""
    table = np.zeros((k, paths.shape[1]), np.float32)
    cdef float[:, ::1] totals = table
    cdef float* total
    cdef int64_t i, j
    with nogil:
        for i in range(paths.shape[0]):
            total = &totals[labels[i], 0]
            for j in range(paths.shape[1]):
                total[j] += paths[i, j]
    return table
