"""The answer on real files, and the command's manners."""

import contextlib
import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ckmeans
from ckmeans.cli import main

BODY = ["Culmen Length (mm)", "Culmen Depth (mm)", "Flipper Length (mm)", "Body Mass (g)"]
COMMAND = [sys.executable, "-m", "ckmeans"]


@pytest.fixture(autouse=True)
def same_package_in_subprocesses(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(ckmeans.__file__).parents[1]))


def test_the_worked_example(examples, answer, run):
    found = answer(examples / "points.txt")
    assert (found["k"], found["sizes"], found["scale"]) == (3, [5, 5, 3], "none")
    assert found["sse"] == pytest.approx(38.8)
    np.testing.assert_allclose(sorted(found["centers"]), [[2.4, 2.6], [3, 12], [6.6, 7.6]])
    result = run(examples / "points.txt")
    assert "k = 3" in result.out and "SSE 38.8" in result.out and result.err == ""


def test_penguins_with_no_options(examples, answer):
    found = answer(examples / "penguins-raw.csv", "-o", "out")
    assert "Sample Number" in found["columns_left_out"] and found["scale"] == "standard"
    table = pd.read_csv("out/labelled.csv")
    assert len(table) == 344
    assert pd.crosstab(table.cluster, table.Species.str.startswith("Gentoo")).min(axis=1).max() <= 3
    centers = pd.DataFrame(found["centers"], columns=found["columns"])
    np.testing.assert_allclose(centers[BODY], table.groupby("cluster")[BODY].mean())
    assert centers.Island.tolist() == table.groupby("cluster").Island.agg(lambda cells: cells.mode()[0]).tolist()


def test_penguins_by_their_bodies(examples, answer):
    found = answer(examples / "penguins-raw.csv", "-k", 3, "--runs", 20, "--columns", *BODY)
    assert (round(found["sse"], 2), found["sizes"]) == (379.39, [132, 123, 87])
    assert "Flipper Length (mm) 216 (all: 197)" in found["sets_apart"][1]


def test_hawaii_is_apart_from_the_mainland(examples, answer):
    answer(examples / "airports.csv", "--geo", "latitude,longitude", "-o", "out")
    table = pd.read_csv("out/labelled.csv")
    mainland = table.longitude.between(-170, -66.5) & (table.latitude > 24)
    assert not set(table.cluster[table.state == "HI"]) & set(table.cluster[mainland])


def test_the_180th_meridian_is_no_wall(answer, refusal, save):
    path = save("lat,lon\n-17,179.5\n-17,-179.5\n-18,179\n-18,-179\n50,1\n51,2\n")
    found = answer(path, "--geo", "lat,lon", "-k", 2, "-o", "out")
    assert found["sizes"] == [4, 2]
    assert np.abs(found["centers"][0]) == pytest.approx([17.5, 180], abs=0.01)
    assert "179.5 in row 2 of column 'lon' is no latitude" in refusal(path, "--geo", "lon,lat")


def test_without_groups_it_says_so_and_gives_the_best_split(answer, run):
    np.savetxt("noise.txt", np.random.default_rng(0).normal(size=(500, 3)))
    found = answer("noise.txt", "-o", "out")
    assert found["k_found"] == 1 < found["k"] == pd.read_csv("out/labelled.csv").cluster.nunique()
    assert "No separated groups" in run("noise.txt").out


@pytest.mark.parametrize("text", ["1 2\n", "1 2\n1 2\n1 2\n"])
def test_one_distinct_row_is_one_group(text, answer, save):
    assert answer(save(text), "-o", "out")["centers"] == [[1, 2]]


def test_scaling(shops, answer, run, save):
    path = save(shops.to_csv(index=False))
    assert "standardised, because revenue spreads" in run(path).out
    assert answer(path, "-k", 1)["sse"] == pytest.approx(3 * 36)
    assert answer(path, "-k", 1, "--scale", "none")["sse"] == pytest.approx(shops.iloc[:, 3:].var(ddof=0).sum() * 36)
    decades = save("\n".join(f"{m}e{e}" for e in (-9, -6, -3) for m in (1, 2, 3)))
    assert answer(decades, "-k", 3, "--scale", "log")["sizes"] == [3, 3, 3]


def test_cosine_goes_by_direction(answer, refusal, save):
    text = "a,b\n1,0.1\n100,2\n50,1\n0.1,1\n1,90\n"
    assert answer(save(text), "-k", 2, "--metric", "cosine", "-o", "out")["sizes"] == [3, 2]
    assert refusal(save(text + "0,0\n"), "--metric", "cosine").endswith("row 7")


