"""Fixtures that run the command in this process, in an empty folder."""

import csv
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from ckmeans.cli import main


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*args):
        try:
            code = main([str(arg) for arg in args])
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


@pytest.fixture
def answer(run):
    def answer(*args):
        result = run(*args, "--json")
        assert result.code == 0, result.err
        return json.loads(result.out)

    return answer


@pytest.fixture
def refusal(run):
    """The one line that a failed command prints."""

    def refusal(*args):
        result = run(*args)
        assert (result.code, result.out) == (1, "")
        (line,) = result.err.splitlines()
        return line

    return refusal


@pytest.fixture
def save(tmp_path):
    def save(text, encoding="utf-8", name="table.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def cells():
    def cells(path, encoding="utf-8", separator=","):
        with Path(path).open(encoding=encoding, newline="") as file:
            return list(csv.reader(file, delimiter=separator))

    return cells


@pytest.fixture
def shops():
    """Three clear groups of 16, 12 and 8 rows, among columns that are no measurements."""
    import pandas as pd  # every run loads this file, also those of the engine's tests with NumPy alone

    rng = np.random.default_rng(0)
    group = rng.permutation(np.repeat([0, 1, 2], [16, 12, 8]))
    return pd.DataFrame(
        {
            "shop_id": 1001 + np.arange(36),
            "name": [f"Shop {i}, Ltd" for i in range(36)],
            "area": [f"{code:05d}" for code in [501, *rng.integers(500, 99999, 35)]],
            "revenue": (np.array([1200, 15400, 48000])[group] + rng.normal(0, 300, 36)).round(2),
            "visits": np.array([1300, 40, 2500])[group] + rng.integers(-20, 20, 36),
            "balance": (np.array([-50, 10, 90])[group] + rng.normal(0, 2, 36)).round(1),
        }
    )


@pytest.fixture
def same(shops, answer, save):
    """Run the command, and hold it to the answer for the shops as a plain CSV."""
    clean = answer(save(shops.to_csv(index=False), name="clean.csv"), "-k", 3)
    assert (clean["columns"], clean["sizes"]) == (["revenue", "visits", "balance"], [16, 12, 8])

    def same(*args):
        found = answer(*args, "-k", 3)
        assert found["sizes"] == clean["sizes"]
        np.testing.assert_allclose(found["centers"], clean["centers"], rtol=1e-12)
        return found

    return same


@pytest.fixture
def blobs():
    """100 unit-normal rows around each of (0, 0), (10, 0) and (0, 10), in that order."""
    import pandas as pd

    centers = np.repeat([[0, 0], [10, 0], [0, 10]], 100, axis=0)
    return pd.DataFrame(centers + np.random.default_rng(0).normal(size=(300, 2)), columns=["x", "y"])


@pytest.fixture
def customers():
    """Three kinds of 150, 90 and 60 customers, in order, by numbers and categories, among columns that say nothing."""
    import pandas as pd

    rng = np.random.default_rng(0)
    kind = np.repeat([0, 1, 2], [150, 90, 60])

    def mostly(levels):
        return np.array(levels)[np.where(rng.random(300) < 0.9, kind, rng.integers(3, size=300))]

    return pd.DataFrame(
        {
            "name": [f"Customer {i}" for i in rng.permutation(300)],
            "age": (np.array([25, 45, 70])[kind] + rng.normal(0, 3, 300)).round(),
            "income": (np.array([30_000, 90_000, 50_000])[kind] + rng.normal(0, 4000, 300)).round(2),
            "visits": (np.array([20, 10, 32])[kind] + rng.normal(0, 2, 300)).round(1),
            "plan": mostly(["basic", "family", "senior"]),
            "coin": rng.choice(["heads", "tails"], 300),
            "churn": rng.random(300) < np.array([0.5, 0.1, 0.1])[kind],
        }
    )
