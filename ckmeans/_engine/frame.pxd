# The origin and scale in which the engine looks at a block of rows.

from .pool cimport Team
from .seam cimport Rows


cdef struct Frame:
    # The float32 filters see (x - origin) * scale. A poor choice costs speed, never a label.
    double* origin  # d values, then zeros up to a multiple of 16
    float* origin32  # the same, exactly, if the rows are float32
    double scale  # a power of two
    # Sums hold (x * shrink - c * shrink) * grow, so that squares neither overflow nor vanish.
    double shrink  # powers of two, both 1 unless the values are extreme
    double grow
    int exponent  # undoes both in a sum of squares


cdef Frame choose_frame(Team* team, void** arena, const Rows* rows) noexcept nogil
