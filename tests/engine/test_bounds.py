"""Each bound of docs/error-bounds.md holds on inputs that are made to come close to it, and they do come close.

A share is the error over its bound. `pytest -rP` prints them. Float64 stands in for exact arithmetic where the engine
works in float32, and fractions do where it works in float64.
"""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from numpy.linalg import norm

from ckmeans import KMeans
from ckmeans._fit import bindings
from ckmeans._fit.blocks import Block

U = 2.0**-24
EPSILON = 2.0**-53
SHORT_LENGTH = 32000
MAX_LOSS = 2**14  # to cancellation
SIGNS = (-1, 1)


def assert_reaches(share, least):
    print(f"share of the bound: {float(share):.3f}")
    assert share <= 1, "the bound does not hold"
    assert share >= least, "the input does not come close to the bound"


def share_of_margins(margins):
    """For a bound less the exact value, over inputs that get one allowance: its error, as they spread about that."""
    least, most = np.min(margins), np.max(margins)
    assert least > 0, "the bound does not hold"
    return (most - least) / (most + least)


def share_of_verdicts(leads, sure):
    """For a filter that is `sure` of a centre whose lead passes a bar: how far rounding blurs the bar, over it."""
    leads, sure = np.ravel(leads), np.ravel(sure)
    assert leads[sure].min() > 0, "the filter is sure of a wrong centre"
    return (leads[~sure].max() - leads[sure].min()) / (leads[~sure].max() + leads[sure].min())


def squares(X, centers):
    return ((X[:, None] - centers) ** 2).sum(axis=2)


def exact_square(x, center):
    return sum((Fraction(a) - Fraction(b)) ** 2 for a, b in zip(x.tolist(), center.tolist(), strict=True))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["shorts", "bytes", "true"])
def kind(request, probe):
    """A kind of score."""
    if request.param != "shorts" and not probe.HAS_BYTE_CODES:
        pytest.skip("this instruction set codes only in 16 bits")
    return request.param


# Direct differences


def creeping(d, stride, roundoff, sign):
    """1, then at each `stride` a value whose square is just over or under half an ulp of 1: all sums round alike."""
    x = np.zeros(d)
    x[::stride] = np.sqrt(roundoff * (1 + sign / 1000))
    x[0] = 1
    return x


@pytest.mark.parametrize("sign", SIGNS)
def test_the_exact_square(probe, sign):
    d = 8192
    x, center = creeping(d, 32, EPSILON, sign), np.zeros(d)
    error = abs(Fraction(probe.exact_square(x, center)) / exact_square(x, center) - 1)
    assert_reaches(error / ((d / 32 + 12) * EPSILON), 0.9)


@pytest.mark.parametrize("sign", SIGNS)
@pytest.mark.parametrize(("dtype", "roundoff"), [(np.float32, U), (np.float64, EPSILON)])
def test_the_distances_of_transform(isa, dtype, roundoff, sign):
    d = 256
    x, center = creeping(d, 1, roundoff, sign).astype(dtype), np.zeros(d)
    distance = bindings.distances(x[None], center[None], 1).item()
    error = abs(Fraction(distance) ** 2 / exact_square(x, center) - 1) / 2
    assert_reaches(error / ((d / 2 + 2) * roundoff), 0.9)


@pytest.mark.parametrize("sign", SIGNS)
def test_a_square_across_the_columns(probe, sign):
    d = 8192
    x, center = creeping(d, probe.VECTOR_LANES, U, sign).astype(np.float32), np.zeros(d)
    error = abs(Fraction(probe.square_across(x, center)) / exact_square(x, center) - 1)
    assert_reaches(error / ((d / probe.VECTOR_LANES + 32) * U), 0.9)


def test_rounding_across_the_columns_decides_no_label(isa):
    """The nearer centre's float32 square is rounded up at every step, and the farther one's down."""
    d = 4096
    centers = np.float32([creeping(d, 16, U, -1), creeping(d, 16, U, 1)])
    centers[1, d - 48 :] = 0
    assert squares(np.zeros((1, d)), centers.astype(float)).argmin() == 1
    assert (bindings.assign(np.zeros((8, d), np.float32), centers.astype(float), 1) == 1).all()
    assert bindings.scan(np.zeros((1, d), np.float32), np.repeat(centers, 16, axis=0), None, 0, 1) == 16


# The frame


