"""Models come back from their files exactly, also in later releases; a damaged file raises ValueError."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import ckmeans

ESTIMATORS = [name for name in ckmeans.__all__ if hasattr(getattr(ckmeans, name), "fit")]
SAVED = Path(__file__).parent / "saved"
POINTS = np.loadtxt(Path(__file__).parents[2] / "examples/points.txt")


def make(name, **params):
    return getattr(ckmeans, name)(**params, **{} if name == "AutoKMeans" else {"n_clusters": 3})


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize(
    ("dtype", "scale", "metric"), [("f4", 1, "euclidean"), ("f8", 1, "cosine"), ("f8", 1e200, "euclidean")]
)
def test_a_round_trip_changes_nothing(name, dtype, scale, metric, tmp_path):
    X = pd.DataFrame((POINTS * scale / 7).astype(dtype), columns=["größe", "y"])
    model = make(name, metric=metric).fit(X)
    model.save(tmp_path / "m.json")
    json.loads((tmp_path / "m.json").read_text(), parse_constant=pytest.fail)
    loaded = ckmeans.load(tmp_path / "m.json")
    assert type(loaded) is type(model) and loaded.get_params() == model.get_params()
    for key in (key for key in vars(model) if key.endswith("_") and not key.startswith("_")):
        np.testing.assert_array_equal(getattr(loaded, key), getattr(model, key), strict=True)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_loaded_model_still_cuts_and_explains(tmp_path):
    model = ckmeans.AutoKMeans().fit(POINTS)
    model.save(tmp_path / "m.json")
    loaded = ckmeans.load(tmp_path / "m.json")
    assert loaded.summary() == model.summary()
    np.testing.assert_array_equal(loaded.cut(2, POINTS), model.cut(2))


def test_settings_that_are_arrays_or_objects(tmp_path):
    ckmeans.KMeans(np.int64(3), init=POINTS[:3], callback=id).fit(POINTS).save(tmp_path / "m.json")
    np.testing.assert_array_equal(ckmeans.load(tmp_path / "m.json").init, POINTS[:3])
    with pytest.warns(UserWarning, match="random_state"):
        ckmeans.KMeans(3, random_state=np.random.RandomState(1)).fit(POINTS).save(tmp_path / "m.json")


def test_an_unfitted_model_is_refused(tmp_path):
    with pytest.raises(ValueError, match="not fitted"):
        ckmeans.KMeans().save(tmp_path / "m.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
def test_files_from_every_release_open_whole(path, tmp_path):
    """Never rewrite these files: add new ones when the format's version rises."""
    model = ckmeans.load(path)
    labels = model.predict(POINTS)
    assert sorted(np.flatnonzero(labels == i).tolist() for i in range(3)) == [
        [0, 1, 2, 3, 12],
        [4, 5, 6, 7, 8],
        [9, 10, 11],
    ]
    np.testing.assert_allclose(model.cluster_centers_[labels[9]], [3, 12], atol=0.2)
    model.save(tmp_path / "again.json")
    old, new = json.loads(path.read_text()), json.loads((tmp_path / "again.json").read_text())
    assert old["fitted"].items() <= new["fitted"].items() and old.get("table") == new.get("table")


def places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node[:1]):
        yield node, key
        if isinstance(value, dict | list):
            yield from places(value)


@pytest.mark.parametrize("name", ["AutoKMeans-1", "table-1"])
def test_damage_anywhere_is_a_value_error_or_harmless(name, tmp_path):
    document = json.loads((SAVED / f"{name}.json").read_text())
    for node, key in list(places(document)):
        whole = node[key]
        for node[key] in (None, "x", [], {}, -7):
            (tmp_path / "m.json").write_text(json.dumps(document))
            try:
                labels = ckmeans.load(tmp_path / "m.json").predict(POINTS)
            except ValueError:
                continue
            assert set(labels) <= {0, 1, 2}
        node[key] = whole


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ("[1, 2]", "not a ckmeans model"),
        ('{"format": "ckmeans-model", "version": 99}', "version 99"),
        ('{"format": "ckmeans-model", "version": 1, "estimator": "load"}', "no estimator"),
        ('{"format": "ckmeans-model", "version": 1, "estimator": "KMeans"}', "lacks 'params'"),
    ],
)
def test_the_cause_is_named(text, cause, tmp_path):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(ValueError, match=cause):
        ckmeans.load(tmp_path / "m.json")


def test_a_sparse_init_is_saved(tmp_path):
    rows = sparse.csr_array(POINTS)
    ckmeans.KMeans(3, init=rows[:3]).fit(rows).save(tmp_path / "m.json")
    np.testing.assert_array_equal(ckmeans.load(tmp_path / "m.json").init, POINTS[:3])


def test_a_loaded_model_notices_that_numbered_columns_have_moved(tmp_path):
    X = pd.DataFrame(POINTS, columns=[2023, 2024])
    ckmeans.KMeans(3).fit(X).save(tmp_path / "m.json")
    with pytest.raises(ValueError, match="2024 stands where 2023 stood"):
        ckmeans.load(tmp_path / "m.json").predict(X[[2024, 2023]])
    ckmeans.KMeans(3).fit(X.set_axis(pd.date_range("2023", periods=2), axis=1)).save(tmp_path / "m.json")


def impossible_values(value):
    """Ways to damage one saved attribute that leave the JSON sound."""
    if not isinstance(value, dict):
        return [None, "x", -1, [value], True, {"dtype": "float64", "shape": [], "values": "nan"}]
    if "fields" in value:
        first, *others = value["fields"].items()
        changed = [{first[0]: damaged, **dict(others)} for damaged in impossible_values(first[1])]
        return [7, {"fields": dict(others)}, *({"fields": fields} for fields in changed)]
    cells = np.array(value["values"], object)
    spoilers = ["nan", "-inf", None] if "float" in value["dtype"] else [-1, 10**6, 0.5]
    spoilt = []
    for spoiler in spoilers:
        cells.flat[-1] = spoiler
        spoilt.append(value | {"values": cells.tolist()})
    return [
        7,
        *spoilt,
        value | {"dtype": "U9"},
        value | {"dtype": "U999999999"},
        value | {"shape": [1, *value["shape"]]},
    ]


@pytest.mark.parametrize("name", [f"{name}-1" for name in ESTIMATORS])
def test_any_impossible_attribute_is_refused_at_once(name, tmp_path):
    document = json.loads((SAVED / f"{name}.json").read_text())
    for key, value in document["fitted"].items():
        for damaged in impossible_values(value):
            (tmp_path / "m.json").write_text(json.dumps(document | {"fitted": document["fitted"] | {key: damaged}}))
            with pytest.raises(ValueError, match="is damaged"):
                ckmeans.load(tmp_path / "m.json")
                pytest.fail(f"{key} = {damaged} was taken")


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("merges_", lambda merges: merges[:-1]),
        ("merges_", lambda merges: merges[::-1]),
        ("merges_", lambda merges: merges[[0] * len(merges)]),
        ("piece_regions_", np.zeros_like),
        ("anchor_regions_", np.zeros_like),
        ("piece_groups_", np.zeros_like),
        ("firmness_", lambda firmness: firmness[1:]),
    ],
)
def test_so_are_attributes_that_contradict_each_other(key, change, tmp_path):
    document = json.loads((SAVED / "AutoKMeans-1.json").read_text())
    changed = change(np.array(document["fitted"][key]["values"]))
    document["fitted"][key] |= {"values": changed.tolist(), "shape": changed.shape}
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"is damaged: .*{key}"):
        ckmeans.load(tmp_path / "m.json")
