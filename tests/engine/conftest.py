"""The `probe` fixture: probe.pyx, built from the engine's sources with the flags of each kernel."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ckmeans._engine.runtime import dispatch

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


@pytest.fixture(scope="session")
def probes(tmp_path_factory):
    """Their folder. setup.py builds them in a copy of the package, and takes each for the kernel whose name it has."""
    copy = tmp_path_factory.mktemp("probes")
    shutil.copytree(ROOT / "ckmeans", copy / "ckmeans", ignore=shutil.ignore_patterns("*.pyx", "*.so", "*.pyd"))
    shutil.copy(ROOT / "setup.py", copy)
    for isa in dispatch.available():
        shutil.copy(HERE / "probe.pyx", copy / f"ckmeans/kernel_{isa}.pyx")
    quick = {} if os.name == "nt" else {"CKMEANS_CFLAGS": "-O0 -UCYTHON_INLINE"}  # builds sooner, rounds the same
    python = os.environ.get("PROBE_BUILDER", sys.executable)  # under an emulator, the host's
    command = [python, "setup.py", "build_ext", "--build-lib", "built"]
    done = subprocess.run(command, cwd=copy, env=os.environ | quick, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return copy / "built/ckmeans"


@pytest.fixture
def probe(probes, isa):
    """For each instruction set that this CPU has."""
    [library] = probes.glob(f"kernel_{isa}.*")
    spec = importlib.util.spec_from_file_location(f"ckmeans.kernel_{isa}", library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