@pytest.mark.parametrize(("d", "k"), [(1, 3), (2, 600), (30, 40), (64, 64)])
def test_a_center_is_not_lost_where_its_difference_from_the_origin_overflows(isa, rng, d, k):
    X = np.zeros((1100, d))
    X[:, 0] = -1e308 + rng.random(len(X)) * 1e306
    X[7, 0] = 0.7e308
    centers = X[-k:].copy()
    centers[1:3, 0] = 0, 0.9e308
    assert bindings.assign(X, centers, 1)[7] == 2


# Boxes


def hard_to_round(values, rng):
    """Each moved by up to an ulp or two, to just under half an ulp on either side of a float32."""
    rounded = np.float32(values * (1 + rng.uniform(0, 2 * U, np.shape(values))))
    return rounded + np.spacing(rounded).astype(float) * rng.choice([-0.499, 0.499], rounded.shape)


def leaf_share(probe, problems):
    """Over rows and centres in one column, of which only two centres are near."""
    leads, sure = [], []
    for X, centers in problems:
        verdicts = probe.Probe(X, len(centers)).leaf_verdicts(centers)
        table = squares(X, centers)
        least, second = np.partition(table, 1)[:, :2].T
        leads.append(np.where((verdicts == table.argmin(axis=1)) | (verdicts < 0), second - least, least - second))
        sure.append(verdicts >= 0)
    return share_of_verdicts(leads, sure)


# The slack is tightest at a distance of 2 ** -8 of the row's length. To each side, one of its two terms does the work.
@pytest.mark.parametrize(("distance", "least"), [(2**-12, 0.02), (2**-8, 0.16), (2**-5, 0.04)])
def test_the_bar_for_a_row_in_a_leaf(probe, rng, distance, least):
    def problem():
        middle = 1 + distance + rng.random() / 1000
        bar = (2**-12 * distance**2 + 2**-28) / (4 * distance)  # the shift from the middle that should settle a row
        X = hard_to_round(middle + rng.uniform(-2, 2, (64, 1)) * bar, rng)
        return X, hard_to_round([[middle - distance], [middle + distance], [9]], rng)

    assert_reaches(leaf_share(probe, (problem() for _ in range(400))), least)


def test_the_bar_allows_for_tags(probe, rng):
    def problem(first, second):
        centers = np.full((4096, 1), 9.0)
        centers[[first, second], 0] = np.array(SIGNS) * (1.001 + rng.random() / 1000)
        return rng.uniform(-1e-3, 1e-3, (64, 1)), centers

    assert_reaches(leaf_share(probe, (problem(*slots) for slots in [(0, 4094), (4094, 0)] * 20)), 0.3)


@pytest.mark.parametrize(
    ("distance", "width", "least"), [(2**-12, 0, 0.01), (2**-8, 0, 0.16), (2**-8, 2**-9, 0.1), (2**-5, 2**-6, 0.01)]
)
def test_the_bar_for_a_box(probe, rng, distance, width, least):
    leads, sure = [], []
    for _ in range(1500):
        middle = 1 + distance + rng.random() / 1000
        bar = (2**-12 * (distance + width) ** 2 + 2**-28 + 16 * U * distance) / (4 * distance)
        edge = middle - rng.uniform(-0.5, 1.5) * bar
        X = hard_to_round([[edge - width], [edge]], rng).repeat(4, axis=0)
        centers = hard_to_round([[middle - distance], [middle + distance]], rng)
        leads.append(np.diff(squares(X, centers)).min())
        sure.append(not probe.Probe(X, 2).kept_by_box(centers)[1])
    assert_reaches(share_of_verdicts(leads, sure), least)


def test_a_box_at_the_origin_keeps_the_nearer_of_two_centers_that_all_but_tie(probe, rng):
    """Here only the relative slack stands against the rounding of the centres and of 16 squares."""
    for _ in range(100):
        centers = rng.normal(size=(2, 16))
        centers *= [[1], [1 + 1e-9]] / norm(centers, axis=1, keepdims=True)
        assert probe.Probe(np.zeros((8, 16)), 2).kept_by_box(centers)[0]


def test_the_float64_box_keeps_whatever_the_exact_code_could_choose(probe, rng):
    """The centres are equally far, but their squares add up in other orders."""
    for _ in range(20):
        center = rng.random(16)
        centers = np.array([*(rng.permutation(center) for _ in range(15)), center * (1 + 1e-12)])
        assert probe.Probe(np.zeros((8, 16)), 16).kept_by_float64_box(centers).tolist() == [True] * 15 + [False]


# Codes and scores


def in_steps(tail, kind):
    """Put a value before `tail` that makes the point's step 1."""
    return np.r_[np.sqrt(SHORT_LENGTH**2 - tail @ tail) if kind == "shorts" else 127, tail]


