"""A table's model that some release saved opens whole. Never rewrite its file: add one when the format changes."""

import json
from pathlib import Path

import pandas as pd
import pytest

import ckmeans

SAVED = Path(__file__).with_name("customers-2.json")
NEW = pd.DataFrame({"age": [24, None, 999, 71], "spend": [20, 150, 60, 55], "plan": ["gold", "family", "senior", None]})


def test_version_2_opens_whole(tmp_path):
    model = ckmeans.load(SAVED)
    assert model.predict(NEW).tolist() == [0, 1, 2, 2]
    assert model.labels_[:5].tolist() == [0, 0, 0, -1, 0] and len(model.labels_) == 44
    model.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text())["table"] == json.loads(SAVED.read_text())["table"]


@pytest.mark.parametrize("part", ["inputs", "fences", "edges", "places", "filler", "muted", "norms", "unlabelled"])
def test_a_damaged_preparation_is_a_value_error(part, tmp_path):
    document = json.loads(SAVED.read_text())
    for document["table"][part] in ("x", {"dtype": "float64", "shape": [1], "values": ["inf"]}, [7]):
        (tmp_path / "m.json").write_text(json.dumps(document))
        with pytest.raises(ValueError, match="damaged"):
            ckmeans.load(tmp_path / "m.json")
