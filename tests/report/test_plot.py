"""`plot` draws anyone's labels, and `plot_pieces` a fit's pieces and links."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy import sparse

import ckmeans


@pytest.fixture
def ax():
    return Figure().subplots()


def groups(columns, n=300):
    labels = np.arange(n) % 3
    return np.random.default_rng(0).normal(size=(n, columns)) + 20 * labels[:, None], labels


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("columns", [1, 2, 3, 50])
def test_groups_stay_apart_and_differ_in_colour_and_marker(columns, ax):
    assert ckmeans.plot(*groups(columns), ax=ax) is ax
    xs = [np.asarray(dots.get_offsets())[:, 0] for dots in ax.collections]
    assert [len(x) for x in xs] == [100] * 3 and xs[0].max() < xs[1].min() < xs[1].max() < xs[2].min()
    assert len({to_hex(dots.get_facecolor()[0]) for dots in ax.collections}) == 3
    assert len({dots.get_paths()[0].vertices.tobytes() for dots in ax.collections}) == 3


def test_the_projection_is_onto_the_principal_axes(ax):
    X = np.random.default_rng(0).normal(size=(500, 30)) * [9, 5, *[1] * 28] + 1e6
    u, s, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    points = ckmeans.plot(X, ax=ax).collections[0].get_offsets()
    np.testing.assert_allclose(np.abs(points), np.abs(u[:, :2] * s[:2]), atol=1e-3)


def test_a_principal_axis_names_its_main_columns_if_it_has_any(ax):
    rng = np.random.default_rng(0)
    wealth, age = rng.normal(size=(2, 500))
    X = pd.DataFrame({"income": 5 * wealth, "debt": -4 * wealth, "age": 2 * age, "noise": rng.normal(0, 0.1, 500)})
    ckmeans.plot(X, ax=ax)
    assert [ax.get_xlabel().split("\n")[1], ax.get_ylabel().split("\n")[1]] == [
        "higher income; lower debt",
        "higher age",
    ]
    ckmeans.plot(np.outer(wealth, np.ones(100)), ax=ax)
    assert ax.get_xlabel() == "principal axis 1 (100% of the variance)"


@pytest.mark.parametrize("labels", [[-1, 4, 7, 7], [np.nan, 4.0, 7.0, 7.0], [None, "4", "7", "7"]])
def test_noise_is_grey(labels, ax):
    ckmeans.plot(np.eye(4), labels, ax=ax)
    assert legend(ax) == ["noise", "4", "7"]
    assert len(set(ax.collections[0].get_facecolor()[0][:3])) == 1


def test_text_stays_text(ax):
    ckmeans.plot(pd.DataFrame({"$ in_ or $": [1, 2, np.nan], "b": [3, 4, 5]}), ["$x^$", "_low", "_low"], ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert (ax.get_xlabel(), legend(ax)) == ("$ in_ or $", ["$x^$", "_low"])


def test_a_million_points_are_thinned_without_losing_an_outlier_or_a_small_cluster(ax):
    X, labels = groups(2, 1_000_000)
    X[0], labels[1:6] = (0, 50), 3
    drawn = [dots.get_offsets().tolist() for dots in ckmeans.plot(X, labels, ax=ax).collections]
    points = {tuple(point) for part in drawn for point in part}
    assert len(points) < 30_000 and points >= set(map(tuple, X[:6].tolist()))


@pytest.mark.parametrize("dpi", [72, 90, 150])
def test_no_marker_vanishes_when_small(dpi, ax):
    ckmeans.plot(np.random.default_rng(0).uniform(size=(3000, 2)), np.arange(3000) % 30, ax=ax)
    ax.figure.set_dpi(dpi)
    renderer = FigureCanvasAgg(ax.figure).get_renderer()
    for dots in ax.collections:
        renderer.clear()
        dots.draw(renderer)
        assert (np.asarray(renderer.buffer_rgba())[..., 3] > 0).sum() > 100


def test_it_makes_its_own_axes():
    plt.switch_backend("agg")
    assert ckmeans.plot([1, 2, 9], [0, 0, 1]).figure is plt.gcf()
    plt.close()


def test_labels_must_match_the_rows(ax):
    with pytest.raises(ValueError, match="each of the 3 rows"):
        ckmeans.plot(np.eye(3), [0, 1], ax=ax)


@pytest.mark.parametrize("columns", [1, 2, 5])
def test_every_piece_and_link_is_drawn(columns, ax):
    X, _ = groups(columns)
    model = ckmeans.AutoKMeans().fit(X)
    merged, apart, pieces = ckmeans.plot_pieces(model, X, ax=ax).collections[-3:]
    assert len(merged.get_segments()) == model.links_["merged"].sum()
    assert len(apart.get_segments()) == (~model.links_["merged"]).sum()
    assert len(pieces.get_offsets()) == len(model.piece_centers_)


def test_cosine_pieces_lie_among_the_rows_drawn(ax):
    X = pd.DataFrame(groups(2)[0] + [50, 5], columns=["a", "b"])
    dots = ckmeans.plot_pieces(ckmeans.AutoKMeans(metric="cosine").fit(X), X, ax=ax).collections[0]
    np.testing.assert_allclose(np.hypot(*np.asarray(dots.get_offsets()).T), 1)
    assert ax.get_xlabel() == "a"


def test_a_nullable_column_loses_only_its_missing_rows(ax):
    X = pd.DataFrame({"a": pd.array([1, None, 3], "Int64"), "b": [4.0, 5, 6]})
    assert ckmeans.plot(X, ax=ax).collections[0].get_offsets().tolist() == [[1, 4], [3, 6]]


def test_what_cannot_be_drawn_is_named(ax):
    with pytest.raises(ValueError, match="'x' at row 0, column 1"):
        ckmeans.plot(pd.DataFrame({"a": [1], "b": ["x"]}), ax=ax)
    with pytest.raises(ValueError, match="X has 2 column"):
        ckmeans.plot(np.eye(2), columns=["a"], ax=ax)
    with pytest.raises(TypeError, match="sparse"):
        ckmeans.plot(sparse.csr_array(np.eye(2)), ax=ax)
    with pytest.raises(TypeError, match="only an AutoKMeans"):
        ckmeans.plot_pieces(ckmeans.KMeans(2).fit(np.eye(2)), np.eye(2), ax=ax)
