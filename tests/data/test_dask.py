"""Dask arrays and DataFrames give the in-memory result, on the local scheduler and on worker processes."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import reference
from distributed import Client, LocalCluster

import ckmeans
from ckmeans import AutoKMeans, FewDistinctRowsWarning, KMeans, MiniBatchKMeans
from ckmeans._data import dask as _dask

UNEVEN = 0, 1, 2500, 0, 499, 3000, 0


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit="2GiB"
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture(params=["local", "local, nothing kept", "cluster"])
def scheduler(request, monkeypatch):
    if request.param == "cluster":
        request.getfixturevalue("client")
    elif request.param != "local":
        monkeypatch.setattr(_dask, "KEPT_SHARE", 0)


def uneven(X):
    return da.from_array(X, (UNEVEN, *X.shape[1:]))


def assert_same_fit(got, want):
    np.testing.assert_array_equal(got.labels_.compute(), want.labels_)
    assert got.cluster_centers_.dtype == want.cluster_centers_.dtype
    rounding = 100 * np.finfo(want.cluster_centers_.dtype).eps
    np.testing.assert_allclose(got.cluster_centers_, want.cluster_centers_, rounding, rounding)
    np.testing.assert_allclose(got.sse_history_, want.sse_history_)


@pytest.mark.parametrize(("metric", "dtype"), [("euclidean", np.float64), ("cosine", np.float32)])
def test_from_the_same_start_a_fit_is_the_in_memory_fit(scheduler, metric, dtype):
    X = reference.blobs(6000, 6, 5, spread=2, dtype=dtype)[0]
    weights = np.random.default_rng(0).integers(3, size=6000) * (np.arange(6000) > 2600)
    model = KMeans(5, init=X[:5], metric=metric, tol=0).fit(uneven(X), sample_weight=da.from_array(weights, 777))
    assert_same_fit(model, KMeans(5, init=X[:5], metric=metric, tol=0).fit(X, sample_weight=weights))
    np.testing.assert_array_equal(model.predict(uneven(X)).compute(), model.predict(X))
    np.testing.assert_array_equal(model.transform(uneven(X)).compute(), model.transform(X))
    assert model.score(uneven(X), sample_weight=weights) == pytest.approx(-model.inertia_)


@pytest.mark.parametrize("scheduler", ["local", "cluster"], indirect=True)
def test_a_default_fit_finds_every_group_and_empty_blocks_change_nothing(scheduler):
    grid = np.indices((7, 7)).reshape(2, -1).T * 20
    truth = np.arange(6000) * 49 // 6000  # no block has them all
    X = grid[truth] + np.random.default_rng(0).normal(size=(6000, 2))
    model, plain = (KMeans(49).fit(rows) for rows in (uneven(X), da.from_array(X, ((1, 2500, 499, 3000), 2))))
    assert reference.same_partition(model.labels_.compute(), truth)
    np.testing.assert_array_equal(model.cluster_centers_, plain.cluster_centers_)


def test_a_fit_survives_the_loss_of_a_worker(client):
    X = reference.blobs(6000, 6, 5, spread=1)[0]
    lost = []

    def lose_a_worker(iteration):
        if iteration.iteration == 2:
            held = client.has_what()
            lost.append(
                max(held, key=lambda worker: sum(key.startswith("_HeldPart") for key in map(str, held[worker])))
            )
            client.restart_workers(lost)

    model = KMeans(5, init=X[:5], tol=0, max_iter=8, callback=lose_a_worker).fit(uneven(X))
    assert lost[0] not in client.nthreads()
    assert_same_fit(model, KMeans(5, init=X[:5], tol=0, max_iter=8).fit(X))


def test_rows_stay_on_their_workers(client):
    X = da.random.default_rng(0).random((400_000, 8), chunks=(50_000, 8)).persist()
    X.sum().compute()

    def bytes_sent():
        return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())

    with dask.config.set({"distributed.scheduler.work-stealing": False}):
        before = bytes_sent()
        KMeans(4, max_iter=3).fit(X)
    assert bytes_sent() - before < X.nbytes / 20


@pytest.mark.parametrize(
    ("scheduler", "metric"), [("local", "cosine"), ("cluster", "euclidean")], indirect=["scheduler"]
)
def test_finding_k_gives_the_in_memory_result(scheduler, metric):
    X, truth = reference.blobs(30_000, 6, 5)
    lazy, weights = da.from_array(X, (tuple(5 * size for size in UNEVEN), 6)), np.arange(30_000) % 3
    got, want = (AutoKMeans(metric=metric).fit(rows, sample_weight=weights) for rows in (lazy, X))
    assert reference.same_partition(want.labels_, truth)
    for labels in (got.labels_, got.predict(lazy)):
        np.testing.assert_array_equal(labels.compute(), want.labels_)
    np.testing.assert_array_equal(got.cut(3).compute(), want.cut(3))
    np.testing.assert_allclose(got.cluster_centers_, want.cluster_centers_)
    assert got.inertia_ == pytest.approx(want.inertia_)


def test_labels_are_lazy(tmp_path):
    X, reads = reference.blobs(6000, 3, 4)[0], []
    lazy = uneven(X).map_blocks(lambda block: reads.append(1) or block, meta=X[:0])
    model = KMeans(4).fit(lazy)
    assert len(reads) == np.count_nonzero(UNEVEN)
    labels = model.predict(lazy)
    assert len(reads) == np.count_nonzero(UNEVEN)
    assert (labels.chunks, labels.dtype) == ((UNEVEN,), np.int32)
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(ckmeans.load(tmp_path / "model.json").predict(X), model.labels_.compute())


def test_a_data_frame_keeps_its_names_and_takes_its_labels():
    X = reference.blobs(3000, 3, 4)[0]
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(c=X[:, 2].round()).astype({"c": "Int64"})
    lazy = dd.from_pandas(table.assign(row=range(3000), weight=2), 5)
    lazy, table = lazy[lazy.row >= 1000], table[1000:]  # the first partition is empty, and no size is known
    start = table[:4].to_numpy(float)
    model = KMeans(4, init=start).fit(lazy[["a", "b", "c"]], sample_weight=lazy.weight)
    assert_same_fit(model, KMeans(4, init=start).fit(table, sample_weight=2))
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    for labels in (model.labels_, model.predict(lazy[["a", "b", "c"]])):
        np.testing.assert_array_equal(lazy.assign(cluster=labels).compute().cluster, model.predict(table))
    with pytest.raises(ValueError, match="same order"):
        model.predict(lazy[["b", "a", "c"]])


def test_many_blocks_and_split_columns():
    X = (reference.blobs(600, 6, 3, spread=2)[0] * 99).astype(np.int16)
    assert_same_fit(KMeans(3, init=X[:3]).fit(da.from_array(X, (15, 4))), KMeans(3, init=X[:3]).fit(X))


@pytest.mark.parametrize("scale", [1e160, 1e-170])
def test_magnitude_changes_no_label(scale):
    X, truth = reference.blobs(6000, 4, 5, spread=50)
    assert reference.same_partition(KMeans(5).fit(uneven(X * scale)).labels_.compute(), truth)


@pytest.mark.parametrize("init", ["k-means++", "random", lambda X, k, _: np.zeros((k, 2))])
def test_rare_rows_refill_empty_clusters(init):
    X = np.ones((6000, 2))
    X[0], X[5999] = 5, 9
    assert KMeans(3, init=init, n_init=2).fit(uneven(X)).inertia_ == 0
    with pytest.warns(FewDistinctRowsWarning, match="3 distinct"):
        KMeans(4, init=init).fit(uneven(X))


def test_a_bad_cell_is_named_by_its_place_in_the_whole(scheduler):
    X = reference.blobs(6000, 3, 4)[0]
    fitted = KMeans(4).fit(X)
    X[4321, 2] = np.nan
    for call in (KMeans(4).fit, AutoKMeans().fit, fitted.score, lambda X: fitted.predict(X).compute()):
        with pytest.raises(ValueError, match="NaN at row 4321, column 2"):
            call(uneven(X))


@pytest.mark.parametrize(
    ("X", "weights", "message"),
    [
        (da.ones(9), None, "table of rows and columns"),
        (da.ones((0, 2)), None, "0 sample"),
        (da.ones((1, 2)), None, "n_clusters=2 is more than"),
        (da.ones((9, 2)), da.ones(8), "sample_weight has shape"),
        (da.ones((9, 2)), 3 - da.arange(9), "negative at row 4"),
    ],
)
def test_bad_input_is_refused(X, weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(2).fit(X, sample_weight=weights)


def test_what_cannot_run_on_dask_says_what_to_do_instead():
    with pytest.raises(TypeError, match="use the default rule"):
        AutoKMeans(rule="paper").fit(da.ones((9, 2)))
    with pytest.raises(TypeError, match="give a Dask X to KMeans"):
        MiniBatchKMeans(2).fit(da.ones((9, 2)))


def shuffled_frame(how):
    """Two groups, far apart in x. A row has weight only if its y is above 0."""
    rng = np.random.default_rng(0)
    group, y = rng.integers(2, size=4000), rng.normal(size=4000)
    table = pd.DataFrame({"x": 30 * group + rng.normal(size=4000), "y": y, "key": rng.integers(50, size=4000)})
    table = table.assign(group=group, weight=(y > 0) * 1.0)
    lazy = dd.from_pandas(table, 5)
    if how == "merge":
        return table, lazy.merge(dd.from_pandas(pd.DataFrame({"key": range(50), "z": 1}), 3), broadcast=False)
    return table, getattr(lazy, how)("key")


@pytest.mark.parametrize(
    ("scheduler", "how"),
    [("local", "set_index"), ("local", "shuffle"), ("local, nothing kept", "sort_values"), ("cluster", "merge")],
    indirect=["scheduler"],
)
def test_after_a_shuffle_each_weight_and_label_belongs_to_its_own_row(scheduler, how):
    table, lazy = shuffled_frame(how)
    rows = lazy[["x", "y"]]
    want = table[table.weight > 0].groupby("group")[["x", "y"]].mean().to_numpy()
    model = KMeans(2, init=want).fit(rows, sample_weight=lazy.weight * 2)
    np.testing.assert_allclose(model.cluster_centers_, want)
    assert model.score(rows, sample_weight=lazy.weight * 2) == pytest.approx(-model.inertia_)
    joined = lazy.assign(fitted=model.labels_, new=model.predict(rows), far=model.transform(rows)[0] > 15).compute()
    for column in ("fitted", "new", "far"):
        np.testing.assert_array_equal(joined[column], joined.group)


@pytest.mark.parametrize("scheduler", ["local", "local, nothing kept"], indirect=True)
def test_so_it_does_in_finding_k(scheduler):
    _, lazy = shuffled_frame("merge")
    model = AutoKMeans().fit(lazy[["x", "y"]], sample_weight=lazy.weight)
    assert model.piece_centers_[:, 1].min() > 0
    joined = lazy.assign(cluster=model.labels_, one=model.cut(1)).compute()
    assert reference.same_partition(joined.cluster, joined.group)
    assert not joined.one.any()


def test_weights_that_cannot_follow_a_shuffle_are_refused():
    table, lazy = shuffled_frame("shuffle")
    for rows, weights in [
        (lazy[["x", "y"]], table.weight.to_numpy()),
        (lazy[["x", "y"]], dd.from_pandas(table, 5).weight),
        (lazy[["x", "y"]], shuffled_frame("sort_values")[1].weight),
        (lazy[["x", "y"]].to_dask_array(), lazy.weight.to_dask_array()),
        (dd.from_pandas(table, 5)[["x", "y"]], lazy.weight),
    ]:
        with pytest.raises(ValueError, match="persist that DataFrame"):
            KMeans(2).fit(rows, sample_weight=weights)
    held = lazy.persist()
    model = KMeans(2).fit(held[["x", "y"]].to_dask_array(), sample_weight=held.weight.to_dask_array())
    assert model.cluster_centers_[:, 1].min() > 0.7


@pytest.mark.parametrize(
    ("scheduler", "model"), [("cluster", KMeans(3)), ("local", AutoKMeans())], indirect=["scheduler"]
)
def test_a_pickle_holds_no_rows(scheduler, model):
    X = reference.blobs(60_000, 6, 3)[0]
    for rows in (da.from_array(X, (30_000, 6)).persist(), dd.from_pandas(pd.DataFrame(X), 2)):
        pickled = pickle.dumps(model.fit(rows))
        assert X[12_345, 3].tobytes() not in pickled
        assert len(pickled) < X.nbytes / 4
        np.testing.assert_array_equal(pickle.loads(pickled).predict(X), model.labels_.compute())
