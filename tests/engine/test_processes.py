"""Threads, forks, signals and memory."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import blobs

import ckmeans
from ckmeans import KMeans
from ckmeans._engine.runtime import threads as _threads

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def run(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", "import numpy as np, ckmeans\n" + script],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(("d", "k"), [(2, 100), (3, 8), (20, 10), (100, 60)])
def test_the_thread_count_changes_no_bit(d, k):
    X, _ = blobs(600_000 // (d + 4), d, k // 2, spread=2)
    weights = np.random.default_rng(0).random(len(X))
    first, *others = (KMeans(k, n_threads=n, max_iter=15).fit(X, sample_weight=weights) for n in (1, 2, 7))
    for other in others:
        np.testing.assert_array_equal(other.labels_, first.labels_)
        np.testing.assert_array_equal(other.cluster_centers_, first.cluster_centers_)
        np.testing.assert_array_equal(other.sse_history_, first.sse_history_)


def test_fits_from_several_threads_agree_also_beside_scikit_learn():
    cluster = pytest.importorskip("sklearn.cluster")
    X, _ = blobs(30_000, 10, 20, spread=2)
    with ThreadPoolExecutor(6) as threads:
        beside = threads.submit(cluster.KMeans(12, max_iter=10).fit, X)
        found = set(threads.map(lambda _: KMeans(12, n_threads=3).fit(X).inertia_, range(15)))
        beside.result()
    assert found == {KMeans(12).fit(X).inertia_}


@posix
def test_a_forked_child_can_fit_even_while_its_parent_was_fitting():
    run("""
import os, threading
X = np.random.default_rng(0).random((30_000, 8))
fit = lambda: ckmeans.KMeans(20, n_threads=3, max_iter=5).fit(X).inertia_
expected = fit()
threading.Thread(target=lambda: [fit() for _ in range(20)]).start()
for _ in range(5):
    if os.fork() == 0:
        os._exit(fit() != expected)
    assert os.wait()[1] == 0
""")


@posix
def test_ctrl_c_ends_a_long_fit_and_the_process_can_fit_again():
    """The fit would take days. benchmarks/limits.py times the delay."""
    assert run("""
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((100_000, 40))
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    ckmeans.KMeans(500, n_init=10**7).fit(X)
except KeyboardInterrupt:
    print(len(set(ckmeans.KMeans(3, max_iter=2).fit_predict(X))))
""") == ["3"]


@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/pod/box", {"pod/cpu.max": "200000 100000", "pod/box/cpu.max": "800000 100000"}, 2),
        (
            "3:cpu,cpuacct:/box",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            2,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        *(
            (f"3:{listed}:/", {f"{mount}/cpu.cfs_quota_us": "200000", f"{mount}/cpu.cfs_period_us": "100000"}, threads)
            for listed, mount, threads in [
                ("cpuacct,cpu", "cpu,cpuacct", 2),
                ("cpu,cpuacct", "cpuacct,cpu", 2),
                ("cpu,cpuacct", "cpu", 2),
                ("cpuset", "cpuset", 64),
            ]
        ),
        ("0::/my job/box", {"my job/cpu.max": "200000 100000", "my job/box/cpu.max": "max 100000"}, 2),
        ("0::/docker/abc/inner", {"cpu.max": "400000 100000", "inner/cpu.max": "200000 100000"}, 2),
        ("0::/box", {"unified/box/cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "200000 0"}, 64),
        ("", {}, 64),
    ],
)
def test_a_container_gets_threads_for_its_quota(membership, files, threads, tmp_path, monkeypatch):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(_threads, "_own_quota", lambda: _threads.cgroup_quota(tmp_path, tmp_path / "membership"))
    assert ckmeans.build_info()["threads"] == threads
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert ckmeans.build_info()["threads"] == 1


def test_a_variable_forces_the_instruction_set():
    assert run("print(ckmeans.build_info()['isa'])", CKMEANS_ISA="plain") == ["plain"]


@linux
@pytest.mark.memory
@pytest.mark.parametrize("size", [1 << 26, pytest.param(1 << 30, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("d", "k", "dtype"), [(2, 200, "f4"), (8, 100, "f8"), (16, 300, "f4"), (128, 1024, "f4")])
def test_a_fit_takes_at_most_one_copy_and_a_few_dozen_bytes_a_row(size, d, k, dtype):
    n = size // (d * np.dtype(dtype).itemsize)
    [extra] = run(f"""
peak = lambda: 1024 * int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
X = np.random.default_rng(0).random(({n}, {d}), "{dtype}")
before = peak()
ckmeans.KMeans({k}, max_iter=3, n_threads=2).fit(X)
print(peak() - before)
""")
    assert int(extra) <= size + 48 * n + 16 * 8 * k * d + (8 << 20)


@pytest.mark.slow
@pytest.mark.parametrize("d", [4, 64])
def test_more_than_two_to_the_31_cells(d):
    X = np.zeros(((1 << 31) // d + 1000, d), np.float32)
    X[-3:] = 5
    model = KMeans(2, init=X[[0, -1]] + 1).fit(X)
    np.testing.assert_array_equal(model.cluster_centers_, X[[0, -1]])
    assert np.flatnonzero(model.predict(X)).tolist() == list(range(len(X) - 3, len(X)))
