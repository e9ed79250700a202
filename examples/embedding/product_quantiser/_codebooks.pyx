# cython: language_level=3, boundscheck=False, wraparound=False
"""Train and apply one codebook for each part, side by side and without the GIL."""

import numpy as np

from cython.parallel cimport prange
from libc.stdint cimport int32_t, uint64_t

cimport ckmeans.cython_api as ck


cdef check(const int[::1] statuses):
    for part, status in enumerate(statuses):
        if status != ck.OK:
            raise (MemoryError if status == ck.NO_MEMORY else ValueError)(f"part {part}: {ck.message(status).decode()}")


def train(const float[:, :, ::1] parts, Py_ssize_t k, uint64_t seed):
    """From parts x n x width values, return parts x k x width codebooks and parts x n labels."""
    cdef Py_ssize_t p, count = parts.shape[0], n = parts.shape[1], width = parts.shape[2]
    cdef float[:, :, ::1] books = np.empty((count, k, width), np.float32)
    cdef int32_t[:, ::1] labels = np.empty((count, n), np.int32)
    cdef int[::1] statuses = np.empty(count, np.intc)
    cdef int threads = 1 if count > 1 else ck.DEFAULT  # either this loop uses the cores, or ckmeans does
    for p in prange(count, nogil=True, schedule="dynamic", use_threads_if=count > 1):
        statuses[p] = ck.fit_f32(
            &parts[p, 0, 0], n, width, NULL, k, NULL, 1, ck.DEFAULT, ck.DEFAULT, seed, threads,
            &books[p, 0, 0], &labels[p, 0], NULL, NULL, NULL,
        )
    check(statuses)
    return books.base, labels.base


def encode(const float[:, :, ::1] parts, const float[:, :, ::1] books):
    """Return parts x n labels: the nearest entry of each codebook."""
    cdef Py_ssize_t p, count = parts.shape[0], n = parts.shape[1], width = parts.shape[2]
    if books.shape[0] != count or books.shape[2] != width:
        raise ValueError(f"the codebooks are for {books.shape[0] * books.shape[2]} columns, not {count * width}")
    cdef int32_t[:, ::1] labels = np.empty((count, n), np.int32)
    cdef int[::1] statuses = np.empty(count, np.intc)
    cdef int threads = 1 if count > 1 else ck.DEFAULT
    for p in prange(count, nogil=True, use_threads_if=count > 1):
        statuses[p] = ck.assign_f32(&parts[p, 0, 0], n, width, &books[p, 0, 0], books.shape[1], threads, &labels[p, 0])
    check(statuses)
    return labels.base