def test_an_sse_beyond_float64_is_null(answer, save):
    assert answer(save("1e200\n-1e200\n3e200\n"), "-k", 1)["sse"] is None


def test_the_tutorial(examples, run, answer):
    options = [examples / "points.txt", "-k", 3, "--init", "random", "--runs", 3, "--trace"]
    out = run(*options, "-o", "out").out
    assert out.count("starting points") == 3 and "centre (2.4, 2.6): rows 1, 2, 3, 4, 13" in out
    assert {"before.png", "after.png"} < {path.name for path in Path("out").iterdir()}
    X = np.loadtxt(examples / "points.txt")
    for step in answer(*options)["trace"]:
        errors = [X[np.array(rows, int) - 1] - c for c, rows in zip(step["centers"], step["members"], strict=True)]
        assert step["sse"] == pytest.approx((np.concatenate(errors) ** 2).sum())
        assert step["iteration"] > 0 or all(center in X.tolist() for center in step["centers"])


@pytest.mark.parametrize("options", [[], ["--scale", "standard"], ["--drop", "1"]])
def test_a_large_array_is_never_copied_into_memory(options, answer, heap, monkeypatch):
    monkeypatch.setattr("ckmeans._table.blocks.MEMORY_BYTES", 1 << 20)
    monkeypatch.setattr("ckmeans._data.checks.MAPPED_BUDGET", 1 << 20)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # each thread has scratch memory
    X = np.random.default_rng(0).standard_normal((60_000, 256), np.float32)
    X[:20_000] += 3
    np.save("big.npy", X)
    answer("big.npy", "-k", 1, "--columns", "1")  # so that imports are not counted
    with heap() as used:
        found = answer("big.npy", "-k", 2, *options)
    assert found["sizes"] == [40_000, 20_000]
    assert used.peak < X.nbytes / 3


def test_rows_of_an_array_with_nan_are_left_out(answer, cells):
    np.save("t.npy", [1, np.nan, 2, 9, np.inf])
    assert answer("t.npy", "-k", 2, "-o", "out")["rows_left_out"]["missing cells"]["rows"] == [2, 5]
    assert [row[-1] for row in cells("out/labelled.csv")] == ["cluster", "0", "", "0", "1", ""]


@pytest.mark.parametrize("options", [["-k", "0"], ["--trace"], ["--encoding", "x"], ["--geo", "1,2", "--scale", "log"]])
def test_misuse_exits_with_2(options, examples, run):
    result = run(examples / "points.txt", *options)
    assert (result.code, result.out) == (2, "") and "error:" in result.err


def test_names_reach_the_terminal_as_plain_text(run, save):
    rows = "".join(f"{i % 2 * 9 + i / 99},{i % 2 * 9}\n" for i in range(99))
    out = run(save("[red]a[/b] :smile:,\x1b[2Jb\n" + rows), "-k", 2).out
    assert (
        "Used 2 columns: [red]a[/b] :smile:, [2Jb" in out and out.count("[red]a[/b] :smile:") > 2 and "\x1b" not in out
    )


def test_a_closed_pipe_ends_it_quietly(examples):
    with subprocess.Popen([*COMMAND, examples / "points.txt"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


@pytest.mark.parametrize(("platform", "code"), [("win32", 141), ("linux", 1)])
def test_windows_calls_a_closed_pipe_an_invalid_argument(platform, code, examples, monkeypatch, tmp_path):
    def fail(answer):
        monkeypatch.setattr(sys, "platform", platform)
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("ckmeans._report.results.Results.text", fail)
    with (tmp_path / "pipe").open("w") as stdout, contextlib.redirect_stdout(stdout):
        assert main([str(examples / "points.txt"), "-k", "3"]) == code


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_goes_to_a_terminal_only(examples):
    ours, theirs = os.openpty()
    done = subprocess.run(
        [*COMMAND, examples / "points.txt"], stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    assert b"Clustering 13 rows" in os.read(ours, 1 << 16)
    assert done.stdout.startswith(b"Read 13 rows") and b"\x1b" not in done.stdout
    os.close(ours), os.close(theirs)


def test_without_its_libraries_it_names_the_extra(examples):
    program = "import sys; sys.modules['pandas'] = None; from ckmeans.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", program, examples / "points.txt"], capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "[cli]" in line and "pandas" in line
