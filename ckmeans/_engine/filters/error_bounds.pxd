# Every rounding bound that a filter rests on. docs/error-bounds.md derives each one.
#
# The dense filters work in float32, in a frame where rows are about 1 apart. A "norm" is a squared length.
# A name that ends in `_above` or `_below` is a bound on that side of the true value.

from libc.math cimport ldexp, sqrtf
from libc.stdint cimport int32_t, int64_t

from ..rows.exact cimport MIN_SQUARE
from ..runtime.arithmetic cimport ceil_div
from ..runtime.simd cimport LANES, f_add, f_fma, f_max, f_mul, f_set, f_sqrt, f_sub, vf


cdef extern from *:
    const float ROUNDOFF "0x1p-24f"  # the largest relative error of one rounding to float32
    const float UNDERFLOW_SLACK "1e-30f"  # covers what underflow takes from a squared distance
    const float DISTANCE_SLACK "1e-15f"  # its root: the same for a distance

    # A row or centre far outside the frame, or NaN, is out of range. It gets a stand-in whose scores exceed this,
    # and no such score decides anything.
    const float MAX_SCORE "1e29f"
    const float MAX_BOUND "1e18f"  # bounds on distances are clamped to this, so that their squares are finite


# Boxes (boxes.pxd)

cdef extern from *:
    # Rounding to float32 moves a row and a centre by under E = 4 * ROUNDOFF * |x| in all, which changes a squared
    # distance s by under s * t + E * E / t for any t. The slacks are t = 2 ** -14, and twice what follows from it.
    const float RELATIVE_SLACK "0x1p-12f"
    const float NORM_SLACK "0x1p-28f"
    const float MAX_COORDINATE "1e13f"  # of a row that is in range
    const float OUT_OF_RANGE_COORDINATE "1e18f"  # stands in for any other
    const float MAX_CENTER_COORDINATE "1e15f"  # clamping to this only brings a centre nearer to rows in range
    const double EXACT_BOX_SLACK "1e-12"  # far above the rounding of a float64 sum of 16 squares


cdef inline vf box_side_above(vf low, vf high, vf magnitude) noexcept nogil:
    """A side that covers the box from its rounded middle. `magnitude` is the larger of |low| and |high|."""
    return f_fma(magnitude, f_set(8 * ROUNDOFF), f_sub(high, low))


cdef inline vf box_nearest_above(vf square, vf diagonal_norm, vf corner_norm) noexcept nogil:
    """The squared distance from a box's middle to its nearest candidate, with all the slack that the box needs."""
    square = f_add(square, f_set(UNDERFLOW_SLACK))
    return f_fma(corner_norm, f_set(NORM_SLACK), f_fma(diagonal_norm, f_set(RELATIVE_SLACK), square))


cdef inline vf box_rival_below(vf square) noexcept nogil:
    """The squared distance from the middle to another candidate."""
    return f_mul(square, f_set(1 - RELATIVE_SLACK))


cdef inline vf leaf_threshold(vf best, vf row_norm, int32_t tag_mask) noexcept nogil:
    """A centre whose tagged square exceeds this is farther from the row than the one whose tagged square is `best`."""
    cdef vf floor = f_fma(row_norm, f_set(NORM_SLACK), f_set(UNDERFLOW_SLACK))
    return f_fma(best, f_set(1 + RELATIVE_SLACK + 8 * ROUNDOFF * (tag_mask + 1.0)), floor)


cdef inline double exact_box_threshold(double farthest) noexcept nogil:
    """In float64: no row of a box is nearest to a centre beyond this, if all are within `farthest` of another."""
    return farthest * (1 + EXACT_BOX_SLACK) + MIN_SQUARE


# Squares across the columns (across.pxd)

cdef inline vf across_threshold(vf square, float slack) noexcept nogil:
    """A centre whose square exceeds this is farther than one with this square, be that exact or also taken across."""
    return f_fma(square, f_set(1 + 3 * slack), f_set(UNDERFLOW_SLACK))


# Quantisation (codes.pxd)

cdef extern from *:
    const float MAX_ROW_NORM "1e28f"  # these two are the limits of the range
    const float MAX_CENTER_NORM "1e30f"
    const float OUT_OF_RANGE_NORM "5e29f"  # below the squared distance from a row in range to a centre out of it
    const float PADDING_NORM "1e36f"  # of the slots that pad the last vector of centres
    const float SHORT_LENGTH "32000.0f"  # of a point in steps, so that each value fits 16 bits and a dot product 32
    const float MAX_BYTE "127.0f"  # a point's largest value in steps
    const float MIN_LENGTH "1e-12f"  # so that products of steps do not underflow
    const double MIN_FLOAT32_CENTER_SCALE "0x1p-70"  # a centre whose float32 difference overflows is then out of range


cdef inline float norm_slack(int64_t d) noexcept nogil:
    """The relative error of a norm: a rounding for each of its vectors, and a few more for the score that it enters."""
    return <float>((ceil_div(d, LANES) + 32) * ROUNDOFF)


cdef inline float short_error_in_steps(int64_t d) noexcept nogil:
    """From a point to its 16-bit code: half a step in each column, and the frame's rounding."""
    return 0.5 * sqrtf(<float>d) + 8 * ROUNDOFF * SHORT_LENGTH