def off_grid(whole, sign, kind):
    """A point whose values all round to `whole`, from almost half a step above or below."""
    return in_steps(np.full(63, whole + sign * 0.495), kind)


def spiked(probe, kind, sign):
    """A point that codes exactly, and whose norm rounds the same way at most of its terms."""
    if kind == "bytes":  # whose norms are exact up to 2 ** 24
        point = np.full(65536, 127.0)
        point[4096 * probe.VECTOR_LANES :] = 126  # from about 2 ** 26 the ulp is 8, and 126² = 1984 × 8 + 4
        return point
    tail = np.zeros(1024 * probe.VECTOR_LANES - 1)
    tail[probe.VECTOR_LANES - 1 :: probe.VECTOR_LANES] = {-1: 5, 1: 17}[sign] if kind == "shorts" else 1
    return in_steps(tail, kind)  # the ulp near 32000² is 64, and 17² = 4 × 64 + 33


def coded(probe, X, kind):
    return probe.Coded(X, X[:1], kind)


def test_a_coded_point_lies_within_its_error(probe, rng, kind):
    if kind == "shorts":  # both values half a step off the grid, so that the float32 roundings decide
        first = np.arange(SHORT_LENGTH) + 0.5
        X = np.c_[first, np.sqrt(SHORT_LENGTH**2 - first**2)]
        X = X[abs(X[:, 1] % 1 - 0.5) < 0.003].repeat(20, axis=0)
    else:
        X = rng.normal(size=(2000, 48))
    X *= 2 ** rng.uniform(-45, 25, (len(X), 1))
    codes = coded(probe, X, kind)
    assert_reaches((norm(X - codes.points, axis=1) / codes.errors).max(), 0.97)


@pytest.mark.parametrize("kind", ["true"], indirect=True)
def test_a_length_covers_the_true_point_and_the_coded_one(probe, kind):
    X = np.array([off_grid(120, sign, kind) for sign in SIGNS])
    codes = coded(probe, X, kind)
    assert (codes.lengths >= norm(X, axis=1)).all()
    assert_reaches(share_of_margins(codes.lengths - norm(codes.points, axis=1)), 0.95)


def score_share(probe, X, centers, kind):
    """A score should be its allowance short of the square, give or take that allowance."""
    codes, center_codes = probe.Coded(X, centers, kind), coded(probe, centers, kind)
    allowance = 0
    if kind == "true":
        allowance = 2 * (np.outer(codes.errors, center_codes.lengths) + np.outer(codes.lengths, center_codes.errors))
    else:
        X, centers = codes.points, center_codes.points
    allowance += codes.slack * np.add.outer(norm(X, axis=1) ** 2, norm(centers, axis=1) ** 2)
    return abs((squares(X, centers) - codes.scores) / allowance - 1).max()


def test_a_score_allows_for_the_rounding_of_long_norms(probe, rng, kind):
    X = np.array([spiked(probe, kind, sign) for sign in SIGNS * 8]) * rng.uniform(1, 1.05, (16, 1))
    assert_reaches(score_share(probe, X, X[:8], kind), {"shorts": 0.4, "bytes": 0.15, "true": 0.6}[kind])


@pytest.mark.parametrize("kind", ["shorts", "bytes"], indirect=True)
def test_a_score_allows_for_its_own_rounding(probe, rng, kind):
    X = rng.normal(size=(600, 2))
    assert_reaches(score_share(probe, X, X[:300], kind), 0.1)


@pytest.mark.parametrize("kind", ["true"], indirect=True)
def test_a_true_score_allows_for_coding_errors_along_the_other_point(probe, kind):
    X = np.array([off_grid(120, sign, kind) for sign in SIGNS])
    assert_reaches(score_share(probe, X, X, kind), 0.95)


