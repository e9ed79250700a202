"""Settings and fixtures that all tests share."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from ckmeans._engine.runtime import dispatch

pytest_plugins = ["command", "sentence_model"]

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=3000)
settings.register_profile("emulated", settings.get_profile("quick"), max_examples=25)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_addoption(parser):
    parser.addoption("--wheel", help="a built wheel for the packaging tests, which otherwise build their own")
    parser.addoption("--require-browser", action="store_true", help="fail the report's tests if there is no browser")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture, marker in (("heap", "memory"), ("probe", "checkout")):
            if fixture in item.fixturenames:
                item.add_marker(marker)


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[1] / "examples"


@pytest.fixture(params=dispatch.available())
def isa(request):
    """Run the test on each instruction set that this CPU has."""
    before = dispatch.in_use()
    dispatch.use(request.param)
    yield request.param
    dispatch.use(before)


@pytest.fixture
def heap(tmp_path_factory):
    """After `with heap() as used`, `used.peak` is the most bytes that any thread's Python or C had from malloc at once.

    Unlike the resident size, that is the same in every run, and leaves out the pages of a mapped file.
    """
    if sys.platform == "win32":
        pytest.skip("Memray does not run on Windows")
    import memray

    @contextmanager
    def heap():
        log = tmp_path_factory.mktemp("heap") / "log"
        used = SimpleNamespace(peak=0)
        with memray.Tracker(log):
            yield used
        sizes = {}
        total = 0
        for call in memray.FileReader(log).get_allocation_records():
            if call.allocator not in (memray.AllocatorType.MMAP, memray.AllocatorType.MUNMAP):
                total += call.size - sizes.get(call.address, 0)  # the size of a `free` is 0
                sizes[call.address] = call.size
                used.peak = max(used.peak, total)

    return heap