cdef inline vf byte_error_in_steps(vf code_norm, vf residual_norm) noexcept nogil:
    """From a point to its 8-bit code: the measured residual, and the frame's rounding."""
    return f_fma(f_sqrt(code_norm), f_set(8 * ROUNDOFF), f_add(f_sqrt(residual_norm), f_set(1e-6)))


cdef inline vf code_error_above(vf error_in_steps, vf step, float slack) noexcept nogil:
    return f_mul(error_in_steps, f_mul(step, f_set(1 + slack)))


cdef inline vf code_norm_below(vf norm_in_steps, vf step, float slack) noexcept nogil:
    return f_mul(f_mul(norm_in_steps, step), f_mul(step, f_set(1 - slack)))


cdef inline vf true_norm_below(vf norm, float slack) noexcept nogil:
    return f_mul(norm, f_set(1 - slack))


cdef inline vf true_length_above(vf norm, vf error, float slack) noexcept nogil:
    """At least the length of the true point, and of its code."""
    return f_fma(f_sqrt(norm), f_set(1 + slack), error)


cdef inline vf code_length_above(vf stored_norm, float slack) noexcept nogil:
    """From what `code_norm_below` gave."""
    return f_mul(f_sqrt(stored_norm), f_set(1 + 2 * slack))


# Scores (scores.pxd, batches.pxd)

cdef inline float tag_slack(int32_t tag_mask) noexcept nogil:
    """The share by which a tag and a few roundings can change a score."""
    return 4 * ROUNDOFF * (tag_mask + 5)


cdef inline vf scored_distance_below(vf score, int32_t tag_mask) noexcept nogil:
    """The distance between the codes, or for a true score between the true points."""
    cdef vf square = f_fma(score, f_set(1 - tag_slack(tag_mask)), f_set(-UNDERFLOW_SLACK))
    return f_sqrt(f_max(square, f_set(0)))


cdef inline vf center_error_above(vf coded_distance, vf row_length, float relative_error) noexcept nogil:
    """A centre is no longer than the row and their distance together, so a far-off centre's error need not count."""
    return f_fma(f_add(row_length, coded_distance), f_set(relative_error), f_set(MIN_LENGTH))


cdef inline vf padded_score(vf score, vf row_norm, float slack) noexcept nogil:
    """A score is short of the squared distance s by under 2 * slack * (|x|² + |c|²), and |c|² <= 2 |x|² + 2 s.

    This adds the part that goes with |x|², and `scored_distance_above` the part that goes with s.
    """
    return f_fma(row_norm, f_set(9 * slack), f_add(f_max(score, f_set(0)), f_set(UNDERFLOW_SLACK)))


cdef inline vf padded_true_score(
    vf padded, vf row_error, vf row_length, vf center_error, vf center_length
) noexcept nogil:
    """A true score has had twice the product's largest error taken off, and may have been short by as much before."""
    cdef vf product_error = f_fma(row_error, center_length, f_mul(center_error, row_length))
    return f_fma(product_error, f_set(4), padded)


cdef inline vf scored_distance_above(vf padded, float slack, int32_t tag_mask) noexcept nogil:
    return f_sqrt(f_mul(padded, f_set(1 + 8 * slack + tag_slack(tag_mask))))


cdef inline vf score_threshold(vf distance) noexcept nogil:
    """No untagged score of points within this distance is larger."""
    return f_fma(f_mul(distance, distance), f_set(1 + 16 * ROUNDOFF), f_set(UNDERFLOW_SLACK))


# Bounds that are kept from step to step (groups.pxd, batches.pxd), and the reach of a seed (seeding.pxd)

cdef inline float clamped_distance(double distance) noexcept nogil:
    return <float>min(distance, <double>MAX_BOUND)


cdef inline float distance_above(double distance) noexcept nogil:
    """An exact distance in the frame as a float32 bound. It is MAX_BOUND where there is none."""
    return clamped_distance(distance * (1 + 4 * ROUNDOFF) + DISTANCE_SLACK)


cdef inline float distance_below(double distance) noexcept nogil:
    return clamped_distance(distance) * (1 - 4 * ROUNDOFF) - DISTANCE_SLACK


cdef inline vf loosened_upper(vf upper, vf drift) noexcept nogil:
    """By the triangle inequality, after the centre has moved by at most `drift`."""
    return f_mul(f_add(upper, drift), f_set(1 + 4 * ROUNDOFF))


cdef inline vf loosened_lower(vf lower, float drift) noexcept nogil:
    return f_fma(lower, f_set(1 - 4 * ROUNDOFF), f_set(-drift))


# Sparse rows, in float64 (sparse.pxd)

cdef extern from *:
    const double MAX_SPARSE_NORM "1e290"  # of a centre whose scores cannot overflow


cdef inline double sparse_slack(int64_t d) noexcept nogil:
    """The rounding of a score and of the exact square together, as a share of |x|² + |c|²."""
    return ldexp(<double>(d + 64), -51)


cdef inline double sparse_threshold(double score, double row_norm, double center_norm, double slack) noexcept nogil:
    """A centre whose score exceeds this is farther from the row than the one with this score and norm."""
    return score + 2 * slack * (center_norm + row_norm) + MIN_SQUARE
