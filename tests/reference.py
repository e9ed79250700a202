"""Plain NumPy k-means that the engine is held to, and the inputs that are hardest for its shortcuts."""

import numpy as np
from hypothesis import strategies as st


def distances(X, centers):
    """By direct differences, each pair scaled so that its square neither overflows nor vanishes."""
    X, centers = np.asarray(X, float), np.asarray(centers, float)
    if len(X) < len(centers):  # the loop is over the fewer
        return distances(centers, X).T
    table = np.empty((len(X), len(centers)))
    for c, center in enumerate(centers):
        gaps = X - center
        scale = np.ldexp(1.0, np.frexp(abs(gaps).max(axis=1))[1])
        table[:, c] = np.sqrt(((gaps / scale[:, None]) ** 2).sum(axis=1)) * scale
    return table


def assert_nearest(X, centers, labels):
    """Only the last bits of a float64 sum, which depend on its order, may favour another centre."""
    table = distances(X, centers)
    assert (table[np.arange(len(X)), labels] <= table.min(axis=1) * (1 + 1e-14)).all()
    if have_exact_sums(X, centers):
        np.testing.assert_array_equal(labels, table.argmin(axis=1))


def have_exact_sums(*arrays):
    """Ties are then true ties."""
    arrays = [np.asarray(values, float) for values in arrays]
    return all((values == values.round()).all() and abs(values).max() < 1e6 for values in arrays)


def assert_m_nearest(X, centers, found, rtol=None):
    """The same for the distances and the labels of `nearest`."""
    lengths, labels = found
    table = distances(X, centers)
    order = table.argsort(axis=1, kind="stable")[:, : labels.shape[1]]
    expected = np.take_along_axis(table, order, axis=1)
    np.testing.assert_allclose(np.take_along_axis(table, labels, axis=1), expected, rtol=1e-14)
    np.testing.assert_allclose(lengths, expected, rtol=rtol or max(1e-14, np.finfo(lengths.dtype).eps))
    assert (lengths[:, 1:] >= lengths[:, :-1]).all()
    assert (np.diff(np.sort(labels)) > 0).all()
    if have_exact_sums(X, centers):
        np.testing.assert_array_equal(labels, order)


def means(X, labels, k, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    return np.array([np.average(X[labels == c].astype(float), 0, weights[labels == c]) for c in range(k)])


def sse(X, centers, labels, weights=None, exponent=0):
    """In units of 2 ** exponent, which is even."""
    gaps = np.asarray(X, float) - np.asarray(centers, float)[labels]
    squares = (np.ldexp(gaps, -exponent // 2) ** 2).sum(axis=1)
    return squares.sum() if weights is None else squares @ weights


def lloyd(X, centers, iterations, weights=None):
    """Centres and labels, or None if a cluster falls empty."""
    for iteration in range(iterations + 1):
        labels = distances(X, centers).argmin(axis=1)
        if len(set(labels if weights is None else labels[weights > 0])) < len(centers):
            return None
        if iteration < iterations:
            centers = means(X, labels, len(centers), weights).astype(X.dtype)
    return centers, labels


def blobs(n, d, groups, spread=10.0, seed=0, dtype=float):
    """Rows, and the group that each was drawn from."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(n) % groups
    return (rng.normal(0, spread, (groups, d))[truth] + rng.normal(size=(n, d))).astype(dtype), truth


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


KINDS = "blobs", "uniform", "lattice", "near ties", "offset", "far apart", "outliers", "huge", "minute", "uneven"


def awkward(kind, n, d, dtype, rng):
    single = dtype == np.float32
    X = blobs(n, d, 7, 3, rng.integers(1 << 30))[0]
    if kind == "uniform":
        X = rng.random((n, d))
    elif kind in ("lattice", "near ties"):
        X = rng.integers(0, 3 if d > 3 else 12, (n, d)).astype(float)
        if kind == "near ties":
            X += rng.normal(size=(n, d)) * 10.0 ** -rng.integers(3, 7 if single else 13)
    elif kind == "offset":
        X += 1e5 if single else 1.7e12
    elif kind == "far apart":
        X += rng.choice([-1, 1], (n, 1)) * 10.0 ** rng.integers(2, 6 if single else 12)
    elif kind == "outliers":
        X[rng.integers(n, size=3), rng.integers(d, size=3)] = 10.0 ** rng.uniform(3, 36 if single else 140, 3)
    elif kind in ("huge", "minute"):
        X *= 10.0 ** ((30 if single else 250) * (1 if kind == "huge" else -1))
    elif kind == "uneven":
        X *= 10.0 ** rng.uniform(-4, 4, (n, 1))
    return X.astype(dtype)


@st.composite
def problems(draw, kinds=KINDS, widths=(1, 2, 3, 4, 5, 7, 9, 16, 21, 40, 67, 130), heights=None):
    """Rows, k and a generator, in shapes that reach every path of the engine."""
    d = draw(st.sampled_from(widths))
    n = draw(st.sampled_from(heights or [1, 5, 6, 63, 65, 300, 1100, 2500 if d > 9 else 9000]))
    k = min(n, draw(st.sampled_from([1, 2, 3, 8, 17, 33, 70, 130, 270])))
    rng = np.random.default_rng(draw(st.integers(0, 1 << 32)))
    return awkward(draw(st.sampled_from(kinds)), n, d, draw(st.sampled_from([np.float32, np.float64])), rng), k, rng
