# The two running clusters that are cheapest to merge.

from libc.stdint cimport int64_t

from .._engine.kernel cimport kernel
from .._engine.rows.batch cimport Mean, RunningMeans
from .._engine.runtime.context cimport Context


cdef struct Merge:
    int64_t emptied
    int64_t kept
    double cost  # exact, over 2 ** exponent. It is infinite if no pair was found


# Among wide or many clusters it may miss the very cheapest. Every mean first follows a centre that was set by hand.
# It works in a copy of the context: a lack of memory finds no pair, and fails nothing else.
cdef Merge cheapest_merge(Context context, const RunningMeans* running, int exponent) noexcept nogil


cdef inline Mean running_mean(const RunningMeans* running, int64_t c) noexcept nogil:
    return Mean(values=running.means + c * running.d, columns=NULL, size=running.d, spare=NULL)


cdef inline double ward_cost(
    const RunningMeans* running, int64_t c, Mean other, double weight, int exponent
) noexcept nogil:
    """The rise in SSE, over 2 ** exponent, if rows with the mean `other` join running cluster c."""
    cdef double count = running.counts[c]
    if count == 0 or weight == 0:
        return 0
    return kernel().square_from_mean(running, c, other, exponent) * (weight / (weight + count) * count)
