"""Nesterov's momentum: put each centre beyond its mean, by a share of the mean's last move.

Where rows form no clear groups, centres creep the same way for hundreds of iterations. With momentum, 16 steps on token
vectors, noise or image patches end lower than 60 plain ones.
"""

from libc.math cimport ldexp

from .._core cimport center_on_mean, count_iteration, fits_in_center, has_converged, lloyd, reassign, write_means
from .._engine.runtime.context cimport failed
from .._engine.runtime.memory cimport Arena, copy_doubles, new_arena, new_doubles, release
from .._engine.seam cimport Source

cdef double MOMENTUM = 0.9  # 0.8 ends 0.1 to 0.6% higher after as many steps


cdef void lloyd_with_momentum(Run* run, double tol, int64_t max_iter) noexcept nogil:
    cdef Source* source = run.source
    cdef Arena arena = new_arena(source.context)
    cdef int64_t cells = source.k * source.d
    cdef double* means = new_doubles(&arena, cells)
    cdef double* last_means = new_doubles(&arena, cells)
    cdef double* best_centers = new_doubles(&arena, cells)
    cdef double momentum = 0, best_sse = source.stats.sse
    cdef double previous, scatter = total_scatter(source)
    if failed(source.context):
        release(&arena)
        return
    copy_doubles(best_centers, run.centers, cells)
    write_means(source, last_means)
    for _ in range(max_iter - 1):
        write_means(source, means)
        extrapolate(run, means, last_means, momentum)
        copy_doubles(last_means, means, cells)
        reassign(run)
        if failed(source.context):
            break
        if source.stats.sse < best_sse:
            best_sse = source.stats.sse
            copy_doubles(best_centers, run.centers, cells)
            count_iteration(run)
        previous = scatter
        scatter = total_scatter(source)
        if not run.moved or has_converged(previous, scatter, tol, ldexp(run.abs_tol, -source.stats.exponent)):
            break
        momentum = MOMENTUM
    if not (failed(source.context) or scatter <= best_sse):
        copy_doubles(run.centers, best_centers, cells)
        reassign(run)
    if momentum > 0:
        lloyd(run, tol, 1)
    release(&arena)


cdef double total_scatter(const Source* source) noexcept nogil:
    """The SSE about the means, which unlike that about the centres does not count how far those overshoot."""
    cdef double total = 0
    cdef int64_t c
    for c in range(source.k):
        total += source.stats.scatter[c]
    return total


cdef void extrapolate(Run* run, const double* means, const double* last_means, double momentum) noexcept nogil:
    cdef int64_t c, cell, d = run.source.d
    cdef double ahead
    for cell in range(run.source.k * d):
        ahead = means[cell] + momentum * (means[cell] - last_means[cell])
        run.means[cell] = ahead if fits_in_center(run.source, ahead) else means[cell]
    if run.spherical:
        for c in range(run.source.k):
            center_on_mean(run.means + c * d, d, True, False, run.centers + c * d)
