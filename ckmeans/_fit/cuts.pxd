# The best cuts of a sorted column when each cluster has a price, and their number is free.
#
# Cut i lies between the values i - 1 and i, so a cluster is the values from one cut up to the next.

from libc.stdint cimport int64_t

from .._engine.runtime.context cimport Context
from .._engine.runtime.memory cimport Arena
from .distinct cimport Distinct


cdef struct Side:
    # The values between some cut and the anchor, which is the last cut that has been settled.
    double cost  # their SSE; before the anchor, plus the cost of all that comes before them
    double reach  # from the anchor to their mean
    double lightness  # 1 / their weight


cdef struct Cutter:
    Context* context
    int64_t n
    const double* values
    const double* weights
    double unit  # gaps between values are multiplied by this, and SSEs and prices by its square
    double* cost  # n + 1: the least SSE plus prices of the values before each cut
    int64_t* previous  # n + 1: the cut before each, at that cost
    Side* sides


cdef struct Moments:
    double weight
    double lightness  # 1 / weight
    double reach  # from the first value to the mean
    double lead  # from the mean to the last value
    double sse


# It rescales the column's weights. There must be more than k values.
cdef Cutter new_cutter(Arena* arena, Distinct column, int64_t k) noexcept nogil
# Fill `cost` and `previous`.
cdef void cut_at_price(Cutter* cutter, double price) noexcept nogil
cdef Moments moments_between(const Cutter* cutter, int64_t start, int64_t stop) noexcept nogil