def opposed(kind, sign):
    """A row and two centres, whose coding errors all lengthen their distances, or all shorten them."""
    whole = 500 if kind == "shorts" else 90
    return off_grid(whole, sign, kind), np.array([off_grid(-far, -sign, kind) for far in (whole, whole * 13 // 10)])


@pytest.mark.parametrize("kind", ["shorts", "bytes"], indirect=True)
def test_a_recheck_and_the_seeding_see_every_center_within_reach(probe, kind):
    margins = []
    for sign in SIGNS:
        x, centers = opposed(kind, sign)
        codes, distance = probe.Coded(x[None], centers, kind), norm(x - centers[0])
        margins.append(max(less for less in np.arange(-20, 20, 0.01) if 0 in codes.within(distance - less)))
    assert_reaches(share_of_margins(margins), 0.85)


# The bounds of groups


def first_bounds(probe, x, centers, kind, **options):
    """A row's upper bound less its distance to the nearest centre, and the second's distance less its lower bound."""
    block = probe.Probe(np.tile(x, (8, 1)), len(centers), **options)
    block.use_scores(kind)
    block.step(centers)
    upper, lower, _ = block.bounds()
    distances = norm(x - centers, axis=1)
    nearest, second = np.argsort(distances)[:2]
    return upper[0] - distances[nearest], distances[second] - lower[0, second]


def test_bounds_allow_for_coding_errors(probe, kind):
    for margins in zip(*(first_bounds(probe, *opposed(kind, sign), kind) for sign in SIGNS), strict=True):
        assert_reaches(share_of_margins(margins), 0.75)


@pytest.mark.parametrize("kind", ["shorts", "bytes"], indirect=True)
def test_a_lower_bound_allows_for_a_near_centers_error_beside_a_far_ones(probe, kind):
    centers = [off_grid(4000 if kind == "shorts" else 120, sign, kind) for sign in SIGNS]
    margins = [first_bounds(probe, np.zeros(64), np.outer([0.5, 1, 1024], center), kind)[1] for center in centers]
    assert_reaches(share_of_margins(margins), 0.9)


def test_bounds_allow_for_tags(probe, rng):
    margins = []
    for slots in [[0, 4095], [4095, 0]] * 15:
        centers = np.zeros((4096, 17))
        centers[:, 0] = 9
        centers[slots, 0] = np.sqrt([1, 2]) * (1 + rng.random(2) / 100)
        margins.append(first_bounds(probe, np.zeros(17), centers, "shorts", budget=8 * 18))  # for one group
    for column in np.transpose(margins):
        assert_reaches(share_of_margins(column), 0.3)


def test_an_upper_bound_allows_for_a_score_that_cancels(probe):
    x = spiked(probe, "shorts", -1)
    shares = []
    for stretch in np.linspace(0.005, 0.02, 8):
        margin, _ = first_bounds(probe, x, np.outer([1 + stretch, -1], x), "shorts")
        shares.append(stretch * norm(x) / (stretch * norm(x) + margin))
    assert_reaches(max(shares), 0.45)


def test_bounds_follow_the_drift_of_centers(probe, rng):
    """The nearest centre backs straight away and the other comes straight on, often by less than an ulp."""
    X, centers = np.zeros((64, 17)), np.zeros((2, 17))
    X[:, 0] = rng.random(64) / 20
    centers[:, 0] = -1, 4.2
    block = probe.Probe(X, 2)
    block.step(centers)
    margins = []
    for drift in 2 ** rng.uniform(-28, -10, 100):
        upper, lower, _ = block.bounds()
        centers[:, 0] -= drift
        block.step(centers)
        new_upper, new_lower, _ = block.bounds()
        margins.append([new_upper / (upper + drift) - 1, 1 - new_lower[:, 1] / (lower[:, 1] - drift)])
    for column in np.swapaxes(margins, 0, 1):
        assert_reaches(share_of_margins(column), 0.2)


def test_bounds_from_a_recheck_allow_for_rounding_to_float32(probe, rng):
    X, centers = np.zeros((1000, 17)), np.zeros((2, 17))
    X[:, 1] = rng.random(1000) / 4
    centers[:, 0] = -1, 1 + 1e-9
    block = probe.Probe(X, 2)
    block.step(centers)
    upper, lower, _ = block.bounds()
    distances = np.sqrt(squares(X, centers))
    assert_reaches(share_of_margins(upper / distances[:, 0] - 1), 0.2)
    assert_reaches(share_of_margins(1 - lower[:, 1] / distances[:, 1]), 0.2)


@settings(max_examples=settings().max_examples * 2 // 5)
@given(problem=reference.problems(widths=[21, 67, 130], heights=[6, 65, 300]))
def test_bounds_hold_in_any_frame_as_centers_move(probe, kind, problem):
    X, k, rng = problem
    block, centers = probe.Probe(X, k, own_frame=True), X[rng.choice(len(X), k, replace=False)].astype(float)
    for pull in (1e-7, 1e-3, 0.3, 0):
        block.use_scores(kind)
        labels = block.step(centers)
        upper, lower, scale = block.bounds()
        distances = reference.distances(X, centers) * scale
        own = labels[:, None] == np.arange(k)
        assert (upper >= np.minimum(distances[own], 0.99e18)).all()  # bounds stop at 1e18
        assert (lower <= distances)[~own].all()
        centers += pull * (X[rng.integers(len(X), size=k)] - centers) * (rng.random((k, 1)) < 0.5)


# Sparse rows


def sparse_pair(sign):
    """A row, and a centre opposite it. Their score starts just over 4, and each further term is about half an ulp."""
    x = np.r_[1.155, np.full(1023, 2.0**-26)]
    return x, -np.r_[x[0], x[1:] * (1 + sign / 1000)]


@pytest.mark.parametrize("sign", SIGNS)
def test_a_sparse_score(probe, sign):
    x, center = sparse_pair(sign)
    [score], slack, _ = probe.sparse_filter(x, center[None])
    row_norm, center_norm = exact_square(x, 0 * x), exact_square(center, 0 * x)
    error = Fraction(score) + Fraction(slack) * center_norm + row_norm - exact_square(x, center)
    assert_reaches(abs(error) / (slack * (row_norm + center_norm)), 0.3)


def test_the_bar_for_a_sparse_row(probe):
    leads, sure = [], []
    for sign in SIGNS:
        x, near = sparse_pair(sign)
        far = sparse_pair(-sign)[1]
        lead_in_tails = exact_square(x[1:], far[1:]) - exact_square(x[1:], near[1:])
        for shift in np.arange(-100, 400) * 2.0**-48:
            far[0] = near[0] - shift
            leads.append(float(lead_in_tails + exact_square(x[:1], far[:1]) - exact_square(x[:1], near[:1])))
            sure.append(1 not in probe.sparse_filter(x, np.array([near, far]))[2])
    assert_reaches(share_of_verdicts(leads, sure), 0.3)


def test_the_distances_of_sparse_rows(isa):
    """The centre comes ever nearer, so that more cancels. The row's norm rounds up, and so does the negative score."""
    sparse = pytest.importorskip("scipy.sparse")
    d = 1024
    x = np.r_[1.05, creeping(d, 1, EPSILON, 1)[1:]]
    centers = np.array([np.r_[x[0] * (1 - gap), x[1:] * 0.499] for gap in 0.0112 * 2.0 ** np.arange(-4, 2)])
    model = KMeans(len(centers), init=centers).fit(centers)
    [distances] = model.transform(sparse.csr_array(x[None]))
    squares = [exact_square(x, center) for center in model.cluster_centers_]
    error = max(abs(Fraction(got) ** 2 / square - 1) / 2 for got, square in zip(distances, squares, strict=True))
    assert_reaches(error / (MAX_LOSS / 2 * (3 * d + d / 32 + 20) * EPSILON), 0.25)


# Running sums

STAYERS = 200


def shares_after_a_visit(place, weight, offset, rng):
    """Those of a cluster's weight, mean and scatter, once a row at `place` has joined it first of all and then left.

    The rows that stay weigh about 1 in all, and lie about 1 from their mean, which is `offset` from the anchor.
    """
    radius, each = rng.uniform(1.01, 1.02, 2) / [1, STAYERS]
    X = np.r_[[[place, 0]], np.c_[np.full(STAYERS, offset), np.resize(SIGNS, STAYERS) * radius]]
    block = Block(X, np.r_[weight, np.full(STAYERS, each)], 2, 1)
    assert block.step(np.array([[0, 0], [1e9, 0]])).weights[1] == 0
    step = block.step(np.array([[offset, 0], [place, 0]], float))
    assert block.labels().tolist() == [1] + [0] * STAYERS

    total = Fraction(each) * STAYERS
    bound = (STAYERS + 13) * EPSILON
    return (
        abs(Fraction(step.weights[0]) / total - 1) / (bound * MAX_LOSS),
        norm(step.means[0] - [offset, 0]) / radius / (bound * 2**17),
        abs(Fraction(step.scatter[0]) / (total * Fraction(radius) ** 2) - 1) / (bound * 2**19),
    )


def test_sums_are_taken_afresh_before_they_lose_too_many_digits(isa, rng):
    wear = 2 ** np.arange(0, 31)
    far = [(10 * np.sqrt(each), 0.01, 0) for each in wear]
    heavy = [(0, each, offset) for each, offset in product(wear, [0.1, 3.8, 11, 120])]
    shares = np.array([shares_after_a_visit(*visit, rng) for visit in far + heavy for _ in range(6)], float)
    for share, least in zip(shares.max(axis=0), (0.7, 0.3, 0.3), strict=True):
        assert_reaches(share, least)
